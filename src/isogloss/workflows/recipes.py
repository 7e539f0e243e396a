"""Checked settings from Python's keywords and from YAML: recipes, and the systems of a study."""

import difflib
import os
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_type_hints

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from isogloss.configuration.checkpoints import read_config
from isogloss.configuration.families import depth_of
from isogloss.errors import IsoglossError
from isogloss.limits import NESTING, SETTINGS, SETTINGS_FILE
from isogloss.processing.files import read_text
from isogloss.processing.normalizer import read_units
from isogloss.workflows.request import (
    LENGTHS,
    NOT_OF_THE_METHOD,
    PLANNED_ARGUMENTS,
    SETTLED_BY_A_MODEL,
    TrainingRequest,
)

RECIPES = Path(str(files("isogloss.configuration") / "recipes"))
# A recipe says how to train. It cannot choose the data, where files go, or that anything is published.
_NOT_IN_RECIPES = (*NOT_OF_THE_METHOD, "recipe", "device", "shortest_minutes", *PLANNED_ARGUMENTS)
_ARGUMENTS: dict[str, Any] = {
    **dict.fromkeys(("learning_rate", "encoder_learning_rate", "weight_decay", "warmup_steps", "max_grad_norm"), float),
    **dict.fromkeys(("adam_beta1", "adam_beta2", "adam_epsilon", "save_steps"), float),
    **dict.fromkeys(
        ("batch_seconds", "donor_fade", "noise_warmup_epochs", "replay_weight", "max_utterance_seconds"), float
    ),
    **dict.fromkeys(("batch_utterances", "gradient_accumulation_steps", "patience", "averaged_checkpoints"), int),
    **dict.fromkeys(("activation_checkpointing", "int8_cache", "bf16", "fp16"), bool),
    **dict.fromkeys(("lr_scheduler_type", "optim"), str),
    "save_strategy": Literal["steps", "epoch"],
    "metric_for_best_model": Literal["cer", "loss", "language_accuracy", "dialect_accuracy", "decoder_accuracy"],
    "speeds": tuple[float, ...],
}
_SOURCES = ("encoder", "init", "context_from")


def read_yaml(path: Path) -> dict[str, Any]:
    """A file's mapping. This is YAML 1.2, in which `8e-5` is a number and the language code `no` is text."""
    text = read_text(path, SETTINGS_FILE)
    try:
        _check_size(text, path)
        content = YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise IsoglossError(f"{path} is not valid YAML. Correct it: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise IsoglossError(f"{path} must hold settings, as lines of `name: value`.")
    return content


def _check_size(text: str, path: Path) -> None:
    """Aliases of aliases make a few lines into billions of values."""
    count, sizes = 0, {}
    opened: list[tuple[str | None, int]] = []
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, AliasEvent) else 1
        NESTING.check(len(opened), path)
        SETTINGS.check(count, path)


def checked(settings: Any, types: Mapping[str, Any], place: str) -> dict[str, Any]:
    """`settings` as values of their `types`. Names may have hyphens, as options do."""
    if not isinstance(settings, Mapping):
        raise IsoglossError(f"{place} must hold settings, as lines of `name: value`.")
    result = {}
    for key, value in settings.items():
        if (name := str(key).replace("-", "_")) not in types:
            near = difflib.get_close_matches(name, types, 1)
            remedy = f"Did you mean {near[0]}?" if near else f"The settings are: {', '.join(types)}."
            raise IsoglossError(f"{place}: {key} is not a setting. {remedy}")
        try:
            result[name] = TypeAdapter(types[name], config={"arbitrary_types_allowed": True}).validate_python(value)
        except ValidationError as error:
            raise IsoglossError(f"{place}: {key} cannot be {value!r}. {error.errors()[0]['msg']}.") from None
    return result


def make_request(corpora: Any, output: str | os.PathLike[str], options: Mapping[str, Any]) -> TrainingRequest:
    """The request with these options of the `train` command, as a person would write them in Python."""
    options = {name: value for name, value in options.items() if value is not None}
    dev, letters = options.pop("dev", None), options.pop("letters", "")
    for name, value in options.items():
        if name == "units" and isinstance(value, str | os.PathLike):
            options[name] = read_units(Path(value))
        elif name in ("fuse", "markers", "text", "tier", "untranscribed", "withheld"):
            options[name] = list(map(os.fspath, _as_list(value)))
        elif isinstance(value, os.PathLike):
            options[name] = os.fspath(value)
    options["units"] = (*options.get("units", ()), *"".join(letters.split()))
    types = {name: kind for name, kind in get_type_hints(TrainingRequest).items() if name not in ("corpora", "output")}
    return TrainingRequest(_as_list(corpora), Path(output), dev, **checked(options, types, "train"))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def training_settings(
    settings: Any, place: str, folder: Path, extra: Mapping[str, Any] = {}, names: Collection[str] = ()
) -> dict[str, Any]:
    """Checked fields of a `TrainingRequest`, and those of `extra`. Models are found from `folder`, except `names`."""
    types = get_type_hints(TrainingRequest)
    result = checked(
        settings, {name: types[name] for name in types if name not in _NOT_IN_RECIPES} | dict(extra), place
    )
    if "arguments" in result:
        result["arguments"] = checked(result["arguments"], _ARGUMENTS, f"{place}, arguments")
    if "config" in result:
        result["config"] = checked(result["config"], _config_types(), f"{place}, config")

    def locate(name: str) -> str:
        return str(folder / name) if name not in names and (folder / name).exists() else name

    result |= {key: locate(result[key]) for key in _SOURCES if isinstance(result.get(key), str)}
    return result | ({"fuse": tuple(map(locate, result["fuse"]))} if "fuse" in result else {})


def with_recipe(request: TrainingRequest) -> TrainingRequest:
    """`request` with its recipe's settings wherever it has none of its own."""
    if request.recipe is None:
        return request
    blank, recipe = TrainingRequest((), Path()), _read_recipe(request.recipe, Path())
    own = {field.name: getattr(request, field.name) for field in fields(request)}
    given = {name: value for name, value in own.items() if value != getattr(blank, name) and name != "recipe"}
    if request.encoder and isinstance(recipe.get("layers"), int):  # Another encoder may have fewer.
        recipe["layers"] = min(recipe["layers"], depth_of(read_config(request.encoder)))
    return replace(blank, **overlaid(recipe, given))


def _read_recipe(name: str, folder: Path, readers: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A recipe's settings, over those of the recipe that it names in turn."""
    known = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
    path = known.get(name, folder / name)
    if not path.is_file():
        raise IsoglossError(f"There is no recipe {name}. Give a YAML file, or one of: {', '.join(known)}.")
    if path.resolve() in readers:
        raise IsoglossError(f"The recipe {path} builds on itself. Remove its `recipe` line.")
    settings = training_settings(read_yaml(path), str(path), path.parent, {"recipe": str})
    below = settings.pop("recipe", None)
    return overlaid(_read_recipe(below, path.parent, (*readers, path.resolve())) if below else {}, settings)


def overlaid(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of both. Those of `below` that `above` replaces or contradicts go."""
    dropped = list(LENGTHS) if any(above.get(name) for name in LENGTHS) else []
    if any(above.get(name) for name in ("init", "fuse")) or isinstance(above.get("context_from"), str):
        dropped += SETTLED_BY_A_MODEL
    if above.get("fuse"):
        dropped += ["tune", "tuned_layers"]
    nested = {
        name: {**below[name], **above[name]} for name in ("config", "arguments") if name in below and name in above
    }
    return {name: value for name, value in below.items() if name not in dropped} | dict(above) | nested


def _config_types() -> dict[str, Any]:
    from isogloss.configuration.joint import IsoglossJointConfig

    hints = {field.name: field.type for field in fields(IsoglossJointConfig)}
    return {name: hints[name] for name in IsoglossJointConfig.chosen_settings()}
