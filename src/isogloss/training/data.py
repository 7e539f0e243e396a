"""All the rows of a run, and the checks that its dev scores can be trusted."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from datasets import Dataset

from isogloss.corpus import shared_speakers
from isogloss.corpus.splits import Kind, split_kind
from isogloss.processing.audio import Clip
from isogloss.processing.history import History, Spans, is_among, spans_of
from isogloss.progress import with_progress
from isogloss.training.replay import Earlier, as_corpus
from isogloss.training.subsets import take_seconds

logger = logging.getLogger(__name__)

MOST_EARLIER_DEV_SECONDS = 300.0


@dataclass(frozen=True)
class TrainingData:
    """Rows that came from `usable_rows`. Given to `IsoglossTrainer` as `train_dataset`, they are not checked again.

    Attributes:
        train: The rows that the run was given to learn.
        devs: The corpora that it was given to be scored on, or that were held out.
        earlier: What the model has learned from before.
        replay: The earlier training rows that it learns again.
        earlier_dev: The earlier dev rows that it is scored on again.
        machine_labelled: Rows of the target whose text the model wrote. Only the weights learn from them.
    """

    train: Dataset
    devs: Sequence[Dataset] = ()
    earlier: Earlier = field(default_factory=Earlier)
    replay: Dataset = field(default_factory=lambda: as_corpus([], None))
    earlier_dev: Dataset = field(default_factory=lambda: as_corpus([], None))
    machine_labelled: Dataset = field(default_factory=lambda: as_corpus([], None))

    def __len__(self) -> int:
        return len(self.train)

    @classmethod
    def continuing(
        cls, train: Dataset, devs: Sequence[Dataset], earlier: Earlier, language: str | None, with_earlier_dev: bool
    ) -> TrainingData:
        """The data of a run that replays all it can. `language` is that of earlier rows which name none."""
        earlier_dev = as_corpus(earlier.dev if with_earlier_dev else [], language)
        earlier_dev = take_seconds(earlier_dev, MOST_EARLIER_DEV_SECONDS)
        return cls(train, devs, earlier, as_corpus(earlier.train, language), earlier_dev)

    @property
    def scored(self) -> list[Dataset]:
        """All the corpora that make up the dev set."""
        return [rows for rows in (*self.devs, self.earlier_dev) if len(rows)]

    @property
    def kind(self) -> Kind:
        """Whether the dev set's speakers are heard in training."""
        kinds = {split_kind(train, dev) for train in (self.train, self.replay) if len(train) for dev in self.scored}
        if "seen-speaker" in kinds:
            return "seen-speaker"
        # Nothing is known of the speakers in speech that is lost.
        return "unseen-speaker" if kinds == {"unseen-speaker"} and self.earlier.lost_seconds < 1 else "unknown-speaker"


def report_leaks(train: Dataset, dev: Dataset, history: History) -> None:
    """Warn of dev speech that is also trained on, now or by an earlier run."""
    learned = np.flatnonzero(among(history.trained, dev)).tolist()
    if learned:
        logger.warning(
            f"The earlier model was trained on {len(learned)} of {len(dev)} dev rows, such as "
            f"{dev[learned[0]]['origin']}. The dev scores will look better than the model is."
        )
    trained = spans_of((Clip.from_row(row), row["duration"]) for row in with_progress(train, "Comparing"))
    leaked = np.flatnonzero(among(trained, dev)).tolist()
    if leaked:
        logger.warning(
            f"{len(leaked)} of {len(dev)} dev rows are also in the training data, such as {dev[leaked[0]]['origin']}. "
            "The dev scores will look better than the model is."
        )
    speakers = shared_speakers(train, dev)
    if speakers:
        logger.info(f"Speakers in both the training and the dev set: {len(speakers)}. New voices will score worse.")


def among(spans: Spans, corpus: Dataset) -> np.ndarray:
    """For each checked row, whether it shares speech with `spans`."""
    if not spans:
        return np.zeros(len(corpus), dtype=bool)
    rows = with_progress(corpus, "Comparing")
    return np.array([is_among(spans, Clip.from_row(row), row["duration"]) for row in rows], dtype=bool)
