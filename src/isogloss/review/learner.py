"""Deciding what the model does next: draft what the person is about to reach, learn, or draft the rest."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import groupby, takewhile
from typing import Any, Literal

from isogloss.errors import IsoglossError
from isogloss.review import jobs, rounds
from isogloss.review.elan_file import ElanFile
from isogloss.review.items import Item, all_items, confirmed_items, first_seconds, seconds_in
from isogloss.review.letters import count_letters
from isogloss.review.models import Models
from isogloss.review.segments import Place, State
from isogloss.review.worker import GaveWay, Worker

logger = logging.getLogger(__name__)

FIRST_MODEL_SECONDS = 300.0
"""The confirmed speech from which a first model is offered."""

_NEAR_SECONDS = 120.0  # of speech ahead of the person, which is drafted first
_JOB_SECONDS = 8.0  # Drafts are written in jobs of about this long, so that a round need not wait.
_LEAST_JOB_SPEECH = 15.0  # seconds
_REST_SECONDS, _RETRY_SECONDS = 5.0, 30.0

type Activity = Literal["resting", "drafting", "learning", "revising"]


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
        schedule: Says when a round is due.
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
        self.schedule = rounds.Schedule(files)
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
            "confirmedSeconds": seconds_in(confirmed_items(self._files)),
            "neededSeconds": FIRST_MODEL_SECONDS,
        }

    def step(self) -> bool:
        """Do the most urgent job. Returns whether there was one."""
        near, stale = self._stale_drafts()
        # Someone who confirms a batch during each round must still get that round's drafts.
        is_round_unseen = near and self.rounds and not self._renewed
        if self._any_blank(near):
            self._draft(self._first_job(near))
        elif is_round_unseen:
            self._draft(first_seconds(near, _NEAR_SECONDS / 2))
        elif self._is_round_due():
            self._learn()
        elif near:
            self._draft(self._first_job(near))
        elif self._models.current and self.schedule.allows_long_round() and not self._any_blank(stale):
            self._revise()
        elif stale:
            self._draft(self._first_job(stale))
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

    def _stale_drafts(self) -> tuple[list[Item], list[Item]]:
        """The drafts that the present model has not written: those near the person, and all in order of need."""
        if self._models.current is None:
            return [], []
        drafts = [item for item in self._from_position() if item.segment.state is State.DRAFT]
        near = first_seconds(drafts, _NEAR_SECONDS)
        # They are renewed a good many at a time, and not one by one as the person moves on.
        if not self._not_renewed(first_seconds(near, _NEAR_SECONDS / 2)):
            near = []
        return self._not_renewed(near), self._not_renewed(drafts)

    def _not_renewed(self, items: Iterable[Item]) -> list[Item]:
        return [item for item in items if item.key not in self._renewed]

    def _any_blank(self, drafts: Iterable[Item]) -> bool:
        """Whether any has no text because no model has heard it yet."""
        return any(not item.segment.text and not self._is_heard(item) for item in drafts)

    def _is_heard(self, item: Item) -> bool:
        return item.key in self.alternatives

    def _first_job(self, drafts: Sequence[Item]) -> list[Item]:
        """The pace of cached speech says nothing of speech that must be encoded, so no job has much of that."""
        heard = first_seconds(takewhile(self._is_heard, drafts), max(_LEAST_JOB_SPEECH, _JOB_SECONDS * self._pace))
        return heard or first_seconds(drafts, _LEAST_JOB_SPEECH)

    def _from_position(self) -> list[Item]:
        """All segments, beginning with the person's and ending with the one before it."""
        name, second = self.position
        items = all_items(self._files)
        here = (index for index, (file, segment) in enumerate(items) if file.name == name and segment.end > second)
        first = next(here, 0)
        return items[first:] + items[:first]

    def _draft(self, items: Sequence[Item]) -> None:
        with self._doing("drafting"):
            started = time.monotonic()
            clips = [file.clip(*segment.span) for file, segment in items]
            drafted = self._worker.run(jobs.draft, self._models.current, self._device, clips)
            self._pace = seconds_in(items) / max(time.monotonic() - started, 0.01)
            self._keep(items, drafted)

    def _keep(self, items: Sequence[Item], drafted: jobs.Drafted) -> None:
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

    def _is_round_due(self) -> bool:
        return self._is_asked or (self._models.current is not None and self.schedule.has_batch())

    def _is_needed_elsewhere(self) -> bool:
        near, _ = self._stale_drafts()
        return self._is_round_due() or self._any_blank(near)

    def _learn(self) -> None:
        """Train a first model, or take a quick round."""
        with self._doing("learning"):
            self._is_asked = False
            self._refresh_files()
            self.schedule.note_batch()  # A round that fails is tried again with the next batch.
            if not confirmed_items(self._files):
                raise IsoglossError("There is nothing to learn yet. Confirm some segments first.")
            if self._models.current:
                self._train(all_items(self._files), rounds.QUICK_ROUND)
            else:
                self._train(all_items(self._files), {"encoder": self._encoder})
                self.schedule.note_long_round()

    def _revise(self) -> None:
        """Take a long round, which gives way to anything that the person would wait for."""
        with self._doing("revising"):
            self._refresh_files()
            # Any new row would become the subject of the round, and all the others would only be replayed.
            waiting = self.schedule.waiting()
            items = [item for item in all_items(self._files) if item not in waiting]
            try:
                self._train(items, rounds.LONG_ROUND, unless=self._is_needed_elsewhere)
            except GaveWay:
                return
            except Exception:
                self.schedule.note_long_round()  # It is tried again when the next one is due.
                raise
            self.schedule.note_long_round()

    def _refresh_files(self) -> None:
        with self._lock:
            for file in self._files:
                file.refresh()
                if file.name != self.position[0]:
                    file.release()

    def _train(
        self, items: Iterable[Item], options: Mapping[str, Any], unless: Callable[[], bool] | None = None
    ) -> None:
        options = {**options, "init": self._models.current, "seed": self.rounds, "device": self._device}
        self._models.clear_next()
        self._worker.run(jobs.learn, [item.row() for item in items], self._models.next, options, unless=unless)
        self._models.adopt_next()
        self._renewed.clear()
        self.rounds += 1
