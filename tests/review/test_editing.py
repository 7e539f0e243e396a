"""What the page's edits do to ELAN files, judged by the other commands' reader and by an independent library."""

import errno
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pympi
import pytest
from drafting import write_recording
from elan_files import retype, texts
from planted import quiet, speak, write_wav
from reviewing import confirming, edit_of, heard, learned_from, save, segments_of

from isogloss.corpus.writers import render
from isogloss.corpus.writers.elan import ElanDocument
from isogloss.errors import IsoglossError
from isogloss.review.downloads import download
from isogloss.review.segments import Edit, State

DRAFTS, NOTES = "tx@A-machine-draft", "tx@A-draft-review"
FIRST_RELEASE = Path(__file__).parent.parent / "corpus" / "first_release"


def edit_in_elan(path, change):
    document = pympi.Eaf(str(path))
    change(document)
    path.unlink()
    document.to_file(str(path))


def read_again(workspace, name="story.eaf"):
    """The segments as a new review would find them."""
    file = workspace.files[name]
    os.utime(file.path, ns=(0, 0))
    file.refresh()
    return segments_of(workspace, name)


def renew(workspace, text, name="story.eaf"):
    workspace.files[name].renew({one.place: heard(text, *one.span) for one in segments_of(workspace, name)})


def halves(segment, first, second, **changes):
    middle = round(segment.start + segment.seconds / 2, 3)
    return [replace(segment, end=middle, text=first, **changes), replace(segment, start=middle, text=second, **changes)]


@pytest.fixture
def phrases(tmp_path, open_folder):
    """A recording that `transcribe` has drafted from nothing, with a tier of timed words."""
    recording = write_recording(tmp_path / "story.wav")
    transcripts = [replace(heard("a b c d", start, start + 2), audio=str(recording)) for start in (1, 5)]
    (tmp_path / "story.eaf").write_text(render(transcripts, "eaf"))
    return open_folder(tmp_path)


def test_typed_text_and_drafts_are_one_list_on_the_recordings_clock(workspace):
    typed, draft, *_ = segments = segments_of(workspace)
    assert [one.text for one in segments] == ["ab ko", "oka ban", "ko an ab", "bon nak", "an oka"]
    assert (typed.start, typed.state, typed.locked) == (1.5, State.CHECKED, True)
    assert (draft.state, draft.unsure, draft.locked) == (State.DRAFT, ("ban",), False)
    assert workspace.files["story.eaf"].contents.speakers == {"tx@A": "Ana"}


def test_only_confirmed_text_is_learned_and_only_untouched_text_is_renewed(workspace, story):
    _, wrong, right, begun, _ = segments_of(workspace)
    save(workspace, confirming(wrong, "oka bon"))
    save(workspace, confirming(right, right.text))
    save(workspace, edit_of([begun], [replace(begun, text="bon na", state=State.UNFINISHED)]))
    assert learned_from(story) == ["ab ko", "oka bon", "ko an ab"]
    assert segments_of(workspace) == read_again(workspace)
    renew(workspace, "new")
    assert texts(story, DRAFTS) == ["oka bon", "ko an ab", "bon na", "new"]
    assert learned_from(story) == ["ab ko", "oka bon", "ko an ab"]


def test_a_segment_that_is_confirmed_as_empty_stays_empty(workspace):
    save(workspace, confirming(segments_of(workspace)[1], ""))
    renew(workspace, "new")
    assert (segments_of(workspace)[1].text, segments_of(workspace)[1].state) == ("", State.CHECKED)


def test_undoing_a_confirmation_makes_the_text_the_machines_again(workspace, story):
    before = segments_of(workspace)
    save(workspace, edit := confirming(before[1], "oka bon"))
    save(workspace, edit_of(edit.after, edit.before))
    assert read_again(workspace) == before
    assert learned_from(story) == ["ab ko"]


def test_typed_text_is_corrected_on_its_own_tier(workspace, story):
    save(workspace, confirming(segments_of(workspace)[0], "ab <ko> & \x00"))
    assert texts(story, "tx@A")[0] == "ab <ko> & \ufffd"
    assert len(texts(story, DRAFTS)) == 4


def test_a_copy_of_a_draft_never_passes_for_typed_text(story, open_folder):
    retype(story, "tx@A", 1, "oka ban")
    workspace = open_folder(story.parent)
    draft = segments_of(workspace)[1]
    assert draft.state is State.UNFINISHED
    save(workspace, edit_of([draft], [begun := replace(draft, text="oka b")]))
    assert learned_from(story) == ["ab ko"]
    save(workspace, confirming(begun, "oka bon"))
    assert learned_from(story) == ["ab ko", "oka bon"]


def test_all_that_elan_put_in_the_file_is_kept(story, open_folder):
    def annotate(document):
        document.add_tier("ft", "text", parent=DRAFTS)
        document.add_ref_annotation("ft", DRAFTS, sorted(document.get_annotation_data_for_tier(DRAFTS))[0][0], "a dog")
        document.add_linked_file("file:///D:/field/story.mp4", "./story.mp4", "video/mp4", 80)
        document.add_property("field", "2026")

    edit_in_elan(story, annotate)
    retype(story, NOTES, 1, texts(story, NOTES)[1] + "; ask Ana")
    story.write_text(story.read_text().replace("<TIME_ORDER>", "<!-- second visit --><TIME_ORDER>"))
    original, before = story.read_bytes(), pympi.Eaf(str(story))
    workspace = open_folder(story.parent)
    _, translated, remarked, *_ = segments_of(workspace)
    save(workspace, confirming(translated, "oka bon"))
    save(workspace, edit_of([remarked], halves(remarked, "ko", "an ab", state=State.CHECKED)))
    after = pympi.Eaf(str(story))
    for tier in ("ref@A", "tx@A"):
        assert after.get_annotation_data_for_tier(tier) == before.get_annotation_data_for_tier(tier)
    assert [annotation[2:] for annotation in after.get_annotation_data_for_tier("ft")] == [("a dog", "oka bon")]
    assert texts(story, NOTES)[1] == "ok ask Ana"
    assert after.media_descriptors == before.media_descriptors
    assert ("field", "2026") in after.properties
    assert "<!-- second visit -->" in story.read_text()
    assert (story.parent / ".isogloss-review/originals/story.eaf").read_bytes() == original

    translated = segments_of(workspace)[1]
    assert "in ELAN" in save(workspace, edit_of([translated], halves(translated, "oka", "bon")))


def test_split_drafts_stay_the_machines_and_keep_their_new_times(workspace, story):
    draft = segments_of(workspace)[1]
    save(workspace, edit_of([draft], parts := halves(draft, "oka", "ban")))
    assert learned_from(story) == ["ab ko"]
    assert segments_of(workspace) == read_again(workspace)
    renew(workspace, "new")
    assert [(one.span, one.text) for one in segments_of(workspace)[1:3]] == [(part.span, "new") for part in parts]


def test_a_renewed_draft_is_still_known_after_elan_has_cut_it(workspace, story):
    def cut(document):
        start, end, _ = min(document.get_annotation_data_for_tier(DRAFTS))
        document.remove_ref_annotation(NOTES, start + 1)
        document.remove_annotation(DRAFTS, start + 1)
        document.add_annotation(DRAFTS, start, start + 400, "one two")
        document.add_annotation(DRAFTS, start + 400, end, "three")

    renew(workspace, "one two three")
    edit_in_elan(story, cut)
    assert learned_from(story) == ["ab ko"]


def test_timed_words_stay_inside_their_phrases(phrases):
    first, _ = segments_of(phrases)
    save(
        phrases, edit_of([first], [replace(first, start=1.4, end=2.1, text="b"), replace(first, start=2.1, text="c d")])
    )
    document = pympi.Eaf(str(phrases.folder / "story.eaf"))
    words = sorted(document.get_annotation_data_for_tier("words"))
    assert words[:3] == [(1500, 2000, "b"), (2100, 2500, "c"), (2500, 3000, "d")]
    assert len(words) == 7
    renew(phrases, "x y")
    assert texts(phrases.folder / "story.eaf", "words") == ["x", "y"] * 3
    assert segments_of(phrases) == read_again(phrases)


@pytest.mark.parametrize(("end", "reason"), [(5.5, "overlap"), (1.0, "end after it starts")])
def test_impossible_times_are_refused(phrases, end, reason):
    first, _ = before = segments_of(phrases)
    assert reason in save(phrases, edit_of([first], [replace(first, end=end)]))
    assert read_again(phrases) == before


def test_a_speaker_is_renamed_on_the_tier_and_its_drafts(workspace, story):
    assert save(workspace, Edit("1", "story.eaf", "tx@A", speaker=("Ana", "Añá"))) is None
    assert "meanwhile" in save(workspace, Edit("2", "story.eaf", "tx@A", speaker=("Ana", "Bo")))
    document = pympi.Eaf(str(story))
    assert {document.get_parameters_for_tier(tier)["PARTICIPANT"] for tier in ("tx@A", DRAFTS, NOTES)} == {"Añá"}


def test_a_correction_in_elan_is_never_overwritten(workspace, story):
    _, same, other, *_ = segments_of(workspace)
    save(workspace, confirming(segments_of(workspace)[-1], "an oka"))
    stamp = story.stat()
    story.write_text(story.read_text().replace("oka ban", "oka bun"))
    os.utime(story, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as on a memory stick, whose clock is coarse
    assert "meanwhile" in save(workspace, confirming(same, "oka bon"))
    assert save(workspace, confirming(other, "ko an")) is None
    assert texts(story, DRAFTS)[:2] == ["oka bun", "ko an"]


def test_a_change_in_the_middle_of_a_save_is_never_overwritten(workspace, story, monkeypatch):
    def render_slowly(document, render=ElanDocument.render):
        retype(story, DRAFTS, 3, "from elan")
        return render(document)

    edit = confirming(segments_of(workspace)[1], "oka bon")
    with monkeypatch.context() as patch:
        patch.setattr(ElanDocument, "render", render_slowly)
        assert workspace.save([edit]) == ({}, f"{story} was changed by another program just now.")
    assert save(workspace, edit) is None
    assert learned_from(story) == ["ab ko", "oka bon", "from elan"]


def test_a_draft_that_was_renewed_while_the_person_typed_gives_way(workspace, story):
    seen = segments_of(workspace)[1]
    renew(workspace, "new")
    assert save(workspace, confirming(seen, "oka bon")) is None
    assert learned_from(story) == ["ab ko", "oka bon"]


def test_an_edit_that_is_sent_again_is_made_once(workspace, story):
    first = confirming(segments_of(workspace)[1], "oka b")
    second = confirming(first.after[0], "oka bon")
    workspace.save([first, second])
    assert workspace.save([first]) == ({first.id: None}, None)
    assert texts(story, DRAFTS)[0] == "oka bon"
    assert save(workspace, replace(second, id="as to a new server")) is None


def test_a_full_disk_leaves_the_file_whole_and_the_edit_open(workspace, story, monkeypatch):
    def fill_up(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    save(workspace, confirming(segments_of(workspace)[2], "ko an ab"))
    edit, before = confirming(segments_of(workspace)[1], "oka bon"), story.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        settled, failure = workspace.save([edit])
    assert not settled
    assert "story.eaf cannot be saved (No space left on device)" in failure
    assert story.read_bytes() == before
    assert save(workspace, edit) is None
    assert learned_from(story) == ["ab ko", "oka bon", "ko an ab"]


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (Path.unlink, "was moved or deleted"),
        (lambda path: path.write_text("<ANNOTATION_DOCUMENT>"), "Open it in ELAN"),
        (lambda path: edit_in_elan(path, lambda document: document.remove_tier(NOTES)), "has lost its tier"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone_until_it_is_back(workspace, story, harm, message):
    edit, whole = confirming(segments_of(workspace)[1], "oka bon"), story.read_bytes()
    harm(story)
    for _ in range(2):
        assert message in workspace.save([edit])[1]
    story.write_bytes(whole)
    assert save(workspace, edit) is None


@pytest.mark.parametrize("name", ["tx.eaf", "phrases.eaf"])
def test_drafts_of_the_first_release_open_whole(tmp_path, open_folder, name):
    write_recording(tmp_path / "story.wav")
    path, tier = shutil.copy(FIRST_RELEASE / name, tmp_path / "story.eaf"), name.replace(".eaf", "-machine-draft")
    workspace = open_folder(tmp_path)
    first, *_ = segments = segments_of(workspace)
    assert [(one.text, one.state) for one in segments] == [(text, State.DRAFT) for text in texts(path, tier)]
    assert first.unsure == ("c0r0w0", "c0r0w2")
    save(workspace, confirming(first, "typed"))
    renew(workspace, "new")
    assert texts(path, tier) == ["typed"] + ["new"] * (len(segments) - 1)
    assert learned_from(path) == ["typed"]


def test_a_bare_recording_is_cut_at_its_pauses_once_it_is_opened(tmp_path, open_folder):
    write_wav(tmp_path / "tale.wav", np.concatenate([part for _ in range(3) for part in (quiet(4), speak("oka bon"))]))
    workspace = open_folder(tmp_path)
    assert not (tmp_path / "tale.eaf").exists()
    workspace.open(workspace.files["tale.eaf"])
    segments = segments_of(workspace, "tale.eaf")
    assert len(segments) == 3
    for number, segment in enumerate(segments):
        assert 3 < segment.start - 5.04 * number < 4.1 < 4.9 < segment.end - 5.04 * number < 6
    save(workspace, confirming(segments[1], "oka bon", "tale.eaf"))
    assert learned_from(tmp_path) == ["oka bon"]
    assert read_again(workspace, "tale.eaf")[0].state is State.DRAFT


def test_other_transcripts_and_links_to_files_elsewhere_are_left_out(story, tmp_path, open_folder, caplog):
    write_recording(story.with_name("typed.wav")).with_suffix(".txt").write_text("ab ko")
    story.with_name("link.eaf").symlink_to(shutil.copy(story, tmp_path / "private.eaf"))
    assert list(open_folder(story.parent).files) == ["story.eaf"]
    assert "typed.txt is not an ELAN file" in caplog.text
    assert "link.eaf is a link to a file outside" in caplog.text


def test_a_folder_is_reviewed_by_one_server_at_a_time(workspace, open_folder):
    with pytest.raises(IsoglossError, match="already running"):
        open_folder(workspace.folder)


def test_downloads_say_which_text_is_unchecked(workspace):
    file = workspace.files["story.eaf"]
    name, text = download("tales/story.eaf", file.contents, "txt")
    assert name == "story (with unchecked drafts).txt"
    assert text.startswith("[0:00:01] Ana: ab ko\n[0:00:09] Ana: oka ban [unchecked]\n")
    workspace.save([confirming(segment, segment.text) for segment in segments_of(workspace)])
    name, text = download("story.eaf", file.contents, "srt")
    assert name == "story.srt"
    assert text.startswith("1\n00:00:01,500 --> 00:00:02,300\nab ko\n")


def test_the_share_of_corrected_words_outlasts_the_server(story, open_folder, monkeypatch):
    monkeypatch.setattr("isogloss.review.corrections._FEWEST_SEGMENTS", 2)
    workspace = open_folder(story.parent)
    _, first, second, third, fourth = segments_of(workspace)
    save(workspace, edit_of([first], [begun := replace(first, text="oka bon", state=State.UNFINISHED)]))
    pairs = [(begun, "oka bon"), (second, "ko an ab"), (third, "bon nak"), (fourth, "an oka")]
    workspace.save([confirming(*pair) for pair in pairs])
    workspace.close()
    assert open_folder(story.parent).overview()["corrected"] == [1 / 5, 0]
