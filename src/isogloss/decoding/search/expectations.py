"""Holding back hotwords that would be written anyway, so that a long list of ordinary words does no harm.

A list says that its entries are likely, but it cannot make them all likely at once. They divide a share of the
probability that the n-gram model gives to other words, and a bonus lifts a hotword to its part of that and no further.
A few names then earn their whole bonus, while a dictionary only teaches the model the words that it lacks.

Without an n-gram model, only the speech model can tell which words are ordinary: it writes them unaided.
"""

import math
from collections.abc import Sequence

import numpy as np

from isogloss.decoding.automaton import kernel
from isogloss.decoding.hotwords.graph import HotwordGraph, hotword_worths
from isogloss.decoding.hotwords.lists import Hotword
from isogloss.decoding.search.fusion import NO_MODEL, Fusion
from isogloss.decoding.search.phrases import PhraseScorer
from isogloss.decoding.search.prefixes import Limits
from isogloss.decoding.search.scoring import RECORD, Weights, add_letter, add_space, begin
from isogloss.decoding.settings import DEFAULT_HOTWORD_WEIGHT
from isogloss.processing.alphabet import Alphabet

LONG_LIST = 200
"""A shorter list may be one of commands or of a roll call, which rightly make up most of what is said."""

_CLAIMED_SHARE = 0.5
"""How much a list claims of the probability that the n-gram model gives to words outside it."""

_LEAST_UNLISTED = 1e-3  # Hotwords that overlap may sum to more than 1.

# As a list's share of the greedy text rises from the first of these to the second, the reach falls to its least.
_RARE_AND_ORDINARY = (0.2, 0.4)
_LEAST_REACH = 1 / 6
_UNLISTED_WORDS = 2  # are added to the count, since a name or two alone do not show a list to be ordinary


def hotword_weights(hotwords: Sequence[Hotword], alphabet: Alphabet, fusion: Fusion, weight: float) -> np.ndarray:
    """What each hotword earns for a letter, in nats. Whatever was asked for beyond the default weight is kept."""
    asked = weight * np.array([hotword.weight for hotword in hotwords])
    if fusion.mode == NO_MODEL or not asked.any():
        return asked
    expected = PhraseScorer(alphabet, fusion)([hotword.symbols for hotword in hotwords])
    unlisted = max(1 - np.exp(expected).sum(), _LEAST_UNLISTED)
    fair_share = math.log(_CLAIMED_SHARE * unlisted / np.count_nonzero(asked))
    room = np.maximum(fair_share - expected, 0)
    beyond_default = np.maximum(asked - DEFAULT_HOTWORD_WEIGHT, 0)
    return np.minimum(asked, room / hotword_worths(hotwords, alphabet) + beyond_default)


def share_of_reach(log_probs: np.ndarray, limits: Limits, graph: HotwordGraph, fusion: Fusion) -> float:
    """How much of their reach hotwords keep in one utterance, (frames, symbols). `fusion` must hold no model."""
    listed, words = _count_listed(np.zeros(1, RECORD), log_probs.argmax(axis=1), limits, graph, fusion)
    return float(np.interp(listed / (words + _UNLISTED_WORDS), _RARE_AND_ORDINARY, (1, _LEAST_REACH)))


@kernel
def _count_listed(
    records: np.ndarray, path: np.ndarray, limits: Limits, graph: HotwordGraph, fusion: Fusion
) -> tuple[int, int]:
    """How many words of `path` complete a hotword, and how many it has. `records` holds one zeroed record."""
    text, weights = records[0], Weights(0.0, 0.0, 0.0, 0.0)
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
