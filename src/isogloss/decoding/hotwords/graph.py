"""Hotwords as an Aho-Corasick graph that pays a bonus for each matched letter.

The graph reads symbol ids and a boundary token, which stands for a space and also surrounds each symbol of a script
without spaces. Every pattern starts and ends with a boundary, so `cat` is found neither in `cats` nor in `scat`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isogloss.decoding.automaton import best_below, depths, link_fallbacks, parents_of, trie_of
from isogloss.decoding.hotwords.lists import Hotword
from isogloss.decoding.words import unspaced_symbols
from isogloss.processing.alphabet import Alphabet

BOUNDARY = 2**31 - 1

# Short hotwords resemble many other words and raise most false alarms, so they earn less for their length.
_UNPAID_LETTERS = 2.0
_LEAST_SHARE = 0.25


class HotwordGraph(NamedTuple):
    """The graph, in nats.

    Attributes:
        nodes: An automaton whose scores are the bonuses of completed hotwords, which a hypothesis keeps.
        advances: For each node, the bonus of the unfinished match. It is lost when the match fails.
        unspaced: For each symbol, whether boundaries surround it.
        gains: For each symbol, the most that it can add to a hypothesis's bonuses.
    """

    nodes: np.ndarray
    advances: np.ndarray
    unspaced: np.ndarray
    gains: np.ndarray


def build_hotword_graph(hotwords: Sequence[Hotword], alphabet: Alphabet, weights: np.ndarray) -> HotwordGraph:
    """The graph of `hotwords`, which pays each its entry of `weights` for a letter."""
    unspaced = unspaced_symbols(alphabet)
    nodes, ends = trie_of([_pattern(hotword.symbols, alphabet.space, unspaced) for hotword in hotwords])
    link_fallbacks(nodes)
    parents = parents_of(nodes)
    is_letter = nodes["token"] != BOUNDARY
    is_letter[0] = False

    lengths = np.zeros(len(nodes))
    lengths[is_letter] = _letter_worths(alphabet, unspaced)[nodes["token"][is_letter]]
    for level in depths(nodes):
        lengths[level] += lengths[parents[level]]
    worth = _paid_letters(lengths)
    complete = np.zeros(len(nodes))
    np.maximum.at(complete, ends, weights * worth[ends])
    advances = _pay(nodes, complete, np.maximum(best_below(nodes, ends, weights), 0) * worth)

    gains = np.zeros(len(alphabet))
    np.maximum.at(gains, nodes["token"][is_letter], (advances - advances[parents])[is_letter])
    return HotwordGraph(nodes, advances, np.array(unspaced), gains)


def hotword_worths(hotwords: Sequence[Hotword], alphabet: Alphabet) -> np.ndarray:
    """How many letters the graph pays each hotword for."""
    worths = _letter_worths(alphabet, unspaced_symbols(alphabet)).tolist()
    lengths = [sum(worths[symbol] for symbol in hotword.symbols if symbol != alphabet.space) for hotword in hotwords]
    return _paid_letters(np.array(lengths))


def _paid_letters(lengths: np.ndarray) -> np.ndarray:
    return np.maximum(lengths - _UNPAID_LETTERS, _LEAST_SHARE * lengths)


def _pattern(symbols: Sequence[int], space: int | None, unspaced: Sequence[bool]) -> list[int]:
    pattern = [BOUNDARY]
    for symbol in symbols:
        if (symbol == space or unspaced[symbol]) and pattern[-1] != BOUNDARY:
            pattern.append(BOUNDARY)
        if symbol != space:
            pattern += [symbol, BOUNDARY] if unspaced[symbol] else [symbol]
    return pattern if pattern[-1] == BOUNDARY else [*pattern, BOUNDARY]


def _letter_worths(alphabet: Alphabet, unspaced: Sequence[bool]) -> np.ndarray:
    """One of thousands of characters says more than one of thirty letters, and costs more to correct."""
    return np.where(unspaced, max(1, math.log(len(alphabet), 32)), 1.0)


def _pay(nodes: np.ndarray, complete: np.ndarray, partial: np.ndarray) -> np.ndarray:
    """Set the nodes' scores and return their advances, from the full bonus of each complete and each partial match.

    What shorter hotwords inside a match have earned is deducted, so that `new` and `new york` do not pay twice.
    """
    parents = parents_of(nodes)
    rewards, paid, advances = np.zeros((3, len(nodes)))
    for level in depths(nodes):
        fallbacks = nodes["fallback"][level]
        rewards[level] = np.maximum(complete[level] - paid[parents[level]], rewards[fallbacks])
        paid[level] = paid[parents[level]] + rewards[level]
        advances[level] = np.maximum(partial[level] - paid[level], advances[fallbacks])
    nodes["score"] = rewards
    return advances
