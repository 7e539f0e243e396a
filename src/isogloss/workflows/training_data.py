"""The rows that a run trains on and is scored on."""

from __future__ import annotations

import logging
from collections.abc import Callable

import numpy as np
from datasets import Dataset

from isogloss.corpus import Split, hold_out, shared_clips, shared_speakers
from isogloss.corpus.splits import split_kind
from isogloss.processing.audio import Clip
from isogloss.processing.normalizer import Normalizer
from isogloss.progress import with_progress
from isogloss.training.rows import MAX_UTTERANCE_SECONDS, usable_rows

logger = logging.getLogger(__name__)


def prepare_split(
    corpus: Dataset, dev: Dataset | None, normalizer: Normalizer, frames: Callable[[int], int], exclude_overlaps: bool
) -> Split:
    """The usable rows of both sets. Without `dev`, about a tenth is held out: the same rows whatever the run's seed."""
    train = usable_rows(corpus, normalizer, frames, MAX_UTTERANCE_SECONDS, exclude_overlaps)
    if dev is None:
        split = hold_out(train)
        logger.info(f"Held out {len(split.dev)} of {len(train)} utterances as the dev set ({split.kind}).")
        return split
    dev = usable_rows(dev, normalizer, frames, MAX_UTTERANCE_SECONDS, exclude_overlaps)
    if leaked := shared_clips(train, dev):
        logger.warning(
            f"{len(leaked)} of {len(dev)} dev rows are also in the training data, such as {leaked[0]}. "
            "The dev scores will look better than the model is."
        )
    if speakers := shared_speakers(train, dev):
        logger.info(f"Speakers in both the training and the dev set: {len(speakers)}. New voices will score worse.")
    return Split(train, dev, split_kind(train, dev))


def seconds_of(corpus: Dataset) -> float:
    """The length of checked rows."""
    return sum(corpus["duration"][:])


def typical_seconds(corpus: Dataset) -> float:
    """The mean length of checked rows, each weighted by its length."""
    durations = corpus["duration"][:]
    return float(np.average(durations, weights=durations))


def take_share(corpus: Dataset, share: float) -> Dataset:
    """About `share` of the speech, spread over the corpus, whatever the order of its rows."""
    if share >= 1:
        return corpus
    order = np.argsort([Clip.from_row(row).fingerprint() for row in with_progress(corpus, "Choosing")], kind="stable")
    total = np.cumsum(np.array(corpus["duration"][:])[order])
    return corpus.select(sorted(order[: np.searchsorted(total, share * total[-1]) + 1].tolist()))
