"""A batch without its padding: the clips lie end to end, as one item."""

from collections.abc import Callable

import torch
from torch import Tensor


class Packing:
    """Goes to the layers in place of a mask, and tells them where each clip ends."""

    def __init__(self, real: Tensor) -> None:
        """`real` is (batch, frames), and true where a frame is not padding."""
        self._shape, self._places = real.shape, real.flatten().nonzero()[:, 0]
        self._lengths = real.sum(1).tolist()

    def pack(self, state: Tensor) -> Tensor:
        """From (batch, frames, width) to (1, the real frames, width)."""
        return state.flatten(0, 1).index_select(0, self._places)[None]

    def unpack(self, state: Tensor) -> Tensor:
        """The reverse, with zeros as padding."""
        padded = state.new_zeros(self._shape.numel(), state.shape[-1])
        return padded.index_copy_(0, self._places, state[0]).unflatten(0, self._shape)

    def clip_by_clip(self, function: Callable[..., Tensor], *states: Tensor) -> Tensor:
        """Apply `function` to each clip's part of the packed `states`, and pack its results."""
        clips = zip(*(state.split(self._lengths, 1) for state in states), strict=True)
        return torch.cat([function(*parts) for parts in clips], 1)
