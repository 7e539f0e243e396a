"""The commands that need no model: `check` and `lm`."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from isogloss.cli import options as o

if TYPE_CHECKING:
    from isogloss.corpus import CorpusReport

logger = logging.getLogger(__name__)


def check(
    corpora: o.Corpora,
    as_json: o.Json = False,
    units: o.Units = None,
    markers: o.Markers = None,
    case: o.Case = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
    exclude_overlaps: o.ExcludeOverlaps = False,
) -> None:
    """Find what would spoil a model, without training one."""
    from isogloss.corpus import check_corpus, load_corpus
    from isogloss.processing.normalizer import Normalizer, read_units

    normalizer = Normalizer(case or "lower", read_units(units) if units else (), tuple(markers or ()))
    corpus = load_corpus(corpora, tier=tier, channel=channel)
    report = check_corpus(corpus, normalizer, exclude_overlaps=exclude_overlaps)
    print(json.dumps(report.to_dict(), ensure_ascii=False, indent=2) if as_json else _describe(report, len(corpus)))
    if not report.utterances:
        raise typer.Exit(1)


def _describe(report: CorpusReport, rows: int) -> str:
    lines = [
        f"{report.utterances} of {rows} rows are usable: {report.seconds / 60:.1f} minutes of speech.",
        f"{len(report.alphabet)} letters: {' '.join(sorted(report.alphabet))}",
    ]
    lines += [f"{'Left out' if problem.excluded else 'Note'}: {problem}" for problem in report.problems]
    return "\n".join(lines if report.problems else [*lines, "No problems found."])


def lm(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="TEXT|CORPUS...", help="Text files with a sentence on each line, or corpora."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The ARPA file to write. It may end in .gz.")
    ],
    order: Annotated[int | None, typer.Option(min=1, help="The longest n-gram.")] = None,
    unit: Annotated[
        Literal["word", "character"] | None, typer.Option(help="By default words, if the script has spaces.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--for", metavar="MODEL", help="Normalise the text as this model does.")
    ] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="The language whose case rules apply.")] = None,
    tier: o.Tier = None,
    channel: Annotated[
        int | None, typer.Option(hidden=True)
    ] = None,  # Like every corpus command, though it hears nothing.
    overwrite: o.Overwrite = False,
) -> None:
    """Build an n-gram model for decoding."""
    from dataclasses import replace

    from isogloss.processing.normalizer import Normalizer
    from isogloss.workflows.language_model import build_language_model
    from isogloss.workflows.results import check_writable

    check_writable(output, sources, overwrite=overwrite)
    normalizer = Normalizer()
    if model is not None:
        from isogloss.processing.processor import IsoglossProcessor

        normalizer = IsoglossProcessor.from_pretrained(model).normalizer
    normalizer = replace(normalizer, language=language or normalizer.language)
    built = build_language_model(sources, output, normalizer, order=order, unit=unit, tier=tier)
    logger.info(f"Saved a {built.unit} {built.order}-gram model with {len(built.vocabulary):,} tokens in {output}.")
