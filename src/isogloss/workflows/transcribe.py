"""Transcribing, aligning and scoring whole corpora."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from datasets import Dataset

from isogloss.corpus import is_corpus, load_corpus
from isogloss.errors import IsoglossError
from isogloss.evaluation.intervals import bootstrap_interval
from isogloss.evaluation.metrics import score
from isogloss.processing.columns import column, normalized_texts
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


def transcribe_corpus(asr: IsoglossPipeline, corpus: Dataset, options: DecodingOptions) -> Iterator[Transcript]:
    """A transcript for each row, in order. Only the row's audio is read."""
    return _reported(asr.transcribe(corpus, **vars(options)), corpus, "Transcribing")


def align_corpus(asr: IsoglossPipeline, corpus: Dataset) -> Iterator[Transcript]:
    """Word and character times for each row's own text, in order."""
    from isogloss.inference.pipeline import sources_of

    texts = [text or "" for text in corpus["text"][:]]
    return _reported(asr.recognizer.align(sources_of(corpus), texts, column(corpus, "language")), corpus, "Aligning")


def evaluate_corpus(asr: IsoglossPipeline, corpus: Dataset, options: DecodingOptions) -> dict[str, Any]:
    """Error rates with their intervals. Unreadable rows are named, left out, and counted in `failed`."""
    normalizer = asr.processor.normalizer
    rows = zip(
        normalized_texts(corpus, normalizer),
        transcribe_corpus(asr, corpus, options),
        column(corpus, "language"),
        strict=True,
    )
    pairs = [
        (reference, normalizer(heard.text, language)) for reference, heard, language in rows if heard.error is None
    ]
    if not pairs:
        raise IsoglossError("No row of the corpus could be transcribed, so there is nothing to score.")
    references, hypotheses = zip(*pairs, strict=True)
    assert not isinstance(options.hotwords, os.PathLike)  # DecodingOptions has read the file.
    scores = score(references, hypotheses, [normalizer(phrase) for phrase in options.hotwords or ()])
    intervals = {f"{name}_interval": span for name, span in bootstrap_interval(references, hypotheses).items()}
    return scores | intervals | {"failed": len(corpus) - len(pairs), "decoding": asr.describe_decoding(**vars(options))}


def _reported(transcripts: Iterable[Transcript], corpus: Dataset, activity: str) -> Iterator[Transcript]:
    """Show progress, and name each row that failed."""
    rows = zip(transcripts, corpus["origin"][:], strict=True)
    for transcript, origin in progress_bar(activity, len(corpus), iterable=rows, delay=3, leave=False):
        if transcript.error is not None:
            logger.warning(transcript.error if origin in transcript.error else f"{origin}: {transcript.error}")
        yield transcript
