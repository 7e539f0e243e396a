"""Matrix products, through the fastest library for the processor."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Protocol

import torch
from torch import nn
from torch.nn import functional

from isogloss.modeling.fast.switch import applies_to, enabled


class Kernel(Protocol):
    """Stands in for a layer, and for the activation after it if it is given that."""

    def __call__(self, state: torch.Tensor, activation: nn.Module | None = None) -> torch.Tensor: ...


Kernels = Mapping[nn.Module, Kernel]

_KERNELS: ContextVar[Kernels] = ContextVar("kernels", default=MappingProxyType({}))
# Torch multiplies float32 with Intel's MKL, which is slow on AMD's processors. With AVX-512, oneDNN is up to twice as
# fast. Without it, NumPy's OpenBLAS is a third faster, but only one thread of it gets on with torch's.
_SLOW_MKL = torch.backends.mkl.is_available() and "AMD" in str(torch.cpu.get_capabilities().get("cpu_name"))
_WIDE_VECTORS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
MULTIPLIES_WITH_NUMPY = _SLOW_MKL and not _WIDE_VECTORS


def has_int8() -> bool:
    """Whether torch has fast products of 8-bit integers for this processor, which takes an x86 one with AVX2."""
    return enabled() and torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


def largest_int8_weight() -> int:
    """Without VNNI, pairs of products are added in 16 bits, which the full range would overflow."""
    return 127 if any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni")) else 63


def linear(state: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`functional.linear`, through the faster library where no gradient is needed."""
    plain = state.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if _SLOW_MKL and plain and _only_computing() and applies_to(state):
        if _WIDE_VECTORS:
            return functional.linear(state.contiguous().to_mkldnn(), weight, bias).to_dense()
        if torch.get_num_threads() == 1:
            rows = state.detach().flatten(0, -2).contiguous().numpy() @ weight.detach().numpy().T
            result = torch.from_numpy(rows).unflatten(0, state.shape[:-1])
            return result if bias is None else result.add_(bias)
    return functional.linear(state, weight, bias)


def aligned(tensor: torch.Tensor) -> torch.Tensor:
    """`tensor`, or a copy if it lies at an odd address, as the weights in older safetensors files do."""
    return tensor.clone() if tensor.data_ptr() % tensor.element_size() else tensor


def matrix_of(layer: nn.Linear | nn.Conv1d) -> torch.Tensor:
    """(outputs, inputs). A convolution's inputs are the frames of one window, one after another."""
    return layer.weight.transpose(1, 2).flatten(1) if isinstance(layer, nn.Conv1d) else layer.weight


def product(layer: nn.Linear | nn.Conv1d, state: torch.Tensor) -> torch.Tensor:
    """Apply a layer's matrix and bias, through its kernel if `using_kernels` has given it one."""
    kernel = kernel_of(layer)
    return linear(state, matrix_of(layer), layer.bias) if kernel is None else kernel(state)


def kernel_of(layer: nn.Linear | nn.Conv1d) -> Kernel | None:
    """What stands in for a layer in this thread. Nothing does while the layer learns."""
    if torch.compiler.is_compiling() or (torch.is_grad_enabled() and layer.weight.requires_grad):
        return None
    return _KERNELS.get().get(layer)


def _only_computing() -> bool:
    """Whether neither autograd nor the compiler needs to see the operations."""
    return not (torch.is_grad_enabled() or torch.compiler.is_compiling())


@contextmanager
def using_kernels(kernels: Kernels) -> Iterator[None]:
    """Let these functions stand in for their layers, in this thread. The model itself is not changed."""
    token = _KERNELS.set(kernels)
    try:
        yield
    finally:
        _KERNELS.reset(token)


class Linear(nn.Linear):
    """`nn.Linear` through `product`."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return product(self, input)
