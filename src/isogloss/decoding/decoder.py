"""Logits in, transcripts out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from isogloss.decoding.frames import log_probabilities
from isogloss.decoding.greedy import greedy_search
from isogloss.decoding.settings import SearchSettings
from isogloss.decoding.words import PathReader, join_words
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer
from isogloss.transcript import Transcript

__all__ = ["Decoder", "SearchSettings"]


class Decoder:
    """Decodes CTC logits."""

    def __init__(
        self,
        alphabet: Alphabet,
        normalizer: Normalizer,
        *,
        lm: Any = None,
        settings: SearchSettings = SearchSettings(),  # noqa: B008
        hotwords: Iterable[str] | Mapping[str, float] | None = None,
        language: str | None = None,
    ) -> None:
        if lm is not None or hotwords:
            raise NotImplementedError("beam search")
        self.alphabet, self.lm, self.settings = alphabet, lm, settings
        self._reader = PathReader(alphabet)

    def decode(self, logits: Sequence[np.ndarray], frame_seconds: float, *, n_best: int = 1) -> list[Transcript]:
        """One transcript for each (frames, symbols) array."""
        transcripts = []
        for utterance in logits:
            log_probs = log_probabilities(utterance, self.alphabet)
            path, score = greedy_search(log_probs)
            words, gaps = self._reader.read(path, log_probs, frame_seconds)
            transcripts.append(Transcript(join_words(words, gaps), tuple(words), score))
        return transcripts
