"""The text of any file that a user may give for an n-gram model."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from isogloss.corpus.loading import is_corpus, load_corpus
from isogloss.corpus.readers.drafted import is_machine_text
from isogloss.corpus.readers.texts import is_toolbox, lift_parts, table_parts, toolbox_parts
from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.columns import column
from isogloss.processing.files import read_text
from isogloss.processing.normalizer import Normalizer
from isogloss.processing.written import WrittenText

logger = logging.getLogger(__name__)

_DELIMITED, _WORKBOOKS = (".csv", ".tsv"), (".xlsx", ".xlsm", ".xls", ".ods")


def read_written(path: str | os.PathLike[str], tier: Sequence[str] | None = None) -> list[WrittenText]:
    """The text in a file or corpus, as written. A dictionary's words and examples come apart, as languages do."""
    parts = _parts(Path(path), tier)
    parts = [(lines, language) for lines, language in parts if any(map(str.strip, lines))]
    names = [f"{path} (part {number})" for number in range(1, len(parts) + 1)] if parts[1:] else [os.fspath(path)]
    return [WrittenText(name, *part) for name, part in zip(names, parts, strict=False)]


def read_for_model(
    paths: Iterable[str | os.PathLike[str]],
    alphabet: Alphabet,
    normalizer: Normalizer,
    tier: Sequence[str] | None = None,
) -> list[WrittenText]:
    """The text of each file as a model would spell it. A file that has none is refused."""
    texts = []
    for path in dict.fromkeys(paths):
        if not (parts := read_written(path, tier)):
            raise IsoglossError(f"{path} has no text that can be used. Check that it is the right file.")
        texts += [part.spelled_for(alphabet, normalizer) for part in parts]
    return texts


def _parts(path: Path, tier: Sequence[str] | None) -> list[tuple[list[str], str | None]]:
    """The lines of each part, and its language if the file names one."""
    if (parts := _parts_of_file(path)) is not None:
        return [(lines, None) for lines in parts]
    corpus = load_corpus(path, tier=tier)
    by_language: defaultdict[str | None, list[str]] = defaultdict(list)
    for text, language in zip(column(corpus, "text"), column(corpus, "language"), strict=True):
        by_language[language] += (text or "").splitlines()
    return [(lines, language) for language, lines in by_language.items()]


def _parts_of_file(path: Path) -> list[list[str]] | None:
    """`None` for a corpus of speech."""
    suffix = path.suffix.lower()
    if suffix == ".lift":
        return lift_parts(path)
    if suffix in _DELIMITED + _WORKBOOKS:
        return table_parts(path, is_workbook=suffix in _WORKBOOKS)
    if suffix != ".txt" and is_corpus(path):
        return None
    text = read_text(path)
    if is_machine_text(text, path):
        logger.warning(f"{path} is a machine draft that nobody has corrected, and is left out.")
        return []
    return toolbox_parts(text) if is_toolbox(text) else [text.splitlines()]
