import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet, frames_needed

UNITS = ("k", "kʰ", "ng", "æ̃", "˧")


def test_ids_do_not_depend_on_the_order_of_texts():
    assert Alphabet.from_texts(["ba", "c|a"]).symbols == ("", " ", "a", "b", "c", "|")
    assert Alphabet.from_texts(["c|a", "ba"]) == Alphabet.from_texts(["ba", "c|a"])


def test_longest_match_keeps_spaces():
    alphabet = Alphabet.from_texts(["a nga ng b"], UNITS)
    assert alphabet.split("a nga ng b") == ["a", " ", "ng", "a", " ", "ng", " ", "b"]
    assert alphabet.split("kkʰæ̃z") == ["k", "kʰ", "æ̃", "z"]
    assert "n" not in alphabet.symbols


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from([*UNITS, *"ngar|<.\\"]), min_size=1).map("".join)).map(" ".join))
def test_round_trip(text):
    alphabet = Alphabet.from_texts([text], UNITS)
    assert alphabet.decode(alphabet.encode(text)) == text


def test_unknown_letters_leave_no_stray_spaces():
    alphabet = Alphabet.from_texts(["ab"])
    assert alphabet.encode("z a zy bzb z") == [2, 1, 3, 3]
    assert alphabet.missing("z a zy") == ["z", "y"]


def test_extending_keeps_old_ids():
    alphabet = Alphabet.from_texts(["nga"], ["ng"]).extended(["ɛ nga bch"], ["ch"])
    assert alphabet.symbols == ("", " ", "a", "ng", "b", "ch", "ɛ")


def test_a_stock_layout_without_a_space():
    alphabet = Alphabet(("", "你", "好", ""), blank=3)
    assert (len(alphabet), alphabet.space) == (4, None)
    assert alphabet.encode("你 好") == [1, 2]
    assert alphabet.decode([0, 1, 3, 1]) == "你你"
    with pytest.raises(IsoglossError, match="blank"):
        Alphabet(("a", ""))


def test_frames_needed():
    assert [frames_needed(text) for text in ("", "hello", "aaa")] == [0, 6, 5]
