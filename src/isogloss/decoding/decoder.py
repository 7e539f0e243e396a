"""Logits in, transcripts out."""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from isogloss.decoding.confidence import Calibration, Evidence, Kind, search_evidence, sound_evidence
from isogloss.decoding.frames import log_probabilities, without_columns
from isogloss.decoding.greedy import greedy_search
from isogloss.decoding.hotwords.lists import Respeller, normalize_hotwords, spell_hotwords
from isogloss.decoding.search.rescoring import rescored
from isogloss.decoding.settings import SearchSettings, check_search_size
from isogloss.decoding.threads import map_on_threads
from isogloss.decoding.words import PathReader, join_words
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer
from isogloss.transcript import Replacement, Transcript

if TYPE_CHECKING:
    from isogloss.decoding.hotwords.repair import Repairer
    from isogloss.decoding.ngram.model import NgramModel
    from isogloss.decoding.search.beam_search import BeamSearch
    from isogloss.pronunciation.matrix import PronunciationMatrix

__all__ = ["Decoder", "SearchSettings"]

logger = logging.getLogger(__name__)

_HELD_UTTERANCES = 256  # whose log-probabilities are in memory at once
_Paths = list[tuple[np.ndarray, float]]  # with their scores


class Decoder:
    """Decodes CTC logits: greedily, unless an n-gram model, hotwords, a beam width or alternatives call for a search.

    Args:
        alphabet: The meaning of the logits' columns.
        normalizer: Brings hotwords and the n-gram model's tokens to the alphabet's spelling.
        lm: A word or character n-gram model.
        speller: Corrects an utterance's logits, unless there is an n-gram model to do that.
        settings: The search's width and weights.
        hotwords: Phrases to favour, or a mapping from each to a multiple of `settings.hotword_weight`.
        pronunciations: Also puts hotwords in place of recognised words that sound like them.
        language: The language whose case rules `normalizer` follows.
        barred: The columns of letters that are never written, unless a hotword has them.
        calibrations: By kind of evidence. With them, the confidence of a best text's words is a probability.
        threads: How many utterances to search at once. By default, one for each core.
    """

    def __init__(
        self,
        alphabet: Alphabet,
        normalizer: Normalizer,
        *,
        lm: NgramModel | None = None,
        speller: Callable[[np.ndarray], np.ndarray] | None = None,
        settings: SearchSettings = SearchSettings(),  # noqa: B008 (it is frozen)
        hotwords: Iterable[str] | Mapping[str, float] | None = None,
        pronunciations: PronunciationMatrix | None = None,
        language: str | None = None,
        barred: Iterable[int] = (),
        calibrations: Mapping[str, Calibration] | None = None,
        threads: int | None = None,
    ) -> None:
        self.alphabet, self.lm, self.settings = alphabet, lm, settings
        self._threads, self._speller = threads, speller if lm is None else None
        self.evidence_kind: Kind = "sound" if lm is None else "search"
        self.calibration = None
        if calibrations is not None:
            self.calibration = calibrations.get(self.evidence_kind) or Calibration.usual(self.evidence_kind)
        self._normalize = partial(normalizer, language=language)
        self._reader = PathReader(alphabet)
        if pronunciations is not None:
            pronunciations.check_normalizer(normalizer)
        phrases = normalize_hotwords(() if hotwords is None else hotwords, normalizer, language)
        self._phrases = {phrase.text: phrase for phrase in reversed(phrases)}  # The first spelling of each wins.
        self._hotwords = spell_hotwords(phrases, alphabet, corrected=pronunciations is not None)
        self._barred = sorted(set(barred).difference(*(entry.symbols for entry in self._hotwords)))
        self._respell = Respeller((self._reader.split(entry.symbols), entry.spelling) for entry in self._hotwords)
        self._greedy = lm is None and not (self._hotwords and settings.hotword_weight) and settings.beam_width is None
        self._search = None if self._greedy else self._build_search()
        self._repair = self._build_repairer(pronunciations)
        if self._repair is not None and (unknown := self._repair.corrector.unknown):
            logger.warning(
                "The pronunciation matrix lacks these characters of the hotwords, so each matches only itself: %s",
                " ".join(sorted(unknown)),
            )

    def correcting(self, pronunciations: PronunciationMatrix | None) -> Decoder:
        """The same decoder with another threshold's matrix, or with none. The search is not built again."""
        decoder = copy.copy(self)
        decoder._repair = self._build_repairer(pronunciations)
        return decoder

    def decode(self, logits: Sequence[np.ndarray], frame_seconds: float, *, n_best: int = 1) -> list[Transcript]:
        """One transcript for each utterance, with word times counted from the start of its array.

        Args:
            logits: For each utterance, shape (frames, symbols), without padding.
            frame_seconds: The time from one frame to the next.
            n_best: At most this many different texts: the best, and the others as its `alternatives`.
        """
        check_search_size(n_best=n_best)
        if not 0 < frame_seconds < math.inf:
            raise IsoglossError(f"frame_seconds must be positive, not {frame_seconds}.")
        if n_best > 1:
            self._search = self._search or self._build_search()

        def find_paths(utterance: np.ndarray) -> tuple[_Paths, np.ndarray, np.ndarray | None]:
            paths, log_probs = self._find_paths(utterance, n_best)
            if self.calibration is None:
                return paths, log_probs, None
            words, evidence = self._weigh(paths[0][0], log_probs)
            return paths, log_probs, self.calibration(evidence) if words else None

        # Reading words is Python's work, which threads would only slow down.
        return [
            self._transcript(*found, frame_seconds)
            for first in range(0, len(logits), _HELD_UTTERANCES)
            for found in map_on_threads(find_paths, logits[first : first + _HELD_UTTERANCES], self._threads)
        ]

    def evidence(self, logits: np.ndarray) -> tuple[list[str], Evidence]:
        """The words of one utterance's best text, and the evidence that a calibration weighs for each."""
        paths, log_probs = self._find_paths(logits, 1)
        return self._weigh(paths[0][0], log_probs)

    def _find_paths(self, logits: np.ndarray, n_best: int) -> tuple[_Paths, np.ndarray]:
        if self._speller is not None:
            logits = self._speller(logits)
        log_probs = log_probabilities(without_columns(logits, self._barred), self.alphabet)
        if self._search is None or (self._greedy and n_best == 1):
            return [greedy_search(log_probs)], log_probs
        return rescored(self._search, self.alphabet, self.lm, self.settings)(log_probs, n_best), log_probs

    def _weigh(self, path: np.ndarray, log_probs: np.ndarray) -> tuple[list[str], Evidence]:
        words, _ = self._reader.read(path, log_probs[np.arange(len(path)), path], frame_seconds=1)
        if not words:
            return [], {}
        evidence = sound_evidence(words, path, log_probs)
        if self.lm is not None and self._search is not None:
            evidence |= search_evidence(words, log_probs, self._search, self._reader, self.lm)
        return [word.word for word in words], evidence

    def _build_search(self) -> BeamSearch:
        # Imported late, so that greedy decoding does not wait for numba.
        from isogloss.decoding.search.beam_search import BeamSearch
        from isogloss.decoding.search.fusion import build_fusion

        fusion = build_fusion(self.lm, self.alphabet, self._normalize)
        return BeamSearch(self.alphabet, self.settings, fusion, self._hotwords)

    def _build_repairer(self, pronunciations: PronunciationMatrix | None) -> Repairer | None:
        if pronunciations is None or not self._phrases:
            return None
        from isogloss.decoding.hotwords.repair import Repairer

        # What the graph has tried against the n-gram model and refused must not come back on the sound alone.
        scorer = self._search.phrase_scorer if self._search and self.settings.hotword_weight else None
        return Repairer(pronunciations, self._phrases, self.alphabet, scorer)

    def _transcript(
        self, found: _Paths, log_probs: np.ndarray, confidences: np.ndarray | None, frame_seconds: float
    ) -> Transcript:
        by_text: dict[str, Transcript] = {}  # `ng` and `n`, `g` are different labels for the same text
        for path, score in found:
            words, gaps = self._reader.read(path, log_probs[np.arange(len(path)), path], frame_seconds)
            if confidences is not None and not by_text:
                words = [word._replace(confidence=own) for word, own in zip(words, confidences.tolist(), strict=True)]
            replacements: tuple[Replacement, ...] = ()
            if self._repair is not None:
                words, gaps, replacements = self._repair(words, gaps, path, log_probs, frame_seconds)
            if self._hotwords:
                words, gaps = self._respell(words, gaps)
            text = join_words(words, gaps)
            by_text.setdefault(text, Transcript(text, tuple(words), score, replacements=replacements))
        best, *others = by_text.values()
        return replace(best, alternatives=tuple(others)) if others else best
