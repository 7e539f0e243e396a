"""Finding where each character of a corpus is spoken."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset

from isogloss.decoding.alignment.aligner import align
from isogloss.devices import fast_precision
from isogloss.errors import IsoglossError
from isogloss.features.batching import pass_batches
from isogloss.features.store import FeatureStore, Take
from isogloss.inference.recognizer import Recognizer
from isogloss.inference.timestamps import refine_times
from isogloss.processing.columns import column, normalized_texts
from isogloss.processing.processor import IsoglossProcessor
from isogloss.progress import progress_bar
from isogloss.pronunciation.arrays import load_arrays, save_arrays
from isogloss.pronunciation.distances import MOST_SAMPLES
from isogloss.transcript import Transcript

logger = logging.getLogger(__name__)

_LEAST_SECONDS = 1200.0  # for the timestamp estimator to learn from, even if a few minutes hold every letter


class Occurrences(NamedTuple):
    """Spoken characters: the text of each, its row (occurrences,), and its seconds in that row (occurrences, 2)."""

    units: list[str]
    rows: np.ndarray
    times: np.ndarray

    def save(self, path: Path) -> None:
        """Keep them for a later run."""
        units = np.frombuffer(json.dumps(self.units).encode(), dtype=np.uint8)
        save_arrays(path, units=units, rows=self.rows, times=self.times)

    @classmethod
    def load(cls, path: Path) -> Occurrences | None:
        """What `save` wrote, if it is there."""
        saved = load_arrays(path)
        return cls(json.loads(saved["units"].tobytes()), saved["rows"], saved["times"]) if saved else None


def needed_rows(corpus: Dataset, processor: IsoglossProcessor, samples: int | None) -> Dataset:
    """Checked rows, without those whose characters all have enough segments already."""
    texts, durations = normalized_texts(corpus, processor.normalizer), corpus["duration"][:]
    seen: Counter[str] = Counter()
    kept, seconds, enough = [], 0.0, samples or MOST_SAMPLES
    for row in np.random.default_rng(0).permutation(len(corpus)).tolist():
        units = processor.alphabet.split(texts[row])
        if seconds < _LEAST_SECONDS or any(seen[unit] < enough for unit in units):
            seen.update(units)
            seconds += durations[row]
            kept.append(row)
    return corpus.select(sorted(kept))


def find_occurrences(recognizer: Recognizer, store: FeatureStore, rows: Dataset, takes: Sequence[Take]) -> Occurrences:
    """Align each row, with `store` holding the model's own prefix, and refine the times."""
    aligned = dict(progress_bar("Aligning", len(takes), iterable=_aligned(recognizer, store, rows, takes), delay=1))
    transcripts = refine_times(
        [take.clip for take in takes], [aligned[row] for row in range(len(takes))], recognizer.model.device
    )
    split = recognizer.processor.alphabet.split
    found = [
        (letter.word, row, (letter.start - transcript.start, letter.end - transcript.start))
        for row, transcript in enumerate(transcripts)
        for word in transcript.words
        for letter in word.characters
        if len(split(letter.word)) == 1  # Alignment joins a run of unknown letters, which may be a whole word.
    ]
    times = np.array([times for _, _, times in found]).reshape(-1, 2)
    return Occurrences([unit for unit, _, _ in found], np.array([row for _, row, _ in found], dtype=np.int64), times)


def _aligned(
    recognizer: Recognizer, store: FeatureStore, rows: Dataset, takes: Sequence[Take]
) -> Iterator[tuple[int, Transcript]]:
    model, device = recognizer.model, recognizer.model.device
    texts, languages, precision = rows["text"][:], column(rows, "language"), fast_precision(device.type)
    spelling = recognizer.processor.alphabet, recognizer.processor.normalizer, recognizer.frame_seconds
    for batch in pass_batches([take.seconds for take in takes], device.type):
        prefix = {name: tensor.to(device) for name, tensor in store.batch([takes[row] for row in batch]).items()}
        given = None if model.conditioning is None else [languages[row] or None for row in batch]
        with torch.inference_mode(), torch.autocast(device.type, precision, enabled=precision != torch.float32):
            output = model(prefix=prefix, language=given, use_speller=False)
        for row, logits, frames in zip(batch, output.logits.float().cpu(), output.lengths.tolist(), strict=True):
            start, seconds = takes[row].clip.start or 0.0, takes[row].seconds
            try:
                words = align(logits[:frames].numpy(), texts[row], *spelling, language=languages[row], duration=seconds)
            except IsoglossError as error:
                logger.warning(f"{rows[row]['origin']} is left out: {error}")
                words = Transcript("")
            yield row, replace(words.shifted(start), start=start, end=start + seconds)
