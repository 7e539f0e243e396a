import json

import pytest
from planted import read_table, write_corpus, write_table

import isogloss
from isogloss import IsoglossError
from isogloss.processing.history import History


@pytest.fixture
def quick(checkpoint, quick_recipe):
    return {"encoder": checkpoint("tones"), "recipe": quick_recipe, "max_steps": 6, "keep_unlearned": True}


def test_the_command_and_the_function_give_the_same_weights(run, quick, train_csv, tmp_path):
    options = ("--encoder", quick["encoder"], "--recipe", quick["recipe"], "--max-steps", 6, "--keep-unlearned")
    assert run("train", train_csv, *options, "--seed", 3, "--tune", "adapters", "-o", tmp_path / "command").status == 0
    folder = isogloss.train(train_csv, tmp_path / "function", **quick, seed=3, tune="adapters")
    assert (folder / "model.safetensors").read_bytes() == (tmp_path / "command/model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_step": 3}, "Did you mean max_steps"),
        ({"layers": "many"}, "layers cannot be 'many'"),
        ({"device": "mps"}, "no mps device"),
        ({"arguments": {"seed": 1}}, "itself sets seed"),
    ],
)
def test_a_mistake_is_named(quick, train_csv, tmp_path, options, message):
    with pytest.raises(IsoglossError, match=message):
        isogloss.train(train_csv, tmp_path / "model", **quick | options)
    assert not (tmp_path / "model").exists()


def test_a_tables_own_split_is_followed(quick, train_csv, tmp_path):
    rows = [row | {"split": ("train", "train", "dev", "test")[n % 4]} for n, row in enumerate(read_table(train_csv))]
    folder = isogloss.train(write_table(tmp_path / "split.csv", rows), tmp_path / "model", **quick)
    history = json.loads((folder / "history.json").read_text())
    assert (len(history["trained"]), len(history["held_out"])) == (16, 8)


def test_a_request_sets_the_longest_utterance(trained, train_csv, dev_csv, tmp_path, caplog):
    caplog.set_level("INFO", "isogloss")
    options = {"init": trained, "max_steps": 1, "arguments": {"max_utterance_seconds": 2.5}}
    isogloss.train(train_csv, tmp_path, dev=dev_csv, **options)
    assert "are aligned and cut" in caplog.text


def test_the_card_tells_of_a_local_parent_without_its_path(trained, dev_csv, tmp_path):
    card = (isogloss.train(dev_csv, tmp_path, init=trained, max_steps=1) / "README.md").read_text()
    assert "continues an earlier model" in card and trained.parent.name not in card


def test_an_earlier_dev_set_is_cut_to_its_limit_and_the_rest_is_learned(
    trained, train_csv, dev_csv, tmp_path, monkeypatch
):
    monkeypatch.setattr("isogloss.workflows.train.data.MOST_EARLIER_DEV_SECONDS", 0.1)
    corpora = [train_csv, dev_csv, write_corpus(tmp_path, "new", 4, seed=1234)]
    folder = isogloss.train(corpora, tmp_path / "model", init=trained, max_steps=1, greedy=True)
    before, after = History.load(trained), History.load(folder)
    earlier_dev = before.held_out.keys()
    assert len(earlier_dev & after.held_out.keys()) == 1
    assert earlier_dev - after.held_out.keys() == earlier_dev & after.trained.keys()
