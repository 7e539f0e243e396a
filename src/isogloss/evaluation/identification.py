"""How well languages or dialects were recognised, and what a wrong one did to the transcript."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from isogloss.evaluation.metrics import score


def identification_scores(
    name: str,
    true: Sequence[str | None],
    predicted: Sequence[str | None],
    references: Sequence[str],
    hypotheses: Sequence[str],
) -> dict[str, Any]:
    """Scores for the labels called `name`, over the rows that have a true one. A missing prediction is wrong.

    Returns:
        `NAME_accuracy`; `NAME_balanced_accuracy`, the mean of each label's own; `NAME_confusion`, counts by true and
        then by predicted label; and error rates in `by_NAME_recognised`, under "right" and "wrong".
    """
    spelling = {label.casefold(): label for label in (*true, *predicted) if label}
    pairs = [label and (spelling[label.casefold()], heard) for label, heard in zip(true, predicted, strict=True)]
    counts = Counter(pair for pair in pairs if pair)
    if not counts:
        return {}
    confusion: dict[str, dict[str, int]] = {}
    for (label, heard), count in sorted(counts.items(), key=str):
        confusion.setdefault(label, {})[heard or ""] = count
    recalls = [row.get(label, 0) / sum(row.values()) for label, row in confusion.items()]
    outcomes = [("right" if pair[0] == pair[1] else "wrong") if pair else None for pair in pairs]
    return {
        f"{name}_accuracy": outcomes.count("right") / counts.total(),
        f"{name}_balanced_accuracy": sum(recalls) / len(recalls),
        f"{name}_confusion": confusion,
        f"by_{name}_recognised": scores_by(outcomes, references, hypotheses),
    }


def scores_by(groups: Sequence[Hashable], references: Sequence[str], hypotheses: Sequence[str]) -> dict[Any, Any]:
    """`utterances`, `cer` and `wer` for the rows of each group. Rows without a group are left out."""
    rows: dict[Hashable, list[int]] = {}
    for row, group in enumerate(groups):
        if group:
            rows.setdefault(group, []).append(row)
    scores = {
        group: score([references[row] for row in own], [hypotheses[row] for row in own]) for group, own in rows.items()
    }
    return {group: {key: scores[group][key] for key in ("utterances", "cer", "wer")} for group in sorted(rows, key=str)}
