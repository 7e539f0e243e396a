"""Ending a run with its best weights, or with the average of several of the best."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import TrainerCallback, TrainerControl, TrainerState

from isogloss import processes
from isogloss.errors import IsoglossError
from isogloss.saving import replacing
from isogloss.training.arguments import IsoglossTrainingArguments as Arguments
from isogloss.training.checkpoints import trained_weights


class BestWeights(TrainerCallback):
    """Carries out `load_best_model_at_end` and `averaged_checkpoints`.

    Unlike `Trainer`'s own choice, it covers all weights that were scored, the starting ones too, whether or not they
    were saved as a checkpoint. The ranking is read from the trainer's log, so a resumed run agrees.
    """

    def __init__(self) -> None:
        self._active = False

    def on_train_begin(self, args: Arguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self._active = args.load_best_model_at_end

    def on_step_end(self, args: Arguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        control.should_evaluate |= self._active and state.global_step >= state.max_steps

    def on_evaluate(self, args: Arguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if not self._active:
            return
        # With several dev sets, each is reported by itself.
        scored = {name for entry in state.log_history for name in entry if name.startswith("eval_")}
        if _metric(args) not in scored and "eval_cer" in scored:
            scores = ", ".join(name.removeprefix("eval_") for name in kwargs["metrics"])
            raise IsoglossError(
                f"This model has no {args.metric_for_best_model} to choose its best checkpoint by. It has: {scores}."
            )
        path = _path(args, state.global_step)
        if args.should_save and path in _best(args, state):
            with replacing(path) as partial:
                save_file(trained_weights(kwargs["model"]), partial)
        if args.save_strategy == "no":
            _drop_others(args, state)

    def on_save(self, args: Arguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        """Only now is the checkpoint whole, so that no resumed run can want the weights that are dropped."""
        if self._active:
            _drop_others(args, state)

    def on_train_end(self, args: Arguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if not self._active:
            return
        self._active = False
        processes.wait()
        load_best(kwargs["model"], args, state, args.averaged_checkpoints)


def load_best(model: torch.nn.Module, args: Arguments, state: TrainerState, count: int) -> None:
    """Give `model` the mean of the `count` best weights that `BestWeights` has kept."""
    saved = [load_file(path) for path in _best(args, state)[:count] if path.exists()]
    if saved:
        mean = {name: _mean([weights[name] for weights in saved]) for name in saved[0]}
        model.load_state_dict(mean, strict=False)


def _mean(tensors: list[torch.Tensor]) -> torch.Tensor:
    return torch.stack(tensors).double().mean(0).to(tensors[0])


def _metric(args: Arguments) -> str:
    return f"eval_{(args.metric_for_best_model or '').removeprefix('eval_')}"


def _best(args: Arguments, state: TrainerState) -> list[Path]:
    """A small dev set often gives the same score twice. The later weights have trained more, so they win."""
    metric, sign = _metric(args), 1 if args.greater_is_better else -1
    scores = {entry["step"]: sign * entry[metric] for entry in state.log_history if metric in entry}
    steps = sorted(scores, key=lambda step: (scores[step], step), reverse=True)
    return [_path(args, step) for step in steps[: args.averaged_checkpoints]]


def _drop_others(args: Arguments, state: TrainerState) -> None:
    if args.should_save:
        for path in set(Path(args.output_dir, "best").glob("step-*.safetensors")) - set(_best(args, state)):
            path.unlink()


def _path(args: Arguments, step: int) -> Path:
    return Path(args.output_dir, "best", f"step-{step}.safetensors")
