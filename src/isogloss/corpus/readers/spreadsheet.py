"""Excel and LibreOffice workbooks."""

from __future__ import annotations

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from isogloss.corpus.readers.columns import find_header, header_score
from isogloss.corpus.readers.rows import Request, Row
from isogloss.corpus.readers.table import Table
from isogloss.errors import IsoglossError


def read_spreadsheet(path: Path, request: Request) -> list[Row]:
    """The rows of the one sheet that has a corpus's headings."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            # Empty rows at the top are kept so that row numbers are those on the screen.
            grids = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except (CalamineError, OSError) as error:
        raise IsoglossError(f"Cannot read {path} ({error}). Save it again without a password, or as CSV.") from error
    likeliest_first = sorted(grids.values(), key=lambda grid: -header_score(grid[find_header(grid)]) if grid else 1)
    tables = {}
    for name, grid in grids.items():
        try:
            tables[name] = Table(grid, str(path), request)
        except IsoglossError:
            continue  # notes, a word list, a table of speakers
    if len(tables) > 1:  # they may be a training set and a test set, or two versions of one
        raise IsoglossError(f"{path} has a corpus on several sheets ({', '.join(tables)}). Save each as its own file.")
    table = next(iter(tables.values()), None) or Table(next(iter(likeliest_first), []), str(path), request)
    return table.rows(path)
