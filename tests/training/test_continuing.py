"""A model that is trained further keeps what it knows."""

import json
import shutil

import pytest
from planted import read_table, speak, write_corpus, write_table, write_wav
from safetensors.torch import load_file
from transformers import TrainerCallback

import isogloss
from isogloss import IsoglossError, IsoglossTrainer, IsoglossTrainingArguments, load_corpus, pipeline
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.inference.own_lm import own_lm, save_default_lm
from isogloss.processing.history import History
from isogloss.training.replay import recall, remember
from isogloss.training.subsets import take_seconds


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """Corrections that have only two of the letters, so that learning them alone forgets the rest."""
    return write_corpus(tmp_path_factory.mktemp("narrow"), "narrow", 12, seed=7, words=["ab", "ba", "aab"])


@pytest.fixture(autouse=True)
def _info(caplog):
    caplog.set_level("INFO", "isogloss")


def cer(run, folder, table):
    return json.loads(run("evaluate", folder, table, "--json", "--greedy").out)["cer"]


def further(trained, table, folder, **options):
    """The dev set is of the corrections' kind, so that choosing the best weights hides no forgetting."""
    rough = {"max_steps": 120, "learning_rate": 8e-3, "speeds": [1], "greedy": True, "dev": None}
    return isogloss.train(table, folder, init=trained, **rough | options, arguments={"load_best_model_at_end": False})


def test_with_forget_the_corrections_alone_do_harm(run, trained, narrow, dev_csv, tmp_path):
    assert cer(run, further(trained, narrow, tmp_path, forget=True), dev_csv) > 0.15


def test_the_earlier_speech_is_replayed(run, trained, narrow, dev_csv, tmp_path):
    folder = further(trained, narrow, tmp_path)
    assert json.loads((folder / "plan.json").read_text())["replay_minutes"] > 1
    assert cer(run, folder, dev_csv) < 0.05


def test_without_that_speech_the_model_stays_near_its_start(run, trained, narrow, dev_csv, tmp_path, cache, caplog):
    folder = further(trained, narrow, tmp_path / "model")
    assert "cannot be found here" in caplog.text
    assert cer(run, folder, dev_csv) < 0.05
    # What is lost stays lost in the next round, though this round's rows are on record.
    assert recall(History.load(folder), [], ["qaa"]).lost_seconds == pytest.approx(
        History.load(trained).trained_seconds
    )


def test_a_new_letter_is_learned_without_the_earlier_speech(run, trained, train_csv, tmp_path, cache):
    rows = read_table(train_csv)[:12]
    for number, row in enumerate(rows):
        row["audio"] = write_wav(tmp_path / f"{number}.wav", speak(row["text"], 99))
        row["text"] = row["text"].replace("k", "q")
    table = write_table(tmp_path / "respelled.csv", rows)
    assert cer(run, further(trained, table, tmp_path / "model"), table) < 0.05 < cer(run, trained, table)


def test_the_starting_weights_are_kept_if_they_are_the_best(trained, narrow, tmp_path, caplog):
    folder = isogloss.train(narrow, tmp_path, init=trained, max_steps=6, learning_rate=1.0, greedy=True)
    before, after = (load_file(path / "model.safetensors") for path in (trained, folder))
    assert after["lm_head.weight"].equal(before["lm_head.weight"])
    assert "0.0% for the starting model, and 0.0% now" in caplog.text
    assert "too small to tell" in caplog.text


def test_an_average_with_the_starting_weights_is_kept_unless_it_does_harm(trained, narrow, tmp_path):
    def head_after(learning_rate):
        arguments = {"averaged_checkpoints": 2, "save_steps": 6, "learning_rate": learning_rate}
        folder = isogloss.train(
            narrow, tmp_path / str(learning_rate), init=trained, max_steps=6, greedy=True, arguments=arguments
        )
        return load_file(folder / "model.safetensors")["lm_head.weight"]

    start = load_file(trained / "model.safetensors")["lm_head.weight"]
    assert not head_after(1e-4).equal(start)
    assert head_after(1.0).equal(start)


def test_a_round_with_no_dev_set_has_nothing_to_average(trained, narrow, tmp_path, cache, caplog):
    table = write_table(tmp_path / "one.csv", read_table(narrow)[:1])
    options = {"max_steps": 2, "greedy": True, "arguments": {"averaged_checkpoints": 2}}
    folder = isogloss.train(table, tmp_path / "model", init=trained, **options)
    assert "keeps its last weights" in caplog.text
    assert json.loads((folder / "plan.json").read_text())["dev"] is None


def test_the_first_phases_best_is_kept_if_the_second_does_harm(checkpoint, train_csv, dev_csv, quick_recipe, tmp_path):
    options = {"encoder": checkpoint("tones"), "recipe": quick_recipe, "tune": "full", "head_share": 0.98}
    isogloss.train(train_csv, tmp_path, dev=dev_csv, **options, max_steps=300, encoder_learning_rate=5.0, greedy=True)
    assert History.load(tmp_path).curve[-1]["cer"] > 0.5
    assert json.loads((tmp_path / "plan.json").read_text())["dev"]["cer"] < 0.1


def test_the_n_gram_model_keeps_its_earlier_words(trained, narrow, tmp_path, cache):
    start = shutil.copytree(trained, tmp_path / "start")
    save_default_lm(start, NgramModel.build(["bon nakk", "nakk ko"] * 5), SearchSettings(lm_weight=0.25))
    lm, settings = own_lm(isogloss.train(narrow, tmp_path / "model", init=start, max_steps=2))
    assert {"nakk", "aab"} <= set(lm.vocabulary)
    assert settings.lm_weight == 0.25


def test_the_trainer_replays_and_scores_the_start_too(trained, narrow, tmp_path, caplog):
    asr = pipeline(trained)
    args = IsoglossTrainingArguments(tmp_path, max_steps=2, speeds=[1.0])
    trainer = IsoglossTrainer(asr.model, args, train_dataset=narrow, processing_class=asr.processor)
    trainer.train()
    assert len(trainer.get_train_dataloader().dataset) > 100
    assert "for the starting model" in caplog.text


def test_a_model_of_another_language_is_not_replayed(trained, donor_csv, tmp_path):
    folder = isogloss.train(donor_csv, tmp_path, init=trained, max_steps=1, greedy=True, keep_unlearned=True)
    assert json.loads((folder / "plan.json").read_text())["replay_minutes"] == 0


def test_a_corrected_row_replaces_its_earlier_text_and_a_changed_recording_is_not_replayed(tmp_path, cache):
    rows = [{"audio": write_wav(tmp_path / f"{n}.wav", speak("ab", n)), "text": "ab"} for n in range(3)]
    corpus = load_corpus(write_table(tmp_path / "first.csv", rows)).add_column("duration", [0.44] * 3)
    spans = {"any": [[0, 1]]}
    history = History(spans, record=remember(corpus, [], recall(History(), [], []), None))
    write_wav(rows[1]["audio"], speak("ko"))
    earlier = recall(history, [corpus.select([0])], [])
    assert [row["audio"] for row in earlier.train] == [str(rows[2]["audio"])]
    assert earlier.lost_seconds == 0.44


def test_the_record_is_for_its_owner_alone(narrow, cache):
    corpus = load_corpus(narrow).add_column("duration", [1.0] * len(read_table(narrow)))
    remember(take_seconds(corpus, 2), [], recall(History(), [], []), None)
    assert (cache.parent / "corpora").stat().st_mode & 0o077 == 0


def test_of_a_corpus_that_is_given_again_only_the_changes_are_new(trained, train_csv, narrow, tmp_path):
    table = write_table(tmp_path / "all.csv", [*read_table(train_csv), *read_table(narrow)])
    folder = isogloss.train(table, tmp_path / "model", init=trained, max_steps=1, greedy=True)
    plan = json.loads((folder / "plan.json").read_text())
    assert plan["speech_minutes"] < 0.3 and plan["replay_minutes"] > 4
    before, after = (recall(History.load(model), [], []) for model in (trained, folder))
    assert len(after.train) + len(after.dev) == len(before.train) + len(before.dev) + 12


def test_rows_that_the_model_cannot_recognise_stop_the_run(trained, narrow, tmp_path):
    translated = write_table(tmp_path / "wrong.csv", [row | {"text": "xyz zyx"} for row in read_table(narrow)])
    with pytest.raises(IsoglossError, match="--forget"):
        isogloss.train(translated, tmp_path / "model", init=trained, max_steps=1)
    assert not (tmp_path / "model/model.safetensors").exists()


def test_a_row_that_is_taken_back_is_not_replayed_but_another_voice_is(tmp_path, cache):
    audio = str(write_wav(tmp_path / "talk.wav", speak("ab ko ab ko ab ko ab ko")))

    def segments(*rows):
        cells = [dict(zip(("start", "end", "speaker", "text"), row, strict=True), audio=audio) for row in rows]
        durations = [cell["end"] - cell["start"] for cell in cells]
        return load_corpus(write_table(tmp_path / "rows.csv", cells)).add_column("duration", durations)

    first = segments((0, 0.5, "A", "ab"), (0.5, 1, "A", "ko"), (1, 2, "A", "ab ko"))
    history = History({"any": [[0, 1]]}, record=remember(first, [], recall(History(), [], []), None))
    loaded = segments((0, 0.5, "A", "xxx"), (1.2, 1.5, "B", "ko"))
    assert {row["text"] for row in recall(history, [loaded.select([1])], [], loaded).train} == {"ko", "ab ko"}


def test_a_continued_run_resumes_after_an_interrupt(trained, narrow, tmp_path):
    class Interrupt(TrainerCallback):
        def on_save(self, *_, **__):
            trainer.remove_callback(self)
            raise KeyboardInterrupt

    asr = pipeline(trained)
    args = IsoglossTrainingArguments(tmp_path, max_steps=4, save_steps=2, speeds=[1.0])
    trainer = IsoglossTrainer(asr.model, args, None, narrow, None, asr.processor, callbacks=[Interrupt()])
    with pytest.raises(KeyboardInterrupt):
        trainer.train()
    assert trainer.train(resume_from_checkpoint=True).global_step == 4
    assert len(trainer.get_train_dataloader().dataset) > 100
