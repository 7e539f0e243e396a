import json
import pickle

import numpy as np
import pytest
import torch
from planted import FAMILIES, noise, speak

from isogloss import IsoglossError, pipeline
from isogloss.features import precision
from isogloss.modeling.fast import has_int8
from isogloss.workflows import transcribe

pytestmark = pytest.mark.skipif(not has_int8(), reason="The processor has no fast 8-bit products.")


@pytest.fixture
def wide_enough(monkeypatch):
    """The small models of these tests then count as large ones."""
    monkeypatch.setattr(precision, "_NARROWEST", 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_is_near_the_exact_result_whatever_the_batch(new_model, family):
    parts, clips = new_model(family, babbling=True), [speak("ab ko"), 9 * noise(3)]
    exact, fast = pipeline(*parts), pipeline(*parts, int8=True)
    before, found, alone = exact.logits(clips, 16000)[0], fast.logits(clips, 16000)[0], fast.logits(clips[0], 16000)[0]
    assert 0 < np.abs(found - before).mean() < 0.05 * before.std()
    assert np.abs(found - alone).mean() < np.abs(found - before).mean() / 2
    assert np.array_equal(exact.logits(clips, 16000)[0], before)


def test_a_narrow_encoder_stays_in_float32(new_model):
    assert pipeline(*new_model("wav2vec2")).precision == "float32"


@pytest.mark.parametrize(
    ("options", "name"), [({}, "int8"), ({"exact": True}, "float32"), ({"cache": True}, "float32")]
)
def test_the_pipeline_says_what_it_computes_in(new_model, wide_enough, options, name):
    asr = pipeline(*new_model("wav2vec2"), device="cpu", **options)
    assert asr.precision == asr(speak("ab"), sampling_rate=16000).get("precision", "float32") == name


def test_choices_that_contradict_each_other_are_refused(new_model):
    model, processor = new_model("wav2vec2")
    with pytest.raises(IsoglossError, match="cannot be had with int8"):
        pipeline(model, processor, exact=True, int8=True)
    with pytest.raises(IsoglossError, match="Exact results need float32"):
        pipeline(model.bfloat16(), processor, exact=True)


def test_a_pipeline_follows_weights_that_change_after_its_first_call(new_model):
    parts, clip = new_model("wav2vec2", babbling=True), speak("ab ko")
    fast = pipeline(*parts, int8=True)
    before = fast.logits(clip, 16000)[0]
    for name, weight in parts[0].encoder.layers.named_parameters():
        if name.endswith("dense.weight"):
            weight.data += torch.randn_like(weight)
    after = fast.logits(clip, 16000)[0]
    assert not np.allclose(after, before)
    assert np.array_equal(after, pipeline(*parts, int8=True).logits(clip, 16000)[0])


def test_a_precision_that_has_been_used_can_go_to_another_process(new_model):
    asr = pipeline(*new_model("whisper"), int8=True)
    asr.logits(speak("ab"), 16000)
    assert len(pickle.loads(pickle.dumps(asr.recognizer.precision)).kernels) == len(asr.recognizer.precision.kernels)


def test_commands_choose_by_the_amount_of_speech(run, trained, dev_csv, wide_enough, monkeypatch):
    def used(command, *options):
        lines = run(command, trained, dev_csv, "--format", "jsonl", *options).out.splitlines()
        return {json.loads(line)["precision"] for line in lines}

    monkeypatch.setattr(transcribe, "_BRIEF_SECONDS", 1000)
    assert used("transcribe") == {"float32"}
    assert used("transcribe", "--int8") == {"int8"}
    monkeypatch.setattr(transcribe, "_BRIEF_SECONDS", 1)
    assert used("transcribe") == used("align") == {"int8"}
    assert used("transcribe", "--exact") == used("align", "--exact") == {"float32"}
    assert "computes in int8" in run("transcribe", trained, dev_csv).err
    scores = run("evaluate", trained, dev_csv).out
    assert "computed in int8" in scores and "CER 0.0%" in scores
