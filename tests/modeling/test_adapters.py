"""Adapters and their fusion, on every encoder family."""

import copy
import json
import shutil

import pytest
import torch
from datasets import Dataset
from planted import FAMILIES, RATE, noise, save_checkpoint
from safetensors.torch import load_file, save_file
from torch.nn import functional
from torch.testing import assert_close

from isogloss import IsoglossError, IsoglossForCTC, IsoglossProcessor
from isogloss.modeling.adapters import attached

every_family = pytest.mark.parametrize("family", FAMILIES)
ADAPTED = {"tune": "adapters", "adapter_layers": 2, "adapter_size": 4}
NO_NOISE = {"dropout": 0, "mix_dropout": 0, "channel_mask_prob": 0, "time_mask_prob": 0}
CLOSE = {"atol": 2e-4, "rtol": 1e-3}


def inputs(processor, *clips, text=None):
    return processor(list(clips or [noise(1)]), text, sampling_rate=RATE, return_tensors="pt")


@torch.no_grad()
def logits(model, processor):
    return model(**inputs(processor)).logits


def adapter_weights(model):
    return {name: weight for name, weight in model.named_parameters() if ".adapters." in name}


def as_if_trained(model):
    for weight in adapter_weights(model).values():
        weight.data += 0.3 * torch.randn_like(weight)
    return model


@pytest.fixture
def source(checkpoint, tmp_path):
    """Saves an adapter for a language, and gives its folder."""

    def save(language, letters="ab", family="w2v-bert", num_layers=3, encoder=None, **settings):
        encoder = encoder or checkpoint(family)
        processor = IsoglossProcessor.from_corpus(
            Dataset.from_dict({"text": [letters], "language": [language]}), encoder
        )
        torch.manual_seed(len(list(tmp_path.iterdir())))
        small = {"context_size": 16, "context_layers": 1}
        model = as_if_trained(IsoglossForCTC.from_encoder(encoder, processor, num_layers, **small | ADAPTED | settings))
        for part in (model, processor):
            part.save_pretrained(tmp_path / language)
        return tmp_path / language

    return save


def load(folder):
    return IsoglossForCTC.from_pretrained(folder), IsoglossProcessor.from_pretrained(folder)


@every_family
def test_a_new_adapter_changes_no_output(new_model, family):
    model, processor = new_model(family, 3)
    before = logits(model, processor)
    model.set_tuning("adapters", 2)
    assert torch.equal(logits(model, processor), before)
    assert not torch.allclose(logits(as_if_trained(model), processor), before, atol=1e-3)


def test_an_adapter_is_the_specified_bottleneck(new_model):
    adapters = attached(as_if_trained(new_model(**ADAPTED, num_adapters=3)[0]).encoder.layers)[1]
    own, state = adapters.at(0), torch.randn(2, 5, 32)
    weights = functional.linear(state, adapters.fusion.weight, adapters.fusion.bias).softmax(-1)
    expected = state.clone()
    for n in range(3):
        normed = functional.layer_norm(state, [32], own.norm_weight[n], own.norm_bias[n])
        hidden = functional.gelu(functional.linear(normed, own.down_weight[n], own.down_bias[n]))
        expected += weights[..., n, None] * (hidden @ own.up_weight[n] + own.up_bias[n])
    own.dropout.p = 0
    for is_training in (False, True):
        assert_close(adapters.train(is_training)(state, 1), expected, atol=1e-5, rtol=1e-4)
    assert sum(weight.numel() for weight in adapters.parameters()) == 3 * (2 * 32 * 4 + 4 + 3 * 32) + 3 * (32 + 1)


@every_family
def test_fusing_one_source_or_choosing_one_equals_that_adapter(source, family):
    sources = [source(name, family=family) for name in ("qaa", "qab", "qac")]
    plain, processor = load(sources[1])
    assert_close(logits(IsoglossForCTC.from_adapters(sources[1:2], processor), processor), logits(plain, processor))
    fused = IsoglossForCTC.from_adapters(sources, processor, context_from=sources[1])
    assert not torch.allclose(logits(fused, processor), logits(plain, processor), **CLOSE)
    for adapters in attached(fused.encoder.layers).values():
        adapters.fusion.bias.data[1] = 100
    assert_close(logits(fused, processor), logits(plain, processor), **CLOSE)
    assert fused.config.adapter_sources == ["qaa", "qab", "qac"]


@every_family
def test_both_sites_hold_one_tensor_also_after_reloading_and_copying(source, family):
    model, _ = load(source("qaa", family=family))
    for one in (model, copy.deepcopy(model)):
        layer = one.encoder.layers[2]
        hooks = [
            hook for name in one.config.family.adapter_sites for hook in getattr(layer, name)._forward_hooks.values()
        ]
        first, second = (hook.adapters.at(hook.site).up_weight for hook in hooks)
        assert first is second is layer.adapters.sites[0].up_weight


@every_family
def test_every_source_gets_a_gradient_and_the_backbone_none(source, family):
    sources = [source(name, family=family) for name in ("qaa", "qab")]
    processor = IsoglossProcessor.from_pretrained(sources[0])
    model = IsoglossForCTC.from_adapters(sources, processor).train()
    before = copy.deepcopy(model.state_dict())
    model(**inputs(processor, text="ab")).loss.backward()
    assert all(weight.grad[n].any() for weight in adapter_weights(model).values() for n in range(2))
    torch.optim.AdamW(model.parameters()).step()
    changed = {name for name, value in model.state_dict().items() if not torch.equal(value, before[name])}
    assert {name for name in changed if name.startswith("encoder.")} == adapter_weights(model).keys()


@every_family
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_gives_the_same_gradients(new_model, family, reentrant):
    model, processor = new_model(family, 3, **ADAPTED | NO_NOISE, num_adapters=2)
    gradients = []
    for one in (as_if_trained(model), copy.deepcopy(model)):
        if gradients:
            one.activation_checkpointing_enable({"use_reentrant": reentrant})
        torch.manual_seed(0)
        one.train()(**inputs(processor, noise(1), noise(0.6), text=["ab", "k"])).loss.backward()
        gradients.append({name: weight.grad for name, weight in adapter_weights(one).items()})
    assert_close(*gradients, **CLOSE)


@every_family
def test_fusion_weights_sum_to_one_and_ignore_padding(new_model, family):
    model, processor = new_model(family, 3, **ADAPTED, num_adapters=3)
    as_if_trained(model)
    both, alone = (
        model(**inputs(processor, *clips), output_fusion_weights=True)
        for clips in ([noise(0.5), noise(1)], [noise(0.5)])
    )
    frames, weights = alone.lengths[0], both.fusion_weights
    assert weights.shape == (2, both.lengths[1], 2, 2, 3) and not weights[0, frames:].any()
    assert_close(weights[1].sum(-1), torch.ones_like(weights[1, ..., 0]))
    assert_close(weights[0, :frames], alone.fusion_weights[0], **CLOSE)
    assert model(**inputs(processor)).fusion_weights is None


def test_a_model_without_adapters_has_no_fusion_weights(new_model):
    model, processor = new_model()
    with pytest.raises(IsoglossError, match="no fusion weights"):
        model(**inputs(processor), output_fusion_weights=True)


def test_the_baselines_are_settings(source):
    sources = [source(name) for name in ("qaa", "qab")]
    processor, saved = (
        IsoglossProcessor.from_pretrained(sources[0]),
        [load_file(one / "model.safetensors") for one in sources],
    )
    for name, weight in adapter_weights(IsoglossForCTC.from_adapters(sources, processor, num_adapters=1)).items():
        assert_close(weight, (saved[0][name] + saved[1][name]) / 2)
    frozen = adapter_weights(IsoglossForCTC.from_adapters(sources, processor, freeze_adapters=True))
    assert all(weight.requires_grad == (".fusion." in name) for name, weight in frozen.items())
    shared, unshared = (
        IsoglossForCTC.from_adapters(sources, processor, share_adapter_sites=it) for it in (True, False)
    )
    assert_close(logits(unshared, processor), logits(shared, processor))
    first, second = attached(unshared.encoder.layers)[2].sites
    assert first.up_weight.data_ptr() != second.up_weight.data_ptr()
    attention = IsoglossForCTC.from_adapters(sources, processor, fusion="attention")
    for adapters in attached(attention.encoder.layers).values():
        adapters.fusion.query.data.zero_()  # Equal weights, as an untrained policy has.
    assert_close(logits(attention, processor), logits(shared, processor), atol=2e-3, rtol=0)


@every_family
def test_an_adapter_is_saved_without_its_backbone(new_model, family, tmp_path):
    model, processor = new_model(family, 3, **ADAPTED)
    as_if_trained(model).save_pretrained(tmp_path)
    assert {key for key in load_file(tmp_path / "model.safetensors") if key.startswith("encoder.")} == adapter_weights(
        model
    ).keys()
    assert torch.equal(logits(IsoglossForCTC.from_pretrained(tmp_path), processor), logits(model, processor))


def test_a_changed_backbone_is_saved_whole(new_model, tmp_path):
    model, processor = new_model(**ADAPTED)
    model.encoder.layers[0].final_layer_norm.weight.data += 1
    model.save_pretrained(tmp_path)
    again = IsoglossForCTC.from_pretrained(tmp_path)
    assert again.config.backbone_saved and torch.equal(logits(again, processor), logits(model, processor))
    again.save_pretrained(tmp_path / "later")  # The first folder, that backbone's only other home, may be replaced.
    assert again.config.backbone_saved


def test_adapters_can_go_on_a_stock_checkpoint_or_a_whole_model(checkpoint, trained, tmp_path):
    for start in (checkpoint("xls-r"), trained):
        model, processor = load(start)
        model.set_tuning("adapters")
        as_if_trained(model).save_pretrained(tmp_path)
        assert not model.config.backbone_saved
        assert torch.equal(logits(IsoglossForCTC.from_pretrained(tmp_path), processor), logits(model, processor))


def test_a_moved_or_changed_backbone_is_named(source, tmp_path, monkeypatch):
    encoder = save_checkpoint("hubert", tmp_path / "encoder")
    folder = source("qaa", encoder=encoder)
    monkeypatch.setenv("ISOGLOSS_BACKBONE", "not needed yet")
    expected = logits(*load(folder))
    monkeypatch.delenv("ISOGLOSS_BACKBONE")
    moved = encoder.rename(tmp_path / "moved")
    with pytest.raises(IsoglossError, match=r"That folder is gone.*ISOGLOSS_BACKBONE"):
        load(folder)
    monkeypatch.setenv("ISOGLOSS_BACKBONE", str(moved))
    assert torch.equal(logits(*load(folder)), expected)
    save_file(
        {key: value + 0.01 for key, value in load_file(moved / "model.safetensors").items()},
        moved / "model.safetensors",
    )
    with pytest.raises(IsoglossError, match=r"qaa was made for .* but .*moved has"):
        load(folder)


def test_adapter_head_and_alphabet_switch_together(source):
    first, second = source("qaa", "ab"), source("qab", "xyz", adapter_size=8, context_size=24)
    model, processor = load(first)
    before, backbone = logits(model, processor), model.encoder.layers[0].ffn1.output_dense.weight
    other = model.swap_adapter(second)
    assert other.alphabet.symbols[2:] == ("x", "y", "z") and model.config.languages == ["qab"]
    assert torch.equal(logits(model, other), logits(*load(second)))
    assert torch.equal(logits(model, model.swap_adapter(first)), before)
    assert model.encoder.layers[0].ffn1.output_dense.weight is backbone


def test_a_failed_swap_leaves_the_model_as_it_was(source, checkpoint, tmp_path):
    model, processor = load(source("qaa"))
    before, config = logits(model, processor), model.config.to_dict()
    damaged, cut = source("qad", "xyz"), shutil.copytree(tmp_path / "qaa", tmp_path / "cut")
    save_file(dict(list(load_file(damaged / "model.safetensors").items())[1:]), damaged / "model.safetensors")
    (cut / "model.safetensors").write_bytes((cut / "model.safetensors").read_bytes()[:999])
    for folder, message in {
        source("qab", family="hubert"): r"a hubert encoder .* a wav2vec2-bert encoder",
        source("qac", num_layers=2): r"2 layers .*3 layers",
        damaged: "do not fit",
        cut: "missing or damaged",
        checkpoint(): "not an isogloss adapter",
    }.items():
        with pytest.raises(IsoglossError, match=message):
            model.swap_adapter(folder)
        assert torch.equal(logits(model, processor), before) and model.config.to_dict() == config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"family": "hubert"}, r"qab was made for a hubert .*qaa has a wav2vec2-bert"),
        ({"num_layers": 2}, r"2 layers .*3 layers"),
        ({"adapter_size": 8}, r"qab has adapters of width 8, but .*qaa has adapters of width 4"),
        ({"num_adapters": 2}, "is a fusion itself"),
        ({"adapter_layers": 0, "tune": "head"}, "has no adapters"),
    ],
)
def test_sources_that_do_not_fit_together_are_refused(source, settings, message):
    sources = [source("qaa"), source("qab", **settings)]
    with pytest.raises(IsoglossError, match=message):
        IsoglossForCTC.from_adapters(sources, IsoglossProcessor.from_pretrained(sources[0]))


def test_a_source_with_adapters_in_fewer_layers_fuses_and_keeps_its_results(source):
    sources = [source("qaa", adapter_layers=1), source("qab", adapter_layers=3)]
    shallow, processor = load(sources[0])
    fused = IsoglossForCTC.from_adapters(sources, processor)
    assert list(attached(fused.encoder.layers)) == [0, 1, 2]
    for adapters in attached(fused.encoder.layers).values():
        adapters.fusion.bias.data[0] = 100
    assert_close(logits(fused, processor), logits(shallow, processor), **CLOSE)


def test_adapters_go_in_every_layer_and_learn_from_masked_frames(new_model):
    model, processor = new_model("whisper", 3, tune="adapters", time_mask_prob=1)
    assert list(attached(model.encoder.layers)) == [0, 1, 2]
    silenced = []
    model.encoder.layers[0].register_forward_pre_hook(lambda _, given: silenced.append((~given[0].any(-1)).sum()))
    for is_training in (True, False):
        model.train(is_training)(**inputs(processor, noise(2)))
    assert silenced[0] > 0 and silenced[1] == 0


def test_context_layers_of_another_shape_start_afresh_or_are_refused(source, caplog):
    folder = source("qaa")
    processor = IsoglossProcessor.from_pretrained(folder)
    assert IsoglossForCTC.from_adapters([folder], processor, mix_layers=None).context is None
    assert "start afresh" in caplog.text
    with pytest.raises(IsoglossError, match="another context_size"):
        IsoglossForCTC.from_adapters([], processor, folder, context_size=8)


def test_an_adapter_goes_to_the_hub_and_back_without_a_path(source, checkpoint, hub, tmp_path):
    from loopback_hub import Repo

    files = {path.name: path.read_bytes() for path in checkpoint().iterdir()}
    hub.repos["lab/encoder"] = Repo(False, files)
    for name, encoder in {"named": "lab/encoder", "local": checkpoint()}.items():
        model, processor = load(source(name, encoder=encoder))
        for part in (model, processor):
            part.push_to_hub(f"team/{name}")
        pushed = hub.repos[f"team/{name}"]
        assert pushed.private and not any(str(tmp_path.parent).encode() in body for body in pushed.files.values())
        assert json.loads(pushed.files["config.json"])["backbone_saved"] is False
    assert torch.equal(logits(*load("team/named")), logits(*load(tmp_path / "named")))
    with pytest.raises(IsoglossError, match="the computer that trained it"):
        load("team/local")
    assert torch.equal(
        logits(IsoglossForCTC.from_pretrained("team/local", backbone="lab/encoder"), processor),
        logits(model, processor),
    )
