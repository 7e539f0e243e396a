"""Making a speaker with many rows count no more than one with few."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from isogloss.training.batches import Example

_HEAVIEST = 10  # A stray speaker's one row must not outweigh the rest of its batch many times over.


def voice_of(example: Example) -> tuple[int, str]:
    """Its dialect and its speaker. A row that names no speaker is taken to have one of its own."""
    return example.dialect, example.speaker or example.takes[0].fingerprint


def speaker_weights(examples: Sequence[Example]) -> list[float]:
    """Weights with which the speakers of a dialect all count the same. Their mean is 1 within each dialect."""
    rows_of_voice = Counter(map(voice_of, examples))
    rows_of_dialect = Counter(example.dialect for example in examples)
    voices_of_dialect = Counter(dialect for dialect, _ in rows_of_voice)
    usual_rows = {dialect: rows / voices_of_dialect[dialect] for dialect, rows in rows_of_dialect.items()}
    return [usual_rows[example.dialect] / rows_of_voice[voice_of(example)] for example in examples]


def with_speaker_weights(examples: Sequence[Example]) -> list[Example]:
    """The examples, with those weights for the dialect loss."""
    return [
        replace(example, speaker_weight=min(weight, _HEAVIEST)) if example.dialect >= 0 else example
        for example, weight in zip(examples, speaker_weights(examples), strict=True)
    ]
