"""A file's text as subtitles, or for reading."""

from datetime import timedelta
from itertools import accumulate, pairwise
from pathlib import PurePosixPath
from typing import Literal

from isogloss.corpus.writers import render
from isogloss.review.elan_file import Contents
from isogloss.review.segments import Segment, State
from isogloss.transcript import Transcript, Word

type Format = Literal["srt", "vtt", "txt"]


def download(name: str, contents: Contents, format: Format) -> tuple[str, str]:
    """The name and the text of a download of the ELAN file `name`.

    One with unchecked text says so in its name. No command then takes it for the transcript of its recording.
    """
    segments = [segment for segment in contents.segments if segment.text.strip()]
    is_checked = all(segment.state is State.CHECKED for segment in segments)
    stem = PurePosixPath(name).stem + ("" if is_checked else " (with unchecked drafts)")
    if format == "txt":
        text = "".join(_line(segment, contents.speakers[segment.tier]) for segment in segments)
    else:
        text = render(list(map(_with_even_words, segments)), format)
    return f"{stem}.{format}", text


def _line(segment: Segment, speaker: str) -> str:
    label = f" {speaker}:" if speaker else ""
    mark = "" if segment.state is State.CHECKED else " [unchecked]"
    return f"[{timedelta(seconds=int(segment.start))}]{label} {segment.text}{mark}\n"


def _with_even_words(segment: Segment) -> Transcript:
    """Corrected text has no word times. Sharing its time out by length lets a long segment become several cues."""
    texts = segment.text.split()
    offsets = list(accumulate((len(text) + 1 for text in texts), initial=0))
    times = [segment.start + segment.seconds * offset / offsets[-1] for offset in offsets]
    words = tuple(Word(text, start, end, 1.0) for text, (start, end) in zip(texts, pairwise(times), strict=True))
    return Transcript(segment.text, words, start=segment.start, end=segment.end)
