"""`TrainingArguments` with defaults that suit a small corpus."""

import copy
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import TrainingArguments
from transformers.trainer_utils import IntervalStrategy, SaveStrategy

from isogloss.devices import choose_device, fast_precision
from isogloss.errors import IsoglossError
from isogloss.training.rows import MAX_UTTERANCE_SECONDS

ENCODER_LEARNING_RATES = {"adapters": 5e-4, "lora": 5e-4, "full": 5e-5}

_UNSET: Any = None
# The trainer may put something else in place of these defaults, but never in place of a value that was given.
_DEFAULTS: dict[str, Any] = {
    "eval_strategy": "no",
    "learning_rate": 3e-3,
    "load_best_model_at_end": False,
    "noise_warmup_epochs": 30.0,
    "per_device_train_batch_size": 8,
    "save_steps": 0.1,
    "weight_decay": 0.2,
}
_POSITIVE = (
    "averaged_checkpoints",
    "batch_seconds",
    "batch_utterances",
    "donor_weight",
    "max_minutes",
    "max_utterance_seconds",
    "patience",
    "replay_weight",
)
_UNSUPPORTED = ("auto_find_batch_size", "dataloader_drop_last", "label_smoothing_factor", "neftune_noise_alpha")


@dataclass
class IsoglossTrainingArguments(TrainingArguments):
    """Arguments for `IsoglossTrainer`. Mixed precision is on where the hardware is faster with it.

    Args:
        batch_seconds: The audio in a batch, padding included.
        batch_utterances: A fixed number of utterances in a batch, in place of `batch_seconds`.
            `per_device_train_batch_size` means the same.
        donor_weight: With several languages: the donors' batches in an epoch, for each of the target's. An epoch has
            every target row, and no donor row twice.
        donor_fade: The share of the donors' batches that has gone over to the target by the end of the run.
        speeds: Each epoch hears each utterance at one of these speeds. Each speed is encoded and cached once.
        int8_cache: Multiply by the encoder's frozen weights in 8-bit integers, for the cache and in each step.
            The saved weights and the dev scores stay exact.
        learning_rate: For the layer mix, the context layers and the CTC head. The default is 3e-3 for a new model,
            and lower for one that is continued.
        head_share: The share of the run, at its start, in which only the head trains.
        forget: Let a model that is continued forget: nothing is replayed, its weights may move freely, and its n-gram
            model is replaced.
        replay_weight: The batches of a continued model's earlier speech in an epoch, for each batch of the new.
        greedy: Give the model nothing that is learned from the text alone: no speller, n-gram model or other search.
        speller_steps: The most steps that the speller trains for, after the head. With 0, the model gets none. By
            default they follow the run's length.
        encoder_learning_rate: For whatever trains inside the encoder. By default it follows the model's `tune`.
        noise_warmup_epochs: Dropout and masks grow from nothing to the model's settings over this many epochs. They
            guard against learning the corpus by heart, and before that is possible they only slow learning down. The
            default is 30, or 0 for a model that already recognises the speech.
        earlier_epochs: Those that the model has had before this run. They count towards that growth.
        max_minutes: A limit on `train`, encoding included. If the steps do not fit, the learning-rate schedule is
            hurried so that it still ends in time. Such a run is not reproducible.
        max_utterance_seconds: Longer rows are named and left out.
        patience: Stop when this many dev scores in a row have not been the best.
        averaged_checkpoints: End with the average of this many of the best checkpoints' weights.
        save_frozen_weights: With `False`, checkpoints hold only what trains. They are small, and serve only to resume.
    """

    batch_seconds: float = 24.0
    batch_utterances: int | None = None
    donor_weight: float = 1.0
    donor_fade: float = 0.0
    speeds: list[float] = field(default_factory=lambda: [0.9, 1.0, 1.1])
    int8_cache: bool = False
    encoder_learning_rate: float | None = None
    head_share: float = 0.0
    forget: bool = False
    replay_weight: float = 2.0
    greedy: bool = False
    speller_steps: int | None = None
    noise_warmup_epochs: float = _UNSET
    earlier_epochs: float = 0.0
    max_minutes: float | None = None
    max_utterance_seconds: float = MAX_UTTERANCE_SECONDS
    patience: int | None = None
    averaged_checkpoints: int = 1
    save_frozen_weights: bool = True

    learning_rate: float = _UNSET
    weight_decay: float = _UNSET
    per_device_train_batch_size: int = _UNSET
    eval_strategy: Any = _UNSET
    load_best_model_at_end: bool = _UNSET
    adam_beta2: float = 0.98
    num_train_epochs: float = 40
    warmup_steps: float = 0.08
    logging_steps: float = 0.1
    save_steps: float = _UNSET
    save_total_limit: int | None = 2
    bf16: bool | None = None
    dataloader_pin_memory: bool = False
    ddp_find_unused_parameters: bool | None = False

    def __post_init__(self) -> None:
        self._fill_unset()
        self._refuse_mistakes()
        device = "cpu" if self.use_cpu else choose_device().type
        self.use_cpu: bool = device == "cpu"
        if self.bf16 is None:
            precision = fast_precision(device)
            self.bf16 = precision == torch.bfloat16 and not self.fp16
            self.fp16: bool = self.fp16 or precision == torch.float16
        if self.greater_is_better is None and (self.metric_for_best_model or "").endswith(("cer", "wer", "accuracy")):
            self.greater_is_better: bool | None = (self.metric_for_best_model or "").endswith("accuracy")
        if self.patience:
            self.restore_callback_states_from_checkpoint = True
        super().__post_init__()

    @property
    def precision(self) -> torch.dtype:
        """The type that matrix products are computed in."""
        return torch.bfloat16 if self.bf16 else torch.float16 if self.fp16 else torch.float32

    @property
    def n_gpu(self) -> int:
        """At most one. `DataParallel` cannot share the cache, so several GPUs need several processes."""
        return min(1, super().n_gpu)

    def copy(self) -> IsoglossTrainingArguments:
        """The same arguments, to be changed apart from these."""
        return copy.copy(self)

    def schedule_scoring(self) -> None:
        """Where nothing else was chosen: score the dev set at every save, and end with the lowest CER."""
        saves = self.save_strategy in (SaveStrategy.STEPS, SaveStrategy.EPOCH)
        if "eval_strategy" in self.unset:
            self.eval_strategy = IntervalStrategy(self.save_strategy.value if saves else "steps")
            self.eval_steps: float | None = self.eval_steps or self.save_steps
        scores = self.eval_strategy != IntervalStrategy.NO
        if scores and self.save_strategy == SaveStrategy.STEPS and "save_steps" in self.unset:
            self.save_strategy: SaveStrategy = SaveStrategy(self.eval_strategy.value)
            self.save_steps = self.eval_steps or self.save_steps
        if "load_best_model_at_end" in self.unset:
            self.load_best_model_at_end = scores
        if self.metric_for_best_model is None:
            self.metric_for_best_model: str | None = "cer"
            self.greater_is_better = False

    def _fill_unset(self) -> None:
        if self.per_device_train_batch_size is not _UNSET and self.batch_utterances is None:
            self.batch_utterances = self.per_device_train_batch_size
        self.unset = [name for name in _DEFAULTS if getattr(self, name) is _UNSET]
        for name in self.unset:
            setattr(self, name, _DEFAULTS[name])

    def _refuse_mistakes(self) -> None:
        if not self.speeds or not all(0.5 <= speed <= 2 for speed in self.speeds):
            raise IsoglossError(f"speeds must be numbers from 0.5 to 2, not {self.speeds}.")
        for name in _POSITIVE:
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise IsoglossError(f"{name} must be more than 0, not {getattr(self, name)}.")
        if (self.speller_steps or 0) < 0:
            raise IsoglossError(f"speller_steps must be 0 or more, not {self.speller_steps}.")
        if not 0 <= self.donor_fade <= 1:
            raise IsoglossError(f"donor_fade must be from 0 to 1, not {self.donor_fade}.")
        if not 0 <= self.head_share < 1:
            raise IsoglossError(f"head_share must be from 0 to under 1, not {self.head_share}.")
        unsupported = [name for name in _UNSUPPORTED if getattr(self, name)]
        if self.train_sampling_strategy not in ("random", "group_by_length"):
            unsupported.append("train_sampling_strategy")
        if unsupported:
            raise IsoglossError(
                f"IsoglossTrainer makes its own batches and loss, so it cannot honour {', '.join(unsupported)}. "
                "Leave that out, or use a plain Trainer."
            )


def default_learning_rate(continued: bool, tune: str) -> float:
    """The peak rate outside the encoder. Weights that have already learned get a lower one."""
    if not continued:
        return _DEFAULTS["learning_rate"]
    return 3e-4 if tune == "adapters" else 1e-3
