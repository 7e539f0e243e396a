"""The rows that a run trains on and is scored on."""

import logging
import math
from collections.abc import Callable

import numpy as np
from datasets import Dataset, concatenate_datasets

from isogloss.configuration.joint import IsoglossJointConfig
from isogloss.corpus import load_corpus
from isogloss.corpus.splits import held_rows
from isogloss.errors import IsoglossError
from isogloss.processing.columns import column, corpus_labels, row_languages, unlabelled_rows
from isogloss.processing.history import History
from isogloss.processing.normalizer import Normalizer
from isogloss.processing.processor import IsoglossProcessor
from isogloss.training.data import MOST_EARLIER_DEV_SECONDS, TrainingData, among, report_leaks
from isogloss.training.replay import Earlier, recall, replaying_repeats
from isogloss.training.rows import (
    MAX_UTTERANCE_SECONDS,
    check_dialects,
    require_target,
    short_and_long_rows,
    usable_rows,
    without_test_rows,
)
from isogloss.training.subsets import by_language, places_of_seconds, seconds_of, take_equal_counts, take_seconds
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train.starting_point import StartingPoint

logger = logging.getLogger(__name__)

_HELD_OUT = 0.1
_MOST_DONOR_DEV_SECONDS = 120  # It only checks that the donor is recognised, and tunes its n-gram model.

type Cutter = Callable[[Dataset, Dataset, Normalizer, float], Dataset]
"""Given the short rows, the long ones, their normaliser and the limit in seconds, the long ones in short pieces."""


def prepare_data(request: TrainingRequest, start: StartingPoint, cut: Cutter) -> tuple[TrainingData, IsoglossProcessor]:
    """The checked rows of a run, the target's first, and the processor of a model that is trained on them."""
    corpus, dev = _load(request)
    normalizer = start.normalizer_for(corpus)
    draft = start.processor_for(corpus, normalizer)
    config, languages = start.draft_config(draft), draft.languages
    if isinstance(config, IsoglossJointConfig):  # One that is continued has its dialects already, but needs labels.
        config.check_dialects(config.system, corpus_labels(corpus, "dialect") and list(draft.dialects))
    unlabelled = len(corpus_labels(corpus)) == 1 and unlabelled_rows(corpus)
    if unlabelled:
        logger.warning(f"{unlabelled}. They are taken to be in {languages[0]}; CODE=PATH names a file's language.")

    limit = request.arguments.get("max_utterance_seconds", MAX_UTTERANCE_SECONDS)
    rules = (draft.normalizer, config.label_frames, limit, request.exclude_overlaps)
    train, long = short_and_long_rows(corpus, *rules)
    if len(long):
        pieces = cut(train, long, draft.normalizer, limit)
        train = concatenate_datasets([train, usable_rows(pieces, *rules)]) if len(pieces) else train
    if not len(train):
        raise IsoglossError(
            "No stretch of the long rows matches its text. Check that each transcript is its recording's."
        )
    require_target(languages, row_languages(train, languages), "training data")
    if dev is not None:
        dev = usable_rows(dev, *rules)
        require_target(languages, row_languages(dev, languages), "dev set")

    history = start.history()
    earlier = Earlier()
    if start.knows(languages) and not request.forget:
        earlier = recall(history, [train] if dev is None else [train, dev], languages, corpus)
    (target, *donors), held = _split(
        request, by_language(train, languages), dev and by_language(dev, languages), history
    )
    if earlier.repeated:
        target, earlier = replaying_repeats(target, earlier)
    train = concatenate_datasets([target, *donors])
    data = TrainingData.continuing(train, [held], earlier, next(iter(languages), None), with_earlier_dev=dev is None)
    _report(data, history, was_given=dev is not None)

    processor = start.processor_for(_texts(data, languages), normalizer)
    if start.draft_config(processor).identified_dialects:
        check_dialects(train, held, config.identified_dialects if request.init else ())
    return data, processor


def _load(request: TrainingRequest) -> tuple[Dataset, Dataset | None]:
    """The training rows and any dev rows: those of `--dev`, or those that a table's `split` column marks."""
    corpus = load_corpus(request.corpora, tier=request.tier, channel=request.channel)
    if request.dev is not None:
        dev = load_corpus(request.dev, tier=request.tier, channel=request.channel, split="dev")
        return without_test_rows(corpus, nor_dev_rows=True), dev
    splits = column(corpus, "split")
    if not (all(splits) and {"train", "dev"} <= set(splits)):  # Marked rows cannot stand for a corpus without marks.
        return without_test_rows(corpus), None
    marked = [row for row, split in enumerate(splits) if split == "dev"]
    return without_test_rows(corpus, nor_dev_rows=True), corpus.select(marked)


def _texts(data: TrainingData, languages: list[str]) -> Dataset:
    """The text and labels of all that is trained on, for the alphabet."""
    if not len(data.replay):
        return data.train
    texts = {name: column(data.train, name) + column(data.replay, name) for name in ("text", "language", "dialect")}
    texts["language"] = [language or next(iter(languages), None) for language in texts["language"]]
    return Dataset.from_dict(texts)


def _split(
    request: TrainingRequest, train: list[Dataset], dev: list[Dataset] | None, history: History
) -> tuple[list[Dataset], Dataset]:
    """Each language's training rows, and the dev rows, from those of each language.

    Without `dev`, about a tenth is held out: the same rows of the target whatever the seed and the donors, and none
    that the `history` of the run's starting point has trained on. That may leave none.
    """
    if dev is None:
        # Equal counts are about to cut every dev set to the smallest.
        most = math.inf if request.equal_utterances else _MOST_DONOR_DEV_SECONDS
        splits = [_hold_out_new(train[0], _HELD_OUT, history, required=not request.init)]
        for donor in train[1:]:
            share = min(_HELD_OUT, most / seconds_of(donor)) if len(splits[0][1]) else 0.0
            splits.append(_hold_out_new(donor, share, history, required=False))
        train, dev = [kept for kept, _ in splits], [own for _, own in splits if len(own)] or [splits[0][1]]
    if request.target_minutes:
        minutes = seconds_of(train[0]) / 60
        if minutes < 0.95 * request.target_minutes:
            logger.warning(f"The target has only {minutes:.1f} minutes, not the {request.target_minutes:g} asked for.")
        train[0] = take_seconds(train[0], 60 * request.target_minutes, request.seed)
    if request.equal_utterances:
        train, dev = (take_equal_counts(parts, request.equal_utterances, request.seed) for parts in (train, dev))
    return train, concatenate_datasets(dev)


def _hold_out_new(corpus: Dataset, fraction: float, history: History, required: bool) -> tuple[Dataset, Dataset]:
    """Rows to train on, and dev rows: those that were held out before, and `fraction` of those that are new.

    Beside new rows only a few minutes stay held out from before, or each round would take longer to score.
    """
    trained = among(history.trained, corpus)
    held = among(history.held_out, corpus) & ~trained & (fraction > 0)
    new = np.flatnonzero(~trained & ~held)
    if len(new) and held.any():
        earlier = np.flatnonzero(held)
        held[np.delete(earlier, places_of_seconds(corpus.select(earlier), MOST_EARLIER_DEV_SECONDS))] = False
    try:
        held[new[held_rows(corpus.select(new), fraction=fraction)]] = True
    except IsoglossError:  # There are too few to spare any.
        if required and len(new) == len(corpus):
            raise
    if held.all():  # The corpus is an earlier dev set, which the user now wants to train on.
        return _hold_out_new(corpus, fraction, History(), required)
    return corpus.select(np.flatnonzero(~held)), corpus.select(np.flatnonzero(held))


def _report(data: TrainingData, history: History, was_given: bool) -> None:
    held, earlier = data.devs[0], len(data.earlier_dev)
    if was_given:
        report_leaks(data.train, held, history)
    elif not data.scored:
        logger.warning(
            "The earlier model was trained on nearly all of these rows, so none can be held out. The run keeps its "
            "last weights, and has no dev score. Give --dev to have one."
        )
    else:
        beside = f" The dev set also has {earlier} that were held out before." if earlier else ""
        logger.info(f"Held out {len(held)} utterances as the dev set ({data.kind}), leaving {len(data.train)}.{beside}")
    if data.earlier.lost_seconds >= 1:
        logger.info(
            f"{data.earlier.lost_seconds / 60:.1f} minutes of the speech that the model has learned cannot be found "
            "here, so it will stay near its starting weights. It learns more if you also give that corpus."
        )
