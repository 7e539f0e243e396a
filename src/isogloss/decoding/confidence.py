"""The probability that a word is right, from the sound, the n-gram model and the word's rivals in the search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from rapidfuzz.distance import Levenshtein

from isogloss.decoding.words import PathReader
from isogloss.transcript import Word

if TYPE_CHECKING:
    from isogloss.decoding.ngram.model import NgramModel

type Evidence = dict[str, np.ndarray]
"""Signs of whether words are right, (words,) of each."""
type Kind = Literal["sound", "search"]
"""Whether there is only the `sound_evidence` that any decoding has, or the `search_evidence` too."""
type Search = Callable[[np.ndarray, int], list[tuple[np.ndarray, float]]]

# Fitted on Mboshi and Vietnamese dev speech. A fit starts from them, so that a small dev set cannot lead it astray.
_USUAL_WEIGHTS = {
    "sound": {"constant": -0.11, "letters": 2.26, "path": 1.32, "entropy": -1.31, "length": -0.19},
    "search": {"constant": -1.79, "letters": 1.47, "path": 0.64, "entropy": -0.69, "length": 0.76}
    | {"lead": 0.58, "known": 1.47, "frequency": 0.42, "context": 0.67},
}
_PULL = 8.0  # towards them
_PULL_ON_CONSTANT = 0.25  # How good a model is, only its own errors can tell.
_NEWTON_STEPS = 30
_RIVALS = 16
_WORDS_AT_ONCE = 4  # In a longer stretch, the rivals would all differ in its few most doubtful words.
_MOST_LEAD = 8.0  # nats


@dataclass(frozen=True)
class Calibration:
    """Turns evidence into probabilities.

    Attributes:
        weights: What each sign adds to the log-odds that a word is right.
        mean: The mean probability on the speech that it was fitted to, if it was fitted.
    """

    weights: dict[str, float]
    mean: float | None = None

    def __post_init__(self) -> None:
        has_signs = any(dict(self.weights).keys() == usual.keys() for usual in _USUAL_WEIGHTS.values())
        if not (has_signs and np.isfinite([*self.weights.values(), self.mean or 0]).all()):
            raise ValueError("the weights of confidence are not those that this isogloss knows")

    @classmethod
    def usual(cls, kind: Kind) -> Self:
        """For a model that has not been calibrated. It ranks words well, but its level may be off."""
        return cls(_USUAL_WEIGHTS[kind])

    def __call__(self, evidence: Evidence) -> np.ndarray:
        """The probability that each word is right."""
        return _logistic(np.sum([weight * evidence[sign] for sign, weight in self.weights.items()], axis=0))

    def fitted(self, evidence: Evidence, right: np.ndarray) -> Self:
        """A logistic regression of whether words are `right`, which stays near these weights."""
        table = np.column_stack([evidence[sign] for sign in self.weights])
        pull = np.array([_PULL_ON_CONSTANT if sign == "constant" else _PULL for sign in self.weights])
        weights = start = np.array(list(self.weights.values()))
        for _ in range(_NEWTON_STEPS):
            expected = _logistic(table @ weights)
            slope = table.T @ (right - expected) - pull * (weights - start)
            curvature = (table.T * (expected * (1 - expected))) @ table + np.diag(pull)
            step = np.linalg.solve(curvature, slope)
            weights = weights + step / max(1.0, np.abs(step).max())  # A whole step may overshoot.
        mean = float(_logistic(table @ weights).mean())
        return type(self)(dict(zip(self.weights, weights.tolist(), strict=True)), mean)


def sound_evidence(words: Sequence[Word], path: np.ndarray, log_probs: np.ndarray) -> Evidence:
    """What the speech model shows of the words of a path. Their times are in frames."""
    starts, ends = _frames_of(words)
    costs = np.concatenate([[0], np.cumsum(-log_probs[np.arange(len(path)), path], dtype=float)])
    # The gaps count too, since a doubtful space or a swallowed letter lies there.
    cost = costs[np.append(starts[1:], len(path))] - costs[np.append(0, ends[:-1])]
    entropies = -np.einsum("ts,ts->t", np.exp(log_probs), log_probs)
    return {
        "constant": np.ones(len(words)),
        "letters": np.array([word.confidence for word in words]),
        "path": -np.log(0.3 + cost),
        "entropy": np.array([entropies[start:end].max() for start, end in zip(starts, ends, strict=True)]),
        "length": np.log([len(word.word) for word in words]),
    }


def search_evidence(
    words: Sequence[Word], log_probs: np.ndarray, search: Search, reader: PathReader, lm: NgramModel
) -> Evidence:
    """What the search and its n-gram model show of the same words. The divisors bring all signs to one scale."""
    scores = lm.word_scores([word.word for word in words])
    return {
        "lead": np.arcsinh(_leads(words, log_probs, search, reader)),
        "known": scores.known,
        "frequency": scores.alone / 4,
        "context": (scores.in_context - scores.alone) / 2,
    }


def _leads(words: Sequence[Word], log_probs: np.ndarray, search: Search, reader: PathReader) -> np.ndarray:
    """For each word, the nats by which the best text with it beats the best text without it.

    A few words at a time are searched again, with a neighbour on either side as their context.
    """
    starts, ends = _frames_of(words)
    leads = []
    for first, stop in pairwise([*range(0, len(words), _WORDS_AT_ONCE), len(words)]):
        low, high = max(first - 1, 0), min(stop + 1, len(words))
        frames = slice(ends[low - 1] if low else 0, starts[high] if high < len(words) else None)
        own = [word.word for word in words[low:high]]
        paths, scores = zip(*search(log_probs[frames], _RIVALS), strict=True)
        agrees = np.array([matching(own, reader.texts(path)) for path in paths])[:, first - low : stop - low]
        column, worst = np.array(scores)[:, None], min(scores)
        leads.append(np.where(agrees, column, worst).max(0) - np.where(agrees, worst, column).max(0))
    return np.concatenate(leads).clip(-_MOST_LEAD, _MOST_LEAD)


def _frames_of(words: Sequence[Word]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([word.start for word in words], int), np.array([word.end for word in words], int)


def matching(words: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """For each of `words`, whether the closest alignment pairs it with the same word among `others`."""
    matched = np.zeros(len(words), bool)
    for block in Levenshtein.editops(words, others).as_matching_blocks():
        matched[block.a : block.a + block.size] = True
    return matched


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
