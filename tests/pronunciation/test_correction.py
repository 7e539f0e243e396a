import string

import pytest
from planted_sounds import planted_matrix

from isogloss.processing.normalizer import Normalizer
from isogloss.pronunciation.correction import Corrector

HAN = planted_matrix(
    "张章王汪伟卫为明名天说",
    {"章张": 1.1, "汪王": 1.3, "卫伟": 1.2, "卫为": 1.05, "伟为": 0.8, "名明": 1.4, "天说": 1.6},
)
LATIN = planted_matrix(string.ascii_lowercase, {"ck": 1.1, "iy": 1.5}, threshold=1.7)


@pytest.mark.parametrize(
    ("hotwords", "text", "corrected"),
    [
        (["张伟"], "章卫说章卫", "张伟说张伟"),
        (["张伟"], "章 卫 说", "张伟 说"),
        (["章卫"], "张伟", "张伟"),  # The matrix is not symmetric.
        (["张说"], "章天", "章天"),  # Every character must be near, although their mean is.
        (["张伟", "张为"], "章卫", "张为"),  # the nearer
        (["张伟", "张为"], "张伟", "张伟"),  # A hotword stays, though another scores below 1.
        (["张伟", "为明"], "张伟名", "张伟名"),
        (["王张", "张伟"], "汪章卫", "汪张伟"),  # The nearer of two that overlap.
        (["张张"], "章章章", "张张章"),
        (["张张", "张张张"], "章章章", "张张张"),
        (["张鑫"], "章鑫章卫章森", "张鑫章卫章森"),  # 鑫 is outside the matrix.
        (["张伟"], "章", "章"),
        (["张伟"], "", ""),
        ([], "章卫", "章卫"),
    ],
)
def test_syllables(hotwords, text, corrected):
    assert Corrector(HAN, hotwords)(text) == corrected


@pytest.mark.parametrize(
    ("hotwords", "text", "corrected"),
    [
        (["kara"], "to cara now", "to kara now"),
        (["kara"], "to para now", "to para now"),
        (["kara"], "caravan mascara", "caravan mascara"),  # whole words only
        (["raystoke"], "at ray stroke", "at raystoke"),
        (["new york"], "in newyorc", "in new york"),
        (["anna"], "ana and anta", "anna and anta"),
        (["kara", "cara"], "cara", "cara"),
        (["katherinë"], "catherinë catherine catherin", "katherinë catherine catherin"),
        (["katherine"], "katherinë", "katherinë"),
        (["kara"], "", ""),
    ],
)
def test_alphabets(hotwords, text, corrected):
    assert Corrector(LATIN, hotwords)(text) == corrected


def test_a_match_has_its_place_and_mean_ratio():
    (match,) = Corrector(HAN, ["张伟"]).find("说章卫")
    assert match[:4] == (1, 3, "张伟", pytest.approx(1.15))


def test_a_refused_match_leaves_room_for_the_next():
    found = Corrector(HAN, ["张伟", "张为"]).find("章卫", lambda match: match.hotword != "张为")
    assert [match.hotword for match in found] == ["张伟"]


def test_characters_outside_the_matrix_are_listed():
    assert Corrector(HAN, ["张鑫", "王 x y"]).unknown == ["x", "y", "鑫"]


def test_a_letter_of_several_characters_is_one_edit():
    matrix = planted_matrix(["a", "n", "ng", "o"], {("n", "ng"): 1.0}, 1.4, normalizer=Normalizer(units=("ng",)))
    assert Corrector(matrix, ["ango"])("a ano a") == "a ango a"
