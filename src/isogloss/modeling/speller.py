"""A small network that corrects the letters that the CTC head hears, from what it has learned of the words."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from isogloss.configuration.config import IsoglossConfig
from isogloss.modeling.context import BranchOutput, ContextBlock
from isogloss.modeling.operations import certain_blank, frame_mask

Tensor = torch.Tensor

_KERNEL = 5
_LEAST_LOG = -20.0
_LEAST_LOG_READ = -8.0  # The network cannot tell smaller probabilities apart.
_LEAST_DOUBT = 0.01  # Surer blanks count as equal, so that rounding does not choose among them.
_HEARD_WEIGHT = 0.6  # of the head's log-probabilities in the result


class Speller(nn.Module):
    """From logits to logits of the same shape.

    It takes one step for each letter that greedy decoding would write, so a word looks the same however fast it is
    said. A step has two slots: the letter, which it may change or drop, and the gap after it, where it may add one.
    Each slot's result goes to one frame, and all other frames become blanks.
    """

    def __init__(self, config: IsoglossConfig, layers: int) -> None:
        super().__init__()
        width, self.blank = config.speller_size, config.blank
        self.projection = nn.Linear(4 * config.vocab_size, width)
        self.blocks = nn.ModuleList(ContextBlock(width, _KERNEL, 0.0) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.output = BranchOutput(width, 2 * config.vocab_size)

    def forward(self, logits: Tensor, lengths: Tensor) -> Tensor:
        """`logits` is (batch, frames, alphabet), and `lengths` gives the frames that are not padding."""
        logs = logits.float().log_softmax(-1).clamp(min=_LEAST_LOG)
        is_real = frame_mask(lengths, logs.shape[1])
        logs = torch.where(is_real[..., None], logs, certain_blank(logs, self.blank, _LEAST_LOG))
        best = logs.argmax(-1)
        is_gap = best == self.blank
        is_onset = ~is_gap & (best != functional.pad(best, (1, 0), value=self.blank)[:, :-1])
        steps = is_onset.long().cumsum(1)  # Step 0 has only the gap before the first letter.
        # An exported graph cannot take a size from the values.
        step_count = 1 + (logs.shape[1] if torch.compiler.is_exporting() else int(steps.max()))

        heard = self._pool(logs, 2 * steps + is_gap, step_count)
        spelled = self._correct(heard, frame_mask(1 + steps[:, -1], step_count))

        # A new letter goes where a blank is least sure, or else to a later frame of the letter before it.
        doubt = (-logs[..., self.blank]).clamp(min=_LEAST_DOUBT)
        fitness = torch.where(is_gap, doubt, -1.0).masked_fill(is_onset | ~is_real, -2.0)
        is_chosen = is_onset | (_is_first_highest(fitness, steps, step_count) & is_real)
        slots = (2 * steps + ~is_onset)[..., None].expand_as(logs)
        return torch.where(is_chosen[..., None], spelled.gather(1, slots), certain_blank(logs, self.blank))

    @torch.inference_mode()
    def respell(self, logits: np.ndarray) -> np.ndarray:
        """The same for one utterance's (frames, alphabet)."""
        if not len(logits):
            return logits
        batch = torch.tensor(logits, device=self.output.weight.device)[None]
        return self(batch, torch.tensor([len(logits)], device=batch.device))[0].cpu().numpy()

    def _pool(self, logs: Tensor, slots: Tensor, step_count: int) -> Tensor:
        """(batch, 2 × steps, alphabet): each symbol's highest log-probability in each slot's frames."""
        batch, _, symbols = logs.shape
        letter, gap = logs.new_full((symbols,), _LEAST_LOG), certain_blank(logs, self.blank, _LEAST_LOG)
        empty = torch.stack([letter, gap]).repeat(batch, step_count, 1)
        return empty.scatter_reduce(1, slots[..., None].expand_as(logs), logs, "amax")

    def _correct(self, heard: Tensor, is_real: Tensor) -> Tensor:
        """The logits of each slot. `is_real` is (batch, steps)."""
        features = torch.cat([2 * heard.exp(), 1 - heard.clamp(min=_LEAST_LOG_READ) / _LEAST_LOG_READ], -1)
        state = self.projection(features.view(len(heard), -1, self.projection.in_features).to(self.norm.weight.dtype))
        for block in self.blocks:
            state = block(state, is_real[..., None].to(state.dtype))
        return _HEARD_WEIGHT * heard + self.output(self.norm(state)).view_as(heard)


def _is_first_highest(values: Tensor, groups: Tensor, group_count: int) -> Tensor:
    """True at one place in each group of each row: the first with the group's highest value."""

    def highest(among: Tensor) -> Tensor:
        lowest = among.new_full((len(among), group_count), -torch.inf)
        return lowest.scatter_reduce(1, groups, among, "amax").gather(1, groups)

    earliness = -torch.arange(values.shape[1], device=values.device).float().expand_as(values)
    return earliness == highest(earliness.masked_fill(values < highest(values), -torch.inf))
