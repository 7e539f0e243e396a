"""Deciding what the model does next: draft what the person is about to reach, learn, or draft the rest."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import groupby
from typing import Any, Literal, NamedTuple

from isogloss.corpus.readers.rows import Row
from isogloss.errors import IsoglossError
from isogloss.review import jobs
from isogloss.review.elan_file import ElanFile
from isogloss.review.letters import count_letters
from isogloss.review.models import Models
from isogloss.review.segments import Place, Segment, State
from isogloss.review.worker import Worker

logger = logging.getLogger(__name__)

FIRST_MODEL_SECONDS = 300.0
"""The confirmed speech from which a first model is offered."""
BATCH_SECONDS = 120.0
"""The newly confirmed speech that starts a round of learning."""
ROUND_OPTIONS: Mapping[str, Any] = {"max_steps": 120, "speeds": (1.0,), "arguments": {"save_steps": 120}}
"""A round takes about as long however much has been confirmed before. It is scored only at its start and its end."""

_NEAR_SECONDS = 120.0  # of speech ahead of the person, which is drafted first
_JOB_SECONDS = 8.0  # The rest is drafted in jobs of about this long, so that a round need not wait.
_LEAST_JOB_SPEECH = 30.0  # seconds
_REST_SECONDS, _RETRY_SECONDS = 5.0, 30.0

type Activity = Literal["resting", "drafting", "learning"]


class _Item(NamedTuple):
    file: ElanFile
    segment: Segment

    @property
    def key(self) -> tuple[str, Place]:
        return self.file.name, self.segment.place


class Learner:
    """Works in one thread, while others read its attributes and tell it where the person is.

    Args:
        files: In the order in which the page lists them.
        lock: Must be held to change any of them.
        models: The model so far, and the place for the next.
        worker: Runs the jobs.
        device: Where the model computes.
        encoder: The pre-trained encoder of a first model.

    Attributes:
        position: The name of the file that the person is in, and the second that they have reached.
        activity: What it is doing.
        rounds: How many times it has learned since it was made.
        alternatives: For each file's name and each segment's place, the other readings of the draft's words.
        letters: The special letters of the model's alphabet.
    """

    def __init__(
        self,
        files: Sequence[ElanFile],
        lock: AbstractContextManager,
        models: Models,
        worker: Worker,
        device: str | None = None,
        encoder: str | None = None,
    ) -> None:
        self._files, self._lock, self._models, self._worker = files, lock, models, worker
        self._device, self._encoder = device, encoder
        self.position: tuple[str | None, float] = None, 0.0
        self.activity: Activity = "resting"
        self._problems: dict[str, str] = {}  # why each activity failed, if it did the last time
        self.rounds = 0
        self.alternatives: dict[tuple[str, Place], dict[str, list[str]]] = {}
        self.letters: Counter[str] = Counter()
        self._taught = self._confirmed()
        self._renewed: set[tuple[str, Place]] = set()
        self._pace = 0.0  # seconds of speech drafted in a second
        self._is_asked = self._is_stopped = False
        self._wake = threading.Event()

    def run(self) -> None:
        """Work until `stop` is called."""
        while not self._is_stopped:
            self._wake.clear()
            try:
                if not self.step():
                    self._wake.wait(_REST_SECONDS)
            except Exception:  # The page shows it. Whatever happens to the model, the person can go on typing.
                self._wake.wait(_RETRY_SECONDS)

    def stop(self) -> None:
        """End `run`, and any job."""
        self._is_stopped = True
        self._wake.set()
        self._worker.close()

    def notice(self) -> None:
        """Look for work at once, since the files have changed."""
        if "drafting" not in self._problems:
            self._wake.set()

    def ask_to_learn(self) -> None:
        """Have a first model trained, or a round begun without waiting for a whole batch."""
        self._is_asked = True
        self._wake.set()

    def status(self) -> dict[str, Any]:
        """What the page shows of the model."""
        return {
            "hasModel": self._models.current is not None,
            "activity": "learning" if self._is_asked else self.activity,
            "progress": self._worker.progress() if self.activity == "learning" else None,
            "rounds": self.rounds,
            "problem": " ".join(self._problems.copy().values()),
            "confirmedSeconds": sum(one.seconds for file in self._files for one in file.contents.checked if one.text),
            "neededSeconds": FIRST_MODEL_SECONDS,
        }

    def step(self) -> bool:
        """Do the most urgent job. Returns whether there was one."""
        near, stale = self._stale_drafts()
        is_person_waiting = any(not item.segment.text for item in near)
        if not is_person_waiting and (self._is_asked or self._has_batch()):
            with self._doing("learning"):
                self._learn()
        elif stale:
            with self._doing("drafting"):
                self._draft(near or _first_seconds(stale, max(_LEAST_JOB_SPEECH, _JOB_SECONDS * self._pace)))
        else:
            return False
        return True

    @contextmanager
    def _doing(self, activity: Activity) -> Iterator[None]:
        """Show what is being done, and then why it failed, until it succeeds."""
        self.activity = activity
        try:
            yield
        except Exception as error:
            is_expected = isinstance(error, IsoglossError | OSError)
            message = str(error) if is_expected else f"The model failed with {type(error).__name__}: {error}"
            if message != self._problems.get(activity) and not self._is_stopped:
                logger.warning(message)
            self._problems[activity] = message
            raise
        else:
            self._problems.pop(activity, None)
        finally:
            self.activity = "resting"

    # Drafting

    def _stale_drafts(self) -> tuple[list[_Item], list[_Item]]:
        """The drafts that the present model has not written: those near the person, and all in order of need."""
        if self._models.current is None:
            return [], []
        drafts = [item for item in self._from_position() if item.segment.state is State.DRAFT]
        near = _first_seconds(drafts, _NEAR_SECONDS)
        # They are renewed a good many at a time, and not one by one as the person moves on.
        if not self._not_renewed(_first_seconds(near, _NEAR_SECONDS / 2)):
            near = []
        return self._not_renewed(near), self._not_renewed(drafts)

    def _not_renewed(self, items: Iterable[_Item]) -> list[_Item]:
        return [item for item in items if item.key not in self._renewed]

    def _from_position(self) -> list[_Item]:
        """All segments, beginning with the person's and ending with the one before it."""
        name, second = self.position
        items = list(self._items())
        here = (index for index, (file, segment) in enumerate(items) if file.name == name and segment.end > second)
        first = next(here, 0)
        return items[first:] + items[:first]

    def _draft(self, items: Sequence[_Item]) -> None:
        started = time.monotonic()
        clips = [file.clip(*segment.span) for file, segment in items]
        drafted = self._worker.run(jobs.draft, self._models.current, self._device, clips)
        self._pace = _seconds_of(items) / max(time.monotonic() - started, 0.01)
        self._renewed.update(item.key for item in items)  # A file that cannot be saved must not hold up the others.
        self.alternatives |= {item.key: found for item, found in zip(items, drafted.alternatives, strict=True)}
        self.letters = count_letters(drafted.alphabet)
        for file, results in groupby(zip(items, drafted.transcripts, strict=True), lambda result: result[0].file):
            heard = {item.segment.place: transcript for item, transcript in results if transcript.error is None}
            with self._lock:
                file.renew(heard)
                if file.name != self.position[0]:
                    file.release()

    # Learning

    def _items(self) -> Iterator[_Item]:
        return (_Item(file, segment) for file in self._files for segment in file.contents.segments)

    def _confirmed(self) -> set[_Item]:
        return {_Item(file, segment) for file in self._files for segment in file.contents.checked if segment.text}

    def _has_batch(self) -> bool:
        return self._models.current is not None and _seconds_of(self._confirmed() - self._taught) >= BATCH_SECONDS

    def _learn(self) -> None:
        self._is_asked = False
        with self._lock:
            for file in self._files:
                file.refresh()
                if file.name != self.position[0]:
                    file.release()
        self._taught = self._confirmed()  # A round that fails is tried again with the next batch.
        if not self._taught:
            raise IsoglossError("There is nothing to learn yet. Confirm some segments first.")
        start = self._models.current
        options = {"init": start, **ROUND_OPTIONS, "seed": self.rounds} if start else {"encoder": self._encoder}
        self._models.clear_next()
        self._worker.run(
            jobs.learn, list(map(_row, self._items())), self._models.next, options | {"device": self._device}
        )
        self._models.adopt_next()
        self._renewed.clear()
        self.rounds += 1


def _row(item: _Item) -> Row:
    """A segment that is not confirmed has no text, which also takes back any that the model has learned for it."""
    file, segment = item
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


def _seconds_of(items: Iterable[_Item]) -> float:
    return sum(item.segment.seconds for item in items)


def _first_seconds(items: Iterable[_Item], seconds: float) -> list[_Item]:
    """The first of `items`, until they last for `seconds`."""
    taken = []
    for item in items:
        if seconds <= 0:
            break
        taken.append(item)
        seconds -= item.segment.seconds
    return taken
