"""What the page shows of an ELAN file, and the changes that it asks for."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, NamedTuple

from pydantic import Field

from isogloss.corpus.writers.phrases import milliseconds
from isogloss.errors import IsoglossError

type Seconds = Annotated[float, Field(gt=-1e7, lt=1e7)]  # A media offset can put a segment before its recording.


class RefusedError(IsoglossError):
    """An edit does not fit the file as it now is, so trying it again would not help."""


class State(StrEnum):
    """Whose text a segment holds."""

    DRAFT = "draft"  # The machine's, or none yet. It may be replaced.
    UNFINISHED = (
        "unfinished"  # A person has worked on it, but has not confirmed it. It is neither replaced nor learned.
    )
    CHECKED = "checked"


class Place(NamedTuple):
    """What tells a segment from the others of its file. Times are in milliseconds."""

    tier: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of a transcription tier, or of the drafts for it.

    Attributes:
        tier: The name of the transcription tier.
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        text: On one line.
        state: Whose text it is.
        unsure: The words of a draft that the model doubted.
        locked: Other annotations depend on its times, so those can be changed only in ELAN.
    """

    tier: str
    start: Seconds
    end: Seconds
    text: str
    state: State
    unsure: tuple[str, ...] = ()
    locked: bool = False

    @property
    def span(self) -> tuple[float, float]:
        """Its start and its end."""
        return self.start, self.end

    @property
    def seconds(self) -> float:
        """Its length."""
        return self.end - self.start

    @property
    def place(self) -> Place:
        """Its tier and times."""
        return Place(self.tier, milliseconds(self.start), milliseconds(self.end))


@dataclass(frozen=True)
class Edit:
    """A change to one tier. It says what the person saw, so that it never replaces what they did not see.

    Attributes:
        id: The page may send an edit twice, if it cannot tell whether it arrived.
        recording: The name of the ELAN file within the folder.
        tier: The name of the transcription tier.
        before: The segments to replace.
        after: Those that take their place.
        speaker: The old and the new name of the tier's speaker.
    """

    id: str
    recording: str
    tier: str
    before: tuple[Segment, ...] = ()
    after: tuple[Segment, ...] = ()
    speaker: tuple[str, str] | None = None
