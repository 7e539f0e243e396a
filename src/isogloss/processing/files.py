"""Reading the text files that users bring."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from isogloss.errors import IsoglossError

# Legacy code pages are left out: short texts in a small language fit several, and a wrong guess changes its letters.
_ENCODINGS = ["utf_8", "utf_16", "utf_32"]


def read_text(path: str | os.PathLike[str]) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, without its byte-order mark. Line ends are left as they are."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise IsoglossError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    # Phonetic spelling looks like noise to the library, so no text is refused for being unusual.
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf")).best()
    if match is None:
        raise IsoglossError(f'{path} is not Unicode text. Save it again as UTF-8 (in Excel, as "CSV UTF-8").')
    return str(match)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which then takes the place of `path`. No reader ever sees half of it."""
    partial = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    """Replace `path` with readable JSON."""
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")
