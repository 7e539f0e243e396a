"""Building an n-gram model from text files and corpora."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datasets import Dataset

from isogloss.corpus.drafts.records import enter_in_journal
from isogloss.corpus.written import read_written
from isogloss.decoding.ngram.model import NgramModel, Unit
from isogloss.processing.normalizer import Normalizer
from isogloss.processing.orthography import learn_spelling
from isogloss.processing.written import WrittenText
from isogloss.saving import replacing
from isogloss.workflows.results import check_replaceable

_EVIDENCE = 50_000  # sentences of each source that are enough to show its spelling


def build_language_model(
    sources: Sequence[Path],
    output: Path,
    normalizer: Normalizer | None = None,
    *,
    language: str | None = None,
    order: int | None = None,
    unit: Unit | None = None,
    tier: Sequence[str] | None = None,
    overwrite: bool = False,
) -> NgramModel:
    """Estimate a model from `sources` and save it as ARPA. A text file has a sentence on each line.

    Without a `normalizer`, the spelling is learned from the text, as in training. With `overwrite`, `output` may be
    an earlier result that nobody has edited.
    """
    check_replaceable(output, sources, overwrite=overwrite)
    texts = [text for path in sources for text in read_written(path, tier)]
    normalizer = normalizer or _learned_normalizer(texts)
    normalizer = replace(normalizer, language=language or normalizer.language)
    sentences = (normalizer(line, text.language) for text in texts for line in text.lines)
    lm = NgramModel.build(sentences, order=order, unit=unit)
    with replacing(output) as partial:
        lm.save(partial)
        enter_in_journal(output, partial)
    return lm


def _learned_normalizer(texts: Sequence[WrittenText]) -> Normalizer:
    sample = [(line, text.language) for text in texts for line in text.lines[:_EVIDENCE]]
    columns = {"text": [text for text, _ in sample], "language": [language for _, language in sample]}
    spelling = learn_spelling(Dataset.from_dict(columns))
    spelling.announce()
    return spelling.normalizer
