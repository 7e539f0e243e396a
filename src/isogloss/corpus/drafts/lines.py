"""Which objects of a JSON Lines file are `transcribe`'s results, as it wrote them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from isogloss.corpus.drafts.notes import mark_of, standing_marks, word_count, words_of
from isogloss.corpus.drafts.originals import codes_of

_WORD_KEYS = {"word", "start", "end", "confidence"}


def unchecked_objects(objects: Sequence[Mapping[str, Any]]) -> list[bool]:
    """For each object, whether its text is the machine's and nobody has confirmed it."""
    copies = Counter(map(_identity, objects))
    return [_is_unchecked(one, was_split=copies[_identity(one)] > 1) for one in objects]


def _is_unchecked(fields: Mapping[str, Any], *, was_split: bool) -> bool:
    text, heard = str(fields.get("text") or ""), _heard(fields)
    if not text.strip():
        return False
    is_as_heard = codes_of(text) == heard
    if "draft" not in fields:  # The first release wrote no note.
        return is_as_heard
    marks = standing_marks(str(fields["draft"]))
    if not marks:
        return False
    if was_split and codes_of(text) in heard:
        return True
    words = words_of(text)
    was_merged = is_as_heard and mark_of(" ".join(words[: word_count(marks[0])])) == marks[0]
    return was_merged or mark_of(text) in marks


def _heard(fields: Mapping[str, Any]) -> str:
    """The codes of the `words`, if `transcribe` wrote them. Those of `align` have more keys."""
    words = fields.get("words")
    if not isinstance(words, list) or not all(isinstance(word, dict) for word in words):
        return ""
    if any(word.keys() - {"speaker"} != _WORD_KEYS for word in words):
        return ""
    return "".join(codes_of(str(word["word"])) for word in words)


def _identity(fields: Mapping[str, Any]) -> tuple[str, str]:
    return str(fields.get("audio")), str(fields.get("draft"))
