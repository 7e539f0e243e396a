"""Scoring a model on a transcribed corpus."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from datasets import Dataset

from isogloss.corpus.drafts.records import write_result
from isogloss.corpus.loading import without_drafts
from isogloss.errors import IsoglossError
from isogloss.evaluation.identification import identification_scores, scores_by
from isogloss.evaluation.intervals import Groups, bootstrap_interval, speaker_groups
from isogloss.evaluation.metrics import score
from isogloss.processing.audio import Clip
from isogloss.processing.columns import column, corpus_labels
from isogloss.processing.normalizer import Normalizer
from isogloss.transcript import Transcript
from isogloss.workflows.transcribe import transcribe_corpus

if TYPE_CHECKING:
    from isogloss.inference.options import DecodingOptions
    from isogloss.inference.pipeline import IsoglossPipeline

IDENTIFIED = ("language", "dialect")
_FUSION_STEPS = 60
_FOLDER = re.compile(r".*[/\\]")


class Evaluation:
    """Transcribes and scores a corpus.

    Attributes:
        scores: Error rates with their intervals, and whatever else applies. Unreadable rows are counted in `failed`,
            and unchecked drafts in `drafts`.
    """

    def __init__(self, asr: IsoglossPipeline, corpus: Dataset, options: DecodingOptions) -> None:
        self._asr, self._corpus, config = asr, without_drafts(corpus), asr.model.config
        fused = bool(config.adapter_layers) and config.num_adapters > 1
        self._transcripts: list[Transcript] = []
        weights = np.zeros((config.adapter_layers, config.num_adapters))
        for transcript in transcribe_corpus(asr, self._corpus, options, output_fusion_weights=fused):
            over_time = None
            if transcript.fusion_weights is not None and len(transcript.fusion_weights):
                weights += transcript.fusion_weights.sum(0)
                steps = np.array_split(transcript.fusion_weights, min(_FUSION_STEPS, len(transcript.fusion_weights)))
                over_time = np.array([step.mean((0, 1)) for step in steps])
            self._transcripts.append(replace(transcript, words=(), fusion_weights=over_time))
        assert not isinstance(options.hotwords, os.PathLike)  # DecodingOptions has read the file.
        self.scores = score_transcripts(
            self._corpus, self._transcripts, asr.processor.normalizer, options.hotwords or ()
        )
        if weights.any():
            shares = (weights / weights.sum(1, keepdims=True)).tolist()
            self.scores["fusion_shares"] = {
                str(layer): dict(zip(config.adapter_names, row, strict=True))
                for layer, row in zip(config.adapted_layers, shares, strict=True)
            }
        self.scores["drafts"] = len(corpus) - len(self._corpus)
        self.scores |= {"decoding": asr.describe_decoding(**vars(options)), "precision": asr.precision}

    def write_report(self, path: Path, title: str, with_audio: bool = False) -> None:
        """Save the page. Rows are called by their file's name, without its folder."""
        from isogloss.evaluation.report import Utterance, render_report

        texts = scored_texts(self._corpus, self._transcripts, self._asr.processor.normalizer)
        utterances = [
            Utterance(_FOLDER.sub("", row["origin"]), Clip.from_row(row), reference, hypothesis, heard.fusion_weights)
            for row, heard, reference, hypothesis in zip(self._corpus, self._transcripts, *texts, strict=True)
            if heard.error is None
        ]
        page = render_report(title, self.scores, utterances, self._asr.model.history.curve, with_audio)
        write_result(path, page)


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
    for name in (*IDENTIFIED, "speaker"):
        true = column(corpus, name)
        if name in IDENTIFIED and was_predicted(name, heard):
            more |= identification_scores(
                name, true, [getattr(one, name) for one in heard], references, hypotheses, groups
            )
        if len(labels := {label.casefold(): label for label in corpus_labels(corpus, name)}) > 1:
            more[f"by_{name}"] = scores_by([one and labels[one.casefold()] for one in true], references, hypotheses)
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
    references = list(map(normalizer, references, languages, strict=True))
    return references, list(map(normalizer, hypotheses, languages, strict=True))
