"""What Unicode does not say in one property: which characters belong to a word, and which scripts have no spaces."""

from collections.abc import Iterable

import regex

APOSTROPHES = "'’‘‛ʼʻʽʾʿʹ′`´ꞌ׳"
IN_WORD = rf"[\p{{L}}\p{{M}}\p{{N}}\p{{Sk}}{APOSTROPHES}]"

# Line-break class SA is Unicode's own list of the South East Asian scripts without spaces.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Tibetan}\p{Javanese}\p{Balinese}\p{lb=SA}ーｰ]"

_UNSPACED_LETTER = regex.compile(UNSPACED)
_LETTER = regex.compile(r"[\p{L}\p{M}]")


def is_unspaced(text: str) -> bool:
    """Whether a character, or most letters of a text, belong to a script written without spaces between words."""
    letters = "".join(_LETTER.findall(text)) or text
    return 2 * len(_UNSPACED_LETTER.findall(letters)) > len(letters)


def spaces_before(words: Iterable[str], text: str) -> list[str]:
    """For each of the words of `text`, a space if one stands before it there, and otherwise nothing."""
    spaces, position = [], 0
    for word in words:
        found = text.find(word, position, position + 1 + len(word))
        has_space = found > position if found >= 0 else not is_unspaced(word)
        spaces.append(" " * has_space)
        position += has_space + len(word)
    return spaces
