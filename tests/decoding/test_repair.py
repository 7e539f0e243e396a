import string
from dataclasses import replace

import pytest
from decoding.planted import FRAME, LATIN, frames, heard
from planted_sounds import planted_matrix

from isogloss import IsoglossError
from isogloss.decoding.decoder import Decoder, SearchSettings
from isogloss.decoding.ngram import NgramModel
from isogloss.inference.joining import join_transcripts
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer

HAN = Alphabet(("", " ", *"张章王汪伟卫说"))
SOUNDS = planted_matrix(
    "张章王汪伟卫说玮", {"章张": 1.0, "汪王": 1.9, "卫伟": 1.1, "卫玮": 1.1, "玮卫": 1.1}, threshold=2
)
LETTERS = planted_matrix(string.ascii_lowercase, {"ck": 1.1}, threshold=2)


def decode(logits, hotwords, matrix=SOUNDS, alphabet=HAN, weight=0.0, n_best=1, **options):
    settings = SearchSettings(hotword_weight=weight)
    decoder = Decoder(alphabet, Normalizer(), hotwords=hotwords, pronunciations=matrix, settings=settings, **options)
    return decoder.decode([logits], FRAME, n_best=n_best)[0]


@pytest.mark.parametrize("weight", [0.0, 2.5])
def test_a_homophone_beyond_the_graphs_reach_is_repaired_in_its_place(weight):
    logits = heard("说章伟说", "说张伟说", 4.5, HAN)
    plain, repaired = (decode(logits, ["张伟"], matrix, weight=weight) for matrix in (None, SOUNDS))
    assert (plain.text, repaired.text) == ("说章伟说", "说张伟说")
    first, name, last = repaired.words
    assert (first, last) == (plain.words[0], plain.words[3])
    assert (name.start, name.end) == (plain.words[1].start, plain.words[2].end) and name.confidence < 0.2
    assert repaired.replacements == (("章伟", "张伟", name.start, name.end, 1.0),)
    joined = join_transcripts([(0.0, repaired), (10.0, repaired)])
    assert [one.start for one in joined.replacements] == [name.start, 10 + name.start]


def test_the_audio_check_allows_less_for_a_distant_sound():
    doubtful, sure = (heard("汪伟", "王伟", gap, HAN) for gap in (2.5, 4.5))
    assert [decode(logits, ["王伟"]).text for logits in (doubtful, sure)] == ["王伟", "汪伟"]
    assert decode(sure, {"王伟": 2}).text == "王伟"
    unchecked = replace(SOUNDS, audio_check=False)
    assert [decode(sure, {"王伟": weight}, unchecked).text for weight in (1, 0)] == ["王伟", "汪伟"]


def test_a_character_that_the_model_cannot_write_is_put_in(caplog):
    assert decode(heard("张卫", alphabet=HAN), ["张玮", "张鑫"]).text == "张玮"
    assert "only correction can write them: 张玮 (no 玮)" in caplog.text
    assert "matches only itself: 鑫" in caplog.text


def test_words_keep_their_times_and_get_the_users_spelling():
    logits = heard("to new yorc now", "to new york now", 4)
    plain, repaired = (decode(logits, ["New York"], matrix, LATIN) for matrix in (None, LETTERS))
    assert repaired.text == "to New York now" and repaired.replacements[0].heard == "new yorc"
    assert [word[1:3] for word in repaired.words] == [word[1:3] for word in plain.words]


def test_a_short_word_is_replaced_only_if_the_model_doubts_it():
    texts = [decode(heard("a cara", "a kara", gap), ["Kara"], LETTERS, LATIN).text for gap in (0.3, 3)]
    assert texts == ["a Kara", "a cara"]


def test_a_model_that_doubts_everything_gives_no_licence():
    unsure = [{letter: 0, **dict.fromkeys("stuvwxyz", -0.1), "k": -5} for letter in "cara"]
    assert decode(frames(unsure), ["Kara"], LETTERS, LATIN).text == "cara"


def test_a_hotword_too_long_for_its_frames_is_refused():
    logits = heard("alexandr")[::2]
    assert decode(logits, ["alexandra"], LETTERS, LATIN).text == "alexandr"
    assert decode(logits, ["alexandra"], replace(LETTERS, audio_check=False), LATIN).text == "alexandra"


def test_nothing_changes_without_hotwords_or_where_one_is_there():
    logits = heard("章伟", "张伟", 1, HAN)
    assert decode(logits, []) == decode(logits, [], None)
    assert decode(logits, ["张伟", "章伟"]).replacements == ()
    assert decode(logits[:0], ["张伟"]).text == ""


def test_another_normalisers_matrix_is_refused():
    with pytest.raises(IsoglossError, match="another normaliser"):
        decode(heard("章", alphabet=HAN), [], replace(SOUNDS, normalizer=Normalizer("keep")))


def test_after_the_graph_correction_answers_to_the_n_gram_model():
    logits = heard("说汪伟说", "说王伟说", 2.9, HAN)
    sure, neutral = NgramModel.build(["说汪伟说"] * 20 + ["王卫"]), NgramModel.build(["说汪伟说", "说王伟说"])
    assert decode(logits, ["王伟"], weight=0.1, lm=sure).text == "说汪伟说"
    assert decode(logits, ["王伟"], weight=0.1, lm=neutral).replacements[0].heard == "汪伟"
    assert decode(logits, ["王伟"], weight=0, lm=sure).replacements[0].heard == "汪伟"
