"""The options of the beam search."""

import math
from dataclasses import dataclass
from numbers import Integral

from isogloss.errors import IsoglossError

DEFAULT_BEAM_WIDTH = 32
DEFAULT_HOTWORD_WEIGHT = 2.5
# Time and memory grow with both, and results stop changing long before these.
MOST_BEAM_WIDTH, MOST_N_BEST = 10_000, 1_000


def check_search_size(beam_width: int | None = None, n_best: int = 1) -> None:
    """Refuse a search that is empty, or far too large to be of use."""
    sizes = (("The beam width", beam_width, MOST_BEAM_WIDTH), ("n_best", n_best, MOST_N_BEST))
    for name, size, most in sizes:
        if size is not None and not (isinstance(size, Integral) and 1 <= int(size) <= most):
            raise IsoglossError(f"{name} must be at least 1 and at most {most:,}, as a whole number, not {size!r}.")


@dataclass(frozen=True)
class SearchSettings:
    """How widely to search and how to weigh the evidence. Scores are in nats.

    Attributes:
        beam_width: Hypotheses kept at each frame. Unset, decoding is greedy where nothing needs a search, and
            keeps `DEFAULT_BEAM_WIDTH` otherwise.
        beam_margin: Hypotheses this far behind the best are dropped. Hotwords and an n-gram model widen it.
        lm_weight: Multiplies the n-gram model's log-probability and the two bonuses that offset it.
        word_bonus: Added to that log-probability for each word, or the model would favour fewer words.
        letter_bonus: The same for each symbol other than the space. Unset, it is what a letter usually costs.
        unknown_cost: Taken from it for each word that a word model lacks.
        spelling_refund: The share of the cost of each run of three letters that a word model gives back, because the
            speech model has learned those runs too.
        lstm_weight: Multiplies the log-probability that the n-gram model's LSTM gives each of the best few texts.
        hotword_weight: Added for each letter of a recognised hotword beyond its first two. A hotword that the
            n-gram model already expects earns less, and the more so the longer the list is.
        hotword_reach: With hotwords, a symbol whose log-probability is below minus this costs steeply more. Hotwords
            then settle what the model doubts, and seldom overrule what it is sure of. Without an n-gram model, it
            shrinks where a long list already holds most of the words that are heard.
    """

    beam_width: int | None = None
    beam_margin: float = 4.0
    lm_weight: float = 0.5
    word_bonus: float = 1.0
    letter_bonus: float | None = None
    hotword_weight: float = DEFAULT_HOTWORD_WEIGHT
    hotword_reach: float = 6.0
    unknown_cost: float = 0.0
    spelling_refund: float = 0.0
    lstm_weight: float = 0.0

    def __post_init__(self) -> None:
        check_search_size(self.beam_width)
        for name in ("beam_margin", "lm_weight", "hotword_weight", "hotword_reach", "spelling_refund", "lstm_weight"):
            if not 0 <= getattr(self, name) < math.inf:
                raise IsoglossError(f"{name} must be a finite number, 0 or more, not {getattr(self, name)}.")
        for name in ("word_bonus", "letter_bonus", "unknown_cost"):
            if not math.isfinite(getattr(self, name) or 0):
                raise IsoglossError(f"{name} must be a finite number, not {getattr(self, name)}.")
