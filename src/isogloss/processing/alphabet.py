"""The units that a model spells with, and their ids."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from isogloss.errors import IsoglossError


@dataclass(frozen=True)
class Alphabet:
    """The meaning of each column of a model's logits.

    Attributes:
        symbols: One per column: "" for the blank and other control columns, " " for the word separator, and
            otherwise the unit's text.
        blank: The column of the CTC blank.
    """

    symbols: tuple[str, ...]
    blank: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "symbols", tuple(self.symbols))
        if not 0 <= self.blank < len(self.symbols) or self.symbols[self.blank]:
            raise IsoglossError(f"Column {self.blank} cannot be the blank: the alphabet needs an empty symbol there.")

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def space(self) -> int | None:
        """The column of the word separator, if there is one."""
        return self._ids.get(" ")

    @classmethod
    def from_texts(cls, texts: Iterable[str], units: Iterable[str] = ()) -> Alphabet:
        """Blank, space, then in sorted order the declared `units` and the other code points of normalised `texts`."""
        return cls(("", " ")).extended(texts, units)

    def extended(self, texts: Iterable[str], units: Iterable[str] = ()) -> Alphabet:
        """This alphabet followed by whatever it lacks of `units` and of normalised `texts`. Old ids are unchanged."""
        found = set(filter(None, units))
        splitter = Alphabet((*self.symbols, *found), self.blank)
        for text in texts:
            found.update(splitter.split(text))
        return Alphabet((*self.symbols, *sorted(found.difference(self.symbols))), self.blank)

    def split(self, text: str) -> list[str]:
        """Cut `text` into units, longest match first. Spaces and unknown characters stand alone."""
        return self._unit_pattern.findall(text)

    def encode(self, text: str) -> list[int]:
        """The ids of normalised `text`. Unknown units are dropped, leaving no doubled or outer spaces."""
        ids: list[int] = []
        for word in text.split():
            letters = [self._ids[unit] for unit in self.split(word) if unit in self._ids]
            if ids and letters and self.space is not None:
                ids.append(self.space)
            ids += letters
        return ids

    def missing(self, text: str) -> list[str]:
        """The characters of normalised `text` that cannot be spelled, each once, in order of appearance."""
        return [unit for unit in dict.fromkeys(self.split(text)) if unit not in self._ids and not unit.isspace()]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`. Repeats are kept: these are labels, not frames."""
        return "".join(self.symbols[index] for index in ids)

    @cached_property
    def _ids(self) -> dict[str, int]:
        # Reversed, so that the first of two columns with the same text wins.
        return {symbol: index for index, symbol in reversed(list(enumerate(self.symbols))) if symbol}

    @cached_property
    def _unit_pattern(self) -> re.Pattern[str]:
        longest_first = sorted((symbol for symbol in self.symbols if len(symbol) > 1), key=len, reverse=True)
        return re.compile("|".join([*map(re.escape, longest_first), "."]), re.DOTALL)


def frames_needed(labels: Sequence[object]) -> int:
    """The fewest frames in which CTC can emit `labels`: one each, and a blank between adjacent repeats."""
    return len(labels) + sum(1 for left, right in pairwise(labels) if left == right)
