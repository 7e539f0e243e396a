"""From a path through the frames to text and timed words."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np

from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import is_unspaced
from isogloss.transcript import Word

_LONGEST_PAUSE_IN_A_WORD = 0.4  # seconds; in Mboshi and Vietnamese dev speech the longest is 0.3
_BREAK_LEAD = 20.0  # nats; more than an n-gram model can overturn


def unspaced_symbols(alphabet: Alphabet) -> list[bool]:
    """For each symbol, whether it belongs to a script without spaces."""
    return [is_unspaced(symbol) for symbol in alphabet.symbols]


class PathReader:
    """Reads words off CTC paths. In a script without spaces, each character with its marks is a word."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._unspaced = unspaced_symbols(alphabet)
        self._mark = [bool(symbol) and unicodedata.category(symbol[0])[0] == "M" for symbol in alphabet.symbols]

    def read(self, path: np.ndarray, log_probs: np.ndarray, frame_seconds: float) -> tuple[list[Word], list[str]]:
        """The words of a path, and what stands before each in the text: a space or nothing.

        A word lasts from its first letter's first frame to its last letter's last, so pauses belong to no word.
        Its confidence is the geometric mean of its letters' probabilities over those frames.

        Args:
            path: Shape (frames,), one symbol id a frame.
            log_probs: Shape (frames,), the log-probability of each of those symbols.
            frame_seconds: The time from one frame to the next.
        """
        spoken = np.flatnonzero(path != self._alphabet.blank)
        frames, ids = spoken.tolist(), path[spoken].tolist()
        scores = log_probs[spoken].tolist()
        pieces, spans = self._cut(frames, ids)
        words = [
            Word(
                "".join(pieces[first:stop]),
                frames[first] * frame_seconds,
                (frames[stop - 1] + 1) * frame_seconds,
                min(1.0, math.exp(sum(scores[first:stop]) / (stop - first))),
            )
            for first, stop in spans
        ]
        gaps = [" " if index and first > spans[index - 1][1] else "" for index, (first, _) in enumerate(spans)]
        return words, gaps

    def split(self, labels: Sequence[int]) -> tuple[str, ...]:
        """The words that `read` finds in any path with these labels."""
        pieces, spans = self._cut(range(0, 2 * len(labels), 2), labels)
        return tuple("".join(pieces[first:stop]) for first, stop in spans)

    def texts(self, path: np.ndarray) -> tuple[str, ...]:
        """The words that `read` finds in `path`, without their times."""
        labels = path[np.append(True, path[1:] != path[:-1])]
        return self.split(labels[labels != self._alphabet.blank].tolist())

    def _cut(self, frames: Sequence[int], ids: Sequence[int]) -> tuple[list[str], list[list[int]]]:
        """The text that each non-blank frame adds, and the [first, stop) range of each word among those frames."""
        symbols, space, unspaced = self._alphabet.symbols, self._alphabet.space, self._unspaced
        pieces: list[str] = []
        spans: list[list[int]] = []
        previous, previous_frame = self._alphabet.blank, -1
        for index, (frame, symbol) in enumerate(zip(frames, ids, strict=True)):
            held = symbol == previous and frame == previous_frame + 1
            pieces.append("" if held else symbols[symbol])
            if symbol != space:
                if (
                    previous == space
                    or ((unspaced[symbol] or unspaced[previous]) and not (held or self._mark[symbol]))
                    or not spans
                ):
                    spans.append([index, index])
                spans[-1][1] = index + 1
            previous, previous_frame = symbol, frame
        return pieces, spans


def with_word_breaks(logits: np.ndarray, alphabet: Alphabet, frame_seconds: float) -> np.ndarray:
    """`logits`, (frames, symbols), with a space in each long pause between letters that has none.

    A model that has learned from single utterances writes no space at their ends, and so joins one to the next.
    """
    if alphabet.space is None or not len(logits):
        return logits
    path, unspaced = logits.argmax(axis=1), unspaced_symbols(alphabet)
    spoken = np.flatnonzero(np.array([bool(symbol) for symbol in alphabet.symbols])[path])
    pauses = np.flatnonzero(np.diff(spoken) * frame_seconds > _LONGEST_PAUSE_IN_A_WORD)
    middles = [
        (before + after) // 2
        for before, after in zip(spoken[pauses], spoken[pauses + 1], strict=True)
        if not any(symbol == alphabet.space or unspaced[symbol] for symbol in path[[before, after]])
    ]
    if middles:
        logits = logits.copy()
        logits[middles, alphabet.space] = logits[middles].max(axis=1) + _BREAK_LEAD
    return logits


def join_words(words: list[Word], gaps: list[str]) -> str:
    """The text of the words and gaps that `PathReader.read` returns."""
    return "".join([gap + word.word for gap, word in zip(gaps, words, strict=True)])
