"""The work that needs the model. It runs in a process of its own, which alone imports torch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from isogloss.corpus.readers.rows import Row, to_dataset
from isogloss.processing.audio import Clip
from isogloss.processing.history import History
from isogloss.review.doubts import alternatives_by_word
from isogloss.review.rounds import recipe_for
from isogloss.transcript import Transcript

if TYPE_CHECKING:
    from isogloss.inference.pipeline import IsoglossPipeline

_READINGS = 8  # of each segment, among which a word's alternatives are sought


class Drafted(NamedTuple):
    """A transcript of each clip, the alternatives of each one's words, and the model's alphabet."""

    transcripts: list[Transcript]
    alternatives: list[dict[str, list[str]]]
    alphabet: Sequence[str]


def draft(model: str, device: str | None, clips: Sequence[Clip]) -> Drafted:
    """Transcribe through the feature cache, so that the next model need not encode these clips again."""
    asr = _load(model, device)
    heard = list(asr.transcribe(list(clips), n_best=_READINGS))
    transcripts = [replace(transcript, alternatives=()) for transcript in heard]
    return Drafted(transcripts, list(map(alternatives_by_word, heard)), asr.processor.alphabet.symbols)


def learn(rows: Sequence[Row], output: Path, options: Mapping[str, Any]) -> None:
    """Train as `isogloss train` does with these options. A model that is continued gets the recipe of a round."""
    from isogloss.workflows.train.api import train

    _load.cache_clear()  # This frees its memory, and its folder is about to hold another model.
    if options["init"]:
        options = {**recipe_for(History.load(options["init"]).trained_seconds), **options}
    train(to_dataset(rows), output, **options)


@lru_cache(maxsize=1)
def _load(model: str, device: str | None) -> IsoglossPipeline:
    from isogloss.inference.pipeline import pipeline

    return pipeline(model, device=device, cache=True)
