"""Adding written texts to an n-gram model, each with the weight that held-out sentences give it.

A text of the speech's own kind does best pooled with it, and one of another kind would swamp it. So the result is a
weighted mean of the model as it is and of the model pooled with each text, stored as one back-off model.
"""

import random
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from isogloss.decoding.automaton import ROOT, depths, parents_of
from isogloss.decoding.ngram.kneser_ney import END, START, UNKNOWN, estimate
from isogloss.decoding.ngram.merging import merge, union
from isogloss.decoding.ngram.model import NgramModel, number_tokens
from isogloss.processing.written import WrittenText

_LEAST_GAIN = 0.01  # in nats a token. A text that gains less is left out.
_SPELLING_COST = 15.0  # nats, for a word of about six letters
_ROUNDS = 50
_WORDS_IN_A_ROW = 10
_LEAST_MASS = 1e-7


class Blend(NamedTuple):
    """A model, and the texts that helped and are in it."""

    lm: NgramModel
    used: list[WrittenText]


def with_texts(lm: NgramModel, texts: Sequence[WrittenText], held_out: Sequence[str]) -> Blend:
    """`lm` with those of the normalised `texts` that make the `held_out` sentences likelier.

    Those sentences are left out of the texts. If there are none, all the texts are pooled with the model.
    """
    texts = [kept for text in texts if (kept := text.without(held_out)).lines]
    if not texts:
        return Blend(lm, [])
    if not any(held_out):
        return Blend(_pooled_models(lm, texts)[-1], texts)
    helpful, before = [], _scores(lm, held_out)
    for text in texts:
        blended = _blended(_pooled_models(lm, [text]), held_out)
        if (_scores(blended, held_out) - before).mean() >= _LEAST_GAIN:
            helpful.append(Blend(blended, [text]))
    if len(helpful) < 2:
        return helpful[0] if helpful else Blend(lm, [])
    used = [text for blend in helpful for text in blend.used]
    return Blend(_blended(_pooled_models(lm, used), held_out), used)


def _pooled_models(lm: NgramModel, texts: Sequence[WrittenText]) -> list[NgramModel]:
    """Over one vocabulary: `lm` alone, then with each text, and then with them all if there are several."""
    vocabulary, numbered = list(lm.vocabulary), []
    for text in texts:
        vocabulary, tokens = number_tokens(_sentences_of(text), lm.unit, vocabulary)
        # A word list says which words there are, and nothing about their order.
        numbered.append((tokens, 1 if text.is_word_list and lm.unit == "word" else lm.order))
    own = [estimate(tokens, len(vocabulary), order) for tokens, order in numbered]
    nothing = estimate(np.array([START, END], np.int32), len(vocabulary), 1)
    groups = [[nothing], *([nodes] for nodes in own), *([own] if len(own) > 1 else [])]
    return [NgramModel(vocabulary, merge([lm.nodes, *group]), lm.unit) for group in groups]


def _sentences_of(text: WrittenText) -> Sequence[str]:
    """A list's words are put in rows, so that they do not all seem to begin and end a sentence."""
    if not text.is_word_list:
        return text.lines
    words = sorted(set(text.lines))
    random.Random(0).shuffle(words)
    return [" ".join(row) for row in batched(words, _WORDS_IN_A_ROW, strict=False)]


def _blended(models: Sequence[NgramModel], held_out: Sequence[str]) -> NgramModel:
    """The mean that makes `held_out` likeliest."""
    probabilities = np.exp([_scores(model, held_out) for model in models])
    weights = np.full(len(models), 1 / len(models))
    for _ in range(_ROUNDS):  # expectation maximisation
        weights *= (probabilities / (weights @ probabilities)).mean(1)
    nodes = interpolate([model.nodes for model in models], weights)
    return NgramModel(models[0].vocabulary, nodes, models[0].unit)


def _scores(lm: NgramModel, sentences: Sequence[str]) -> np.ndarray:
    """Each token's, in nats. As in the search, an unknown one gets all the unseen mass, and must be spelled."""
    scores = np.array([score for sentence in sentences for score in lm.token_scores(sentence)])
    is_unknown = np.array([token == UNKNOWN for sentence in sentences for token in lm.sentence_ids(sentence)])
    return scores + is_unknown * (np.log(len(lm.vocabulary)) - _SPELLING_COST)


def interpolate(models: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """The nodes of one model that gives each n-gram of the `models` their weighted mean probability."""
    nodes, places = union(models)
    parents, fallbacks = parents_of(nodes), nodes["fallback"]
    mean = np.zeros(len(nodes))
    for model, place, weight in zip(models, places, weights, strict=True):
        scores, backoffs = np.full(len(nodes), np.nan), np.zeros(len(nodes))
        scores[place], backoffs[place] = model["score"], model["backoff"]
        for level in depths(nodes):
            backed_off = backoffs[parents[level]] + scores[fallbacks[level]]
            scores[level] = np.where(np.isnan(scores[level]), backed_off, scores[level])
        mean += weight * np.exp(scores)
    # What a context leaves over is shared among the tokens that do not follow it, as the shorter context shares it.
    left = 1 - np.bincount(parents[1:], mean[1:], len(nodes))
    left_below = 1 - np.bincount(parents[1:], mean[fallbacks[1:]], len(nodes))
    nodes["score"] = np.log(mean)
    nodes["backoff"] = np.log(left.clip(_LEAST_MASS) / left_below.clip(_LEAST_MASS))
    nodes["score"][ROOT] = nodes["backoff"][ROOT] = 0
    return nodes
