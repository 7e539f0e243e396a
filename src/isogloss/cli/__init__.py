"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

from isogloss import __version__, processes
from isogloss.cli import compare, corpora, donors, find, pronunciations, recognition, review, sharing, training
from isogloss.cli.patterns import PatternCommand
from isogloss.errors import IsoglossError
from isogloss.messages import showing_messages

_SHARED_OUT = ("train", "transcribe", "evaluate")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    training.demo,
    corpora.check,
    training.train,
    recognition.transcribe,
    review.review,
    recognition.evaluate,
    recognition.align,
    find.find,
    compare.compare,
    corpora.lm,
    pronunciations.pronunciations,
    donors.donors,
    sharing.export,
    sharing.push,
):
    app.command(cls=PatternCommand)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"isogloss {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Speech recognition for languages and dialects with little data."""
    if processes.launched() > 1:
        if context.invoked_subcommand not in _SHARED_OUT:
            raise IsoglossError(f"Only {', '.join(_SHARED_OUT)} can run as several processes. Start this one alone.")
        processes.join()
        if not processes.is_main():
            logging.getLogger("isogloss").setLevel(logging.ERROR)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. A user's mistake gives one message and status 1, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would give a redirected transcript a legacy code page. A file's name may be in no encoding at all.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The libraries leave a million lasting objects. Searching them all for garbage again and again slows importing.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    try:
        with showing_messages():
            app(arguments, prog_name="isogloss", windows_expand_args=False)
    except (IsoglossError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
