"""The model's part: drafting, rounds of learning, and the process that they run in."""

import os
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from elan_files import texts, write_story
from reviewing import SPOKEN, InProcess, confirming, edit_of, heard, learned_from, save, segments_of

from isogloss.errors import IsoglossError
from isogloss.processing.history import History
from isogloss.review import jobs, learner, rounds
from isogloss.review.doubts import alternatives_by_word
from isogloss.review.models import Models
from isogloss.review.segments import State
from isogloss.review.worker import GaveWay, Worker
from isogloss.transcript import Transcript, Word


def finish_work(workspace):
    while workspace.learner.step():
        pass


def fail_to_learn(*arguments):
    raise IsoglossError("The model has not learned.")


@pytest.fixture
def calls(monkeypatch):
    """Puts stand-ins in place of the jobs, and lists what they are asked for. Each model writes its own number."""
    calls = []

    def draft(model, device, clips):
        calls.append(("draft", [clip.start for clip in clips]))
        text = f"model{sum(name != 'draft' for name, _ in calls)}"
        return jobs.Drafted([heard(text, clip.start, clip.end) for clip in clips], [{}] * len(clips), ["ŋ"])

    def learn(rows, output, options):
        calls.append(("revise" if "max_minutes" in options else "learn", [row.text for row in rows]))
        output.mkdir()

    monkeypatch.setattr(jobs, "draft", draft)
    monkeypatch.setattr(jobs, "learn", learn)
    return calls


def test_a_real_model_drafts_and_learns_only_what_was_confirmed(trained, tmp_path, open_folder, monkeypatch):
    monkeypatch.setattr(rounds, "BATCH_SECONDS", 2)
    monkeypatch.setitem(rounds.QUICK_ROUND, "max_steps", 2)
    story = write_story(tmp_path / "field", SPOKEN, [""] * 5)
    weights = (trained / "model.safetensors").read_bytes()
    workspace = open_folder(story.parent, str(trained))
    finish_work(workspace)
    assert texts(story, "tx@A-machine-draft") == SPOKEN
    assert not learned_from(story)

    confirmed = segments_of(workspace)[:2]
    workspace.save([confirming(segment, segment.text) for segment in confirmed[:1]])
    assert not workspace.learner.step()
    workspace.save([confirming(segment, segment.text) for segment in [*confirmed[1:], segments_of(workspace)[2]]])
    finish_work(workspace)
    before, after = History.load(trained), History.load(workspace.models.current)
    (recording,) = after.trained.keys() - before.trained.keys()
    met = [tuple(span) for span in (*after.trained[recording], *after.held_out.get(recording, ()))]
    assert sorted(met) == [segment.span for segment in segments_of(workspace)[:3]]
    assert (trained / "model.safetensors").read_bytes() == weights


def test_drafts_ahead_of_the_person_come_first_and_touched_text_stays(story, open_folder, calls, monkeypatch):
    monkeypatch.setattr(learner, "_NEAR_SECONDS", 0.5)
    workspace = open_folder(story.parent, "given")
    _, first, second, third, fourth = segments_of(workspace)
    save(workspace, confirming(first, "oka bon"))
    save(workspace, edit_of([fourth], [replace(fourth, text="an o", state=State.UNFINISHED)]))
    workspace.learner.position = "story.eaf", third.start
    workspace.learner.ask_to_learn()
    finish_work(workspace)
    rows = ["ab ko", "oka bon", "", "", ""]
    assert calls == [("learn", rows), ("draft", [third.start]), ("draft", [second.start])]
    assert texts(story, "tx@A-machine-draft") == ["oka bon", "model1", "model1", "an o"]
    assert workspace.overview()["letters"] == ["ŋ"]


def test_speech_that_must_be_encoded_is_drafted_a_little_at_a_time(story, open_folder, calls, monkeypatch):
    monkeypatch.setattr(learner, "_LEAST_JOB_SPEECH", 0.1)
    finish_work(open_folder(story.parent, "given"))
    assert [len(starts) for _, starts in calls] == [1, 1, 1, 1]


def test_a_first_model_is_trained_only_when_asked_for(workspace, story, calls, monkeypatch):
    monkeypatch.setattr(rounds, "BATCH_SECONDS", 0.1)
    save(workspace, confirming(segments_of(workspace)[1], "oka bon"))
    assert not workspace.learner.step()
    workspace.learner.ask_to_learn()
    finish_work(workspace)
    assert texts(story, "tx@A-machine-draft") == ["oka bon", "model1", "model1", "model1"]


@pytest.fixture
def after_a_batch(story, open_folder, calls, monkeypatch):
    """A workspace whose first draft has been confirmed and learned, which has made a long round due."""
    monkeypatch.setattr(rounds, "BATCH_SECONDS", 0.1)
    monkeypatch.setattr(rounds, "LONG_ROUND_SECONDS", 0.1)
    workspace = open_folder(story.parent, "given")
    save(workspace, confirming(segments_of(workspace)[1], "oka bon"))
    workspace.learner.step()
    return workspace


def names_of(calls):
    return [name for name, _ in calls]


def test_drafts_are_renewed_between_rounds_however_fast_the_person_is(after_a_batch, calls):
    save(after_a_batch, confirming(segments_of(after_a_batch)[2], "ko an ab"))
    after_a_batch.learner.step()
    after_a_batch.learner.step()
    assert names_of(calls) == ["learn", "draft", "learn"]


def test_one_long_round_follows_once_the_next_drafts_are_renewed(after_a_batch, story, calls):
    finish_work(after_a_batch)
    assert names_of(calls) == ["learn", "draft", "revise", "draft"]
    assert texts(story, "tx@A-machine-draft") == ["oka bon", "model2", "model2", "model2"]


def test_a_long_round_waits_until_it_could_end_before_the_next_batch(after_a_batch, calls, monkeypatch):
    monkeypatch.setattr(rounds, "BATCH_SECONDS", 60)
    monkeypatch.setattr(rounds, "time", SimpleNamespace(monotonic=lambda: now))
    now = 0.0
    after_a_batch.learner.schedule.note_batch()
    save(after_a_batch, confirming(segments_of(after_a_batch)[2], "ko an ab"))
    finish_work(after_a_batch)
    assert "revise" not in names_of(calls)
    now = 60.0
    finish_work(after_a_batch)
    assert ("revise", ["ab ko", "oka bon", "", ""]) in calls


def test_a_long_round_gives_way_to_a_batch_and_is_taken_later(after_a_batch, calls, monkeypatch):
    def run_until_a_batch(self, job, *arguments, unless):
        assert not unless()
        save(after_a_batch, confirming(segments_of(after_a_batch)[2], "ko an ab"))
        assert unless()
        raise GaveWay

    after_a_batch.learner.step()
    with monkeypatch.context() as patch:
        patch.setattr(InProcess, "run", run_until_a_batch)
        after_a_batch.learner.step()
    assert not after_a_batch.overview()["model"]["problem"]
    finish_work(after_a_batch)
    assert names_of(calls) == ["learn", "draft", "learn", "draft", "revise", "draft"]


def test_a_long_round_that_fails_is_reported_and_not_repeated(after_a_batch, monkeypatch):
    after_a_batch.learner.step()
    monkeypatch.setattr(jobs, "learn", fail_to_learn)
    with pytest.raises(IsoglossError):
        after_a_batch.learner.step()
    assert after_a_batch.overview()["model"]["problem"] == "The model has not learned."
    assert not after_a_batch.learner.step()


def test_only_a_model_that_has_learned_little_takes_bold_rounds():
    stock, young, old = map(rounds.recipe_for, (0, 300, 7200))
    assert stock == old and "learning_rate" not in old
    assert young["arguments"]["averaged_checkpoints"] == 2


def test_a_failed_round_is_reported_and_the_old_model_goes_on(story, open_folder, calls, monkeypatch):
    monkeypatch.setattr(jobs, "learn", fail_to_learn)
    monkeypatch.setattr(learner, "_RETRY_SECONDS", 0)
    workspace = open_folder(story.parent, "given")
    workspace.learner.ask_to_learn()
    threading.Thread(target=workspace.learner.run, daemon=True).start()
    deadline = time.monotonic() + 30
    while segments_of(workspace)[-1].text != "model0" and time.monotonic() < deadline:
        time.sleep(0.01)
    assert segments_of(workspace)[-1].text == "model0"
    assert workspace.overview()["model"]["problem"] == "The model has not learned."


def test_a_review_goes_on_with_its_own_model_unless_given_another(tmp_path, monkeypatch):
    models = Models(tmp_path, "owner/given")
    models.next.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(Models, "_move_in", lambda self: None)  # as if it were killed just then
        models.adopt_next()
    assert Models(tmp_path, "owner/given").current == Models(tmp_path, None).current == str(tmp_path / "model")
    assert (tmp_path / "model").is_dir()
    assert Models(tmp_path, "owner/other").current == "owner/other"


def test_alternatives_are_those_that_can_replace_one_word():
    def transcript(*words, alternatives=()):
        return Transcript("", tuple(Word(*word, 1.0) for word in words), alternatives=alternatives)

    others = (
        transcript(("oka", 0, 1), ("bun", 1, 2)),
        transcript(("okabon", 0, 2)),
        transcript(("o", 0, 0.3), ("ka", 0.4, 1), ("bun", 1, 2)),
    )
    best = transcript(("oka", 0, 1), ("bon", 1, 2), alternatives=others)
    assert alternatives_by_word(best) == {"oka": ["o ka"], "bon": ["bun"]}
    styled = (best.words[0]._replace(written="Oka"), best.words[1]._replace(written="bon."))
    assert alternatives_by_word(Transcript("", styled, alternatives=others)) == {"Oka": ["O ka"], "bon": ["bun"]}


def test_the_worker_shows_progress_and_outlives_its_process(tmp_path):
    worker = Worker(tmp_path / "log.txt")
    try:
        first = worker.run(os.getpid)
        worker.run(exec, "from isogloss.progress import progress_bar; progress_bar('Training', 4, initial=1).close()")
        assert worker.progress() == ("Training", 25)
        with pytest.raises(IsoglossError, match="process stopped"):
            worker.run(os._exit, 1)
        assert worker.run(os.getpid) not in (first, os.getpid())
        assert worker.progress() is None
        with pytest.raises(GaveWay):
            worker.run(time.sleep, 600, unless=lambda: True)
        assert worker.run(abs, -1, unless=lambda: False) == 1
    finally:
        worker.close()
