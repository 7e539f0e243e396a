"""N-gram models inside the search."""

import pytest
from decoding.planted import decode, frames, heard

from isogloss.decoding.ngram import NgramModel
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet

TEXT = ["the cat sat", "the dog sat", "a cot broke", "the cat ran home"]
units = pytest.mark.parametrize("unit", ["word", "character"])


@units
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_context_settles_a_doubt_whatever_the_case_of_the_model(unit, case):
    lm = NgramModel.build(map(case, TEXT), unit=unit)
    assert decode(heard("the cot sat", "the cat sat", gap=1), lm=lm).text == "the cat sat"
    assert decode(heard("a cat broke", "a cot broke", gap=1), lm=lm).text == "a cot broke"


@units
def test_unknown_words_stay_possible_and_are_not_glued(unit):
    logits = heard("the zulu quiz jump sat", "the zulu_quiz_jump sat", gap=2)
    assert decode(logits, lm=NgramModel.build(TEXT, unit=unit)).text == "the zulu quiz jump sat"


def test_unknown_words_survive_a_file_without_unk(tmp_path):
    path = tmp_path / "closed.arpa"
    path.write_text("\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.5 </s>\n-0.2 THE\n\\end\\\n")
    logits = heard("tha zulu quiz jump", "the zulu_quiz_jump", gap=2)
    assert decode(logits, lm=NgramModel.load(path)).text == "the zulu quiz jump"


def test_an_unknown_word_is_priced_by_its_spelling():
    lm = NgramModel.build(["kamba samba", "lamba tamba"], unit="word")
    assert decode(heard("zamsa", "zamba", gap=1), lm=lm).text == "zamba"


def test_an_unknown_word_can_be_made_dearer():
    lm, logits = NgramModel.build(TEXT, unit="word"), heard("the cot sot", "the cot sat", gap=3.5)
    assert decode(logits, lm=lm, unknown_cost=-6).text == "the cot sot"
    assert decode(logits, lm=lm, unknown_cost=2).text == "the cot sat"


def test_the_refund_favours_the_word_whose_letters_are_unusual():
    lm = NgramModel.build(["ama", "amama", "amamama", "amamamama", "amu"], unit="word", order=1)
    logits = heard("ama", "amu", gap=0.3)
    assert decode(logits, lm=lm, lm_weight=1).text == "ama"
    assert decode(logits, lm=lm, lm_weight=1, spelling_refund=0.5).text == "amu"


@units
def test_a_hotword_beats_the_model_that_lacks_it(unit):
    logits = heard("the cat sat", "the kat sat", gap=0.5)
    assert decode(logits, lm=NgramModel.build(TEXT, unit=unit), hotwords={"Kat": 4}).text == "the Kat sat"


@units
def test_units_of_several_characters(unit):
    alphabet = Alphabet(("", " ", "a", "n", "g", "ng"))
    logits = frames(["a", {"n": 0, "ng": -0.5}, "a"], alphabet)
    assert decode(logits, alphabet=alphabet, lm=NgramModel.build(["anga"] * 3, unit=unit)).text == "anga"


def test_another_tools_word_separator():
    lm = NgramModel.build(["ab|ab|ab"] * 3, unit="character")
    assert decode(heard("abcab", "ab ab", gap=1), lm=lm, word_bonus=0).text == "ab ab"


def test_a_script_without_spaces():
    alphabet = Alphabet(("", *"渐行动不便片"))
    logits = heard("渐渐行动不片", "渐渐行动不便", gap=1, alphabet=alphabet)
    assert decode(logits, alphabet=alphabet, lm=NgramModel.build(["行动不便", "片"])).text == "渐渐行动不便"
    with pytest.raises(IsoglossError, match="needs a character"):
        decode(logits, alphabet=alphabet, lm=NgramModel.build(["行动 不便"], unit="word"))


@units
def test_a_model_of_another_script_is_refused(unit):
    with pytest.raises(IsoglossError, match="alphabet"):
        decode(heard("a"), lm=NgramModel.build(["добрый день"], unit=unit))


@pytest.mark.parametrize("weight", [0.5, 1.0])
def test_costly_characters_are_not_dropped_to_save_their_cost(weight):
    characters = [chr(0x4E00 + index) for index in range(2000)]
    alphabet = Alphabet(("", *characters))
    logits = heard("万七与丁", "____", gap=3, alphabet=alphabet)
    lm = NgramModel.build(["".join(characters)])
    assert decode(logits, alphabet=alphabet, lm=lm, lm_weight=weight).text == "万七与丁"
