import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard
from planted import read_table, speak, write_corpus, write_table, write_wav
from safetensors.torch import load_file
from torch.testing import assert_close

from isogloss import pipeline
from isogloss.training import publishing
from isogloss.training.checkpoints import WholeCheckpoints


@pytest.fixture
def train(run, train_csv, checkpoint, small_recipe, tmp_path):
    def train(*options, corpus=train_csv, output=tmp_path / "model", keep=True):
        start = () if "--init" in options else ("--encoder", checkpoint(), "--recipe", small_recipe)
        length = () if {"--epochs", "--max-minutes"} & set(options) else ("--max-steps", 2)
        return run("train", corpus, "-o", output, *start, *length, *options, *["--keep-unlearned"] * keep)

    return train


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_demo_learns_and_says_its_speech_is_synthetic(run):
    result = run("demo")
    assert result.status == 0 and "synthetic" in result.out
    assert float(re.search(r"CER ([\d.]+)%", result.out)[1]) < 15


def test_with_no_options_it_plans_holds_data_out_and_saves_the_plan(run, train_csv, checkpoint, tmp_path):
    options = ["--encoder", checkpoint(), "--max-minutes", 0.3, "--keep-unlearned"]
    result = run("train", train_csv, "-o", tmp_path / "model", *options)
    assert result.status == 0 and result.out == ""
    assert result.err.index("Held out") < result.err.index("Plan") < result.err.index("dev CER")
    plan = json.loads((tmp_path / "model/plan.json").read_text())
    assert plan["max_minutes"] == 0.3 and plan["steps_run"] > 0 and plan["dev"]["kind"] == "seen-speaker"
    assert not [path for path in (tmp_path / "model").iterdir() if path.is_dir()]


def test_a_model_learns_from_an_int8_cache_and_runs_exactly(run, checkpoint, train_csv, quick_recipe, tmp_path):
    (recipe := tmp_path / "int8.yaml").write_text(f"recipe: {quick_recipe}\narguments: {{int8_cache: true}}\n")
    options = ("--encoder", checkpoint("tones"), "--layers", 1, "--max-steps", 120, "--recipe", recipe, "--greedy")
    assert "encoding in int8" in run("train", train_csv, *options, "-o", tmp_path / "model").err
    plan = json.loads((tmp_path / "model/plan.json").read_text())
    assert plan["int8_cache"] and plan["dev"]["cer"] < 0.1


def test_the_card_is_true_and_its_snippet_runs(run, trained, dev_csv, tmp_path, monkeypatch, capsys):
    card = ModelCard.load(trained / "README.md")
    assert (card.data.pipeline_tag, card.data.language) == ("automatic-speech-recognition", ["qaa"])
    scores = json.loads(run("evaluate", trained, dev_csv, "--json", "--greedy").out)
    assert {one.metric_type: one.metric_value for one in card.data.eval_results} == pytest.approx(
        {name: scores[name] for name in ("cer", "wer")}, abs=1e-4
    )
    shutil.copytree(trained, tmp_path / "my-model")
    write_wav(tmp_path / "recording.wav", speak("bon ab"))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1])
    assert capsys.readouterr().out == "bon ab\n"


def test_the_folder_holds_nothing_private(trained, train_csv):
    private = ["secret", "Consultant", str(trained.parent.parent), *(row["text"] for row in read_table(train_csv))]
    kept_back = ("_lm.arpa", "_voices.json", "model.safetensors")
    files = {name: content for name, content in contents(trained).items() if name not in kept_back}
    assert [(name, text) for name in files for text in private if text.encode() in files[name]] == []


def test_an_n_gram_model_is_the_default_only_where_it_wins(train, run, trained, dev_csv, tmp_path):
    assert json.loads((trained / "plan.json").read_text())["dev"]["wer"] == 0 and not (trained / "_lm.arpa").exists()
    rows = read_table(dev_csv)
    for index, row in enumerate(rows):  # Each vowel is half a and half o, so only the training text can tell.
        swapped = row["text"].translate(str.maketrans("ao", "oa"))
        row["audio"] = write_wav(tmp_path / f"{index}.wav", (speak(row["text"]) + speak(swapped)) / 2)
    slurred = write_table(tmp_path / "slurred.csv", rows)
    assert train("--init", trained, "--dev", slurred).status == 0
    default, greedy = (
        json.loads(run("evaluate", tmp_path / "model", slurred, "--json", *flag).out) for flag in ([], ["--greedy"])
    )
    assert default["wer"] < greedy["wer"] and "gram" in default["decoding"] and greedy["decoding"] == "greedy"
    asr = pipeline(tmp_path / "model")
    asr.save_pretrained(tmp_path / "copy")
    assert pipeline(tmp_path / "copy").describe_decoding() == default["decoding"]
    asr.model.lm_head.bias.data[0] += 0.01  # Other weights would need other n-gram weights.
    asr.model.save_pretrained(tmp_path / "copy")
    assert pipeline(tmp_path / "copy").describe_decoding() == "greedy"
    assert train("--init", trained, "--dev", dev_csv, "--overwrite").status == 0
    assert not (tmp_path / "model/_lm.arpa").exists()


@pytest.mark.parametrize("tune", ["lora", "full"])
def test_tuning_changes_the_encoder(train, checkpoint, tmp_path, tune):
    assert train("--tune", tune, "--layers", 2, "--greedy").status == 0
    name = "encoder.layers.1.self_attn.linear_v.weight"
    before = load_file(checkpoint() / "model.safetensors")[f"wav2vec2_bert.{name}"]
    assert not before.equal(load_file(tmp_path / "model/model.safetensors")[f"encoder.model.{name}"])


def test_init_keeps_what_was_learned_and_adds_a_letter(train, trained, tmp_path):
    assert train("--init", trained, corpus=write_corpus(tmp_path, "more", 8, words=["zab", "bon", "nakk"])).status == 0
    asr = pipeline(tmp_path / "model")
    assert asr.processor.alphabet.symbols == (*pipeline(trained).processor.alphabet.symbols, "z")
    assert asr(speak("bon nakk"), sampling_rate=16000, greedy=True)["text"] == "bon nakk"


def test_init_from_a_stock_checkpoint_keeps_its_alphabet(train, checkpoint, tmp_path):
    assert train("--init", checkpoint("wav2vec2"), "--greedy").status == 0
    assert pipeline(tmp_path / "model").processor.alphabet == pipeline(checkpoint("wav2vec2")).processor.alphabet
    assert "with LoRA" in train("--init", tmp_path / "model", "--greedy", output=tmp_path / "again").err


def test_overwrite_replaces_only_our_files_and_only_at_the_end(train, trained, tmp_path, monkeypatch):
    folder = shutil.copytree(trained, tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    assert "--overwrite" in train().err
    assert "is an input" in train("--init", folder, "--overwrite").err
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "write_card", lambda *_: os.mkdir("/"))  # noqa: PTH102
        assert train("--overwrite").status == 1
    assert contents(folder) == before
    assert train("--overwrite", "--greedy").status == 0
    assert (folder / "notes.txt").read_text() == "mine" and contents(folder)["model.safetensors"] != before[
        "model.safetensors"
    ]
    (folder / "README.md").write_text((folder / "README.md").read_text() + "Thanks to the speakers.")
    assert "README.md" in train("--overwrite").err and "Thanks" in (folder / "README.md").read_text()


def test_a_run_that_learns_nothing_fails_and_replaces_and_pushes_nothing(train, trained, tmp_path, hub):
    folder = shutil.copytree(trained, tmp_path / "model")
    result = train("--overwrite", "--push-to-hub", "team/model", keep=False)
    assert result.status == 1
    assert "too few steps" in result.err
    assert sorted(os.listdir(folder)) == sorted(os.listdir(trained))  # noqa: PTH208
    assert contents(folder) == contents(trained)
    assert not hub.repos["team/model"].files
    assert train(output=tmp_path / "new", keep=False).status == 1
    assert not (tmp_path / "new").exists()


def test_overwrite_leaves_another_programs_model_alone(train, checkpoint, tmp_path):
    before = contents(shutil.copytree(checkpoint("hubert"), tmp_path / "model"))
    result = train("--overwrite")
    assert result.status == 1 and "did not write" in result.err and contents(tmp_path / "model") == before


def test_resume_finishes_the_same_model_in_another_process(
    train, train_csv, checkpoint, small_recipe, tmp_path, monkeypatch
):
    options = ["--epochs", "2", "--greedy", "--keep-unlearned"]
    train(*options, output=tmp_path / "whole")
    seal = WholeCheckpoints.on_save

    def stop_after_an_epoch(callback, args, state, *_, **__):
        seal(callback, args, state)
        if state.epoch >= 1:
            sys.exit(9)

    with monkeypatch.context() as patch:
        patch.setattr(WholeCheckpoints, "on_save", stop_after_an_epoch)
        assert train(*options).status == 9
    assert "--resume" in train(*options).err
    assert "different --seed" in train(*options, "--resume", "--seed", 1).err
    rows = read_table(train_csv)
    assert "training data" in train(*options, "--resume", corpus=write_table(tmp_path / "less.csv", rows[4:])).err
    shuffled = write_table(tmp_path / "shuffled.csv", rows[::-1])
    command = [sys.executable, "-m", "isogloss", "train", shuffled, "-o", tmp_path / "model", "--encoder", checkpoint()]
    command += ["--recipe", small_recipe, *options, "--resume"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": "123"})
    assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("whole", "model")), atol=0, rtol=0)
    again, other = (train(*options, "--resume", *more) for more in ((), ("--seed", 1)))
    assert again.status == 0 and "already finished" in again.err and other.status == 1 and "--init" in other.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--epochs", 1, "--max-minutes", 1], "Give one"),
        (["--max-minutes", 0], "more than 0"),
        (["--layers", 9], "has 3 layers"),
        (["--dev", "gone.csv"], "gone.csv"),
        (["--init", "nobody/nothing"], "Cannot load the model nobody/nothing"),
        (["--public"], "--push-to-hub"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(train, tmp_path, options, message):
    result = train(*options)
    assert result.status == 1 and message in result.err and not (tmp_path / "model").exists()
