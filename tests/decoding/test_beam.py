"""With nothing pruned, the search gives the scores that a sum over every path gives."""

import math
from collections import defaultdict
from itertools import pairwise, product

import numpy as np
import pytest
from decoding.planted import decode
from scipy.special import log_softmax, logsumexp

from isogloss.decoding.greedy import best_path
from isogloss.decoding.ngram import NgramModel
from isogloss.processing.alphabet import Alphabet

ALPHABET = Alphabet(("a", "", " ", "b"), blank=1)
UNPRUNED = {"beam_width": 1000, "beam_margin": 100, "hotword_reach": 100, "n_best": 500}
seeds = pytest.mark.parametrize("seed", range(4))


def random_logits(seed, frames=6):
    return 2 * np.random.default_rng(seed).normal(size=(frames, len(ALPHABET)))


def brute_force(logits, alphabet=ALPHABET):
    log_probs = log_softmax(logits, axis=1)
    scores = defaultdict(list)
    for path in product(range(len(alphabet)), repeat=len(logits)):
        text = " ".join(alphabet.decode(best_path(path, alphabet)).split())
        scores[text].append(log_probs[range(len(path)), path].sum())
    return {text: logsumexp(values) for text, values in scores.items()}


def search(logits, alphabet=ALPHABET, **options):
    best = decode(logits, alphabet=alphabet, **UNPRUNED, **options)
    ranked = [best, *best.alternatives]
    assert [one.score for one in ranked] == sorted((one.score for one in ranked), reverse=True)
    return {one.text: one.score for one in ranked}


@seeds
def test_every_text_has_the_sum_of_its_paths(seed):
    logits = random_logits(seed)
    assert search(logits) == pytest.approx(brute_force(logits), abs=1e-4)


@seeds
def test_an_alphabet_without_a_space(seed):
    logits, alphabet = random_logits(seed, 5), Alphabet(("", "a", "b", "c"))
    assert search(logits, alphabet) == pytest.approx(brute_force(logits, alphabet), abs=1e-4)


@seeds
def test_default_pruning_finds_the_best_text(seed):
    expected = brute_force(random_logits(seed))
    assert decode(random_logits(seed), alphabet=ALPHABET, beam_width=32).text == max(expected, key=expected.get)


@seeds
def test_hotwords_pay_for_whole_occurrences_only(seed):
    def bonus(text):
        words = text.split()
        return 0.5 * words.count("ab") + 2 * words.count("abab") + 3 * 0.5 * list(pairwise(words)).count(("b", "a"))

    logits = random_logits(seed)
    expected = {text: score + bonus(text) for text, score in brute_force(logits).items()}
    assert search(logits, hotwords={"ab": 1, "abab": 1, "b a": 3}, hotword_weight=1) == pytest.approx(
        expected, abs=1e-4
    )


@seeds
@pytest.mark.parametrize("unit", ["word", "character"])
def test_the_ngram_score_is_added_once(seed, unit):
    lm = NgramModel.build(["ab a", "a b ab", "b", "ba ab a"], order=3, unit=unit)
    logits = random_logits(seed)
    found = search(logits, lm=lm, lm_weight=0.7, word_bonus=0.3, letter_bonus=0.2)
    expected = {
        text: score + 0.7 * (math.log(10) * lm.score(text) + 0.3 * len(text.split()) + 0.2 * len(text.replace(" ", "")))
        for text, score in brute_force(logits).items()
        if unit == "character" or set(text.split()) <= set(lm.vocabulary)
    }
    assert len(expected) > 10
    assert {text: found[text] for text in expected} == pytest.approx(expected, abs=1e-4)
