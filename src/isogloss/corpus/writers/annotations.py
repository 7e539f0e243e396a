"""ELAN files and Praat TextGrids, with tiers of phrases, words and, after alignment, characters."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pympi
from praatio import textgrid

from isogloss.corpus.writers.phrases import Interval, find_phrases, milliseconds
from isogloss.transcript import Transcript

_PHRASE_MS = 15_000
_MEDIA_TYPES = {".wav": "audio/x-wav", ".mp4": "video/mp4", ".mpg": "video/mpeg", ".mov": "video/quicktime"}


class _Tier(NamedTuple):
    name: str
    parent: str | None
    intervals: list[Interval]


def render_eaf(transcripts: Sequence[Transcript], recording: Path | None, destination: Path | None) -> str:
    """An ELAN file whose tiers are all time-alignable, each included in the one above."""
    document = pympi.Eaf(author="isogloss")
    document.remove_tier("default")
    document.remove_linguistic_type("default-lt")
    document.add_linguistic_type("phrase")
    document.add_linguistic_type("part", constraints="Included_In")
    if recording is not None:
        _link(document, recording, destination or recording)
    for tier in _tiers(transcripts):
        document.add_tier(tier.name, ling="part" if tier.parent else "phrase", parent=tier.parent)
        for interval in tier.intervals:
            document.add_annotation(tier.name, interval.start, interval.end, interval.text)
    # ELAN numbers new annotations from this property.
    document.properties = [("lastUsedAnnotationId", document.maxaid)]
    return _saved_text(document.to_file)


def render_textgrid(transcripts: Sequence[Transcript]) -> str:
    """A TextGrid in Praat's long form, from 0 to the end of the last transcript."""
    tiers = list(_tiers(transcripts))
    ends = [tier.intervals[-1].end for tier in tiers if tier.intervals]
    ends += [milliseconds(transcript.end) for transcript in transcripts if transcript.end]
    seconds = max([1, *ends]) / 1000  # Praat refuses a TextGrid of no length
    grid = textgrid.Textgrid(0, seconds)
    for tier in tiers:
        entries = [(interval.start / 1000, interval.end / 1000, interval.text) for interval in tier.intervals]
        grid.addTier(textgrid.IntervalTier(tier.name, entries, 0, seconds))
    return _saved_text(lambda path: grid.save(path, format="long_textgrid", includeBlankSpaces=True))


def _tiers(transcripts: Sequence[Transcript]) -> Iterator[_Tier]:
    for number, phrases in enumerate(_lanes(transcripts), 1):
        suffix = f"-{number}" if number > 1 else ""
        words = [word for phrase in phrases for word in phrase.parts]
        yield _Tier(f"phrases{suffix}", None, phrases)
        yield _Tier(f"words{suffix}", f"phrases{suffix}", words)
        if characters := [character for word in words for character in word.parts]:
            yield _Tier(f"characters{suffix}", f"words{suffix}", characters)


def _lanes(transcripts: Sequence[Transcript]) -> list[list[Interval]]:
    """The phrases, dealt into series that do not overlap, since no tier may. A segment's phrases stay together."""
    segments = [list(find_phrases(transcript, _fits)) for transcript in transcripts]
    lanes: list[list[Interval]] = []
    for phrases in sorted(filter(None, segments), key=lambda phrases: phrases[0].start):
        if free := next((lane for lane in lanes if lane[-1].end <= phrases[0].start), None):
            free.extend(phrases)
        else:
            lanes.append(phrases)
    return lanes or [[]]


def _fits(phrase: Interval) -> bool:
    return phrase.end - phrase.start <= _PHRASE_MS


def _link(document: pympi.Eaf, recording: Path, destination: Path) -> None:
    """Link the recording as ELAN itself does: by URLs without percent escapes."""
    media_type = _MEDIA_TYPES.get(recording.suffix.lower(), "audio/*")
    recording = recording.parent.resolve() / recording.name
    try:
        relative = Path(os.path.relpath(recording, destination.parent.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        relative = recording.name
    document.add_linked_file(
        "file:///" + recording.as_posix().lstrip("/"),
        relpath=relative if relative.startswith("../") else f"./{relative}",
        mimetype=media_type,
    )


def _saved_text(save: Callable[[str], None]) -> str:
    """What a library that can only write files would write."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "annotations")
        save(str(path))
        return path.read_text(encoding="utf-8")
