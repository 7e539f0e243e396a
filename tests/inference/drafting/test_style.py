import pytest

from isogloss.inference.drafting.style import Style, tokens_of
from isogloss.processing.normalizer import Normalizer

TEXT = ["Ab Oyo bon, kasi nakk ko.", "Ko an, kasi Oyo ab.", "Nani ab bon?", "Nani ko an?", "Bon nakk an."] * 4


def write(text, texts=TEXT, **spelling):
    return " ".join(Style.learn(texts, Normalizer(**spelling)).write(text.split()))


def test_names_commas_and_questions_are_learned():
    assert write("oka oyo an kasi bon ko") == "Oka Oyo an, kasi bon ko."
    assert write("nani oka ko an") == "Nani oka ko an?"


def test_a_corpus_without_capitals_or_marks_has_no_style():
    assert Style.learn(["ab ko", "bon an"] * 9, Normalizer()).is_plain
    assert Style.learn([], Normalizer()).is_plain


def test_capitals_that_are_sounds_are_never_added():
    assert write("ab Ko", ["Ab ko.", "Bon Ko an."] * 9, case="keep") == "ab Ko."


def test_a_model_that_spells_in_capitals_writes_as_its_corpus():
    assert write("OKA OYO AN", case="upper") == "Oka Oyo an."


def test_a_capital_follows_the_language():
    assert write("iki an", language="tur") == "İki an."


def test_a_hotword_keeps_its_own_spelling():
    assert write("iPhone ab Inc.") == "iPhone ab Inc."


def test_a_script_without_spaces_gets_its_own_marks():
    style = Style.learn(["行动不便，但是很好。", "很好，但是不便。"] * 5, Normalizer())
    assert "".join(style.write("不便但是很好")) == "不便，但是很好。"


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("“Ha'e,” [laughs] ko ?", [("ha'e", "Ha'e", ","), ("ko", "ko", "?")]),
        ("ab—Ko.", [("ab", "ab", ""), ("ko", "Ko", ".")]),
    ],
)
def test_words_are_read_with_their_forms_and_marks(text, tokens):
    assert tokens_of(text, Normalizer()) == tokens
