"""Measuring checked corpora, and taking parts of them."""

from collections.abc import Sequence

import numpy as np
import xxhash
from datasets import Dataset

from isogloss.processing.audio import Clip
from isogloss.processing.columns import row_languages
from isogloss.progress import with_progress


def by_language(corpus: Dataset, languages: Sequence[str]) -> list[Dataset]:
    """The rows of each of `languages` that has any, in that order."""
    ids = np.array(row_languages(corpus, languages))
    return [corpus.select(np.flatnonzero(ids == language)) for language in np.unique(ids)]


def seconds_of(corpus: Dataset) -> float:
    """The length of checked rows."""
    return sum(corpus["duration"][:])


def typical_seconds(corpus: Dataset) -> float:
    """The mean length of checked rows, each weighted by its length."""
    durations = corpus["duration"][:]
    return float(np.average(durations, weights=durations))


def take_seconds(corpus: Dataset, seconds: float, seed: int = 0) -> Dataset:
    """Rows that come to about `seconds`, drawn by the seed and their audio, whatever their order."""
    return corpus if seconds >= seconds_of(corpus) else corpus.select(places_of_seconds(corpus, seconds, seed))


def places_of_seconds(corpus: Dataset, seconds: float, seed: int = 0) -> list[int]:
    """The places of the rows that `take_seconds` takes."""
    order = _shuffled(corpus, seed)
    total = np.cumsum(np.array(corpus["duration"][:])[order])
    return sorted(order[: np.searchsorted(total, seconds) + 1].tolist())


def take_equally(parts: Sequence[Dataset], seconds: float) -> list[Dataset]:
    """About `seconds` in all, in equal amounts as far as each part has them."""
    taken, sizes = list(parts), list(map(seconds_of, parts))
    for done, index in enumerate(np.argsort(sizes, kind="stable").tolist()):
        taken[index] = take_seconds(parts[index], seconds / (len(parts) - done))
        seconds -= seconds_of(taken[index])
    return taken


def take_equal_counts(parts: Sequence[Dataset], most: int, seed: int) -> list[Dataset]:
    """The same number of rows from each part: `most`, or as many as the smallest has."""
    count = min(most, *map(len, parts))
    return [rows.select(sorted(_shuffled(rows, seed)[:count].tolist())) for rows in parts]


def _shuffled(corpus: Dataset, seed: int) -> np.ndarray:
    clips = (Clip.from_row(row).fingerprint() for row in with_progress(corpus, "Choosing"))
    return np.argsort([xxhash.xxh3_64_hexdigest(clip.encode(), seed) for clip in clips], kind="stable")
