"""The layer mix of cached features, with its dropout, in one pass each way.

It is the only part of a head that has the encoder's width, so torch's dozen passes over it take a sixth of a step.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from isogloss.compiling import compiled
from isogloss.modeling.fast.dropout import random_octets

Tensor = torch.Tensor


def mix_with_dropout(taps: Sequence[Tensor], weights: Tensor, share: float) -> Tensor:
    """The sum of float32 `taps` (batch, frames, width) under `weights` (taps, batch, width), less `share` of it."""
    dropped = min(255, round(256 * share))
    arrays = tuple(tap.contiguous().numpy() for tap in taps)
    return _Mix.apply(weights * (256 / (256 - dropped)), arrays, random_octets(taps[0].shape).numpy(), dropped)


class _Mix(torch.autograd.Function):
    """Only the weights get a gradient."""

    @staticmethod
    def forward(
        context: Any, weights: Tensor, taps: tuple[np.ndarray, ...], octets: np.ndarray, dropped: int
    ) -> Tensor:
        context.inputs, mixed = (taps, octets, dropped), torch.empty(octets.shape)
        _forward(*context.inputs, weights.detach().contiguous().numpy(), mixed.numpy())
        return mixed

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        batch, _, width = gradients[0].shape
        sums = torch.zeros(len(context.inputs[0]), batch, width)
        _backward(*context.inputs, gradients[0].contiguous().numpy(), sums.numpy())
        return sums, None, None, None


@compiled(fastmath=True)
def _forward(
    taps: tuple[np.ndarray, ...], octets: np.ndarray, dropped: int, weights: np.ndarray, mixed: np.ndarray
) -> None:
    for item, frame in np.ndindex(octets.shape[:2]):
        row, noise = mixed[item, frame], octets[item, frame]
        row[:] = 0
        for number, tap in enumerate(taps):
            values, weight = tap[item, frame], weights[number, item]
            for channel in range(len(row)):
                row[channel] += values[channel] * weight[channel] * np.float32(noise[channel] >= np.uint8(dropped))


@compiled(fastmath=True)
def _backward(
    taps: tuple[np.ndarray, ...], octets: np.ndarray, dropped: int, gradient: np.ndarray, sums: np.ndarray
) -> None:
    for item, frame in np.ndindex(octets.shape[:2]):
        row, noise = gradient[item, frame], octets[item, frame]
        for number, tap in enumerate(taps):
            values, total = tap[item, frame], sums[number, item]
            for channel in range(len(row)):
                total[channel] += values[channel] * row[channel] * np.float32(noise[channel] >= np.uint8(dropped))
