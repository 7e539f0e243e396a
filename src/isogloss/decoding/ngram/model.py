"""Word and character n-gram models."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, count, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from isogloss.decoding.automaton import ABSENT, ROOT, child, depths, kernel, step
from isogloss.decoding.ngram.arpa import Arpa, read_arpa, write_arpa
from isogloss.decoding.ngram.kneser_ney import END, RESERVED, START, UNKNOWN, estimate
from isogloss.decoding.ngram.merging import merge
from isogloss.errors import IsoglossError
from isogloss.processing.normalizer import is_unspaced

if TYPE_CHECKING:
    from isogloss.decoding.letter_lstm import LetterLstm

Unit = Literal["word", "character"]

SPACE = "<space>"
"""The token between words in a character model."""

_SCRIPT_SAMPLE = 1000  # sentences
_LARGE_CHARACTER_SET = 500
_RAREST = -20.0  # nats; a file may give `<unk>` no probability


class WordScores(NamedTuple):
    """What a model makes of each word of a text, (words,) each. Scores are in nats.

    Attributes:
        known: 1 if the model has the word, or all of its characters, and otherwise 0.
        alone: Its log-probability without context, for each of its tokens.
        in_context: The same after the words before it.
        opening: How much likelier the text is if a sentence begins at this word.
    """

    known: np.ndarray
    alone: np.ndarray
    in_context: np.ndarray
    opening: np.ndarray


class NgramModel:
    """A back-off n-gram model. Make one with `build` or `load`.

    Attributes:
        vocabulary: The tokens by id, starting with `<unk>`, `<s>` and `</s>`.
        nodes: One automaton node for each n-gram, scored in nats. Token `i` alone is node `i + 1`.
        unit: What a token is.
        lstm: A neural model of the same text, which tuning may add. An ARPA file does not hold it.
    """

    lstm: LetterLstm | None = None

    def __init__(self, vocabulary: Sequence[str], nodes: np.ndarray, unit: Unit) -> None:
        self.vocabulary, self.nodes, self.unit = vocabulary, nodes, unit

    @classmethod
    def build(cls, sentences: Iterable[str], *, order: int | None = None, unit: Unit | None = None) -> NgramModel:
        """Estimate a model with modified Kneser-Ney smoothing.

        Args:
            sentences: Normalised text, read once.
            order: The longest n-gram. By default 3 for words, and 6 for characters, or 4 where there are
                hundreds of them.
            unit: By default characters for a script without spaces, and otherwise words.
        """
        if order is not None and order < 1:
            raise IsoglossError(f"The order of an n-gram model must be at least 1, not {order}.")
        if unit not in (None, *get_args(Unit)):
            raise IsoglossError(f"The unit of an n-gram model is 'word' or 'character', not {unit!r}.")
        sentences = filter(str.strip, sentences)
        sample = list(islice(sentences, _SCRIPT_SAMPLE))
        if not sample:
            raise IsoglossError("There is no text to build an n-gram model from.")
        unit = unit or ("character" if is_unspaced(" ".join(sample)) else "word")
        vocabulary, tokens = number_tokens(chain(sample, sentences), unit)
        order = order or (3 if unit == "word" else 4 if len(vocabulary) > _LARGE_CHARACTER_SET else 6)
        return cls(vocabulary, estimate(tokens, len(vocabulary), order), unit)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> NgramModel:
        """Read an ARPA file, plain or gzipped. One from another tool is a character model if its tokens look so."""
        vocabulary, nodes, comments = read_arpa(Path(path))
        letters = all(len(token) == 1 or token == SPACE for token in vocabulary[len(RESERVED) :])
        return cls(vocabulary, nodes, "character" if letters and "unit: word" not in comments else "word")

    def extended(self, sentences: Iterable[str]) -> NgramModel:
        """A model of this one's text and of more normalised `sentences`, in which each counts by its amount.

        Sentences that this model already `holds` are not counted again.
        """
        new = [sentence for sentence in sentences if sentence.strip() and not self.holds(sentence)]
        if not new:
            return self
        vocabulary, tokens = number_tokens(new, self.unit, self.vocabulary)
        nodes = merge([self.nodes, estimate(tokens, len(vocabulary), self.order)])
        return type(self)(vocabulary, nodes, self.unit)

    def holds(self, sentence: str) -> bool:
        """Whether the model has every n-gram of a normalised sentence, as it does if that was in its text."""
        node = child(self.nodes, ROOT, START)
        for position, token in enumerate(self.sentence_ids(sentence), 2):
            if position > self.order:
                node = self.nodes["fallback"][node]
            node = child(self.nodes, int(node), token)
            if node == ABSENT or token == UNKNOWN:
                return False
        return True

    def save(self, path: str | PathLike[str]) -> None:
        """Write an ARPA file, gzipped if the name ends in `.gz`."""
        write_arpa(Path(path), Arpa(self.vocabulary, self.nodes, [f"unit: {self.unit}"]))

    @cached_property
    def order(self) -> int:
        """The length of the longest n-gram."""
        return len(list(depths(self.nodes)))

    def score(self, sentence: str) -> float:
        """The base-10 log-probability of a normalised sentence and its end, as KenLM gives it."""
        return sum(self.token_scores(sentence)) / math.log(10)

    def word_scores(self, words: Sequence[str]) -> WordScores:
        """The scores of one or more normalised words that follow each other."""
        spelled = [_tokenize(word, self.unit) or [word] for word in words]
        if self.unit == "character" and not is_unspaced("".join(words)):
            spelled = [[*tokens, SPACE] for tokens in spelled]
        tokens = np.array([self._ids.get(token, UNKNOWN) for word in spelled for token in word], np.int32)
        counts = np.array([len(word) for word in spelled])
        firsts = np.cumsum(counts) - counts
        in_context, opening = np.empty((2, len(tokens)))
        _read(self.nodes, tokens, self._ids.get(SPACE, ABSENT), in_context, opening)
        return WordScores(
            known=np.minimum.reduceat(tokens != UNKNOWN, firsts).astype(float),
            alone=np.add.reduceat(self.nodes["score"][1 + tokens].clip(_RAREST), firsts) / counts,
            in_context=np.add.reduceat(in_context.clip(_RAREST), firsts) / counts,
            opening=opening[firsts],
        )

    def token_scores(self, sentence: str) -> list[float]:
        """The natural log-probability of each token of a normalised sentence, and of its end."""
        scores, node = [], step(self.nodes, ROOT, START)[1]
        for token in self.sentence_ids(sentence):
            score, node = step(self.nodes, node, token)
            scores.append(score)
        return scores

    def sentence_ids(self, sentence: str) -> list[int]:
        """The id of each token of a normalised sentence, and of its end."""
        return [*(self._ids.get(token, UNKNOWN) for token in _tokenize(sentence, self.unit)), END]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.vocabulary) if index >= len(RESERVED)}


@kernel
def _read(nodes: np.ndarray, tokens: np.ndarray, space: int, scores: np.ndarray, opening: np.ndarray) -> None:
    """Fill in each token's score, and what the text gains if a sentence ends in place of any space before it."""
    start = step(nodes, np.int32(ROOT), np.int32(START))[1]
    node, ending = start, 0.0
    for place in range(len(tokens)):
        scores[place], following = step(nodes, node, tokens[place])
        if not place or tokens[place - 1] != space:
            ending = step(nodes, node, np.int32(END))[0]
        else:
            ending -= scores[place - 1]
        opening[place] = ending + step(nodes, start, tokens[place])[0] - scores[place]
        node = following


def _tokenize(sentence: str, unit: Unit) -> list[str]:
    words = sentence.split()
    if unit == "word":
        return words
    return [SPACE if character == " " else character for character in " ".join(words)]


def number_tokens(
    sentences: Iterable[str], unit: Unit, known: Sequence[str] = RESERVED
) -> tuple[list[str], np.ndarray]:
    """The vocabulary, which starts with the `known` tokens, and the ids of all sentences end to end."""
    ids = defaultdict(count(len(known)).__next__, {token: index for index, token in enumerate(known)})
    # A word of the text that is spelled like a reserved token must not act as one.
    ids.update(dict.fromkeys(RESERVED, UNKNOWN))
    tokens = array("i")
    for sentence in sentences:
        tokens.fromlist([START, *map(ids.__getitem__, _tokenize(sentence, unit)), END])
    return list(ids), np.frombuffer(tokens, np.int32)
