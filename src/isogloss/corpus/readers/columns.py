"""What the columns of a table mean, and how their cells are read, whatever file holds the table."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from python_calamine import CellError

from isogloss.corpus.readers.rows import Request, Row
from isogloss.errors import IsoglossError

# Headings in lower case without spaces or punctuation. Where a table has several, the earliest here is read.
_HEADINGS = {
    "audio": "audio audiopath audiofile audiofilepath audiofilename wav wavpath wavfile wavfilename path filepath "
    "file filename soundfile sound recording clip media",
    "text": "text transcript transcription sentence normalizedtext utterance orthography",
    "start": "start starttime begin begintime onset tmin xmin offset "
    "début debut tempsdedépart tempsdedébut inicio início tiempoinicial tempoinicial anfang anfangszeit",
    "end": "end endtime stop stoptime tmax xmax fin tempsdefin fim tiempofinal tempofinal ende endzeit",
    "duration": "duration durée duración duração dauer",
    "channel": "channel",
    "language": "language lang languagecode locale iso",
    "dialect": "dialect",
    "speaker": "speaker speakerid speakername spk spkid participant consultant clientid",
    "split": "split partition subset",
}
_TIMES = ("start", "end", "duration")
_UNITS = {"": 1, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "ssmsec": 1, "hhmmssms": 1}
_UNITS |= {"ms": 1000, "msec": 1000, "milliseconds": 1000}
_MEANINGS = {
    heading + unit: (field, rank, per_second)
    for field, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split())
    for unit, per_second in (_UNITS if field in _TIMES else {"": 1}).items()
}

# What R and pandas write for an empty cell.
_NOTHING = frozenset({"", "na", "nan", "null", "none"})
# A formula's error, as Excel and LibreOffice show it in any language: #N/A, #REF!, #NAME?, #¡VALOR!, Err:502.
_FORMULA_ERROR = re.compile(r"#(?:[¡¿]?[A-ZÀ-ÝА-Я_/0]{3,}[!?]|N/[AD]|NV|Н/Д)|Err:\d{3}")
_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)(?: ?s)?")
# A point or comma groups thousands only if the other follows as the decimal sign: alone, it is the decimal sign.
_THOUSANDS = re.compile(r"(?<=\d)(?:,(?=\d{3}\.)|\.(?=\d{3},)|[ '](?=\d{3}\b))")
_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}

HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True)
class Columns:
    """Where a table keeps each field.

    Attributes:
        positions: The index of each field's column.
        per_second: For times, 1 where the column is in seconds and 1000 where it is in milliseconds.
    """

    positions: Mapping[str, int]
    per_second: Mapping[str, int]

    @classmethod
    def of(cls, headings: Sequence[Any], origin: str, need_text: bool) -> Columns:
        """The columns under `headings`. It is an error if a needed one is absent."""
        names = [as_text(heading) for heading in headings]
        columns = _recognised(names)
        for field in ("audio", "text") if need_text else ("audio",):
            if field not in columns.positions:
                found = ", ".join(repr(name[:30]) for name in names[:12] if name) or "nothing"
                raise IsoglossError(f"{origin} has no '{field}' column (found {found}). Name one column '{field}'.")
        keys = [_key(name) for name in names]
        for position in columns.positions.values():
            if keys.count(keys[position]) > 1:
                raise IsoglossError(f"{origin} has two columns named {names[position]!r}. Rename the one to ignore.")
        return columns

    def record(self, headings: Sequence[Any], source: str, request: Request) -> None:
        """Enter each of `headings` in the inventory."""
        fields = {position: field for field, position in self.positions.items()}
        for position, heading in enumerate(map(as_text, headings)):
            if position in fields:
                request.read("column", source, heading, f"as {fields[position]}")
            elif heading:
                request.skip("column", source, heading, "not needed")

    def row(self, cells: Sequence[Any], origin: str) -> Row:
        """The utterance in `cells`. Its `name` is the audio cell, and its `audio` is left for the caller to fill."""
        cell = {field: as_text(cells[at]) for field, at in self.positions.items() if at < len(cells)}
        for field, text in cell.items():
            if _FORMULA_ERROR.fullmatch(text):
                raise IsoglossError(
                    f"{origin}: the {field} is the spreadsheet error {text}. Correct the formula, or type the value."
                )
        start, end = self._segment(cell, origin)
        return Row(
            origin=origin,
            name=sys.intern(cell.get("audio", "")),  # Many rows share a name, and then hold one copy of it.
            text=cell.get("text", "") if "text" in self.positions else None,
            start=start,
            end=end,
            channel=_channel(cell.get("channel"), origin),
            language=as_label(cell.get("language")),
            dialect=as_label(cell.get("dialect")),
            speaker=as_label(cell.get("speaker")),
            split=_split(cell.get("split", "")),
        )

    def _segment(self, cell: Mapping[str, str], origin: str) -> tuple[float | None, float | None]:
        if cell.get("start", "").lower() in _NOTHING and cell.get("end", "").lower() in _NOTHING:
            return None, None
        start, end = self._seconds(cell, "start", origin), self._seconds(cell, "end", origin)
        if start is not None and end is None and (duration := self._seconds(cell, "duration", origin)):
            end = start + duration
        if start is not None and end is not None and end < start:
            raise IsoglossError(f"{origin}: the end ({end:g} s) is before the start ({start:g} s). Correct the times.")
        return start, end

    def _seconds(self, cell: Mapping[str, str], field: str, origin: str) -> float | None:
        text = cell.get(field)
        if not text:
            return None
        seconds = as_seconds(text, self.per_second[field])
        if seconds is None:
            raise IsoglossError(f"{origin}: the {field} {text!r} is not a time. Write seconds, as 62.5 or 1:02.5.")
        return seconds


def as_seconds(text: str, per_second: int = 1) -> float | None:
    """The time that `text` gives, if it is one. `per_second` is the unit of a bare number."""
    match = _CLOCK.fullmatch(_THOUSANDS.sub("", unicodedata.normalize("NFKC", text).lower()).replace(",", "."))
    if not match or math.isinf(float(match[3])):
        return None
    hours, minutes, seconds = map(float, match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds if match[2] else seconds / per_second


def header_score(cells: Sequence[Any]) -> int:
    """How many fields `cells` would name if they were a table's headings."""
    return len(_recognised(map(as_text, cells)).positions)


def heads_a_corpus(cells: Sequence[Any]) -> bool:
    """Whether `cells` would name both the recordings and their text."""
    return {"audio", "text"} <= _recognised(map(as_text, cells)).positions.keys()


def find_header(rows: Sequence[Sequence[Any]]) -> int:
    """The index of the row of headings, which may lie under a title."""
    top = rows[:HEADER_SEARCH_ROWS]
    return max(range(len(top)), key=lambda index: (header_score(top[index]), not is_blank(top[index])))


def is_blank(cells: Iterable[Any]) -> bool:
    """Whether a row holds nothing."""
    return not any(map(as_text, cells))


def as_text(value: Any) -> str:
    """A cell as the user sees it. Spreadsheets and data frames hand over numbers, times and NaN for some cells."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_label(value: Any) -> str | None:
    """The name of a speaker, language or dialect. Composed and decomposed accents must not make two of one."""
    return sys.intern(unicodedata.normalize("NFC", as_text(value))) or None


def _key(heading: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", heading).lower()))


def _recognised(headings: Iterable[str]) -> Columns:
    keys = [_key(heading) for heading in headings]
    if any(key.startswith("onset") for key in keys):  # a phonetician's offset is the end, and NeMo's is the start
        keys = [key.replace("offset", "stop") for key in keys]
    meanings = sorted((_MEANINGS[key], index) for index, key in enumerate(keys) if key in _MEANINGS)
    positions: dict[str, int] = {}
    per_second: dict[str, int] = {}
    for (field, _, scale), index in meanings:
        positions.setdefault(field, index)
        per_second.setdefault(field, scale)
    return Columns(positions, per_second)


def _split(text: str) -> str | None:
    """The split that a cell names, also as part of a longer name such as `test-clean`."""
    return next((_SPLITS[word] for word in re.findall("[a-z]+", text.lower()) if word in _SPLITS), None)


def _channel(value: Any, origin: str) -> int | None:
    text = as_text(value).lower().removesuffix(".0")
    if text in _NOTHING or text == "n/a":
        return None
    channel = int(text) if text.isdecimal() and len(text) < 4 else _SIDES.get(text)
    if not channel:
        raise IsoglossError(f"{origin}: {text!r} is not a channel. Write 1 for the left or first, 2 for the next.")
    return channel
