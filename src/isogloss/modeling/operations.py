"""Tensor operations that several blocks share. States are (batch, frames, width)."""

import torch
from torch import nn
from torch.nn import functional

from isogloss.modeling import fast


class Dropout(nn.Dropout):
    """Dropout that follows the noise warm-up."""

    strength = 1.0  # the share of `p` that is in use

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return fast.dropout(input, self.p * self.strength, self.training)


def standardize(state: torch.Tensor) -> torch.Tensor:
    """A layer norm without weights."""
    return functional.layer_norm(state, [int(state.shape[-1])])  # ONNX needs the width as a constant.


def frame_mask(lengths: torch.Tensor, frames: int) -> torch.Tensor:
    """(batch, frames), true where a frame is not padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def certain_blank(logits: torch.Tensor, blank: int, others: float = -1e4) -> torch.Tensor:
    """One frame for `logits`, in which the blank has 0 and every other symbol has `others`."""
    return torch.full_like(logits[0, 0], others).index_fill(0, torch.tensor([blank], device=logits.device), 0.0)


def masked_mean(state: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """(batch, width): the mean over each item's own frames."""
    total = state.masked_fill(~frame_mask(lengths, state.shape[1])[..., None], 0.0).sum(1)
    return total / lengths.clamp(min=1)[:, None]


@torch.no_grad()
def emitted_share(logits: torch.Tensor, lengths: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """(batch, columns): the log of each column's share of the probability that they get over all frames."""
    emitted = logits[..., columns].float() - logits.float().logsumexp(-1, keepdim=True)
    return emitted.masked_fill(~frame_mask(lengths, logits.shape[1])[..., None], -1e4).logsumexp(1).log_softmax(-1)


@torch.no_grad()
def grow(layer: nn.Linear | nn.Embedding | None, count: int, inputs: bool = False) -> None:
    """Add `count` outputs, or `inputs`, for new letters: each an average letter that is as unlikely as the rarest."""
    if layer is None:
        return
    axis = int(inputs)
    added = layer.weight.mean(axis, keepdim=True).repeat_interleave(count, axis)
    layer.weight = nn.Parameter(torch.cat([layer.weight, added], axis))
    if isinstance(layer, nn.Embedding):
        layer.num_embeddings += count
    else:
        layer.out_features, layer.in_features = layer.weight.shape
        layer.bias = nn.Parameter(torch.cat([layer.bias, layer.bias.min().expand(0 if inputs else count)]))


def mask_time(state: torch.Tensor, share: float, length: int) -> torch.Tensor:
    """Silence about `share` of the frames, in random spans of `length`. A clip may be shorter than a span."""
    if not share:
        return state
    batch, frames, _ = state.shape
    draws = torch.rand(batch, 1, frames + length - 1, device=state.device, generator=fast.generator())
    starts = draws < 1 - (1 - share) ** (1 / length)
    masked = functional.max_pool1d(starts.float(), length, stride=1)
    return state * (1 - masked).transpose(1, 2).to(state.dtype)
