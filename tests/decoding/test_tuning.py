import time

import pytest
from decoding.planted import FRAME, LATIN, heard

from isogloss.decoding.decoder import Decoder
from isogloss.decoding.tuning import tune_lm
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer

TEXT = ["The cat sat.", "The dog sat.", "A cat ran.", "The cat ran home."]
REFERENCES = ["The dog ran.", "A cat sat."]
DOUBTFUL = [heard("the dug ran", "the dog ran"), heard("a cat sit", "a cat sat")]


def test_the_result_reproduces_its_error():
    tuned = tune_lm(TEXT, DOUBTFUL, REFERENCES, LATIN, Normalizer())
    assert (tuned.error, tuned.greedy_error) == (0, pytest.approx(2 / 6))
    decoder = Decoder(LATIN, Normalizer(), lm=tuned.lm, settings=tuned.settings)
    assert [one.text for one in decoder.decode(DOUBTFUL, FRAME)] == ["the dog ran", "a cat sat"]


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
