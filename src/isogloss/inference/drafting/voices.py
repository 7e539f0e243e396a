"""What a voice sounds like, and the voices of a training corpus."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from transformers.audio_utils import mel_filter_bank

from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.transcript import Word

type WordSpectra = tuple[np.ndarray, np.ndarray]
"""The mean spectra of some words, (words, bands), and how many loud frames each has, (words,)."""

BANDS = 64
_WINDOW, _HOP = 640, 320  # samples; the window is long enough to show the harmonics of the pitch
_LOUD = 0.01  # of the power of an utterance's loud frames; weaker ones tell of the room and not of the voice
_FEWEST_UTTERANCES = 30  # to learn how a voice varies


@dataclass(frozen=True)
class Voices:
    """The named speakers of a corpus. They can be recognised from it, so it is private.

    Attributes:
        means: Each speaker's mean spectrum, of `BANDS` values.
        variation: (bands, bands), the covariance of one speaker's utterances, if there were enough to tell.
    """

    means: dict[str, list[float]]
    variation: list[list[float]] | None = None

    def __post_init__(self) -> None:
        spectra = np.array([*self.means.values(), *(self.variation or ())], float)
        if spectra.shape[1:] != (BANDS,) or len(self.variation or range(BANDS)) != BANDS:
            raise ValueError(f"a voice has {BANDS} bands")

    @classmethod
    def learn(cls, clips: Mapping[str, Sequence[Clip]]) -> Self:
        """From some utterances of each speaker."""
        spectra = {name: np.array([_spectra(clip.load())[0].mean(0) for clip in own]) for name, own in clips.items()}
        means = {name: own.mean(0) for name, own in spectra.items()}
        deviations = np.concatenate([own - means[name] for name, own in spectra.items()])
        freedom = len(deviations) - len(means)
        variation = (deviations.T @ deviations / freedom).round(6).tolist() if freedom >= _FEWEST_UTTERANCES else None
        return cls({name: mean.round(4).tolist() for name, mean in means.items()}, variation)


def word_spectra(clip: Clip, runs: Sequence[Sequence[Word]]) -> Iterator[WordSpectra]:
    """Those of each run of a clip's words. The clip is read a few seconds at a time."""
    offset = clip.start or 0.0
    spans = [[round((time - offset) * SAMPLING_RATE) for time in (own[0].start, own[-1].end)] for own in runs]
    for words, samples in zip(runs, _spans_of(clip.blocks(), spans), strict=True):
        spectra, frames = _spectra(samples)
        starts = [(word.start - words[0].start) * SAMPLING_RATE / _HOP - 0.5 for word in words]
        owners = np.searchsorted(starts, frames) - 1 == np.arange(len(words))[:, None]
        counts = owners.sum(1)
        yield (owners @ spectra / counts.clip(min=1)[:, None]).astype(np.float32), counts


def _spans_of(blocks: Iterable[np.ndarray], spans: Iterable[Sequence[int]]) -> Iterator[np.ndarray]:
    """The samples of each (first, stop) span of a stream, and a window's more. The spans are in order."""
    stream, held, position = iter(blocks), np.zeros(0, np.float32), 0
    for first, stop in spans:
        while position + len(held) < stop + _WINDOW and (block := next(stream, None)) is not None:
            passed = min(max(first - position, 0), len(held))
            held, position = np.concatenate([held[passed:], block]), position + passed
        yield held[max(first - position, 0) : stop + _WINDOW - position]


def _spectra(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-mel spectra of the loud frames, (frames, bands), without their level, and those frames' numbers."""
    windows = sliding_window_view(np.pad(samples, (0, max(_WINDOW - len(samples), 0))), _WINDOW)[::_HOP]
    power = np.abs(rfft(windows * np.hanning(_WINDOW).astype(np.float32))) ** 2
    levels = power.sum(1)
    loud = np.flatnonzero(levels >= _LOUD * np.percentile(levels, 95))
    spectra = np.log(power[loud] @ _mel_filters() + 1e-7)
    return spectra - spectra.mean(1, keepdims=True), loud


@cache
def _mel_filters() -> np.ndarray:
    return mel_filter_bank(_WINDOW // 2 + 1, BANDS, 50, 7600, SAMPLING_RATE).astype(np.float32)
