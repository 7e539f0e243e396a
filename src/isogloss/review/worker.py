"""The process that does the model's work, so that neither its load nor its death can stop the page from saving."""

import multiprocessing
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from isogloss.errors import IsoglossError

_BAR = re.compile(r"(\w+): +(\d+)%\|[^|]*\| \S+ gone")  # as `progress_bar` draws it
_TAIL_BYTES = 4096
_LOOK_SECONDS = 1.0  # between two looks at whether a job must give way
_DYING_SECONDS = 10.0
_LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10)  # Windows has classes, and other systems numbers.


class GaveWay(Exception):
    """A job was ended early, to free the worker for another."""


class Worker:
    """Runs one job at a time. What a job prints goes to the file `log`."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self._pool: ProcessPoolExecutor | None = None
        self._job_offset = 0
        self._lock, self._is_closed = threading.Lock(), False

    def run[Result](
        self, job: Callable[..., Result], *arguments: Any, unless: Callable[[], bool] | None = None
    ) -> Result:
        """Call `job` in the process, which is started if there is none, and wait for its result.

        As soon as `unless` is true, the process is ended and `GaveWay` is raised.
        """
        try:
            with self._lock:
                if self._is_closed:
                    raise IsoglossError("The review has ended.")
                self._pool = self._pool or self._start()
                self._job_offset = self.log.stat().st_size
                future = self._pool.submit(job, *arguments)
            while unless and wait([future], _LOOK_SECONDS).not_done:
                if unless():
                    self._end_process()
                    wait([future], _DYING_SECONDS)  # The next job may need the files that the process has open.
                    raise GaveWay
            return future.result()
        except BrokenExecutor:
            self._pool = None
            raise IsoglossError(
                "The model's process stopped, perhaps for lack of memory. Close other programs."
            ) from None

    def progress(self) -> tuple[str, int] | None:
        """The name and the percentage of the last progress bar that the present job has drawn."""
        with suppress(OSError), self.log.open("rb") as file:
            file.seek(max(self._job_offset, self.log.stat().st_size - _TAIL_BYTES))
            for activity, percentage in _BAR.findall(file.read().decode(errors="replace"))[-1:]:
                return activity, int(percentage)
        return None

    def close(self) -> None:
        """End the process at once. A model is only ever replaced whole, so no job needs to finish."""
        with self._lock:
            self._is_closed = True
        self._end_process()

    def _end_process(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool is not None:
            pool.kill_workers()

    def _start(self) -> ProcessPoolExecutor:
        self.log.write_bytes(b"")
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle_in, (self.log,))


def _settle_in(log: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then ends this process.
    sys.stdout = sys.stderr = log.open("a", encoding="utf-8", buffering=1)
    with suppress(psutil.Error):
        psutil.Process().nice(_LOW_PRIORITY)
    if sys.platform == "linux":  # There a low priority alone still delays the page's sound.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
