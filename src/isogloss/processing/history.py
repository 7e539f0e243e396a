"""What a model has been through: which speech it was trained and scored on, and its learning curve."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from isogloss.configuration.checkpoints import reading
from isogloss.hub import HISTORY_FILE, SPARE_HISTORY_FILE, is_the_users, optional_file
from isogloss.processing.audio import Clip

_SLACK = 0.1  # seconds that neighbouring segments may share

Spans = Mapping[str, Sequence[Sequence[float]]]
"""For a hash of each recording's content, the start and end of some of its segments."""


@dataclass(frozen=True)
class History:
    """It is saved with a model, and holds no text, name or path.

    Attributes:
        trained: The transcribed speech that this model, or any that it started from, has learned.
        held_out: The dev speech of its last run.
        curve: The `epoch`, the training `loss` and the dev `cer` at each report of that run.
        record: The hash under which the computer that trained it keeps the list of its rows, for replay.
        machine_labelled: The untranscribed speech that it has learned, with text that it wrote itself.
    """

    trained: Spans = field(default_factory=dict)
    held_out: Spans = field(default_factory=dict)
    curve: Sequence[Mapping[str, float]] = ()
    record: str | None = None
    machine_labelled: Spans = field(default_factory=dict)

    @property
    def trained_seconds(self) -> float:
        """The length of all the transcribed speech that it has learned."""
        return length_of(self.trained)

    @classmethod
    def load(cls, name: str | os.PathLike[str], **hub_options: Any) -> History:
        """That of a saved model. One that `IsoglossTrainer` never trained has an empty one."""
        with reading(name, "history"):
            file = optional_file(name, HISTORY_FILE, **hub_options)
            if not file or is_the_users(Path(file)):
                file = optional_file(name, SPARE_HISTORY_FILE, **hub_options)
            return cls(**json.loads(Path(file).read_bytes())) if file else cls()

    @classmethod
    def pooled(cls, histories: Iterable[History]) -> History:
        """That of a model which starts from several."""
        histories = list(histories)
        names = ("trained", "held_out", "machine_labelled")
        spans: dict[str, Any] = {name: joined({}, *(getattr(one, name) for one in histories)) for name in names}
        return cls(**spans)

    def save(self, folder: Path) -> None:
        """Write it, unless it is empty."""
        if self.trained:
            (folder / HISTORY_FILE).write_text(json.dumps(vars(self), sort_keys=True), encoding="utf-8")


def spans_of(clips: Iterable[tuple[Clip, float]]) -> Spans:
    """The spans of clips, each given with its seconds."""
    spans: dict[str, list[tuple[float, float]]] = {}
    for clip, seconds in clips:
        spans.setdefault(recording_of(clip), []).append(_span(clip, seconds))
    return joined({}, spans)


def length_of(spans: Spans) -> float:
    """The seconds that they cover."""
    total = 0.0
    for own in spans.values():
        reached = 0.0
        for start, end in sorted(map(tuple, own)):  # A segment whose boundary was moved is there twice.
            total += max(0.0, end - max(start, reached))
            reached = max(reached, end)
    return total


def joined(first: Spans, *others: Spans) -> Spans:
    """All of the spans, each once."""
    spans = dict(first)
    for recording, own in chain.from_iterable(part.items() for part in others):
        spans[recording] = sorted({*map(tuple, spans.get(recording, ())), *map(tuple, own)})
    return spans


def is_among(spans: Spans, clip: Clip, seconds: float) -> bool:
    """Whether a clip shares speech with `spans`, even if its file was renamed or its boundaries were moved."""
    return overlaps(spans.get(recording_of(clip), ()), clip.start, seconds)


def overlaps(spans: Iterable[Sequence[float]], start: float | None, seconds: float) -> bool:
    """Whether a stretch of a recording shares speech with any of that recording's `spans`."""
    start, least = start or 0.0, min(_SLACK, seconds / 2)
    return any(min(start + seconds, stop) - max(start, first) > least for first, stop in spans)


def recording_of(clip: Clip) -> str:
    """The hash of a clip's whole recording."""
    return Clip(clip.source, rate=clip.rate).fingerprint()[:16]


def _span(clip: Clip, seconds: float) -> tuple[float, float]:
    return round(clip.start or 0.0, 2), round((clip.start or 0.0) + seconds, 2)
