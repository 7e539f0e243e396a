"""A timed run keeps its donors and sources only if the dev set is no worse for them."""

import json

import pytest
from planted import RANDOM_WORDS, read_table, write_corpus, write_table

import isogloss
from isogloss.workflows.train import planner, spare_time


@pytest.fixture
def train(checkpoint, quick_recipe, dev_csv, tmp_path, monkeypatch, caplog):
    """Returns the saved config and plan. The epochs are few, so no clock ends a run."""
    monkeypatch.setattr(planner, "_MOST_EPOCHS", 12)
    monkeypatch.setattr(spare_time, "_ADDED_EPOCHS", [2])
    caplog.set_level("INFO", "isogloss")

    def train(*corpora, **options):
        start = {} if "fuse" in options else {"encoder": checkpoint("tones"), "layers": 1, "tune": "head"}
        same = {"recipe": quick_recipe, "dev": dev_csv, "greedy": True}
        folder = isogloss.train(corpora, tmp_path / "model", **start | same | options)
        assert not (folder / ".isogloss-run").exists()
        return [json.loads((folder / name).read_text()) for name in ("config.json", "plan.json")]

    return train


@pytest.fixture
def misleading_csv(tmp_path):
    """A language that sounds like the target, and spells each sound with another of its letters."""
    table = write_corpus(tmp_path, "misleading", 64, seed=5, words=RANDOM_WORDS, language="qac")
    swapped = str.maketrans("abkon", "bkona")
    return write_table(table, [row | {"text": row["text"].translate(swapped)} for row in read_table(table)])


def test_a_donor_that_hurts_is_dropped(train, train_csv, misleading_csv, caplog):
    config, plan = train(train_csv, misleading_csv, conditioning="none", donor_weight=3)
    compared = plan["dev_cer_by_other_languages"]
    assert config["languages"] == ["qaa"] and "--keep-donors" in caplog.text
    assert plan["dev"]["cer"] == compared["without"] < 0.1 < (compared["with"] or 1)


def test_a_donor_that_does_no_harm_is_kept(train, train_csv, donor_csv, monkeypatch):
    monkeypatch.setattr(planner, "_MOST_EPOCHS", 8)  # With the donor, that is twice the steps.
    config, plan = train(train_csv, donor_csv, keep_unlearned=True)
    compared = plan["dev_cer_by_other_languages"]
    assert config["languages"] == ["qaa", "qab"]
    assert plan["dev"]["cer"] == compared["with"] <= compared["without"]


def test_a_source_that_hurts_is_dropped(train, train_csv, new_model, tmp_path):
    model, processor = new_model("tones", 1, tune="adapters", context_kernel=3)
    model.encoder.layers[0].adapters.at(0).up_bias.data[0, 0] = 1e6  # It drowns the speech.
    for part in (model, processor):
        part.save_pretrained(tmp_path / "source")
    config, plan = train(train_csv, fuse=[tmp_path / "source"])
    assert not config["adapter_sources"] and plan["dev"]["cer"] < 0.1


@pytest.mark.parametrize("reason", ["keep_donors", "epochs", "dev", "max_minutes"])
def test_some_runs_train_just_what_they_are_given(train, train_csv, dev_csv, donor_csv, monkeypatch, reason):
    monkeypatch.setattr(planner, "_MOST_EPOCHS", 1)
    options = {"keep_donors": True, "epochs": 1, "dev": [dev_csv, donor_csv], "max_minutes": 0.001}
    config, plan = train(train_csv, donor_csv, keep_unlearned=True, **{reason: options[reason]})
    assert config["languages"] == ["qaa", "qab"] and "dev_cer_by_other_languages" not in plan
