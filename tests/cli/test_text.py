"""Written texts, through the commands. What they gain is tested on planted logits, with the tuning."""

import shutil

import pytest
from planted import WORDS

from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.ngram.interpolation import with_texts
from isogloss.decoding.settings import SearchSettings
from isogloss.decoding.tuning import Tuned
from isogloss.hub import DRAFTING_FILE, model_files
from isogloss.inference.own_lm import own_lm


@pytest.fixture
def story(tmp_path):
    (path := tmp_path / "story.txt").write_text(f"{' '.join(WORDS)}, Kobanok.\n")
    return path


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture
def every_text_helps(monkeypatch):
    """The planted model makes no errors, so nothing could help it."""

    def tune(sentences, logits, references, *_, texts, earlier, **__):
        assert len(logits) == len(references) > 0
        lm, used = with_texts(earlier or NgramModel.build(sentences), texts, [])
        return Tuned(lm, SearchSettings(), 0.1, 0.2, used)

    monkeypatch.setattr("isogloss.training.default_decoding.tune_lm", tune)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_train_puts_a_text_in_the_private_ngram_model(run, trained, train_csv, story, tmp_path, every_text_helps):
    result = run("train", train_csv, "--init", trained, "--max-steps", 1, "--text", story, "-o", tmp_path / "new")
    assert result.status == 0 and f"{story} is in it" in result.err
    assert own_lm(tmp_path / "new")[0].holds(" ".join([*WORDS, "kobanok"]))
    assert not any(b"kobanok" in path.read_bytes() for path in model_files(tmp_path / "new").values())


def test_train_refuses_a_text_that_it_cannot_use_before_any_work(run, checkpoint, train_csv, story, tmp_path):
    command = ["train", train_csv, "--encoder", checkpoint(), "--text", story, "-o", tmp_path / "new"]
    assert "Give one of the two" in run(*command, "--greedy").err
    story.write_text("совсем другой язык")
    result = run(*command)
    assert result.status == 1 and "lacks 100% of its letters" in result.err and "Plan" not in result.err


def test_lm_adds_a_text_to_a_model_and_leaves_its_weights(run, model, story, dev_csv, every_text_helps):
    before = files(model)
    assert run("lm", story, "--for", model, "--dev", dev_csv).status == 0
    assert own_lm(model)[0].holds(" ".join([*WORDS, "kobanok"]))
    assert files(model)["model.safetensors"] == before["model.safetensors"]
    assert files(model)[DRAFTING_FILE] != before[DRAFTING_FILE]


def test_lm_leaves_a_model_that_the_text_does_not_help(run, model, story):
    before = files(model)
    assert "left as it is" in run("lm", story, "--for", model).err
    assert files(model) == before


def test_lm_says_what_it_needs(run, model, story, cache):
    assert "Give -o FILE" in run("lm", story).err
    assert "Give --dev" in run("lm", story, "--for", model).err  # This cache has no record of its speech.
