"""From a corpus to batches of cached features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from datasets import Dataset
from torch.utils.data import DataLoader

from isogloss.configuration.config import IsoglossConfig
from isogloss.features.store import FeatureStore, Take
from isogloss.processing.alphabet import frames_needed
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.columns import find_label, row_languages
from isogloss.processing.processor import IsoglossProcessor, pad_labels
from isogloss.progress import with_progress


@dataclass(frozen=True)
class Example:
    """An utterance: its audio at each speed, its normalised text, its ids, its row, and its labels.

    A `replayed` one is from the speech that the model learned in an earlier run, and a `machine_labelled` one has
    text that the model wrote. `speaker_weight` multiplies its dialect loss.
    """

    takes: tuple[Take, ...]
    text: str
    labels: list[int]
    origin: str
    language: int = 0
    dialect: int = -1
    speaker: str | None = None
    replayed: bool = False
    speaker_weight: float = 1.0
    machine_labelled: bool = False

    @property
    def seconds(self) -> float:
        """Its length at its own speed."""
        return self.takes[0].seconds


def make_examples(
    corpus: Dataset, processor: IsoglossProcessor, config: IsoglossConfig, speeds: Sequence[float] = (1.0,)
) -> list[Example]:
    """The examples of a corpus, in its order.

    A row skips the speeds that leave too few frames for its text. Donors are heard at their own speed only: an epoch
    draws just a part of them, so more variety would not repay its encoding.
    """
    examples = []
    names: list[str | None] = [*processor.languages] or [None]
    tags = [[language.tag] for language in processor.alphabet.languages] or [[]]
    rows = zip(with_progress(corpus, "Preparing"), row_languages(corpus, processor.languages), strict=True)
    for index, (row, language) in enumerate(rows):
        clip = Clip.from_row(row)
        if isinstance(clip.source, bytes):  # They stay in the dataset, which may be far larger than memory.
            clip = replace(clip, source=partial(_audio_bytes, corpus, index))
        seconds = row.get("duration") or clip.duration()
        text = processor.normalizer(row["text"] or "", row.get("language") or names[language])
        letters = processor.alphabet.encode(text)
        labels = tags[language] + letters
        fitting = [s for s in speeds if config.label_frames(int(seconds / s * SAMPLING_RATE)) >= frames_needed(letters)]
        takes = tuple(Take(clip, seconds, speed) for speed in (fitting if fitting and not language else [1.0]))
        named = config.identified_dialects and row.get("dialect")
        dialect = find_label(named, config.identified_dialects, "dialect", row["origin"]) if named else -1
        examples.append(Example(takes, text, labels, row["origin"], language, dialect, row.get("speaker")))
    return examples


def _audio_bytes(corpus: Dataset, row: int) -> bytes:
    return corpus[row]["audio"]["bytes"]


def model_inputs(examples: Sequence[Example], items: Sequence[tuple[int, int]], store: FeatureStore) -> dict[str, Any]:
    """The model's arguments for a batch of (example, take) pairs."""
    chosen = [examples[index] for index, _ in items]
    inputs = {
        "prefix": store.batch([examples[index].takes[take] for index, take in items]),
        "labels": torch.tensor(pad_labels([example.labels for example in chosen])),
        "language_ids": torch.tensor([example.language for example in chosen]),
        "dialect_ids": torch.tensor([example.dialect for example in chosen]),
    }
    if any(example.speaker_weight != 1 for example in chosen):  # Only a model that names dialects takes them.
        inputs["speaker_weights"] = torch.tensor([example.speaker_weight for example in chosen])
    return inputs


class CachedExamples(torch.utils.data.Dataset):
    """Examples whose items are whole batches of the model's arguments."""

    def __init__(self, examples: Sequence[Example], store: FeatureStore) -> None:
        self.examples, self._store = examples, store

    def __len__(self) -> int:
        return len(self.examples)

    def __getitems__(self, items: Sequence[tuple[int, int]]) -> dict[str, Any]:
        return model_inputs(self.examples, items, self._store)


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
