"""How much of the machine's text the person had to correct, over time."""

import json
from contextlib import suppress
from itertools import batched
from pathlib import Path

from isogloss.evaluation.metrics import count_errors, error_rate
from isogloss.review.segments import Edit, State

_MOST_POINTS = 20
_FEWEST_SEGMENTS = 10  # in one point


class Corrections:
    """A journal with the wrong words and all the words of each confirmed draft. It holds no text."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._drafted: dict[str, str] = {}
        self._counts: dict[str, tuple[int, int]] = {}
        with suppress(OSError):
            for line in journal.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A kill may have cut it short.
                    key, wrong, words = json.loads(line)
                    self._counts[key] = int(wrong), int(words)

    def note(self, edit: Edit) -> None:
        """Count an edit that was saved, if it confirms a draft. A segment that is confirmed again counts once."""
        for old, new in zip(edit.before, edit.after, strict=False):
            key = f"{edit.recording} {old.tier} {old.place.start} {old.place.end}"
            if old.place != new.place:
                continue
            if old.state is State.DRAFT and old.text:
                self._drafted[key] = old.text
            if new.state is State.CHECKED and key in self._drafted:
                self._count(key, self._drafted[key], new.text)

    def shares(self) -> list[float]:
        """The share of words that were corrected in each run of segments, oldest first."""
        counts = list(self._counts.values())
        size = max(_FEWEST_SEGMENTS, -(-len(counts) // _MOST_POINTS))
        runs = list(batched(counts, size, strict=False))
        if len(runs) > 1 and len(runs[-1]) < size:
            runs[-2:] = [runs[-2] + runs[-1]]
        return [min(1.0, error_rate(*map(sum, zip(*run, strict=True)))) for run in runs]

    def _count(self, key: str, drafted: str, confirmed: str) -> None:
        errors = count_errors([confirmed], [drafted])
        wrong, words = errors.get("wer", errors["cer"])[0].tolist()  # A script without spaces counts characters.
        self._counts[key] = wrong, words
        with suppress(OSError), self._journal.open("a", encoding="utf-8") as file:  # The text itself is saved.
            file.write("\n" + json.dumps([key, wrong, words]))
