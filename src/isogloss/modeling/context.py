"""What sits between the encoder and the CTC head: the layer mix and the context layers."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from isogloss.configuration.config import IsoglossConfig
from isogloss.modeling.fast import applies_to, depthwise_convolution, dropout
from isogloss.modeling.operations import Dropout, frame_mask, mask_time

Tensor = torch.Tensor

# The context layers take two frames in a step, which halves their cost, and give both frames back at the end.
_FRAMES_PER_STEP = 2


class LayerMix(nn.Module):
    """A softmax-weighted sum of layers, by default with weights of its own for each channel."""

    strength = 1.0  # the share of the channel masks that is in use

    def __init__(self, config: IsoglossConfig, width: int) -> None:
        super().__init__()
        self.layers = list(config.mix_layers or ())
        self.channel_mask_prob = config.channel_mask_prob
        self.weight = nn.Parameter(torch.zeros(len(self.layers), width if config.mix_by_channel else 1))
        self.dropout = Dropout(config.mix_dropout)

    def forward(self, taps: Sequence[Tensor]) -> Tensor:
        batch, _, width = taps[0].shape
        masked = self.strength * self.channel_mask_prob
        kept = dropout(self.weight.new_ones(batch, 1, width), masked, self.training)
        weights = (self.weight.softmax(0)[:, None, None] * kept).to(taps[0].dtype)
        are_fixed = all(tap.dtype == torch.float32 and not tap.requires_grad for tap in taps)
        if self.training and are_fixed and applies_to(weights) and not torch.compiler.is_compiling():
            from isogloss.modeling.fast.mixing import mix_with_dropout  # numba is slow to import.

            return mix_with_dropout(taps, weights[:, :, 0], self.dropout.p * self.dropout.strength)
        mixed = taps[0] * weights[0]
        for tap, weight in zip(taps[1:], weights[1:], strict=True):
            mixed = torch.addcmul(mixed, tap, weight)
        return self.dropout(mixed)

    def without_noise(self, stacked: Tensor) -> Tensor:
        """From (..., layers, width) to (..., width), as outside training."""
        return (stacked * self.weight.softmax(0).to(stacked)).sum(-2)


class BranchOutput(nn.Linear):
    """The last layer of a residual branch. It starts small, so that a deep stack starts as a shallow one."""


class ContextBlock(nn.Module):
    """A residual gated convolution, like a Conformer's."""

    def __init__(self, width: int, kernel: int, dropout_share: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = nn.Linear(width, 2 * width)
        self.convolution = nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=width)
        self.inner_norm = nn.LayerNorm(width)
        self.output = BranchOutput(width, width)
        self.dropout = Dropout(dropout_share)

    def forward(self, state: Tensor, mask: Tensor) -> Tensor:
        hidden = functional.glu(self.gate(self.norm(state))) * mask
        hidden = self.inner_norm(depthwise_convolution(hidden, self.convolution))
        return state + self.dropout(self.output(functional.silu(hidden)))


class ContextLayers(nn.Module):
    """From the mix (batch, frames, encoder width) to the CTC head's input (batch, frames, `context_size`)."""

    strength = 1.0  # the share of the time masks that is in use

    def __init__(self, config: IsoglossConfig, input_width: int) -> None:
        super().__init__()
        width = config.context_size
        self.time_mask_prob, self.time_mask_length = config.time_mask_prob, config.time_mask_length
        self.projection = nn.Linear(input_width, width)
        self.merge = nn.Linear(_FRAMES_PER_STEP * width, width)
        self.blocks = nn.ModuleList(
            ContextBlock(width, config.context_kernel, config.dropout) for _ in range(config.context_layers)
        )
        self.norm = nn.LayerNorm(width)
        self.split = nn.Linear(width, _FRAMES_PER_STEP * width)

    def forward(self, mixed: Tensor, lengths: Tensor, with_middle: bool = False) -> list[Tensor]:
        """The output, followed if `with_middle` by what the first half of the blocks alone would give."""
        return [self.frames(state, mixed.shape[1]) for state in self.steps(mixed, lengths, with_middle)]

    def steps(self, mixed: Tensor, lengths: Tensor, with_middle: bool = False) -> list[Tensor]:
        """The same, before each step is split into its frames."""
        batch, frames, _ = mixed.shape
        state = self.projection(mixed)
        mask = frame_mask(lengths, frames)[..., None].to(state.dtype)
        state = state * mask
        if self.training:
            state = mask_time(state, self.strength * self.time_mask_prob, self.time_mask_length)
        state = functional.pad(state, (0, 0, 0, -frames % _FRAMES_PER_STEP))
        state = self.merge(state.view(batch, -1, self.merge.in_features)).to(self.norm.weight.dtype)
        exits = []
        for number, block in enumerate(self.blocks, 1):
            state = block(state, mask[:, ::_FRAMES_PER_STEP])
            if with_middle and number == len(self.blocks) // 2:
                exits.append(state)
        return [self.norm(exit) for exit in (state, *exits)]

    def frames(self, steps: Tensor, count: int) -> Tensor:
        """The first `count` frames of a state of steps."""
        return self.split(steps).view(len(steps), -1, self.projection.out_features)[:, :count]
