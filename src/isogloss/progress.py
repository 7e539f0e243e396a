"""The progress bar of every long job."""

import math
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from tqdm.auto import tqdm

from isogloss.processes import is_main

_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"
_WARMUP_SHARE = 0.1


def progress_bar(activity: str, total: float, **options: Any) -> tqdm:
    """A bar on standard error that shows the time left. In a log file it is redrawn seldom."""
    interval = 0.5 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15
    timing = {"smoothing": 0, "mininterval": interval, "maxinterval": 2 * interval, "miniters": 0}
    options["disable"] = options.get("disable") or not is_main()
    return tqdm(desc=activity, total=total, bar_format=_LAYOUT, **timing, **options)


def with_progress(rows: Collection[Any], activity: str) -> Iterable[Any]:
    """`rows`, with a bar if going through them takes more than a moment."""
    return progress_bar(activity, len(rows), iterable=rows, delay=1, leave=False)


def timed_steps(activity: str, steps: int, deadline: float) -> Iterator[float]:
    """For each step of a short training, the share of the peak learning rate: it rises, and then falls to nothing.

    If the steps would not end by the `deadline`, on `time.monotonic`'s clock, there are fewer and it falls faster.
    """
    began = time.monotonic()
    with progress_bar(activity, 1.0, delay=1) as bar:
        for step in range(steps):
            done = max(step / steps, (time.monotonic() - began) / max(deadline - began, math.ulp(0)))
            if done >= 1:
                break
            bar.update(done - bar.n)
            yield min(done / _WARMUP_SHARE, (1 - done) / (1 - _WARMUP_SHARE))
