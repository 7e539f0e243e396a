"""What a checkpoint needs so that a run resumes as the same run."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xxhash
from transformers import PreTrainedConfig

from isogloss.errors import IsoglossError
from isogloss.processing.alphabet import Alphabet
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.batches import Example

# Written last, so a checkpoint that has it is whole.
RUN_FILE = "run.json"

_ARGUMENTS = (
    "batch_seconds",
    "encoder_learning_rate",
    "gradient_accumulation_steps",
    "learning_rate",
    "max_steps",
    "num_train_epochs",
    "seed",
    "speeds",
    "warmup_steps",
    "weight_decay",
    "world_size",
)


def describe_run(
    train: Sequence[Example],
    dev: Sequence[Example],
    alphabet: Alphabet,
    config: PreTrainedConfig,
    args: IsoglossTrainingArguments,
) -> dict[str, Any]:
    """The data, as hashes that ignore the order of rows, and the settings that decide a run."""
    model = {name: getattr(config, name) for name in type(config).__annotations__ if name in vars(config)}
    model["encoder_config"] = [config.encoder.model_type, config.num_layers]
    data = {"training data": _digest(train), "dev data": _digest(dev), "alphabet": _hash(alphabet.symbols)}
    return data | model | {name: getattr(args, name) for name in _ARGUMENTS}


def refuse_changes(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Raise an error that names whatever differs between two descriptions of a run."""
    now = json.loads(json.dumps(now))
    if changed := [name for name in now if earlier.get(name) != now[name]]:
        raise IsoglossError(
            f"Cannot resume, because the run was started with different {', '.join(changed)}. "
            "Restore that, or start a new run."
        )


def last_checkpoint(folder: str | Path) -> Path | None:
    """The latest whole checkpoint in `folder`."""
    whole = [path.parent for path in Path(folder).glob(f"checkpoint-*/{RUN_FILE}")]
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def seal(checkpoint: Path, run: Mapping[str, Any]) -> None:
    """Take the local path out of the trainer's state, then mark the checkpoint as whole."""
    state_file = checkpoint / "trainer_state.json"
    state = json.loads(state_file.read_text(encoding="utf-8")) | {"best_model_checkpoint": None}
    state_file.write_text(json.dumps(state, indent=2), encoding="utf-8")
    partial = checkpoint / f"{RUN_FILE}.partial"
    partial.write_text(json.dumps(run, indent=2), encoding="utf-8")
    partial.replace(checkpoint / RUN_FILE)


def _digest(examples: Sequence[Example]) -> str:
    return _hash(sorted((example.takes[0].fingerprint, example.text) for example in examples))


def _hash(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value).encode())
