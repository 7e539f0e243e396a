"""A segment's state, as it is written in the note under its draft."""

import re

from isogloss.corpus.drafts.notes import CHECKED, all_marks, note_for, remarks, tells_of_checking
from isogloss.corpus.writers.renewal import Draft
from isogloss.review.segments import Segment, State

_CONFIRMED = "ok"
_UNFINISHED = "unfinished"  # Like any remark, it keeps a draft from being replaced.
_STATE_WORDS = re.compile(rf"^(?:{_CONFIRMED}\b[ ;]*|{CHECKED}$|{_UNFINISHED}(?:; |$))", re.IGNORECASE)
_UNSURE = re.compile(r"; unsure: ((?:\S+, )*[^\s;]+)")


def state_of(draft: Draft) -> State:
    """The state of a draft as `DraftTier` gives it."""
    is_vouched_for = bool(draft.text.strip()) or tells_of_checking(draft.note)
    if is_vouched_for and not all_marks(draft.note):
        return State.CHECKED
    return State.UNFINISHED if draft.fixed else State.DRAFT


def unsure_words(note: str) -> tuple[str, ...]:
    """The words that a note lists as doubtful."""
    return tuple(word for listing in _UNSURE.findall(note) for word in listing.split(", "))


def own_remarks(note: str) -> str:
    """What a person has typed in a note, apart from a word that only gives its state."""
    return _STATE_WORDS.sub("", remarks(note))


def as_draft(segment: Segment, remark: str = "") -> Draft:
    """A segment, with a note from which every command will read its state."""
    if segment.state is State.CHECKED:
        note = f"{_CONFIRMED} {remark}".strip()
    else:
        doubts = [word for word in segment.unsure if word in segment.text]
        unfinished = _UNFINISHED if segment.state is State.UNFINISHED else ""
        note = "; ".join(filter(None, [note_for(segment.text, doubts), unfinished, remark]))
    is_fixed = segment.state is not State.DRAFT or bool(remark) or segment.locked
    return Draft(segment.start, segment.end, segment.text, note, is_fixed)
