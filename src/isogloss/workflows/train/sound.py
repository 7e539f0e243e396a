"""The untranscribed sound of a run: what is left of the user's recordings once all other speech is taken out."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset

from isogloss.corpus import load_corpus
from isogloss.corpus.digest import digest_rows
from isogloss.errors import IsoglossError
from isogloss.inference.pieces import cut_at_pauses
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.history import History, Spans, joined, recording_of, spans_of
from isogloss.progress import with_progress
from isogloss.training.data import TrainingData
from isogloss.training.rows import report_exclusions
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.transcribe import gather_inputs

logger = logging.getLogger(__name__)

_TICKS = 100  # in a second
_SHORTEST_SECONDS = 1.0
_WHOLE_SECONDS = 20.0  # A stretch up to this long is not cut.
_LONGEST_SECONDS = 300.0  # Longer stretches are divided, so that a run without time for all hears some of each.
_HEADER_SLACK = 0.05  # seconds by which a file's header may differ from its samples
_SET_ASIDE = ("dev", "test")


class Stretch(NamedTuple):
    """A part of one of the rows' recordings. Its `start` and `end` are as in a corpus."""

    row: int
    start: float | None
    end: float | None
    seconds: float


@dataclass(frozen=True)
class Sound:
    """Stretches that overlap neither each other nor any training, dev or test speech.

    Attributes:
        rows: What `--untranscribed` names. Their text is never read.
        stretches: The parts of their recordings that may be used.
        digest: A hash of the rows' audio.
    """

    rows: Dataset
    stretches: Sequence[Stretch]
    digest: str

    @classmethod
    def read(cls, request: TrainingRequest, data: TrainingData, history: History, target: str | None) -> Sound:
        """That of a run on `data`, whose starting point has the `history`. Refuses to be empty."""
        rows = gather_inputs(request.untranscribed, request.tier, request.channel)
        taken = joined(history.trained, history.held_out, _spans(_transcribed_rows(request, data)))
        taken = joined(taken, _spans(row for row in rows if _is_barred(row, target)))
        stretches = list(_free_stretches(rows, taken))
        if not stretches:
            raise IsoglossError(
                f"All the sound in {', '.join(request.untranscribed)} is training, dev or test speech, or is marked "
                "as another language. Give --untranscribed other recordings, or leave it out."
            )
        return cls(rows, stretches, digest_rows(rows, ()))

    @property
    def seconds(self) -> float:
        """Its length, with any silence."""
        return sum(stretch.seconds for stretch in self.stretches)

    def clip(self, stretch: Stretch) -> Clip:
        """The audio of one of its stretches or pieces."""
        return replace(Clip.from_row(self.rows[stretch.row]), start=stretch.start, end=stretch.end)

    def pieces(self, max_seconds: float, seed: int) -> Iterator[Stretch]:
        """The speech, cut at pauses, with the stretches in a random order. Audio is read only as it is needed."""
        for stretch in random.Random(seed).sample(self.stretches, len(self.stretches)):
            try:
                yield from self._pieces_of(stretch, max_seconds)
            except IsoglossError as error:
                logger.warning(f"{error} The rest of that stretch is left out.")

    def _pieces_of(self, stretch: Stretch, max_seconds: float) -> Iterator[Stretch]:
        for piece in cut_at_pauses(self.clip(stretch).blocks(), max_seconds=max_seconds, whole_seconds=_WHOLE_SECONDS):
            start, seconds = (stretch.start or 0.0) + piece.start / SAMPLING_RATE, len(piece.samples) / SAMPLING_RATE
            if piece.speech and seconds >= _SHORTEST_SECONDS:
                # A whole row keeps its own times, and so the features that it would have if it were transcribed.
                is_whole = math.isclose(seconds, stretch.seconds, abs_tol=_HEADER_SLACK)
                yield stretch if is_whole else Stretch(stretch.row, round(start, 3), round(start + seconds, 3), seconds)


def _transcribed_rows(request: TrainingRequest, data: TrainingData) -> Iterator[dict[str, Any]]:
    """The run's own rows, and all that its corpora set aside, even those that it could not use."""
    for corpus in (data.train, *data.devs):
        yield from corpus
    reading: dict[str, Any] = {"tier": request.tier, "keep_drafts": True, "inventory": []}
    yield from (row for row in load_corpus(request.corpora, split="all", **reading) if row.get("split") in _SET_ASIDE)
    if request.dev is not None:
        yield from (row for row in load_corpus(request.dev, split="all", **reading) if row.get("split") != "train")
    if request.withheld:
        yield from load_corpus(request.withheld, split="test", **reading)


def _is_barred(row: dict[str, Any], target: str | None) -> bool:
    is_foreign = target and row.get("language") and row["language"].casefold() != target.casefold()
    return bool(is_foreign) or row.get("split") in _SET_ASIDE


def _spans(rows: Iterable[dict[str, Any]]) -> Spans:
    clips = []
    for row in rows:
        with suppress(IsoglossError):  # What cannot be read cannot be trained on either.
            clip = Clip.from_row(row)
            recording_of(clip)
            clips.append((clip, clip.duration()))
    return spans_of(clips)


def _free_stretches(rows: Dataset, taken: Spans) -> Iterator[Stretch]:
    """What the rows have beyond the `taken` spans. An ELAN or Praat file also gives what lies between its segments."""
    wanted: defaultdict[str, list[Stretch]] = defaultdict(list)
    annotated: dict[str, Stretch] = {}
    problems = []
    for index, row in enumerate(with_progress(rows, "Measuring")):
        try:
            clip = Clip.from_row(row)
            recording, seconds = recording_of(clip), clip.duration()
            wanted[recording].append(Stretch(index, clip.start, clip.end, seconds))
            if row.get("document") and recording not in annotated:
                annotated[recording] = Stretch(index, None, None, clip.header().seconds)
        except IsoglossError as error:
            problems.append(str(error) if row["origin"] in str(error) else f"{row['origin']}: {error}")
    report_exclusions(problems, len(problems), len(rows))
    for recording, stretches in wanted.items():
        whole = [annotated[recording]] if recording in annotated else []
        yield from _without([*stretches, *whole], taken.get(recording, ()))


def _without(stretches: Sequence[Stretch], taken: Iterable[Sequence[float]]) -> Iterator[Stretch]:
    """The parts of one recording's `stretches` that lie in no `taken` span, and in no earlier stretch."""
    ticks = [(round(_TICKS * (one.start or 0)), round(_TICKS * ((one.start or 0) + one.seconds))) for one in stretches]
    is_free = np.ones(max(stop for _, stop in ticks), dtype=bool)
    for start, end in taken:
        is_free[round(_TICKS * start) : round(_TICKS * end)] = False
    for stretch, (first, stop) in zip(stretches, ticks, strict=True):
        if is_free[first:stop].all() and _SHORTEST_SECONDS <= stretch.seconds <= _LONGEST_SECONDS:
            yield stretch
        else:
            edges = first + np.flatnonzero(np.diff(is_free[first:stop], prepend=False, append=False))
            for start, end in (edges.reshape(-1, 2) / _TICKS).tolist():
                yield from _divided(stretch.row, start, end)
        is_free[first:stop] = False


def _divided(row: int, start: float, end: float) -> Iterator[Stretch]:
    if end - start >= _SHORTEST_SECONDS:
        count = math.ceil((end - start) / _LONGEST_SECONDS)
        edges = np.linspace(start, end, count + 1).round(2).tolist()
        yield from (Stretch(row, first, last, last - first) for first, last in pairwise(edges))
