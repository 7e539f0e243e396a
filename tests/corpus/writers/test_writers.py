import html
import json
from pathlib import Path
from xml.etree import ElementTree

import pympi
import pysubs2
import pytest
from praatio import textgrid

from isogloss.corpus.writers import FORMATS, TIMED_FORMATS, render
from isogloss.errors import IsoglossError
from isogloss.transcript import Transcript, Word

MARKUP = r'<script> --> "a" {\b1} & \N'


def spoken(text, start=0.0, step=0.3, tokens=None, **fields):
    """A transcript whose words follow each other without a pause."""
    tokens = tokens or text.split()
    words = tuple(Word(word, start + n * step, start + (n + 1) * step, 0.9) for n, word in enumerate(tokens))
    return Transcript(text, words, **fields)


def cues(transcripts, format="srt"):
    subtitles = pysubs2.SSAFile.from_string(render(transcripts, format), format)
    return [(cue.start, cue.end, cue.text) for cue in subtitles]


@pytest.fixture(params=["eaf", "textgrid"])
def tiers(request, tmp_path):
    """Writes transcripts and reads their tiers back, in milliseconds."""

    def read_back(transcripts):
        path = tmp_path / f"out{FORMATS[request.param]}"
        path.write_text(render(transcripts, request.param, destination=path), encoding="utf-8")
        if request.param == "eaf":
            document = pympi.Eaf(str(path))
            return {name: document.get_annotation_data_for_tier(name) for name in document.get_tier_names()}
        grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False)
        return {t.name: [(round(a * 1000), round(b * 1000), text) for a, b, text in t.entries] for t in grid.tiers}

    return read_back


def test_lines_keep_the_rows_in_place():
    rows = [Transcript("one\ntwo\u2028é", audio="a.wav"), Transcript("", audio="b.wav", error="gone"), Transcript("c")]
    assert render(rows, "txt") == "one two é\n\nc\n"
    assert [json.loads(line) for line in render(rows, "jsonl").splitlines()] == [
        {"audio": "a.wav", "text": "one\ntwo\u2028é", "words": []},
        {"audio": "b.wav", "text": "", "words": [], "error": "gone"},
        {"audio": None, "text": "c", "words": []},
    ]


def test_jsonl_holds_every_field_that_has_a_value():
    word = Word("7", 0.1 + 0.2, 0.5, 0.0, guessed=True, characters=(Word("7", 0.3, 0.5, 0.25),))
    row = Transcript("7", (word,), -1.0, (Transcript("8", score=-2.0),), "a.wav", 0.0, 2.0, "mdw", dialect="North")
    letter = {"word": "7", "start": 0.3, "end": 0.5, "confidence": 0.25}
    assert json.loads(render([row], "jsonl")) == {
        "audio": "a.wav",
        "text": "7",
        "words": [{**letter, "confidence": 0, "guessed": True, "characters": [letter]}],
        "start": 0,
        "end": 2,
        "language": "mdw",
        "dialect": "North",
        "score": -1,
        "alternatives": [{"text": "8", "words": [], "score": -2}],
    }


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_cues_end_at_pauses_and_come_in_order(format):
    late = Transcript("c d e", spoken("c d", 3600).words + spoken("e", 3602).words)
    expected = [(1000, 1600, "a b"), (3_600_000, 3_600_600, "c d"), (3_602_000, 3_602_300, "e")]
    assert cues([late, Transcript("", error="gone"), spoken("a b", 1)], format) == expected


def test_long_speech_is_cut_into_readable_cues():
    text = " ".join(f"word{number}" for number in range(500))
    found = cues([spoken(text)])
    assert " ".join(cue.replace(r"\N", " ") for _, _, cue in found) == text
    assert all(1000 <= end - start <= 7000 and cue.count(r"\N") <= 1 for start, end, cue in found)
    assert max(len(line) for _, _, cue in found for line in cue.split(r"\N")) <= 42


def test_a_cut_prefers_punctuation():
    assert [text for _, _, text in cues([spoken("a b c. d e f g h", step=1)])] == ["a b c.", "d e f g h"]


def test_scripts_without_spaces_get_none():
    assert cues([spoken("你好 ok吗", tokens=["你", "好", "ok", "吗"])]) == [(0, 1200, "你好 ok吗")]
    assert cues([spoken("好" * 30, step=0.1, tokens="好" * 30)])[0][2] == "好" * 15 + r"\N" + "好" * 15


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_markup_stays_text_in_subtitles(format):
    written = render([spoken(MARKUP)], format)
    assert written.count("-->") == 1 and "<script" not in written and "{\\" not in written
    ((_, _, text),) = cues([spoken(MARKUP)], format)
    assert (html.unescape(text) if format == "vtt" else text.replace("\u2060", "")) == MARKUP


def test_markup_stays_text_in_tiers(tiers):
    assert tiers([spoken(MARKUP + " \x01")])["phrases"] == [(0, 2100, MARKUP + " \ufffd")]


def test_tiers_hold_phrases_words_and_characters_in_whole_milliseconds(tiers):
    word = Word("Né", 1.2345, 1.5, 1, characters=(Word("n", 1.2345, 1.2346, 1), Word("é", 1.2346, 1.5, 1)))
    assert tiers([Transcript("Né b", (word, Word("b", 1.5, 1.5001, 1)), end=3)]) == {
        "phrases": [(1234, 1501, "Né b")],
        "words": [(1234, 1500, "Né"), (1500, 1501, "b")],
        "characters": [(1234, 1235, "n"), (1235, 1500, "é")],
    }


def test_overlapping_segments_get_tiers_of_their_own(tiers):
    found = tiers([spoken("b", 3, 2), spoken("a", 1, 3), Transcript(""), Transcript("c d", start=6, end=7)])
    assert found == {
        "phrases": [(1000, 4000, "a"), (6000, 7000, "c d")],
        "words": [(1000, 4000, "a")],
        "phrases-2": [(3000, 5000, "b")],
        "words-2": [(3000, 5000, "b")],
    }


def test_silence_gives_empty_tiers_and_no_cues(tiers):
    assert tiers([Transcript("", end=2)]) == tiers([]) == {"phrases": [], "words": []}
    assert (render([], "srt"), render([], "vtt")) == ("", "WEBVTT\n\n")


@pytest.mark.parametrize(("destination", "link"), [(None, "./"), (Path("out/story.eaf"), "../tapes/")])
def test_elan_links_the_recording_both_ways(tmp_path, monkeypatch, destination, link):
    monkeypatch.chdir(tmp_path)
    root = ElementTree.fromstring(render([spoken("a", audio="tapes/my story é.wav")], "eaf", destination=destination))
    assert root.find("HEADER/MEDIA_DESCRIPTOR").attrib == {
        "MEDIA_URL": f"file://{tmp_path.resolve()}/tapes/my story é.wav",
        "RELATIVE_MEDIA_URL": f"{link}my story é.wav",
        "MIME_TYPE": "audio/x-wav",
    }
    assert {kind.get("TIME_ALIGNABLE") for kind in root.iter("LINGUISTIC_TYPE")} == {"true"}
    assert [tier.get("PARENT_REF") for tier in root.iter("TIER")] == [None, "phrases"]


@pytest.mark.parametrize("format", TIMED_FORMATS)
def test_timed_formats_need_one_recording_and_times(format):
    with pytest.raises(IsoglossError, match="a file for each"):
        render([spoken("a", audio="a.wav"), spoken("b", audio="b.wav")], format)
    with pytest.raises(IsoglossError, match="has no times"):
        render([Transcript("a")], format)


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(IsoglossError, match="txt, jsonl, srt, vtt, eaf, textgrid"):
        render([], "docx")


def test_the_page_for_reading_keeps_text_as_text_and_underlines_doubts():
    words = (Word("<b>", 3725, 3726, 0.9, speaker="A&B"), Word("ko", 3726, 3727, 0.1, speaker="A&B", written="Ko."))
    page = render([Transcript("<b> ko", words, audio="<i>.wav", written="<b> Ko.", draft=True)], "html")
    assert "<small>1:02:05</small> <b>A&amp;B</b><br>&lt;b&gt; <u>Ko.</u></p>" in page
    assert "<title>&lt;i&gt;</title>" in page
