"""ELAN annotation files.

They are read as plain XML: pympi fails on files without a schema location or with ids that hold no digit, and
it does not follow references through more than one kind of tier.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from isogloss.corpus.readers.media import beside, is_audio, is_media, link_paths, linked, locate, named
from isogloss.corpus.readers.opening import parse_xml, reading
from isogloss.corpus.readers.tiers import Document, Tier
from isogloss.errors import IsoglossError
from isogloss.limits import NESTING

_REMEDY = "Open it in ELAN and save it again."
_SAYMORE_ENDING = ".annotations"  # SayMore keeps the text of `tale.wav` in `tale.wav.annotations.eaf`.


def read_elan(path: Path) -> Document:
    """All the tiers of a file, timed from the start of the recording that is heard."""
    document = parse_elan(path)
    with reading(path, _REMEDY):
        audio, offset, _ = find_recording(document, path)
        folder = path.parent.resolve()
        links = filter(None, map(_paths, document.iterfind("HEADER/MEDIA_DESCRIPTOR")))
        media = [linked(paths, folder) or paths[-1] for paths in links]
        return Document(path, audio, elan_tiers(document, offset), offset / 1000, media)


def parse_elan(path: Path) -> Element:
    """The whole document, comments included."""
    with reading(path, _REMEDY):
        return parse_xml(path, "ANNOTATION_DOCUMENT")


def elan_tiers(document: Element, offset: int) -> list[Tier]:
    """All of a document's tiers, with `offset` milliseconds added to their times."""
    tiers = {tier.get("TIER_ID"): tier for tier in document.iterfind("TIER")}
    kinds = document.iterfind("LINGUISTIC_TYPE[@TIME_ALIGNABLE='false']")
    symbolic = {kind.get("LINGUISTIC_TYPE_ID") for kind in kinds}
    places = _places(document, offset)

    def timed_tier(tier: Element) -> Element:
        """The tier itself, or if it is symbolic the nearest above it that has times."""
        for _ in range(NESTING.most):
            if tier.get("LINGUISTIC_TYPE_REF") not in symbolic or tier.get("PARENT_REF") not in tiers:
                break
            tier = tiers[tier.get("PARENT_REF")]
        return tier

    return [_tier(tier, timed_tier(tier), places) for tier in tiers.values()]


def annotations_at(document: Element, offset: int, tier: str, start: int, end: int) -> list[Element]:
    """The annotations that make up one of a tier's segments. Times are in milliseconds, with `offset` added."""
    spans = {name: (span.start, span.end) for name, (span, _) in _places(document, offset).items() if span.timed}
    tiers = (one for one in document.iterfind("TIER") if one.get("TIER_ID") == tier)
    return [one for named in tiers for one in _annotations(named) if spans.get(_id(one)) == (start, end)]


@dataclass(frozen=True, order=True, slots=True)
class _Span:
    """The time of one annotation, or of several that subdivide it without times of their own, in milliseconds.

    Attributes:
        rank: The place of its first slot among the document's, which are in order of time.
        timed: Whether both of its ends are aligned. If not, `start` and `end` mean nothing.
    """

    rank: int
    start: int
    end: int
    timed: bool


type _Place = tuple[_Span, tuple[int, ...]]
"""An annotation's span, and a key that orders it among the others of that span."""


def _tier(tier: Element, timed: Element, places: Mapping[str, _Place]) -> Tier:
    """A symbolic tier has no annotation where nothing was typed, so its empty segments come from the tier above."""
    words: dict[_Span, list[str]] = {places[_id(annotation)][0]: [] for annotation in _annotations(timed)}
    for annotation in sorted(_annotations(tier), key=lambda annotation: places[_id(annotation)]):
        words.setdefault(places[_id(annotation)][0], []).append(annotation.findtext("ANNOTATION_VALUE", ""))
    segments, untimed, reached = [], [], 0.0
    for span in sorted(words):
        text = " ".join(words[span])
        if span.timed:
            segments.append((span.start / 1000, span.end / 1000, text))
            reached = span.end / 1000
        elif text.strip():
            untimed.append((reached, text))
    return Tier(
        name=tier.attrib["TIER_ID"],
        segments=sorted(segments, key=itemgetter(0)),
        speaker=tier.get("PARTICIPANT"),
        symbolic=timed is not tier,
        type=tier.get("LINGUISTIC_TYPE_REF", ""),
        untimed=untimed,
    )


def _places(document: Element, offset: int) -> dict[str, _Place]:
    """The place of every annotation. One that refers to another lies within that one's span."""
    slots = {slot.attrib["TIME_SLOT_ID"]: slot for slot in document.iterfind("TIME_ORDER/TIME_SLOT")}
    ranks = {name: rank for rank, name in enumerate(slots)}
    times = {name: int(slot.attrib["TIME_VALUE"]) + offset for name, slot in slots.items() if slot.get("TIME_VALUE")}
    places: dict[str, _Place] = {}
    references: dict[str, tuple[str, int]] = {}
    for tier in document.iterfind("TIER"):
        for chain in _chains(tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION"), times):
            first, last = chain[0].attrib["TIME_SLOT_REF1"], chain[-1].attrib["TIME_SLOT_REF2"]
            span = _Span(ranks[first], times.get(first, 0), times.get(last, 0), first in times and last in times)
            places |= {_id(annotation): (span, (index,)) for index, annotation in enumerate(chain)}
        for index, annotation in enumerate(_in_order(tier.findall("ANNOTATION/REF_ANNOTATION"))):
            references[_id(annotation)] = annotation.attrib["ANNOTATION_REF"], index

    def place_of(name: str, depth: int) -> _Place:
        if name not in places:
            if depth > NESTING.most:
                raise ValueError(f"its annotations refer to each other in a circle, or more than {NESTING.most} deep")
            parent, index = references[name]
            span, key = place_of(parent, depth + 1)
            places[name] = span, (*key, index)
        return places[name]

    for name in references:
        place_of(name, 0)
    return places


def _chains(annotations: Sequence[Element], times: Mapping[str, int]) -> Iterator[list[Element]]:
    """A tier's annotations, with those that meet at a slot without a time joined up in their spoken order."""
    following = {one.attrib["TIME_SLOT_REF1"]: one for one in annotations if one.attrib["TIME_SLOT_REF1"] not in times}
    joints = following.keys() & {one.attrib["TIME_SLOT_REF2"] for one in annotations}
    for annotation in annotations:
        if annotation.attrib["TIME_SLOT_REF1"] not in joints:
            chain = [annotation]
            while chain[-1].attrib["TIME_SLOT_REF2"] in following:
                chain.append(following.pop(chain[-1].attrib["TIME_SLOT_REF2"]))
            yield chain


def _in_order(annotations: Sequence[Element]) -> list[Element]:
    """Symbolic annotations, each followed by the one that names it as its predecessor."""
    successors = defaultdict(list)
    ids = set(map(_id, annotations))
    for annotation in annotations:
        previous = annotation.get("PREVIOUS_ANNOTATION")
        successors[previous if previous in ids else None].append(annotation)
    ordered, waiting = [], successors.pop(None, [])[::-1]
    while waiting:
        ordered.append(waiting.pop())
        waiting += successors.pop(_id(ordered[-1]), [])[::-1]
    return ordered


def _annotations(tier: Element) -> list[Element]:
    return tier.findall("ANNOTATION/*[@ANNOTATION_ID]")


def _id(annotation: Element) -> str:
    return annotation.attrib["ANNOTATION_ID"]


def find_recording(document: Element, path: Path) -> tuple[str, int, Element | None]:
    """The recording's path, the millisecond of it at which the annotations' clock starts, and its link."""
    folder = path.parent.resolve()
    links = sorted(document.iterfind("HEADER/MEDIA_DESCRIPTOR"), key=lambda link: not _is_sound(link))
    for link in links:
        if found := linked(_paths(link), folder):
            return found, _offset(link), link
    for link in links:  # It may have been converted to another format.
        if found := named(_file_name(link), folder) if _file_name(link) else None:
            return found, *_clock(found, [one for one in links if _stem(one) == _stem(link)], path)
    own = path.with_name(path.stem.removesuffix(_SAYMORE_ENDING) or path.name)
    if found := beside(path) or (beside(own) if is_media(own) else None):
        return found, *_clock(found, links, path)
    missing = next((written for link in links for written in _paths(link)), f"{path.stem}.wav")
    return locate(missing, folder), _offset(links[0]) if links else 0, next(iter(links), None)


def _clock(recording: str, links: Sequence[Element], path: Path) -> tuple[int, Element | None]:
    """The offset and link of a recording that has been renamed. Each medium has an offset of its own."""
    same_format = [link for link in links if Path(_file_name(link)).suffix.lower() == Path(recording).suffix.lower()]
    same_kind = [link for link in links if _is_sound(link) == is_audio(recording)]
    likeliest = same_format or same_kind or links
    if len(set(map(_offset, likeliest))) > 1:
        raise IsoglossError(
            f"{path} links {' and '.join(map(_file_name, likeliest))} with different offsets, and it is unclear which "
            f"of them {Path(recording).name} is. Give it that name, or link it in ELAN under Edit > Linked Files."
        )
    return (_offset(likeliest[0]), likeliest[0]) if likeliest else (0, None)


def _paths(link: Element) -> list[str]:
    return [written for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") for written in link_paths(link.get(key, ""))]


def _file_name(link: Element) -> str:
    return PureWindowsPath(_paths(link)[-1]).name if _paths(link) else ""


def _stem(link: Element) -> str:
    return Path(_file_name(link)).stem


def _is_sound(link: Element) -> bool:
    name = _file_name(link)
    return is_audio(name) if is_media(name) else link.get("MIME_TYPE", "").startswith("audio")


def _offset(link: Element) -> int:
    return int(link.get("TIME_ORIGIN") or 0)
