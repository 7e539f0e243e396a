"""Starting a new language from the trained parts of others."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from transformers import PreTrainedModel

from isogloss.configuration.config import IsoglossConfig
from isogloss.errors import IsoglossError
from isogloss.modeling import backbone
from isogloss.modeling.adapters import Bottlenecks, adapter_key, attached
from isogloss.modeling.loading import Name
from isogloss.processing.alphabet import Alphabet

_ADAPTER_SHAPE = ("adapter_size", "share_adapter_sites")
CONTEXT_SHAPE = (
    "mix_layers",
    "standardize_layers",
    "mix_by_channel",
    "context_layers",
    "context_size",
    "context_kernel",
)


def fusion_settings(sources: Sequence[Name]) -> dict[str, Any]:
    """The settings of a model that fuses `sources`. Sources that do not fit together are refused."""
    configs = [backbone.read_own_config(source) for source in sources]
    for source, config in zip(sources, configs, strict=True):
        if not config.adapter_layers or config.num_adapters > 1:
            problem = "is a fusion itself. Fuse its sources" if config.adapter_layers else "has no adapters"
            raise IsoglossError(f"{source} {problem}. A source is trained with `isogloss train --tune adapters`.")
        backbone.require_same_backbone(source, config, sources[0], configs[0])
        if _describe(config) != _describe(configs[0]):
            raise IsoglossError(
                f"{source} has {_describe(config)}, but {sources[0]} has {_describe(configs[0])}. "
                "Train the sources with the same adapter settings, such as the defaults."
            )
    names = [(config.languages or [f"source {number}"])[0] for number, config in enumerate(configs, 1)]
    repeated = {name for name, count in Counter(names).items() if count > 1}
    names = [f"{name} {number}" if name in repeated else name for number, name in enumerate(names, 1)]
    shape = {key: getattr(configs[0], key) for key in _ADAPTER_SHAPE}
    layers = max(config.adapter_layers for config in configs)
    return shape | {"adapter_layers": layers, "num_adapters": len(sources), "adapter_sources": names}


def take_adapters(model: PreTrainedModel, sources: Sequence[Name]) -> None:
    """Set the model's adapters to those of `sources`. A model with one adapter gets their average.

    In a layer where a source has none, it gets an untrained one, which changes nothing.
    """
    saved = [backbone.read_own_weights(source) for source in sources]
    adapted = [backbone.read_own_config(source).adapted_layers for source in sources]
    for index, adapters in attached(model.encoder.layers).items():
        prefix = f"{adapter_key(model.encoder, index)}.sites"
        for weights, layers in zip(saved, adapted, strict=True):
            if index + 1 not in layers:
                untrained = Bottlenecks(1, model.config)
                weights |= untrained.state_dict(prefix=f"{prefix}.0.")
        for site, bottlenecks in enumerate(adapters.sites):
            state = bottlenecks.state_dict()
            for name, weight in state.items():
                keys = (f"{prefix}.{site}.{name}", f"{prefix}.0.{name}")  # Shared sites can start unshared ones.
                found = [own.get(keys[0], own.get(keys[1])) for own in saved]
                for source, one in zip(sources, found, strict=True):
                    if one is None or one.shape[1:] != weight.shape[1:]:
                        raise IsoglossError(f"{source} has no {keys[1]} that fits {_describe(model.config)}.")
                stacked = torch.cat([one for one in found if one is not None])
                state[name] = stacked if len(weight) == len(stacked) else stacked.mean(0, keepdim=True)
            bottlenecks.load_state_dict(state)


@torch.no_grad()
def take_context(model: PreTrainedModel, alphabet: Alphabet, source: Name, source_alphabet: Alphabet) -> None:
    """Set the model's layer mix and context layers to those of `source`, and so its head's rows for shared letters."""
    saved = backbone.read_own_weights(source)
    modules = {name: getattr(model, name) for name in ("mix", "context")}
    backbone.load_into({name: module for name, module in modules.items() if module is not None}, saved, source)
    theirs = {symbol: column for column, symbol in enumerate(source_alphabet.symbols) if symbol}
    pairs = [(column, theirs[symbol]) for column, symbol in enumerate(alphabet.symbols) if symbol in theirs]
    own, other = map(list, zip((alphabet.blank, source_alphabet.blank), *pairs, strict=True))
    for name, weight in model.lm_head.named_parameters():
        weight[own] = saved[f"lm_head.{name}"][other].to(weight)


def _describe(config: IsoglossConfig) -> str:
    sites = "" if config.share_adapter_sites else " with unshared sites"
    return f"adapters of width {config.adapter_size}{sites}"
