"""Cutting a run of timed words where its utterances end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from isogloss.transcript import Word

# What a cut earns, in nats. These were chosen on joined Mboshi and Vietnamese dev clips.
_PER_CUT = 1.0
_PER_PAUSE = 2.0  # for each factor of e by which its pause exceeds the corpus's
_PER_OPENING = 0.25  # for each nat that the n-gram model gains if a sentence begins there
_MOST_OPENING = 6.0
_PAUSE_SHARE = 0.5  # of a long pause between a recording's utterances, that one inside them may last

_LETTER_SECONDS = 0.05  # Added to each pause, since a letter sounds for longer than its spike.
_LONGEST_INNER_PAUSE = 1.0  # seconds
_ALWAYS_CUT_SECONDS = 4.0
_LONGEST_SECONDS = 15.0
_ASKED_SPREAD = 0.25
_INNER_PAUSES = 0.2  # in an utterance, on average, that are longer than `Utterances.pause`
_FEWEST_TO_LEARN = 5


@dataclass(frozen=True)
class Utterances:
    """What the utterances of a corpus are like.

    Attributes:
        seconds: Their usual length, from the first word to the last.
        spread: The standard deviation of that length's logarithm.
        pause: The seconds that a pause inside one seldom exceeds.
    """

    seconds: float = 4.0
    spread: float = 0.8
    pause: float = 0.4

    def __post_init__(self) -> None:
        if not all(0 < value < math.inf for value in (self.seconds, self.spread, self.pause)):
            raise ValueError("the length and pauses of utterances must be positive")

    @classmethod
    def learn(cls, utterances: Sequence[Sequence[Word]]) -> Self | None:
        """From the timed words of each utterance, if there are enough."""
        spoken = [words for words in utterances if words]
        if len(spoken) < _FEWEST_TO_LEARN:
            return None
        lengths = np.log([words[-1].end - words[0].start for words in spoken])
        pauses = sorted(after.start - before.end for words in spoken for before, after in pairwise(words))
        rare = min(pauses[-math.ceil(_INNER_PAUSES * len(spoken)) :], default=0.0)
        usual = pauses[len(pauses) // 2] if pauses else 0.0
        return cls(
            seconds=float(np.clip(np.exp(np.median(lengths)), 1.0, 10.0)),
            spread=float(np.clip(lengths.std(), 0.5, 1.0)),
            pause=float(np.clip(max(rare, 2 * usual), 0.2, _LONGEST_INNER_PAUSE)),
        )

    def lasting(self, seconds: float) -> Self:
        """The same, held closely to the length that a user has asked for."""
        return replace(self, seconds=seconds, spread=_ASKED_SPREAD)

    def within_one(self) -> Self:
        """The same for a stretch that a person has marked as a segment, which only a long pause should divide."""
        return replace(self, pause=_LONGEST_INNER_PAUSE)

    def at_pace_of(self, words: Sequence[Word], opening: np.ndarray) -> Self:
        """The same for a recording. Where its utterances stand far apart, a brief pause is less likely to end one."""
        pauses = [words[first].start - words[first - 1].end for first in self.cut(words, opening)[1:]]
        between = float(np.percentile(pauses, 75)) if pauses else 0.0
        return replace(self, pause=max(self.pause, min(_PAUSE_SHARE * between, _LONGEST_INNER_PAUSE)))

    def cut(self, words: Sequence[Word], opening: np.ndarray) -> list[int]:
        """The words that begin an utterance, in the likeliest way to cut them all. The first is 0.

        Args:
            words: One or more, in order.
            opening: (words,), the nats that the text gains if a sentence begins at each.
        """
        starts, ends = np.array([(word.start, word.end) for word in words]).T
        pauses = np.append(0.0, starts[1:] - ends[:-1]).clip(min=0)
        merits = _PER_CUT + _PER_PAUSE * np.log((pauses + _LETTER_SECONDS) / (self.pause + _LETTER_SECONDS))
        merits += _PER_OPENING * opening.clip(-_MOST_OPENING, _MOST_OPENING)
        places = np.arange(len(words))
        after_silence = np.maximum.accumulate(np.where(pauses > _ALWAYS_CUT_SECONDS, places, 0))
        within_reach = np.searchsorted(starts, ends - max(_LONGEST_SECONDS, 1.5 * self.seconds))
        earliest = np.minimum(np.maximum(after_silence, within_reach), places)

        best, first_of = np.zeros(len(words) + 1), np.zeros(len(words) + 1, int)
        for stop, low in enumerate(earliest.tolist(), 1):
            lengths = np.log((ends[stop - 1] - starts[low:stop] + _LETTER_SECONDS) / self.seconds)
            scores = best[low:stop] + merits[low:stop] - 0.5 * (lengths / self.spread) ** 2
            first_of[stop], best[stop] = low + scores.argmax(), scores.max()
        firsts = [int(first_of[-1])]
        while firsts[-1]:
            firsts.append(int(first_of[firsts[-1]]))
        return firsts[::-1]
