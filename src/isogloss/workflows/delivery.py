"""Delivering transcripts: to a stream, or as a file for each recording."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

from datasets import Dataset

from isogloss import processes
from isogloss.corpus.drafts.originals import Memory
from isogloss.corpus.drafts.records import Record, remember_for_recording, write_result
from isogloss.corpus.writers import FORMATS, TIMED_FORMATS, drafts_in, render
from isogloss.corpus.writers.redrafting import Redraft, Slot
from isogloss.transcript import Transcript
from isogloss.workflows.destinations import Subject
from isogloss.workflows.results import is_untouched

logger = logging.getLogger(__name__)

type Stretch = tuple[int, float, float | None]
"""A row of the corpus, and the seconds of its recording that are heard. No end means all the rest."""


@dataclass(frozen=True)
class Result:
    """One file that is to be written, or one piece of what is printed.

    Attributes:
        format: One of `FORMATS`.
        subject: The recording or document that it describes.
        rows: The corpus's row for each of its transcripts.
        slots: Where in the recording each lies.
        path: Where it goes. `None` is the stream.
        job: A hash of what it is made from.
        redraft: The files that it is a drafted copy of, if it is one.
    """

    format: str
    subject: Subject
    rows: list[int]
    slots: list[Slot]
    path: Path | None = None
    job: str = ""
    redraft: Redraft | None = None

    @property
    def stretches(self) -> list[Stretch]:
        """What each of its transcripts is of."""
        return [(row, slot.start, slot.end) for row, slot in zip(self.rows, self.slots, strict=True)]


def count_stretches(results: Iterable[Result]) -> Counter[Stretch]:
    """How many of `results` need each stretch, in the order in which they are first needed."""
    return Counter(stretch for result in results for stretch in result.stretches)


@dataclass
class Delivery:
    """The results that a command will write. `plan_delivery` makes one.

    Attributes:
        results: In the order in which they are written.
        rows: A row for each of their stretches, in the order of `count_stretches`.
        kept: The files that were asked for, but must stay as they are.
    """

    results: Sequence[Result]
    rows: Dataset
    kept: list[Path] = field(default_factory=list)

    def deliver(self, transcripts: Iterable[Transcript], stream: TextIO) -> bool:
        """Write each result as soon as it is whole. Returns whether all that was asked for was written."""
        failed, remaining, needed = False, iter(transcripts), count_stretches(self.results)
        heard: dict[Stretch, Transcript] = {}
        for result in self.results:
            own = []
            for stretch in result.stretches:
                if stretch not in heard:
                    heard[stretch] = next(remaining)
                needed[stretch] -= 1
                own.append(heard[stretch] if needed[stretch] else heard.pop(stretch))
            failed = failed or any(transcript.error is not None for transcript in own)
            if processes.is_main():
                self._write(result, own, stream)
        next(remaining, None)  # This ends the progress bar.
        return not (failed or self.kept)

    def _write(self, result: Result, transcripts: list[Transcript], stream: TextIO) -> None:
        path, errors = result.path, [transcript.error is not None for transcript in transcripts]
        is_line = path is None and result.format not in TIMED_FORMATS
        if errors and all(errors) and not is_line:
            return  # An empty file must not take the place of a good one.
        if path is not None and not _is_still_free(result, path):
            logger.warning(f"{path} was made or changed during this run, so it is left as it is.")
            self.kept.append(path)
            return
        text, memory = _render(result, transcripts)
        subject = result.subject
        if subject.recording and memory.originals.get(""):
            remember_for_recording(subject.recording, FORMATS[result.format], memory)
        if path is None:
            print(text, end="", file=stream, flush=True)
            return
        record = Record(
            place=subject.place,
            sound=subject.sound,
            job="" if any(errors) else result.job,
            typed=result.redraft is not None,
            memory=memory.to_json() if memory != Memory() else "",
        )
        write_result(path, text, record)


def _render(result: Result, transcripts: list[Transcript]) -> tuple[str, Memory]:
    if result.redraft is not None:
        if any(segment.speaker for transcript in transcripts for segment in transcript.segments):
            logger.warning(f"The drafts for {result.subject.name} go on the tiers that it has, not on speakers' tiers.")
        document = result.redraft.apply(zip(result.slots, transcripts, strict=True), result.path)
        return document.render(), document.memory
    if result.format not in TIMED_FORMATS:
        transcripts = [replace(transcript, audio=result.subject.name) for transcript in transcripts]
    return render(transcripts, result.format, destination=result.path), drafts_in(transcripts, result.format)


def _is_still_free(result: Result, path: Path) -> bool:
    """A long run gives a person time to start on a file. One that is carried over is read only as it is replaced."""
    is_carried = result.redraft is not None and result.redraft.earlier is not None
    return is_carried or not path.exists() or is_untouched(path)
