"""Giving written texts to a model that is already trained."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datasets import Dataset

from isogloss.corpus import load_corpus
from isogloss.corpus.written import read_for_model
from isogloss.errors import IsoglossError
from isogloss.inference.drafting.habits import Habits
from isogloss.inference.own_lm import own_lm, save_default_lm
from isogloss.inference.pipeline import IsoglossPipeline
from isogloss.training.batches import Example, make_examples
from isogloss.training.data import report_leaks
from isogloss.training.default_decoding import describe_lm, tune_on
from isogloss.training.habits import learn_habits
from isogloss.training.replay import as_corpus, recall
from isogloss.training.rows import usable_rows
from isogloss.training.scoring import load_for_scoring

logger = logging.getLogger(__name__)


def add_text(
    folder: Path,
    sources: Sequence[Path],
    *,
    dev: str | None = None,
    language: str | None = None,
    tier: Sequence[str] | None = None,
) -> None:
    """Add `sources` to the n-gram model of the model in `folder`, as far as they help on `dev`.

    By default that is the speech which the model's training held out. `language` is by default the model's target.
    """
    if not folder.is_dir():
        raise IsoglossError(f"{folder} is not a model's folder. Download the model, or give -o for a separate file.")
    asr = load_for_scoring(folder)
    processor, model = asr.processor, asr.model
    place = model.find_language(language) if language and model.conditioning is not None else 0
    texts = read_for_model(sources, processor.alphabet, processor.normalizer, tier)
    earlier, target = recall(model.history, [], processor.languages), next(iter(processor.languages), None)
    if dev is not None:
        held_out = usable_rows(
            load_corpus(dev, tier=tier, split="dev"), processor.normalizer, model.config.label_frames
        )
        report_leaks(held_out.select([]), held_out, model.history)
    elif earlier.dev:
        held_out = as_corpus(earlier.dev, target)
    else:
        raise IsoglossError(
            f"The speech that {folder} was scored on is not on this computer, and the text must be weighed on some. "
            "Give --dev a few minutes of transcribed speech that the model has not learned."
        )
    if not (examples := _examples(asr, held_out, place)):
        raise IsoglossError(f"The dev set has no speech in {processor.languages[place]}. Give --dev some.")
    lm, sentences = own_lm(folder, place), []
    if earlier.train:  # The n-gram model does not count these again, but a new LSTM needs them.
        sentences = [one.text for one in _examples(asr, as_corpus(earlier.train, target), place)]
    tuned = tune_on(asr, place, sentences, examples, lm, texts)
    if tuned is None or not tuned.texts:
        logger.info(f"No text was found to help on the dev set, so {folder} is left as it is.")
        return
    save_default_lm(folder, tuned.lm, tuned.settings, place)
    _fit_confidence(folder, examples)
    logger.info(describe_lm(tuned, examples, texts))


def _fit_confidence(folder: Path, dev: Sequence[Example]) -> None:
    """The model now makes other errors, and may have another kind of n-gram model."""
    habits, fitted = Habits.load(folder), learn_habits(load_for_scoring(folder), [], dev)
    replace(habits, calibrations=habits.calibrations | fitted.calibrations).save(folder)


def _examples(asr: IsoglossPipeline, rows: Dataset, language: int) -> list[Example]:
    return [one for one in make_examples(rows, asr.processor, asr.model.config) if one.language == language]
