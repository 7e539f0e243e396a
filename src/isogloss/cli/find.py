"""The `find` command."""

import json
from typing import Annotated

import typer

from isogloss.cli import options as o
from isogloss.cli.recognition import load_pipeline


def find(
    model: o.Model,
    inputs: Annotated[list[str], typer.Argument(metavar="RECORDINGS...", help="Recordings, folders or corpora.")],
    words: Annotated[list[str], typer.Option("--word", metavar="W", help="A word or phrase to look for. Repeatable.")],
    limit: Annotated[int, typer.Option(min=1, help="The most places to give for each word.")] = 20,
    as_json: o.Json = False,
    language: o.Language = None,
    device: o.Device = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
) -> None:
    """List the places where a word is probably spoken, best first. Only the first search of a recording is slow."""
    from isogloss.corpus.writers.reading import clock
    from isogloss.workflows.transcribe import gather_inputs, search_corpus

    corpus = gather_inputs(inputs, tier, channel)
    hits, errors = search_corpus(load_pipeline(model, corpus, language, device), corpus, words, limit, language)
    if as_json:
        print(json.dumps([hit.to_dict() for hit in hits], ensure_ascii=False, indent=2))
    else:
        for word in dict.fromkeys(words):
            lines = [
                f"  {hit.score:.2f}  {hit.audio} at {clock(hit.start, decimals=1)}, heard as {hit.heard}"
                for hit in hits
                if hit.word == word
            ]
            print(word, *lines or ["  Nothing sounds like it."], sep="\n")
    if errors:
        raise typer.Exit(1)
