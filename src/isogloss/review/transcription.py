"""One transcription tier of an ELAN document with its drafts, as a list of segments that can be edited."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

from isogloss.corpus.drafts.notes import DRAFT_SUFFIX, REVIEW_SUFFIX, words_tier
from isogloss.corpus.drafts.originals import Original
from isogloss.corpus.drafts.segments import Timed, coinciding, covering, overlapping
from isogloss.corpus.readers.tier_names import naming_of
from isogloss.corpus.readers.tiers import Tier
from isogloss.corpus.writers.phrases import printable, whole_phrase
from isogloss.corpus.writers.renewal import Draft, DraftTier
from isogloss.review.document import EditableDocument
from isogloss.review.notes import as_draft, own_remarks, state_of, unsure_words
from isogloss.review.segments import Edit, Place, RefusedError, Segment, State
from isogloss.transcript import Transcript

_CHANGED = "It was changed meanwhile, in ELAN or in another tab."


class Transcription:
    """Text that a person typed on the tier itself is corrected there. All other work is on the tier of drafts.

    Attributes:
        name: The transcription tier's. The document may have only its drafts, or not even those.
        speaker: Empty if the document names none.
    """

    def __init__(self, document: EditableDocument, name: str, tiers: Mapping[str, Tier]) -> None:
        self._document, self.name = document, name
        named = [tiers[one] for one in (name, name + DRAFT_SUFFIX) if one in tiers]
        self.speaker = next(filter(None, (naming_of(replace(tier, name=name)).speaker for tier in named)), "")

        drafted = DraftTier(document, name)
        self._drafts = drafted.drafts()
        self._own = sorted(tiers[name].segments) if name in tiers else []
        self._typed = {segment[:2] for segment in drafted.typed()}  # Other text on the tier is a copy of a draft.
        self._anchored = {draft[:2] for one in document.anchored(name) for draft in overlapping(self._drafts, one)}
        self._words_tier = "" if name in tiers else words_tier(name) or ""
        self._has_words = self._words_tier in tiers
        self._words = sorted(tiers[self._words_tier].segments) if self._has_words else []
        self._drafts_changed = self._words_changed = False

    def segments(self) -> list[Segment]:
        """The typed text, the drafts that it does not cover, and the empty segments that have neither."""
        written = self._written()
        typed = [segment for segment in written if segment[:2] in self._typed]
        found = [Segment(self.name, start, end, text, State.CHECKED, locked=True) for start, end, text in typed]
        for draft in self._drafts:
            if not covering(typed, draft):
                locked = draft[:2] in self._anchored or bool(covering(written, draft))
                found.append(Segment(self.name, *draft[:3], state_of(draft), unsure_words(draft.note), locked))
        for start, end, text in self._own:
            if not text.strip() and not overlapping(self._drafts, (start, end)):
                found.append(Segment(self.name, start, end, "", State.DRAFT))
        return [segment for segment in found if segment.seconds > 0]

    def add_empty(self, spans: Iterable[Timed]) -> None:
        """Give a tier that has no segments these, without text."""
        earliest = self._document.earliest
        segments = [Segment(self.name, max(start, earliest), end, "", State.DRAFT) for start, end in spans]
        self._drafts = [as_draft(segment) for segment in segments if segment.seconds > 0]
        self._drafts_changed = True

    def apply(self, edit: Edit) -> None:
        """Make a change, or refuse it and change nothing."""
        if edit.speaker is not None:
            self._rename(*edit.speaker)
            return
        if not (edit.before and edit.after):
            raise RefusedError("A segment can be changed, but neither added nor deleted.")
        present = {segment.place: segment for segment in self.segments()}
        after = sorted(map(_cleaned, edit.after), key=attrgetter("start"))
        if all(_is_there(segment, present) for segment in after):
            return  # It was saved by a server that was stopped before it could say so.
        before = [_as_it_is(segment, present) for segment in sorted(edit.before, key=attrgetter("start"))]
        if [segment.span for segment in before] == [segment.span for segment in after]:
            for old, new in zip(before, after, strict=True):
                self._change_text(old, new)
        else:
            self._check_room(before, after)
            self._replace_drafts(before, after)
            self._fit_words(before, after)

    def renew(self, heard: Mapping[Place, Transcript]) -> bool:
        """Give new text to those of these segments that are still untouched drafts. Returns whether any is.

        Their times stay, so this has far less to do than `DraftTier.renew`, which takes seconds in a long file.
        """
        untouched = [one for one in self.segments() if one.state is State.DRAFT and one.place in heard]
        phrases = [whole_phrase(heard[segment.place], *segment.span) for segment in untouched]
        if not phrases:
            return False
        drafts = [Draft(*phrase.segment, phrase.note) for phrase in phrases]
        self._drafts, self._drafts_changed = _put_in(self._drafts, drafts, drafts), True
        memory = self._document.memory
        originals = [Original.of(*phrase.segment) for phrase in phrases if phrase.text]
        memory.originals[self.name] = _put_in(memory.originals.get(self.name, []), originals, drafts)
        memory.segments[self.name] = [(start, end) for start, end, _ in self._own]
        if self._has_words:
            words = [
                word for phrase in phrases for word in _inside(phrase.segment, (one.segment for one in phrase.parts))
            ]
            self._words, self._words_changed = _put_in(self._words, words, drafts), True
        return True

    def write(self) -> None:
        """Put the changes so far in the document."""
        if self._drafts_changed:
            notes = [draft.note for draft in self._drafts]
            self._document.set_drafts(self.name, [draft[:3] for draft in self._drafts], notes)
        if self._words_changed:
            self._document.set_tier(self._words_tier, self._words)
        self._drafts_changed = self._words_changed = False

    def _written(self) -> list[tuple[float, float, str]]:
        return [segment for segment in self._own if segment[2].strip()]

    def _rename(self, old: str, new: str) -> None:
        if printable(self.speaker) not in (printable(old), printable(new)):
            raise RefusedError(_CHANGED)
        self.write()  # A tier that is yet to be made would not get the name.
        self.speaker = printable(new)
        family = {self.name, self.name + DRAFT_SUFFIX, self.name + REVIEW_SUFFIX, self._words_tier}
        self._document.set_participant(family, self.speaker)

    def _change_text(self, old: Segment, new: Segment) -> None:
        own = coinciding(self._written(), old.span) or covering(self._written(), old.span)
        if len(own) > 1:
            raise RefusedError(f"This draft was copied to several annotations of {self.name}. Change it in ELAN.")
        if not own or own[0][:2] not in self._typed:
            self._replace_drafts([old], [replace(new, locked=old.locked)])
        # A copy must follow its draft, or it would pass for a person's text once the draft is confirmed.
        for start, end, text in own:
            self._document.set_text(self.name, start, end, new.text)
            self._own[self._own.index((start, end, text))] = start, end, new.text
            if new.state is State.CHECKED:
                self._typed.add((start, end))

    def _check_room(self, before: Sequence[Segment], after: Sequence[Segment]) -> None:
        if any(segment.locked for segment in before):
            raise RefusedError("Other annotations depend on this segment's times. Change them in ELAN.")
        leaving = {segment.span for segment in before}
        staying = [draft for draft in self._drafts if draft[:2] not in leaving]
        is_taken = any(overlapping(tier, new.span) for tier in (staying, self._written()) for new in after)
        if is_taken or any(first.end > second.start for first, second in pairwise(after)):
            raise RefusedError("It would overlap another segment of its tier.")
        if any(segment.seconds <= 0 for segment in after):
            raise RefusedError("A segment must end after it starts.")
        if after[0].start < self._document.earliest:
            raise RefusedError("It would begin before the file's media offset.")

    def _replace_drafts(self, before: Sequence[Segment], after: Sequence[Segment]) -> None:
        """Each remark of the old drafts goes to the first new one that shares its time."""
        leaving = {segment.span for segment in before}
        remarks: list[list[str]] = [[] for _ in after]
        for draft in self._drafts:
            if draft[:2] in leaving and (remark := own_remarks(draft.note)):
                heir = next((index for index, new in enumerate(after) if new.end > draft.start), -1)
                remarks[heir].append(remark)
        added = [as_draft(segment, "; ".join(own)) for segment, own in zip(after, remarks, strict=True)]
        self._drafts = sorted([*(draft for draft in self._drafts if draft[:2] not in leaving), *added])
        self._drafts_changed = True

    def _fit_words(self, before: Sequence[Segment], after: Sequence[Segment]) -> None:
        moved = {word for segment in before for word in overlapping(self._words, segment.span)}
        fitted = [word for phrase in after for word in _inside(phrase.span, moved)]
        if set(fitted) != moved:
            self._words = sorted([*(word for word in self._words if word not in moved), *fitted])
            self._words_changed = True


def _inside(phrase: Timed, words: Iterable[Timed]) -> list[tuple[float, float, str]]:
    """The words whose middles lie in a phrase, cut to it, since ELAN lets none stick out."""
    first, last = phrase[:2]
    return [
        (max(start, first), min(end, last), text) for start, end, text in words if first <= (start + end) / 2 < last
    ]


def _put_in[Item: Timed](tier: Sequence[Item], new: Iterable[Item], places: Iterable[Timed]) -> list[Item]:
    """A tier with `new` items in place of those that it has in `places`."""
    old = {item for place in places for item in overlapping(tier, place)}
    return sorted([*(item for item in tier if item not in old), *new])


def _as_it_is(seen: Segment, present: Mapping[Place, Segment]) -> Segment:
    """The segment that the person saw. Since then, only the machine may have changed it."""
    now = present.get(seen.place)
    if now is None:
        raise RefusedError(_CHANGED)
    is_as_seen = seen.state is not State.DRAFT and printable(seen.text) == printable(now.text)
    if now.state is not State.DRAFT and not is_as_seen:
        raise RefusedError(_CHANGED)
    return now


def _is_there(segment: Segment, present: Mapping[Place, Segment]) -> bool:
    now = present.get(segment.place)
    return now is not None and (now.text, now.state) == (segment.text, segment.state)


def _cleaned(segment: Segment) -> Segment:
    _, start, end = segment.place
    unsure = tuple(map(printable, segment.unsure))
    return replace(segment, start=start / 1000, end=end / 1000, text=printable(segment.text), unsure=unsure)
