"""What a user asks of a training run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from isogloss.errors import IsoglossError

if TYPE_CHECKING:
    from isogloss.corpus.loading import Source
    from isogloss.processing.normalizer import Case

_DECIDING = (
    "encoder",
    "init",
    "layers",
    "tune",
    "epochs",
    "max_steps",
    "max_minutes",
    "seed",
    "units",
    "markers",
    "case",
)


@dataclass(frozen=True)
class TrainingRequest:
    """The options of `isogloss train`, under the same names. Whatever is unset, the plan chooses."""

    corpora: Sequence[Source]
    output: Path
    dev: Source | None = None
    encoder: str | None = None
    init: str | None = None
    layers: int | None = None
    tune: str | None = None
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

    def __post_init__(self) -> None:
        lengths = [name for name in ("epochs", "max_steps", "max_minutes") if getattr(self, name) is not None]
        if len(lengths) > 1:
            raise IsoglossError(f"{' and '.join(map(_flag, lengths))} each set the length of the run. Give one.")
        for name in (*lengths, "layers"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < math.inf:
                raise IsoglossError(f"{_flag(name)} must be more than 0, not {getattr(self, name)}.")
        for name in ("encoder", "layers", "case"):
            if self.init is not None and getattr(self, name) is not None:
                raise IsoglossError(f"The model given to --init settles {_flag(name)}. Give only one of the two.")
        if not 0 <= self.seed < 2**32:
            raise IsoglossError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if self.public and not self.push_to_hub:
            raise IsoglossError("--public needs --push-to-hub.")

    def inputs(self) -> list[Path]:
        """The files and folders that the run reads."""
        sources = [*self.corpora, self.dev, self.encoder, self.init]
        return [Path(source) for source in sources if isinstance(source, str | Path) and Path(source).exists()]

    def settings(self) -> dict[str, Any]:
        """The options that a resumed run must repeat, hashed because some are paths."""
        return {_flag(name): xxhash.xxh3_64_hexdigest(repr(getattr(self, name)).encode()) for name in _DECIDING}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
