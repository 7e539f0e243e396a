"""Weight-shared bottleneck adapters, and their fusion frame by frame."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.utils.hooks import RemovableHandle

from isogloss.configuration.config import IsoglossConfig
from isogloss.modeling.encoder import Encoder
from isogloss.modeling.operations import Dropout, standardize

Tensor = torch.Tensor

SITES = 2
ATTRIBUTE = "adapters"  # of an encoder layer, and so part of each adapter weight's name


def read_state(state: Tensor, weight: Tensor, bias: Tensor, training: bool) -> Tensor:
    """`functional.linear`. In training, `weight` learns only from how the frames differ from their mean.

    About half of a state is the same in every frame. A step along that part shifts every frame's output at once, and
    with such steps an adapter's units fall silent and a policy settles on one source. Shifts are left to the bias.
    """
    if not (training and weight.requires_grad):
        return functional.linear(state, weight, bias)
    mean = state.detach().flatten(0, -2).mean(0)
    return functional.linear(state - mean, weight, bias + weight.detach() @ mean.to(weight.dtype))


class Bottlenecks(nn.Module):
    """N adapters, `Up(GELU(Down(LayerNorm(h))))`, with each kind of weight stacked along the first axis."""

    def __init__(self, count: int, config: IsoglossConfig) -> None:
        super().__init__()
        width, size = config.hidden_size, config.adapter_size
        bound = width**-0.5
        self.norm_weight = nn.Parameter(torch.ones(count, width))
        self.norm_bias = nn.Parameter(torch.zeros(count, width))
        self.down_weight = nn.Parameter(torch.empty(count, size, width).uniform_(-bound, bound))
        self.down_bias = nn.Parameter(torch.zeros(count, size))
        self.up_weight = nn.Parameter(torch.zeros(count, size, width))
        self.up_bias = nn.Parameter(torch.zeros(count, width))
        self.dropout = Dropout(config.dropout)

    def forward(self, state: Tensor, weights: Tensor | None = None) -> Tensor:
        """The sum of the adapters' outputs under `weights` (..., N): two matrix products, however many there are."""
        hidden = self._hidden(state)
        if weights is None:
            return functional.linear(hidden[..., 0, :], self.up_weight[0].T, self.up_bias[0])
        weights = weights.to(hidden.dtype)
        weighted = torch.cat([(hidden * weights[..., None]).flatten(-2), weights], -1)
        return weighted @ torch.cat([self.up_weight.flatten(0, 1), self.up_bias])

    def each(self, state: Tensor) -> Tensor:
        """(..., N, width): every adapter's own output."""
        return torch.einsum("...nr,nrd->...nd", self._hidden(state), self.up_weight) + self.up_bias

    def _hidden(self, state: Tensor) -> Tensor:
        # Each norm's scale and shift fold into its Down, so the state is normalised once for all.
        weight = self.down_weight * self.norm_weight[:, None]
        bias = self.down_bias + (self.down_weight * self.norm_bias[:, None]).sum(-1)
        hidden = read_state(standardize(state), weight.flatten(0, 1), bias.flatten(), self.training)
        return self.dropout(functional.gelu(hidden)).view(*state.shape[:-1], *bias.shape)


class Policy(nn.Module):
    """One linear layer and a softmax give each adapter its weight. It starts with equal weights."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(count, width))
        self.bias = nn.Parameter(torch.zeros(count))

    def forward(self, state: Tensor, bottlenecks: Bottlenecks) -> tuple[Tensor, Tensor]:
        weights = read_state(state, self.weight, self.bias, self.training).float().softmax(-1)
        return state + bottlenecks(state, weights), weights


class AttentionFusion(nn.Module):
    """AdapterFusion, a baseline: the state attends to the adapted states."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # Scores are not divided by anything, so they start small.
        self.query = nn.Parameter(torch.randn(width, width) / width)
        self.key = nn.Parameter(torch.randn(width, width) / width)
        self.value = nn.Parameter(torch.full((width, width), 1e-6).fill_diagonal_(1.0))

    def forward(self, state: Tensor, bottlenecks: Bottlenecks) -> tuple[Tensor, Tensor]:
        adapted = state[..., None, :] + bottlenecks.each(state)
        scores = torch.einsum("...d,...nd->...n", state @ self.query @ self.key.T, adapted)
        weights = scores.float().softmax(-1)
        return torch.einsum("...n,...nd->...d", weights.to(adapted.dtype), adapted) @ self.value, weights


class LayerAdapters(nn.Module):
    """One layer's adapters. `sites` has one entry, which both sites use, unless the config unshares them."""

    def __init__(self, config: IsoglossConfig) -> None:
        super().__init__()
        count, width = config.num_adapters, config.hidden_size
        copies = 1 if config.share_adapter_sites else SITES
        self.sites = nn.ModuleList(Bottlenecks(count, config) for _ in range(copies))
        self.fusion: nn.Module | None = None
        if count > 1:
            self.fusion = AttentionFusion(width) if config.fusion == "attention" else Policy(count, width)
        self.hooks: list[RemovableHandle] = []
        self.recorded: list[list[Tensor]] | None = None

    def at(self, site: int) -> Bottlenecks:
        """The adapters that a site uses."""
        return cast(Bottlenecks, self.sites[site % len(self.sites)])

    @property
    def is_idle(self) -> bool:
        """Whether it changes nothing, as before any training."""
        rests = not any(site.up_weight.any() or site.up_bias.any() for site in map(self.at, range(SITES)))
        return rests and not isinstance(self.fusion, AttentionFusion)

    def forward(self, state: Tensor, site: int) -> Tensor:
        if self.fusion is None:
            adapted, weights = state + self.at(site)(state), None
        else:
            adapted, weights = self.fusion(state, self.at(site))
        if self.recorded is not None:
            self.recorded[site].extend(torch.ones_like(state[..., :1]) if weights is None else weights.detach())
        return adapted


class _Site:
    """The forward hook of a sub-layer. Unlike a closure, it is copied along with the model."""

    def __init__(self, adapters: LayerAdapters, site: int) -> None:
        self.adapters, self.site = adapters, site

    def __call__(self, module: nn.Module, inputs: Any, output: Any) -> Any:
        if isinstance(output, tuple):
            return (self.adapters(output[0], self.site), *output[1:])
        return self.adapters(output, self.site)


def new_adapters(config: IsoglossConfig) -> dict[int, LayerAdapters]:
    """Untrained adapters for the layers that `config` adapts, by the layer's index."""
    return {number - 1: LayerAdapters(config) for number in config.adapted_layers}


def attach(layers: nn.ModuleList, adapters: Mapping[int, LayerAdapters], config: IsoglossConfig) -> None:
    """Put `adapters` into the encoder's `layers`, in place of any that are there."""
    for index, earlier in attached(layers).items():
        for hook in earlier.hooks:
            hook.remove()
        delattr(layers[index], ATTRIBUTE)
    for index, added in adapters.items():
        layer = layers[index]
        layer.add_module(ATTRIBUTE, added.to(next(layer.parameters())).train(layer.training))
        sites = enumerate(map(layer.get_submodule, config.family.adapter_sites))
        added.hooks = [module.register_forward_hook(_Site(added, site)) for site, module in sites]


def adapter_key(encoder: Encoder, index: int) -> str:
    """How the keys of a layer's adapters start, in a model's state."""
    return f"encoder.{encoder.layers_key}.{index}.{ATTRIBUTE}"


def attached(layers: nn.ModuleList) -> dict[int, LayerAdapters]:
    """The adapters that are in `layers`, by the layer's index."""
    return {index: getattr(layer, ATTRIBUTE) for index, layer in enumerate(layers) if hasattr(layer, ATTRIBUTE)}


@contextmanager
def recording_weights(layers: nn.ModuleList, wanted: bool) -> Iterator[list[Tensor]]:
    """Yields a list that, after a forward pass, holds each adapted layer's (batch, frames, sites, N) weights."""
    adapters = attached(layers).values() if wanted else ()
    found: list[Tensor] = []
    for one in adapters:
        one.recorded = [[] for _ in range(SITES)]
    try:
        yield found
        for sites in (one.recorded for one in adapters if one.recorded and one.recorded[0]):
            found.append(torch.stack([pad_sequence(items, batch_first=True) for items in sites], 2))
    finally:
        for one in adapters:
            one.recorded = None
