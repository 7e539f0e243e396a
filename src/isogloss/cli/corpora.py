"""The commands that look at a corpus: `check` and `lm`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from isogloss.cli import options as o
from isogloss.cli.recognition import load_pipeline
from isogloss.errors import IsoglossError

logger = logging.getLogger(__name__)


def check(
    corpora: o.Corpora,
    model: Annotated[
        str | None, typer.Option("--with", metavar="MODEL", help="Rank the transcripts that this model doubts most.")
    ] = None,
    dev: Annotated[
        list[str] | None, typer.Option(metavar="CORPUS", help="A dev set, to find what it shares with the rest.")
    ] = None,
    as_json: o.Json = False,
    units: o.Units = None,
    markers: o.Markers = None,
    letters: o.Letters = "",
    punctuation: o.Punctuation = "",
    case: o.Case = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
    exclude_overlaps: o.ExcludeOverlaps = False,
    device: o.Device = None,
) -> None:
    """Find what would spoil a model, without training one."""
    from isogloss.processing.columns import only_language
    from isogloss.processing.normalizer import read_units
    from isogloss.processing.orthography import learn_spelling
    from isogloss.workflows.check import examine, read_sources
    from isogloss.workflows.check_text import describe

    sources = read_sources(corpora, dev or (), tier=tier, channel=channel)
    asr = None if model is None else load_pipeline(model, sources.corpus, only_language(sources.corpus), device)
    spelling = learn_spelling(
        sources.corpus,
        None if asr is None else asr.processor.normalizer,
        case=case,
        units=(*(read_units(units) if units else ()), *"".join(letters.split())),
        markers=markers or (),
        punctuation=punctuation,
    )
    result = examine(sources, spelling, asr, exclude_overlaps=exclude_overlaps)
    print(json.dumps(result.to_dict(), ensure_ascii=False, indent=2) if as_json else describe(result))
    if not result.report.utterances and not len(result.report.long):
        raise typer.Exit(1)


def lm(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="TEXT|CORPUS...", help="Files of sentences, word lists, or corpora."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="An ARPA file to write. It may end in .gz.")
    ] = None,
    order: Annotated[int | None, typer.Option(min=1, help="The longest n-gram.")] = None,
    unit: Annotated[
        Literal["word", "character"] | None, typer.Option(help="By default words, if the script has spaces.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--for", metavar="MODEL", help="The model to add the text to. With -o, it only lends its spelling."
        ),
    ] = None,
    dev: Annotated[
        str | None, typer.Option(metavar="CORPUS", help="Speech to weigh added text on. By default, the model's own.")
    ] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="The language whose case rules apply.")] = None,
    tier: o.Tier = None,
    channel: Annotated[
        int | None, typer.Option(hidden=True)
    ] = None,  # Like every corpus command, though it hears nothing.
    overwrite: o.Overwrite = False,
) -> None:
    """Add written text to a trained model, or with -o build an n-gram model of it."""
    if output is None:
        if model is None or order or unit:
            raise IsoglossError("Give -o FILE for a new n-gram model, or only --for MODEL to add the text to a model.")
        from isogloss.workflows.add_text import add_text

        o.quiet_libraries()
        add_text(Path(model), sources, dev=dev, language=language, tier=tier)
        return
    if dev is not None:
        raise IsoglossError("--dev weighs text that is added to a model, so it cannot go with -o. Leave one out.")
    from isogloss.workflows.language_model import build_language_model

    normalizer = None
    if model is not None:
        from isogloss.processing.processor import IsoglossProcessor
        from isogloss.processing.stock import choice_of_language

        normalizer = IsoglossProcessor.from_pretrained(model, choice_of_language(model, language)).normalizer
    built = build_language_model(
        sources, output, normalizer, language=language, order=order, unit=unit, tier=tier, overwrite=overwrite
    )
    logger.info(f"Saved a {built.unit} {built.order}-gram model with {len(built.vocabulary):,} tokens in {output}.")
