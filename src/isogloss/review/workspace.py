"""All that the page can do with a folder, apart from how it is asked."""

import threading
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from isogloss.errors import IsoglossError
from isogloss.review.corrections import Corrections
from isogloss.review.elan_file import ElanFile
from isogloss.review.folder import WORK_FOLDER, find_files
from isogloss.review.learner import Learner
from isogloss.review.letters import offered_letters
from isogloss.review.models import Models
from isogloss.review.segments import Edit
from isogloss.review.sound import spoken_spans
from isogloss.review.worker import Worker
from isogloss.saving import writing


class Workspace:
    """A folder under review. Any thread may call it. Until `close`, no other can be made for the same folder.

    The arguments are those of `isogloss review`, and the kind of `worker` that runs the model.
    """

    def __init__(
        self,
        folder: Path,
        model: str | None = None,
        *,
        tier: Sequence[str] | None = None,
        channel: int | None = None,
        encoder: str | None = None,
        device: str | None = None,
        worker: type[Worker] = Worker,
    ) -> None:
        if model and encoder:
            raise IsoglossError("--encoder is for a first model, and --model has its own. Give only one of the two.")
        self.folder = folder.resolve()
        self.files = find_files(self.folder, tier or (), channel)
        work = self.folder / WORK_FOLDER
        self._claim = FileLock(work / "lock", blocking=False, thread_local=False)
        with writing(work):
            work.mkdir(exist_ok=True)
            try:
                self._claim.acquire()
            except Timeout:
                raise IsoglossError(
                    f"isogloss review is already running for {folder}. Use its page, or stop it."
                ) from None
        self._lock = threading.Lock()
        self._outcomes: dict[str, str | None] = {}
        self._corrections = Corrections(work / "corrections.jsonl")
        self.models = Models(work, model)
        files = list(self.files.values())
        self.learner = Learner(files, self._lock, self.models, worker(work / "log.txt"), device, encoder)

    def close(self) -> None:
        """Stop the model, and let any save finish."""
        self.learner.stop()
        with self._lock:
            self._claim.release()

    def save(self, edits: Sequence[Edit]) -> tuple[dict[str, str | None], str | None]:
        """Save edits in order.

        Returns:
            For the id of each edit that is settled, `None` if it is on the disk, or else why it was refused. And why
            any others could not be saved for now.
        """
        if not edits:
            return {}, None
        failures: dict[str, str] = {}
        with self._lock:
            waiting = [edit for edit in edits if edit.id not in self._outcomes]
            for name, group in groupby(waiting, attrgetter("recording")):
                try:
                    if name not in failures:
                        self._save_in(name, list(group))
                except (IsoglossError, OSError) as error:
                    failures[name] = _reason(name, error)
        self.learner.notice()
        settled = {edit.id: self._outcomes[edit.id] for edit in edits if edit.id in self._outcomes}
        return settled, " ".join(failures.values()) or None

    def open(self, file: ElanFile) -> None:
        """Cut a recording at its pauses, if it has no segments yet."""
        if file.contents.segments or file.contents.problem:
            return
        spans = spoken_spans(file.recording)
        if not spans:
            raise IsoglossError(f"No speech was found in {file.recording.name}.")
        with self._lock:
            file.add_segments(spans)
        self.learner.notice()

    def visit(self, current: ElanFile | None, second: float) -> None:
        """Note where the person is, and what has changed elsewhere: in the `current` file, or else in all of them."""
        if current is not None:
            self.learner.position = current.name, second
        if not self._lock.acquire(blocking=False):  # The page asks again in a moment.
            return
        try:
            for file in self.files.values():
                if current in (None, file):
                    file.refresh()
                if file.name != self.learner.position[0]:
                    file.release()
        finally:
            self._lock.release()

    def overview(self) -> dict[str, Any]:
        """The progress of each recording and of the model."""
        contents = {name: file.contents for name, file in self.files.items()}
        return {
            "recordings": [
                {"name": name, "checked": len(one.checked), "total": len(one.segments), "problem": one.problem}
                for name, one in contents.items()
            ],
            "letters": offered_letters([self.learner.letters, *(one.letters for one in contents.values())]),
            "corrected": self._corrections.shares(),
            "model": self.learner.status(),
        }

    def _save_in(self, name: str, edits: Sequence[Edit]) -> None:
        if name not in self.files:
            self._outcomes |= {edit.id: f"The folder no longer has {name}." for edit in edits}
            return
        self._outcomes |= self.files[name].edit(edits)
        for edit in edits:
            if self._outcomes[edit.id] is None:
                self._corrections.note(edit)


def _reason(name: str, error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, OSError):
        return f"{name} cannot be saved ({cause.strerror}). Check the free disk space and the folder's permissions."
    return str(error)
