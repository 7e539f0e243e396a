"""What the page needs of a recording: its pauses, and the outline of a stretch."""

import numpy as np

from isogloss.inference.pieces import cut_at_pauses
from isogloss.processing.audio import SAMPLING_RATE, Clip

_LONGEST_SEGMENT = 8.0  # seconds; about what a person can keep in mind while typing
_PEAKS = 600


def spoken_spans(recording: Clip) -> list[tuple[float, float]]:
    """The start and end of each stretch of speech, in seconds. No model is needed."""
    pieces = cut_at_pauses(recording.blocks(), max_seconds=_LONGEST_SEGMENT)
    bounds = ((piece.start, piece.start + len(piece.samples)) for piece in pieces if piece.speech)
    return [(round(first / SAMPLING_RATE, 3), round(stop / SAMPLING_RATE, 3)) for first, stop in bounds]


def waveform(clip: Clip) -> dict[str, object]:
    """The `peaks` of a clip, from 0 to 100, with its `start` and its `end`, which is cut to the recording's."""
    levels, start = np.abs(clip.load()), clip.start or 0.0
    peaks = np.array([part.max(initial=0) for part in np.array_split(levels, _PEAKS)])
    scaled = np.round(100 * peaks / max(peaks.max(), 1e-3)).astype(int)
    return {"start": start, "end": start + len(levels) / SAMPLING_RATE, "peaks": scaled.tolist()}
