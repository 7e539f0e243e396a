"""A model's logits for a corpus, computed once and kept in a folder."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

import isogloss
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer


@dataclass
class Recognised:
    """One (frames, symbols) array and one normalised reference for each row, and what is needed to decode them."""

    logits: list[np.ndarray]
    references: list[str]
    alphabet: Alphabet
    normalizer: Normalizer
    frame_seconds: float


def load_logits(model: str, corpus: str, cache: Path) -> Recognised:
    """Run `model` on a corpus of whole clips, unless `cache` has the result. Empty `cache` if the model changes."""
    rows = isogloss.load_corpus(corpus)
    audio, texts = list(rows["audio"]), list(rows["text"])
    path = cache / f"{xxhash.xxh3_64_hexdigest(repr((model, audio, texts)).encode())}.pickle"
    if not path.exists():
        asr = isogloss.pipeline(model)
        alphabet, normalizer = asr.processor.alphabet, asr.processor.normalizer
        result = Recognised(asr.logits(audio), list(map(normalizer, texts)), alphabet, normalizer, asr.frame_seconds)
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(result))
    return pickle.loads(path.read_bytes())
