import json
import shutil
from xml.etree import ElementTree

import pympi
import pytest
from elan_files import retype, texts, write_story
from planted import read_table, write_table

from isogloss import load_corpus
from isogloss.processing.audio import Clip
from isogloss.processing.history import History, is_among

SPOKEN = ["ab ko", "bon nakk", "an oka", "ko ab an"]
DRAFT, REVIEW = "tx@A-machine-draft", "tx@A-draft-review"


@pytest.fixture
def story(tmp_path):
    return write_story(tmp_path / "field", SPOKEN, ["<b> & my own", "", None, " "], offset=2500)


@pytest.fixture
def drafted(run, trained, story, tmp_path):
    assert run("transcribe", trained, story.parent, "--format", "eaf", "-o", tmp_path / "drafts").status == 0
    return tmp_path / "drafts/story.eaf"


def test_empty_segments_are_filled_on_a_new_tier_and_all_else_is_kept(story, drafted):
    old, new = pympi.Eaf(str(story)), pympi.Eaf(str(drafted))
    spans = [span[:2] for span in old.get_annotation_data_for_tier("ref@A")]
    assert new.get_annotation_data_for_tier(DRAFT) == [(*spans[row], SPOKEN[row]) for row in (1, 2, 3)]
    assert all(note.startswith("unchecked") for note in texts(drafted, REVIEW))
    assert all(new.tiers[name] == tier for name, tier in old.tiers.items())
    assert old.timeslots.items() <= new.timeslots.items() and new.tiers[DRAFT][2]["PARTICIPANT"] == "Ana"
    assert new.media_descriptors == [old.media_descriptors[0] | {"RELATIVE_MEDIA_URL": "../field/story.wav"}]
    assert [path.name for path in drafted.parent.iterdir()] == ["story.eaf"]
    root = ElementTree.parse(drafted).getroot()
    ids = [int(one.get("ANNOTATION_ID")[1:]) for one in root.iterfind("TIER/ANNOTATION/*")]
    assert len(set(ids)) == len(ids) and int(root.findtext("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")) >= max(ids)


def test_only_corrected_or_confirmed_drafts_are_read_and_the_rest_are_counted(run, trained, drafted):
    retype(drafted, DRAFT, 0, "bon nak")
    retype(drafted, REVIEW, 1, "ok")
    assert load_corpus(drafted)["text"][:] == ["<b> & my own", "bon nak", "an oka"]
    assert load_corpus(drafted, tier=DRAFT)["text"][:] == ["bon nak", "an oka"]
    assert set(load_corpus(drafted, tier="tx")["speaker"][:]) == {"Ana"}
    scores = json.loads(run("evaluate", trained, drafted, "--json").out)
    assert (scores["utterances"], scores["drafts"]) == (3, 1)
    report = json.loads(run("check", drafted, "--json").out)
    assert report["utterances"] == 3 and [one["kind"] for one in report["problems"] if one["excluded"]] == ["draft"]


def test_a_draft_stays_unchecked_when_it_is_copied_or_loses_its_notes(run, trained, drafted):
    retype(drafted, "tx@A", 1, "bon nakk")
    assert len(load_corpus(drafted)) == 1
    retype(drafted, "tx@A", 1, "my correction")
    document = pympi.Eaf(str(drafted))
    document.remove_tier(REVIEW)
    document.to_file(str(drafted))
    assert load_corpus(drafted)["text"][:] == ["<b> & my own", "my correction"]
    refused = run("transcribe", trained, drafted, "--format", "eaf")
    assert refused.status == 1 and "could replace corrections" in refused.err and not refused.out


def test_drafting_again_renews_only_what_is_unchecked(run, trained, drafted, tmp_path):
    retype(drafted, DRAFT, 0, "corrected")
    (tmp_path / "names.txt").write_text("OKA\n")
    command = ["transcribe", trained, drafted, "--format", "eaf", "--hotwords", tmp_path / "names.txt", "-o"]
    assert "is an input" in run(*command, drafted.parent, "--overwrite").err
    assert run(*command, tmp_path / "again").status == 0
    assert texts(tmp_path / "again/story.eaf", DRAFT) == ["corrected", "an OKA", "ko ab an"]
    assert load_corpus(tmp_path / "again")["text"][:] == ["<b> & my own", "corrected"]


def test_a_file_with_nothing_to_fill_is_only_copied(run, trained, tmp_path):
    story = write_story(tmp_path / "field", SPOKEN, SPOKEN)
    result = run("transcribe", trained, story, "--format", "eaf")
    assert result.status == 0 and "no empty segment" in result.err and DRAFT not in result.out and "tx@A" in result.out


@pytest.mark.parametrize("source", ["story.wav", "story.eaf"])
def test_speech_without_segments_is_cut_into_some(run, trained, story, tmp_path, source):
    document = pympi.Eaf(str(story))
    start = document.get_annotation_data_for_tier("ref@A")[0][0] + 2500 * (source == "story.wav")
    document.remove_tiers(["tx@A", "ref@A"])
    document.to_file(str(story))
    assert run("transcribe", trained, story.with_name(source), "--format", "eaf", "-o", tmp_path / "out").status == 0
    found = pympi.Eaf(str(tmp_path / "out/story.eaf")).get_annotation_data_for_tier("phrases-machine-draft")
    assert [text for *_, text in found] == SPOKEN and found[0][0] == pytest.approx(start - 100, abs=120)
    refused = run("train", tmp_path / "out", "--tier", "tx", "--init", trained, "-o", tmp_path / "model")
    assert refused.status == 1 and "All 4 rows are machine drafts" in refused.err


def test_textgrid_drafts_are_marked_too(run, trained, story, tmp_path):
    audio = shutil.copy(story.with_suffix(".wav"), tmp_path)
    run("transcribe", trained, audio, "--format", "textgrid", "-o", tmp_path)
    grid = tmp_path / "story.TextGrid"
    grid.write_text(grid.read_text().replace('"an oka"', '"an okka"'))
    assert load_corpus(grid)["text"][:] == ["an okka"]


def test_init_holds_out_no_row_that_the_earlier_model_learned(run, trained, train_csv, dev_csv, drafted, tmp_path):
    retype(drafted, REVIEW, 0, "ok")
    rows = read_table(train_csv)
    for row in rows:  # A new name and a moved boundary do not make it new.
        row |= {"audio": shutil.copy(row["audio"], tmp_path / f"{len(row['text'])}-{row['audio'][-8:]}"), "start": 0.05}
    old = write_table(tmp_path / "old.csv", rows)
    command = ["train", "--init", trained, "--max-steps", 1, "--greedy", old]
    result = run(*command, dev_csv, f"qaa={drafted}", "-o", tmp_path / "second")
    assert result.status == 0 and "2 of 42 rows are unchecked" in result.err
    first, second = History.load(trained), History.load(tmp_path / "second")
    assert first.held_out.keys() <= second.held_out.keys() and first.trained.keys() < second.trained.keys()
    assert not any(is_among(second.held_out, Clip(str(row["audio"])), 1.0) for row in rows)
    assert "6 that were held out before" in run(*command, "-o", tmp_path / "third").err
    result = run(*command, "--forget", "-o", tmp_path / "third", "--overwrite")
    assert result.status == 0 and "none can be held out" in result.err
    assert json.loads((tmp_path / "third/plan.json").read_text())["dev"] is None
    assert "was trained on 32 of 32" in run(*command, "--dev", train_csv, "-o", tmp_path / "fourth").err
