import shutil

import numpy as np
import pytest
import transformers as tf
from loopback_hub import Repo

from isogloss import (
    IsoglossCollator,
    IsoglossError,
    IsoglossTrainer,
    IsoglossTrainingArguments,
    PronunciationMatrix,
    pipeline,
)
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.inference.own_lm import save_default_lm
from isogloss.processing.normalizer import Normalizer

MODEL = {"config.json", "model.safetensors", "auto_isogloss.py"}
PROCESSOR = {"alphabet.json", "processor_config.json", "tokenizer_config.json", "auto_isogloss.py"}


@pytest.fixture
def pushers(new_model, train_csv, tmp_path):
    """Each way of pushing, as a function of the repository and of `private`."""
    model, processor = new_model()
    (tmp_path / "field-notes.txt").write_text("private")

    def with_trainer(repo_id, **options):
        args = IsoglossTrainingArguments(str(tmp_path), hub_model_id=repo_id)
        IsoglossTrainer(model, args, processing_class=processor).push_to_hub(**options)

    def while_training(repo_id, private=None):
        args = IsoglossTrainingArguments(
            str(tmp_path), hub_model_id=repo_id, push_to_hub=True, hub_private_repo=private,
            hub_strategy="all_checkpoints", max_steps=1, speeds=[1.0],
        )  # fmt: skip
        IsoglossTrainer(model, args, train_dataset=train_csv, processing_class=processor).train()

    def on_saving(repo_id, **options):
        model.save_pretrained(tmp_path, push_to_hub=True, repo_id=repo_id, **options)

    return {
        "model": (model.push_to_hub, MODEL),
        "processor": (processor.push_to_hub, PROCESSOR),
        "pipeline": (pipeline(model, processor).push_to_hub, MODEL | PROCESSOR),
        "saving": (on_saving, MODEL),
        "trainer": (with_trainer, MODEL | PROCESSOR | {"README.md"}),
        "checkpoint": (while_training, MODEL | PROCESSOR | {"history.json"}),
    }


@pytest.mark.parametrize("way", ["model", "processor", "pipeline", "saving", "trainer", "checkpoint"])
def test_a_push_is_private_and_holds_listed_files_only(hub, pushers, way):
    push, files = pushers[way]
    push("team/new")
    assert hub.repos["team/new"].private and set(hub.repos["team/new"].files) == files
    hub.repos["team/open"] = Repo(private=False)
    with pytest.raises(IsoglossError, match="public repository"):
        push("team/open")
    assert not hub.repos["team/open"].files
    push("team/open", private=False)
    assert set(hub.repos["team/open"].files) == files


def test_train_pushes_a_model_that_works_without_its_n_grams(hub, run, trained, train_csv, dev_csv, tmp_path):
    command = ["train", train_csv, "--dev", dev_csv, "--init", trained, "--max-steps", 1, "--push-to-hub"]
    hub.repos["team/open"] = Repo(private=False)
    refused = run(*command, "team/open", "-o", tmp_path / "refused")
    assert refused.status == 1 and "--public" in refused.err and not (tmp_path / "refused").exists()
    assert run(*command, "team/open", "--public", "-o", tmp_path / "open").status == 0 and hub.repos["team/open"].files
    assert run(*command, "team/new", "-o", tmp_path / "model").status == 0
    repo = hub.repos["team/new"]
    of_the_run = {"README.md", "plan.json", "history.json", "isogloss-drafting.json"}
    assert repo.private and set(repo.files) == MODEL | PROCESSOR | of_the_run
    assert b"pipeline('team/new')" in repo.files["README.md"]
    assert pipeline("team/new")(dev_csv.parent / "secret-dev-0.wav")["text"]


@pytest.fixture
def with_lm(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    save_default_lm(folder, NgramModel.build(["ab taboo"] * 9), SearchSettings())
    return folder


def leaks(repo):
    return [name for name, content in repo.files.items() if b"taboo" in content or b"secret" in content]


def test_push_sends_the_n_gram_model_only_if_asked(hub, run, with_lm):
    (with_lm / "notes.txt").write_text("secret")
    result = run("push", with_lm, "team/new")
    repo = hub.repos["team/new"]
    assert result.status == 0 and "--include-lm" in result.err and repo.private and not leaks(repo)
    assert pipeline("team/new").describe_decoding() == "greedy" and b"pipeline('team/new')" in repo.files["README.md"]
    assert run("push", with_lm, "team/new", "--include-lm").status == 0
    assert leaks(repo) == ["_lm.arpa"] and "gram" in pipeline("team/new").describe_decoding()
    pipeline(with_lm).push_to_hub("team/new")  # The earlier n-gram model goes with the earlier weights.
    assert not leaks(repo) and pipeline("team/new").describe_decoding() == "greedy"
    pipeline(with_lm).push_to_hub("team/new", include_lm=True)
    assert leaks(repo) == ["_lm.arpa"]
    assert run("push", with_lm, "team/open", "--public").status == 0 and not hub.repos["team/open"].private


def test_a_plain_trainer_leaves_the_n_gram_model_behind(hub, with_lm):
    asr = pipeline(with_lm)
    args = tf.TrainingArguments(str(with_lm), hub_model_id="team/plain")
    tf.Trainer(asr.model, args, IsoglossCollator(asr.processor), processing_class=asr.processor).push_to_hub()
    assert "model.safetensors" in hub.repos["team/plain"].files and not leaks(hub.repos["team/plain"])


def test_push_takes_a_matrix_and_refuses_other_folders(hub, run, tmp_path):
    (tmp_path / "README.md").write_text("secret")
    assert "holds no isogloss model" in run("push", tmp_path, "team/new").err and not hub.repos
    PronunciationMatrix(("a", "b"), 2 - np.eye(2), np.array([5, 5]), Normalizer()).save_pretrained(tmp_path)
    assert run("push", tmp_path, "team/new").status == 0 and not leaks(hub.repos["team/new"])
    assert PronunciationMatrix.from_pretrained("team/new").nearest("a") == [("b", 2)]


def test_a_loaded_models_push_takes_its_processor_along(hub, trained):
    pipeline(trained).model.push_to_hub("team/alone")
    assert pipeline("team/alone").processor.alphabet == pipeline(trained).processor.alphabet


def test_a_card_that_the_hub_rejects_gives_a_message(hub, run, with_lm):
    (with_lm / "README.md").write_text("---\nlicense: unheard-of\n---\n")
    result = run("push", with_lm, "team/new")
    assert result.status == 1
    assert "does not accept the model card" in result.err
    assert not hub.repos["team/new"].files


def test_a_users_own_history_and_plan_are_not_pushed(run, trained, hub, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    for name in ("plan.json", "history.json"):
        (folder / name).write_text('{"monday": "record the elders"}')
    assert run("push", folder, "team/model").status == 0
    assert not {"plan.json", "history.json"} & set(hub.repos["team/model"].files)
