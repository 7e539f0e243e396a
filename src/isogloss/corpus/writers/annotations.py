"""ELAN files and Praat TextGrids, with tiers of phrases, words and, after alignment, characters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from isogloss.corpus.drafts.notes import DRAFT_SUFFIX
from isogloss.corpus.drafts.originals import Memory, Original
from isogloss.corpus.writers.elan import ElanDocument
from isogloss.corpus.writers.phrases import Interval, find_phrases, milliseconds
from isogloss.corpus.writers.praat import PraatDocument
from isogloss.transcript import Transcript

_PHRASE_MS = 15_000
_SEGMENT_MS = 90_000  # Only an aligned text without lines or full stops has longer ones.


class _Tier(NamedTuple):
    name: str
    parent: str | None
    intervals: list[Interval]


def render_eaf(transcripts: Sequence[Transcript], recording: Path | None, destination: Path | None) -> str:
    """An ELAN file in which each tier of words or characters is included in the one above."""
    document = ElanDocument.new(recording, destination)
    _fill(document, transcripts)
    document.memory = drafted_phrases(transcripts)
    return document.render()


def render_textgrid(transcripts: Sequence[Transcript]) -> str:
    """A TextGrid in Praat's long form, from 0 to the end of the last transcript."""
    ends = [milliseconds(transcript.end) for transcript in transcripts if transcript.end]
    document = PraatDocument(0, max([1, *ends]) / 1000)  # Praat refuses a TextGrid of no length.
    _fill(document, transcripts)
    return document.render()


def drafted_phrases(transcripts: Sequence[Transcript]) -> Memory:
    """What is remembered of the drafts in a new ELAN file or TextGrid."""
    return Memory(
        {
            tier.name.removesuffix(DRAFT_SUFFIX): [Original.of(*phrase.segment) for phrase in tier.intervals]
            for tier in _tiers(transcripts)
            if tier.name.endswith(DRAFT_SUFFIX)
        }
    )


def phrases_of(transcript: Transcript) -> list[Interval]:
    """A transcript's segments. One that has none is cut at its pauses."""
    longest = _SEGMENT_MS if transcript.segments else _PHRASE_MS
    return list(find_phrases(transcript, lambda phrase: phrase.end - phrase.start <= longest))


def _fill(document: ElanDocument | PraatDocument, transcripts: Sequence[Transcript]) -> None:
    for tier in _tiers(transcripts):
        segments = [interval.segment for interval in tier.intervals]
        if tier.name.endswith(DRAFT_SUFFIX):
            document.set_drafts(tier.name.removesuffix(DRAFT_SUFFIX), segments, [one.note for one in tier.intervals])
        else:
            document.set_tier(tier.name, segments, tier.parent)


def _tiers(transcripts: Sequence[Transcript]) -> Iterator[_Tier]:
    mark = DRAFT_SUFFIX if any(transcript.draft for transcript in transcripts) else ""
    for suffix, phrases in _by_suffix(transcripts).items():
        words = [word for phrase in phrases for word in phrase.parts]
        yield _Tier(f"phrases{suffix}{mark}", None, phrases)
        yield _Tier(f"words{suffix}", f"phrases{suffix}{mark}", words)
        if characters := [character for word in words for character in word.parts]:
            yield _Tier(f"characters{suffix}", f"words{suffix}", characters)


def _by_suffix(transcripts: Sequence[Transcript]) -> dict[str, list[Interval]]:
    """The phrases of each tier, by what its name ends in: `@` and a speaker, or a number where phrases overlap."""
    by_speaker: defaultdict[str, list[Interval]] = defaultdict(list)
    others: list[list[Interval]] = []
    for transcript in sorted(transcripts, key=lambda transcript: transcript.start):
        others.append([])
        for phrase in phrases_of(transcript):
            suffix = f"@{phrase.speaker.replace('@', '_')}" if phrase.speaker else ""
            is_free = suffix and not (by_speaker[suffix] and by_speaker[suffix][-1].end > phrase.start)
            (by_speaker[suffix] if is_free else others[-1]).append(phrase)
    lanes = _lanes(others) or ([] if by_speaker else [[]])
    return by_speaker | {f"-{number}" if number > 1 else "": lane for number, lane in enumerate(lanes, 1)}


def _lanes(segments: Sequence[list[Interval]]) -> list[list[Interval]]:
    """The phrases, dealt into series that do not overlap, since no tier may. A segment's phrases stay together."""
    lanes: list[list[Interval]] = []
    for phrases in sorted(filter(None, segments), key=lambda phrases: phrases[0].start):
        if free := next((lane for lane in lanes if lane[-1].end <= phrases[0].start), None):
            free.extend(phrases)
        else:
            lanes.append(phrases)
    return lanes
