"""Letting a model write the text of untranscribed speech, and keeping what it is sure enough of."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from isogloss.features.store import FeatureStore, Take
from isogloss.inference.recognizer import Recognizer
from isogloss.processing.audio import Clip
from isogloss.progress import progress_bar
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.scoring import load_for_scoring
from isogloss.transcript import Transcript
from isogloss.workflows.train.sound import Sound, Stretch

logger = logging.getLogger(__name__)

_DOUBTFUL_SHARE = 0.1  # A piece is left out if the model is less sure of it than of all but this share of the dev set.
_SECONDS_AT_ONCE = 180.0


class Label(NamedTuple):
    """A piece with the model's text for it, which is empty if the piece is left out."""

    piece: Stretch
    text: str


class Labeller:
    """Hears speech through the features that training reads, so that each piece is encoded only once.

    Args:
        folder: A saved model, with its n-gram model.
        args: Those that it trains with.
        dev: Speech in the target language that it has not learned.
    """

    def __init__(self, folder: Path, args: IsoglossTrainingArguments, dev: Sequence[Clip]) -> None:
        self._asr = asr = load_for_scoring(folder, args.device)
        self._store = FeatureStore(asr.model, asr.processor, args.precision, int8=args.int8_cache)
        self._recognizer = Recognizer(asr.model, asr.processor, self._store, tells_of_music=False)
        heard = asr.recognizer.transcribe(dev, asr.decoder)
        self._least_confidence = float(np.quantile(list(map(_confidence, heard)), _DOUBTFUL_SHARE))

    def label(self, sound: Sound, pieces: Iterable[Stretch], most_seconds: float, deadline: float) -> list[Label]:
        """Labels for the first `pieces`, until they come to `most_seconds` or the clock reaches the `deadline`."""
        labels: list[Label] = []
        seconds = 0.0
        with progress_bar("Labelling", min(most_seconds, sound.seconds), delay=1) as bar:
            for group in _groups(pieces, min(_SECONDS_AT_ONCE, most_seconds)):
                labels += map(Label, group, self._texts(sound, group), strict=True)
                seconds += sum(piece.seconds for piece in group)
                bar.update(min(seconds, bar.total) - bar.n)
                if seconds >= most_seconds or time.monotonic() >= deadline:
                    break
        return labels

    def _texts(self, sound: Sound, pieces: Sequence[Stretch]) -> Iterator[str]:
        takes = [Take(sound.clip(piece), piece.seconds) for piece in pieces]
        self._store.fill(takes, progress=False)
        for heard in self._recognizer.transcribe([take.clip for take in takes], self._asr.decoder):
            if heard.error is not None:
                logger.warning(f"{heard.error} It is left out.")
            yield self._trusted_text(heard)

    def _trusted_text(self, heard: Transcript) -> str:
        processor = self._asr.processor
        target = next(iter(processor.languages), None)
        is_target = heard.language in (None, target)
        text = processor.normalizer(heard.text, target)
        # Letters that the model writes one after the other may combine into one that it lacks.
        is_usable = is_target and not processor.alphabet.missing(text)
        return text if is_usable and _confidence(heard) >= self._least_confidence else ""


def _confidence(heard: Transcript) -> float:
    return fmean([word.confidence for word in heard.words] or [0.0])


def _groups(pieces: Iterable[Stretch], seconds: float) -> Iterator[list[Stretch]]:
    group: list[Stretch] = []
    for piece in pieces:
        group.append(piece)
        if sum(one.seconds for one in group) >= seconds:
            yield group
            group = []
    if group:
        yield group
