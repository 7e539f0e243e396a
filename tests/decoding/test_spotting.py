import numpy as np
import pytest
from decoding.planted import FRAME, LATIN, frames, heard

from isogloss.decoding.spotting import SoundIndex, likeness


def find(word, *pieces):
    index = SoundIndex.of([(100.0 * place, logits) for place, logits in enumerate(pieces)], LATIN, FRAME)
    return index.find(LATIN.encode(word), LATIN, most=5)


def test_a_word_is_found_at_its_times():
    [spot] = find("nakk", heard("ab ko"), heard("ko nakk ab"))
    assert spot == (0, pytest.approx(100.12), pytest.approx(100.26), "nakk")
    assert likeness(spot, LATIN.encode("nakk")) == 1


def test_a_misspelling_that_the_model_doubts_beats_one_that_it_is_sure_of():
    spots = find("zebra", heard("a zobra ran"), heard("a sibra ran", "a zebra ran", gap=1))
    assert [(spot.heard, spot.cost) for spot in spots] == [("sibra", 2), ("zobra", 12)]


def test_a_whole_word_beats_a_part_of_one():
    assert [int(spot.start // 100) for spot in find("cat", heard("scatter"), heard("a cat ran"))] == [1, 0]


def test_a_double_letter_needs_a_blank_between():
    assert find("kk", frames("kkkk")) != find("kk", frames("k__k"))
    assert find("kk", frames("k__k"))[0].cost == 0


def test_a_phrase_is_found_across_a_pause():
    assert find("new york", np.concatenate([heard("new"), frames("_" * 40), heard("york")]))[0].cost == 0


def test_silence_takes_no_room_and_has_no_words():
    assert len(SoundIndex.of([(0.0, frames("_" * 5000))], LATIN, FRAME).times) == 3
    assert find("nakk", frames("_" * 5000)) == []
    assert find("nakk") == []
