"""An ELAN file under review. It is read again whenever it changes, and saved only over what was last read."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

import xxhash

from isogloss.corpus.drafts.notes import DRAFT_SUFFIX, REVIEW_SUFFIX
from isogloss.corpus.drafts.segments import Timed
from isogloss.corpus.readers.drafted import drafted_names
from isogloss.corpus.writers.redrafting import require_notes
from isogloss.errors import IsoglossError
from isogloss.processing.audio import Clip
from isogloss.review.document import EditableDocument
from isogloss.review.letters import count_letters
from isogloss.review.segments import Edit, Place, RefusedError, Segment, State
from isogloss.review.transcription import Transcription
from isogloss.saving import flush, replacing
from isogloss.transcript import Transcript


@dataclass(frozen=True)
class Contents:
    """A file at one moment.

    Attributes:
        version: A hash of its bytes. It is empty if there is no file.
        segments: Those of all its transcription tiers, in order of time.
        speakers: The speaker of each of those tiers.
        problem: Why it cannot be read.
    """

    version: str = ""
    segments: Sequence[Segment] = ()
    speakers: Mapping[str, str] = field(default_factory=dict)
    problem: str | None = None

    @cached_property
    def checked(self) -> list[Segment]:
        """The segments that a person has confirmed."""
        return [segment for segment in self.segments if segment.state is State.CHECKED]

    @cached_property
    def letters(self) -> Counter[str]:
        """The special letters in its text."""
        return count_letters(segment.text for segment in self.segments)


class ElanFile:
    """It need not exist yet. Only one thread at a time may call its methods, but any may read `contents`.

    Args:
        name: Its path within the folder.
        path: Where it is.
        recording: The whole of what it transcribes.
        tiers: The names of its transcription tiers.
        backup: Where a copy is kept before the first change.
    """

    def __init__(self, name: str, path: Path, recording: Clip, tiers: Sequence[str], backup: Path) -> None:
        self.name, self.path, self.recording = name, path, recording
        self._tier_names, self._backup = tiers, backup
        self.contents = Contents()
        self._stamp: object = None
        self._document: EditableDocument | None = None
        self._transcriptions: dict[str, Transcription] = {}

    def clip(self, start: float, end: float) -> Clip:
        """A stretch of its recording."""
        return Clip.of(self.recording, start, end)

    def refresh(self) -> None:
        """Bring `contents` up to date."""
        if _stamp_of(self.path) != self._stamp:
            self._read()

    def release(self) -> None:
        """Free the parsed document, which is large. The next change reads the file again."""
        self._document, self._transcriptions = None, {}

    def edit(self, edits: Iterable[Edit]) -> dict[str, str | None]:
        """Make and save those of `edits` that fit. Returns, for the id of each, the reason if it was refused."""
        document = self._open()
        refusals: dict[str, str | None] = {}
        for edit in edits:
            try:
                if edit.tier not in self._transcriptions:
                    raise RefusedError(f"The file no longer has the tier {edit.tier}.")
                self._transcriptions[edit.tier].apply(edit)
            except RefusedError as refusal:
                refusals[edit.id] = str(refusal)
            else:
                refusals[edit.id] = None
        if None in refusals.values():
            self._save_transcriptions(document)
        return refusals

    def add_segments(self, spans: Iterable[Timed]) -> None:
        """Give it empty segments, unless it has come to have some."""
        document = self._open()
        if not self.contents.segments:
            self._transcriptions[self._tier_names[0]].add_empty(spans)
            self._save_transcriptions(document)

    def renew(self, heard: Mapping[Place, Transcript]) -> None:
        """Give new text to those of these segments that are still untouched drafts."""
        document = self._open()
        changes = [transcription.renew(heard) for transcription in self._transcriptions.values()]
        if any(changes):
            self._save_transcriptions(document)

    def _open(self) -> EditableDocument:
        """Some file systems keep times only to two seconds, so before a change the bytes are compared."""
        if self._document is None or _version_of(self.path) != self.contents.version:
            self._read()
        if self._document is None:
            raise IsoglossError(self.contents.problem)
        return self._document

    def _read(self) -> None:
        self.release()
        self._stamp = _stamp_of(self.path)
        try:
            version = _version_of(self.path)
            self._parse()
        except (IsoglossError, OSError) as error:
            self.release()
            self.contents = Contents("unreadable", problem=str(error))
        else:
            self._show(version)

    def _parse(self) -> None:
        if self.path.exists():
            document = cast(EditableDocument, EditableDocument.copy_of(self.path, None))
        elif self.contents.version:
            raise IsoglossError(f"{self.path} was moved or deleted. Put it back, or start isogloss review again.")
        else:
            document = cast(EditableDocument, EditableDocument.new(Path(self.recording.name or ""), self.path))
        tiers = {tier.name: tier for tier in document.tiers()}
        names = list(dict.fromkeys([*self._tier_names, *drafted_names(tiers)]))
        if any((name + DRAFT_SUFFIX in tiers) != (name + REVIEW_SUFFIX in tiers) for name in names):
            require_notes(self.path, names)
        self._document = document
        self._transcriptions = {name: Transcription(document, name, tiers) for name in names}

    def _show(self, version: str) -> None:
        transcriptions = self._transcriptions.values()
        segments = sorted((segment for one in transcriptions for segment in one.segments()), key=lambda one: one.span)
        self.contents = Contents(version, segments, {one.name: one.speaker for one in transcriptions})

    def _save_transcriptions(self, document: EditableDocument) -> None:
        try:
            for transcription in self._transcriptions.values():
                transcription.write()
            self._show(self._save(document.render()))
        except BaseException:
            self.release()  # The document holds changes that the file lacks.
            raise

    def _save(self, text: str) -> str:
        """Replace the file, and return its new version."""
        content = text.encode()
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise IsoglossError(f"{self.path} is read-only. Allow changes to it.")
        if self.path.exists() and not self._backup.exists():
            with replacing(self._backup) as partial:
                shutil.copyfile(self.path, partial)
        with replacing(self.path) as partial:
            partial.write_bytes(content)
            flush([partial])  # This is slow, so it comes before the last look at the file.
            stamp = _stamp_of(partial)
            if _version_of(self.path) != self.contents.version:
                raise IsoglossError(f"{self.path} was changed by another program just now.")
        self._stamp = stamp
        return xxhash.xxh3_64_hexdigest(content)


def _stamp_of(path: Path) -> object:
    """A cheap sign of change."""
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return status.st_size, status.st_mtime_ns


def _version_of(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(path.read_bytes()) if path.exists() else ""
