"""CSV and TSV tables, including those of Common Voice and OpenSLR."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from pathlib import Path

from isogloss.corpus.readers.columns import HEADER_SEARCH_ROWS, header_score, is_blank
from isogloss.corpus.readers.media import MEDIA_SUFFIXES
from isogloss.corpus.readers.rows import Request, Row
from isogloss.corpus.readers.table import Table
from isogloss.errors import IsoglossError
from isogloss.limits import TABLE_FILE
from isogloss.processing.files import read_text

_SEPARATORS = ",\t;|"
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_MEDIA_CELL = re.compile(rf"(?i)({'|'.join(map(re.escape, MEDIA_SUFFIXES))})\s*([{_SEPARATORS}]|$)")


@dataclass(frozen=True)
class _Grid:
    """The cells of a text. They are parsed anew for each pass, since holding them takes ten times the text's size.

    Attributes:
        padded: A space follows each separator.
        quoted: Quotation marks may enclose a cell.
    """

    text: str
    separator: str
    padded: bool
    quoted: bool = True

    def __iter__(self) -> Iterator[list[str]]:
        if self.quoted:
            return csv.reader(_lines(self.text), delimiter=self.separator, skipinitialspace=self.padded, strict=True)
        return (line.rstrip("\r\n").split(self.separator) for line in _lines(self.text))


def read_delimited(path: Path, request: Request) -> list[Row]:
    """The rows of a table in a text file. The separator is the one that makes sense of the headings."""
    grid = cells_of(path)
    table = Table.of(grid, path, request)
    _refuse_split_cells(table, grid.separator)
    return table.rows(request)


def cells_of(path: Path) -> _Grid:
    """The cells of each row of such a file."""
    text = read_text(path, TABLE_FILE)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # Hours of speech may be in one cell.
    grid = _Grid(text, *_layout(text))
    if number := _misquoted_row(grid):
        if grid.separator != "\t":
            raise IsoglossError(
                f"{path}, row {number}: a cell opens with a quotation mark and does not close with one. "
                'Put the whole cell in quotation marks and double those inside it, as in """Yes,"" she said".'
            )
        # Much TSV has no quoting, Common Voice's included, so a quotation mark is just part of the sentence.
        grid = replace(grid, quoted=False)
    return grid


def has_headings(text: str) -> bool:
    """Whether a text begins as a table of utterances does."""
    return _best_line(text)[0] > 1


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _best_line(text: str) -> tuple[int, str, str]:
    """The most fields that one of the first lines names, that line, and its separator."""
    lines = islice(_lines(text), HEADER_SEARCH_ROWS)
    trials = ((header_score(line.split(mark)), line, mark) for line in lines for mark in _SEPARATORS)
    return max(trials, key=itemgetter(0), default=(0, "", ","))


def _layout(text: str) -> tuple[str, bool]:
    """The separator, and whether a space follows it."""
    score, line, separator = _best_line(text)
    if score < 2 and (not score or separator not in line):
        # Without headings to go by, it is the first mark in the table, which follows a recording's name.
        line = next((line for line in _lines(text) if line.strip()), "")
        separator = "\t" if "\t" in line else next((mark for mark in line if mark in _SEPARATORS), ",")
    return separator, f"{separator} " in line


def _misquoted_row(grid: _Grid) -> int | None:
    """The number of the first row in which a quotation mark is not closed."""
    number = 1
    try:
        for cells in grid:
            if any(map(_holds_other_rows, cells)):
                return number
            number += 1
    except csv.Error:
        return number
    return None


def _holds_other_rows(cell: str) -> bool:
    """Two stray quotation marks make valid CSV in which the rows between them are a single cell."""
    return ("\n" in cell or "\r" in cell) and any(map(_MEDIA_CELL.search, cell.splitlines()))


def _refuse_split_cells(table: Table, separator: str) -> None:
    """Stop at a row in which an unquoted separator has pushed the end of a transcript into the next column."""
    width = len(table.headings)
    after_text = table.columns.positions.get("text", width - 1) + 1
    widths = {len(cells) for _, cells in table.body()}
    narrowest = min(widths, default=0)
    regular = widths == {width} and not is_blank(table.headings[after_text : after_text + 1])
    for origin, cells in table.body():
        spilled = not is_blank(cells[width:])
        if not is_blank(cells[after_text : after_text + 1]):
            # Empty or omitted last cells hide the overflow. It shows as a row wider than others, or as the space
            # that follows a comma in prose.
            spilled |= len(cells) > max(width, narrowest) or (cells[after_text].startswith(" ") and not regular)
        if spilled:
            raise IsoglossError(
                f"{origin} seems to have a cell cut in two by {separator!r}. Put quotation marks around any cell "
                f"that holds {separator!r}, and give the row {width} cells, as the header has."
            )
