import pytest
from loopback_hub import Repo

from isogloss import IsoglossError, IsoglossTrainer, IsoglossTrainingArguments, pipeline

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
        "pipeline": (pipeline(model, processor).push_to_hub, MODEL | PROCESSOR | {"preprocessor_config.json"}),
        "saving": (on_saving, MODEL),
        "trainer": (with_trainer, MODEL | PROCESSOR | {"README.md"}),
        "checkpoint": (while_training, MODEL | PROCESSOR),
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
    assert run(*command, "team/new", "-o", tmp_path / "model").status == 0
    repo = hub.repos["team/new"]
    assert repo.private and set(repo.files) == MODEL | PROCESSOR | {"README.md", "plan.json"}
    assert b"pipeline('team/new')" in repo.files["README.md"]
    for name, content in repo.files.items():
        (tmp_path / name).write_bytes(content)
    assert pipeline(tmp_path)(dev_csv.parent / "secret-dev-0.wav")["text"]
