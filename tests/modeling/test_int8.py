import pytest
import torch
from torch import nn
from transformers.activations import ACT2FN

from isogloss.modeling.fast import has_int8, using_kernels
from isogloss.modeling.fast.int8 import Int8Layer, Int8Matrix
from isogloss.modeling.fast.products import Linear

pytestmark = pytest.mark.skipif(not has_int8(), reason="The processor has no fast 8-bit products.")


def error(found, expected):
    return float((found - expected).detach().norm() / expected.detach().norm())


def test_one_huge_channel_does_not_drown_the_others():
    torch.manual_seed(0)
    state, matrix = torch.randn(2, 9, 256), torch.randn(64, 256)
    state[..., 3], matrix[:, 3] = 100, 0
    # Without the rotation, a step would be 100 / 127, and the error 0.23.
    assert error(Int8Matrix(matrix)(state), state @ matrix.T) < 0.12


def test_the_largest_values_do_not_overflow_and_zeros_stay_zeros():
    state, matrix = torch.zeros(3, 64), torch.zeros(8, 64)
    state[0, 0], state[1, 0], matrix[:, 0] = 1e4, -1e4, 5  # A rotation spreads each over all the channels.
    assert torch.allclose(Int8Matrix(matrix)(state, torch.ones(8)), state @ matrix.T + 1, rtol=1e-4)


def test_weights_at_an_odd_address_give_the_same():
    state, weights = torch.randn(3, 16), torch.randn(8, 17)
    shifted = torch.frombuffer(bytearray(b"." + weights.numpy().tobytes()), dtype=torch.float32, offset=1)
    found, expected = (Int8Matrix(one[8:].view(8, 16))(state, one[:8]) for one in (shifted, weights.flatten()))
    assert torch.equal(found, expected)


def test_overlapping_windows_give_what_their_copies_do():
    windows, matrix = torch.randn(400).unfold(0, 48, 32), Int8Matrix(torch.randn(8, 48))
    assert torch.equal(matrix(windows), matrix(windows.contiguous()))


@pytest.mark.parametrize("name", ["gelu", "silu", "swish", "relu"])
def test_an_activation_inside_the_kernel_is_the_stock_one(name):
    layer, activation = nn.Linear(64, 32), ACT2FN[name]
    kernel, state = Int8Layer(layer), torch.randn(9, 64) * torch.logspace(-2, 3, 9)[:, None]
    assert torch.allclose(kernel(state, activation), activation(kernel(state)), atol=6e-4, rtol=1e-4)


def test_a_gradient_goes_back_through_a_frozen_layer_and_a_layer_that_learns_stays_exact():
    torch.manual_seed(0)
    layer, state, weights = Linear(64, 32), torch.randn(2, 5, 64, requires_grad=True), torch.randn(2, 5, 32)
    (expected,) = torch.autograd.grad(nn.Linear.forward(layer, state), state, weights)
    with using_kernels({layer: Int8Layer(layer)}):
        assert torch.equal(torch.autograd.grad(layer(state), state, weights)[0], expected)
        layer.requires_grad_(False)
        assert 0 < error(torch.autograd.grad(layer(state), state, weights)[0], expected) < 0.03
