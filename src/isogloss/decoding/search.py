"""A beam search with its hotwords and n-gram model made ready."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from isogloss.decoding.automaton import ABSENT
from isogloss.decoding.beam import Limits, beam_search
from isogloss.decoding.fusion import BY_WORD, NO_MODEL, Fusion
from isogloss.decoding.hotword_graph import build_hotword_graph
from isogloss.decoding.hotwords import Hotword
from isogloss.decoding.scoring import Weights
from isogloss.decoding.settings import DEFAULT_BEAM_WIDTH, SearchSettings
from isogloss.processing.alphabet import Alphabet

_LETTERS_OF_GRACE = 5
"""A hotword that starts badly is kept while this many more letters' bonus could bring it within the margin."""

_STEEPNESS = 5.0
"""The extra cost of each nat beyond `SearchSettings.hotword_reach`."""

_CONTEXT_GAIN = 10.0
"""The most, in nats, by which a word in its context is expected to beat its 1-gram estimate."""


class BeamSearch:
    """Searches one utterance at a time, and may be called from several threads."""

    def __init__(
        self, alphabet: Alphabet, settings: SearchSettings, fusion: Fusion, hotwords: Sequence[Hotword] = ()
    ) -> None:
        self._fusion = fusion
        self._graph = build_hotword_graph(hotwords, alphabet, settings.hotword_weight)
        self._reach = settings.hotword_reach if self._graph.gains.any() else None
        weights = (settings.lm_weight, settings.word_bonus, settings.letter_bonus)
        self._weights = Weights(*(0.0 if fusion.mode == NO_MODEL else float(weight) for weight in weights))

        self._gains = self._graph.gains + self._weights.letter
        self._gains[[not symbol for symbol in alphabet.symbols]] = -np.inf
        if alphabet.space is not None:
            context_gain = self._weights.lm * _CONTEXT_GAIN if fusion.mode == BY_WORD else 0.0
            self._gains[alphabet.space] = self._weights.word + context_gain

        self._limits = Limits(
            blank=alphabet.blank,
            space=ABSENT if alphabet.space is None else alphabet.space,
            width=settings.beam_width or DEFAULT_BEAM_WIDTH,
            margin=settings.beam_margin + _LETTERS_OF_GRACE * float(self._graph.gains.max()),
            n_best=1,
        )

    def __call__(self, log_probs: np.ndarray, n_best: int = 1) -> list[tuple[np.ndarray, float]]:
        """Up to `n_best` paths through (frames, symbols) log-probabilities with their scores, best first."""
        if self._reach is not None:
            log_probs = log_probs + np.float32(_STEEPNESS) * np.minimum(log_probs + np.float32(self._reach), 0)
        limits = self._limits
        if n_best > 1:
            # A confident model leaves no alternative within the usual margin.
            limits = limits._replace(n_best=n_best, width=max(limits.width, 2 * n_best), margin=3 * limits.margin)
        return beam_search(log_probs, limits, self._gains, self._graph, self._fusion, self._weights)
