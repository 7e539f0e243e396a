"""Forced alignment: the times of the words and letters of a known text.

The search is CTC's Viterbi with three escapes for imperfect transcripts. The gap between two words can absorb speech
that the text lacks, a word that was never spoken can be passed over in one frame, and a word that the alphabet cannot
spell matches any speech.
"""

import math
from itertools import pairwise

import numpy as np

from isogloss.compiling import compiled
from isogloss.decoding.alignment.band import find_band
from isogloss.decoding.alignment.text import SILENT, UNKNOWN, Script, spell
from isogloss.decoding.alignment.viterbi import Junctions, best_path
from isogloss.decoding.frames import log_probabilities
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet, frames_needed
from isogloss.processing.normalizer import Normalizer
from isogloss.transcript import Transcript, Word

# Costs in nats, beside each frame's best symbol.
_WORST_COST = 12.0  # for a frame: a confident model must not outvote the text
_UNSPOKEN_COST = 8.0  # for each label of a word passed over
_DETOUR_COST = 20.0  # for each stretch of untranscribed speech, so that common words are not picked out of it
_UNTRANSCRIBED_COST = 3.0  # for each frame of a letter in such a stretch
_UNKNOWN_COST = 1.0  # for each frame of a letter in a word that cannot be spelled
_HESITATION_COST = 0.05  # for a blank inside a word, so that pauses fall between words

_REACH_SECONDS = 0.06  # CTC marks a letter with a spike, and the sound reaches a little to either side of it
_LEAST_CONFIDENCE = 0.45  # A wrong text's letters get about 0.25, since the path picks out those that happen to fit.
_CHUNK_FRAMES = 2048

# The last columns of the table of scores. `UNKNOWN` and `SILENT`, being negative, index their own.
_GAP = -3
_UNTRANSCRIBED = -4


def align(
    logits: np.ndarray,
    text: str,
    alphabet: Alphabet,
    normalizer: Normalizer,
    frame_seconds: float,
    *,
    language: str | None = None,
    duration: float | None = None,
) -> Transcript:
    """Find when each word of `text` is spoken, in a clip or in hours of speech.

    Args:
        logits: `(frames, symbols)`. Log-probabilities work too.
        text: As the user wrote it, not normalised.
        alphabet: One symbol for each column.
        normalizer: The model's own.
        frame_seconds: The time from one frame to the next.
        language: Decides case folding.
        duration: The audio's length in seconds, which no time exceeds. By default, that of the frames.

    Returns:
        One word for each word of `text`, or each character in a script without spaces, in its own spelling and in
        order, without overlap. Its `characters` are normalised, and its confidence is their mean probability.

    Raises:
        IsoglossError: There are too few frames for the text.
    """
    if duration is None:
        duration = len(logits) * frame_seconds
    logits = np.asarray(logits)[: math.ceil(duration / frame_seconds - 1e-6)]
    script = spell(text, alphabet, normalizer, language)
    if not script.words:
        return Transcript(text, end=duration)
    if (needed := frames_needed(script.labels)) > len(logits):
        raise IsoglossError(
            f"The text needs {needed} frames ({needed * frame_seconds:.2f} s), but the audio has {len(logits)} "
            f"({duration:.2f} s). Check that the text belongs to this recording, and that its start and end are right."
        )

    symbols = sorted({label for label in script.labels if label >= 0})
    scores, peaks = _score_table(logits, np.array(symbols, dtype=np.int64), alphabet)
    column_of = {symbol: column for column, symbol in enumerate(symbols)}
    columns, junctions = _states([column_of.get(label, label) for label in script.labels], script)
    path = best_path(scores, columns, junctions, *find_band(logits, np.array(script.labels), alphabet))

    starts, ends = _label_times(path, script, frame_seconds, duration)
    words = _words(script, starts, ends, _confidences(scores, peaks, columns, path).tolist())
    return Transcript(text, words, end=duration)


def is_mismatch(aligned: Transcript) -> bool:
    """Whether the model hears hardly more of an aligned text than it would of any other."""
    heard = [letter.confidence for word in aligned.words for letter in word.characters if not letter.guessed]
    return bool(heard) and sum(heard) / len(heard) < _LEAST_CONFIDENCE


def _score_table(logits: np.ndarray, symbols: np.ndarray, alphabet: Alphabet) -> tuple[np.ndarray, np.ndarray]:
    """Scores beside each frame's best, `(frames, len(symbols) + 4)`, and that best log-probability, `(frames,)`."""
    scores = np.empty((len(logits), len(symbols) + 4), dtype=np.float32)
    peaks = np.empty(len(logits), dtype=np.float32)
    space = alphabet.blank if alphabet.space is None else alphabet.space
    for start in range(0, len(logits), _CHUNK_FRAMES):  # a large alphabet makes whole copies of the logits costly
        rows = slice(start, start + _CHUNK_FRAMES)
        chunk = log_probabilities(logits[rows], alphabet)
        _fill_scores(chunk, chunk.argmax(axis=1), symbols, alphabet.blank, space, scores[rows], peaks[rows])
    return scores, peaks


@compiled()
def _fill_scores(
    log_probs: np.ndarray,
    best: np.ndarray,
    symbols: np.ndarray,
    blank: int,
    space: int,
    scores: np.ndarray,
    peaks: np.ndarray,
) -> None:
    for frame in range(len(log_probs)):
        heard, row = log_probs[frame], scores[frame]
        peaks[frame] = peak = heard[best[frame]]
        for column in range(len(symbols)):
            row[column] = max(heard[symbols[column]] - peak, -_WORST_COST)
        row[_GAP] = max(heard[blank] - peak, heard[space] - peak, -_WORST_COST)
        row[_UNTRANSCRIBED] = max(row[_GAP], -_UNTRANSCRIBED_COST)
        row[SILENT] = max(heard[blank] - peak - _HESITATION_COST, -_WORST_COST)
        row[UNKNOWN] = max(row[SILENT], -_UNKNOWN_COST)


@compiled()
def _confidences(scores: np.ndarray, peaks: np.ndarray, columns: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Each label's highest probability in the frames that the path gives it. One that was guessed has none."""
    confidences = np.zeros(len(columns) // 2)
    for frame, state in enumerate(path):
        if state % 2 and columns[state] >= 0:
            probability = min(1.0, math.exp(float(scores[frame, columns[state]] + peaks[frame])))
            confidences[state // 2] = max(confidences[state // 2], probability)
    return confidences


def _states(label_columns: list[int], script: Script) -> tuple[np.ndarray, Junctions]:
    """The column that each CTC state reads, and a junction before each word and after the last."""
    columns = [SILENT] * (2 * len(label_columns) + 1)
    columns[1::2] = label_columns
    for _, first, stop in script.words:
        columns[2 * first] = columns[2 * stop] = _GAP
    edges = [2 * first for _, first, _ in script.words] + [len(columns) - 1]
    jump_costs = [0.0] + [(edge - before) * _UNSPOKEN_COST / 2 for before, edge in pairwise(edges)]
    return np.array(columns), Junctions(np.array(edges), np.array(jump_costs), _UNTRANSCRIBED, _DETOUR_COST)


def _label_times(
    path: np.ndarray, script: Script, frame_seconds: float, duration: float
) -> tuple[list[float], list[float]]:
    """The start and end of each label in seconds. The labels of a word tile it."""
    entries = np.searchsorted(path, np.arange(2 * len(script.labels) + 1))
    onsets = np.minimum(entries * frame_seconds, duration).tolist()
    starts, ends = onsets[1::2], onsets[3::2] + onsets[-1:]
    for _, first, stop in script.words:
        ends[stop - 1] = onsets[2 * stop]
        if starts[first] == ends[stop - 1]:  # passed over: its labels share the frame of the jump
            shares = np.linspace(starts[first], min(starts[first] + frame_seconds, duration), stop - first + 1).tolist()
            starts[first:stop], ends[first:stop] = shares[:-1], shares[1:]

    firsts, lasts = [first for _, first, _ in script.words], [stop - 1 for _, _, stop in script.words]
    for last, first in zip(lasts, firsts[1:], strict=False):
        middle = (ends[last] + starts[first]) / 2
        ends[last] = min(ends[last] + _REACH_SECONDS, middle)
        starts[first] = max(starts[first] - _REACH_SECONDS, middle)
    starts[0], ends[-1] = max(starts[0] - _REACH_SECONDS, 0.0), min(ends[-1] + _REACH_SECONDS, duration)
    return starts, ends


def _words(script: Script, starts: list[float], ends: list[float], confidences: list[float]) -> tuple[Word, ...]:
    guessed, words = [label < 0 for label in script.labels], []
    letters = list(map(Word, script.units, starts, ends, confidences, guessed, strict=True))
    for written, first, stop in script.words:
        characters = tuple([letter for letter in letters[first:stop] if letter.word.strip()])
        confidence = sum(confidences[first:stop]) / (stop - first)
        words.append(Word(written, starts[first], ends[stop - 1], confidence, any(guessed[first:stop]), characters))
    return tuple(words)
