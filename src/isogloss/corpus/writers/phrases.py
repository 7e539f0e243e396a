"""Phrases in whole milliseconds: what the timed formats are made from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import regex

from isogloss.corpus.drafts.notes import UNSURE, note_for
from isogloss.corpus.drafts.segments import Segment
from isogloss.errors import IsoglossError
from isogloss.processing.scripts import spaces_before
from isogloss.transcript import Transcript, Word

_PAUSE_MS = 500  # ends a phrase, in a transcript that has no segments
_PUNCTUATION_MS = 300  # the pause that a comma or a full stop is worth, in choosing where to cut
CLAUSE_END = regex.compile(r"\p{Terminal_Punctuation}\p{P}*$")
UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\ufffe\uffff]")  # XML cannot hold these, even escaped


@dataclass(frozen=True, slots=True)
class Interval:
    """A phrase, a word or a character, with the next smaller ones as its `parts`. Times are in milliseconds."""

    start: int
    end: int
    text: str
    parts: tuple[Interval, ...] = ()
    confidence: float = 1.0
    speaker: str | None = None

    @property
    def segment(self) -> Segment:
        """Its times in seconds, and its text."""
        return self.start / 1000, self.end / 1000, self.text

    @property
    def is_unsure(self) -> bool:
        """Whether a word is worth a person's closer look."""
        return self.confidence < UNSURE

    @property
    def note(self) -> str:
        """What marks a phrase as a draft."""
        return note_for(self.text, (as_noted(word.text) for word in self.parts if word.is_unsure))


def as_noted(written: str) -> str:
    """A written word as a draft's note lists it: without the mark after it."""
    return CLAUSE_END.sub("", written) or written


def milliseconds(seconds: float) -> int:
    """The nearest whole millisecond."""
    return round(1000 * float(seconds))


def find_phrases(transcript: Transcript, fits: Callable[[Interval], bool]) -> Iterator[Interval]:
    """A transcript's segments, as written, cut further at the best places until each `fits` or is one word."""
    words = _intervals(transcript.words, 0)
    if not words:
        yield from _untimed_phrase(transcript)
        return
    spaced = _with_spaces(words, printable(transcript.written or transcript.text))
    stops = list(accumulate(segment.word_count for segment in transcript.segments))
    starts, ends = _edges(words, transcript)
    if not stops:
        pauses = (index for index in range(1, len(words)) if words[index].start - words[index - 1].end >= _PAUSE_MS)
        stops = [*pauses, len(words)]
    pending = list(pairwise([0, *stops]))[::-1]
    while pending:
        first, stop = pending.pop()
        parts = words[first:stop]
        text = "".join(spaced[first:stop]).strip()
        phrase = Interval(starts[first], ends[stop - 1], text, parts, speaker=parts[0].speaker)
        if len(parts) == 1 or fits(phrase):
            yield phrase
        else:
            cut = first + _best_cut(parts)
            pending += [(cut, stop), (first, cut)]


def whole_phrase(transcript: Transcript, start: float, end: float) -> Interval:
    """A transcript as one phrase between two times."""
    words = _intervals(transcript.words, 0)
    return Interval(milliseconds(start), milliseconds(end), printable(transcript.written or transcript.text), words)


def part_of(phrase: Interval, start: int, end: int) -> Interval | None:
    """The words whose middles lie between two times, if there are any, as a phrase of that stretch."""
    spaced = _with_spaces(phrase.parts, phrase.text)
    inside = [index for index, word in enumerate(phrase.parts) if start <= (word.start + word.end) / 2 < end]
    text = "".join(spaced[index] for index in inside).strip()
    return Interval(start, end, text, tuple(phrase.parts[index] for index in inside)) if inside else None


def _edges(words: Sequence[Interval], transcript: Transcript) -> tuple[list[int], list[int]]:
    """Where a phrase starts if it begins with each word, and where it ends with each. Segments keep their margins."""
    starts, ends, first = [word.start for word in words], [word.end for word in words], 0
    for segment in transcript.segments:
        last = first + segment.word_count - 1
        starts[first] = max(min(starts[first], milliseconds(segment.start)), ends[first - 1] if first else 0)
        ends[last] = max(ends[last], milliseconds(segment.end))
        first = last + 1
    return starts, ends


def _untimed_phrase(transcript: Transcript) -> Iterator[Interval]:
    if not transcript.text.strip():
        return
    if transcript.end is None:
        raise IsoglossError(f"The text {transcript.text[:40]!r} has no times. Align it first, or write txt or jsonl.")
    yield from _intervals([Word(transcript.text, transcript.start, transcript.end, 1.0)], 0)


def _intervals(words: Iterable[Word], earliest: int) -> tuple[Interval, ...]:
    """Round times so that nothing is empty, overlaps its neighbour or sticks out of its parent."""
    intervals = []
    for word in words:
        start = max(milliseconds(word.start), earliest)
        parts = _intervals(word.characters, start)
        earliest = max(milliseconds(word.end), parts[-1].end if parts else start + 1)
        text, speaker = printable(word.written or word.word), word.speaker and printable(word.speaker)
        intervals.append(Interval(start, earliest, text, parts, word.confidence, speaker))
    return tuple(intervals)


def printable(text: str) -> str:
    """`text` on one line, without the characters that XML cannot hold."""
    return UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def _with_spaces(words: tuple[Interval, ...], text: str) -> list[str]:
    """Each word, after a space if it has one in `text`."""
    texts = [word.text for word in words]
    return [space + word for space, word in zip(spaces_before(texts, text), texts, strict=True)]


def _best_cut(words: tuple[Interval, ...]) -> int:
    """The word that should begin a new phrase: after a pause or punctuation, and near the middle."""

    def merit(index: int) -> float:
        previous = words[index - 1]
        pause = words[index].start - previous.end + _PUNCTUATION_MS * bool(CLAUSE_END.search(previous.text))
        return (pause + 50) * min(index, len(words) - index)

    return max(range(1, len(words)), key=merit)
