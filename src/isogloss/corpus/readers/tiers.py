"""Choosing the transcription among the tiers of an ELAN or Praat file."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from isogloss.corpus.readers.columns import as_label
from isogloss.corpus.readers.rows import Request, Row
from isogloss.errors import IsoglossError

_TRANSCRIPTION = re.compile(r"(?i)tx|txt|text|trs|transcript(ion)?s?|utterances?|sentences?|phrases?|orth(ography)?")
# Toolbox and ELAN write `tx@Ana`, and the Montreal Forced Aligner writes `Ana - words`.
_NAMING = (re.compile(r"(?P<role>.+)@(?P<speaker>.+)"), re.compile(r"(?P<speaker>.+) - (?P<role>.+)"))


@dataclass(frozen=True)
class Tier:
    """A tier's stretches of time, each as (start, end, text) in seconds of the recording."""

    name: str
    segments: Sequence[tuple[float, float, str]]
    speaker: str | None = None


def tier_rows(tiers: Sequence[Tier], path: Path, audio: str, request: Request) -> list[Row]:
    """The segments of the chosen tiers of the file at `path`, in order of time."""
    chosen = _named(tiers, path, request) if request.tiers else _evident(tiers, path, request)
    rows = [
        Row(
            origin=f"{path}, tier {tier.name}, {start:.3f} s",
            name=str(path.with_name(Path(audio).name)) if Path(audio).parent == path.parent.resolve() else audio,
            audio=audio,
            text=" ".join(text.split()),
            start=start,
            end=end,
            speaker=as_label(tier.speaker) or as_label(_name_parts(tier.name)[1]),
        )
        for tier in chosen
        for start, end, text in tier.segments
    ]
    return sorted(rows, key=lambda row: row.start or 0.0)


def _name_parts(name: str) -> tuple[str, str | None]:
    """What a tier's name says of its role and its speaker."""
    match = next(filter(None, (pattern.fullmatch(name) for pattern in _NAMING)), None)
    return (match["role"], match["speaker"]) if match else (name, None)


def _named(tiers: Sequence[Tier], path: Path, request: Request) -> list[Tier]:
    wanted = [unicodedata.normalize("NFC", name) for name in request.tiers]

    def is_wanted(name: str) -> bool:
        return any(pattern in (name, _name_parts(name)[0]) or fnmatchcase(name, pattern) for pattern in wanted)

    chosen = [tier for tier in tiers if is_wanted(unicodedata.normalize("NFC", tier.name))]
    if not chosen:
        raise IsoglossError(f"{path} has no tier {' or '.join(wanted)}. Choose with --tier among:{_listing(tiers)}")
    return chosen


def _evident(tiers: Sequence[Tier], path: Path, request: Request) -> list[Tier]:
    """The only tier in use, or the tiers (one for each speaker) whose name says that they are the transcription."""
    used = [tier for tier in tiers if any(text.strip() or not request.need_text for _, _, text in tier.segments)]
    named = [tier for tier in tiers if tier.segments and _TRANSCRIPTION.fullmatch(_name_parts(tier.name)[0])]
    if len({_name_parts(tier.name)[0] for tier in named}) == 1:
        return named
    if len(used) > 1:
        raise IsoglossError(f"{path} has several tiers. Choose the transcription with --tier:{_listing(used)}")
    return used


def _listing(tiers: Sequence[Tier]) -> str:
    lines = []
    for tier in tiers:
        sample = next((" ".join(text.split()) for _, _, text in tier.segments if text.strip()), "")
        lines.append(f"\n  {tier.name} ({len(tier.segments)} segments): {sample[:50]}")
    return "".join(lines)
