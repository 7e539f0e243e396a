"""A head's training step as two halves of its batch, side by side.

The head's operations are too small for torch to share out well among the cores. Each weight's gradient is the sum of
two parts, which is the same in either order, so a run stays repeatable.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from isogloss.features.workers import worker_pool
from isogloss.modeling import fast
from isogloss.modeling.ctc import IsoglossForCTC

Step = Callable[[dict[str, Any]], torch.Tensor]
"""Takes the model's arguments forward and back, and gives their share of the whole batch's loss."""


def can_be_halved(model: torch.nn.Module) -> bool:
    """Whether the model's loss is a sum over clips, and all its noise follows `fast.drawing_from`."""
    if type(model) is not IsoglossForCTC or model.device.type != "cpu" or not fast.enabled():
        return False
    return model.context is not None and model.config.tune == "head"


class Halves:
    """Keeps the two threads between steps. Call `close` at the end."""

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None
        self._cores = 0

    def run(self, step: Step, inputs: dict[str, Any]) -> torch.Tensor:
        """Take the step, in halves if there are two clips and two cores. Returns the whole loss."""
        clips, cores = len(inputs["labels"]), torch.get_num_threads()
        if clips < 2 or cores < 2:
            return step(inputs)
        if self._pool is None or cores != self._cores:
            self.close()
            self._pool, self._cores = worker_pool(2), cores

        def take(rows: slice, seed: int) -> torch.Tensor:
            with fast.drawing_from(torch.Generator().manual_seed(seed)):
                return step(_rows_of(inputs, rows))

        seeds = torch.randint(2**62, [2]).tolist()
        first, second = self._pool.map(take, [slice(clips // 2), slice(clips // 2, None)], seeds)
        return first + second

    def close(self) -> None:
        """End the threads."""
        if self._pool is not None:
            self._pool.shutdown()
        self._pool = None


def _rows_of(inputs: Mapping[str, Any], rows: slice) -> dict[str, Any]:
    return {
        name: _rows_of(value, rows) if isinstance(value, Mapping) else value[rows] for name, value in inputs.items()
    }
