"""Which stretches of the untranscribed recordings a run may use."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from planted import quiet, read_table, speak, write_table, write_wav

from isogloss import IsoglossError
from isogloss.processing.history import History
from isogloss.workflows.compare.study import Study
from isogloss.workflows.recipes import make_request
from isogloss.workflows.train.data import prepare_data
from isogloss.workflows.train.sound import Sound
from isogloss.workflows.train.starting_point import StartingPoint


@pytest.fixture
def read(checkpoint, train_csv, dev_csv):
    def read(untranscribed, corpus=train_csv, **options):
        options = {"dev": dev_csv, "encoder": checkpoint("tones"), "untranscribed": untranscribed} | options
        request = make_request(corpus, "unused", options)
        data, processor = prepare_data(request, StartingPoint.read(request), None)
        return Sound.read(request, data, History(), processor.languages[0])

    return read


@pytest.fixture
def story(tmp_path):
    """A minute in which a sentence of 2 seconds begins every 5 seconds."""
    sentence = speak("oka bon nakk an")
    return write_wav(tmp_path / "story.wav", np.tile(np.concatenate([sentence, quiet(3)]), 12))


def times(sound):
    return sorted((stretch.start or 0, (stretch.start or 0) + stretch.seconds) for stretch in sound.stretches)


def names(sound):
    return {Path(sound.clip(stretch).name).name for stretch in sound.stretches}


def test_a_recording_is_cut_at_its_pauses(read, story):
    pieces = list(read(story).pieces(8, seed=0))
    assert len(pieces) == 12
    assert all(piece.start <= 5 * place + 0.1 and piece.end >= 5 * place + 1.9 for place, piece in enumerate(pieces))


def test_a_recording_given_twice_is_used_once(read, story, tmp_path):
    assert read([story, shutil.copy(story, tmp_path / "copy.wav")]).seconds == pytest.approx(60)


def test_training_dev_and_test_segments_are_taken_out(read, story, train_csv, tmp_path):
    def segment(start, split):
        return {"audio": story, "text": "oka bon nakk an", "start": start, "end": start + 3, "split": split}

    table = write_table(tmp_path / "all.csv", [segment(0, "train"), segment(10, "dev"), segment(20, "test")])
    withheld = write_table(tmp_path / "test.csv", [segment(30, "")])
    sound = read(story, [f"qaa={table}", train_csv], withheld=withheld)
    assert times(sound) == [(3, 10), (13, 20), (23, 30), (33, 60)]


def test_a_study_keeps_its_test_set_out(read, story, train_csv, tmp_path):
    test = write_table(tmp_path / "test.csv", [{"audio": story, "text": "oka", "start": 0, "end": 3}])
    (tmp_path / "study.yaml").write_text(
        f"test: {test.name}\nsystems:\n  sound: {{train: {train_csv}, untranscribed: {story.name}}}\n"
    )
    request = Study.read(tmp_path / "study.yaml", tmp_path / "results").runs[0].request
    assert times(read(request.untranscribed, withheld=request.withheld)) == [(3, 60)]


def test_a_renamed_copy_of_dev_speech_is_not_used(read, story, dev_csv, tmp_path):
    shutil.copy(read_table(dev_csv)[0]["audio"], tmp_path / "innocent.wav")
    assert names(read(tmp_path)) == {"story.wav"}


def test_a_table_needs_only_audio_and_its_marks_are_honoured(read, story, tmp_path):
    marks = [("qaa", ""), ("", "train"), ("qab", ""), ("qaa", "test"), ("qaa", "dev")]
    rows = [
        {"audio": story, "start": 5 * place, "end": 5 * place + 3, "language": language, "split": split}
        for place, (language, split) in enumerate(marks)
    ]
    assert times(read(write_table(tmp_path / "sound.csv", rows))) == [(0, 3), (5, 8)]


def test_an_elan_file_gives_its_empty_segments_and_what_lies_between(read, story, train_csv, tmp_path):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{ms}" TIME_VALUE="{ms}"/>' for ms in (0, 3000, 5000, 8000))
    segments = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{start}" TIME_SLOT_REF1="t{start}" '
        f'TIME_SLOT_REF2="t{start + 3000}"><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>'
        "</ANNOTATION>"
        for start, text in ((0, "oka bon nakk an"), (5000, ""))
    )
    (tmp_path / "story.eaf").write_text(
        '<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="story.wav" MIME_TYPE="audio/x-wav"/></HEADER>'
        f'<TIME_ORDER>{slots}</TIME_ORDER><TIER TIER_ID="tx" LINGUISTIC_TYPE_REF="t">{segments}</TIER>'
        "</ANNOTATION_DOCUMENT>"
    )
    assert times(read(tmp_path, [f"qaa={tmp_path}", train_csv])) == [(3, 5), (5, 8), (8, 60)]


def test_a_damaged_recording_is_named_and_the_rest_is_used(read, story, tmp_path, caplog):
    (tmp_path / "broken.wav").write_bytes(b"not sound")
    assert names(read([story, tmp_path / "broken.wav"])) == {"story.wav"}
    assert "broken.wav" in caplog.text


def test_sound_that_is_all_transcribed_is_refused(read, train_csv):
    with pytest.raises(IsoglossError, match=r"train\.csv is training, dev or test speech"):
        read(train_csv)
