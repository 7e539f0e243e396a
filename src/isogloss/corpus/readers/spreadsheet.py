"""Excel and LibreOffice workbooks."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from isogloss.corpus.readers.columns import find_header, header_score
from isogloss.corpus.readers.rows import Request, Row
from isogloss.corpus.readers.table import Table
from isogloss.errors import IsoglossError
from isogloss.limits import SHEET_CELLS, TEXT_FILE

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')


def read_spreadsheet(path: Path, request: Request) -> list[Row]:
    """The rows of the one sheet that has a corpus's headings."""
    grids = sheets_of(path)
    likeliest_first = sorted(grids.values(), key=lambda grid: -header_score(grid[find_header(grid)]) if grid else 1)
    tables = {}
    for name, grid in grids.items():
        try:
            tables[name] = Table.of(grid, path, request)
        except IsoglossError:
            request.skip("sheet", path, name, "no corpus's headings")  # notes, a word list, a table of speakers
        else:
            request.read("sheet", path, name, "as a table")
    if len(tables) > 1:  # they may be a training set and a test set, or two versions of one
        raise IsoglossError(f"{path} has a corpus on several sheets ({', '.join(tables)}). Save each as its own file.")
    table = next(iter(tables.values()), None) or Table.of(next(iter(likeliest_first), []), path, request)
    return table.rows(request)


def sheets_of(path: Path) -> dict[str, list[list[Any]]]:
    """The cells of each row of each sheet, by its name."""
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            # Empty rows at the top are kept so that row numbers are those on the screen.
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for name in book.sheet_names
            }
    except (CalamineError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise IsoglossError(f"Cannot read {path} ({error}). Save it again without a password, or as CSV.") from error


def _check_size(path: Path) -> None:
    """A small workbook can unpack to any size, and each sheet becomes a full grid out to its furthest value."""
    TEXT_FILE.check_file(path)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        TEXT_FILE.check(sum(part.file_size for part in book.infolist()) / 1e6, f"{path}, unpacked,")
        for name in (name for name in book.namelist() if name.startswith("xl/worksheets/")):
            cells = _FILLED_CELL.findall(book.read(name))
            last = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
            columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
            SHEET_CELLS.check(columns * max((int(row) for _, row in cells), default=0), f"A sheet of {path}")
