"""What a user asks of a training run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import xxhash

from isogloss.corpus.loading import Source
from isogloss.errors import IsoglossError
from isogloss.processing.normalizer import Case

LENGTHS = ("epochs", "max_steps", "max_minutes")
SETTLED_BY_A_MODEL = ("encoder", "layers")
_POSITIVE = (*LENGTHS, "layers", "tuned_layers", "target_minutes", "donor_minutes", "equal_utterances")
SPELLING = ("case", "units", "markers", "punctuation")
FUSION_SETTINGS = {"num_adapters", "fusion", "freeze_adapters"}
ADAPTER_SETTINGS = {"adapter_layers", "adapter_size", "share_adapter_sites", *FUSION_SETTINGS}
# The trainer's arguments that the plan chooses unless they are given.
PLANNED_ARGUMENTS = ("speeds", "batch_seconds", "learning_rate", "encoder_learning_rate", "int8_cache")
# These say which data is used, and what becomes of the model.
NOT_OF_THE_METHOD = (
    *("corpora", "dev", "text", "untranscribed", "withheld"),
    *("output", "resume", "overwrite", "push_to_hub", "public", "include_lm"),
)
# A resumed run may differ in these. Its data is compared by content.
_NOT_DECIDING = (*NOT_OF_THE_METHOD, "greedy", "device", "keep_unlearned", "shortest_minutes")

type Tune = Literal["head", "adapters", "lora", "full"]


@dataclass(frozen=True)
class TrainingRequest:
    """The options of `isogloss train`, under the same names. Whatever is unset, the plan chooses.

    The last ones have no option, and are for Python, recipes and studies.

    Attributes:
        target_minutes: Train on a random part of the target's speech, drawn by the seed.
        equal_utterances: Cut every language to this many rows, or to the smallest language's.
        withheld: Test corpora, whose audio is taken out of the untranscribed recordings.
        shortest_minutes: The least that a continued model's default time limit can be. Only Python can set it.
        config: Fields of the model's config, for a new model.
        speeds, batch_seconds, learning_rate, encoder_learning_rate, int8_cache: As in `IsoglossTrainingArguments`.
        arguments: Any fields of `IsoglossTrainingArguments`.
    """

    corpora: Sequence[Source]
    output: Path
    dev: Source | Sequence[Source] | None = None
    recipe: str | None = None
    text: tuple[str, ...] = ()
    untranscribed: tuple[str, ...] = ()
    model: Literal["ctc", "joint"] | None = None
    encoder: str | None = None
    init: str | None = None
    layers: int | Literal["all"] | None = None
    tune: Tune | None = None
    tuned_layers: int | None = None
    head_share: float | None = None
    fuse: tuple[str, ...] = ()
    context_from: str | Literal[False] | None = None
    conditioning: Literal["none", "tag", "bias"] | None = None
    donor_weight: float | None = None
    donor_minutes: float | None = None
    epochs: int | None = None
    max_steps: int | None = None
    max_minutes: float | None = None
    seed: int = 0
    units: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    case: Case | None = None
    tier: Sequence[str] | None = None
    channel: int | None = None
    exclude_overlaps: bool = False
    greedy: bool = False
    resume: bool = False
    overwrite: bool = False
    push_to_hub: str | None = None
    public: bool = False
    include_lm: bool = False
    target_lang: str | None = None
    punctuation: str = ""
    forget: bool = False
    keep_unlearned: bool = False
    keep_donors: bool = False
    device: Literal["cpu", "cuda", "mps"] | None = None
    target_minutes: float | None = None
    equal_utterances: int | None = None
    withheld: tuple[str, ...] = ()
    shortest_minutes: float = 1.8
    config: Mapping[str, Any] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    speeds: tuple[float, ...] | None = None
    batch_seconds: float | None = None
    learning_rate: float | None = None
    encoder_learning_rate: float | None = None
    int8_cache: bool | None = None

    def __post_init__(self) -> None:
        self._lift_arguments()
        lengths = [name for name in LENGTHS if getattr(self, name) is not None]
        if len(lengths) > 1:
            raise IsoglossError(f"{' and '.join(map(_flag, lengths))} each set the length of the run. Give one.")
        for name in _POSITIVE:
            value = getattr(self, name)
            if value not in (None, "all") and not 0 < value < math.inf:
                raise IsoglossError(f"{_flag(name)} must be more than 0, not {value}.")
        if self.donor_weight is not None and not self.donor_weight > 0:
            raise IsoglossError(f"--donor-weight must be more than 0, not {self.donor_weight}.")
        if self.head_share is not None and not 0 <= self.head_share < 1:
            raise IsoglossError(f"--head-share must be from 0 to under 1, not {self.head_share}.")
        self._refuse_clashes("init", *SETTLED_BY_A_MODEL, "model", "case", "fuse", "context_from", "config")
        self._refuse_clashes("fuse", *SETTLED_BY_A_MODEL, "tuned_layers")
        self._refuse_clashes("context_from", *SETTLED_BY_A_MODEL)
        if not 0 <= self.seed < 2**32:
            raise IsoglossError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if (self.public or self.include_lm) and not self.push_to_hub:
            raise IsoglossError("--public and --include-lm need --push-to-hub.")
        if self.text and self.greedy:
            raise IsoglossError("--text goes into the n-gram model, which --greedy leaves out. Give one of the two.")
        if (self.target_lang or self.forget) and not self.init:
            raise IsoglossError("--target-lang and --forget need --init.")

    def _lift_arguments(self) -> None:
        """Move each of `arguments` that has a field of its own into that field, so that it is in one place."""
        arguments = dict(self.arguments)
        for name in (*PLANNED_ARGUMENTS, "donor_weight", "head_share"):
            value = arguments.pop(name, None)
            if value is not None and getattr(self, name) is None:
                object.__setattr__(self, name, tuple(value) if name == "speeds" else value)
        object.__setattr__(self, "arguments", arguments)

    @property
    def spelling(self) -> dict[str, Any]:
        """What the user has said about the corpus's spelling, as keywords."""
        return {name: getattr(self, name) for name in SPELLING}

    @property
    def is_counted(self) -> bool:
        """Whether the run's length is a count, in which case no clock may affect it."""
        return self.max_minutes is None and (self.epochs is not None or self.max_steps is not None)

    def _refuse_clashes(self, model: str, *settled: str) -> None:
        for name in settled:
            if getattr(self, model) and getattr(self, name):
                raise IsoglossError(
                    f"The model given to {_flag(model)} settles {_flag(name)}. Give only one of the two."
                )

    def inputs(self) -> list[Path]:
        """The files and folders that the run reads."""
        from isogloss.corpus import split_language

        dev = self.dev if isinstance(self.dev, list | tuple) else [self.dev]
        data = [*self.corpora, *dev, *self.text, *self.untranscribed]
        sources = [*data, self.encoder, self.init, *self.fuse, self.context_from]
        paths = [Path(split_language(str(source))[1]) for source in sources if isinstance(source, str | Path)]
        return [path for path in paths if path.exists()]

    def settings(self) -> dict[str, Any]:
        """The options that a resumed run must repeat, hashed because some are paths."""
        names = [field.name for field in fields(self) if field.name not in _NOT_DECIDING]
        return {_flag(name): xxhash.xxh3_64_hexdigest(repr(getattr(self, name)).encode()) for name in names}


def _flag(name: str) -> str:
    return "a recipe's config" if name == "config" else "--" + name.replace("_", "-")
