"""Matrix products in 8-bit integers, through the oneDNN inside torch.

Each frame and each output has a scale of its own, so no calibration is needed and other clips do not matter.
"""

from threading import Lock
from typing import Any

import torch
from torch import nn
from transformers.activations import GELUActivation, SiLUActivation

from isogloss.modeling.fast.products import aligned, largest_int8_weight, matrix_of
from isogloss.modeling.fast.rounding import Gate, round_rows, scale_sums

Tensor = torch.Tensor

_ZERO = 128  # oneDNN's fast kernels take the frames as unsigned integers.
_SAMPLED = 32  # The weights of a layer that are watched for a change.
_NO_GATE = (0.0, 0.0)
# GELU's gate is within 0.0005 of it, which is far less than a step of the integers.
_GATES: dict[type, Gate] = {nn.SiLU: (1.0, 0.0), SiLUActivation: (1.0, 0.0), GELUActivation: (1.595769, 0.071355)}


class Int8Matrix:
    """A matrix of (outputs, inputs), packed once."""

    def __init__(self, matrix: Tensor) -> None:
        integers, self._scales = _rounded(matrix, largest_int8_weight(), zero=0)
        integers = integers.view(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self._surplus = _ZERO * integers.sum(1, dtype=torch.int32) * self._scales
        self._zeros = torch.zeros(len(matrix), dtype=torch.long)

    def __call__(self, state: Tensor, bias: Tensor | None = None, gate: Gate = _NO_GATE) -> Tensor:
        """Nearly what `functional.linear` and then the activation give, in float32."""
        integers, steps = _rounded(state.flatten(0, -2), 127, _ZERO)
        sums, bias = self.sums(integers), self._zeros if bias is None else bias
        scale_sums(sums.numpy(), self._surplus.numpy(), steps.numpy(), aligned(bias.detach().float()).numpy(), gate)
        return sums.unflatten(0, state.shape[:-1])

    def sums(self, integers: Tensor) -> Tensor:
        """The bare product with (rows, inputs) unsigned `integers`."""
        return torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, 0, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )


def _rounded(rows: Tensor, most: int, zero: int) -> tuple[Tensor, Tensor]:
    """The integers of (rows, width), and each row's step. Overlapping windows are read where they lie."""
    rows = aligned(rows.detach().float())
    if rows.stride(1) != 1:
        rows = rows.contiguous()
    (count, width), hop = rows.shape, rows.stride(0)
    values = rows.as_strided([(count - 1) * hop + width], [1])
    integers, steps = torch.empty(count, width, dtype=torch.uint8), torch.empty(count, dtype=torch.float32)
    round_rows(values.numpy(), hop, most, zero, integers.numpy(), steps.numpy())
    return integers, steps


class Int8Layer:
    """Stands in for a layer whose weights get no gradient. They are packed on first use, and again if they change."""

    def __init__(self, layer: nn.Linear | nn.Conv1d) -> None:
        self._layer, self._lock = layer, Lock()
        self._sample, self._matrices = torch.empty(0), dict[bool, Int8Matrix]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Int8Layer, (self._layer,)  # Packed weights cannot be copied, so a copy packs its own.

    def __call__(self, state: Tensor, activation: nn.Module | None = None) -> Tensor:
        if type(activation) in _GATES and not state.requires_grad:
            return self.forward(state, _GATES[type(activation)])
        output = _Product.apply(state, self) if state.requires_grad else self.forward(state)
        return output if activation is None else activation(output)

    def forward(self, state: Tensor, gate: Gate = _NO_GATE) -> Tensor:
        """The layer's output."""
        return self._matrix(transposed=False)(state, self._layer.bias, gate)

    def backward(self, gradient: Tensor) -> Tensor:
        """The gradient of the layer's input, from that of its output."""
        return self._matrix(transposed=True)(gradient)

    def _matrix(self, transposed: bool) -> Int8Matrix:
        sample = self._layer.weight.detach()[0, :_SAMPLED]
        with self._lock:
            if not torch.equal(sample, self._sample):
                self._sample, self._matrices = sample.clone(), {}
            if transposed not in self._matrices:
                matrix = matrix_of(self._layer)
                self._matrices[transposed] = Int8Matrix(matrix.T if transposed else matrix)
            return self._matrices[transposed]


class _Product(torch.autograd.Function):
    """Only the input gets a gradient, so nothing is kept for the way back."""

    @staticmethod
    def forward(context: Any, state: Tensor, layer: Int8Layer) -> Tensor:
        context.layer = layer
        return layer.forward(state)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.layer.backward(gradients[0]), None
