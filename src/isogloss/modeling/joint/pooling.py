"""Taking an utterance's mean where someone speaks. Its pauses tell of the room and the microphone, not the dialect."""

import torch
from torch.nn import functional

from isogloss.modeling.operations import frame_mask

Tensor = torch.Tensor

_REACH = 2  # CTC marks a sound at one step, but the sound lasts for about this many more on either side.
_FLOOR = 1e-4  # With no letter at all, every step counts the same.


@torch.no_grad()
def speech_shares(blanks: Tensor, steps: Tensor) -> Tensor:
    """(batch, steps): each step's share of its utterance, from the probability that the step is blank."""
    mask = frame_mask(steps, blanks.shape[1])
    letters = (1 - blanks.float()).masked_fill(~mask, 0.0)
    near_letters = functional.max_pool1d(letters[:, None], 2 * _REACH + 1, stride=1, padding=_REACH)[:, 0]
    weights = (near_letters + _FLOOR) * mask
    return weights / weights.sum(1, keepdim=True).clamp(min=_FLOOR)


def pool(state: Tensor, shares: Tensor) -> Tensor:
    """(batch, width), in float32: the mean of `state` in which each step has its share."""
    return (state.float() * shares[..., None]).sum(1)
