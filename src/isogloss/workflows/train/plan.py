"""A request whose unset fields have been filled."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from isogloss.errors import IsoglossError
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.phases import head_length
from isogloss.workflows.request import TrainingRequest, Tune

_TUNINGS = {"head": "frozen", "adapters": "with adapters in {}", "lora": "with LoRA on {}", "full": "training {}"}
# What plan.json holds. None of these is a path or text.
_SAVED = (
    *("layers", "tune", "tuned_layers", "head_share", "context_size"),
    *("speech_minutes", "speeds", "share", "donor_minutes", "donor_weight", "replay_minutes"),
    *("untranscribed_minutes", "self_training_share"),
    *("batch_seconds", "learning_rate", "encoder_learning_rate", "epochs", "max_steps", "max_minutes"),
    *("device", "precision", "int8_cache", "seed"),
)


@dataclass(frozen=True, kw_only=True)
class Plan(TrainingRequest):
    """All the settings of a run: the user's, and the planner's wherever the user gave none.

    Under a time limit, `epochs` is the most that will be run. The fields that a request lacks:

    Attributes:
        encoder_name: The encoder's Hub name, or its type if it came from a folder.
        context_size: The width of the context layers of a new model.
        speech_minutes: The target's training speech.
        share: The share of it that the time allows.
        replay_minutes: The earlier speech of a continued model that is trained on again.
        precision: What the run computes in.
        untranscribed_minutes: The sound that the model is to label itself.
        self_training_share: The share of the time limit that is kept for that.
    """

    layers: int
    tune: Tune
    head_share: float
    speeds: tuple[float, ...]
    donor_minutes: float
    batch_seconds: float
    learning_rate: float
    int8_cache: bool

    encoder_name: str
    context_size: int | None
    speech_minutes: float
    share: float
    replay_minutes: float
    precision: str
    untranscribed_minutes: float = 0.0
    self_training_share: float = 0.0

    def __post_init__(self) -> None:
        """The request has been checked. A plan may hold what a user may not, such as both epochs and minutes."""

    @classmethod
    def filling(cls, request: TrainingRequest, **choices: Any) -> Plan:
        """The plan that has the `choices` wherever `request` has nothing."""
        given = {field.name: getattr(request, field.name) for field in fields(TrainingRequest)}
        return cls(**given | {name: choice for name, choice in choices.items() if given.get(name) is None})

    @classmethod
    def load(cls, request: TrainingRequest, path: Path) -> Plan:
        """The plan that was saved for `request`."""
        saved = json.loads(path.read_bytes())
        saved = {"encoder_name": saved.pop("encoder")} | saved
        given = {field.name: getattr(request, field.name) for field in fields(TrainingRequest)}
        return cls(**given | saved | {"speeds": tuple(saved["speeds"]), "device": request.device or saved["device"]})

    def to_dict(self) -> dict[str, Any]:
        """The plan, ready for JSON."""
        return {"encoder": self.encoder_name} | {name: getattr(self, name) for name in _SAVED}

    @property
    def length(self) -> int:
        """Its epochs, or its steps."""
        return self.epochs or self.max_steps or 0

    @property
    def head_length(self) -> int:
        """Those of them in which only the head trains."""
        return head_length(self.length, self.head_share)

    @property
    def layers_that_train(self) -> int:
        """How many of the encoder's layers gradients go through."""
        return 0 if self.tune == "head" else self.tuned_layers or self.layers

    @property
    def cached_layers(self) -> int:
        """How many are encoded for the cache. While the head trains alone, the tuned ones are too."""
        return self.layers if self.head_length else self.layers - self.layers_that_train

    def training_arguments(self, folder: Path, minutes: float | None) -> IsoglossTrainingArguments:
        """The trainer's arguments, with checkpoints in `folder` and `minutes` for training itself."""
        shared = ("batch_seconds", "learning_rate", "encoder_learning_rate", "head_share", "int8_cache")
        planned: dict[str, Any] = {name: getattr(self, name) for name in (*shared, "forget", "greedy", "seed")} | {
            "speeds": list(self.speeds),
            "num_train_epochs": self.epochs or 1,
            "max_steps": self.max_steps or -1,
            "max_minutes": minutes,
            "use_cpu": self.device == "cpu",
            "save_frozen_weights": False,
        }
        if self.donor_weight:
            planned["donor_weight"] = self.donor_weight
        clashes = sorted(planned.keys() & self.arguments.keys())
        if clashes:
            raise IsoglossError(f"The run itself sets {clashes[0]}, so it cannot be among the arguments. Leave it out.")
        try:
            return IsoglossTrainingArguments(str(folder), **planned, **self.arguments)
        except (TypeError, ValueError) as error:
            raise IsoglossError(f"The training arguments cannot be used: {error}") from error

    def describe(self) -> str:
        """A few lines for the user."""
        speech = f"{self.speech_minutes:g} minutes, at speed {', '.join(map(str, self.speeds))}"
        if self.share < 1:
            speech += f"; the time allows only {self.share:.0%} of it, so raise --max-minutes"
        reach = f"the top {self.tuned_layers} layers" if self.tuned_layers else "all of them"
        batches = f"{self.batch_seconds:g} s of audio, at learning rate {self.learning_rate:g}"
        if self.encoder_learning_rate:
            batches += f", and {self.encoder_learning_rate:g} in the encoder"
        length = f"{self.max_steps} steps" if self.max_steps else f"{self.epochs} epochs"
        if self.head_length:
            length += f", the first {self.head_length} for the head alone"
        if self.max_minutes:
            length = f"up to {length}, within {self.max_minutes:g} minutes for the whole run"
        sound = f"{self.untranscribed_minutes:g} untranscribed minutes, which the model then labels and learns from"
        if self.max_minutes:
            sound += f", in the last {self.self_training_share:.0%} of the time"
        lines = {
            "speech": speech,
            "sound": self.untranscribed and sound,
            "donors": self.donor_weight and f"{self.donor_minutes:g} minutes, at weight {self.donor_weight:g}",
            "replay": self.replay_minutes and f"{self.replay_minutes:g} minutes that the model has learned before",
            "encoder": f"{self.encoder_name}: {self.layers} layers, {_TUNINGS[self.tune].format(reach)}",
            "batches": batches,
            "length": length,
            "hardware": f"{self.device}, {self.precision}{', encoding in int8' * self.int8_cache}",
        }
        return "\n".join(["Plan", *(f"  {name:9} {text}" for name, text in lines.items() if text)])
