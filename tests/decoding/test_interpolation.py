import random

import numpy as np
import pytest

from isogloss.decoding.automaton import ROOT, step
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.ngram.interpolation import with_texts
from isogloss.processing.written import WrittenText

WORDS = [first + second + third for first in "bkn" for second in "ao" for third in ("", "b", "ka", "no")]


def sentences(count, seed, words=WORDS):
    """Each word is followed by one of the next three."""
    generator = random.Random(seed)
    walks = (np.cumsum([generator.randrange(99), *generator.choices([1, 2, 3], k=5)]) for _ in range(count))
    return [" ".join(words[place % len(words)] for place in walk) for walk in walks]


HELD_OUT, UNSEEN = sentences(30, 1), sentences(30, 2)
ALIKE = WrittenText("alike", sentences(300, 3))
FOREIGN = WrittenText("foreign", sentences(3000, 4, [f"x{'yz' * length}" for length in range(9)]))


def total(lm):
    return sum(map(lm.score, UNSEEN))


@pytest.mark.parametrize("unit", ["word", "character"])
def test_a_text_of_the_same_kind_helps_and_a_foreign_one_does_no_harm(unit):
    lm = NgramModel.build(sentences(10, 0), unit=unit)
    blend = with_texts(lm, [FOREIGN, ALIKE], HELD_OUT)
    assert "alike" in [text.name for text in blend.used]
    assert total(blend.lm) > 0.9 * total(lm)
    assert total(with_texts(lm, [FOREIGN], HELD_OUT).lm) >= total(lm)


def test_a_text_that_shares_no_word_is_left_out():
    lm = NgramModel.build(sentences(10, 0))
    assert with_texts(lm, [FOREIGN], HELD_OUT) == (lm, [])


def test_a_large_text_of_another_kind_does_not_swamp_the_model():
    own, backwards = sentences(60, 0), sentences(5000, 5, WORDS[::-1])
    mixed = WrittenText("mixed", backwards + ALIKE.lines)
    blend = with_texts(NgramModel.build(own), [mixed], HELD_OUT)
    assert total(blend.lm) >= total(NgramModel.build(own)) > total(NgramModel.build(own + mixed.lines))


def test_a_word_list_makes_its_words_known():
    lm = NgramModel.build(sentences(2, 0))
    assert set(lm.vocabulary) < set(with_texts(lm, [WrittenText("list", WORDS)], HELD_OUT).lm.vocabulary) >= set(WORDS)


def test_the_held_out_sentences_cannot_vouch_for_a_text():
    assert not with_texts(NgramModel.build(sentences(10, 0)), [WrittenText("leak", HELD_OUT)], HELD_OUT).used


@pytest.mark.parametrize("unit", ["word", "character"])
def test_every_context_sums_to_one_and_the_file_gives_the_same_scores(unit, tmp_path):
    texts = [ALIKE, WrittenText("more", sentences(50, 6))]
    lm, used = with_texts(NgramModel.build(sentences(10, 0), unit=unit), texts, HELD_OUT)
    assert len(used) == 2
    for node in range(ROOT, len(lm.nodes), 7):
        scores = [step(lm.nodes, node, token)[0] for token in range(len(lm.vocabulary))]
        assert np.exp(scores).sum() == pytest.approx(1, abs=1e-4)
    lm.save(tmp_path / "lm.arpa")
    assert total(NgramModel.load(tmp_path / "lm.arpa")) == pytest.approx(total(lm), rel=1e-4)
