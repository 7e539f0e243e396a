"""The options of the beam search."""

from __future__ import annotations

import math
from dataclasses import dataclass

from isogloss.errors import IsoglossError

DEFAULT_BEAM_WIDTH = 32


@dataclass(frozen=True)
class SearchSettings:
    """How widely to search and how to weigh the evidence. Scores are in nats.

    Attributes:
        beam_width: Hypotheses kept at each frame. Unset, decoding is greedy where nothing needs a search, and
            keeps `DEFAULT_BEAM_WIDTH` otherwise.
        beam_margin: Hypotheses this far behind the best are dropped. Hotwords widen it.
        lm_weight: Multiplies the n-gram model's log-probability.
        word_bonus: Added for each word, to offset the n-gram model's cost. Unused without a model.
        letter_bonus: Added for each symbol other than the space, for the same purpose.
        hotword_weight: Added for each letter of a recognised hotword beyond its first two.
        hotword_reach: With hotwords, a symbol whose log-probability is below minus this costs steeply more. Hotwords
            then settle what the model doubts, and seldom overrule what it is sure of.
    """

    beam_width: int | None = None
    beam_margin: float = 10.0
    lm_weight: float = 0.5
    word_bonus: float = 1.0
    letter_bonus: float = 0.5
    hotword_weight: float = 2.5
    hotword_reach: float = 6.0

    def __post_init__(self) -> None:
        if self.beam_width is not None and self.beam_width < 1:
            raise IsoglossError(f"The beam width must be at least 1, not {self.beam_width}.")
        for name in ("beam_margin", "lm_weight", "hotword_weight", "hotword_reach"):
            if not 0 <= getattr(self, name) < math.inf:
                raise IsoglossError(f"{name} must be a finite number, 0 or more, not {getattr(self, name)}.")
        for name in ("word_bonus", "letter_bonus"):
            if not math.isfinite(getattr(self, name)):
                raise IsoglossError(f"{name} must be a finite number, not {getattr(self, name)}.")
