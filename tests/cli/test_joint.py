import json

import numpy as np
import pytest
from planted import quiet, read_table, speak, write_table, write_wav
from safetensors.torch import load_file
from torch.testing import assert_close

from isogloss import IsoglossError, IsoglossTrainer, IsoglossTrainingArguments, pipeline
from isogloss.configuration.joint import SYSTEMS
from isogloss.corpus import check_corpus, hold_out, load_corpus, shared_speakers
from isogloss.processing.normalizer import Normalizer
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train import train


@pytest.fixture(scope="module")
def joint(tmp_path_factory, checkpoint, dialects_csv, quick_recipe):
    settings = {"recipe": str(quick_recipe), "encoder": str(checkpoint("tones")), "layers": 1, "max_steps": 300}
    with pytest.MonkeyPatch.context() as patch:
        # Features that other tests have cached differ in their last bits, which can change a letter of this model's.
        patch.setenv("ISOGLOSS_CACHE", str(tmp_path_factory.mktemp("cache")))
        return train(TrainingRequest([dialects_csv], tmp_path_factory.mktemp("joint"), model="joint", **settings))


def test_it_holds_speakers_out_and_lets_dev_data_choose_the_search(joint):
    dev = json.loads((joint / "plan.json").read_text())["dev"]
    assert (dev["kind"], dev["dialect_accuracy"]) == ("unseen-speaker", 1)
    assert json.loads((joint / "config.json").read_text())["search"] in ("ctc", "joint")
    assert pipeline(joint).model.readout.weight.any()


def test_a_row_without_a_speaker_does_not_stop_a_split_by_speaker(dialects_csv, tmp_path):
    rows = [row | {"speaker": row["speaker"] * (index > 0)} for index, row in enumerate(read_table(dialects_csv))]
    split = hold_out(check_corpus(load_corpus(write_table(tmp_path / "rows.csv", rows)), Normalizer()).usable)
    assert not shared_speakers(split.train, split.dev) and set(split.dev["dialect"]) == {"North", "South"}


def test_evaluate_scores_the_dialects(run, joint, dialects_csv, tmp_path):
    rows = read_table(dialects_csv)[28:40]
    rows[0]["dialect"] = "south"
    table = write_table(tmp_path / "test.csv", rows)
    scores = json.loads(run("evaluate", joint, table, "--json", "--search", "joint").out)
    assert (scores["dialect_accuracy"], scores["dialect_balanced_accuracy"]) == pytest.approx(
        (11 / 12, (1 + 8 / 9) / 2)
    )
    assert scores["dialect_confusion"] == {"North": {"North": 3}, "South": {"North": 1, "South": 8}}
    assert scores["by_dialect_recognised"]["wrong"]["utterances"] == 1 and len(scores["by_dialect"]) == 2
    assert scores["resampled"] == "speaker" and scores["dialect_accuracy_interval"][0] < 11 / 12 and scores["cer"] < 0.1
    assert "South was heard as: North 1, South 8" in run("evaluate", joint, table).out


@pytest.mark.parametrize("search", ["ctc", "joint"])
def test_a_long_recording_has_times_and_each_dialects_probability(run, joint, tmp_path, search):
    audio = write_wav(tmp_path / "long.wav", np.concatenate([speak("za bzo"), quiet(31), speak("bzo za")]))
    result = json.loads(run("transcribe", joint, audio, "--format", "jsonl", "--search", search, "--n-best", 2).out)
    assert (result["text"], result["dialect"]) == ("za bzo bzo za", "South") and len(result["alternatives"]) == 1
    assert sum(result["dialect_probabilities"].values()) == pytest.approx(1, abs=1e-3)
    assert result["words"][2]["start"] == pytest.approx(32.05, abs=0.2)


def test_hotwords_take_the_ctc_path_and_joint_search_needs_a_decoder(joint, trained):
    asr = pipeline(joint)
    asr.model.config.search = "joint"
    assert "joint" in asr.describe_decoding()
    assert asr(speak("ab oka"), sampling_rate=16000, hotwords=["Oka"])["text"] == "ab Oka"
    for model, options, message in [(asr, {"hotwords": ["a"]}, "Drop one"), (pipeline(trained), {}, "--model joint")]:
        with pytest.raises(IsoglossError, match=message):
            model(speak("ab"), sampling_rate=16000, search="joint", **options)


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_recipe_runs_on_a_tiny_encoder(run, checkpoint, dialects_csv, tmp_path, system):
    table = write_table(tmp_path / "few.csv", read_table(dialects_csv)[30:34])
    (tmp_path / "small.yaml").write_text(
        f"recipe: {system}\nconfig: {{context_size: 16, conformer_layers: 3, decoder_layers: 1}}"
    )
    options = (
        "--recipe",
        tmp_path / "small.yaml",
        "--encoder",
        checkpoint("wav2vec2"),
        "--epochs",
        2,
        "--keep-unlearned",
    )
    assert run("train", table, *options, "-o", tmp_path / "model").status == 0
    config = json.loads((tmp_path / "model" / "config.json").read_text())
    assert (config["system"], config["front"], config["search"], config["mix_layers"]) == (
        system,
        "conv2d",
        "joint",
        [1, 2, 3],
    )


def test_it_stops_early_and_averages_the_best_checkpoints(new_joint, dialects_csv, tmp_path):
    scores = iter([0.1, 0.5, 0.4, 0.2, 0.3, 0.9])
    model, processor = new_joint()
    args = IsoglossTrainingArguments(
        tmp_path,
        max_steps=20,
        save_steps=1,
        save_total_limit=None,
        speeds=[1.0],
        bf16=False,
        metric_for_best_model="planted_accuracy",
        patience=3,
        averaged_checkpoints=2,
    )
    dev = write_table(tmp_path / "dev.csv", read_table(dialects_csv)[:1])
    trainer = IsoglossTrainer(
        model, args, None, dialects_csv, dev, processor, compute_metrics=lambda _: {"planted_accuracy": next(scores)}
    )
    trainer.train()
    second, third = (load_file(tmp_path / f"checkpoint-{step}" / "model.safetensors") for step in (2, 3))
    assert trainer.state.global_step == 5
    for name in ("lm_head.weight", "conformer.blocks.0.batch_norm.running_mean"):
        assert_close(model.state_dict()[name], (second[name] + third[name]) / 2, atol=1e-7, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {key: row[key] for key in ("audio", "text")}, "no dialect column"),
        (lambda row: row | {"dialect": "North"}, "only the dialect North"),
        (
            lambda row: row | {"dialect": row["dialect"].replace("South", "West")},
            "row 34: the dialect South is not among",
        ),
    ],
)
def test_mistakes_with_dialects_are_named_before_training(run, checkpoint, dialects_csv, tmp_path, change, message):
    table = write_table(tmp_path / "train.csv", list(map(change, read_table(dialects_csv))))
    result = run(
        "train", table, "--dev", dialects_csv, "--model", "joint", "--encoder", checkpoint(), "-o", tmp_path / "model"
    )
    assert result.status == 1 and message in result.err and "Plan" not in result.err


def test_one_speaker_and_fast_speech_are_reported(run, checkpoint, dialects_csv, tmp_path):
    rows = [
        row | {"speaker": row["speaker"] if row["dialect"] == "North" else "S"}
        for row in read_table(dialects_csv)[26:36]
    ]
    rows.append(rows[0] | {"audio": write_wav(tmp_path / "fast.wav", speak("ab")), "text": "ababababababab"})
    (tmp_path / "recipe.yaml").write_text("model: joint\nconfig: {front: conv2d, context_size: 16}")
    options = (
        "--recipe",
        tmp_path / "recipe.yaml",
        "--encoder",
        checkpoint("tones"),
        "--max-steps",
        1,
        "--keep-unlearned",
    )
    result = run("train", write_table(tmp_path / "train.csv", rows), *options, "-o", tmp_path / "model")
    assert result.status == 0 and "only one speaker of South" in result.err
    assert "1 of 11 rows are left out" in result.err and "row 12" in result.err
