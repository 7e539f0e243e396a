"""Telling music and changing noise from speech, for pieces in which a model has doubtful words."""

from statistics import fmean

import numpy as np
from scipy.ndimage import uniform_filter1d

from isogloss.inference.pieces import band_powers, spectrogram
from isogloss.processing.audio import SAMPLING_RATE
from isogloss.transcript import Transcript

_SURE = 0.6  # Words with this mean confidence are kept, whatever they sound like.
_SHORTEST = 2 * SAMPLING_RATE  # samples; anything shorter could be one drawn-out word
_LOUD = 0.05  # of the power of the loud frames
_SYLLABLE, _NOTE = 5, 8  # frames of 20 ms
_LEAST_CHANGE_DB = 2.8  # In Mboshi, Lingala, Swahili and Vietnamese dev speech, the least is 5.
_MOST_HELD = 0.4  # There, the most is 0.23.
_PITCH_BINS, _ENVELOPE_BINS = 200, 15  # of 16 Hz


def is_music_or_noise(samples: np.ndarray, heard: Transcript) -> bool:
    """Whether the model doubts its words for a piece, and the piece either holds its pitches or keeps its timbre."""
    if not heard.words or len(samples) < _SHORTEST or fmean(word.confidence for word in heard.words) >= _SURE:
        return False
    power = spectrogram(samples)
    levels = power.sum(axis=1)
    loud = levels >= _LOUD * np.percentile(levels[_NOTE:], 90)
    return _timbre_change(power, loud) < _LEAST_CHANGE_DB or _held_pitch(power, loud) > _MOST_HELD


def _timbre_change(power: np.ndarray, loud: np.ndarray) -> float:
    """The decibels by which the spectrum's shape changes from one syllable to the next."""
    shape = 10 * np.log10(band_powers(power))
    shape -= shape.mean(axis=1, keepdims=True)
    changes = shape[_SYLLABLE:] - shape[:-_SYLLABLE]
    return float(np.sqrt(np.mean(changes[loud[_SYLLABLE:]] ** 2)))


def _held_pitch(power: np.ndarray, loud: np.ndarray) -> float:
    """The correlation of the harmonics with those of a short note ago. A speaking voice's have moved by then."""
    harmonics = np.log(power[:, :_PITCH_BINS])
    harmonics -= uniform_filter1d(harmonics, _ENVELOPE_BINS, axis=1)
    harmonics /= np.linalg.norm(harmonics, axis=1, keepdims=True) + 1e-3
    return float(np.einsum("tb,tb->t", harmonics[_NOTE:], harmonics[:-_NOTE])[loud[_NOTE:]].mean())
