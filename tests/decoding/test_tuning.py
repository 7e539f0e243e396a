import time

import numpy as np
import pytest
from decoding.planted import FRAME, LATIN, heard

from isogloss.decoding import tuning
from isogloss.decoding.decoder import Decoder
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.decoding.tuning import tune_lm
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer
from isogloss.processing.written import WrittenText

TEXT = ["The cat sat.", "The dog sat.", "A cat ran.", "The cat ran home."]
REFERENCES = ["The dog ran.", "A cat sat."]
DOUBTFUL = [heard("the dug ran", "the dog ran"), heard("a cat sit", "a cat sat")]


def test_the_result_reproduces_its_error():
    tuned = tune_lm(TEXT, DOUBTFUL, REFERENCES, LATIN, Normalizer())
    assert (tuned.error, tuned.greedy_error) == (0, pytest.approx(2 / 6))
    decoder = Decoder(LATIN, Normalizer(), lm=tuned.lm, settings=tuned.settings)
    assert [one.text for one in decoder.decode(DOUBTFUL, FRAME)] == ["the dog ran", "a cat sat"]


@pytest.mark.parametrize("start", ["text", "earlier", "nothing"])
def test_a_written_text_is_kept_where_it_decodes_better(start):
    logits, references = [heard("a dug ran", "a dog ran"), heard("dug sat", "dog sat")], ["a dog ran", "dog sat"]
    sentences, texts = ["a cat sat", "the cat ran"], [WrittenText("story", ["a dog sat", "the dog ran"] * 3)]
    earlier = NgramModel.build(sentences) if start == "earlier" else None
    sentences = sentences if start == "text" else []
    tuned = tune_lm(sentences, logits, references, LATIN, Normalizer(), texts=texts, earlier=earlier)
    assert tuned.error == 0 and [text.name for text in tuned.texts] == ["story"]


@pytest.mark.parametrize(("utterances", "unit"), [(1, "word"), (12, "character")])
def test_a_character_model_must_beat_a_word_model_by_more_than_luck(utterances, unit, monkeypatch):
    def climb(tuner, blend):
        edits = np.array([blend.lm.unit == "word"] * utterances + [0] * (40 - utterances), dtype=int)
        tuner.trials.append(tuning._Trial(blend, SearchSettings(), tuning._Errors(edits.mean() / 9, 0.0, edits)))

    monkeypatch.setattr(tuning._Tuner, "climb", climb)
    assert tune_lm(TEXT, DOUBTFUL, REFERENCES, LATIN, Normalizer()).lm.unit == unit


def test_no_model_where_greedy_is_not_beaten():
    assert tune_lm(TEXT, [heard("the dug ran"), heard("a cat sat")], REFERENCES, LATIN, Normalizer()) is None


def test_no_model_without_time_text_or_dev_data():
    assert tune_lm(TEXT, DOUBTFUL, REFERENCES, LATIN, Normalizer(), deadline=time.monotonic()) is None
    assert tune_lm(["..."], DOUBTFUL, REFERENCES, LATIN, Normalizer()) is None
    assert tune_lm(TEXT, [], [], LATIN, Normalizer()) is None


def test_a_script_without_spaces_is_judged_by_characters():
    alphabet = Alphabet(("", " ", *"行动不便片"))
    logits = [heard("行动不片", "行动不便", gap=1, alphabet=alphabet)]
    tuned = tune_lm(["行动不便", "不便"], logits, ["行动不便"], alphabet, Normalizer())
    assert (tuned.lm.unit, tuned.error, tuned.greedy_error) == ("character", 0, 0.25)


def test_unpaired_references_are_refused():
    with pytest.raises(IsoglossError, match="2 arrays of logits but 1 references"):
        tune_lm(TEXT, DOUBTFUL, REFERENCES[:1], LATIN, Normalizer())


def test_a_dev_sentence_in_the_training_text_wins_no_trial():
    logits, references = [heard("a zobra sat", "a zebra sat")], ["a zebra sat"]
    assert tune_lm(["a zobra ran", "the zobra sat", *references * 9], logits, references, LATIN, Normalizer()) is None


def test_the_tuned_model_keeps_the_dev_sentences_of_its_text():
    tuned = tune_lm([*TEXT, *REFERENCES], DOUBTFUL, REFERENCES, LATIN, Normalizer())
    assert tuned.lm.holds("the dog ran")


def continued(logits, references, settings, unit="word", **options):
    earlier = NgramModel.build(map(Normalizer(), TEXT), unit=unit)
    options |= {"earlier": earlier, "earlier_settings": settings}
    return tune_lm(["A zebra sat."], logits, references, LATIN, Normalizer(), **options)


@pytest.mark.parametrize("unit", ["word", "character"])
@pytest.mark.parametrize("utterances", [0, 7])
def test_a_small_dev_set_keeps_the_earlier_model_and_settings(unit, utterances):
    settings = SearchSettings(lm_weight=0.01)
    tuned = continued(DOUBTFUL[:1] * utterances, REFERENCES[:1] * utterances, settings, unit)
    assert tuned.settings == settings
    assert tuned.lm.holds("the cat ran home")
    assert tuned.lm.holds("a zebra sat")


def test_the_earlier_model_is_merged_even_when_no_time_is_left():
    tuned = continued(DOUBTFUL * 10, REFERENCES * 10, SearchSettings(lm_weight=0.01), deadline=time.monotonic())
    assert tuned.settings.lm_weight == 0.01
    assert tuned.lm.holds("a zebra sat")


def test_a_large_dev_set_overrules_the_earlier_settings():
    tuned = continued(DOUBTFUL * 10, REFERENCES * 10, SearchSettings(lm_weight=0.01))
    assert tuned.error == 0
    assert tuned.settings.lm_weight > 0.1


def test_dev_sentences_that_the_earlier_model_holds_change_no_setting():
    tuned = continued([heard("the dug sat", "the dog sat")] * 20, ["the dog sat"] * 20, SearchSettings(lm_weight=0.01))
    assert tuned.settings.lm_weight == 0.01
