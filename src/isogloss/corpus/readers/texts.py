"""Text without speech: a line for each sentence or word, a table's column, or a LIFT or Toolbox dictionary."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from isogloss.corpus.readers.columns import HEADER_SEARCH_ROWS, as_text, heads_a_corpus, is_blank
from isogloss.corpus.readers.delimited import cells_of
from isogloss.corpus.readers.opening import parse_xml, reading
from isogloss.corpus.readers.spreadsheet import sheets_of
from isogloss.corpus.readers.unknown_columns import guess_headings
from isogloss.errors import IsoglossError

_HEADINGS = (
    *("text", "sentence", "sentences", "transcription", "transcript"),
    *("word", "words", "headword", "lexeme", "lexeme form", "lemma", "form"),
)
_TOOLBOX_FIELD = re.compile(r"^\\(\S+)(.*(?:\n(?!\\).*)*)", re.MULTILINE)
_TOOLBOX_WORDS, _TOOLBOX_SENTENCES = ("lx", "lc", "se", "va"), ("xv", "tx")


def is_toolbox(text: str) -> bool:
    """Whether a text has Toolbox's field for a headword or for a line of text."""
    return bool(re.search(r"(?:^|[\r\n])\\(?:lx|tx)\s", text))


def toolbox_parts(text: str) -> list[list[str]]:
    """The headwords with their variants, and the sentences. Glosses and notes are in other languages."""
    fields = _TOOLBOX_FIELD.findall("\n".join(text.splitlines()))
    return [
        [" ".join(content.split()) for marker, content in fields if marker in markers]
        for markers in (_TOOLBOX_WORDS, _TOOLBOX_SENTENCES)
    ]


def lift_parts(path: Path) -> list[list[str]]:
    """The same of a LIFT file, in the writing system that its first headword has first."""
    with reading(path, "Export it again as LIFT."):
        document = parse_xml(path, "lift")
    first = document.find("entry/lexical-unit/form")

    def texts(*places: str) -> list[str]:
        forms = (form for place in places for form in document.iterfind(f"{place}/form"))
        wanted = (form for form in forms if first is not None and form.get("lang") == first.get("lang"))
        return ["".join(text.itertext()) for form in wanted for text in form.iterfind("text")]

    return [texts("entry/lexical-unit", "entry/citation", "entry/variant"), texts("entry//example")]


def table_parts(path: Path, is_workbook: bool) -> list[list[str]] | None:
    """The column of words or sentences on each sheet that has one. `None` if the table is a corpus of speech."""
    grids = sheets_of(path).values() if is_workbook else [cells_of(path)]
    sheets = [rows for grid in grids if (rows := [cells for cells in grid if not is_blank(cells)])]
    if any(heads_a_corpus(cells) for rows in sheets for cells in rows[:HEADER_SEARCH_ROWS]):
        return None
    parts = [column for rows in sheets if (column := _headed_column(rows))]
    if parts or not sheets:
        return parts
    if len(sheets) == 1 and all(is_blank(cells[1:]) for cells in sheets[0]):
        return [[as_text(cells[0]) for cells in sheets[0]]]
    if any(guess_headings(rows, path) for rows in sheets):
        return None
    raise IsoglossError(
        f'{path} does not say which column is in the language. Put the heading "word" or "text" over that column.'
    )


def _headed_column(rows: Sequence[Sequence[Any]]) -> list[str]:
    for number, cells in enumerate(rows[:HEADER_SEARCH_ROWS], 1):
        headings = [as_text(cell).strip().casefold() for cell in cells]
        if places := [place for place, heading in enumerate(headings) if heading in _HEADINGS]:
            # Under a lone heading, further cells are the rest of a sentence that has commas.
            wanted = slice(None) if len(cells) == 1 else slice(places[0], places[0] + 1)
            return [" ".join(map(as_text, row[wanted])) for row in rows[number:]]
    return []
