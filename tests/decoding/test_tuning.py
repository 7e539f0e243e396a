import random
import time
from dataclasses import replace

import numpy as np
import pytest
from decoding.planted import FRAME, LATIN, heard

from isogloss.decoding import tuning
from isogloss.decoding.decoder import Decoder
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.decoding.tuning import tune_lm
from isogloss.errors import IsoglossError
from isogloss.hub import model_files
from isogloss.inference.own_lm import own_lm, save_default_lm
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


@pytest.fixture(scope="module")
def with_lstm():
    """A word begins with the vowel that ends the one before it. The dev words are new, and that vowel is misheard."""
    generator = random.Random(0)

    def sentence(vowel):
        first, second = ("".join(generator.choices("bfjkmpqvwxz", k=4)) for _ in range(2))
        return f"the cat {first}{vowel} {vowel}{second}"

    text = [sentence(vowel) for vowel in "ou" * 65]
    references = [sentence("o") for _ in range(12)]
    logits = [heard(said.replace("o o", "o u").replace("cat", "cit"), said, gap=0.4) for said in references]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning._Tuner, "units", ["word"])  # A character model would learn this rule too.
        return tune_lm(text, logits, references, LATIN, Normalizer()), logits, references


def test_an_lstm_spells_new_words_that_the_ngram_model_cannot(with_lstm):
    tuned, logits, references = with_lstm

    def right(settings):
        found = Decoder(LATIN, Normalizer(), lm=tuned.lm, settings=settings).decode(logits, FRAME)
        return np.mean([one.text == said for one, said in zip(found, references, strict=True)])

    assert right(tuned.settings) >= right(replace(tuned.settings, lstm_weight=0)) + 0.2


def test_the_lstm_is_saved_and_shared_only_with_its_ngram_model(with_lstm, tmp_path):
    tuned, _, references = with_lstm
    save_default_lm(tmp_path, tuned.lm, tuned.settings)
    lm, settings = own_lm(tmp_path)
    assert settings == tuned.settings and lm.lstm.scores(references) == pytest.approx(tuned.lm.lstm.scores(references))
    assert not model_files(tmp_path) and "_lm.safetensors" in model_files(tmp_path, include_lm=True)
    (tmp_path / "_lm.safetensors").write_bytes(b"cut short")
    with pytest.raises(IsoglossError, match="damaged"):
        own_lm(tmp_path)
    save_default_lm(tmp_path, NgramModel.build(TEXT), SearchSettings())
    assert not (tmp_path / "_lm.safetensors").exists()


def test_a_round_without_dev_speech_keeps_the_lstm(with_lstm):
    tuned = with_lstm[0]
    later = tune_lm(TEXT, [], [], LATIN, Normalizer(), earlier=tuned.lm, earlier_settings=tuned.settings)
    assert later.lm.lstm is tuned.lm.lstm and later.settings == tuned.settings
