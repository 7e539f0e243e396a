"""Transcripts as text, JSON lines, subtitles, ELAN files, Praat TextGrids and pages for reading."""

from collections.abc import Sequence
from pathlib import Path

from isogloss.corpus.drafts.originals import Memory, Original
from isogloss.corpus.writers.annotations import drafted_phrases, render_eaf, render_textgrid
from isogloss.corpus.writers.lines import render_jsonl, render_txt
from isogloss.corpus.writers.reading import render_html
from isogloss.corpus.writers.subtitles import cues_of, render_srt, render_vtt
from isogloss.errors import IsoglossError
from isogloss.transcript import Transcript

__all__ = ["FORMATS", "TIMED_FORMATS", "render"]

FORMATS = {
    "txt": ".txt",
    "jsonl": ".jsonl",
    "srt": ".srt",
    "vtt": ".vtt",
    "eaf": ".eaf",
    "textgrid": ".TextGrid",
    "html": ".html",
}
"""Each format's file suffix."""

TIMED_FORMATS = ("srt", "vtt", "eaf", "textgrid", "html")
"""The formats in which one file describes one recording."""


def render(transcripts: Sequence[Transcript], format: str, *, destination: Path | None = None) -> str:
    """The contents of a file, to be saved as UTF-8.

    Args:
        transcripts: For `TIMED_FORMATS`, a whole recording or segments of one, in any order.
        format: One of `FORMATS`.
        destination: Where the text will be saved, from which ELAN's relative media link starts. By default, beside
            the recording.
    """
    if format not in FORMATS:
        raise IsoglossError(f"There is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
    recordings = {Path(transcript.audio) for transcript in transcripts if transcript.audio}
    if format in TIMED_FORMATS and len({recording.resolve() for recording in recordings}) > 1:
        raise IsoglossError(
            f"One {format} file describes one recording, but there are {len(recordings)}. Write a file for each."
        )
    if format == "eaf":
        return render_eaf(transcripts, min(recordings, default=None), destination)
    writers = {
        "txt": render_txt,
        "jsonl": render_jsonl,
        "srt": render_srt,
        "vtt": render_vtt,
        "textgrid": render_textgrid,
        "html": render_html,
    }
    return writers[format](transcripts)


def drafts_in(transcripts: Sequence[Transcript], format: str) -> Memory:
    """What must be remembered of the machine's text in a rendered file, beyond what the file holds itself."""
    drafts = [transcript for transcript in transcripts if transcript.draft]
    if not drafts or format in ("eaf", "jsonl", "html"):
        return Memory()
    if format == "textgrid":
        return drafted_phrases(drafts)
    segments = [(0.0, 0.0, draft.text) for draft in drafts] if format == "txt" else cues_of(drafts)
    return Memory({"": [Original.of(*segment) for segment in segments]})
