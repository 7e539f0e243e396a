"""How a model is loaded and saved: whole, or as an adapter without its backbone."""

import copy
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers import initialization as init

from isogloss.configuration.checkpoints import hub_options_of, read_config
from isogloss.configuration.config import IsoglossConfig
from isogloss.configuration.overrides import override
from isogloss.errors import IsoglossError
from isogloss.hub import BACKBONE_FILE
from isogloss.modeling import backbone, stock
from isogloss.modeling.adapters import LayerAdapters, adapter_key, attach, attached, new_adapters
from isogloss.modeling.loading import Name, Report, load_checked, refuse_leftovers
from isogloss.processing.history import History
from isogloss.processing.processor import IsoglossProcessor
from isogloss.saving import destination, write_json

# The keywords of `from_pretrained` that say how to load, apart from the Hub's. Any other one changes the config.
_PLACEMENT = ("dtype", "device_map")
_HINTS = ("trust_remote_code", "use_safetensors", "weights_only", "low_cpu_mem_usage", "disable_mmap", "tqdm_class")
_OF_THE_CALLER = ("_from_auto", "_from_pipeline", "_commit_hash", "name_or_path", "proxies", "adapter_kwargs")
_FOR_WHOLE_MODELS = ("max_memory", "offload_folder", "offload_buffers", "quantization_config", "variant", "use_kernels")
_LOADING = (*_PLACEMENT, *_HINTS, *_OF_THE_CALLER, *_FOR_WHOLE_MODELS, "ignore_mismatched_sizes")


def load(
    cls: type[PreTrainedModel], load_whole: Callable[..., Any], name: Name, keywords: dict[str, Any]
) -> tuple[PreTrainedModel, Report]:
    """What `cls.from_pretrained` does. `load_whole` is Transformers' own."""
    hub_options = hub_options_of(keywords)
    keywords = {key: value for key, value in keywords.items() if key not in hub_options}
    if "torch_dtype" in keywords:
        keywords.setdefault("dtype", keywords.pop("torch_dtype"))
    options = {key: keywords.pop(key) for key in _LOADING if key in keywords}
    given_backbone, language = keywords.pop("backbone", None), keywords.pop("target_lang", None)
    checkpointing = keywords.pop("gradient_checkpointing", False)

    found = read_config(name, **hub_options)
    is_stock = not isinstance(found, IsoglossConfig)
    if is_stock and cls.loads_stock:
        saved = stock.describe_stock(name, found, language, **hub_options)
        language = saved.languages[0] if saved.languages else None
    else:
        _check_kind(cls, name, found, language)
        saved = found
    config = _wanted_config(saved, keywords, hub_options)
    if not options.get("ignore_mismatched_sizes"):
        _refuse_another_alphabet(name, saved, config)
    if config.vocab_size != saved.vocab_size:
        config.speller_layers = 0
    # The weights are read as they were saved. What trains is chosen afterwards.
    tuning = config.tune, config.tuned_layers
    config.tune, config.tuned_layers = saved.tune, saved.tuned_layers

    if is_stock:
        model, report = stock.load_stock(cls, name, config, language, hub_options, **options)
    elif saved.backbone_saved:
        model, report = _load_whole(load_whole, name, config=config, **hub_options, **options)
    else:
        model, report = _load_adapter(cls, name, config, given_backbone, hub_options, options)
    if not is_stock:
        model.history = History.load(name, **hub_options)
    if tuning != (saved.tune, saved.tuned_layers):
        model.set_tuning(*tuning)
    if checkpointing:
        model.activation_checkpointing_enable()
    return model, report


def _check_kind(cls: type[PreTrainedModel], name: Name, config: PreTrainedConfig, language: str | None) -> None:
    if not isinstance(config, IsoglossConfig):
        raise IsoglossError(f"{name} is a stock checkpoint. Load it with IsoglossForCTC, or with from_encoder.")
    if config.model_type != cls.config_class.model_type:
        raise IsoglossError(f"{name} is not an {cls.__name__}. Load it with AutoModelForCTC.")
    if language is not None and [language] != config.languages:
        raise IsoglossError(
            f"{name} has one head, so target_lang cannot choose {language}. To hold it to one of its own languages, "
            "pass language= when you call it."
        )


def _wanted_config(saved: IsoglossConfig, keywords: dict[str, Any], hub_options: dict[str, Any]) -> IsoglossConfig:
    """The saved config, or the one that is given, as the other keywords change it."""
    given = keywords.pop("config", None) or saved
    if not isinstance(given, PreTrainedConfig):
        given = read_config(given, **hub_options)
    config = copy.deepcopy(given if isinstance(given, IsoglossConfig) else saved)
    if not isinstance(given, IsoglossConfig):
        config.encoder_config = copy.deepcopy(given)
    override(config, keywords)
    return config


def _refuse_another_alphabet(name: Name, saved: IsoglossConfig, wanted: IsoglossConfig) -> None:
    for key in ("vocab_size", "pad_token_id"):
        if getattr(wanted, key) != getattr(saved, key):
            raise IsoglossError(
                f"{name} has {key}={getattr(saved, key)}, not {getattr(wanted, key)}. To add letters, load it as it is "
                "and call model.adapt_to(processor.extended(corpus)). ignore_mismatched_sizes=True starts a new head."
            )


def _load_whole(load: Callable[..., Any], name: Name, **options: Any) -> tuple[PreTrainedModel, Report]:
    model, report = load_checked(load, name, **options)
    refuse_leftovers(filter(model.reads, report["unexpected_keys"]), name)
    model.freeze()
    if model.config.backbone_checksum is None:
        backbone.note_changes(model)
    backbone.note_folder(model, name)
    return model, report


def _load_adapter(
    cls: type[PreTrainedModel],
    name: Name,
    config: IsoglossConfig,
    given_backbone: Name | None,
    hub_options: dict[str, Any],
    options: dict[str, Any],
) -> tuple[PreTrainedModel, Report]:
    for key in _FOR_WHOLE_MODELS:
        if options.get(key):
            raise IsoglossError(f"An adapter cannot be loaded with {key}. First save it with with_backbone=True.")
    weights = backbone.read_own_weights(name, **hub_options)
    model = backbone.model_over_backbone_of(cls, name, config, given_backbone, **hub_options)
    if options.get("ignore_mismatched_sizes"):
        fresh = {key: value for key, value in model.state_dict().items() if not key.startswith("encoder.")}
        weights |= {key: value for key, value in fresh.items() if key in weights and weights[key].shape != value.shape}
    _fill(model, attached(model.encoder.layers), weights, name)
    model.name_or_path = os.fspath(name)
    device, dtype = options.get("device_map"), options.get("dtype") or "auto"
    if isinstance(device, dict):
        device = next(iter(device.values()))
    if device == "auto":
        device = torch.accelerator.current_accelerator(check_available=True)
    if isinstance(dtype, str):
        dtype = None if dtype == "auto" else getattr(torch, dtype)
    report: Report = {"missing_keys": [], "unexpected_keys": [], "mismatched_keys": [], "error_msgs": []}
    return model.to(device=device, dtype=dtype), report


def _head_of(model: PreTrainedModel) -> dict[str, nn.Module]:
    return {name: module for name, module in model.named_children() if name != "encoder"}


def _fill(
    model: PreTrainedModel, adapters: Mapping[int, LayerAdapters], weights: Mapping[str, torch.Tensor], name: Name
) -> None:
    """Put the saved `weights` into the model's head and into `adapters`."""
    modules = _head_of(model) | {adapter_key(model.encoder, index): module for index, module in adapters.items()}
    backbone.load_into(modules, weights, name)
    prefixes = tuple(f"{key}." for key in modules)
    refuse_leftovers((key for key in weights if model.reads(key) and not key.startswith(prefixes)), name)


def swap_adapter(model: PreTrainedModel, name: Name, **hub_options: Any) -> IsoglossProcessor:
    """What `model.swap_adapter` does."""
    config = backbone.read_own_config(name, **hub_options)
    if config.model_type != model.config.model_type:
        raise IsoglossError(f"{name} is not an adapter for an {type(model).__name__}. Load it as a model.")
    if model.config.tunes_backbone:
        backbone.note_changes(model)
    backbone.require_same_backbone(name, config, "the loaded model", model.config)
    processor = IsoglossProcessor.from_own_files(name, config, **hub_options)
    processor.check_fits(config)
    history, weights = History.load(name, **hub_options), backbone.read_own_weights(name, **hub_options)
    device, dtype, earlier_head = model.device, model.dtype, _head_of(model)
    try:
        with init.no_init_weights():
            model.build_head(config)
            adapters = new_adapters(config)
        _fill(model, adapters, weights, name)
    except BaseException:
        for attribute in _head_of(model) | earlier_head:
            setattr(model, attribute, earlier_head.get(attribute))
        raise
    for module in _head_of(model).values():
        module.to(device, dtype).eval()
    attach(model.encoder.layers, adapters, config)
    # The config is changed in place, since pipelines and wrappers hold on to it.
    settings = config.settings().items()
    model.config.update({key: value for key, value in settings if not key.startswith(("encoder_config", "backbone_"))})
    model.name_or_path, model.history = os.fspath(name), history
    model.freeze()
    if model.training:
        model.train()
    return processor


def prepare_saving(model: PreTrainedModel, folder: Path, with_backbone: bool) -> None:
    """Settle in the config whether the backbone is saved, and write the files that go beside the weights."""
    config = model.config
    backbone.note_changes(model)
    config.backbone_saved = with_backbone or not _can_leave_backbone(model, folder)
    if not config.backbone_saved and not config.backbone_name:
        write_json(folder / BACKBONE_FILE, {"folder": str(model.backbone_folder)})
    model.history.save(folder)


def _can_leave_backbone(model: PreTrainedModel, folder: Path) -> bool:
    config, home = model.config, model.backbone_folder
    stays_at_home = home is not None and home.is_dir() and home != destination(folder).resolve()
    # Tuned weights may exist nowhere else, and the folder that they came from may be replaced.
    untouched = not (config.tunes_backbone or config.backbone_tuned) and model.dtype == torch.float32
    return bool(config.adapter_layers) and untouched and (bool(config.backbone_name) or stays_at_home)
