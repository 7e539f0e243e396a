"""What the n-gram model makes of whole phrases, outside a search."""

from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np

from isogloss.decoding.automaton import ABSENT, kernel
from isogloss.decoding.hotwords.graph import HotwordGraph, build_hotword_graph
from isogloss.decoding.search.fusion import Fusion
from isogloss.decoding.search.scoring import RECORD, Weights, add_letter, add_space, begin_without_context
from isogloss.processing.alphabet import Alphabet

_UNWEIGHTED = Weights(lm=1.0, word=0.0, letter=0.0, refund=0.0)


class PhraseScorer:
    """Scores phrases as the search would with these weights. By default, that gives their log-probabilities."""

    def __init__(self, alphabet: Alphabet, fusion: Fusion, weights: Weights = _UNWEIGHTED) -> None:
        self._space = ABSENT if alphabet.space is None else alphabet.space
        self._no_hotwords = build_hotword_graph([], alphabet, np.zeros(0))
        self._fusion, self._weights = fusion, weights

    def __call__(self, phrases: Sequence[list[int]]) -> np.ndarray:
        """The score in nats of each phrase, given as one or more symbol ids, where nothing is known of its context."""
        closed = [phrase + self._closing(phrase[-1]) for phrase in phrases]
        symbols = np.fromiter(chain.from_iterable(closed), np.int64)
        offsets = np.array([0, *accumulate(map(len, closed))])
        records = np.zeros(len(phrases), RECORD)
        _score(records, symbols, offsets, self._space, self._no_hotwords, self._fusion, self._weights)
        return records["bonus"]

    def _closing(self, last: int) -> list[int]:
        """The space that ends a word, in a script that has one."""
        return [] if self._space == ABSENT or self._no_hotwords.unspaced[last] else [self._space]


@kernel
def _score(
    records: np.ndarray,
    symbols: np.ndarray,
    offsets: np.ndarray,
    space: int,
    graph: HotwordGraph,
    fusion: Fusion,
    weights: Weights,
) -> None:
    """Spell each phrase into its zeroed record."""
    for number in range(len(records)):
        phrase = symbols[offsets[number] : offsets[number + 1]]
        begin_without_context(records[number], space if phrase[-1] == space else ABSENT, fusion)
        for symbol in phrase:
            if symbol == space:
                add_space(records[number], symbol, graph, fusion, weights)
            else:
                add_letter(records[number], symbol, graph, fusion, weights)
