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
from isogloss.evaluation.intervals import Groups, bootstrap_interval, speaker_groups
from isogloss.evaluation.metrics import score
from isogloss.processing.columns import column, corpus_labels, find_label
from isogloss.processing.normalizer import Normalizer
from isogloss.transcript import Transcript
from isogloss.workflows.transcribe import transcribe_corpus

if TYPE_CHECKING:
    from isogloss.inference.options import DecodingOptions
    from isogloss.inference.pipeline import IsoglossPipeline

IDENTIFIED = ("language", "dialect")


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
    groups = groups_of(corpus)
    spans = bootstrap_interval(references, hypotheses, groups)
    more: dict[str, Any] = {f"{name}_interval": span for name, span in spans.items()}
    more |= {"resampled": "utterance" if groups is None else "speaker", "failed": failed}
    for name in IDENTIFIED:
        true = column(corpus, name)
        if was_predicted(name, heard):
            more |= identification_scores(
                name, true, [getattr(one, name) for one in heard], references, hypotheses, groups
            )
        if len(labels := corpus_labels(corpus, name)) > 1:
            more[f"by_{name}"] = scores_by(
                [one and labels[find_label(one, labels)] for one in true], references, hypotheses
            )
    return scores | more


def groups_of(corpus: Dataset) -> Groups:
    """What a bootstrap over the corpus should resample."""
    return speaker_groups(column(corpus, "speaker"), len(corpus_labels(corpus, "dialect")) > 1)


def was_predicted(name: str, transcripts: Iterable[Transcript]) -> bool:
    """Whether the model chose the transcripts' language or dialect, rather than knowing only one or being told."""
    return any((one.language_probability if name == "language" else one.dialect) is not None for one in transcripts)


def scored_texts(
    corpus: Dataset, transcripts: Sequence[Transcript], normalizer: Normalizer
) -> tuple[list[str], list[str]]:
    """The references and the hypotheses, both normalised as the row's language or else as the one that was heard."""
    languages = [own or heard.language for own, heard in zip(column(corpus, "language"), transcripts, strict=True)]
    references, hypotheses = [text or "" for text in column(corpus, "text")], [heard.text for heard in transcripts]
    return list(map(normalizer, references, languages)), list(map(normalizer, hypotheses, languages))
