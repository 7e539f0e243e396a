"""From text as its author wrote it to the labels to align, keeping track of which word each label spells."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import regex

from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer, is_unspaced

UNKNOWN = -1
"""The label of something that is heard but that the alphabet cannot spell, such as a number or `[laughs]`."""
SILENT = -2
"""The label of a word that is only punctuation."""

_MASK = "\0"  # hides a non-speech marker, so that its letters are neither spelled nor split
_GRAPHEME = regex.compile(r"\X")


@dataclass(slots=True)
class Script:
    """A text, spelled for one model.

    Attributes:
        labels: Columns of the logits, `UNKNOWN` or `SILENT`.
        units: The normalised text of each label.
        words: Each word as written, with the first of its labels and one past the last.
    """

    labels: list[int] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    words: list[tuple[str, int, int]] = field(default_factory=list)


def spell(text: str, alphabet: Alphabet, normalizer: Normalizer, language: str | None = None) -> Script:
    """Cut raw `text` into words, or characters in scripts without spaces, and give each at least one label."""
    masked = text
    for marker in sorted(set(normalizer.find_markers(text)), key=len, reverse=True):
        masked = _mask(masked, marker)

    script, space = Script(), alphabet.space
    spell_word, separate = _word_speller(alphabet, normalizer, language), False
    for written, chunk in zip(text.split(), masked.split(), strict=True):
        offset = 0
        for word in _split_unspaced(chunk):
            labels, units = spell_word(word)
            if separate and space is not None and labels != [SILENT]:
                script.labels.append(space)
                script.units.append(" ")
            first = len(script.labels)
            script.words.append((written[offset : offset + len(word)], first, first + len(labels)))
            script.labels += labels
            script.units += units
            offset += len(word)
            separate = False
        separate = True
    return script


@lru_cache(maxsize=4)
def _word_speller(
    alphabet: Alphabet, normalizer: Normalizer, language: str | None
) -> Callable[[str], tuple[list[int], list[str]]]:
    """Gives a word's labels and units. It remembers them, since the clips of a corpus share most of their words."""

    @lru_cache(maxsize=2**15)
    def spell_word(word: str) -> tuple[list[int], list[str]]:
        return _spell_word(word, normalizer(word.replace(_MASK, " "), language), alphabet)

    return spell_word


def _mask(text: str, marker: str) -> str:
    """Hide `marker` wherever it is not part of a longer word, leaving every other character in its place."""
    hidden = "".join(character if character.isspace() else _MASK for character in marker)
    before, after = (end.isalnum() and not is_unspaced(end) for end in (marker[0], marker[-1]))
    return regex.sub(r"(?<!\w)" * before + regex.escape(marker) + r"(?!\w)" * after, hidden, text)


def _split_unspaced(chunk: str) -> list[str]:
    """Cut round each character of a script without spaces. Punctuation stays with its neighbour."""
    if max(chunk) < "\u0e00":  # Thai is the first such script in Unicode
        return [chunk]
    words = [""]
    previous: bool | None = None
    for grapheme in _GRAPHEME.findall(chunk):
        if unicodedata.category(grapheme[0])[0] != "P":
            unspaced = is_unspaced(grapheme)
            if previous is not None and (previous or unspaced):
                words.append("")
            previous = unspaced
        words[-1] += grapheme
    return words


def _spell_word(word: str, normalised: str, alphabet: Alphabet) -> tuple[list[int], list[str]]:
    if not normalised:
        return [UNKNOWN if _MASK in word else SILENT], [""]
    labels, units = alphabet.encode(normalised), alphabet.split(normalised)
    if len(labels) == len(units):
        return labels, units
    labels = []
    kept: list[str] = []
    for unit in units:
        label = _nearest_label(unit, alphabet)
        if labels and (label == SILENT or (label == UNKNOWN == labels[-1])):
            kept[-1] += unit
        elif label != SILENT:
            labels.append(label)
            kept.append(unit)
    return (labels, kept) if labels else ([SILENT], [normalised])


def _nearest_label(unit: str, alphabet: Alphabet) -> int:
    """The unit's own label, or else that of its letter without accents."""
    if unit == " ":
        return SILENT if alphabet.space is None else alphabet.space
    base = unicodedata.normalize("NFD", unit)[0]
    if labels := alphabet.encode(unit) or alphabet.encode(base):
        return labels[0]
    category = unicodedata.category(base)
    is_modifier = category[0] == "M" or category in ("Lm", "Sk", "Cf") or (category[0] == "P" and base not in "@&%")
    return SILENT if is_modifier else UNKNOWN
