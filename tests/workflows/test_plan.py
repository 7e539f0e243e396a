from dataclasses import replace

import pytest
from transformers import Wav2Vec2BertConfig, Wav2Vec2Config

from isogloss.training.hardware import Hardware
from isogloss.workflows.plan import Job, make_plan, plan_costs

LAPTOP = Hardware("cpu", "float32", 1.5e11, 1.5e11)
FAST_CPU = Hardware("cpu", "bfloat16", 9e11, 2e11)
GPU = Hardware("cuda", "bfloat16", 1e14, 2e13, 24e9)
SMALL = Job("w2v-BERT", Wav2Vec2BertConfig(), speech_seconds=1200, dev_seconds=120, symbols=40)
LARGE = replace(SMALL, speech_seconds=36000, dev_seconds=1800)


def test_a_gpu_and_ten_hours_get_a_bigger_plan():
    small, large = make_plan(SMALL, LAPTOP), make_plan(LARGE, GPU)
    assert (small.max_minutes, small.tune, large.tune) == (10, "head", "lora")
    for name in ("layers", "context_size", "batch_seconds", "max_minutes"):
        assert getattr(large, name) > getattr(small, name)


def test_more_time_or_speed_buys_depth():
    depth = make_plan(SMALL, LAPTOP).layers
    assert make_plan(SMALL, FAST_CPU).layers > depth
    assert make_plan(replace(SMALL, max_minutes=60), LAPTOP).layers > depth
    assert make_plan(replace(SMALL, utterance_seconds=20), FAST_CPU).layers < make_plan(SMALL, FAST_CPU).layers


def test_int8_buys_more_features_only_for_a_head_over_w2v_bert():
    vnni = replace(LAPTOP, int8_rate=3 * LAPTOP.rate)
    plain, fast = make_plan(SMALL, LAPTOP), make_plan(SMALL, vnni)
    assert fast.layers * len(fast.speeds) > plain.layers * len(plain.speeds)
    assert "int8" in fast.describe() and not plain.int8_cache
    assert make_plan(replace(SMALL, fixed={"int8_cache": False}), vnni) == plain
    for other in ({"tune": "adapters"}, {"needs_depth": True}, {"encoder": Wav2Vec2Config()}):
        assert not make_plan(replace(SMALL, **other), vnni).int8_cache


def test_dialects_get_depth_before_speeds():
    job = replace(SMALL, max_minutes=20)
    plain, joint = make_plan(job, LAPTOP), make_plan(replace(job, needs_depth=True), LAPTOP)
    assert joint.layers > plain.layers and len(joint.speeds) < len(plain.speeds)


@pytest.mark.parametrize("tune", ["head", "lora", "full"])
@pytest.mark.parametrize("job", [SMALL, LARGE])
@pytest.mark.parametrize("hardware", [LAPTOP, FAST_CPU, GPU])
def test_a_plan_leaves_time_to_train(job, hardware, tune):
    plan = make_plan(replace(job, tune=tune), hardware)
    costs = plan_costs(plan, job, hardware)
    assert costs.fixed + costs.encoding + 3 * costs.epoch <= 60 * plan.max_minutes


def test_a_plan_fits_the_cache_and_the_gpus_memory():
    assert make_plan(LARGE, GPU).speeds == (0.9, 1.0, 1.1)
    assert make_plan(replace(LARGE, cache_bytes=20e9), GPU).speeds == (1.0,)
    full = replace(LARGE, tune="full")
    assert make_plan(full, replace(GPU, memory=8e9)).batch_seconds < make_plan(full, GPU).batch_seconds


def test_a_corpus_too_large_for_the_time_is_cut_openly():
    plan = make_plan(replace(LARGE, dev_seconds=120, max_minutes=5), LAPTOP)
    assert 0 < plan.share < 0.2 and "raise --max-minutes" in plan.describe()


def test_the_users_choices_stand_and_no_clock_moves_a_counted_run():
    job = replace(LARGE, layers=7, tune="full", epochs=3)
    plan = make_plan(job, LAPTOP)
    assert (plan.layers, plan.tune, plan.epochs, plan.max_minutes, plan.share) == (7, "full", 3, None, 1)
    counted = replace(SMALL, epochs=30)
    assert make_plan(replace(counted, spent_seconds=590), FAST_CPU) == make_plan(counted, FAST_CPU)
