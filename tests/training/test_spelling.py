"""Teaching the speller. The dev set's speakers swallow the middle letter of some words."""

import random

import pytest
import torch
from planted import read_table, speak, write_table, write_wav

import isogloss
from isogloss.decoding.ngram import NgramModel
from isogloss.evaluation.metrics import score
from isogloss.training.mishearing import Hearings, WordChains

SWALLOWED = {"nakk ab": "nkk ab", "ko bon": "ko bn", "nakk bon an": "nkk bn an", "oka bon": "oka bn", "an": "an"}


@pytest.fixture(scope="module")
def swallowed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swallowed")
    rows = [{"audio": write_wav(folder / f"{said}.wav", speak(said)), "text": text} for text, said in SWALLOWED.items()]
    return write_table(folder / "dev.csv", rows)


@pytest.fixture(scope="module")
def teach(trained, train_csv, swallowed, tmp_path_factory):
    def teach(start=trained, dev=swallowed, **arguments):
        folder = tmp_path_factory.mktemp("taught")
        asr = isogloss.pipeline(start)
        asr.model.context.time_mask_prob = asr.model.config.time_mask_prob = 0.5  # It then loses letters too.
        usual = {"max_steps": 1, "learning_rate": 1e-9, "speeds": [1.0], "bf16": False}
        args = isogloss.IsoglossTrainingArguments(str(folder), **usual | arguments)
        trainer = isogloss.IsoglossTrainer(asr.model, args, None, train_csv, dev, asr.processor)
        trainer.train()
        trainer.save_model(str(folder / "model"))
        return folder / "model"

    return teach


@pytest.fixture(scope="module")
def spelling(teach):
    return teach(speller_steps=150, forget=True)  # Its earlier speech has words of random letters.


def greedy_wer(model, table):
    heard = isogloss.pipeline(model)([row["audio"] for row in read_table(table)], greedy=True)
    return score(list(SWALLOWED), [one["text"] for one in heard])["wer"]


def test_a_shared_model_restores_swallowed_letters(spelling, trained, swallowed, hub):
    isogloss.pipeline(spelling).push_to_hub("team/spelling")
    assert isogloss.pipeline("team/spelling").describe_decoding() == "greedy"
    before, after = (greedy_wer(model, swallowed) for model in (trained, "team/spelling"))
    assert before > 0.3 and after <= before / 2
    assert "speller" in (spelling / "README.md").read_text()


def test_alignment_and_ngram_models_get_the_letters_as_heard(spelling, trained, swallowed):
    audio = [row["audio"] for row in read_table(swallowed)]
    lm = NgramModel.build(["nkk bn an", "ko ab oka"])
    plain, taught = isogloss.pipeline(trained), isogloss.pipeline(spelling)
    assert taught(audio, lm=lm) == plain(audio, lm=lm)
    torch.testing.assert_close(taught.logits(audio), plain.logits(audio), atol=1e-3, rtol=0)


def test_a_further_round_keeps_it_only_while_it_helps(teach, spelling, dev_csv):
    assert isogloss.pipeline(teach(spelling)).model.speller is not None
    assert isogloss.pipeline(teach(spelling, dev=None)).model.speller is not None
    assert isogloss.pipeline(teach(spelling, dev=dev_csv)).model.speller is None
    assert isogloss.pipeline(teach(spelling, greedy=True)).model.speller is None


def test_it_is_exported_to_onnx(spelling, run, swallowed, tmp_path):
    from isogloss.workflows.export.transcribe import Model

    assert isogloss.pipeline(spelling).model.speller is not None
    assert run("export", spelling, "-o", tmp_path / "out").status == 0
    sounds = [speak(said) for said in SWALLOWED.values()]
    expected = isogloss.pipeline(spelling, exact=True)(sounds, sampling_rate=16000, greedy=True)
    assert [Model(tmp_path / "out").hear(sound).strip() for sound in sounds] == [one["text"] for one in expected]


def test_made_up_text_remembers_no_more_than_the_word_before():
    words = WordChains([[1, 0, 5, 0, 2], [3, 0, 5, 0, 4]] * 50, 0, random.Random(0))
    starts = [words.draw(6)[:5:2] for _ in range(400)]
    after_one = [last for first, middle, last in starts if (first, middle) == (1, 5)]
    assert 0.35 < after_one.count(4) / len(after_one) < 0.65


def test_hearings_are_joined_into_the_frames_of_a_new_text():
    hearings = Hearings(0, random.Random(0))
    hearings.add(torch.eye(4)[[0, 1, 1, 0, 2, 0, 0]].mul(9).log_softmax(-1), [1, 2])
    frames, lengths = hearings.frames_for([[2, 1, 1], [1]])
    assert frames[0].argmax(-1).tolist() == [2, 0, 0, 1, 1, 0, 1, 1, 0] and lengths.tolist() == [9, 3]
    assert hearings.covers([2, 1]) and not hearings.covers([1, 3])
