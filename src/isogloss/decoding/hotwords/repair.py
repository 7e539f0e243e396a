"""Correcting recognised words with a pronunciation matrix, with each replacement checked against the audio."""

import math
from collections.abc import Mapping
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from isogloss.decoding.alignment.viterbi import plain_path, state_columns
from isogloss.decoding.greedy import best_path
from isogloss.decoding.hotwords.lists import Phrase, respell
from isogloss.decoding.words import join_words
from isogloss.processing.alphabet import Alphabet, frames_needed
from isogloss.pronunciation.correction import Corrector, Match
from isogloss.pronunciation.matrix import PronunciationMatrix
from isogloss.transcript import Replacement, Word

if TYPE_CHECKING:
    from isogloss.decoding.search.phrases import PhraseScorer

_CONTEXT_WORDS = 3  # on each side, for the n-gram model


class Repairer:
    """Puts hotwords in place of recognised words that sound like them.

    Args:
        matrix: With its threshold, and whether to check the audio.
        phrases: The hotwords by their normalised text. A weight multiplies what the audio check allows, and a hotword
            of weight 0 is never put in.
        alphabet: The meaning of the logits' columns.
        scorer: The search's n-gram model, whose preference counts in the audio check beside the speech model's.
    """

    def __init__(
        self,
        matrix: PronunciationMatrix,
        phrases: Mapping[str, Phrase],
        alphabet: Alphabet,
        scorer: PhraseScorer | None = None,
    ) -> None:
        self.corrector = Corrector(matrix, phrases)
        self._matrix, self._phrases, self._alphabet = matrix, phrases, alphabet
        self._scorer = scorer

    def __call__(
        self, words: list[Word], gaps: list[str], path: np.ndarray, log_probs: np.ndarray, frame_seconds: float
    ) -> tuple[list[Word], list[str], tuple[Replacement, ...]]:
        """Correct what `PathReader.read` found on `path` through `log_probs`, (frames, symbols)."""
        text = join_words(words, gaps)
        ends = list(accumulate(len(gap + word.word) for gap, word in zip(gaps, words, strict=True)))
        first_at = {end - len(word.word): index for index, (end, word) in enumerate(zip(ends, words, strict=True))}
        stop_at = {end: index for index, end in enumerate(ends, 1)}

        @cache
        def evidence(match: Match) -> tuple[float, float]:
            first, stop = first_at[match.start], stop_at[match.end]
            start = round(words[first - 1].end / frame_seconds) if first else 0
            end = round(words[stop].start / frame_seconds) if stop < len(words) else len(path)
            return self._evidence(match.hotword, path[start:end], log_probs[start:end])

        def context_cost(match: Match) -> float:
            first, stop = first_at[match.start], stop_at[match.end]
            low, high = max(first - _CONTEXT_WORDS, 0), min(stop + _CONTEXT_WORDS, len(words))
            before = text[ends[low] - len(words[low].word) : match.start]
            after = text[match.end : ends[high - 1]]
            return self._lm_cost(before + text[match.start : match.end] + after, before + match.hotword + after)

        def accept(match: Match) -> bool:
            weight = self._phrases[match.hotword].weight
            if not (weight and match.start in first_at and match.end in stop_at):
                return False
            cost, doubt = evidence(match)
            return not self._matrix.audio_check or cost + context_cost(match) <= weight * match.allowance(doubt)

        new_words, new_gaps, replacements = list(words), list(gaps), []
        for match in reversed(self.corrector.find(text, accept)):
            first, stop, spelling = first_at[match.start], stop_at[match.end], self._phrases[match.hotword].spelling
            share = math.exp(-max(evidence(match)[0], 0) / len(match.hotword))
            found = [word._replace(confidence=word.confidence * share) for word in respell(words[first:stop], spelling)]
            new_words[first:stop], new_gaps[first:stop] = found, [gaps[first], *[" "] * (len(found) - 1)]
            heard = text[match.start : match.end]
            replacements.append(Replacement(heard, spelling, found[0].start, found[-1].end, match.distance))
        return new_words, new_gaps, tuple(reversed(replacements))

    def _evidence(self, hotword: str, path: np.ndarray, log_probs: np.ndarray) -> tuple[float, float]:
        """In nats: how much worse these frames fit the hotword than the labels of `path`, and how badly those."""
        heard, space = best_path(path, self._alphabet), self._alphabet.space
        before, after = ([label] if label == space else [] for label in (heard[0], heard[-1]))
        fit = self._score(heard, log_probs)
        return fit - self._score(before + self._spell(hotword) + after, log_probs), -fit

    def _lm_cost(self, heard: str, corrected: str) -> float:
        """In nats, by how much the n-gram model prefers the text that was heard."""
        if self._scorer is None:
            return 0.0
        spellings = [self._spell(heard), self._spell(corrected)]
        if not all(spellings):
            return math.inf
        scores = self._scorer(spellings)
        return float(scores[0] - scores[1])

    def _spell(self, text: str) -> list[int]:
        return self._alphabet.encode("".join(map(self._stand_in, self._alphabet.split(text))))

    def _stand_in(self, unit: str) -> str:
        """The model has no score for a character that it cannot write, so the nearest one that it can is scored."""
        if not self._alphabet.missing(unit) or unit not in self._matrix.ids:
            return unit
        nearest = self._matrix.nearest(unit, len(self._matrix.units))
        return next((other for other, _ in nearest if not self._alphabet.missing(other)), unit)

    def _score(self, labels: list[int], log_probs: np.ndarray) -> float:
        """The log-probability of the best path with these labels."""
        if not labels or frames_needed(labels) > len(log_probs):
            return -math.inf
        columns = state_columns(labels, self._alphabet.blank)
        return float(log_probs[np.arange(len(log_probs)), columns[plain_path(log_probs, columns)]].sum())
