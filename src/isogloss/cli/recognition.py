"""The commands that run a model: `transcribe`, `evaluate` and `align`."""

import json
import logging
import sys
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isogloss import processes
from isogloss.cli import options as o
from isogloss.errors import IsoglossError
from isogloss.evaluation.names import GROUPS, RATES

if TYPE_CHECKING:
    from datasets import Dataset

    from isogloss.inference.options import DecodingOptions
    from isogloss.inference.pipeline import IsoglossPipeline
    from isogloss.transcript import Transcript

logger = logging.getLogger(__name__)


def transcribe(
    model: o.Model,
    inputs: Annotated[
        list[str], typer.Argument(metavar="AUDIO...|CORPUS", help="Recordings of any length, or corpora.")
    ],
    formats: o.Formats = [o.FormatName.txt],  # noqa: B006 (Typer only reads it)
    output: o.ResultFolder = None,
    speakers: Annotated[
        str | None, typer.Option(metavar="auto|N", help="Tell the speakers apart: auto, or how many there are.")
    ] = None,
    segment_seconds: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="About how long segments should be. By default, as in the training data."),
    ] = None,
    language: o.Language = None,
    row_languages: o.RowLanguages = False,
    any_letters: o.AnyLetters = False,
    hotwords: o.Hotwords = None,
    hotword_weight: o.HotwordWeight = None,
    pronunciations: o.Pronunciations = None,
    lm: o.Lm = None,
    lm_weight: o.LmWeight = None,
    beam_width: o.BeamWidth = None,
    n_best: Annotated[int, typer.Option(min=1, help="How many transcripts to give for each row, in jsonl.")] = 1,
    search: o.Search = None,
    ctc_weight: o.CtcWeight = None,
    greedy: o.Greedy = False,
    exact: o.Exact = False,
    int8: o.Int8 = False,
    device: o.Device = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
    overwrite: o.Overwrite = False,
    resume: o.Resume = False,
) -> None:
    """Write down what is said. A recording that fails is named, the rest are written, and the exit status is 1."""
    given = dict(locals())
    from isogloss.workflows.delivery_plan import Output, plan_delivery
    from isogloss.workflows.transcribe import gather_inputs, transcribe_corpus

    if n_best > 1 and "jsonl" not in formats:
        raise IsoglossError("Only --format jsonl can hold the alternatives of --n-best.")
    corpus = gather_inputs(inputs, tier, channel)
    read = [*inputs, *(str(path) for path in (hotwords, lm) if path)]
    outputs = [Output(name.value, output, overwrite=overwrite, resume=resume) for name in formats]
    delivery = plan_delivery(corpus, outputs, read)

    options = _decoding_options(given)
    transcripts: Iterable[Transcript] = ()
    if len(delivery.rows):
        asr = load_pipeline(model, delivery.rows, language, device, exact, int8)
        transcripts = transcribe_corpus(asr, delivery.rows, options)
    if not delivery.deliver(transcripts, sys.stdout):
        raise typer.Exit(1)


def evaluate(
    model: o.Model,
    corpus: o.Corpus,
    as_json: o.Json = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page of the errors.")] = None,
    report_audio: Annotated[
        bool, typer.Option("--report-audio", help="Put the worst utterances' recordings in that page.")
    ] = False,
    language: o.Language = None,
    row_languages: o.RowLanguages = False,
    any_letters: o.AnyLetters = False,
    hotwords: o.Hotwords = None,
    hotword_weight: o.HotwordWeight = None,
    pronunciations: o.Pronunciations = None,
    lm: o.Lm = None,
    lm_weight: o.LmWeight = None,
    beam_width: o.BeamWidth = None,
    search: o.Search = None,
    ctc_weight: o.CtcWeight = None,
    greedy: o.Greedy = False,
    exact: o.Exact = False,
    int8: o.Int8 = False,
    device: o.Device = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Score a model on transcribed speech. If a row cannot be read, the rest are scored and the exit status is 1."""
    given = dict(locals())
    from isogloss.corpus import load_corpus
    from isogloss.workflows.evaluate import Evaluation
    from isogloss.workflows.results import check_replaceable, files_read

    if report_audio and report is None:
        raise IsoglossError("--report-audio needs --report.")
    rows = load_corpus(corpus, tier=tier, channel=channel, keep_drafts=True, split="test")
    if report is not None:
        read = files_read(filter(None, (model, corpus, hotwords, lm, pronunciations)), report.suffix)
        if report.suffix.lower() not in (".html", ".htm"):
            raise IsoglossError(f"The report is a web page, so give it a name that ends in .html, not {report.name}.")
        check_replaceable(report, read, overwrite=overwrite)
    options = _decoding_options(given)
    evaluation = Evaluation(load_pipeline(model, rows, language, device, exact, int8), rows, options)
    scores = evaluation.scores
    if not processes.is_main():
        return
    print(json.dumps(scores, indent=2) if as_json else describe_scores(scores))
    if report is not None:
        evaluation.write_report(report, f"{Path(model).resolve().name} on {Path(corpus).resolve().name}", report_audio)
    if scores["failed"]:
        raise typer.Exit(1)


def align(
    model: o.Model,
    corpus: o.Corpus,
    formats: o.Formats = [o.FormatName.jsonl],  # noqa: B006 (Typer only reads it)
    output: o.ResultFolder = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="The language spoken. By default, each row's.")
    ] = None,
    itse: Annotated[
        bool, typer.Option("--itse", help="Refine the times with an estimator that is trained on this corpus.")
    ] = False,
    exact: o.Exact = False,
    device: o.Device = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
    overwrite: o.Overwrite = False,
    resume: o.Resume = False,
) -> None:
    """Find when each word and letter of a known text is spoken."""
    from isogloss.corpus import load_corpus
    from isogloss.processing.columns import only_language
    from isogloss.workflows.delivery_plan import Output, plan_delivery
    from isogloss.workflows.transcribe import align_corpus

    rows = load_corpus(corpus, tier=tier, channel=channel, split="all")
    outputs = [Output(name.value, output, drafting=False, overwrite=overwrite, resume=resume) for name in formats]
    delivery = plan_delivery(rows, outputs, [corpus])
    transcripts: Iterable[Transcript] = ()
    if len(delivery.rows):
        asr = load_pipeline(model, delivery.rows, language or only_language(rows), device, exact)
        transcripts = align_corpus(asr, delivery.rows, language, itse)
    if not delivery.deliver(transcripts, sys.stdout):
        raise typer.Exit(1)


def _decoding_options(given: Mapping[str, Any]) -> DecodingOptions:
    from isogloss.inference.options import DecodingOptions

    return DecodingOptions(
        **{field.name: given[field.name] for field in fields(DecodingOptions) if field.name in given}
    )


def load_pipeline(
    model: str,
    rows: Dataset,
    language: str | None = None,
    device: str | None = None,
    exact: bool = False,
    int8: bool = False,
) -> IsoglossPipeline:
    """A command's MODEL, to hear `rows`. In a checkpoint with an adapter for each language, `language` picks it."""
    from isogloss.inference.pipeline import pipeline
    from isogloss.workflows.transcribe import is_brief

    o.quiet_libraries()
    exact = exact or (not int8 and is_brief(rows))
    asr = pipeline(model, exact=exact, int8=int8, language=language, device=device)
    if asr.precision != "float32":
        logger.info(f"The encoder computes in {asr.precision}.")
    return asr


def describe_scores(scores: Mapping[str, Any]) -> str:
    """The scores that apply, a line each."""
    method = f"decoding: {scores['decoding']}; intervals by {scores['resampled']}; computed in {scores['precision']}"
    lines = [f"{scores['utterances']} utterances; {method}"]
    if scores.get("drafts"):
        lines.append(f"{scores['drafts']} unchecked machine drafts are left out")
    for key, name in RATES.items():
        if scores.get(key) is not None:
            span = scores.get(f"{key}_interval")
            lines.append(
                f"{name} {scores[key]:.1%}" + (f" (95 % interval {span[0]:.1%} to {span[1]:.1%})" if span else "")
            )
    for key, name in GROUPS.items():
        for group, own in () if key == "by_speaker" else scores.get(key, {}).items():  # There can be thousands.
            rates = [f"{rate.upper()} {own[rate]:.1%}" for rate in ("cer", "wer") if own[rate] is not None]
            lines.append(f"{name} {group}: {own['utterances']} utterances, {', '.join(rates)}")
    for true, counts in scores.get("dialect_confusion", {}).items():
        heard = ", ".join(f"{name or 'none'} {count}" for name, count in counts.items())
        lines.append(f"{true} was heard as: {heard}")
    for layer, shares in scores.get("fusion_shares", {}).items():
        lines.append(f"Fusion in layer {layer}: {', '.join(f'{name} {share:.0%}' for name, share in shares.items())}")
    return "\n".join(lines)
