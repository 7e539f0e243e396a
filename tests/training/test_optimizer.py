from types import SimpleNamespace

import pytest
import torch
from torch import nn

from isogloss import IsoglossTrainingArguments
from isogloss.modeling.adapters import LayerAdapters
from isogloss.training import optimizer


@pytest.mark.parametrize("slowed", [True, False])
def test_wide_adapters_stay_alive_and_share_the_frames_only_if_their_inputs_learn_slowly(tmp_path, monkeypatch, slowed):
    """As in a real encoder, most of the state is constant and the gradient is mostly noise."""
    if not slowed:
        monkeypatch.setattr(optimizer, "_FULL_RATE_INPUTS", 1024)
    torch.manual_seed(0)
    shape = {"num_adapters": 3, "adapter_size": 16, "share_adapter_sites": True, "fusion": "policy"}
    config = SimpleNamespace(encoder=SimpleNamespace(hidden_size=1024), tune="adapters", **shape)
    adapters, constant = LayerAdapters(config), torch.randn(1024)
    model = nn.ModuleDict({"encoder": nn.ModuleDict({"adapters": adapters})})
    model.config = config
    steps = torch.optim.AdamW(optimizer.parameter_groups(model, IsoglossTrainingArguments(str(tmp_path))))
    for _ in range(40):
        state = constant + 0.6 * torch.randn(64, 1024)
        (adapters(state, 0) - state - torch.randn(64, 1024)).square().mean().backward()
        steps.step()
        steps.zero_grad()
    alive = (adapters.at(0)._hidden(state) > 0).float().mean()
    greatest_share = adapters.fusion(state, adapters.at(0))[1].mean(0).max()
    assert (alive > 0.1, greatest_share < 0.9) == (slowed, slowed)
