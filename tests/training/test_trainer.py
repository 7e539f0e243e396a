import json
import subprocess
import sys
import time

import peft
import pytest
import torch
import transformers as tf
from datasets import Audio, Dataset
from planted import noise, read_table, speak, write_table, write_wav
from safetensors.torch import load_file
from torch.testing import assert_close

from isogloss import (
    IsoglossCollator,
    IsoglossError,
    IsoglossForCTC,
    IsoglossTrainer,
    IsoglossTrainingArguments,
    load_corpus,
    pipeline,
)
from isogloss.features.store import FeatureStore
from isogloss.modeling.fast import has_int8
from isogloss.modeling.fast.int8 import Int8Layer

NO_NOISE = {"dropout": 0, "mix_dropout": 0, "channel_mask_prob": 0, "time_mask_prob": 0}


@pytest.fixture
def trainer_of(new_model, train_csv, tmp_path):
    def make(parts=None, train=train_csv, dev=None, folder="run", callbacks=None, **arguments):
        model, processor = parts or new_model(num_layers=1)
        defaults = {"batch_seconds": 6, "speeds": [1.0], "learning_rate": 8e-3, "bf16": False, "save_steps": 0.5}
        args = IsoglossTrainingArguments(str(tmp_path / folder), **defaults | arguments)
        return IsoglossTrainer(model, args, None, train, dev, processor, callbacks=callbacks)

    return make


@pytest.mark.parametrize("seed", range(5))
def test_every_seed_learns(trainer_of, new_model, dev_csv, seed):
    trainer = trainer_of(new_model("tones", num_layers=1, seed=seed, **NO_NOISE), dev=dev_csv, seed=seed, max_steps=120)
    trainer.train()
    assert trainer.evaluate()["eval_cer"] < 0.1


@pytest.mark.skipif(not has_int8(), reason="The processor has no fast 8-bit products.")
def test_adapters_train_through_8_bit_layers(trainer_of, new_model, monkeypatch):
    backward, calls = Int8Layer.backward, []
    monkeypatch.setattr(Int8Layer, "backward", lambda *arguments: calls.append(1) or backward(*arguments))
    losses = []
    for int8 in (False, True):
        parts = new_model(tune="adapters", adapter_layers=2, **NO_NOISE)
        losses.append(trainer_of(parts, max_steps=4, head_share=0, int8_cache=int8).train().training_loss)
        assert bool(calls) == int8
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


def test_it_ends_with_the_best_checkpoint(trainer_of, dev_csv):
    class Sabotage(tf.TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            if state.global_step == 160:
                model.lm_head.bias.data[0] += 100

    trainer = trainer_of(dev=dev_csv, max_steps=160, callbacks=[Sabotage()], save_frozen_weights=False)
    trainer.train()
    halfway, last = (entry["eval_cer"] for entry in trainer.state.log_history if "eval_cer" in entry)
    assert trainer.evaluate()["eval_cer"] == halfway < last == 1


def test_a_blank_run_shows_its_cer_and_names_causes(trainer_of, dev_csv, capsys, caplog):
    trainer = trainer_of(dev=dev_csv, max_steps=4, learning_rate=1e-9)
    trainer.model.lm_head.bias.data[0] += 100
    trainer.train()
    log = capsys.readouterr().err
    assert "dev CER 100.0%" in log and read_table(dev_csv)[0]["text"] in log and "(nothing)" in log
    assert "learning rate that is too high" in caplog.text


def test_a_rate_that_is_far_too_high_is_named(trainer_of, caplog):
    trainer_of(max_steps=12, learning_rate=3.0).train()
    assert "learning rate that is too high" in caplog.text


def test_unusable_rows_are_named_and_left_out(trainer_of, train_csv, tmp_path, caplog):
    (tmp_path / "junk.wav").write_bytes(b"not audio")
    rows = [
        {"audio": write_wav(tmp_path / "short.wav", noise(0.11)), "text": "nakka"},
        {"audio": write_wav(tmp_path / "long.wav", noise(31)), "text": "ab"},
        {"audio": "gone.wav", "text": "ab"},
        {"audio": "junk.wav", "text": "ab"},
        {"audio": write_wav(tmp_path / "fine.wav", speak("ab")), "text": " "},
        *({"audio": row["audio"], "text": row["text"]} for row in read_table(train_csv)[:4]),
    ]
    trainer = trainer_of(train=write_table(tmp_path / "rows.csv", rows), max_steps=2)
    assert 0 < trainer.train().training_loss < 100
    assert "5 of 9 rows are left out" in caplog.text and "needs 6 frames" in caplog.text
    assert all(f"rows.csv, row {row}:" in caplog.text for row in range(2, 7))


def test_audio_that_fails_only_when_decoded_is_left_out(trainer_of, train_csv, caplog):
    clips = [speak("ab"), speak("ko"), speak("an") * float("nan")]
    audio = [{"array": clip.tolist(), "sampling_rate": 16000} for clip in clips]
    trainer = trainer_of(train=Dataset.from_dict({"audio": audio, "text": ["ab", "ko", "an"]}), max_steps=2)
    assert 0 < trainer.train().training_loss < 100
    assert "1 of 3 rows are left out" in caplog.text


def test_accumulated_batches_give_the_same_gradient(new_model, train_csv, tmp_path):
    weights = []
    for size, accumulation in ((8, 1), (2, 4)):
        model, processor = new_model(**NO_NOISE)
        args = tf.TrainingArguments(
            tmp_path, per_device_train_batch_size=size, gradient_accumulation_steps=accumulation, max_steps=1,
            optim="sgd", learning_rate=1.0, max_grad_norm=0, save_strategy="no", use_cpu=True,
        )  # fmt: skip
        tf.Trainer(model, args, IsoglossCollator(processor), load_corpus(train_csv).take(8)).train()
        weights.append(model.state_dict())
    assert_close(*weights, atol=1e-5, rtol=1e-4)
    assert not torch.allclose(weights[0]["lm_head.bias"], new_model()[0].lm_head.bias, atol=0.01)


@pytest.mark.parametrize("wrap", [False, True])
def test_a_plain_trainer_trains_on_an_audio_column(new_model, train_csv, tmp_path, wrap):
    rows = read_table(train_csv)
    corpus = Dataset.from_list(rows).cast_column("audio", Audio(decode=False))
    model, processor = new_model(num_layers=1)
    if wrap:
        lora = peft.LoraConfig(target_modules=["linear_q"], modules_to_save=["mix", "context", "lm_head"])
        model = peft.get_peft_model(model, lora)
    args = tf.TrainingArguments(tmp_path, max_steps=100, learning_rate=0.01, save_strategy="no", use_cpu=True)
    trainer = tf.Trainer(model, args, IsoglossCollator(processor), corpus, corpus.take(4), processor)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before / 2


def test_the_encoder_runs_once_for_each_utterance_and_speed(trainer_of, cache, monkeypatch):
    encoded, compute = [], FeatureStore._compute
    monkeypatch.setattr(FeatureStore, "_compute", lambda store, audio: encoded.extend(audio) or compute(store, audio))
    for folder in ("first", "second"):
        trainer_of(folder=folder, num_train_epochs=3, speeds=[0.9, 1.0]).train()
    assert len(encoded) == 2 * 32


class Stop(tf.TrainerCallback):
    def on_save(self, args, state, control, **_):
        raise KeyboardInterrupt


@pytest.mark.parametrize("save_frozen_weights", [True, False])
def test_resuming_with_shuffled_rows_gives_the_same_weights(
    trainer_of, new_model, train_csv, dev_csv, tmp_path, save_frozen_weights
):
    def make(**options):
        settings = {"max_steps": 22, "speeds": [0.9, 1.1], "dev": dev_csv, "save_frozen_weights": save_frozen_weights}
        return trainer_of(new_model(tune="lora"), **settings | options)

    whole = make(folder="whole")
    whole.train()
    with pytest.raises(KeyboardInterrupt):
        make(callbacks=[Stop()]).train()
    with pytest.raises(IsoglossError, match="different learning_rate"):
        make(learning_rate=1e-3).train(resume_from_checkpoint=True)
    with pytest.raises(IsoglossError, match="different training data"):
        make(train=load_corpus(train_csv).skip(1)).train(resume_from_checkpoint=True)
    resumed = make(train=load_corpus(train_csv).shuffle(seed=1))
    resumed.train(resume_from_checkpoint=True)
    assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


def test_a_time_limit_hurries_the_schedule_to_its_end(trainer_of, dev_csv, monkeypatch):
    trainer = trainer_of(dev=dev_csv, max_steps=100_000, max_minutes=1)
    monkeypatch.setattr(time, "monotonic", lambda: 2.0 * trainer.state.global_step)
    trainer.train()
    rates = [entry["learning_rate"] for entry in trainer.state.log_history if "learning_rate" in entry]
    assert trainer.state.global_step == 30
    assert len(rates) == 10 and rates[-1] < max(rates) / 10


def test_predictions_are_ids_in_the_corpus_order(trainer_of, trained, dev_csv):
    asr = pipeline(trained)
    trainer = trainer_of((asr.model, asr.processor))
    predictions = trainer.predict(load_corpus(dev_csv)).predictions
    assert predictions.ndim == 2
    assert asr.processor.batch_decode(predictions) == [one["text"] for one in asr(load_corpus(dev_csv), greedy=True)]


def test_nothing_private_is_saved(trainer_of, train_csv, dev_csv, tmp_path):
    trainer = trainer_of(dev=dev_csv, max_steps=4)
    trainer.train()
    trainer.save_model()
    private = ["secret", "Consultant", str(tmp_path.parent), read_table(dev_csv)[0]["text"]]
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file() and path.name != "_voices.json"]
    assert {"README.md", "trainer_state.json"} <= {path.name for path in files}
    assert [(path.name, text) for path in files for text in private if text.encode() in path.read_bytes()] == []
    assert IsoglossForCTC.from_pretrained(tmp_path / "run/checkpoint-4").config.languages == ["qaa"]


TWO_PROCESSES = """
import sys, torch
from safetensors.torch import save_file
from isogloss import *
encoder, table, folder, dialects = sys.argv[1:]
corpus = load_corpus(table)
processor = IsoglossProcessor.from_corpus(corpus, encoder)
model = IsoglossForCTC.from_encoder(encoder, processor, 2, tune="full", context_size=16, context_layers=1)
assert model.config.encoder.layerdrop > 0
args = IsoglossTrainingArguments(
    folder, max_steps=6, max_minutes=5, batch_seconds=6, speeds=[1.0], activation_checkpointing=True, ddp_backend="gloo"
)
IsoglossTrainer(model, args, None, corpus, corpus.take(3), processor).train()
save_file(model.state_dict(), f"{folder}/rank-{args.process_index}.safetensors")

corpus = load_corpus([dialects, f"qab={table}"])
processor = IsoglossProcessor.from_corpus(corpus, encoder)
model = IsoglossForJointASRDialect.from_encoder(encoder, processor, tune="adapters", num_adapters=2, context_size=16)
args = IsoglossTrainingArguments(
    f"{folder}/joint", max_steps=4, save_steps=2, batch_seconds=6, speeds=[1.0], ddp_backend="gloo"
)
IsoglossTrainer(model, args, None, corpus, corpus.take(3), processor).train()
save_file(model.state_dict(), f"{folder}/joint-{args.process_index}.safetensors")
"""


def test_two_processes_train_one_model(checkpoint, train_csv, dialects_csv, tmp_path):
    (tmp_path / "train.py").write_text(TWO_PROCESSES)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    subprocess.run(
        [*launcher, tmp_path / "train.py", checkpoint(), train_csv, tmp_path, dialects_csv], check=True, timeout=240
    )
    for name in ("rank", "joint"):
        assert_close(*(load_file(tmp_path / f"{name}-{rank}.safetensors") for rank in (0, 1)), atol=0, rtol=0)
    assert json.loads((tmp_path / "checkpoint-6/run.json").read_text())["world_size"] == 2


def test_the_trained_model_gives_the_saved_models_logits_after_mixed_precision(trainer_of, tmp_path):
    trainer = trainer_of(bf16=True, max_steps=2)
    for _ in range(2):
        trainer.train()
    trainer.save_model()
    parts = trainer.model, trainer.processing_class
    live, saved = (asr.logits(speak("ab"), 16000) for asr in (pipeline(*parts), pipeline(tmp_path / "run")))
    assert_close(live, saved, atol=0, rtol=0)


def test_letters_outside_the_alphabet_are_refused(trainer_of, tmp_path):
    table = write_table(tmp_path / "new.csv", [{"audio": write_wav(tmp_path / "a.wav", speak("zab")), "text": "zab"}])
    with pytest.raises(IsoglossError, match=r"new\.csv, row 2: the model's alphabet lacks z"):
        trainer_of(train=table).train()


@pytest.mark.parametrize("choice", [{"metric_for_best_model": "wer"}, {"eval_strategy": "epoch"}])
def test_the_lowest_error_is_best_whatever_the_schedule(trainer_of, dev_csv, choice):
    args = trainer_of(dev=dev_csv, **choice).args
    assert args.load_best_model_at_end and not args.greater_is_better
    assert (args.save_strategy.value, args.save_steps) == ("steps", 0.5)  # as they were given


def test_a_batch_size_counts_utterances(trainer_of):
    batch = next(iter(trainer_of(per_device_train_batch_size=5).get_train_dataloader()))
    assert len(batch["labels"]) in (5, 32 % 5)
    assert len(trainer_of(per_device_train_batch_size=5).get_train_dataloader()) == 7


def test_the_last_weights_stay_if_the_best_are_not_wanted(trainer_of, trained, dev_csv):
    asr = pipeline(trained)
    trainer = trainer_of(
        (asr.model, asr.processor), dev=dev_csv, max_steps=6, learning_rate=1.0, load_best_model_at_end=False
    )
    trainer.train()
    assert trainer.evaluate()["eval_cer"] > 0.5


@pytest.mark.parametrize("limit", [{}, {"max_minutes": 30}])
def test_saves_come_when_they_are_asked_for(trainer_of, dev_csv, tmp_path, limit):
    schedule = {"save_steps": 4, "eval_strategy": "steps", "eval_steps": 3, "save_total_limit": None}
    trainer_of(dev=dev_csv, max_steps=9, **schedule, **limit).train()
    assert {path.name for path in (tmp_path / "run").glob("checkpoint-*")} == {f"checkpoint-{n}" for n in (4, 8, 9)}


def test_an_argument_that_cannot_be_honoured_is_refused(trainer_of):
    with pytest.raises(IsoglossError, match="cannot honour label_smoothing_factor"):
        trainer_of(label_smoothing_factor=0.1)


def test_a_dev_set_that_shares_audio_with_training_is_reported(trainer_of, train_csv, caplog):
    trainer_of(dev=load_corpus(train_csv).take(3), max_steps=1).train()
    assert "3 of 3 dev rows are also in the training data" in caplog.text


def test_lora_is_merged_and_a_second_run_trains_it_again(trainer_of, new_model):
    trainer = trainer_of(new_model(tune="lora"), max_steps=3)
    name, weights = "encoder.model.encoder.layers.1.self_attn.linear_v.weight", []
    for _ in range(2):
        trainer.train()
        weights.append(trainer.model.state_dict()[name].clone())
    assert not any("lora" in key for key in trainer.model.state_dict())
    assert not weights[0].equal(weights[1])


def test_adapters_can_wait_until_the_head_has_learned(trainer_of, new_model):
    class Watch(tf.TrainerCallback):
        def on_step_begin(self, args, state, control, model, **_):
            tunings.append(model.config.tune)

    tunings = []
    trainer = trainer_of(new_model(tune="adapters"), max_steps=10, head_share=0.9, callbacks=[Watch()])
    assert trainer.train().global_step == 10
    assert tunings == ["head"] * 9 + ["adapters"]
