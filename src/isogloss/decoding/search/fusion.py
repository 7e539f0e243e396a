"""An n-gram model fitted to an alphabet, as arrays that the search can read symbol by symbol."""

import logging
import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from isogloss.decoding.automaton import ABSENT, best_below, depths, trie_of
from isogloss.decoding.ngram.kneser_ney import END, RESERVED, START, UNKNOWN, estimate
from isogloss.decoding.ngram.model import SPACE, NgramModel
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import is_unspaced

logger = logging.getLogger(__name__)

NO_MODEL, BY_CHARACTER, BY_WORD = range(3)

_SEPARATORS = (SPACE, "▁", "|", "_", "$", "#")  # what character models put between words
_SPELLING_ORDER = 5
_SPELLING_SAMPLE = 50_000  # words
_HEARD_ORDER, _HEARD_SAMPLE = 3, 5_000  # letters, and words
_UNKNOWN_AGAIN = math.log(0.5)
_UNKNOWN_SHARE = (0.01, 0.5)
_SAVED_BY_CONTEXT = 1.2  # nats a letter


class Fusion(NamedTuple):
    """The arrays, in nats.

    Attributes:
        mode: `NO_MODEL`, `BY_CHARACTER` or `BY_WORD`.
        letters: A character model. Beside a word model, it models spelling, and prices the words that are unknown.
        spellings: Shape (symbols, longest): each symbol's tokens in `letters`, padded with `ABSENT`.
        words: The word model.
        lexicon: A trie of its words in symbol ids. A node's score is the best 1-gram score below it.
        word_ids: For each node of the lexicon, the word that ends there, or `UNKNOWN`.
        unknown_share: The log-probability that a word is unknown, without context.
        unknown_again: The same after an unknown word. They come in runs, as names do, and charging each in full
            would pay the search to glue them into one.
        heard_letters: Beside a word model, a model of short runs of letters in its text. It stands for what the
            speech model has learned of the spelling by itself.
        letter_cost: About what the model charges for a letter.
    """

    mode: int
    letters: np.ndarray
    spellings: np.ndarray
    words: np.ndarray
    lexicon: np.ndarray
    word_ids: np.ndarray
    unknown_share: float
    unknown_again: float
    heard_letters: np.ndarray
    letter_cost: float

    def with_unknown_cost(self, nats: float) -> Fusion:
        """The same model, in which each unknown word costs that much more."""
        return self._replace(unknown_share=self.unknown_share - nats, unknown_again=self.unknown_again - nats)


def build_fusion(lm: NgramModel | None, alphabet: Alphabet, normalize: Callable[[str], str]) -> Fusion:
    """Fit `lm` to `alphabet`. Tokens in another case or Unicode form are matched through `normalize`."""
    empty = trie_of([])[0]
    no_spellings = _padded([[]] * len(alphabet))
    unused = Fusion(NO_MODEL, empty, no_spellings, empty, empty, np.zeros(1, np.int32), 0.0, 0.0, empty, 0.0)
    if lm is None:
        return unused
    if lm.unit == "character":
        spellings = _spellings(lm, alphabet, normalize)
        return unused._replace(mode=BY_CHARACTER, letters=lm.nodes, spellings=spellings, letter_cost=_cost(lm.nodes))
    return _word_fusion(lm, alphabet, normalize)


def _likeliest_last(lm: NgramModel) -> list[int]:
    """Token ids in an order that lets the likeliest win among those which normalise alike."""
    scores = lm.nodes["score"][1 + len(RESERVED) : 1 + len(lm.vocabulary)]
    return (len(RESERVED) + np.argsort(scores, kind="stable")).tolist()


def _spellings(lm: NgramModel, alphabet: Alphabet, normalize: Callable[[str], str]) -> np.ndarray:
    # Alone, a hyphen normalises to nothing, although it is a letter inside a word.
    ids = {normalize(lm.vocabulary[token]) or lm.vocabulary[token]: token for token in _likeliest_last(lm)}
    if not any(character in ids for symbol in alphabet.symbols for character in symbol):
        raise IsoglossError("The n-gram model shares no character with the speech model's alphabet.")
    separators = [
        lm.vocabulary.index(mark) for mark in _SEPARATORS if mark in lm.vocabulary and mark not in alphabet.symbols
    ]
    return _padded(
        [
            separators[:1] if symbol == " " else [ids.get(character, UNKNOWN) for character in symbol]
            for symbol in alphabet.symbols
        ]
    )


def _word_fusion(lm: NgramModel, alphabet: Alphabet, normalize: Callable[[str], str]) -> Fusion:
    if alphabet.space is None:
        raise IsoglossError(
            "The speech model writes no spaces, so it needs a character n-gram model, not one of words."
        )
    texts = {normalize(lm.vocabulary[token]): token for token in _likeliest_last(lm)}
    known = {text: token for text, token in texts.items() if text and " " not in text and not alphabet.missing(text)}
    if not known:
        raise IsoglossError("The speech model's alphabet can spell no word of the n-gram model.")
    if is_unspaced("".join(known)):
        logger.warning("This word n-gram model helps only where the speech model writes spaces. Try a character model.")

    spelled = [alphabet.encode(text) for text in known]
    tokens = np.array(list(known.values()))
    lexicon, ends = trie_of(spelled)
    lexicon["score"] = best_below(lexicon, ends, lm.nodes["score"][1 + tokens])
    word_ids = np.full(len(lexicon), UNKNOWN, np.int32)
    word_ids[ends] = tokens

    # Smoothing spreads the mass that it frees evenly, so `<unk>` holds one word's part of it. Unknown words get all of
    # that mass here, shared out by their spelling. The bounds are for files that treat `<unk>` otherwise.
    freed = len(lm.vocabulary) * math.exp(lm.nodes["score"][1 + UNKNOWN])
    share = math.log(np.clip(freed, *_UNKNOWN_SHARE))
    spellings = _padded([[len(RESERVED) + symbol] for symbol in range(len(alphabet))])
    letters = _spelling_model(spelled[:: 1 + len(spelled) // _SPELLING_SAMPLE], len(alphabet), _SPELLING_ORDER)
    running_text = [spelled[place] for place in _by_frequency(lm.nodes["score"][1 + tokens])]
    heard = _spelling_model(running_text, len(alphabet), _HEARD_ORDER)
    unknown = (share, _UNKNOWN_AGAIN)
    return Fusion(BY_WORD, letters, spellings, lm.nodes, lexicon, word_ids, *unknown, heard, _cost(letters))


def _by_frequency(scores: np.ndarray) -> list[int]:
    """The places of words with these log-probabilities, each about as often as a text would have it."""
    reached = np.cumsum(np.exp(scores.astype(float)))
    return np.searchsorted(reached, np.linspace(0, reached[-1], _HEARD_SAMPLE, endpoint=False)).tolist()


def _spelling_model(words: Sequence[Sequence[int]], symbols: int, order: int) -> np.ndarray:
    tokens = chain.from_iterable((START, *(len(RESERVED) + symbol for symbol in word), END) for word in words)
    return estimate(np.fromiter(tokens, np.int32), len(RESERVED) + symbols, order)


def _cost(letters: np.ndarray) -> float:
    """The entropy of a character model's 1-grams, less what context saves: under 2 for Latin, about 5 for Chinese."""
    scores = letters["score"][next(depths(letters))]
    return max(0.0, float(-np.exp(scores) @ scores) - _SAVED_BY_CONTEXT)


def _padded(rows: Sequence[list[int]]) -> np.ndarray:
    width = max(1, *map(len, rows))
    return np.array([row + [ABSENT] * (width - len(row)) for row in rows], np.int32)
