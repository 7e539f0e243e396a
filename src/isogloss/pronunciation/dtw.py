"""Normalised dynamic time warping between many segments at once.

Segments of one length form a block. One matrix product gives every frame distance between two blocks, and since all
their pairs have the same shape, the recursion runs over many pairs in step.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from torch.nn import functional

from isogloss.errors import IsoglossError
from isogloss.pronunciation.warping import warp_in_numba, warp_in_torch

Metric = Literal["cosine", "euclidean"]

# Frames in a block. A processor wants two blocks' distances in its cache, and a GPU wants few, large kernels.
_CPU_FRAMES = 1024
_GPU_FRAMES = 8192


class Block(NamedTuple):
    """Segments of one length.

    Attributes:
        members: (count,), their places in the list of segments.
        frames: (length, count, width). For the cosine distance each frame has norm 1.
        squares: (length * count,), the frames' squared norms.
    """

    members: np.ndarray
    frames: torch.Tensor
    squares: torch.Tensor


class PairwiseDtw:
    """The distance between every two segments: the cost of their cheapest warping path, over its number of cells.

    Args:
        segments: Each of shape (frames, width), with at least one frame.
        metric: The distance between two frames.
        device: Where to compute. On a processor, as many threads work as torch is set to use.
        product: Computes `first @ second.T`.
    """

    def __init__(
        self,
        segments: Sequence[np.ndarray],
        metric: Metric = "cosine",
        *,
        device: str | torch.device = "cpu",
        product: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = functional.linear,
    ) -> None:
        if metric not in get_args(Metric):
            raise IsoglossError(f"The metric must be {' or '.join(get_args(Metric))}, not {metric!r}.")
        if not all(map(len, segments)):
            raise IsoglossError("A segment has no frames, so it has no distance. Leave it out.")
        self._metric, self._device, self._product = metric, torch.device(device), product
        self._on_cpu = self._device.type == "cpu"
        by_length = defaultdict(list)
        for index, segment in enumerate(segments):
            by_length[len(segment)].append(index)
        most = _CPU_FRAMES if self._on_cpu else _GPU_FRAMES
        self.blocks = [
            self._block(segments, members)
            for length, indices in sorted(by_length.items())
            for members in np.array_split(indices, min(len(indices), -(-length * len(indices) // most)))
        ]

    def strips(self, first: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each block from `first` on: its members, those of itself and all later blocks, and their distances.

        Each pair of different segments has its distance in one strip, once. The other cells are 0.
        """
        with _workers(torch.get_num_threads() if self._on_cpu else 1) as pool:
            for index, block in enumerate(self.blocks[first:], first):
                others = self.blocks[index:]
                own, *rest = pool.map(self._between, [block] * len(others), others)
                columns = np.concatenate([other.members for other in others])
                yield block.members, columns, np.hstack([np.triu(own, 1), *rest])

    def cells(self) -> np.ndarray:
        """(blocks,), the frame distances in each strip, which its time is proportional to."""
        frames = np.array([len(block.squares) for block in self.blocks], dtype=np.float64)
        return frames * frames[::-1].cumsum()[::-1]

    def table(self) -> np.ndarray:
        """All distances, (segments, segments)."""
        table = np.zeros((sum(len(block.members) for block in self.blocks),) * 2, dtype=np.float32)
        for rows, columns, distances in self.strips():
            table[np.ix_(rows, columns)] = distances
        return table + table.T

    def _block(self, segments: Sequence[np.ndarray], members: np.ndarray) -> Block:
        frames = torch.from_numpy(np.stack([segments[member] for member in members], axis=1)).to(self._device).float()
        if self._metric == "cosine":
            frames = functional.normalize(frames, dim=-1)
        return Block(members, frames, frames.square().sum(-1).flatten())

    @torch.no_grad()
    def _between(self, first: Block, second: Block) -> np.ndarray:
        costs = self._product(first.frames.flatten(0, 1), second.frames.flatten(0, 1))
        if self._metric == "cosine":
            torch.sub(1, costs, out=costs)
        else:
            costs.mul_(-2).add_(first.squares[:, None]).add_(second.squares).clamp_(min=0).sqrt_()
        costs = costs.view(*first.frames.shape[:2], *second.frames.shape[:2])
        return warp_in_numba(costs.numpy()) if self._on_cpu else warp_in_torch(costs).cpu().numpy()


@contextmanager
def _workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Each thread takes whole pairs of blocks, so its products must not start threads of their own."""
    before = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(before)
