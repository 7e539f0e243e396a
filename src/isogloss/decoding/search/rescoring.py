"""Ranking a search's best few texts again, with the LSTM that comes with its n-gram model."""

from typing import TYPE_CHECKING

import numpy as np

from isogloss.decoding.confidence import Search
from isogloss.decoding.greedy import best_path
from isogloss.decoding.settings import SearchSettings
from isogloss.processing.alphabet import Alphabet

if TYPE_CHECKING:
    from isogloss.decoding.ngram.model import NgramModel

_RANKED_TEXTS = 16
_LETTER_BONUS = 1.0  # in nats; without it the LSTM would favour short texts


def rescored(search: Search, alphabet: Alphabet, lm: NgramModel | None, settings: SearchSettings) -> Search:
    """`search` with the LSTM's part added to its scores, if `lm` has one and the `settings` give it weight."""
    if lm is None or lm.lstm is None or not (settings.lstm_weight and settings.lm_weight):
        return search
    lstm = lm.lstm

    def search_and_rank(log_probs: np.ndarray, n_best: int) -> list[tuple[np.ndarray, float]]:
        paths, scores = zip(*search(log_probs, max(n_best, _RANKED_TEXTS)), strict=True)
        texts = [" ".join(alphabet.decode(best_path(path, alphabet)).split()) for path in paths]
        gains = lstm.scores(texts) + _LETTER_BONUS * np.array([len(text) for text in texts])
        totals = (np.array(scores) + settings.lstm_weight * gains).tolist()
        return sorted(zip(paths, totals, strict=True), key=lambda found: -found[1])[:n_best]

    return search_and_rank
