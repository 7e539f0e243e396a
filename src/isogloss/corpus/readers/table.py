"""A grid of cells with a row of headings, from a text file or a spreadsheet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from isogloss.corpus.readers.columns import Columns, find_header, is_blank
from isogloss.corpus.readers.media import locate
from isogloss.corpus.readers.rows import Request, Row


class Table:
    """The utterances in `grid`, whose first row is the file's first row. `label` names it in messages."""

    def __init__(self, grid: Sequence[Sequence[Any]], label: str, request: Request) -> None:
        self._grid = grid or [[]]
        self._label = label
        self._header = find_header(self._grid)
        self.headings = self._grid[self._header]
        self.columns = Columns.of(self.headings, label, request.need_text)

    def body(self) -> Iterator[tuple[str, Sequence[Any]]]:
        """The origin and cells of each row of data. Tables pasted together repeat their headings."""
        for number, cells in enumerate(self._grid[self._header + 1 :], start=self._header + 2):
            if not is_blank(cells) and cells != self.headings:
                yield f"{self._label}, row {number}", cells

    def rows(self, path: Path) -> list[Row]:
        """The utterances, with their recordings sought from the folder of `path`."""
        return with_audio([self.columns.row(cells, origin) for origin, cells in self.body()], path)


def with_audio(rows: Sequence[Row], path: Path) -> list[Row]:
    """`rows` of the table at `path`, each with the absolute path of the recording that it names."""
    folder = path.parent.resolve()
    places = {name: locate(name, folder) for name in {row.name for row in rows}}
    return [replace(row, audio=places[row.name]) for row in rows]
