"""Choosing an n-gram model of the training text, and its weights, on dev data."""

import copy
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from isogloss.decoding.frames import log_probabilities
from isogloss.decoding.greedy import best_path, greedy_search
from isogloss.decoding.letter_lstm import LetterLstm
from isogloss.decoding.ngram.interpolation import Blend, with_texts
from isogloss.decoding.ngram.model import NgramModel, Unit
from isogloss.decoding.search.beam_search import BeamSearch
from isogloss.decoding.search.fusion import build_fusion
from isogloss.decoding.search.rescoring import rescored
from isogloss.decoding.settings import SearchSettings
from isogloss.decoding.threads import map_on_threads
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer, is_unspaced
from isogloss.processing.written import WrittenText

Point = tuple[float, ...]
"""The n-gram weight, the letter bonus and the word bonus."""

_STRIDES = ((0.25, 1.0, 1.5), (0.125, 0.5, 0.75))  # exact in binary, so that a point reached twice is recognised
# A few minutes of dev speech cannot settle more than three weights. These two did best in three languages.
_FOR_WORDS = SearchSettings(unknown_cost=2.0, spelling_refund=0.5)
_LSTM_WEIGHT = 0.4
_FEWEST_LSTM_LETTERS = 2000
_LSTM_TIME_SHARE, _FEWEST_LSTM_SECONDS = 0.7, 8.0  # of the time that the n-gram trials have left
_LEAST_GAIN = 0.01  # relative; the best of dozens of trials wins by less than this through luck
_CER_TOLERANCE = 0.02  # relative
_FEWEST_UTTERANCES = 20  # A smaller dev set cannot overrule earlier settings.
_CLEAR_DEVIATIONS = 2.0  # of a paired difference in errors, from none


@dataclass(frozen=True)
class Tuned:
    """The winning model and settings, with the dev error beside that of greedy decoding.

    Errors are fractions: WER, or CER for a script without spaces. They are `None` if there was no dev speech.
    `texts` are the written texts that the model has gained.
    """

    lm: NgramModel
    settings: SearchSettings
    error: float | None
    greedy_error: float | None
    texts: Sequence[WrittenText] = ()


class _Errors(NamedTuple):
    """The `main` rate is WER, or CER for a script without spaces. `edits` are its errors in each utterance."""

    main: float
    cer: float
    edits: np.ndarray

    @property
    def cost(self) -> float:
        """What tuning lowers. WER alone is too noisy to climb on a few minutes of speech."""
        return self.main + self.cer

    def clearly_below(self, other: _Errors) -> bool:
        """Whether the gain over `other` is more than the luck of the utterances explains."""
        gains = other.edits - self.edits
        return bool(gains.sum() > _CLEAR_DEVIATIONS * np.linalg.norm(gains))


class _Trial(NamedTuple):
    blend: Blend
    settings: SearchSettings
    errors: _Errors


def tune_lm(
    training_sentences: Iterable[str],
    dev_logits: Sequence[np.ndarray],
    dev_references: Sequence[str],
    alphabet: Alphabet,
    normalizer: Normalizer,
    *,
    texts: Sequence[WrittenText] = (),
    earlier: NgramModel | None = None,
    earlier_settings: SearchSettings | None = None,
    deadline: float | None = None,
) -> Tuned | None:
    """Try word and character models and their weights. Returns None unless one clearly beats greedy decoding.

    A word model also gets an LSTM of the same text, if there is time.

    Args:
        training_sentences: The text to build from. Those that are also dev references are left out of the trials,
            where they would make a model look better than it is, and are in the model that is returned.
        dev_logits: For each dev utterance, shape (frames, symbols).
        dev_references: What each says.
        alphabet: The meaning of the logits' columns.
        normalizer: Applied to all text.
        texts: Normalised text without speech. Each is added as far as it makes the dev references likelier.
        earlier: The n-gram model of a speech model that is being continued. The text is merged into it, and the
            result is returned unless the dev set shows that greedy decoding is better.
        earlier_settings: Its weights. They stay unless the dev set shows that others are better.
        deadline: A `time.monotonic()` value after which no trial starts. The best so far is returned.
    """
    if len(dev_logits) != len(dev_references):
        raise IsoglossError(f"There are {len(dev_logits)} arrays of logits but {len(dev_references)} references.")
    sentences = [text for text in map(normalizer, training_sentences) if text]
    references = [normalizer(reference) for reference in dev_references]
    # No sentence can be taken out of the earlier model, so the dev utterances that it holds are left out instead.
    fair = [index for index, text in enumerate(references) if earlier is None or not earlier.holds(text)]
    tuner = _Tuner([dev_logits[i] for i in fair], [references[i] for i in fair], alphabet, normalizer, deadline)
    if earlier is None:
        tuned = _choose(tuner, sentences, texts)
    else:
        tuned = _continue(tuner, sentences, texts, earlier, earlier_settings or SearchSettings())
    if tuned is None or tuned.lm.unit != "word":
        return tuned
    return _with_best_lstm(tuner, tuned, sentences, earlier.lstm if earlier else None)


def _with_best_lstm(tuner: _Tuner, tuned: Tuned, sentences: list[str], earlier: LetterLstm | None) -> Tuned:
    """`tuned` with a new LSTM or the `earlier` one.

    Their usual gain is too small for a dev set to show, so the better one stays unless it clearly does harm.
    """

    def having(lstm: LetterLstm | None) -> Tuned:
        lm = copy.copy(tuned.lm)
        lm.lstm = lstm
        return replace(tuned, lm=lm, settings=replace(tuned.settings, lstm_weight=_LSTM_WEIGHT if lstm else 0.0))

    if tuned.error is None:
        return having(earlier)
    lstms = [earlier] if earlier else []
    written = [line for text in tuned.texts if not text.is_word_list for line in text.lines]
    lines, seconds = tuner.without_references([*sentences, *written]), _LSTM_TIME_SHARE * tuner.seconds_left()
    if sum(map(len, lines)) >= _FEWEST_LSTM_LETTERS and seconds >= _FEWEST_LSTM_SECONDS:
        lstms.append(LetterLstm.learn(lines, time.monotonic() + seconds))
    if not lstms:
        return having(None)
    plain, *trials = (tuner.trial(Blend(one.lm, []), one.settings) for one in map(having, (None, *lstms)))
    best = min(trials, key=lambda trial: trial.errors.cost)
    if plain.errors.clearly_below(best.errors):
        return having(None)
    # This n-gram model may hold dev sentences, so only the gain is taken from these trials.
    return replace(having(best.blend.lm.lstm), error=max(0.0, tuned.error + best.errors.main - plain.errors.main))


def _choose(tuner: _Tuner, sentences: list[str], texts: Sequence[WrittenText]) -> Tuned | None:
    unseen = tuner.without_references(sentences)
    if not unseen and texts:  # The first text stands in for the transcripts.
        first = texts[0].without(tuner.references)
        tuned = _choose(tuner, list(first.lines), texts[1:])
        return tuned and replace(tuned, texts=[first, *tuned.texts])
    if not unseen or not any(tuner.references):
        return None
    for unit in tuner.units:
        if not tuner.out_of_time():
            for blend in _blends(NgramModel.build(unseen, unit=unit), texts, tuner.references):
                tuner.climb(blend)
    greedy = tuner.greedy_errors()
    winners = [
        trial
        for trial in tuner.trials
        if trial.errors.main < greedy.main * (1 - _LEAST_GAIN) and trial.errors.cer <= greedy.cer * (1 + _CER_TOLERANCE)
    ]
    if not winners:
        return None
    best = _best_of(winners)
    lm, used = best.blend
    if len(unseen) < len(sentences) and not used:
        lm = NgramModel.build(sentences, unit=lm.unit)
    return Tuned(lm, best.settings, best.errors.main, greedy.main, used)


def _best_of(trials: Sequence[_Trial]) -> _Trial:
    """Word models usually win by several points, so one of characters must beat them by more than luck."""
    ranked = sorted(trials, key=lambda trial: trial.errors.cost)
    of_words = next((trial for trial in ranked if trial.blend.lm.unit == "word"), ranked[0])
    return ranked[0] if ranked[0].errors.clearly_below(of_words.errors) else of_words


def _blends(lm: NgramModel, texts: Sequence[WrittenText], references: Sequence[str]) -> list[Blend]:
    """`lm` alone, and then with the `texts` if any of them helps."""
    blend = with_texts(lm, texts, references)
    return [Blend(lm, []), blend] if blend.used else [blend]


def _continue(
    tuner: _Tuner, sentences: list[str], texts: Sequence[WrittenText], earlier: NgramModel, settings: SearchSettings
) -> Tuned | None:
    if not any(tuner.references):
        lm, used = with_texts(earlier.extended(sentences), texts, [])
        return Tuned(lm, settings, None, None, used)
    unseen = tuner.without_references(sentences)
    blends, greedy = _blends(earlier.extended(unseen), texts, tuner.references), tuner.greedy_errors()
    kept = min((tuner.trial(blend, settings) for blend in blends[::-1]), key=lambda trial: trial.errors.cost)
    if len(tuner.references) >= _FEWEST_UTTERANCES:
        tuner.climb(blends[-1])
        best = min(tuner.trials, key=lambda trial: trial.errors.cost)
        if best.blend.used or best.errors.clearly_below(kept.errors):
            kept = best
        if greedy.clearly_below(kept.errors):  # The earlier text may be of another kind, or another language.
            tuner.trials.clear()
            return _choose(tuner, sentences, texts)
    lm, used = kept.blend
    if len(unseen) < len(sentences) and not used:
        lm = earlier.extended(sentences)
    return Tuned(lm, kept.settings, kept.errors.main, greedy.main, used)


class _Tuner:
    """Runs trials on the dev set and keeps their results."""

    def __init__(
        self,
        logits: Sequence[np.ndarray],
        references: list[str],
        alphabet: Alphabet,
        normalizer: Normalizer,
        deadline: float | None,
    ) -> None:
        self.trials: list[_Trial] = []
        self.references = references
        self._spaced = not is_unspaced(" ".join(references))
        self._log_probs = [log_probabilities(utterance, alphabet) for utterance in logits]
        self._alphabet, self._deadline = alphabet, deadline
        self._fusion = cache(lambda lm: build_fusion(lm, alphabet, normalizer))

    @property
    def units(self) -> list[Unit]:
        """The kinds of model that suit the script and the alphabet."""
        return ["word", "character"] if self._spaced and self._alphabet.space is not None else ["character"]

    def without_references(self, sentences: list[str]) -> list[str]:
        references = set(self.references)
        return [sentence for sentence in sentences if sentence not in references]

    def seconds_left(self) -> float:
        return math.inf if self._deadline is None else self._deadline - time.monotonic()

    def out_of_time(self) -> bool:
        return self.seconds_left() <= 0

    def climb(self, blend: Blend) -> None:
        """Move one weight at a time while the errors fall, in long strides and then in short ones."""
        fixed = _FOR_WORDS if blend.lm.unit == "word" else SearchSettings()

        @cache
        def cost(point: Point) -> float:
            weight, letter, word = point
            if weight <= 0 or self.out_of_time():
                return math.inf
            return self.trial(blend, replace(fixed, lm_weight=weight, letter_bonus=letter, word_bonus=word)).errors.cost

        point: Point = (0.75, round(2 * self._fusion(blend.lm).letter_cost) / 2, 1.0)
        for strides in _STRIDES:
            while better := next((near for near in _neighbours(point, strides) if cost(point) > cost(near)), None):
                point = better

    def trial(self, blend: Blend, settings: SearchSettings) -> _Trial:
        search = BeamSearch(self._alphabet, settings, self._fusion(blend.lm))
        ranked = rescored(search, self._alphabet, blend.lm, settings)
        self.trials.append(_Trial(blend, settings, self._measure(lambda log_probs: ranked(log_probs, 1)[0][0])))
        return self.trials[-1]

    def greedy_errors(self) -> _Errors:
        return self._measure(lambda log_probs: greedy_search(log_probs)[0])

    def _measure(self, find_path: Callable[[np.ndarray], np.ndarray]) -> _Errors:
        """The dev errors of a function from log-probabilities to a path."""
        paths = map_on_threads(find_path, self._log_probs)
        texts = [self._alphabet.decode(best_path(path, self._alphabet)) for path in paths]
        gap = " " if self._spaced else ""
        cer, letter_edits = self._compare(texts, lambda text: gap.join(text.split()))
        main, edits = self._compare(texts, str.split) if self._spaced else (cer, letter_edits)
        return _Errors(main, cer, edits)

    def _compare(self, texts: list[str], units: Callable[[str], Sequence[str]]) -> tuple[float, np.ndarray]:
        """The error rate, and the edits in each utterance."""
        references = [units(reference) for reference in self.references]
        edits = list(map(Levenshtein.distance, references, map(units, texts), strict=True))
        return sum(edits) / sum(map(len, references)), np.array(edits)


def _neighbours(point: Point, strides: Point) -> Iterator[Point]:
    for axis, sign in product(range(len(point)), (1, -1)):
        yield (*point[:axis], point[axis] + sign * strides[axis], *point[axis + 1 :])
