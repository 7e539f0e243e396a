"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Corpora = Annotated[
    list[str],
    Argument(metavar="CORPUS...", help="Tables, ELAN files, TextGrids or folders. CODE=PATH names a language."),
]
Corpus = Annotated[str, Argument(metavar="CORPUS", help="A table, an ELAN file, a TextGrid or a folder.")]
Model = Annotated[
    str, Argument(metavar="MODEL", help="A folder or Hub name: an isogloss model or adapter, or a stock CTC model.")
]

Tier = Annotated[list[str] | None, Option(metavar="NAME", help="The ELAN or Praat tier with the transcription.")]
Channel = Annotated[
    int | None, Option(min=1, help="The channel or audio track to listen to, from 1. By default channels are mixed.")
]
Units = Annotated[
    Path | None, Option(metavar="FILE", help="A list of letters that are written with several characters.")
]
Markers = Annotated[
    list[str] | None,
    Option("--marker", metavar="TEXT", help="The corpus's own mark for a noise or comment. Repeatable."),
]
Case = Annotated[
    Literal["lower", "upper", "keep"] | None,
    Option(help="The case to fold text to. By default lower, unless capitals mark sounds."),
]
Letters = Annotated[
    str, Option(metavar="MARKS", help="Punctuation marks that are letters. By default the corpus shows which.")
]
Punctuation = Annotated[str, Option(metavar="MARKS", help="Marks that are never letters.")]
ExcludeOverlaps = Annotated[bool, Option("--exclude-overlaps", help="Leave out segments that overlap on one channel.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result of isogloss.")]
Resume = Annotated[bool, Option("--resume", help="Finish an interrupted run: write only the files that -o lacks.")]
Public = Annotated[bool, Option("--public", help="Let the repository be public.")]
IncludeLm = Annotated[
    bool, Option("--include-lm", help="Add the n-gram model and the style, which spell out the training text.")
]
Device = Annotated[
    Literal["cpu", "cuda", "mps"] | None, Option(help="Where to compute. By default on a GPU, if there is one.")
]

Language = Annotated[str | None, Option(metavar="CODE", help="The language spoken. By default the model decides.")]
RowLanguages = Annotated[bool, Option("--row-languages", help="Take each row's language from the corpus.")]
TargetLang = Annotated[
    str | None, Option(metavar="CODE", help="The language to take from a checkpoint with a head for each, such as MMS.")
]
AnyLetters = Annotated[bool, Option("--any-letters", help="Allow the letters of all the model's languages at once.")]
Hotwords = Annotated[Path | None, Option(metavar="FILE", help="Names and terms to favour, one on each line.")]
HotwordWeight = Annotated[float | None, Option(help="How strongly to favour them.")]
Pronunciations = Annotated[
    str | None,
    Option(metavar="DIR", help="A pronunciation matrix, to repair hotwords that are heard as other letters."),
]
Lm = Annotated[Path | None, Option(metavar="FILE", help="An ARPA n-gram model, in place of the model's own.")]
LmWeight = Annotated[float | None, Option(help="How much to trust the n-gram model.")]
BeamWidth = Annotated[int | None, Option(min=1, help="Hypotheses kept at each frame.")]
Search = Annotated[Literal["ctc", "joint"] | None, Option(help="Whether a joint model's decoder takes part.")]
CtcWeight = Annotated[float | None, Option(help="The CTC head's share of the score in joint search.")]
Greedy = Annotated[bool, Option("--greedy", help="Take the likeliest letters, with no n-gram model.")]
Exact = Annotated[bool, Option("--exact", help="Compute in float32, not in the quickest precision.")]
Int8 = Annotated[bool, Option("--int8", help="Compute in 8-bit integers, however brief the speech.")]

FormatName = StrEnum("FormatName", ["txt", "jsonl", "srt", "vtt", "eaf", "textgrid", "html"])
Formats = Annotated[
    list[FormatName], Option("--format", case_sensitive=False, help="What to write. Repeat it for several formats.")
]
ResultFolder = Annotated[
    Path | None,
    Option("--output", "-o", metavar="DIR", help="Write a file for each recording here, instead of printing."),
]


def quiet_libraries() -> None:
    """Hide the libraries' bars for loading weights and rearranging rows. Downloads keep theirs."""
    from datasets import disable_progress_bars
    from transformers.utils import logging

    disable_progress_bars()
    logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True}))
