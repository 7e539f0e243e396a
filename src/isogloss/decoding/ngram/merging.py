"""Merging n-gram models whose texts are not at hand: their counts are recovered, added up and smoothed again.

Kneser-Ney needs few counts that a model's structure does not show: those of its longest n-grams, and of those that
open a sentence. They are estimated by undoing the smoothing.
"""

from collections.abc import Sequence

import numpy as np

from isogloss.decoding.automaton import ABSENT, ROOT, arc_keys, depths, link_fallbacks, parents_of, trie_from_keys
from isogloss.decoding.ngram.kneser_ney import START, UNKNOWN, discounts_for, smooth

_LEAST_BACKOFF = 1e-4  # Other tools may leave nothing for the unseen, which would mean infinite counts.
_REFINEMENTS = 4


def merge(models: Sequence[np.ndarray]) -> np.ndarray:
    """The nodes of one model of all the `models`' texts. They must give each token the same id."""
    nodes, places = union(models)
    counts = np.zeros(len(nodes), np.int64)
    for model, place in zip(models, places, strict=True):
        recovered = _recover_counts(model)
        # Continuations are counted anew below, except where so many are missing that the model must have been pruned.
        counts[place] += np.where(recovered > 3 * _continuations(model), recovered, 0)
    counts = np.maximum(counts, _continuations(nodes))
    counts[1 + START] = 0
    smooth(nodes, counts)
    return nodes


def union(models: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The trie of all the models' n-grams, and for each model the place there of each of its nodes."""
    places = [np.full(len(model), ROOT) for model in models]
    parents = [parents_of(model) for model in models]
    levels = [list(depths(model)) for model in models]
    keys = [arc_keys(np.array([ABSENT]), np.array([0]))]
    for depth in range(max(map(len, levels))):
        arcs = {
            index: arc_keys(places[index][parents[index][own[depth]]], models[index]["token"][own[depth]])
            for index, own in enumerate(levels)
            if depth < len(own)
        }
        distinct = np.unique(np.concatenate(list(arcs.values())))
        for index, own_arcs in arcs.items():
            places[index][levels[index][depth]] = sum(map(len, keys)) + np.searchsorted(distinct, own_arcs)
        keys.append(distinct)
    nodes = trie_from_keys(np.concatenate(keys))
    link_fallbacks(nodes)
    return nodes, places


def _continuations(nodes: np.ndarray) -> np.ndarray:
    """For each n-gram, the number of distinct tokens that come before it."""
    return np.bincount(nodes["fallback"][1:], minlength=len(nodes))


def _recover_counts(model: np.ndarray) -> np.ndarray:
    """About the count from which each node's probability was estimated."""
    levels, parents = list(depths(model)), parents_of(model)
    probabilities, backoffs = (np.exp(model[field].astype(float)) for field in ("score", "backoff"))
    probabilities[ROOT] = 1 / (model["stop"][ROOT] - 2)  # as in `smooth`
    backoffs[ROOT] = probabilities[1 + UNKNOWN] / probabilities[ROOT]
    backoffs = backoffs.clip(_LEAST_BACKOFF, 1)
    own = probabilities - backoffs[parents] * probabilities[model["fallback"]]
    # The longest n-grams' discounts are not recorded, but are near those of the level below, which can be counted.
    discounts = discounts_for(_continuations(model)[levels[max(0, len(levels) - 2)]]).copy()
    # A token that the text lacks has only its share of the back-off.
    seen = (parents != ROOT) | (own > 1e-3 * probabilities)
    counts = np.zeros(len(model), np.int64)
    for level in levels:
        if level.stop == len(model) and len(levels) > 1:
            discounts[1] = _commonest(backoffs[parents[level]])  # that of the contexts whose counts are all 1
        ngrams = level.start + np.flatnonzero(seen[level])
        counts[ngrams] = _undo_discounting(own[ngrams], parents[ngrams], backoffs, discounts)
    return counts


def _commonest(values: np.ndarray) -> float:
    distinct, frequencies = np.unique(values.round(4), return_counts=True)
    return distinct[frequencies.argmax()]


def _undo_discounting(own: np.ndarray, contexts: np.ndarray, backoffs: np.ndarray, discounts: np.ndarray) -> np.ndarray:
    """Solve `own = (count - discount) / total` and `backoff = sum of discounts / total` in each context, for counts."""
    greatest = np.zeros(len(backoffs))
    np.maximum.at(greatest, contexts, own)
    all_single = np.isclose(backoffs[contexts], discounts[1], atol=1e-3)
    counts = np.where(~all_single & np.isclose(own, greatest[contexts], rtol=0.01, atol=0), 2, 1)
    for _ in range(_REFINEMENTS):
        taken = discounts[np.minimum(counts, 3)]
        totals = np.bincount(contexts, taken, len(backoffs)) / backoffs
        counts = np.round(own * totals[contexts] + taken).astype(np.int64).clip(min=1)
    return counts
