"""Layers that several of the joint model's blocks use. A `mask` is (batch, steps), true where there is no padding."""

import torch
from torch import nn
from torch.nn import functional

from isogloss.configuration.joint import IsoglossJointConfig
from isogloss.modeling.joint.pooling import pool
from isogloss.modeling.operations import Dropout

Tensor = torch.Tensor

_REMEMBERED_BATCHES = 100
_LEAST_VARIANCE = 1e-3


class MaskedBatchNorm(nn.BatchNorm1d):
    """Takes its statistics from real steps only, and gives zeros on padding."""

    def forward(self, state: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        statistics = (self.running_mean, self.running_var, self.weight, self.bias)
        if not self.training:  # The statistics are fixed, so padding cannot reach them.
            normed = functional.batch_norm(state.flatten(0, 1).to(self.weight.dtype), *statistics)
            return normed.view(state.shape).masked_fill(~mask[..., None], 0.0)
        real = state[mask].to(self.weight.dtype)
        normed = functional.batch_norm(real, *statistics, training=len(real) > 1)
        return normed.new_zeros(state.shape).index_put((mask,), normed)


class MaskedLayerNorm(nn.LayerNorm):
    """Gives zeros on padding."""

    def forward(self, state: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(state).masked_fill(~mask[..., None], 0.0)


class RunningNorm(nn.Module):
    """Brings each channel to one scale, by the statistics of the latest hundred or so training batches.

    A batch's own statistics would take away what its few utterances have in common, which may be their dialect.
    """

    # Checkpoints keep the buffers that have a batch norm's names.
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))
        self.register_buffer("num_batches_tracked", torch.tensor(0))

    def forward(self, state: Tensor, shares: Tensor) -> Tensor:
        """`shares` (batch, steps) says how much each step counts in its utterance."""
        if self.training:
            self._learn(state.detach().float(), shares)
        scale = self.running_var.float().clamp(min=_LEAST_VARIANCE).rsqrt()
        return ((state - self.running_mean.float()) * scale).to(state.dtype)

    def _learn(self, state: Tensor, shares: Tensor) -> None:
        rate = 1 / self.num_batches_tracked.add_(1).clamp(max=_REMEMBERED_BATCHES)
        mean = pool(state, shares).mean(0)
        within = pool((state - mean).square(), shares).mean(0)
        between = (1 - rate) * (mean - self.running_mean).square()
        self.running_var.add_(rate * (within + between - self.running_var))
        self.running_mean.add_(rate * (mean - self.running_mean))


def with_our_dropout[Layer: nn.Module](layer: Layer) -> Layer:
    """One of torch's Transformer layers, with dropout that is quick on a CPU and follows the noise warm-up."""
    for name, module in list(layer.named_modules()):
        if type(module) is nn.Dropout:
            layer.set_submodule(name, Dropout(module.p))
    return layer


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(positions, width): sines and cosines in turn."""
    angles = positions[:, None].float() * 10000 ** -(torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class AttentionEncoder(nn.Module):
    """Post-norm Transformer layers without positions, and then a projection."""

    def __init__(self, config: IsoglossJointConfig, width: int, feed_forward: int, projection: nn.Linear) -> None:
        super().__init__()
        sizes = (width, config.attention_heads, feed_forward, config.dropout)
        self.layers = nn.ModuleList(
            with_our_dropout(nn.TransformerEncoderLayer(*sizes, "gelu", batch_first=True))
            for _ in range(config.dialect_layers)
        )
        self.norm, self.projection, self.dropout = nn.LayerNorm(width), projection, Dropout(config.dropout)

    def forward(self, state: Tensor, mask: Tensor, drop_before: bool = False) -> Tensor:
        for layer in self.layers:
            state = layer(state, src_key_padding_mask=~mask)
        state = self.dropout(self.norm(state)) if drop_before else self.norm(state)
        return self.dropout(functional.gelu(self.projection(state)))
