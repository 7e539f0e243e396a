"""Tensor operations that several blocks share. States are (batch, frames, width)."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional

_NO_CTC_KERNEL = ("mps",)
# Torch multiplies float32 with Intel's MKL, which runs at half of oneDNN's speed on AMD's processors.
_PREFER_ONEDNN = (
    torch.backends.mkl.is_available()
    and torch.backends.mkldnn.is_available()
    and "AMD" in str(torch.cpu.get_capabilities().get("cpu_name"))
)


def linear(state: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`functional.linear`, through the faster library where no gradient is needed."""
    plain = state.device.type == "cpu" and state.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    traced = torch.is_grad_enabled() or torch.jit.is_tracing() or torch.compiler.is_compiling()
    if _PREFER_ONEDNN and plain and not traced:
        return functional.linear(state.to_mkldnn(), weight, bias).to_dense()
    return functional.linear(state, weight, bias)


class Linear(nn.Linear):
    """`nn.Linear` through `linear`."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return linear(input, self.weight, self.bias)


class Dropout(nn.Dropout):
    """On a CPU, drawing a random number for each value takes a fifth of a training step. This draws one for eight."""

    strength = 1.0  # the share of `p` that is in use

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        dropped = round(256 * self.p * self.strength)
        if not self.training or input.device.type != "cpu" or not 0 < dropped < 256:
            return functional.dropout(input, self.p * self.strength, self.training)
        count = input.numel()
        octets = torch.empty(-(-count // 8), dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
        kept = octets[:count].view(input.shape).ge_(dropped).to(input.dtype)
        return input * kept.mul_(256 / (256 - dropped))


def depthwise_convolution(state: torch.Tensor, convolution: nn.Conv1d) -> torch.Tensor:
    """Convolve over frames. Seen as a channels-last image the state needs no copy, and gets the CPU's fast kernel."""
    image = state.transpose(1, 2).unsqueeze(2)
    padding = (0, int(convolution.padding[0]))
    image = functional.conv2d(
        image, convolution.weight.unsqueeze(2), convolution.bias, 1, padding, 1, convolution.groups
    )
    return image.squeeze(2).transpose(1, 2)


def frame_mask(lengths: torch.Tensor, frames: int) -> torch.Tensor:
    """(batch, frames), true where a frame is not padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def masked_mean(state: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """(batch, width): the mean over each item's own frames."""
    total = state.masked_fill(~frame_mask(lengths, state.shape[1])[..., None], 0.0).sum(1)
    return total / lengths.clamp(min=1)[:, None]


def mask_time(state: torch.Tensor, share: float, length: int) -> torch.Tensor:
    """Silence about `share` of the frames, in random spans of `length`. A clip may be shorter than a span."""
    if not share:
        return state
    batch, frames, _ = state.shape
    starts = torch.rand(batch, 1, frames + length - 1, device=state.device) < 1 - (1 - share) ** (1 / length)
    masked = functional.max_pool1d(starts.float(), length, stride=1)
    return state * (1 - masked).transpose(1, 2).to(state.dtype)


def ctc_loss(
    logits: torch.Tensor,
    lengths: torch.Tensor,
    labels: torch.Tensor,
    blank: int,
    total_labels: torch.Tensor | int | None = None,
) -> torch.Tensor:
    """The loss summed over the batch and divided by `total_labels`, by default the batch's own.

    An item with more labels than its frames can hold adds nothing.
    """
    device = "cpu" if logits.device.type in _NO_CTC_KERNEL else logits.device
    log_probabilities = logits.float().log_softmax(-1).transpose(0, 1).to(device)
    real = labels >= 0
    targets, target_lengths = labels[real].to(device), real.sum(-1).to(device)
    loss = functional.ctc_loss(
        log_probabilities, targets, lengths.to(device), target_lengths, blank, reduction="sum", zero_infinity=True
    )
    count = torch.as_tensor(len(targets) if total_labels is None else total_labels, device=logits.device)
    return loss.to(logits.device) / count.clamp(min=1)
