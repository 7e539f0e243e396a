"""Reading whole columns of a corpus."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from isogloss.processing.normalizer import Normalizer

if TYPE_CHECKING:
    from datasets import Dataset

# The columns of a corpus that the collator reads.
CORPUS_COLUMNS = ("audio", "text", "start", "end", "channel", "language")


def column(corpus: Dataset, name: str) -> list[Any]:
    """The values of a column, or `None` for each row where the corpus lacks it."""
    return corpus[name][:] if name in corpus.column_names else [None] * len(corpus)


def corpus_languages(corpus: Dataset) -> list[str]:
    """The languages that a corpus names, sorted."""
    return sorted(filter(None, set(column(corpus, "language"))))


def normalized_texts(corpus: Dataset, normalizer: Normalizer) -> list[str]:
    """Each row's text, normalised as the row's language."""
    rows = zip(corpus["text"][:], column(corpus, "language"), strict=True)
    return [normalizer(text or "", language) for text, language in rows]
