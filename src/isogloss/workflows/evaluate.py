"""Scoring a model on a transcribed corpus."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from datasets import Dataset

from isogloss.errors import IsoglossError
from isogloss.evaluation.identification import identification_scores, scores_by
from isogloss.evaluation.intervals import bootstrap_interval
from isogloss.evaluation.metrics import score
from isogloss.processing.columns import column, corpus_labels, normalized_texts
from isogloss.processing.normalizer import Normalizer
from isogloss.transcript import Transcript
from isogloss.workflows.transcribe import transcribe_corpus

if TYPE_CHECKING:
    from isogloss.inference.options import DecodingOptions
    from isogloss.inference.pipeline import IsoglossPipeline


def evaluate_corpus(asr: IsoglossPipeline, corpus: Dataset, options: DecodingOptions) -> dict[str, Any]:
    """Error rates with their intervals, and whatever else applies. Unreadable rows are counted in `failed`."""
    config = asr.model.config
    fused = bool(config.adapter_layers) and config.num_adapters > 1
    transcripts, weights = [], np.zeros((config.adapter_layers, config.num_adapters))
    for transcript in transcribe_corpus(asr, corpus, options, output_fusion_weights=fused):
        if transcript.fusion_weights is not None:
            weights += transcript.fusion_weights.sum(0)
        transcripts.append(replace(transcript, words=(), fusion_weights=None))
    assert not isinstance(options.hotwords, os.PathLike)  # DecodingOptions has read the file.
    scores = score_transcripts(corpus, transcripts, asr.processor.normalizer, options.hotwords or ())
    if weights.any():
        shares = (weights / weights.sum(1, keepdims=True)).tolist()
        scores["fusion_shares"] = {
            str(layer): dict(zip(config.adapter_names, row, strict=True))
            for layer, row in zip(config.adapted_layers, shares, strict=True)
        }
    return scores | {"decoding": asr.describe_decoding(**vars(options))}


def score_transcripts(
    corpus: Dataset, transcripts: Sequence[Transcript], normalizer: Normalizer, hotwords: Iterable[str] = ()
) -> dict[str, Any]:
    """The scores of one transcript for each row. Those with an `error` are left out."""
    rows = [row for row, transcript in enumerate(transcripts) if transcript.error is None]
    if not rows:
        raise IsoglossError("No row of the corpus could be transcribed, so there is nothing to score.")
    failed, corpus, heard = len(corpus) - len(rows), corpus.select(rows), [transcripts[row] for row in rows]
    references, hypotheses = scored_texts(corpus, heard, normalizer)
    scores = score(references, hypotheses, map(normalizer, hotwords))
    intervals = {f"{name}_interval": span for name, span in bootstrap_interval(references, hypotheses).items()}
    more: dict[str, Any] = {"failed": failed}
    languages = column(corpus, "language")
    if any(one.language_probability is not None for one in heard):
        more |= identification_scores("language", languages, [one.language for one in heard], references, hypotheses)
    if len(corpus_labels(corpus)) > 1:
        more["by_language"] = scores_by(languages, references, hypotheses)
    return scores | intervals | more


def scored_texts(
    corpus: Dataset, transcripts: Sequence[Transcript], normalizer: Normalizer
) -> tuple[list[str], list[str]]:
    """The references and the hypotheses, both normalised as the row's language."""
    rows = zip(transcripts, column(corpus, "language"), strict=True)
    return normalized_texts(corpus, normalizer), [normalizer(heard.text, language) for heard, language in rows]
