"""Text without speech: sentences or a word list that a user brings for the n-gram model."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import xxhash

from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer, is_unspaced

logger = logging.getLogger(__name__)

_NOTABLE_SHARE, _FOREIGN_SHARE = 0.01, 0.5  # of a text's letters, that the alphabet lacks
_SAMPLE, _NAMED_LETTERS = 1000, 8


@dataclass(frozen=True)
class WrittenText:
    """The `lines` of one file, which messages call `name`, and their `language` if the file names it."""

    name: str
    lines: Sequence[str]
    language: str | None = None

    @cached_property
    def is_word_list(self) -> bool:
        """Whether its lines have under two words on average."""
        sample = self.lines[:: 1 + len(self.lines) // _SAMPLE]
        return not is_unspaced(" ".join(sample)) and sum(len(line.split()) for line in sample) < 2 * len(sample)

    def without(self, sentences: Iterable[str]) -> WrittenText:
        """The same, less any lines that are among `sentences`."""
        unwanted = set(sentences)
        return replace(self, lines=[line for line in self.lines if line not in unwanted])

    def spelled_for(self, alphabet: Alphabet, normalizer: Normalizer) -> WrittenText:
        """The text as a model would write it. One in another script is refused, and foreign letters are named."""
        lines = [text for line in self.lines if (text := normalizer(line, self.language))]
        if not lines:
            raise IsoglossError(f"{self.name} has no words. Check that it is the right file.")
        sample = lines[:: 1 + len(lines) // _SAMPLE]
        letters = Counter(unit for line in sample for unit in alphabet.split(line) if unit != " ")
        lacking = [letter for letter, _ in letters.most_common() if alphabet.missing(letter)]
        share = sum(letters[letter] for letter in lacking) / letters.total()
        finding = f"{self.name}: the model's alphabet lacks {share:.0%} of its letters"
        finding += f" ({' '.join(lacking[:_NAMED_LETTERS])})."
        if share > _FOREIGN_SHARE:
            raise IsoglossError(f"{finding} Give a text in the script of the transcripts, or leave it out.")
        if share > _NOTABLE_SHARE:
            logger.warning(f"{finding} Words with them cannot be written. Check its language and its spelling.")
        return replace(self, lines=lines)


def digest_written(texts: Iterable[WrittenText]) -> str:
    """A hash of what the texts say."""
    return xxhash.xxh3_64_hexdigest("\0".join("\n".join(text.lines) for text in texts).encode())
