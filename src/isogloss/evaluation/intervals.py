"""How far an error rate could move on another test set of the same size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from isogloss.evaluation.metrics import count_errors, error_rate


def bootstrap_interval(
    references: Sequence[str], hypotheses: Sequence[str], *, resamples: int = 1000, seed: int = 0
) -> dict[str, tuple[float, float] | None]:
    """The 95 % percentile intervals of `cer` and `wer`, from resampling utterances with replacement.

    An interval is None where `score` gives no rate, and where there are fewer than two utterances to resample.
    """
    intervals: dict[str, tuple[float, float] | None] = {"cer": None, "wer": None}
    for name, counts in count_errors(references, hypotheses).items():
        if len(counts) > 1:
            generator = np.random.default_rng(seed)
            rates = [error_rate(*generator.choice(counts, len(counts)).sum(axis=0)) for _ in range(resamples)]
            low, high = np.percentile(rates, [2.5, 97.5])
            intervals[name] = (float(low), float(high))
    return intervals
