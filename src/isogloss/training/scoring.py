"""Scoring a model as users will get it: saved, loaded again, and run in float32."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from isogloss.evaluation.intervals import bootstrap_interval
from isogloss.evaluation.metrics import score
from isogloss.inference.pipeline import pipeline
from isogloss.training.batches import Example
from isogloss.training.card import DevScores

_MOST_LOGITS = 100_000_000  # values kept for tuning an n-gram model


def score_folder(folder: Path, examples: Sequence[Example], kind: str) -> tuple[DevScores, list[np.ndarray]]:
    """Greedy scores on `examples`, and the logits of as many of the first ones as fit in modest memory."""
    asr = pipeline(folder)
    hypotheses: list[str] = []
    kept: list[np.ndarray] = []
    values = 0
    for logits in asr.recognizer.logits(example.takes[0].clip for example in examples):
        hypotheses.append(asr.processor.decode(logits.argmax(-1)))
        values += logits.size
        if values <= _MOST_LOGITS:
            kept.append(logits)
    references = [example.text for example in examples]
    hypotheses = list(map(asr.processor.normalizer, hypotheses))
    return DevScores(score(references, hypotheses), bootstrap_interval(references, hypotheses), kind), kept
