"""What `transcribe` does about files that are there already, and how its results read back."""

import json
import os
import shutil
from pathlib import Path

import pympi
import pytest
from drafting import EDITORS, Elan, merge, split, write_recording, write_segments

from isogloss import load_corpus
from isogloss.corpus.writers import FORMATS

FIRST_RELEASE = Path(__file__).parents[1] / "corpus/first_release"
LINES = ["txt", "jsonl", "srt", "vtt"]


@pytest.fixture
def field(tmp_path):
    return write_recording(tmp_path / "field/story.wav").parent


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def transcribe(run, stand_in, field, out):
    return lambda format, *options, source=field, to=out: run(
        "transcribe", "model", source, "--format", format, *options, *(["-o", to] if to else [])
    )


def learned(source, **options):
    return [row["text"] for row in load_corpus(source, keep_drafts=True, **options) if not row.get("draft")]


def retype(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("format", FORMATS)
def test_overwrite_renews_a_result_and_leaves_a_hand_made_file(transcribe, field, out, format):
    write_recording(field / "tale.wav", 1)
    transcribe(format)
    own = out / f"tale{FORMATS[format]}"
    own.write_text("my own")
    result = transcribe(format, "--overwrite")
    assert (result.status, own.read_text()) == (1, "my own")
    assert own.name in result.err
    assert "c0r2w0" in own.with_stem("story").read_text()


@pytest.mark.parametrize("format", FORMATS)
def test_a_correction_outlasts_any_number_of_runs(transcribe, out, format):
    transcribe(format)
    retype(path := out / f"story{FORMATS[format]}", "c0r1w1 ", "mine ")
    for options in (["--overwrite"], ["--overwrite"], ["--resume"], ["--resume", "--overwrite"]):
        transcribe(format, *options)
        assert "c0r1w0 mine c0r1w2" in path.read_text().replace("<u>", "").replace("</u>", "")


def test_a_file_that_is_begun_during_the_run_is_left(transcribe, stand_in, out, monkeypatch):
    def type_meanwhile(rows, hear=stand_in.transcribe, **options):
        out.mkdir()
        (out / "story.txt").write_text("my own")
        return hear(rows)

    monkeypatch.setattr(stand_in, "transcribe", type_meanwhile)
    assert transcribe("txt").status == 1
    assert (out / "story.txt").read_text() == "my own"


def test_drafting_into_the_corpus_folder_leaves_its_files(transcribe, field):
    write_segments(field / "story.eaf")
    (field / "story.txt").write_text("my own")
    before = {path: path.read_bytes() for path in field.iterdir()}
    for format in ("eaf", "txt"):
        for source in (field, field / "story.wav"):
            assert transcribe(format, "--overwrite", source=source, to=field).status == 1
    assert {path: path.read_bytes() for path in field.iterdir()} == before


@pytest.mark.parametrize("place", ["out", "field", "field/drafts"])
@pytest.mark.parametrize("format", FORMATS)
def test_resume_does_only_what_is_left(transcribe, stand_in, field, tmp_path, format, place):
    tale = write_recording(field / "tale.wav", 1)
    stand_in.fails_on = "tale"
    assert transcribe(format, to=tmp_path / place).status == 1
    stand_in.fails_on = None
    assert transcribe(format, "--resume", to=tmp_path / place).status == 0
    assert stand_in.heard == [str(tale)]
    assert transcribe(format, "--resume", to=tmp_path / place).status == 0
    assert stand_in.run == 2
    assert len(list((tmp_path / place).glob(f"[!.]*{FORMATS[format]}"))) == 2


def test_resume_does_not_pass_off_another_recordings_result(transcribe, out, tmp_path):
    transcribe("txt")
    other = write_recording(tmp_path / "other/story.wav", 1)
    assert "other input" in transcribe("txt", "--resume", source=other).err
    assert transcribe("txt", "--overwrite", source=other).status == 0
    assert (out / "story.txt").read_text().startswith("c1")


@pytest.mark.parametrize("format", EDITORS)
def test_corrections_are_not_carried_to_another_recording(transcribe, out, tmp_path, format):
    transcribe(format)
    editor = EDITORS[format](out / f"story{FORMATS[format]}")
    editor.phrases[0].text = "mine"
    editor.save()
    before = editor.path.read_bytes()
    assert (
        "another recording" in transcribe(format, "--overwrite", source=write_recording(tmp_path / "story.wav", 1)).err
    )
    assert editor.path.read_bytes() == before


@pytest.mark.parametrize("format", ["txt", "eaf"])
def test_a_name_never_points_to_the_wrong_recording(transcribe, field, out, format):
    def contents():
        texts = {path.stem: path.read_text() for path in out.glob(f"*{FORMATS[format]}")}
        return {name: next(number for number in range(4) if f"c{number}r" in text) for name, text in texts.items()}

    write_recording(field / "z/story.wav", 1)
    write_recording(field / "z/story-2.wav", 2)
    assert "story-3" in transcribe(format).err
    assert contents() == {"story": 0, "story-2": 2, "story-3": 1}
    write_recording(field / "a/story.wav", 3)
    assert transcribe(format, "--resume").status == 0
    assert contents() == {"story": 0, "story-2": 2, "story-3": 1, "story-4": 3}


def test_a_result_does_not_pair_with_a_namesake_in_its_folder(transcribe, field, tmp_path):
    transcribe("txt", source=write_recording(tmp_path / "story.wav", 1), to=field)
    assert [path.name for path in field.glob("*.txt")] == ["story-2.txt"]


def test_a_linked_video_gets_no_draft_file_of_its_own(transcribe, field, out):
    write_segments(field / "story.eaf")
    write_recording(field / "camera.mp4")
    document = pympi.Eaf(str(field / "story.eaf"))
    document.add_linked_file("camera.mp4", "./camera.mp4", "video/mp4")
    document.to_file(str(field / "story.eaf"))
    assert transcribe("eaf").status == 0
    assert [path.name for path in out.iterdir()] == ["story.eaf"]


@pytest.mark.parametrize("edited", ["source", "copy", "both"])
def test_text_typed_on_the_tier_itself_reaches_the_new_copy(transcribe, field, out, edited):
    write_segments(field / "story.eaf")
    transcribe("eaf")
    retype(out / "story.eaf", "c0r1w8 c0r1w9 c0r1w10 c0r1w11", "corrected")
    typed = {"source": (field, 1000), "copy": (out, 5000)}
    typed = typed if edited == "both" else {edited: typed[edited]}
    for text, (folder, start) in typed.items():
        document = pympi.Eaf(str(folder / "story.eaf"))
        document.remove_annotation("tx", start + 1)
        document.add_annotation("tx", start, start + 2000, text)
        document.to_file(str(folder / "story.eaf"))
    assert ("both been edited" in transcribe("eaf", "--overwrite").err) == (edited == "both")
    assert learned(out / "story.eaf") == [*typed, "corrected"]


def test_drafts_follow_a_segment_that_has_moved(transcribe, field, out, tmp_path):
    write_segments(field / "story.eaf")
    transcribe("eaf")
    document = pympi.Eaf(str(out / "story.eaf"))
    document.remove_annotation("tx", 1001)
    document.add_annotation("tx", 2500, 4500, "")
    document.to_file(str(out / "story.eaf"))
    transcribe("eaf", source=out / "story.eaf", to=tmp_path / "again")
    spans = [(phrase.start, phrase.end) for phrase in Elan(tmp_path / "again/story.eaf", "tx").phrases]
    assert spans[:2] == [(2500, 4500), (5000, 7000)]


def test_a_draft_with_a_translation_or_a_remark_is_left_as_it_is(transcribe, out):
    transcribe("eaf")
    retype(out / "story.eaf", "c0r1w4, c0r1w6", "c0r1w4, c0r1w6; ask about this")
    document = pympi.Eaf(str(out / "story.eaf"))
    document.add_tier("translation", "isogloss-note", parent="phrases-machine-draft")
    for time, text in [(1001, "Once upon a time"), (9001, "")]:
        document.add_ref_annotation("translation", "phrases-machine-draft", time, text)
    document.to_file(str(out / "story.eaf"))
    transcribe("eaf", "--overwrite")
    editor = Elan(out / "story.eaf")
    assert [phrase.text[:4] for phrase in editor.phrases[:3]] == ["c0r1", "c0r1", "c0r2"]
    assert editor.phrases[1].note.endswith("ask about this")
    assert editor.tier("translation")[0] == (1000, 3000, "Once upon a time")
    assert learned(out / "story.eaf") == []


@pytest.mark.parametrize("format", EDITORS)
def test_a_corrected_phrase_loses_its_old_words_and_its_mark(transcribe, out, format):
    transcribe(format)
    path = out / f"story{FORMATS[format]}"
    for old, left in [("c0r1w1", ["c0r1w0", "c0r1w2", "c0r1w3"]), ("c0r1w2", ["c0r1w0", "c0r1w3"])]:
        editor = EDITORS[format](path)
        editor.phrases[0].text = editor.phrases[0].text.replace(old, "mine")
        editor.save()
        assert learned(path, tier="words") == left
        transcribe(format, "--overwrite")
        editor = EDITORS[format](path)
        assert [word for _, end, word in editor.tier("words") if end <= 3000] == left
        assert editor.tier("phrases-draft-review")[0] == (1000, 3000, "checked")


@pytest.mark.parametrize("format", EDITORS)
def test_a_draft_that_is_merged_with_a_confirmed_phrase_is_left_out_but_kept(transcribe, out, format):
    transcribe(format)
    editor = EDITORS[format](out / f"story{FORMATS[format]}")
    editor.phrases[0].text = "mine"
    editor.set_note(editor.phrases[0], "ok")
    merge(editor.phrases, 0)
    editor.save()
    for _ in range(2):
        assert learned(editor.path) == []
        transcribe(format, "--overwrite")
        assert EDITORS[format](editor.path).phrases[0].text == "mine c0r1w4 c0r1w5 c0r1w6 c0r1w7"


@pytest.mark.parametrize("format", LINES)
def test_a_result_is_no_corpus_until_it_is_corrected(transcribe, field, tmp_path, format):
    transcribe(format, to=field)
    moved = shutil.copytree(field, tmp_path / "moved", copy_function=shutil.copy)
    path = moved / f"story.{format}"
    source = path if format == "jsonl" else moved
    assert learned(source) == []
    retype(path, "c0r1w1 ", "mine ")
    assert [text[:11] for text in learned(source)] == ["c0r1w0 mine"]


@pytest.mark.parametrize("format", LINES)
def test_a_printed_result_is_known_beside_its_recording(transcribe, field, format):
    path = field / f"story.{format}"
    path.write_text(transcribe(format, to=None).out, encoding="utf-8-sig", newline="\r\n")
    assert learned(path if format == "jsonl" else field) == []


def test_a_typed_text_stays_typed_when_the_machine_agrees(transcribe, field):
    text = " ".join(f"c0r1w{number}" for number in range(24)) + "\n"
    (field / "story.txt").write_text(text)
    assert transcribe("txt", to=None).out == text
    assert learned(field) == [text.strip()]


@pytest.mark.parametrize("format", ["eaf", "textgrid", "srt"])
def test_a_draft_does_not_hide_a_typed_text(transcribe, field, format):
    (field / "story.txt").write_text("my own")
    assert transcribe(format, to=field).status == 0
    assert learned(field) == ["my own"]


def test_jsonl_is_confirmed_with_ok_and_not_by_splitting(transcribe, out):
    record = json.loads(transcribe("jsonl", to=None).out)
    words = record["text"].split()
    halves = [record | {"text": " ".join(words[:12]), "end": 12}, record | {"text": " ".join(words[12:]), "start": 12}]
    path = out.with_suffix(".jsonl")
    path.write_text("\n".join(map(json.dumps, [*halves, record | {"draft": "ok"}])))
    assert learned(path) == [record["text"]]


def test_lm_leaves_out_a_result(run, transcribe, out, tmp_path):
    transcribe("txt")
    (tmp_path / "text.txt").write_text("ab an ko\n")
    assert "left out" in run("lm", out / "story.txt", tmp_path / "text.txt", "-o", tmp_path / "lm.arpa").err
    assert "c0r1w0" not in (tmp_path / "lm.arpa").read_text()


@pytest.mark.parametrize("name", ["tx.eaf", "phrases.eaf", "phrases.TextGrid"])
@pytest.mark.parametrize("words", [2, None])
def test_drafts_of_the_first_release_keep_their_corrections(transcribe, field, out, name, words):
    tier, format = name.lower().split(".")
    path = Path(shutil.copy(FIRST_RELEASE / name, field / f"story{FORMATS[format]}"))
    editor = EDITORS[format](path, tier)
    editor.phrases[0].text = "c0r0w0 c0r0w1 c0r0w2"
    editor.set_note(editor.phrases[1], "ok")
    split(editor.phrases, 2, words)
    editor.save()
    checked = [phrase.text for phrase in editor.phrases[:2]]
    assert learned(path) == checked
    assert transcribe(format).status == 0
    assert learned(out / path.name) == checked
    assert EDITORS[format](out / path.name, tier).phrases[2].text.startswith("c0r1w8 c0r1w9")


def test_jsonl_of_the_first_release_is_known(tmp_path):
    path = Path(shutil.copy(FIRST_RELEASE / "lines.jsonl", tmp_path))
    assert learned(path) == []
    retype(path, "c0r0w1 ", "mine ")
    assert len(learned(path)) == 1


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9"), "bell\x07", "two\nlines"])
@pytest.mark.parametrize("format", FORMATS)
def test_an_odd_name_gives_a_message_or_works(transcribe, field, out, tmp_path, format, name):
    assert transcribe(format, to=out / name).status == 0
    recording = write_recording(field / f"{name}.wav")
    for source in (recording, field):
        result = transcribe(format, source=source)
        assert result.status == 1
        assert "Rename it" in result.err


def test_a_link_through_an_odd_folder_holds(transcribe, out, tmp_path, monkeypatch):
    recording = write_recording(tmp_path / "bell\x07/story.wav")
    monkeypatch.chdir(recording.parent)
    assert transcribe("eaf", source="story.wav").status == 0
    assert load_corpus(out / "story.eaf", need_text=False)[0]["audio"] == str(recording)


def test_several_formats_come_from_one_pass(transcribe, stand_in, field, out):
    write_recording(field / "tale.wav", 1)
    assert transcribe("txt", "--format", "SRT", "--format", "eaf", "--format", "txt").status == 0
    assert len(stand_in.heard) == 2
    for name, word in (("story", "c0r1w0"), ("tale", "c1r1w0")):
        assert all(word in (out / f"{name}.{suffix}").read_text() for suffix in ("txt", "srt", "eaf"))
    (out / "tale.srt").unlink()
    assert transcribe("txt", "--format", "srt", "--resume").status == 0
    assert len(stand_in.heard) == 1 and "c1r2w0" in (out / "tale.srt").read_text()


def test_only_one_format_is_printed(transcribe):
    result = transcribe("txt", "--format", "srt", to=None)
    assert (result.status, result.out) == (1, "") and "-o FOLDER" in result.err
