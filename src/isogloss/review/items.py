"""A segment together with its file, as the learner sees it."""

from collections.abc import Iterable
from typing import NamedTuple

from isogloss.corpus.readers.rows import Row
from isogloss.review.elan_file import ElanFile
from isogloss.review.segments import Place, Segment, State


class Item(NamedTuple):
    """Two are equal only if the segment's text and state are too."""

    file: ElanFile
    segment: Segment

    @property
    def key(self) -> tuple[str, Place]:
        """What stays the same when its text changes."""
        return self.file.name, self.segment.place

    def row(self) -> Row:
        """A segment that is not confirmed has no text, which also takes back any that the model has learned for it."""
        file, segment = self
        return Row(
            origin=f"{file.name}, tier {segment.tier}, {segment.start:.3f} s",
            name=file.name,
            audio=file.recording.name,
            text=segment.text if segment.state is State.CHECKED else "",
            start=segment.start,
            end=segment.end,
            channel=file.recording.channel,
            speaker=file.contents.speakers.get(segment.tier) or None,
        )


def all_items(files: Iterable[ElanFile]) -> list[Item]:
    """Every segment, in the order of the page."""
    return [Item(file, segment) for file in files for segment in file.contents.segments]


def confirmed_items(files: Iterable[ElanFile]) -> set[Item]:
    """The segments that a model can learn from."""
    return {Item(file, segment) for file in files for segment in file.contents.checked if segment.text}


def seconds_in(items: Iterable[Item]) -> float:
    """Their length together."""
    return sum(item.segment.seconds for item in items)


def first_seconds(items: Iterable[Item], seconds: float) -> list[Item]:
    """The first of `items`, until they last for `seconds`."""
    taken = []
    for item in items:
        if seconds <= 0:
            break
        taken.append(item)
        seconds -= item.segment.seconds
    return taken
