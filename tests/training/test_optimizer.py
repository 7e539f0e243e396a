import pytest
import torch
from transformers import Wav2Vec2Config

from isogloss import IsoglossConfig, IsoglossTrainingArguments
from isogloss.modeling import adapters as module
from isogloss.training.optimizer import parameter_groups


def test_the_encoder_has_a_rate_of_its_own_and_only_matrices_decay(new_model, tmp_path):
    model, _ = new_model(tune="adapters")
    args = IsoglossTrainingArguments(str(tmp_path), learning_rate=0.5, encoder_learning_rate=0.25, weight_decay=0.2)
    groups = {id(one): (g["lr"], g["weight_decay"]) for g in parameter_groups(model, args) for one in g["params"]}
    adapter = model.encoder.layers[-1].adapters.at(0)
    weights = model.lm_head.weight, model.lm_head.bias, adapter.down_weight, adapter.norm_weight
    assert [groups[id(weight)] for weight in weights] == [(0.5, 0.2), (0.5, 0), (0.25, 0.01), (0.25, 0)]


def test_attention_fusion_learns_more_slowly_than_the_adapters(new_model, tmp_path):
    model, _ = new_model(tune="adapters", num_adapters=2, fusion="attention")
    groups = parameter_groups(model, IsoglossTrainingArguments(str(tmp_path)))
    rates = {id(one): group["lr"] for group in groups for one in group["params"]}
    adapters = model.encoder.layers[0].adapters
    assert rates[id(adapters.fusion.value)] < rates[id(adapters.at(0).up_weight)]


@pytest.mark.parametrize("centred", [True, False])
def test_wide_adapters_stay_alive_only_because_they_learn_from_what_varies(monkeypatch, centred):
    """As in a real encoder, most of the state is constant and the gradient is mostly noise."""
    if not centred:
        monkeypatch.setattr(module, "read_state", lambda *parts: torch.nn.functional.linear(*parts[:3]))
    torch.manual_seed(0)
    encoder = Wav2Vec2Config(hidden_size=1024, num_attention_heads=16)
    config = IsoglossConfig(encoder_config=encoder, tune="adapters", num_adapters=3, adapter_size=16, dropout=0)
    adapters, constant = module.LayerAdapters(config), torch.randn(1024)
    steps = torch.optim.AdamW(adapters.parameters(), 5e-4)
    for _ in range(150):
        state = constant + 0.6 * torch.randn(64, 1024)
        (adapters(state, 0) - state - torch.randn(64, 1024)).square().mean().backward()
        steps.step()
        steps.zero_grad()
    alive = (adapters.at(0)._hidden(state) > 0).float().mean()
    greatest_share = adapters.fusion(state, adapters.at(0))[1].mean(0).max()
    assert (alive > 0.2, greatest_share < 0.9) == (centred, centred)
