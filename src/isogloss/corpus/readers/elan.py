"""ELAN annotation files.

They are read as plain XML: pympi fails on files without a schema location or with ids that hold no digit, and
it does not follow references through more than one kind of tier.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from isogloss.corpus.readers.media import beside, candidates, existing, locate
from isogloss.corpus.readers.rows import Request, Row
from isogloss.corpus.readers.tiers import Tier, tier_rows
from isogloss.errors import IsoglossError


def read_elan(path: Path, request: Request) -> list[Row]:
    """The annotations of the chosen tiers, timed from the start of the linked recording."""
    try:
        document = ElementTree.parse(path).getroot()
        audio, offset = _recording(document, path)
        times = _Times(document, offset)
        tiers = [_tier(tier, times) for tier in document.iterfind("TIER")]
    except OSError as error:
        raise IsoglossError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise IsoglossError(f"{path} cannot be read ({error}). Open it in ELAN and save it again.") from error
    return tier_rows(tiers, path, audio, request)


class _Times:
    """The times of a document's annotations, in milliseconds of the recording."""

    def __init__(self, document: Element, offset: int) -> None:
        slots = (slot.attrib for slot in document.iterfind("TIME_ORDER/TIME_SLOT"))
        self._slots = {slot["TIME_SLOT_ID"]: int(slot["TIME_VALUE"]) + offset for slot in slots if "TIME_VALUE" in slot}
        self._annotations = {item.attrib["ANNOTATION_ID"]: item for item in document.iterfind("TIER/ANNOTATION/*")}

    def of(self, annotation: Element) -> tuple[int | None, int | None]:
        """Start and end, from the nearest ancestor that has its own. None is a boundary that was never aligned."""
        for _ in self._annotations:
            if "ANNOTATION_REF" not in annotation.attrib:
                start, end = annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"]
                return self._slots.get(start), self._slots.get(end)
            annotation = self._annotations[annotation.attrib["ANNOTATION_REF"]]
        raise ValueError("its annotations refer to each other in a circle")


def _tier(tier: Element, times: _Times) -> Tier:
    """A tier's segments. Words that subdivide an utterance without times of their own are joined up again."""
    texts: dict[tuple[int, int], list[str]] = {}
    opened, words = None, []
    for annotation in _in_order(tier):
        start, end = times.of(annotation)
        opened = opened if start is None else start
        words.append(annotation.findtext("ANNOTATION_VALUE", ""))
        if opened is not None and end is not None:
            texts.setdefault((opened, end), []).extend(words)
            opened, words = None, []
    segments = [(start / 1000, end / 1000, " ".join(parts)) for (start, end), parts in texts.items()]
    return Tier(tier.attrib["TIER_ID"], segments, tier.get("PARTICIPANT"))


def _in_order(tier: Element) -> Iterator[Element]:
    """A tier's annotations, each followed by those that name it as their predecessor."""
    annotations = tier.findall("ANNOTATION/*")
    ids = {annotation.get("ANNOTATION_ID") for annotation in annotations}
    successors = {item.get("PREVIOUS_ANNOTATION"): item for item in annotations if item.get("PREVIOUS_ANNOTATION")}
    for first in annotations:
        annotation = None if first.get("PREVIOUS_ANNOTATION") in ids else first
        while annotation is not None:
            yield annotation
            annotation = successors.pop(annotation.get("ANNOTATION_ID"), None)


def _recording(document: Element, path: Path) -> tuple[str, int]:
    """The recording's path, and the millisecond of it at which the annotations' clock starts."""
    folder = path.parent.resolve()
    links = [link.attrib for link in document.iterfind("HEADER/MEDIA_DESCRIPTOR")]
    links.sort(key=lambda link: not link.get("MIME_TYPE", "").startswith("audio"))
    for link in links:
        found = existing(place for written in _link_paths(link) for place in candidates(written, folder))
        if found:
            return found, int(link.get("TIME_ORIGIN", 0))
    link = links[0] if links else {}
    missing = next(_link_paths(link), path.with_suffix(".wav").name)
    return beside(folder / path.name) or locate(missing, folder), int(link.get("TIME_ORIGIN", 0))


def _link_paths(link: Mapping[str, str]) -> Iterator[str]:
    for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL"):
        if written := link.get(key, "").removeprefix("file:").removeprefix("//"):
            yield from (written, unquote(written))  # ELAN leaves spaces as they are, and other tools escape them
