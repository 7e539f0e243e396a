"""Turning the recogniser's timed words into drafts."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import fmean

import numpy as np

from isogloss.inference.drafting.habits import Habits
from isogloss.inference.drafting.segments import with_segments
from isogloss.inference.drafting.speakers import STRETCHES, find_speakers
from isogloss.inference.drafting.utterances import Utterances
from isogloss.inference.drafting.voices import WordSpectra, word_spectra
from isogloss.inference.options import DecodingOptions
from isogloss.inference.recognizer import Decoders, Source
from isogloss.processing.audio import Clip
from isogloss.transcript import Transcript, Word

logger = logging.getLogger(__name__)

_MARGIN_SECONDS = 0.2  # A word's times are those of its letters' spikes, and its sound reaches beyond them.
_FAMILIAR_SHARE = 0.75  # of the mean confidence on dev speech
_CONFIDENCE_DEVIATION = 0.3  # from word to word
_FEWEST_TO_JUDGE = 10  # words
_NAMED_UNFAMILIAR = 5


@dataclass
class _Draft:
    """A transcript while it is worked on.

    Attributes:
        opening: (words,), the nats that the text gains if a sentence begins at each word.
        usual: What its utterances are expected to be like.
        firsts: The words that begin an utterance.
        turns: The words at which the speaker changes.
    """

    source: Source
    transcript: Transcript
    language: int
    words: list[Word]
    opening: np.ndarray
    usual: Utterances
    firsts: list[int]
    turns: Sequence[int] = ()

    def split(self, firsts: Sequence[int]) -> list[list[Word]]:
        """The runs of words that begin at `firsts`."""
        return [self.words[first:stop] for first, stop in pairwise([*firsts, len(self.words)])]

    def cut(self, utterances: Utterances) -> list[int]:
        """The first words of the likeliest utterances that have one speaker each."""
        turns = pairwise([0, *self.turns, len(self.words)])
        return [
            first + cut
            for first, stop in turns
            for cut in utterances.cut(self.words[first:stop], self.opening[first:stop])
        ]


@dataclass(frozen=True)
class Drafter:
    """Adds segments, speakers and written forms to transcripts.

    Attributes:
        languages: The names of the languages that are decoded apart, in the order of their ids.
        is_calibrated: Whether `decoders` gave the words their confidence.
    """

    habits: Habits
    decoders: Decoders
    options: DecodingOptions
    languages: Sequence[str]
    is_calibrated: bool = True

    def __call__(self, heard: Iterable[tuple[Transcript, Source]]) -> Iterator[Transcript]:
        """The draft of each transcript, in order."""
        drafts: Iterable[_Draft] = (self._begin(*pair) for pair in heard)
        if self.options.speakers is not None:
            # Rows that follow each other in one file share its speakers.
            recordings = groupby(drafts, lambda draft: draft.transcript.audio or object())
            drafts = (draft for _, rows in recordings for draft in self._with_speakers(list(rows)))
        unfamiliar = 0
        for transcript in map(self._finish, drafts):
            unfamiliar += transcript.unfamiliar
            if transcript.unfamiliar and unfamiliar <= _NAMED_UNFAMILIAR:
                _warn_of_unfamiliar(transcript)
            yield transcript
        if unfamiliar > _NAMED_UNFAMILIAR:
            logger.warning(f"In all, {unfamiliar:,} recordings or rows are unlike the model's training speech.")

    def _begin(self, transcript: Transcript, source: Source) -> _Draft:
        language = self.languages.index(transcript.language) if transcript.language in self.languages else 0
        words, lm = list(transcript.words), self.decoders(language).lm
        usual, opening = self.habits.utterances.get(language, Utterances()), np.zeros(len(words))
        if not words:
            return _Draft(source, transcript, language, words, opening, usual, firsts=[])
        if lm is not None:
            opening = lm.word_scores([word.word for word in words]).opening
        is_marked = isinstance(source, Clip) and source.end is not None
        usual = usual.within_one() if is_marked else usual.at_pace_of(words, opening)
        return _Draft(source, transcript, language, words, opening, usual, usual.cut(words, opening))

    def _with_speakers(self, drafts: list[_Draft]) -> list[_Draft]:
        assert self.options.speakers is not None
        spoken, openings = [], []
        spectra: list[WordSpectra] = []
        for draft in drafts:
            if draft.words and isinstance(draft.source, Clip):
                beginnings = set(draft.firsts)
                firsts = sorted(beginnings.union(draft.cut(STRETCHES)))
                spoken.append((draft, firsts))
                spectra += word_spectra(draft.source, draft.split(firsts))
                openings += [first in beginnings for first in firsts]
        if not spoken:
            return drafts
        speakers = iter(find_speakers(spectra, openings, self.options.speakers, self.habits.voices))
        for draft, firsts in spoken:
            stretches = zip(draft.split(firsts), speakers, strict=False)
            words = draft.words = [word._replace(speaker=speaker) for own, speaker in stretches for word in own]
            draft.turns = [place for place in range(1, len(words)) if words[place].speaker != words[place - 1].speaker]
            draft.firsts = draft.cut(draft.usual)
        return drafts

    def _finish(self, draft: _Draft) -> Transcript:
        if draft.transcript.error is not None:
            return draft.transcript
        if not draft.words:
            return replace(draft.transcript, written=draft.transcript.text)
        words = draft.words
        if style := self.habits.styles.get(draft.language):
            forms = (form for own in draft.split(draft.firsts) for form in style.write([word.word for word in own]))
            words = [word._replace(written=form) for word, form in zip(words, forms, strict=True)]
        firsts = draft.firsts
        if self.options.segment_seconds is not None:  # Sentences end where they did, however the segments are cut.
            firsts = draft.cut(draft.usual.lasting(self.options.segment_seconds))
        transcript = replace(draft.transcript, words=tuple(words), unfamiliar=self._is_unfamiliar(draft))
        return with_segments(transcript, firsts, _MARGIN_SECONDS)

    def _is_unfamiliar(self, draft: _Draft) -> bool:
        """Whether the model is clearly less sure of these words than it was of its dev speech."""
        calibration = self.decoders(draft.language).calibration
        if not self.is_calibrated or calibration is None or calibration.mean is None:
            return False
        chance = _CONFIDENCE_DEVIATION / math.sqrt(len(draft.words))
        is_low = fmean(word.confidence for word in draft.words) + chance < _FAMILIAR_SHARE * calibration.mean
        return is_low and len(draft.words) >= _FEWEST_TO_JUDGE


def _warn_of_unfamiliar(transcript: Transcript) -> None:
    place = (transcript.audio or "The recording") + (f", from {transcript.start:.2f} s," if transcript.start else "")
    logger.warning(
        f"{place} is unlike the speech that the model was trained on, so much of its text is likely to be wrong. "
        "Check its language and its sound. If both are right, correct some of it and train further."
    )
