"""The letters that the page offers as buttons, because a keyboard may lack them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

_MOST_LETTERS = 48


def count_letters(texts: Iterable[str]) -> Counter[str]:
    """How often each letter or combining mark beyond ASCII occurs."""
    counts = Counter(unicodedata.normalize("NFC", "".join(texts)))
    return Counter({one: count for one, count in counts.items() if _is_special(one)})


def offered_letters(counts: Iterable[Counter[str]]) -> list[str]:
    """The commonest, with each accented letter beside its base."""
    total: Counter[str] = Counter()
    for count in counts:
        total.update(count)
    commonest = [letter for letter, _ in total.most_common(_MOST_LETTERS)]
    return sorted(commonest, key=lambda letter: (unicodedata.normalize("NFD", letter.casefold()), letter))


def _is_special(character: str) -> bool:
    return not character.isascii() and unicodedata.category(character)[0] in "LM"
