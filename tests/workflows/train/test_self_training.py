"""Learning from untranscribed speech. Its speakers have an accent: they say k at pitches that no transcript has."""

import json

import pytest
from planted import TONES, noise, quiet, read_table, write_corpus, write_table, write_wav

import isogloss
from isogloss.processing.history import History
from isogloss.workflows.train import planner, self_training

PITCHES_OF_K = (1610, 1620, 1640, 1850)


@pytest.fixture(scope="module")
def accented(tmp_path_factory):
    """A dev set, and a table without text."""
    folder = tmp_path_factory.mktemp("accented")
    rows = []
    for pitch in PITCHES_OF_K:
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(TONES, "k", pitch)
            rows += read_table(write_corpus(folder, str(pitch), 12, seed=pitch))
    sound = [{"audio": row["audio"]} for place, row in enumerate(rows) if place % 4]
    return write_table(folder / "dev.csv", rows[::4]), write_table(folder / "sound.csv", sound)


@pytest.fixture
def train(checkpoint, quick_recipe, train_csv, accented, tmp_path, monkeypatch):
    """Returns the saved plan. There is one round, unless a test asks for more."""
    monkeypatch.setattr(self_training, "_ROUNDS", 1)

    def train(corpus=train_csv, **options):
        usual = {"encoder": checkpoint("tones"), "layers": 1, "recipe": quick_recipe, "epochs": 14}
        usual |= {"dev": accented[0], "untranscribed": accented[1]}
        folder = isogloss.train(corpus, tmp_path / "model", **usual | options)
        return json.loads((folder / "plan.json").read_text())

    return train


def test_the_network_learns_what_the_ngram_model_corrects(train, train_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(self_training, "_ROUNDS", 2)
    plan = train()
    first, second = plan["self_training"]
    assert second["dev_cer_before"] == first["dev_cer"]
    assert first["kept"] and plan["dev"]["cer"] < 0.7 * first["dev_cer_before"]
    card = (tmp_path / "model" / "README.md").read_text()
    assert "minutes of machine-labelled speech" in card and "| Peak learning rate | 0.008 |" in card
    history = History.load(tmp_path / "model")
    assert len(history.trained) == len(read_table(train_csv)) and len(history.machine_labelled) > 20


def test_silence_and_noise_leave_the_model_as_it_was(train, tmp_path):
    files = [write_wav(tmp_path / "quiet.wav", quiet(25)), write_wav(tmp_path / "noise.wav", noise(25))]
    plan = train(untranscribed=files, greedy=True)
    assert not plan["self_training"]
    assert "machine-labelled" not in (tmp_path / "model" / "README.md").read_text()
    assert isogloss.pipeline(tmp_path / "model").describe_decoding() == "greedy"


def test_a_round_that_does_not_help_is_undone(train, dev_csv, tmp_path):
    plan = train(dev=dev_csv, tune="lora")
    (only,) = plan["self_training"]
    assert not only["kept"] and plan["dev"]["cer"] == only["dev_cer_before"]
    assert not History.load(tmp_path / "model").machine_labelled


def test_a_stopped_run_resumes_with_the_same_labels(train, monkeypatch):
    learn, outcomes = self_training.SelfTraining._learn, []

    def stopped(*arguments):
        outcomes.append(learn(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(self_training.SelfTraining, "_learn", stopped)
        train()
    monkeypatch.setattr(self_training, "Labeller", None)
    assert outcomes[0].items() <= train(resume=True)["self_training"][0].items()


def test_a_timed_run_with_a_donor_keeps_time_for_it(train, train_csv, donor_csv, monkeypatch):
    monkeypatch.setattr(planner, "_MOST_EPOCHS", 10)
    plan = train([train_csv, donor_csv], epochs=None, tune="head", keep_donors=True)
    assert plan["max_minutes"] * (1 - plan["self_training_share"]) == pytest.approx(10, abs=0.1)
    assert plan["self_training"][0]["heard_minutes"] > 0.5


def test_a_joint_model_learns_from_speech_without_dialects(train, dialects_csv, monkeypatch):
    losses, step = [], isogloss.IsoglossTrainer.training_step

    def watched(trainer, model, inputs, *arguments):
        loss = step(trainer, model, inputs, *arguments)
        if (inputs["dialect_ids"] < 0).all():
            losses.append(loss)
        return loss

    monkeypatch.setattr(isogloss.IsoglossTrainer, "training_step", watched)
    small = dict.fromkeys(("conformer_feed_forward", "decoder_feed_forward", "feedback_feed_forward"), 32)
    small |= {"projection_size": 16, "dialect_size": 16, "conformer_layers": 1, "context_layers": 1, "search": "ctc"}
    train(dialects_csv, model="joint", config=small, epochs=5)
    assert losses and all(loss.isfinite() for loss in losses)
