"""Transcribing and aligning whole corpora."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from datasets import Dataset

from isogloss.corpus import is_corpus, load_corpus
from isogloss.processing.columns import column
from isogloss.progress import progress_bar
from isogloss.transcript import Transcript

if TYPE_CHECKING:
    from isogloss.inference.options import DecodingOptions
    from isogloss.inference.pipeline import IsoglossPipeline

logger = logging.getLogger(__name__)


def gather_inputs(paths: Sequence[str], tier: Sequence[str] | None, channel: int | None) -> Dataset:
    """Recordings and corpora, in the order given, as one corpus."""
    sources = [
        path
        if is_corpus(path)
        else Dataset.from_dict({"audio": [path], "text": [""], "origin": [path], "name": [path]})
        for path in paths
    ]
    return load_corpus(sources, tier=tier, channel=channel, need_text=False)


def transcribe_corpus(
    asr: IsoglossPipeline, corpus: Dataset, options: DecodingOptions, **extras: Any
) -> Iterator[Transcript]:
    """A transcript for each row, in order. Only the row's audio is read, unless `options` say otherwise."""
    if not len(corpus):
        return iter(())
    return _reported(asr.transcribe(corpus, **vars(options), **extras), corpus, "Transcribing")


def align_corpus(
    asr: IsoglossPipeline, corpus: Dataset, language: str | None = None, itse: bool = False
) -> Iterator[Transcript]:
    """Word and character times for each row's own text, in order. With `itse` they come only once all are aligned."""
    from isogloss.inference.pipeline import sources_of

    texts = [text or "" for text in corpus["text"][:]]
    languages = [language] * len(corpus) if language else column(corpus, "language")
    aligned = _reported(asr.recognizer.align(sources_of(corpus), texts, languages), corpus, "Aligning")
    return asr.recognizer.refine(sources_of(corpus), aligned) if itse else aligned


def _reported(transcripts: Iterable[Transcript], corpus: Dataset, activity: str) -> Iterator[Transcript]:
    """Show progress, and name each row that failed."""
    rows = zip(transcripts, corpus["origin"][:], strict=True)
    for transcript, origin in progress_bar(activity, len(corpus), iterable=rows, delay=3, leave=False):
        if transcript.error is not None:
            logger.warning(transcript.error if origin in transcript.error else f"{origin}: {transcript.error}")
        yield transcript
