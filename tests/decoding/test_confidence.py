import numpy as np
import pytest
from decoding.planted import FRAME, LATIN, frames, heard

from isogloss.decoding.confidence import Calibration, matching
from isogloss.decoding.decoder import Decoder
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.words import with_word_breaks
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer

TEXT = ["the cat sat", "the cot sat", "the dog ran"] * 3


def confidences(logits, lm=None):
    decoder = Decoder(LATIN, Normalizer(), lm=lm, calibrations={})
    return {word.word: word.confidence for word in decoder.decode([logits], FRAME)[0].words}


@pytest.mark.parametrize("unit", [None, "word", "character"])
def test_a_word_with_a_close_rival_is_doubted_wherever_it_stands(unit):
    lm = unit and NgramModel.build(TEXT, unit=unit)
    before = "the dog ran " * 5
    sure = confidences(heard(before + "the cat sat"), lm)
    doubtful = confidences(heard(before + "the cat sat", before + "the cot sat", gap=0.1), lm)
    assert doubtful["cat"] < sure["cat"] - 0.1
    assert doubtful["dog"] == pytest.approx(sure["dog"], abs=0.01)


def test_a_clearly_heard_word_that_the_text_lacks_is_less_sure():
    lm = NgramModel.build(TEXT)
    assert confidences(heard("the zug ran"), lm)["zug"] < confidences(heard("the dog ran"), lm)["dog"]


def test_a_fit_gives_the_true_rate_of_errors():
    generator = np.random.default_rng(0)
    usual = Calibration.usual("sound")
    evidence = {sign: generator.normal(size=5000) for sign in usual.weights} | {"constant": np.ones(5000)}
    true = 1 / (1 + np.exp(-1 - 2 * evidence["entropy"]))
    fitted = usual.fitted(evidence, generator.random(5000) < true)
    assert np.abs(fitted(evidence) - true).mean() < 0.03
    assert fitted.mean == pytest.approx(true.mean(), abs=0.02)


def test_a_few_words_that_are_all_right_leave_room_for_doubt():
    decoder = Decoder(LATIN, Normalizer())
    _, evidence = decoder.evidence(heard("the cat sat"))
    fitted = Calibration.usual("sound").fitted(evidence, np.ones(3, bool))
    assert fitted(decoder.evidence(heard("cat", "dog", gap=0.1))[1]) < 0.5


def test_words_are_matched_in_order():
    assert matching(["a", "x", "c", "d"], ["a", "b", "c"]).tolist() == [True, False, True, False]


def test_the_n_gram_model_shows_where_a_sentence_begins():
    for unit in ("word", "character"):
        opening = NgramModel.build(TEXT, unit=unit).word_scores(["the", "cat", "sat", "the", "dog", "ran"]).opening
        assert 1 + opening[1:].argmax() == 3


@pytest.mark.parametrize(("pause", "text"), [(10, "abc"), (30, "ab c")])
def test_a_long_pause_ends_a_word(pause, text):
    logits = with_word_breaks(frames(["a", "b", *"_" * pause, "c"]), LATIN, FRAME)
    assert Decoder(LATIN, Normalizer()).decode([logits], FRAME)[0].text == text


def test_a_pause_adds_no_space_to_a_script_without_any():
    alphabet = Alphabet(("", " ", "不", "便"))
    logits = frames(["不", *"_" * 30, "便"], alphabet)
    assert with_word_breaks(logits, alphabet, FRAME) is logits
