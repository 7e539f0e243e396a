"""Saving loses nothing, and touches only what is ours."""

import copy
import json

import pytest
import torch
from planted import noise, save_checkpoint
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from isogloss import IsoglossError, IsoglossForCTC
from isogloss.processing.history import History

HISTORY = History({"0123456789abcdef": [[0.0, 1.0]]})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@torch.no_grad()
def logits(model):
    return model(torch.from_numpy(noise(1))[None]).logits


@pytest.fixture(params=["head", "adapters"])
def folder(request, new_model, tmp_path):
    """As `train` leaves it."""
    model, processor = new_model("hubert", tune=request.param)
    model.history = HISTORY
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    (tmp_path / "plan.json").write_text(json.dumps({"run": {}, "dev": None}))
    (tmp_path / "_lm.json").write_text("{}")
    return tmp_path


def test_saving_a_model_over_itself_changes_nothing(folder):
    before = contents(folder)
    IsoglossForCTC.from_pretrained(folder).save_pretrained(folder)
    assert contents(folder) == before


def test_the_same_weights_in_another_form_keep_their_records(folder):
    IsoglossForCTC.from_pretrained(folder).save_pretrained(folder, with_backbone=True, max_shard_size="50KB")
    assert {"plan.json", "_lm.json", "history.json"} <= contents(folder).keys()
    assert not {"model.safetensors", "_backbone.json"} & contents(folder).keys()


def test_other_weights_outdate_the_plan_and_the_tuned_search(folder):
    model = IsoglossForCTC.from_pretrained(folder)
    model.lm_head.bias.data[-1] += 1
    model.save_pretrained(folder)
    assert not {"plan.json", "_lm.json"} & contents(folder).keys()


@pytest.mark.parametrize("text", ['{"monday": "record"}', "[1, 2]", "not JSON"])
def test_a_users_own_plan_and_history_are_left_alone(new_model, tmp_path, text):
    model, _ = new_model()
    for name in ("plan.json", "history.json"):
        (tmp_path / name).write_text(text)
    for history in (HISTORY, History()):
        model.history = history
        model.save_pretrained(tmp_path)
        assert [(tmp_path / name).read_text() for name in ("plan.json", "history.json")] == [text, text]
        assert IsoglossForCTC.from_pretrained(tmp_path).history.trained == history.trained


@pytest.mark.parametrize("key", ["layers.0.feed_forward.output_dense.weight", "pos_conv_embed.batch_norm.running_var"])
def test_a_change_to_any_value_of_the_backbone_is_saved(new_model, tmp_path, key):
    model, _ = new_model("hubert", tune="adapters")
    model.encoder.model.encoder.state_dict()[key].view(-1)[-1] += 5
    model.save_pretrained(tmp_path)
    assert torch.equal(logits(IsoglossForCTC.from_pretrained(tmp_path)), logits(model))


def test_an_adapter_refuses_a_backbone_whose_last_value_differs(new_model, tmp_path):
    new_model("hubert", tune="adapters")[0].save_pretrained(tmp_path / "adapter")
    path = save_checkpoint("hubert", tmp_path / "other") / "model.safetensors"
    weights = load_file(path)
    weights["hubert.encoder.layers.0.feed_forward.output_dense.weight"][-1, -1] += 1
    save_file(weights, path)
    with pytest.raises(IsoglossError, match="was made for"):
        IsoglossForCTC.from_pretrained(tmp_path / "adapter", backbone=path.parent)


@pytest.mark.parametrize("fusion", ["policy", "attention"])
@pytest.mark.parametrize("whole", [False, True])
def test_a_fusion_is_saved_and_loaded_whole(new_model, tmp_path, fusion, whole):
    model, _ = new_model("hubert", 1, tune="adapters", num_adapters=2, fusion=fusion)
    for weight in model.encoder.layers[0].adapters.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(tmp_path / "model", with_backbone=whole)
    assert torch.equal(logits(IsoglossForCTC.from_pretrained(tmp_path / "model")), logits(model))


def test_a_copy_of_a_model_swaps_its_own_adapters(new_model, tmp_path):
    model, processor = new_model("hubert", tune="adapters")
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    untrained = logits(model)
    model.encoder.layers[-1].adapters.at(0).up_bias.data.normal_()
    trained, other = logits(model), copy.deepcopy(model)
    other.swap_adapter(tmp_path)
    assert_close((logits(other), logits(model)), (untrained, trained))
