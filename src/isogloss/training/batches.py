"""From a corpus to batches of cached features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch.utils.data import DataLoader, Sampler

from isogloss.configuration.config import IsoglossConfig
from isogloss.features.batching import length_batches
from isogloss.features.store import FeatureStore, Take
from isogloss.processing.alphabet import frames_needed
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.processor import IsoglossProcessor, pad_labels
from isogloss.progress import with_progress

_JITTER = 0.1  # Lengths are sorted with this much noise, so that batches differ between epochs.


@dataclass(frozen=True)
class Example:
    """An utterance: its audio at each speed that is used, its normalised text, that text's ids, and its row."""

    takes: tuple[Take, ...]
    text: str
    labels: list[int]
    origin: str

    @property
    def seconds(self) -> float:
        """Its length at its own speed."""
        return self.takes[0].seconds


def make_examples(
    corpus: Dataset, processor: IsoglossProcessor, config: IsoglossConfig, speeds: Sequence[float] = (1.0,)
) -> list[Example]:
    """The examples of a corpus, in its order. A row skips the speeds that leave too few frames for its text."""
    examples = []
    for row in with_progress(corpus, "Preparing"):
        clip = Clip.from_row(row)
        seconds = row.get("duration") or clip.duration()
        text = processor.normalizer(row["text"] or "", row.get("language"))
        labels = processor.alphabet.encode(text)
        fitting = [s for s in speeds if config.frames(int(seconds / s * SAMPLING_RATE)) >= frames_needed(labels)]
        examples.append(
            Example(tuple(Take(clip, seconds, speed) for speed in fitting or [1.0]), text, labels, row["origin"])
        )
    return examples


class DurationSampler(Sampler[list[tuple[int, int]]]):
    """Batches of (example, take) of about `seconds` each, shuffled by epoch and shared out among processes.

    Every epoch has the same number of batches, as `Trainer` needs, and depends only on the seed and its number.
    """

    def __init__(self, examples: Sequence[Example], seconds: float, seed: int, rank: int = 0, ranks: int = 1) -> None:
        self._examples, self._seed, self._rank, self._ranks = examples, seed, rank, ranks
        sizes = map(len, length_batches([example.seconds for example in examples], seconds))
        self._spans = list(pairwise(accumulate(sizes, initial=0)))
        self._epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch that the next pass gives."""
        self._epoch = epoch

    def __len__(self) -> int:
        return -(-len(self._spans) // self._ranks)

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        generator = np.random.default_rng([self._seed, self._epoch])
        choices = generator.integers([len(example.takes) for example in self._examples]).tolist()
        takes = [example.takes[choice] for example, choice in zip(self._examples, choices, strict=True)]
        noise = generator.uniform(1 - _JITTER, 1 + _JITTER, len(takes))
        order = np.argsort(-noise * [take.seconds / take.speed for take in takes]).tolist()
        # Every process must take the same number of steps, so a few batches may come twice.
        for span in np.resize(generator.permutation(len(self._spans)), len(self) * self._ranks)[
            self._rank :: self._ranks
        ]:
            start, stop = self._spans[span]
            yield [(index, choices[index]) for index in order[start:stop]]


class CachedExamples(torch.utils.data.Dataset):
    """Examples whose items are whole batches of the model's arguments."""

    def __init__(self, examples: Sequence[Example], store: FeatureStore) -> None:
        self.examples, self._store = examples, store

    def __len__(self) -> int:
        return len(self.examples)

    def __getitems__(self, items: Sequence[tuple[int, int]]) -> dict[str, Any]:
        return {
            "prefix": self._store.batch([self.examples[index].takes[take] for index, take in items]),
            "labels": torch.tensor(pad_labels([self.examples[index].labels for index, _ in items])),
        }


class CachedLoader(DataLoader):
    """Loads in the training process, where the model can fill a gap in the cache."""

    dataset: CachedExamples
    batch_sampler: Any

    def __init__(self, examples: Sequence[Example], store: FeatureStore, batches: Any) -> None:
        # With a generator of its own it draws nothing from the one that a resumed run restores.
        super().__init__(
            CachedExamples(examples, store), batch_sampler=batches, collate_fn=dict, generator=torch.Generator()
        )

    def set_epoch(self, epoch: int) -> None:
        """`Trainer` calls this before each epoch."""
        self.batch_sampler.set_epoch(epoch)
