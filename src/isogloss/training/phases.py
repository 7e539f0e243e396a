"""The phases of a run: the head alone on cached features, if the run starts so, and then whatever else trains."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from transformers import TrainerState

from isogloss.errors import IsoglossError
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.checkpoints import last_checkpoint

_HEAD_FOLDER = "head"
_LATER_RATE = 0.1  # of the first phase's, for a head that has already learned
_TUNED_SAVES = 0.2  # Scoring a tuned encoder is slow, so it happens half as often.
_HEAD_TIME_SHARE = 0.75  # the most of a time limit that the first phase may take


@dataclass(frozen=True)
class Phase:
    """A stretch of training with an optimiser and a learning-rate schedule of its own.

    Attributes:
        args: Its length, rates and folder.
        tune: What trains, as in `IsoglossConfig`.
        time_share: The share of the remaining time that it may take, under a time limit.
    """

    args: IsoglossTrainingArguments
    tune: str
    time_share: float = 1.0


def head_length(length: float, head_share: float) -> int:
    """How many of a run's epochs or steps train the head alone."""
    return max(0, min(round(head_share * length), int(length) - 1))


def split_into_phases(args: IsoglossTrainingArguments, tune: str) -> list[Phase]:
    """The phases of a run with these arguments, each with a copy of them."""
    last = args.copy()
    if (
        tune != "head"
        and "save_steps" in args.unset
        and args.eval_steps in (None, args.save_steps)
        and args.save_steps < 1
    ):
        last.save_steps = last.eval_steps = _TUNED_SAVES
    unit = "max_steps" if args.max_steps > 0 else "num_train_epochs"
    length = getattr(args, unit)
    alone = 0 if tune == "head" else head_length(length, args.head_share)
    if not alone:
        return [Phase(last, tune)]
    first = args.copy()
    first.output_dir = str(Path(args.output_dir, _HEAD_FOLDER))
    setattr(first, unit, alone)
    setattr(last, unit, length - alone)
    last.learning_rate *= _LATER_RATE
    return [Phase(first, "head", _HEAD_TIME_SHARE), Phase(last, tune)]


def checkpoint_to_resume(folder: str | Path, request: str | bool | None) -> Path | None:
    """The checkpoint that `request` names. `True` is the latest of the run in `folder`."""
    if request is not True:
        return Path(request) if request else None
    checkpoint = latest_checkpoint(folder)
    if checkpoint is None:
        raise IsoglossError(f"There is no whole checkpoint to resume in {folder}.")
    return checkpoint


def phase_of(checkpoint: Path | None, phases: list[Phase]) -> int:
    """The place among `phases` at which a run starts, or goes on from `checkpoint`."""
    return 0 if checkpoint is None or checkpoint.parent.name == _HEAD_FOLDER else len(phases) - 1


def latest_checkpoint(folder: str | Path) -> Path | None:
    """The latest whole checkpoint of the run in `folder`, in either phase."""
    return last_checkpoint(folder) or last_checkpoint(Path(folder, _HEAD_FOLDER))


def learning_curve(states: list[TrainerState]) -> list[dict[str, float]]:
    """The `epoch`, the training `loss` and the dev `cer` at each report, from the states that the phases ended in."""
    curve: list[dict[str, float]] = []
    earlier_epochs = 0.0
    for state in states:
        points: defaultdict[int, dict[str, float]] = defaultdict(dict)
        for entry in state.log_history:
            found = {name.removeprefix("eval_"): entry[name] for name in ("loss", "eval_cer") if name in entry}
            if found:
                points[entry["step"]] |= {"epoch": earlier_epochs + entry.get("epoch", 0), **found}
        curve += points.values()
        earlier_epochs += state.epoch or 0
    return curve
