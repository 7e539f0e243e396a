"""A beam search with its hotwords and n-gram model made ready."""

from collections.abc import Sequence

import numpy as np

from isogloss.decoding.automaton import ABSENT
from isogloss.decoding.hotwords.graph import build_hotword_graph
from isogloss.decoding.hotwords.lists import Hotword
from isogloss.decoding.search.expectations import LONG_LIST, hotword_weights, share_of_reach
from isogloss.decoding.search.fusion import BY_WORD, NO_MODEL, Fusion
from isogloss.decoding.search.phrases import PhraseScorer
from isogloss.decoding.search.prefixes import Limits, beam_search
from isogloss.decoding.search.scoring import Weights
from isogloss.decoding.settings import DEFAULT_BEAM_WIDTH, SearchSettings
from isogloss.processing.alphabet import Alphabet

_LM_MARGIN = 2.0
"""How much the margin grows for each unit of n-gram weight, since the model may yet overturn a lead."""

_ALTERNATIVES_MARGIN = 20.0
"""How much it grows for an n-best list. A confident model leaves no alternative within the usual margin."""

_STEEPNESS = 5.0
"""The extra cost of each nat beyond `SearchSettings.hotword_reach`."""

_REFUND_GAIN = 2.0
"""The most, in nats, by which a letter's refund is expected to beat what the word model charges for it."""

_CONTEXT_GAIN = 5.0
"""The most, in nats, by which a word in its context is expected to beat its 1-gram estimate."""


class BeamSearch:
    """Searches one utterance at a time, and may be called from several threads.

    Attributes:
        phrase_scorer: Gives the n-gram model's part of a score, if such a model counts.
    """

    def __init__(
        self, alphabet: Alphabet, settings: SearchSettings, fusion: Fusion, hotwords: Sequence[Hotword] = ()
    ) -> None:
        self._fusion = fusion = fusion.with_unknown_cost(float(settings.unknown_cost))
        weights = hotword_weights(hotwords, alphabet, fusion, settings.hotword_weight)
        self._graph = build_hotword_graph(hotwords, alphabet, weights)
        self._reach = settings.hotword_reach if self._graph.gains.any() else None
        self._may_be_ordinary = fusion.mode == NO_MODEL and len(hotwords) >= LONG_LIST
        weight = 0.0 if fusion.mode == NO_MODEL else float(settings.lm_weight)
        letter_bonus = fusion.letter_cost if settings.letter_bonus is None else settings.letter_bonus
        refund = weight * settings.spelling_refund if fusion.mode == BY_WORD else 0.0
        self._weights = Weights(weight, weight * settings.word_bonus, weight * letter_bonus, refund)
        self.phrase_scorer = PhraseScorer(alphabet, fusion, self._weights) if weight else None

        self._gains = self._graph.gains + self._weights.letter + _REFUND_GAIN * refund
        margin = settings.beam_margin + _LM_MARGIN * self._weights.lm + (self._reach or 0) + max(0, self._gains.max())
        self._gains[[not symbol for symbol in alphabet.symbols]] = -np.inf
        if alphabet.space is not None:
            context_gain = self._weights.lm * _CONTEXT_GAIN if fusion.mode == BY_WORD else 0.0
            self._gains[alphabet.space] = self._weights.word + context_gain

        self._limits = Limits(
            blank=alphabet.blank,
            space=ABSENT if alphabet.space is None else alphabet.space,
            width=settings.beam_width or DEFAULT_BEAM_WIDTH,
            margin=float(margin),
            n_best=1,
        )

    def __call__(self, log_probs: np.ndarray, n_best: int = 1) -> list[tuple[np.ndarray, float]]:
        """Up to `n_best` paths through (frames, symbols) log-probabilities with their scores, best first."""
        if self._reach is not None:
            reach = self._reach
            if self._may_be_ordinary:
                reach *= share_of_reach(log_probs, self._limits, self._graph, self._fusion)
            log_probs = log_probs + np.float32(_STEEPNESS) * np.minimum(log_probs + np.float32(reach), 0)
        limits = self._limits
        if n_best > 1:
            width, margin = max(limits.width, 2 * n_best), limits.margin + _ALTERNATIVES_MARGIN
            limits = limits._replace(n_best=n_best, width=width, margin=margin)
        return beam_search(log_probs, limits, self._gains, self._graph, self._fusion, self._weights)
