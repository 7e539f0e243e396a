"""Segments, speakers, style and search, from the command line and the pipeline."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pympi
import pytest
from elan_files import retype, texts
from planted import RATE, quiet, read_table, speak, write_table, write_wav
from scipy.signal import lfilter

from isogloss import IsoglossError, load_corpus, pipeline
from isogloss.decoding.confidence import Calibration
from isogloss.inference.drafting.habits import Habits
from isogloss.inference.recognizer import Recognizer
from isogloss.training.habits import learn_habits

SPOKEN = ["ab ko bon an", "bon nakk oka ab", "an oka ko bon", "ko ab an nakk"] * 2
WRITTEN = [text.replace("oka", "Oka") for text in (f"{text.capitalize()}." for text in SPOKEN)]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Two speakers take turns. The second has a hum under the voice."""
    parts = []
    for turn, text in enumerate(SPOKEN):
        hum = lfilter([1], [1, -0.99], quiet(len(speak(text)) / RATE, turn))
        parts += [speak(text, turn) + hum * (turn % 2), quiet(1.2)]
    return write_wav(tmp_path_factory.mktemp("story") / "story.wav", np.concatenate(parts))


@pytest.fixture(scope="module")
def styled(trained, train_csv, tmp_path_factory):
    """The trained model, as if its corpus had capitals and full stops, and no named speakers."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("styled") / "model")
    rows = [
        row | {"text": f"{row['text'].capitalize()}.".replace("oka", "Oka"), "speaker": "speaker-1"}
        for row in read_table(train_csv)
    ]
    learned = learn_habits(pipeline(folder), [load_corpus(write_table(folder.parent / "written.csv", rows))], [])
    replace(Habits.load(folder), styles=learned.styles, voices=learned.voices).save(folder)
    return folder


@pytest.fixture
def results(run, styled, story, tmp_path):
    formats = [f"--format={name}" for name in ("txt", "jsonl", "srt", "eaf", "html")]
    assert run("transcribe", styled, story, "--speakers", 2, *formats, "-o", tmp_path).status == 0
    return tmp_path


def test_training_learns_confidence_utterances_and_voices(trained):
    habits = Habits.load(trained)
    assert habits.calibrations[0]["sound"].mean > 0.9
    assert 1 <= habits.utterances[0].seconds < 2
    assert list(habits.voices.means) == ["Consultant-X"]
    assert not habits.styles


def test_a_continued_model_keeps_the_style_and_voices_that_its_new_rows_lack(trained, styled, dev_csv):
    rows = load_corpus(dev_csv).remove_columns("speaker")
    assert learn_habits(pipeline(trained), [rows], [], parent=str(styled)).styles == Habits.load(styled).styles
    assert learn_habits(pipeline(trained), [rows], [], parent=str(trained)).voices == Habits.load(trained).voices


def test_every_format_has_the_utterances(results):
    result = json.loads((results / "story.jsonl").read_text())
    assert (result["text"], result["written"]) == (" ".join(SPOKEN), " ".join(WRITTEN))
    assert [(one["text"], one["written"]) for one in result["segments"]] == list(zip(SPOKEN, WRITTEN, strict=True))
    assert [one["speaker"] for one in result["segments"]] == ["speaker-1", "speaker-2"] * 4
    assert result["words"][4]["speaker"] == "speaker-2"
    assert (results / "story.txt").read_text() == result["text"] + "\n"
    assert (results / "story.srt").read_text().splitlines()[2::4] == WRITTEN
    assert texts(results / "story.eaf", "phrases@speaker-2-machine-draft") == WRITTEN[1::2]
    assert f"<small>0:02</small> <b>speaker-2</b><br>{WRITTEN[1]}</p>" in (results / "story.html").read_text()


def test_a_speakers_tier_is_read_back_and_drafted_again(run, results, styled, story):
    draft, tier = results / "story.eaf", "phrases@speaker-2-machine-draft"
    retype(draft, tier, 0, "Bon nak.")
    assert [(row["text"], row["speaker"]) for row in load_corpus(draft)] == [("Bon nak.", "speaker-2")]
    assert run("transcribe", styled, story, "--format=eaf", "-o", results, "--overwrite").status == 0
    assert texts(draft, tier) == ["Bon nak.", *WRITTEN[3::2]]
    assert pympi.Eaf(str(draft)).get_parameters_for_tier("words@speaker-2")["PARENT_REF"] == tier


@pytest.mark.parametrize("name", ["story.srt", "story.jsonl"])
def test_written_drafts_are_not_taken_for_a_persons_text(results, story, name):
    shutil.copy(story, results)
    assert all(load_corpus(results / name, keep_drafts=True)["draft"])


def test_rows_of_one_recording_share_its_speakers(styled, story):
    asr = pipeline(styled)
    rows = [{"audio": story, "start": one["start"], "end": one["end"]} for one in asr(story)["segments"]]
    assert [row["segments"][0]["speaker"] for row in asr(rows, speakers=2)] == ["speaker-1", "speaker-2"] * 4


def test_longer_segments_have_the_same_sentences(styled, story):
    result = pipeline(styled)(story, segment_seconds=11)
    assert [one["written"] for one in result["segments"]] == [" ".join(WRITTEN[:4])] * 2


def test_a_model_without_habits_still_drafts(trained, story, tmp_path):
    Habits().save(shutil.copytree(trained, tmp_path / "model"))
    result = pipeline(tmp_path / "model")(story, speakers="auto")
    assert [one["written"] for one in result["segments"]] == SPOKEN
    assert [one["speaker"] for one in result["segments"]] == ["speaker-1", "speaker-2"] * 4


def test_speech_that_the_model_doubts_more_than_its_dev_set_is_reported(trained, story, tmp_path, caplog):
    assert "unfamiliar" not in pipeline(trained)(story)
    doubting = Calibration(Calibration.usual("sound").weights | {"constant": -4}, mean=0.9)
    Habits({0: {"sound": doubting}}).save(shutil.copytree(trained, tmp_path / "model"))
    assert pipeline(tmp_path / "model")(story)["unfamiliar"]
    assert "story.wav is unlike the speech" in caplog.text


@pytest.mark.parametrize("option", ["--speakers=0", "--speakers=two", "--segment-seconds=0", "--segment-seconds=nan"])
def test_a_bad_option_is_refused(run, trained, story, option):
    result = run("transcribe", trained, story, option)
    assert (result.status, "must be" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("_voices.json", '{"means": {"Ana": [1]}}'),
        ("_style.json", '{"0": {"cues": {"end": [1, 2]}}}'),
        ("isogloss-drafting.json", '{"calibrations": {"0": {"sound": {"weights": {}}}}}'),
        ("isogloss-drafting.json", '{"utter'),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(IsoglossError, match=name):
        Habits.load(tmp_path)


def test_voices_are_never_pushed_and_the_style_only_if_asked(hub, run, trained, styled, tmp_path):
    folder = shutil.copytree(styled, tmp_path / "model")
    shutil.copy(trained / "_voices.json", folder)
    pipeline(folder).save_pretrained(tmp_path / "copy")
    assert Habits.load(tmp_path / "copy") == Habits.load(folder)
    run("push", folder, "team/new")
    assert Habits.load("team/new") == replace(Habits.load(folder), styles={}, voices=None)
    pipeline(folder).push_to_hub("team/new", include_lm=True)
    assert Habits.load("team/new") == replace(Habits.load(folder), voices=None)


def test_align_keeps_the_transcripts_lines(run, trained, story, tmp_path):
    lines = [" ".join(SPOKEN[:3]), " ".join(SPOKEN[3:])]
    (tmp_path / "story.txt").write_text("\n".join(lines))
    shutil.copy(story, tmp_path)
    assert run("align", trained, tmp_path, "--format=eaf", "-o", tmp_path / "out").status == 0
    assert texts(tmp_path / "out/story.eaf", "phrases") == lines


def test_find_lists_the_places_and_encodes_only_once(run, trained, story, cache, monkeypatch):
    first = run("find", trained, story, "--word", "Nakk oka", "--limit", 2)
    assert first.out.splitlines()[0] == "Nakk oka"
    assert first.out.count(f"  1.00  {story} at 0:") == 2
    monkeypatch.setattr(Recognizer, "_hear", None)
    assert run("find", trained, story, "--word", "Nakk oka", "--limit", 2).out == first.out
    [hit] = pipeline(trained).find(story, "nako", limit=1)
    assert hit["heard"].startswith("nak")
    assert 0 < hit["score"] < 1


def test_find_names_what_it_cannot_search(run, trained, story, tmp_path):
    (tmp_path / "bad.wav").write_text("no sound")
    result = run("find", trained, tmp_path / "bad.wav", story, "--word", "bon", "--json")
    assert (result.status, "bad.wav" in result.err) == (1, True)
    assert json.loads(result.out)[0]["input"] == 1
    assert "no letter of 'xyz'" in run("find", trained, story, "--word", "xyz").err
