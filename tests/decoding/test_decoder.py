import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from decoding.planted import FRAME, LATIN, decode, frames, heard

from isogloss.decoding.decoder import Decoder, SearchSettings
from isogloss.decoding.frames import log_probabilities
from isogloss.decoding.greedy import best_path
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer

both = pytest.mark.parametrize("width", [None, 8], ids=["greedy", "beam"])


def test_best_path_merges_repeats_before_dropping_controls():
    assert best_path(np.array([3, 3, 0, 3, 1, 3, 2, 2]), Alphabet(("", "", " ", "l"))) == [3, 3, 3, 2]


@both
def test_doubled_letters_survive_and_spare_spaces_do_not(width):
    assert decode(frames(" _ kaa_arr_re _ l_l "), beam_width=width).text == "kaarre ll"


@both
def test_pauses_belong_to_no_word(width):
    words = decode(frames(["_", {"h": 0, "b": -np.log(3)}, *"i___ ___yoo_"]), beam_width=width).words
    assert [word.word for word in words] == ["hi", "yo"]
    assert [time for word in words for time in (word.start, word.end)] == pytest.approx([0.02, 0.06, 0.20, 0.26])
    assert [word.confidence for word in words] == pytest.approx([0.75**0.5, 1])


@both
@pytest.mark.parametrize("rows", ["", "___", " _ "])
def test_nothing_spoken_gives_empty_text(width, rows):
    result = decode(frames(rows), beam_width=width)
    assert (result.text, result.words) == ("", ())


@both
def test_control_columns_add_up_as_the_blank(width):
    alphabet = Alphabet(("", "", "a"), blank=1)
    logits = np.log([[0.01, 0.01, 0.98], [0.45, 0.07, 0.48], [0.01, 0.01, 0.98]])
    assert np.exp(log_probabilities(logits, alphabet)[1]) == pytest.approx([0, 0.52, 0.48])
    assert decode(logits, alphabet=alphabet, beam_width=width).text == "aa"


@both
@pytest.mark.parametrize("space", [(), (" ",)])
def test_unspaced_scripts_give_a_word_for_each_character(width, space):
    alphabet = Alphabet(("", *space, *"我用okกิน"))
    result = decode(frames("我我用ok_กิน", alphabet), alphabet=alphabet, beam_width=width)
    assert result.text == "我用okกิน"
    assert [word.word for word in result.words] == ["我", "用", "ok", "กิ", "น"]


def test_the_search_sums_paths_where_greedy_follows_one():
    logits = frames([{"_": np.log(0.6), "a": np.log(0.4)}] * 2)
    assert decode(logits).text == ""
    result = decode(logits, n_best=2)
    assert [(one.text, np.exp(one.score)) for one in (result, *result.alternatives)] == [
        ("a", pytest.approx(0.64)),
        ("", pytest.approx(0.36)),
    ]


def test_alternatives_differ_in_text_even_where_units_overlap():
    alphabet = Alphabet(("", "n", "g", "ng"))
    result = decode(frames([{"ng": 0, "n": -1}, {"_": 0, "g": -1}], alphabet), alphabet=alphabet, n_best=4)
    assert result.text == "ng"
    assert sorted(other.text for other in result.alternatives) == ["n", "ngg"]


def test_an_early_doubt_stays_among_the_alternatives():
    result = decode(heard("cat on a long mat", "cot on a long mat", gap=9), n_best=2)
    assert [other.text for other in result.alternatives] == ["cot on a long mat"]


def test_threads_keep_the_order_and_the_results():
    rng = np.random.default_rng(0)
    logits = [4 * rng.normal(size=(length, len(LATIN))) for length in rng.integers(0, 80, 12)]
    decoder = Decoder(LATIN, Normalizer(), hotwords=["abc"], threads=4)
    assert decoder.decode(logits, FRAME) == [decoder.decode([one], FRAME)[0] for one in logits]
    assert decoder.decode([], FRAME) == []


@both
def test_half_precision_and_zero_probabilities_are_accepted(width):
    logits = np.asfortranarray(np.where(heard("hi") == 0, 0, -np.inf).astype(np.float16))
    assert decode(logits, beam_width=width).text == "hi"


@pytest.mark.parametrize(
    ("logits", "message"),
    [(np.zeros((3, 5)), "shape"), (np.zeros(30), "shape"), (np.where(heard("a") == 0, np.nan, 0), "NaN")],
)
def test_bad_logits_are_refused(logits, message):
    with pytest.raises(IsoglossError, match=message):
        decode(logits)


@pytest.mark.parametrize(
    "option", [{"beam_width": 0}, {"lm_weight": -1}, {"hotword_weight": np.nan}, {"word_bonus": np.inf}, {"n_best": 0}]
)
def test_bad_options_are_refused(option):
    with pytest.raises(IsoglossError, match="must be"):
        decode(heard("a"), **option)


def test_settings_survive_json():
    settings = SearchSettings(beam_width=5, lm_weight=0.25)
    assert SearchSettings(**json.loads(json.dumps(asdict(settings)))) == settings


def test_greedy_decoding_loads_neither_numba_nor_torch():
    code = """
import sys
from isogloss.decoding.decoder import Alphabet, Decoder, Normalizer
assert Decoder(Alphabet(("", "a")), Normalizer()).decode([[[0, 1]]], 0.02)[0].text == "a"
assert not {"numba", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
