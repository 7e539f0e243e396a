"""Keeping what a model has learned while it learns more, and telling whether it got better."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState

from isogloss.evaluation.metrics import count_errors, error_rate
from isogloss.evaluation.significance import LEVEL, compare_runs
from isogloss.modeling.base import IsoglossModel
from isogloss.training.arguments import IsoglossTrainingArguments as Arguments
from isogloss.training.checkpoints import saved_run

logger = logging.getLogger(__name__)

# With a pull of P, Adam can move no weight further than about 1 / P. This is P when the speech that is lost is as long
# as the speech at hand.
_PULL = 30.0
_MOST_PULL = 200.0
_MOST_LOSS = 0.1  # relative
_ENOUGH_UTTERANCES = 30  # Fewer cannot show a change of a tenth of the errors.


def is_continued(model: IsoglossModel, checkpoint: Path | None) -> bool:
    """Whether the head was loaded or has been trained, rather than newly made. A resumed run is as it was at first."""
    if checkpoint is not None:
        return bool(saved_run(checkpoint).get("continued"))
    return bool(model.name_or_path or model.history.curve)


class StayNear(TrainerCallback):
    """Pulls the weights back towards those that the run started from, in place of speech that cannot be replayed."""

    def __init__(self) -> None:
        self._start: dict[str, torch.Tensor] = {}
        self._pull = 0.0

    def hold(self, model: IsoglossModel, lost_seconds: float, seconds: float) -> None:
        """Stay near the weights as they are now: the nearer, the more speech is lost for each second at hand."""
        self._pull = min(_MOST_PULL, _PULL * lost_seconds / seconds)
        trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad and self._pull}
        # LoRA's first matrix starts at random. Holding its second at zero is what holds the layer.
        self._start = {name: weight.detach().clone() for name, weight in trained.items() if "lora_A" not in name}
        for name in self._start.keys() & {"lm_head.weight", "lm_head.bias"}:  # New letters have everything to learn.
            self._start[name] = self._start[name][: model.config.vocab_size - model.added_symbols]

    @torch.no_grad()
    def on_optimizer_step(self, args: Arguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if not self._start:
            return
        rates = {weight: group["lr"] for group in kwargs["optimizer"].param_groups for weight in group["params"]}
        for name, weight in kwargs["model"].named_parameters():
            if name in self._start and weight in rates:
                start = self._start[name]
                weight[: len(start)].lerp_(start, min(1.0, self._pull * rates[weight]))


class Change(NamedTuple):
    """The dev CER of the starting model and of the new one, and whether they differ by more than chance."""

    old: float
    new: float
    is_clear: bool

    @classmethod
    def between(cls, references: Sequence[str], before: Sequence[str], after: Sequence[str]) -> Change:
        """From the two models' transcripts of the dev set."""
        old, new = (count_errors(references, hypotheses)["cer"] for hypotheses in (before, after))
        is_clear = compare_runs(new[None, :, 0], old[None, :, 0], old[:, 1]).bootstrap_p < LEVEL
        return cls(error_rate(*old.sum(0)), error_rate(*new.sum(0)), is_clear)

    @property
    def is_harm(self) -> bool:
        """Whether the new model is clearly worse, or by so much that a small dev set must not excuse it."""
        return self.new > self.old * (1 if self.is_clear else 1 + _MOST_LOSS)


def report_change(references: Sequence[str], before: Sequence[str], after: Sequence[str]) -> None:
    """Say how the dev set's transcripts from the starting model compare with those from the new one."""
    change = Change.between(references, before, after)
    scores = f"Dev CER, greedy: {change.old:.1%} for the starting model, and {change.new:.1%} now."
    if list(before) == list(after):
        verdict = "Training brought no gain."
    elif change.is_clear:
        verdict = "That is more than chance."
    else:
        verdict = "The difference could be chance."
    if len(references) < _ENOUGH_UTTERANCES:
        verdict += f" With {len(references)} utterances, the dev set is too small to tell how other speech will do."
    logger.info(f"{scores} {verdict}")
