"""On a processor, drawing a random number for each value takes a fifth of a training step. This draws one for eight."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch.nn import functional

from isogloss.modeling.fast.switch import applies_to

_GENERATOR: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


def dropout(state: torch.Tensor, share: float, training: bool) -> torch.Tensor:
    """`functional.dropout`, with `share` rounded to 256ths."""
    dropped = round(256 * share)
    if not (training and dropped < 256 and applies_to(state)):
        return functional.dropout(state, share, training)
    if not dropped:
        return state
    kept = random_octets(state.shape).ge_(dropped).to(state.dtype)
    return state * kept.mul_(256 / (256 - dropped))


def random_octets(shape: torch.Size) -> torch.Tensor:
    """Numbers from 0 to 255."""
    count = shape.numel()
    numbers = torch.empty(-(-count // 8), dtype=torch.int64).random_(-(2**63), None, generator=generator())
    return numbers.view(torch.uint8)[:count].view(shape)


def generator() -> torch.Generator | None:
    """Where this thread draws the head's noise from. `None` is torch's own generator."""
    return _GENERATOR.get()


@contextmanager
def drawing_from(source: torch.Generator) -> Iterator[None]:
    """Give this thread a generator of its own. Threads that shared one would draw in no fixed order."""
    token = _GENERATOR.set(source)
    try:
        yield
    finally:
        _GENERATOR.reset(token)
