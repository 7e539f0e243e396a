import itertools
import math

import pytest
from decoding.planted import decode, heard

from isogloss.decoding.ngram import NgramModel
from isogloss.processing.alphabet import Alphabet

OTHERS = ["".join(letters) for letters in itertools.product("bdgjqvz", repeat=4)]
SENTENCES = ["we saw the market", "we saw the marker"] * 10 + ["it is far", "they sell fish", "a boy came home"]


@pytest.fixture(params=["word", "character"])
def lm(request):
    return NgramModel.build(SENTENCES, unit=request.param)


def bonus(text, hotwords, lm, **options):
    scores = [decode(heard(text), hotwords=given, lm=lm, **options).score for given in (hotwords, None)]
    return scores[0] - scores[1]


def test_a_rare_name_in_a_short_list_earns_its_whole_bonus(lm):
    assert bonus("we saw makua", ["makua", "oyo"], lm) == pytest.approx(2.5 * 3, abs=1e-3)


def test_a_long_list_does_not_overrule_the_sound_with_a_word_that_the_model_expects():
    lm = NgramModel.build(SENTENCES)
    logits = heard("we saw the market", "we saw the marker", gap=1)
    assert decode(logits, lm=lm, hotwords=["marker"]).text == "we saw the marker"
    assert decode(logits, lm=lm, hotwords=["marker", *OTHERS]).text == "we saw the market"


def test_a_rare_name_in_a_long_list_is_still_found(lm):
    logits = heard("we saw maxua", "we saw makua", gap=3)
    assert decode(logits, lm=lm, hotwords=["makua", "market", *OTHERS]).text == "we saw makua"


def test_a_bonus_lifts_a_known_word_to_its_part_of_half_of_what_is_unlisted():
    lm = NgramModel.build(SENTENCES)
    (alone,) = lm.word_scores(["market"]).alone
    assert bonus("the market", ["market", "makua"], lm) == pytest.approx(
        math.log(0.5 * (1 - math.exp(alone)) / 2) - alone, abs=1e-3
    )


def test_weight_beyond_the_default_is_always_paid():
    lm = NgramModel.build(SENTENCES)
    hotwords = dict.fromkeys(OTHERS, 1) | {"market": 2}
    assert bonus("the market", hotwords, lm) == pytest.approx(2.5 * 4, abs=1e-3)


def test_without_a_model_a_long_list_that_holds_what_is_heard_settles_only_close_doubts():
    ordinary = ["we", "saw", "the", "old", "marker"]
    sure, doubtful = (heard("we saw the old market", "we saw the old marker", gap) for gap in (4, 0.5))
    assert decode(sure, hotwords=[*ordinary, *OTHERS]).text == "we saw the old market"
    assert decode(doubtful, hotwords=[*ordinary, *OTHERS]).text == "we saw the old marker"


@pytest.mark.parametrize("hotwords", [["marker", *OTHERS], ["we", "saw", "the", "old", "marker"]])
def test_a_list_that_is_rare_or_short_keeps_its_reach(hotwords):
    logits = heard("we saw the old market", "we saw the old marker", gap=4)
    assert decode(logits, hotwords=hotwords).text == "we saw the old marker"


def test_an_alphabet_without_a_space_is_counted_by_its_characters():
    characters = [chr(code) for code in range(0x4E00, 0x4E00 + 300)]
    alphabet = Alphabet(("", *characters))
    logits = heard("一丁丂七丄丅万丈", "一丁丂七丄丅三丈", gap=3, alphabet=alphabet)
    rare = ["三丈", *characters[20:]]
    assert decode(logits, alphabet=alphabet, hotwords=rare).text.endswith("三丈")
    assert decode(logits, alphabet=alphabet, hotwords=[*rare, *"一丁丂七丄丅"]).text.endswith("万丈")
