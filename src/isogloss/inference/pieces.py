"""Cut a recording of any length into pieces that a model can take, in flat memory.

Speech is told from silence and noise by change, not by loudness: a frame is active when some frequency band stands
above its own recent floor by more than steady noise ever does. That holds at any level and for any colour of noise.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isogloss.errors import IsoglossError
from isogloss.processing.audio import SAMPLING_RATE

HOP = 320  # samples in a frame; the encoders' stride, so that the frames of all pieces fall on one grid

# Lengths in frames of 20 ms.
_MARGIN = 25  # quiet kept on either side of speech
_SHORTEST_NOISE = 50  # anything shorter could be one level vowel
_GAP = _SHORTEST_NOISE + 2 * _MARGIN  # quiet this long becomes a piece of its own
_LOOKAHEAD = _GAP + _MARGIN
_SYLLABLE = 7
_FLOOR_SPAN = 101

_WINDOW = np.hanning(1024).astype(np.float32)  # 64 ms resolves the harmonics of mains hum, which would otherwise beat
_BAND_EDGES = np.array([6, 22, 38, 54, 78, 110, 150, 200, 256, 352, 448])  # FFT bins, from 94 Hz to 7 kHz
_BAND_WIDTHS = np.diff(_BAND_EDGES)
_RISE_DB = 20.0 / np.sqrt(_BAND_WIDTHS)  # the level of a band of noise wavers less the more bins it has
_SILENCE = 1e-5  # an amplitude below the last bit of 16-bit audio


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of a recording.

    Attributes:
        start: Samples from the start of the stream, a multiple of `HOP`.
        samples: `(n,)` float32 at 16 kHz.
        speech: False only where the piece is surely silence or steady noise.
    """

    start: int
    samples: np.ndarray
    speech: bool


def cut_at_pauses(
    blocks: Iterable[np.ndarray], *, max_seconds: float = 20.0, whole_seconds: float = 0.0
) -> Iterator[Piece]:
    """Tile a stream of 16 kHz blocks with pieces of at most `max_seconds`, whatever the sizes of the blocks.

    A stream that fits, or that lasts at most `whole_seconds`, comes back as one untouched piece. A longer one is cut
    in its best pauses, or at its quietest points where it has none, and its long stretches of silence or steady noise
    become pieces without speech.
    """
    if not max_seconds >= 1:
        raise IsoglossError(f"Pieces of {max_seconds} seconds are too short to hold a word. Allow at least 1 second.")
    longest = int(max_seconds * SAMPLING_RATE)
    whole = max(longest, int(whole_seconds * SAMPLING_RATE))
    span = longest + _LOOKAHEAD * HOP
    stream = iter(blocks)
    pending = _fill(np.zeros(0, dtype=np.float32), stream, max(span, whole + 1))
    if len(pending) <= whole:
        yield Piece(0, pending, _may_be_speech(pending))
        return
    start = 0
    while len(pending):
        length, speech = _next_piece(pending[:span], longest)
        yield Piece(start, pending[:length], speech)
        start += length
        pending = _fill(pending[length:], stream, span)


def _fill(pending: np.ndarray, stream: Iterator[np.ndarray], size: int) -> np.ndarray:
    """Append blocks until there are `size` samples or the stream ends."""
    parts, count = [pending], len(pending)
    while count < size and (block := next(stream, None)) is not None:
        parts.append(block)
        count += len(block)
    return np.concatenate(parts, dtype=np.float32) if len(parts) > 1 else pending


def _may_be_speech(samples: np.ndarray) -> bool:
    if len(samples) < _SHORTEST_NOISE * HOP:
        return bool(len(samples) and np.ptp(samples) > _SILENCE)
    return bool(_activity(spectrogram(samples)).any())


def _next_piece(samples: np.ndarray, longest: int) -> tuple[int, bool]:
    """The length in samples of the first piece of `samples`, and whether it may hold speech."""
    if len(samples) < _SHORTEST_NOISE * HOP:
        return len(samples), _may_be_speech(samples)
    power = spectrogram(samples)
    active = np.flatnonzero(_activity(power))
    fits = len(samples) <= longest
    # A cut near the end of the stream would leave a scrap too short to judge or to recognise.
    limit = len(power) if fits else min(longest // HOP, max(len(power) - _GAP, len(power) // 2))
    if not len(active):
        return len(samples) if fits else limit * HOP, False
    if active[0] >= _SHORTEST_NOISE + _MARGIN:
        return min(int(active[0]) - _MARGIN, limit) * HOP, False
    before_gaps = active[np.diff(active, append=len(power)) > _GAP]
    if len(before_gaps) and (end := int(before_gaps[0]) + _MARGIN) <= limit:
        return end * HOP, True
    return len(samples) if fits else _best_pause(power, limit) * HOP, True


def spectrogram(samples: np.ndarray) -> np.ndarray:
    """Power, `(frames, bins)`. Row `i` is centred on sample `i * HOP`; rows at the ends repeat their neighbours."""
    half = len(_WINDOW) // 2
    lead = -(-half // HOP)
    windows = sliding_window_view(samples[lead * HOP - half :], len(_WINDOW))[::HOP]
    power = np.abs(np.fft.rfft(windows * _WINDOW)[:, _BAND_EDGES[0] : _BAND_EDGES[-1]]) ** 2
    # Far below the loudest bins there is only leakage and codec dust, which is not steady even when the sound is.
    power += 1e-5 * power.mean(axis=1, keepdims=True) + _SILENCE**2 * np.sum(_WINDOW**2)
    return np.pad(power, ((lead, len(samples) // HOP - lead - len(power)), (0, 0)), mode="edge")


def _band_levels(power: np.ndarray) -> np.ndarray:
    """Decibels, `(frames, bands)`. Each bin is scaled by its own floor first, so that any noise looks white."""
    whitened = power / _floor(power, axis=0)
    return 10 * np.log10(band_powers(whitened))


def band_powers(power: np.ndarray) -> np.ndarray:
    """A `spectrogram` summed in ten bands, `(frames, bands)`."""
    return np.add.reduceat(power, _BAND_EDGES[:-1] - _BAND_EDGES[0], axis=1)


def _floor(values: np.ndarray, axis: int) -> np.ndarray:
    """Low enough to lie under speech, and high enough to ignore a fade or a dropout."""
    return np.percentile(values, 20, axis=axis, method="lower")


def _around(values: np.ndarray, width: int) -> np.ndarray:
    """For each frame, the `width` frames nearest to it, on a new last axis."""
    windows = sliding_window_view(values, min(width, len(values)), axis=0)
    return windows[np.clip(np.arange(len(values)) - width // 2, 0, len(windows) - 1)]


def _activity(power: np.ndarray) -> np.ndarray:
    """Which frames, `(frames,)`, stand out from steady noise."""
    # The repeated rows at either end would waver more than an average of distinct frames.
    levels = _band_levels(_around(power[2:-2], _SYLLABLE).mean(axis=-1))
    floor = _floor(_around(levels, _FLOOR_SPAN), axis=-1)
    return np.pad(~(levels - floor <= _RISE_DB).all(axis=1), 2, mode="edge")


def _best_pause(power: np.ndarray, limit: int) -> int:
    """The frame, at most `limit`, that is quietest itself and has the most quiet on both sides."""
    level = _band_levels(power).mean(axis=1)
    level = np.maximum(level, np.percentile(level, 3))  # a short dropout is no better than a real pause
    cost = level + sum(_around(level, width).mean(axis=-1) for width in (5, 11, 21, 41))
    first = max(limit // 4, 1)
    return first + int(np.argmin(cost[first : limit + 1]))
