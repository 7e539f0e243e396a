"""A folder for the benchmarks of `isogloss review`: clips joined into one recording, with an ELAN file."""

import wave
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from isogloss.corpus.writers.elan import ElanDocument
from isogloss.processing.audio import SAMPLING_RATE

_PAUSE = SAMPLING_RATE // 2
_MILLISECOND = SAMPLING_RATE // 1000


def join_clips(path: Path, clips: Iterable[np.ndarray]) -> list[tuple[float, float]]:
    """Write the clips as one WAV file, with silence after each. Returns the start and the end of each."""
    path.parent.mkdir(parents=True, exist_ok=True)
    spans = []
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLING_RATE, 0, "NONE", ""))
        for clip in clips:
            start, length = file.tell(), len(clip) - len(clip) % _MILLISECOND
            spans.append((start / SAMPLING_RATE, (start + length) / SAMPLING_RATE))
            samples = np.pad(clip[:length].clip(-1, 1), (0, _PAUSE))
            file.writeframesraw((32767 * samples).astype("<i2").tobytes())
    return spans


def write_empty_segments(recording: Path, spans: Iterable[tuple[float, float]]) -> None:
    """Give a recording an ELAN file with these segments on the tier `tx`."""
    document = ElanDocument.new(recording, None)
    document.set_tier("tx", [(start, end, "") for start, end in spans])
    recording.with_suffix(".eaf").write_text(document.render(), encoding="utf-8")
