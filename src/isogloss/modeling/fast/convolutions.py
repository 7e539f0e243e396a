"""Faster forms of two kinds of convolution."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from isogloss.modeling.fast.products import kernel_of, linear, matrix_of
from isogloss.modeling.fast.switch import applies_to, enabled

Tensor = torch.Tensor

_STRETCH = 100  # frames of output
_NARROW = 16  # With this many channels or fewer, oneDNN's bfloat16 depthwise convolution can hang.


def depthwise_convolution(state: Tensor, convolution: nn.Conv1d) -> Tensor:
    """Convolve (batch, frames, channels). As a channels-last image it needs no copy, and gets the fast kernel."""
    weight, bias, margin, groups = convolution.weight, convolution.bias, int(convolution.padding[0]), convolution.groups
    frames = state.transpose(1, 2)
    if groups <= _NARROW and state.device.type == "cpu":
        with torch.autocast("cpu", enabled=False):
            bias = None if bias is None else bias.float()
            frames = functional.conv1d(frames.float(), weight.float(), bias, 1, margin, 1, groups).to(state)
    elif enabled():
        frames = functional.conv2d(frames.unsqueeze(2), weight.unsqueeze(2), bias, 1, (0, margin), 1, groups).squeeze(2)
    else:
        frames = convolution(frames)
    return frames.transpose(1, 2)


def convolve_waveform(extractor: Any, clip: Tensor) -> Tensor:
    """From (1, samples) to (1, frames, channels), through the `conv_layers` of a stock feature encoder.

    Each convolution is a matrix product over frames that lie channel by channel, so nothing is transposed. The clip
    goes through all of them a stretch at a time, which keeps their long outputs in the processor's cache.
    """
    if not applies_to(clip):
        return extractor(clip).transpose(1, 2)
    layers, samples = extractor.conv_layers, clip[0, :, None]
    steps = [_step(layer, samples) for layer in layers]
    hop, reach = math.prod(layer.conv.stride[0] for layer in layers), 1
    for layer in reversed(layers):
        reach = (reach - 1) * layer.conv.stride[0] + layer.conv.kernel_size[0]
    stretches = []
    for start in range(0, len(samples) - reach + 1, _STRETCH * hop):
        state = samples[start : start + (_STRETCH - 1) * hop + reach]
        for layer, step in zip(layers, steps, strict=True):
            state = step(_windows(state, layer.conv))
        stretches.append(state)
    return torch.cat(stretches)[None]


def _step(layer: Any, samples: Tensor) -> Callable[[Tensor], Tensor]:
    """From a layer's windows to its output. Only the first layer, which reads the `samples`, may have a group norm."""
    convolution, norm, kernel = layer.conv, getattr(layer, "layer_norm", None), kernel_of(layer.conv)
    if kernel and norm is None:
        return partial(kernel, activation=layer.activation)
    multiply: Callable[[Tensor], Tensor]
    if isinstance(norm, nn.GroupNorm):
        multiply, norm = _normalised(convolution, norm, _windows(samples, convolution)), None
    else:
        multiply = kernel or partial(linear, weight=matrix_of(convolution), bias=convolution.bias)
    return lambda windows: layer.activation(multiply(windows) if norm is None else norm(multiply(windows)))


def _windows(state: Tensor, convolution: nn.Conv1d) -> Tensor:
    """(windows, kernel * channels) from (frames, channels), as a view."""
    channels = state.shape[1]
    return state.flatten().unfold(0, convolution.kernel_size[0] * channels, convolution.stride[0] * channels)


def _normalised(convolution: nn.Conv1d, norm: nn.GroupNorm, windows: Tensor) -> Callable[[Tensor], Tensor]:
    """The convolution and its norm over time as one matrix. Each channel's moments follow from the windows' own."""
    windows, weight = windows.double(), matrix_of(convolution).double()
    centred = windows - (mean := windows.mean(0))
    variance = (weight @ (centred.T @ centred / len(windows)) * weight).sum(1)
    weight = weight * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
    dtype = convolution.weight.dtype
    return partial(linear, weight=weight.to(dtype), bias=(norm.bias - weight @ mean).to(dtype))
