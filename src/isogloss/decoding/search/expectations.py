"""Holding back hotwords that would be written anyway, so that a long list of ordinary words does no harm.

A list says that its entries are likely, but it cannot make them all likely at once. They divide a share of the speech
between them, and a bonus lifts a hotword from its probability under the n-gram model to its part of that share, and no
further. A few names then earn their whole bonus, while a dictionary only teaches the model the words that it lacks.

Without an n-gram model, only the speech model can tell which words are ordinary: it writes them unaided.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np

from isogloss.decoding.automaton import ABSENT, kernel
from isogloss.decoding.hotwords.graph import HotwordGraph, build_hotword_graph, hotword_worths
from isogloss.decoding.hotwords.lists import Hotword
from isogloss.decoding.search.fusion import NO_MODEL, Fusion
from isogloss.decoding.search.prefixes import Limits
from isogloss.decoding.search.scoring import CONTEXT, Weights, add_letter, add_space, begin, begin_without_context
from isogloss.decoding.settings import DEFAULT_HOTWORD_WEIGHT
from isogloss.decoding.words import unspaced_symbols
from isogloss.processing.alphabet import Alphabet

LONG_LIST = 200
"""A shorter list may be one of commands or of a roll call, which rightly make up most of what is said."""

_LISTED_SHARE = 0.5
"""The share of the spoken words that a list is taken to cover."""

# As a list's share of the greedy text rises from the first of these to the second, the reach falls to its least.
_RARE_AND_ORDINARY = (0.3, 0.55)
_LEAST_REACH = 1 / 6
_UNLISTED_WORDS = 2  # are added to the count, since a name or two alone do not show a list to be ordinary

_RECORD = np.dtype(CONTEXT, align=True)


def hotword_weights(hotwords: Sequence[Hotword], alphabet: Alphabet, fusion: Fusion, weight: float) -> np.ndarray:
    """What each hotword earns for a letter, in nats. Whatever was asked for beyond the default weight is kept."""
    asked = weight * np.array([hotword.weight for hotword in hotwords])
    if fusion.mode == NO_MODEL or not asked.any():
        return asked
    fair_share = math.log(_LISTED_SHARE / np.count_nonzero(asked))
    room = np.maximum(fair_share - _log_probabilities(hotwords, alphabet, fusion), 0)
    beyond_default = np.maximum(asked - DEFAULT_HOTWORD_WEIGHT, 0)
    return np.minimum(asked, room / hotword_worths(hotwords, alphabet) + beyond_default)


def share_of_reach(log_probs: np.ndarray, limits: Limits, graph: HotwordGraph, fusion: Fusion) -> float:
    """How much of their reach hotwords keep in one utterance, (frames, symbols). `fusion` must hold no model."""
    listed, words = _count_listed(np.zeros(1, _RECORD), log_probs.argmax(axis=1), limits, graph, fusion)
    return float(np.interp(listed / (words + _UNLISTED_WORDS), _RARE_AND_ORDINARY, (1, _LEAST_REACH)))


def _log_probabilities(hotwords: Sequence[Hotword], alphabet: Alphabet, fusion: Fusion) -> np.ndarray:
    """Each hotword's log-probability under the n-gram model, without context."""
    unspaced = unspaced_symbols(alphabet)
    space = ABSENT if alphabet.space is None else alphabet.space
    ending = [] if alphabet.space is None else [space]
    spellings = [symbols if unspaced[symbols[-1]] else symbols + ending for _, symbols, _ in hotwords]
    symbols = np.fromiter(chain.from_iterable(spellings), np.int64)
    offsets = np.array([0, *accumulate(map(len, spellings))])
    scored = np.zeros(len(hotwords), _RECORD)
    _score(scored, symbols, offsets, space, build_hotword_graph([], alphabet, np.zeros(0)), fusion)
    return scored["bonus"]


@kernel
def _score(
    scored: np.ndarray, symbols: np.ndarray, offsets: np.ndarray, space: int, graph: HotwordGraph, fusion: Fusion
) -> None:
    """Spell each hotword into its zeroed record of `scored`, as the search would."""
    weights = Weights(1.0, 0.0, 0.0)
    for number in range(len(scored)):
        spelling = symbols[offsets[number] : offsets[number + 1]]
        begin_without_context(scored[number], space if spelling[-1] == space else ABSENT, fusion)
        for symbol in spelling:
            if symbol == space:
                add_space(scored[number], symbol, graph, fusion, weights)
            else:
                add_letter(scored[number], symbol, graph, fusion, weights)


@kernel
def _count_listed(
    records: np.ndarray, path: np.ndarray, limits: Limits, graph: HotwordGraph, fusion: Fusion
) -> tuple[int, int]:
    """How many words of `path` complete a hotword, and how many it has. `records` holds one zeroed record."""
    text, weights = records[0], Weights(0.0, 0.0, 0.0)
    begin(text, graph, fusion)
    listed, words, in_word = 0, 0, False
    for frame in range(len(path) + 1):
        symbol = path[frame] if frame < len(path) else limits.space
        if symbol == limits.blank or (0 < frame < len(path) and symbol == path[frame - 1]):
            continue
        earned = text.bonus
        if symbol == limits.space:
            add_space(text, symbol, graph, fusion, weights)
            words += in_word
        else:
            add_letter(text, symbol, graph, fusion, weights)
            words += graph.unspaced[symbol]
        listed += text.bonus > earned
        in_word = symbol != limits.space and not graph.unspaced[symbol]
    return listed, words
