"""The note that stands under each draft. Its mark is a hash of the text as the machine wrote it."""

import re
import unicodedata
from collections.abc import Iterable

import xxhash

DRAFT_SUFFIX, REVIEW_SUFFIX = "-machine-draft", "-draft-review"
UNSURE = 0.6
"""A word with less confidence than this is listed in its draft's note."""
CHECKED = "checked"
"""The note that a corrected draft gets when its file is drafted again."""
REMEDY = (
    "To use one, correct its text. If it is right, replace its note with ok, "
    "or in a text or subtitle file add a full stop."
)

_MARK = re.compile(r"unchecked #(\d{1,6}-[0-9a-f]{8})(?:; unsure: (?:\S+, )*\S+)?")
_CONFIRMED = re.compile(r"(?i)\s*ok\b")


def words_of(text: str) -> list[str]:
    """The words, spelled so that neither spacing nor the form of an accent counts as a change."""
    return unicodedata.normalize("NFC", text).split()


def mark_of(text: str) -> str:
    """The number of words and their hash."""
    words = words_of(text)
    return f"{len(words)}-{xxhash.xxh32_hexdigest(' '.join(words).encode(errors='replace'))}"


def word_count(mark: str) -> int:
    """How many words the marked text has."""
    return int(mark.partition("-")[0])


def note_for(text: str, unsure: Iterable[str] = ()) -> str:
    """What the review tier says of a draft."""
    doubts = ", ".join(unsure)
    return f"unchecked #{mark_of(text)}" + (f"; unsure: {doubts}" if doubts else "")


def all_marks(note: str) -> list[str]:
    """The marks in a note. It has several once drafts are merged."""
    return _MARK.findall(note)


def standing_marks(note: str) -> list[str]:
    """The marks in a note that nobody has confirmed."""
    return [] if _CONFIRMED.match(note) else all_marks(note)


def remarks(note: str) -> str:
    """What a person has typed in a note."""
    return _MARK.sub("", note).strip(" ;")


def tells_of_checking(note: str) -> bool:
    """Whether a note, or one of those that were merged into it, says that its phrase was checked."""
    return not {"ok", CHECKED}.isdisjoint(remarks(note).casefold().split())


def words_tier(name: str) -> str | None:
    """The tier with the word times of a tier of drafted phrases."""
    lane = re.fullmatch(r"phrases(-\d+|@.+)?", name)
    return lane and f"words{lane[1] or ''}"
