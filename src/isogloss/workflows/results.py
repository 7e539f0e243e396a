"""Delivering transcripts: to a stream, or as a file for each recording."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from datasets import Dataset

from isogloss.corpus import split_language
from isogloss.corpus.writers import FORMATS, TIMED_FORMATS, render
from isogloss.errors import IsoglossError
from isogloss.processing.files import replacing
from isogloss.transcript import Transcript


def check_writable(path: Path, inputs: Iterable[str | os.PathLike[str]], *, overwrite: bool) -> None:
    """Refuse to replace an input, or without `overwrite` any file."""
    if not path.exists():
        return
    if path.is_dir():
        raise IsoglossError(f"{path} is a folder. Name a file to write.")
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise IsoglossError(f"{path} is an input, so it cannot be overwritten. Choose another -o.")
    if not overwrite:
        raise IsoglossError(f"{path} already exists. Pass --overwrite to replace it, or choose another -o.")


class Delivery:
    """Where the transcripts of a corpus go. Creating it checks, before any work, that nothing would be lost.

    Args:
        corpus: The rows that will be transcribed or aligned.
        format: One of `FORMATS`.
        folder: Gets a file named after each recording. `None` writes to a stream.
        inputs: The files and folders that the command reads.
        overwrite: Whether files in `folder` may be replaced.
    """

    def __init__(
        self, corpus: Dataset, format: str, folder: Path | None, inputs: Sequence[str], *, overwrite: bool
    ) -> None:
        self._format, self._folder = format, folder
        self._names: list[str] = corpus["name"][:]
        # Audio that is held inside a dataset has no path, so each such row is a recording of its own.
        self._recordings = [row["audio"] if isinstance(row["audio"], str) else row["origin"] for row in corpus]
        count = len(set(self._recordings))
        if folder is None and format in TIMED_FORMATS and count > 1:
            raise IsoglossError(f"One {format} file describes one recording, and there are {count}. Pass -o FOLDER.")
        if folder is not None:
            if folder.exists() and not folder.is_dir():
                raise IsoglossError(f"{folder} is a file. Give -o a folder.")
            self._paths = _destinations(dict(zip(self._recordings, self._names, strict=True)), folder, FORMATS[format])
            inputs = [split_language(source)[1] for source in inputs]
            read: list[str | Path] = [*inputs, *_files_read(inputs, FORMATS[format])]
            for path in self._paths.values():
                check_writable(path, read, overwrite=overwrite)

    def deliver(self, transcripts: Iterable[Transcript], stream: TextIO) -> int:
        """Write each result as soon as it is whole. Returns the number of rows that failed."""
        failed, awaited = 0, Counter(self._recordings)
        gathered: defaultdict[str, list[Transcript]] = defaultdict(list)
        timed = self._format in TIMED_FORMATS
        for transcript, recording, name in zip(transcripts, self._recordings, self._names, strict=True):
            failed += transcript.error is not None
            gathered[recording].append(transcript if timed else replace(transcript, audio=name))
            awaited[recording] -= 1
            if not awaited[recording] or not (timed or self._folder):
                self._write(recording, gathered.pop(recording), stream)
        return failed

    def _write(self, recording: str, transcripts: list[Transcript], stream: TextIO) -> None:
        by_line = self._folder is None and self._format not in TIMED_FORMATS
        if not by_line and all(transcript.error is not None for transcript in transcripts):
            return  # An empty file must not take the place of a good one.
        if self._folder is None:
            print(render(transcripts, self._format), end="", file=stream, flush=True)
            return
        path = self._paths[recording]
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_text(render(transcripts, self._format, destination=path), encoding="utf-8")


def _destinations(names: dict[str, str], folder: Path, suffix: str) -> dict[str, Path]:
    """A file for each recording. Recordings with the same name are numbered."""
    taken: set[str] = set()
    paths = {}
    for recording, name in names.items():
        stem = candidate = Path((name or "").replace("\\", "/")).stem or "recording"
        number = 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{stem}-{number}"
        taken.add(candidate.casefold())
        paths[recording] = folder / f"{candidate}{suffix}"
    return paths


def _files_read(inputs: Sequence[str], suffix: str) -> list[Path]:
    """The files with `suffix` inside the folders among `inputs`, which may have given the corpus its rows."""
    return [path for source in inputs if Path(source).is_dir() for path in Path(source).rglob(f"*{suffix}")]
