"""Deciding which rows a run can use, and telling the user about the others."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from datasets import Dataset

from isogloss.corpus import check_corpus
from isogloss.errors import IsoglossError
from isogloss.processing.processor import IsoglossProcessor

logger = logging.getLogger(__name__)

MAX_UTTERANCE_SECONDS = 30.0
_MOST_NAMED = 50


@dataclass(frozen=True)
class Checked:
    """Rows that came from `usable_rows`, which the trainer need not check again."""

    rows: Dataset

    def __len__(self) -> int:
        return len(self.rows)


def usable_rows(
    corpus: Dataset,
    processor: IsoglossProcessor,
    frames: Callable[[int], int],
    max_seconds: float,
    exclude_overlaps: bool = False,
) -> Dataset:
    """The rows that can be trained on, with a `duration` column. The others are named and counted in a warning."""
    tag = bool(processor.alphabet.languages)  # It takes a frame.
    report = check_corpus(
        corpus,
        processor.normalizer,
        frames=lambda samples: max(0, frames(samples) - tag),
        max_seconds=max_seconds,
        exclude_overlaps=exclude_overlaps,
    )
    reasons = [str(problem) for problem in report.problems if problem.excluded]
    report_exclusions(reasons, len(corpus) - report.utterances, len(corpus))
    return report.usable


def require_target(languages: Sequence[str], ids: Sequence[int], what: str) -> None:
    """Refuse rows, given by their languages' ids, among which the target is missing."""
    if 0 not in ids:
        raise IsoglossError(
            f"The {what} has no usable row in {languages[0]}, which is the target because it comes first in the "
            "training data. Add such rows, or put the language that you want first."
        )


def report_exclusions(reasons: Sequence[str], excluded: int, total: int) -> None:
    """Name the rows that are left out: in a warning, or in an error if they are all there is."""
    lines = [f"  {reason}" for reason in reasons[:_MOST_NAMED]]
    if len(reasons) > _MOST_NAMED:
        lines.append(f"  and {len(reasons) - _MOST_NAMED} more. `isogloss check` lists a corpus's problems.")
    if excluded == total:
        raise IsoglossError("\n".join(["No row of the corpus can be used.", *lines]))
    if excluded:
        logger.warning("\n".join([f"{excluded} of {total} rows are left out:", *lines]))
