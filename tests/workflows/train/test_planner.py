from dataclasses import replace
from pathlib import Path

import pytest
from transformers import Wav2Vec2BertConfig, Wav2Vec2Config

from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train.costs import Pace, Workload, estimate_costs
from isogloss.workflows.train.planner import make_plan

LAPTOP = Pace("cpu", "float32", rate=1.2e11, exact_rate=1.2e11, audio=0.002, head=0.004)
FAST_CPU = Pace("cpu", "bfloat16", rate=7e11, exact_rate=1.6e11, audio=0.002, head=0.002)
GPU = Pace("cuda", "bfloat16", rate=8e13, exact_rate=1.6e13, audio=0.001, head=0.0003, memory=24e9)
SMALL = Workload("w2v-BERT", Wav2Vec2BertConfig(), speech_seconds=1200, dev_seconds=120)
LARGE = replace(SMALL, speech_seconds=36000, dev_seconds=1800)
ROUND = replace(
    SMALL,
    encoder=Wav2Vec2BertConfig(num_hidden_layers=4),
    speech_seconds=160,
    start="ours",
    depth_is_settled=True,
    has_history=True,
    replay_seconds=1200,
    cached_dev_seconds=100,
    replay_is_cached=True,
)


def plan(workload, pace, **options):
    return make_plan(TrainingRequest([], Path(), **options), workload, pace)


def test_a_gpu_and_ten_hours_get_a_bigger_plan():
    small, large = plan(SMALL, LAPTOP), plan(LARGE, GPU)
    assert (small.max_minutes, small.tune, large.tune) == (10, "head", "full")
    for name in ("layers", "context_size", "batch_seconds", "max_minutes"):
        assert getattr(large, name) > getattr(small, name)


def test_the_encoder_is_tuned_only_in_time_that_the_head_cannot_use():
    head, tuned = plan(SMALL, GPU, tune="head"), plan(SMALL, GPU)
    assert (tuned.tune, tuned.layers, tuned.head_length) == ("full", head.layers, head.epochs)
    assert tuned.epochs > head.epochs
    assert estimate_costs(tuned, SMALL, GPU).whole(tuned.epochs) <= 60 * tuned.max_minutes
    assert plan(SMALL, FAST_CPU).tune == plan(SMALL, GPU, epochs=30).tune == "head"
    assert plan(SMALL, replace(GPU, memory=8e9)).tune == "lora"


def test_new_adapters_get_the_time_that_they_need_and_more_epochs_if_there_is_more():
    slow, fast = (plan(SMALL, pace, tune="adapters") for pace in (LAPTOP, GPU))
    assert slow.layers_that_train == slow.layers == fast.layers
    assert 10 * 60 < estimate_costs(slow, SMALL, LAPTOP).whole(slow.epochs) <= 60 * slow.max_minutes
    assert (slow.head_share, slow.share, fast.head_share, fast.max_minutes) == (0.9, 1, 0, 10)
    assert plan(SMALL, LAPTOP, tune="adapters", epochs=5).head_share == 0
    assert plan(SMALL, GPU, tune="adapters", head_share=0.9).head_share == 0.9


def test_a_round_goes_through_a_models_adapters_only_if_that_is_quick():
    adapted = replace(ROUND, adapted_layers=4)
    assert [plan(adapted, pace).tune for pace in (LAPTOP, GPU)] == ["head", "adapters"]
    assert plan(adapted, LAPTOP, epochs=3).tune == "adapters"


def test_more_time_or_speed_buys_depth():
    depth = plan(SMALL, LAPTOP).layers
    assert plan(SMALL, FAST_CPU).layers > depth
    assert plan(SMALL, LAPTOP, max_minutes=60).layers > depth
    assert plan(replace(SMALL, utterance_seconds=20), FAST_CPU).layers < plan(SMALL, FAST_CPU).layers


def test_int8_is_only_for_the_frozen_weights_of_w2v_bert():
    vnni = replace(LAPTOP, fast_int8=True)
    assert "int8" in plan(SMALL, vnni).describe()
    assert not plan(SMALL, LAPTOP).int8_cache
    assert not plan(SMALL, vnni, arguments={"int8_cache": False}).int8_cache
    assert plan(SMALL, vnni, tune="adapters").int8_cache
    assert not plan(SMALL, vnni, tune="full").int8_cache
    for other in ({"joint": True}, {"encoder": Wav2Vec2Config()}):
        assert not plan(replace(SMALL, **other), vnni).int8_cache


def test_dialects_get_depth_before_speeds():
    plain, joint = (plan(replace(SMALL, joint=joint), LAPTOP, max_minutes=25) for joint in (False, True))
    assert joint.layers > plain.layers
    assert len(joint.speeds) < len(plain.speeds)


def test_hours_of_speech_get_depth_before_speeds():
    one_hour, four_hours = (
        plan(replace(SMALL, speech_seconds=3600 * hours), LAPTOP, max_minutes=60 * hours) for hours in (1, 4)
    )
    assert four_hours.layers > one_hour.layers
    assert len(four_hours.speeds) < len(one_hour.speeds)


@pytest.mark.parametrize("tune", ["head", "lora", "full"])
@pytest.mark.parametrize("workload", [SMALL, LARGE])
@pytest.mark.parametrize("pace", [LAPTOP, FAST_CPU, GPU])
def test_a_plan_leaves_time_to_train(workload, pace, tune):
    made = plan(workload, pace, tune=tune)
    costs = estimate_costs(made, workload, pace)
    assert costs.fixed + costs.encoding + 3 * costs.epoch <= 60 * made.max_minutes


def test_a_plan_fits_the_cache_and_the_gpus_memory():
    assert plan(LARGE, GPU).speeds == (0.9, 1.0, 1.1)
    assert plan(replace(LARGE, cache_bytes=20e9), GPU).speeds == (1.0,)
    small_gpu = replace(GPU, memory=8e9)
    assert plan(LARGE, small_gpu, tune="full").batch_seconds < plan(LARGE, GPU, tune="full").batch_seconds


def test_a_corpus_too_large_for_the_time_is_cut_openly():
    made = plan(replace(LARGE, dev_seconds=120), LAPTOP, max_minutes=5)
    assert 0 < made.share < 0.2
    assert "raise --max-minutes" in made.describe()


def test_the_users_choices_stand():
    made = plan(LARGE, LAPTOP, layers=7, tune="full", epochs=3, arguments={"speeds": [1.1], "learning_rate": 0.5})
    assert (made.layers, made.tune, made.epochs, made.max_minutes, made.share) == (7, "full", 3, None, 1)
    assert (made.speeds, made.learning_rate) == ((1.1,), 0.5)


def test_no_clock_moves_a_counted_run():
    assert plan(replace(SMALL, spent_seconds=590), FAST_CPU, epochs=30) == plan(SMALL, FAST_CPU, epochs=30)


def test_a_round_of_corrections_is_short_and_replays_all_that_is_cached():
    made = plan(ROUND, LAPTOP)
    assert made.max_minutes < 2
    assert (made.share, made.replay_minutes) == (1, 20)


def test_speech_that_is_cached_allows_a_shorter_round_and_is_never_left_out():
    drafted, slow = replace(ROUND, speech_seconds=90, cached_speech_share=1.0), LAPTOP.slowed(2)
    options = {"speeds": (1.0,), "shortest_minutes": 0.8}
    assert plan(drafted, slow, **options).max_minutes == 0.8
    assert plan(replace(drafted, cached_speech_share=0.0), slow, **options).max_minutes > 0.8
    assert plan(replace(drafted, speech_seconds=1200), slow, max_minutes=0.8).share == 1


def test_a_round_on_a_slow_computer_takes_longer_and_drops_no_correction():
    made = plan(replace(ROUND, replay_is_cached=False, cached_dev_seconds=0), LAPTOP.slowed(3))
    assert made.max_minutes > 2
    assert made.share == 1
    assert 0 < made.replay_minutes < 20
