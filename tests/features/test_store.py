import shutil
import stat

import pytest
import torch
from planted import FAMILIES, RATE, noise, write_wav
from torch.testing import assert_close

from isogloss.features.store import FeatureStore, Take
from isogloss.processing.audio import Clip


def takes(count, first_seed=0):
    return [Take(Clip(noise(1 + seed % 3 / 4, seed), rate=RATE), 1.0) for seed in range(first_seed, first_seed + count)]


def names(cache):
    return {path.name for path in cache.iterdir()}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("tune", "tuned_layers"), [("head", None), ("lora", 1), ("full", None)])
@torch.no_grad()
def test_cached_and_live_logits_agree(new_model, cache, family, tune, tuned_layers, monkeypatch):
    model, processor = new_model(family, tune=tune, tuned_layers=tuned_layers)
    batch = takes(3)
    live = model(**processor([take.clip for take in batch], return_tensors="pt")).logits
    FeatureStore(model.train(), processor, torch.float32).fill(batch)
    monkeypatch.setattr(model, "encode_prefix", None)
    cached = model.eval()(prefix=FeatureStore(model, processor, torch.float32).batch(batch)).logits
    assert_close(cached[:, : live.shape[1]], live, atol=0.02, rtol=0)


@pytest.mark.parametrize("settings", [{}, {"tune": "lora", "tuned_layers": 1}, {"adapter_layers": 1}])
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_int8_entries_are_near_the_exact_ones_and_kept_apart(new_model, cache, settings, precision):
    parts = new_model(**settings)
    exact, count = FeatureStore(*parts, precision).batch(takes(2)), len(names(cache))
    FeatureStore(*parts, precision, int8=True).fill(takes(2))
    coarse = FeatureStore(*parts, precision, int8=True).batch(takes(2))
    assert 0 < (coarse["tap_1"] - exact["tap_1"]).abs().mean() < 0.03 and len(names(cache)) == 2 * count
    assert_close(FeatureStore(*parts, precision).batch(takes(2)), exact, atol=0, rtol=0)


def test_exact_entries_can_stand_in_for_missing_ones(new_model, cache):
    parts = new_model()
    exact = FeatureStore(*parts, torch.float32, exact=True).batch(takes(2))
    store = FeatureStore(*parts, torch.float32, int8=True, or_exact=True)
    store.fill(takes(2))
    assert len(names(cache)) == 2
    assert_close(store.batch(takes(2)), exact, atol=0, rtol=0)
    store.fill(takes(1, first_seed=2))
    assert takes(3)[2] in FeatureStore(*parts, torch.float32, int8=True)
    assert takes(3)[2] not in FeatureStore(*parts, torch.float32, exact=True)


def test_whispers_features_are_extracted_outside_mixed_precision(new_model, cache):
    assert FeatureStore(*new_model("whisper"), torch.bfloat16).batch(takes(1))["tap_2"].dtype == torch.bfloat16


def test_a_head_before_its_adapters_shares_both_kinds_of_entry(new_model, cache, monkeypatch):
    model, processor = new_model(adapter_layers=1)
    FeatureStore(model, processor, torch.float32).fill(takes(2))
    before = names(cache)
    live = model(**processor([take.clip for take in takes(2)], return_tensors="pt")).logits
    cached = model(prefix=FeatureStore(model, processor, torch.float32).batch(takes(2))).logits
    assert_close(cached[:, : live.shape[1]], live, atol=0.02, rtol=0)
    for other in (new_model(tune="adapters", tuned_layers=1, seed=1), new_model()):
        FeatureStore(*other, torch.float32).fill(takes(2))
    assert len(before) == 4 and names(cache) == before
    model.encoder.layers[1].adapters.sites[0].up_bias.data += 1
    FeatureStore(model, processor, torch.float32).fill(takes(2))
    assert len(names(cache)) == 6


def test_the_key_covers_what_decides_the_features(new_model, cache, tmp_path):
    path = write_wav(tmp_path / "a.wav", noise(2))
    model, processor = new_model()

    def is_new(model=model, precision=torch.float32, speed=1.0, **segment):
        before = names(cache) if cache.exists() else set()
        FeatureStore(model, processor, precision).fill([Take(Clip(str(path), **segment), 2.0, speed)])
        return names(cache) != before

    assert is_new() and not is_new()
    assert not is_new(new_model(seed=1)[0]), "another head shares the features"
    assert is_new(start=0.5) and is_new(channel=1) and is_new(speed=1.1) and is_new(precision=torch.bfloat16)
    assert is_new(new_model(num_layers=3)[0]) and is_new(new_model(mix_layers=[2])[0])
    model.encoder.layers[0].ffn1.output_dense.bias[0] += 1
    assert is_new()
    write_wav(path, noise(2, seed=1))
    assert is_new()


def test_only_the_owner_can_read_it(new_model, cache):
    FeatureStore(*new_model(), torch.float32).fill(takes(1))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache, *cache.iterdir())] == [0o700, 0o600]


def test_past_its_limit_it_evicts_other_runs_but_never_its_own(new_model, cache, monkeypatch, caplog):
    monkeypatch.setenv("ISOGLOSS_CACHE_GB", "0.00003")
    model, processor = new_model()
    FeatureStore(model, processor, torch.float32).fill(takes(3, first_seed=10))
    others = names(cache)
    store, batch = FeatureStore(model, processor, torch.float32), takes(8)
    store.fill(batch)
    own = names(cache)
    assert others and own and not others & own and len(own) < 8
    assert "cache is full" in caplog.text
    partly_live = store.batch(batch)
    assert names(cache) == own and sum(path.stat().st_size for path in cache.iterdir()) <= 30000
    monkeypatch.delenv("ISOGLOSS_CACHE_GB")
    assert_close(partly_live, FeatureStore(model, processor, torch.float32).batch(batch), atol=0.01, rtol=0)


def test_damage_and_deletion_lose_nothing(new_model, cache):
    model, processor = new_model()
    batch = takes(3)
    expected = FeatureStore(model, processor, torch.float32).batch(batch)
    cut, flipped, _ = cache.iterdir()
    cut.write_bytes(cut.read_bytes()[:100])
    content = flipped.read_bytes()
    flipped.write_bytes(content[:-900] + bytes(500) + content[-400:])
    store = FeatureStore(model, processor, torch.float32)
    assert_close(store.batch(batch), expected, atol=0.01, rtol=0)
    shutil.rmtree(cache)
    assert_close(store.batch(batch), expected, atol=0.01, rtol=0)


def test_a_store_without_the_cache_computes_and_keeps_nothing(new_model, cache):
    parts, batch, done = new_model(), takes(3), []
    live = FeatureStore(*parts, torch.float32, cached=False)
    live.fill(batch, on_batch=done.extend)
    assert set(done) == set(batch)
    assert batch[0] not in live
    assert not cache.exists()
    store = FeatureStore(*parts, torch.float32)
    assert_close(live.batch(batch), store.batch(batch))
    assert batch[0] in store


@pytest.mark.parametrize("family", ["w2v-bert", "xls-r", "whisper"])
@pytest.mark.parametrize("tune", ["head", "adapters"])
def test_a_saved_model_finds_the_entries_of_the_one_that_was_trained(new_model, cache, tmp_path, family, tune):
    model, processor = new_model(family, tune=tune)
    FeatureStore(model, processor, torch.float32, exact=True).fill(takes(1))
    for part in (model, processor):
        part.save_pretrained(tmp_path / "model")
    loaded = (type(part).from_pretrained(tmp_path / "model") for part in (model, processor))
    assert takes(1)[0] in FeatureStore(*loaded, torch.float32, exact=True)
