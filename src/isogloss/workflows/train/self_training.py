"""Rounds in which a trained model labels untranscribed speech, and then learns from its own labels under noise."""

import json
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datasets import Dataset

from isogloss import processes
from isogloss.modeling.auto import load_model
from isogloss.saving import write_json
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.phases import latest_checkpoint
from isogloss.training.trainer import IsoglossTrainer
from isogloss.workflows.train.labelling import Label, Labeller
from isogloss.workflows.train.sound import Sound, Stretch

logger = logging.getLogger(__name__)

_ROUNDS = 2
_LABELLING_SHARE = 0.4  # of the time: the first labelling also encodes the speech, and stops when this is used up
_TUNING_SHARE = 0.15  # the most of the time that a teacher's n-gram model gets
_RATE_SHARE = 0.5  # of the first training's learning rate
_SHORTEST_ROUND_SECONDS = 10.0


class SelfTraining:
    """Takes a trainer whose model has learned the transcripts, and leaves it with the best weights of any round.

    Args:
        trainer: It has finished training.
        sound: What to label.
        work: The run's folder. A resumed run finds its labels and checkpoints there.
        most_seconds: The speech that the cache has room for.
        deadline: When the model must have been saved, on `time.monotonic`'s clock. Without one, each round is as
            many steps as the first training.
    """

    def __init__(
        self, trainer: IsoglossTrainer, sound: Sound, work: Path, most_seconds: float, deadline: float | None
    ) -> None:
        self._trainer, self._sound, self._work, self._most_seconds = trainer, sound, work, most_seconds
        self._first_args, self._first_steps = trainer.args, trainer.steps_run
        self._last_deadline = deadline
        self._deadline = trainer.speller_lesson().start_before(deadline) or math.inf
        self._saving_seconds = 0.0

    def run(self) -> list[dict[str, float | bool]]:
        """Returns for each round the minutes that were heard and learned, the dev CER, and whether it was kept."""
        trainer = self._trainer
        if not trainer.dev_clips:
            logger.warning("The untranscribed speech is not used, since there is no dev set to check it on. Give one.")
            trainer.teach_speller(self._last_deadline)
            return []
        rounds: list[dict[str, float | bool]] = []
        labels: list[Label] = []
        for number in range(1, _ROUNDS + 1):
            folder = self._work / f"round-{number}"
            self._save_teacher(folder / "teacher")
            labels = self._labels(folder, [label.piece for label in labels])
            trusted = [label for label in labels if label.text]
            outcome = {"heard_minutes": _minutes(labels), "labelled_minutes": _minutes(trusted)}
            logger.info(
                f"Round {number}: the model heard {_minutes(labels):g} of {self._sound.seconds / 60:.1f} untranscribed "
                f"minutes, and is sure enough of {_minutes(trusted):g} to learn from them."
            )
            if not trusted:
                break
            rounds.append(outcome | self._learn(trusted, folder, number))
            if not rounds[-1]["kept"] or min(processes.gather(self._seconds_left())) < 3 * self._saving_seconds:
                break
        trainer.args = self._first_args
        trainer.teach_speller(self._last_deadline and self._last_deadline - self._saving_seconds)
        return rounds

    def _seconds_left(self) -> float:
        """The time until the last saving must begin, less the speller's."""
        return self._deadline - self._saving_seconds - time.monotonic()

    def _save_teacher(self, folder: Path) -> None:
        trainer, began = self._trainer, time.monotonic()
        trainer.args = self._first_args.copy()
        trainer.args.greedy = False  # Most of what a round can teach comes from the n-gram model.
        trainer.saving_deadline = began + _TUNING_SHARE * self._seconds_left()
        trainer.save_model(str(folder))
        processes.wait()
        self._saving_seconds = max(self._saving_seconds, time.monotonic() - began)

    def _labels(self, folder: Path, pieces: Sequence[Stretch]) -> list[Label]:
        """The teacher's, for the earlier round's `pieces` or else for as many as there is time for."""
        trainer, path = self._trainer, folder / f"labels-{self._sound.digest}.json"
        if processes.is_main() and not path.exists():
            deadline = math.inf if pieces else time.monotonic() + _LABELLING_SHARE * self._seconds_left()
            cut = pieces or self._sound.pieces(trainer.recognizer.config.piece_seconds, trainer.args.seed)
            labeller = Labeller(folder / "teacher", trainer.args, trainer.dev_clips)
            write_json(path, labeller.label(self._sound, cut, self._most_seconds, deadline))
        processes.wait()
        return [Label(Stretch(*piece), text) for piece, text in json.loads(path.read_bytes())]

    def _learn(self, labels: Sequence[Label], folder: Path, number: int) -> dict[str, float | bool]:
        trainer, model = self._trainer, self._trainer.recognizer
        history, cer, steps, epochs = model.history, trainer.dev_cer, trainer.steps_run, trainer.epochs_run
        trainer.args = self._arguments(folder, number)
        trainer.train_dataset = replace(trainer.train_dataset, machine_labelled=self._as_corpus(labels))
        trainer.train(resume_from_checkpoint=latest_checkpoint(folder) is not None)
        trainer.steps_run += steps
        trainer.epochs_run += epochs
        outcome = {"dev_cer_before": cer, "dev_cer": trainer.dev_cer, "kept": trainer.dev_cer < cer}
        if outcome["kept"]:
            later = [{**point, "epoch": epochs + point["epoch"]} for point in model.history.curve]
            model.history = replace(model.history, curve=[*history.curve, *later])
        else:
            logger.info("The dev CER is no lower, so this round is undone.")
            model.load_state_dict(load_model(folder / "teacher").state_dict())
            model.history, trainer.has_learned = history, True
        return outcome

    def _arguments(self, folder: Path, number: int) -> IsoglossTrainingArguments:
        args = self._first_args.copy()
        args.output_dir, args.head_share, args.earlier_epochs = str(folder), 0.0, self._trainer.epochs_run
        args.learning_rate *= _RATE_SHARE
        args.data_seed = args.seed + number
        if math.isinf(self._deadline):
            args.max_steps = self._first_steps
        else:
            seconds = self._seconds_left() / (_ROUNDS - number + 1)
            args.max_minutes = max(seconds, _SHORTEST_ROUND_SECONDS) / 60
        return args

    def _as_corpus(self, labels: Sequence[Label]) -> Dataset:
        rows = self._sound.rows.select([label.piece.row for label in labels])
        rows = rows.select_columns([name for name in ("audio", "channel", "origin") if name in rows.column_names])
        columns = {
            "start": [label.piece.start for label in labels],
            "end": [label.piece.end for label in labels],
            "duration": [label.piece.seconds for label in labels],
            "text": [label.text for label in labels],
        }
        for name, values in columns.items():
            rows = rows.add_column(name, values)
        return rows


def _minutes(labels: Sequence[Label]) -> float:
    return round(sum(label.piece.seconds for label in labels) / 60, 1)
