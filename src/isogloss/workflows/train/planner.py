"""Choosing depth, batch, learning rate and length from the corpus, the computer's pace and the time allowed."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from isogloss.configuration.families import depth_of, family_of
from isogloss.errors import IsoglossError
from isogloss.training.arguments import (
    ENCODER_LEARNING_RATES,
    IsoglossTrainingArguments,
    default_learning_rate,
)
from isogloss.workflows.request import ADAPTER_SETTINGS, TrainingRequest, Tune
from isogloss.workflows.train.costs import Pace, Workload, estimate_costs, most_batch_seconds
from isogloss.workflows.train.plan import Plan
from isogloss.workflows.train.spare_time import spend_spare_time

_ALL_SPEEDS, _OWN_SPEED = (0.9, 1.0, 1.1), (1.0,)
_DEPTHS = (24, 16, 12, 10, 8, 6, 4)
_FEWEST_PERTURBED_LAYERS = 6
_VARIED_SECONDS = 7200  # So much speech is heard too few times to be learned by heart.
_ENOUGH_EPOCHS = 10
_FEWEST_EPOCHS = 4  # Below this it is better to leave rows out.
_EPOCHS = {"head": 150, "adapters": 60}  # for 20 minutes of speech
_ADAPTERS_HEAD_SHARE = 0.9  # of a timed run, unless there is time for more epochs through the adapters
_MOST_EPOCHS, _MOST_CONTINUED_EPOCHS = 200, 60
_LEAST_DONOR_SECONDS, _DONOR_MULTIPLE = 1800, 3  # Donor speech beyond both is heard too seldom to repay its encoding.
_LEAST_REPLAY_SECONDS, _REPLAY_MULTIPLE = 300, 2  # The same, for earlier speech that a timed run must encode again.
_SELF_TRAINING_MULTIPLE = 0.75  # of the time that the sound would get if it were transcribed
_HEAVIEST_DONOR_WEIGHT = 1e9  # JSON has no infinity, and this is as good.


def default_minutes(speech_seconds: float) -> float:
    """Ten minutes for up to 20 minutes of speech, growing with the square root to about an hour for ten hours."""
    return max(10, round(10 * math.sqrt(speech_seconds / 1200)))


def make_plan(request: TrainingRequest, workload: Workload, pace: Pace) -> Plan:
    """The most ambitious plan whose features fit the cache, and whose encoding leaves enough time for training."""
    candidates = list(_candidates(request, workload, pace))
    first_share = 1 - candidates[0].self_training_share
    limit = request.max_minutes or round(_default_limit(request, candidates, workload, pace) / first_share, 1)
    minutes = first_share * limit
    if not request.is_counted:
        candidates = [replace(plan, max_minutes=limit) for plan in candidates]
        available = 60 * minutes - workload.spent_seconds
    elif request.layers or workload.depth_is_settled or candidates[0].tune == "adapters":
        available = math.inf  # Depth and length are both settled, so the time would only cost it its speeds.
    else:
        available = 60 * minutes
    for plan in candidates:
        if _fits(plan, workload, pace, available):
            if request.is_counted or workload.untranscribed_seconds:  # Self-training can use any time that is left.
                return plan
            return spend_spare_time(request, plan, workload, pace, available)
    return candidates[-1] if request.is_counted else _cut_to_fit(request, candidates[-1], workload, pace, available)


def _fits(plan: Plan, workload: Workload, pace: Pace, seconds: float) -> bool:
    costs = estimate_costs(plan, workload, pace)
    free = seconds - costs.fixed
    # Training gets its share of the time if it can use that much, and never fewer epochs than it takes to learn.
    wanted = free / 4 if workload.joint and plan.speeds == _OWN_SPEED else free / 2
    training = min((plan.epochs or math.inf) * costs.epoch, max(wanted, _ENOUGH_EPOCHS * costs.epoch))
    return costs.encoding + training <= free and costs.cache_bytes <= workload.cache_bytes


def _cut_to_fit(request: TrainingRequest, plan: Plan, workload: Workload, pace: Pace, seconds: float) -> Plan:
    """`plan` with as much of the speech as the time allows. Donor and replayed rows go before any of the target's."""
    if workload.donor_seconds and not (request.donor_minutes or request.equal_utterances):
        plan = replace(plan, donor_minutes=min(plan.donor_minutes, max(1.0, round(plan.speech_minutes / 10, 1))))
    if not workload.replay_is_cached:
        plan = replace(plan, replay_minutes=min(plan.replay_minutes, plan.speech_minutes))
    costs = estimate_costs(plan, workload, pace)
    share = (seconds - costs.fixed) / (costs.encoding + _FEWEST_EPOCHS * costs.epoch)
    # A minute of speech stays whatever the time, and so does as much as needs no encoding.
    least = max(60 / workload.speech_seconds, workload.cached_speech_share)
    share = min(1.0, math.ceil(100 * max(share, least)) / 100)
    replay_minutes = plan.replay_minutes if workload.replay_is_cached else _minutes(60 * plan.replay_minutes * share)
    return replace(plan, share=share, replay_minutes=replay_minutes)


def _default_limit(request: TrainingRequest, candidates: list[Plan], workload: Workload, pace: Pace) -> float:
    """The minutes that a run may take.

    New adapters get at least what their plan needs, since they would otherwise stay untrained. A round of further
    training gets half the length of its speech, or what it needs to learn all of that.
    """
    best, cheapest = candidates[0], candidates[-1]
    seconds = workload.speech_seconds + 60 * cheapest.donor_minutes
    if best.tune == "adapters" and workload.start == "new":
        needed = workload.spent_seconds + estimate_costs(best, workload, pace).whole(best.length)
        return max(default_minutes(seconds), math.ceil(needed / 60))
    if not workload.has_history:
        return default_minutes(seconds)
    needed = workload.spent_seconds + estimate_costs(cheapest, workload, pace).whole(_ENOUGH_EPOCHS)
    minutes = max(request.shortest_minutes, seconds / 120, needed / 60)
    return min(default_minutes(seconds), math.ceil(10 * minutes) / 10)


def _candidates(request: TrainingRequest, workload: Workload, pace: Pace) -> Iterator[Plan]:
    """Plans from the best to the cheapest."""
    plan = _draft(request, workload, pace)
    depths = _depths(request, workload, plan.tune)
    # Three speeds keep a small corpus from being learned by heart. That is worth more than depth, down to a point.
    depth_first = workload.joint or workload.speech_seconds >= _VARIED_SECONDS
    fewest = depths[0][0] if depth_first else min(_FEWEST_PERTURBED_LAYERS, depths[0][0])
    perturbed = [depth for depth in depths if depth[0] >= fewest]
    shapes = [(_ALL_SPEEDS, depth) for depth in perturbed] + [(_OWN_SPEED, depth) for depth in depths]
    # A longer time limit goes first to the earlier speech that must be encoded again.
    replays = [plan.replay_minutes] if request.is_counted else [_minutes(workload.replay_seconds), plan.replay_minutes]
    for replay_minutes, (speeds, (layers, tuned_layers)) in product(dict.fromkeys(replays), shapes):
        deep = replace(plan, layers=layers, tuned_layers=tuned_layers, speeds=request.speeds or speeds)
        most = most_batch_seconds(workload.encoder, deep.layers_that_train, pace)
        batch_seconds = request.batch_seconds or min(plan.batch_seconds, most)
        yield replace(deep, batch_seconds=batch_seconds, replay_minutes=replay_minutes)


def _draft(request: TrainingRequest, workload: Workload, pace: Pace) -> Plan:
    """All of a plan that does not depend on the time."""
    gpu, hours, continued = pace.device == "cuda", workload.speech_seconds / 3600, workload.start != "new"
    tune = _tune(request, workload)
    replay_seconds = _replay_seconds(request, workload)
    batch = 24.0 * min(8 if gpu else 2, max(1, math.floor(math.sqrt((6 if gpu else 1.5) * hours))))
    # A tiny corpus still gets a dozen steps an epoch.
    batch = min(batch, max(4.0, round((workload.speech_seconds + replay_seconds) / 12)))
    most_epochs = _MOST_CONTINUED_EPOCHS if workload.has_history else _MOST_EPOCHS
    epochs = min(most_epochs, max(20, round(_EPOCHS.get(tune, 40) / math.sqrt(3 * hours))))
    learns_from_int8 = family_of(workload.encoder).learns_from_int8(workload.encoder) and not workload.joint
    plan = Plan.filling(
        request,
        encoder_name=workload.encoder_name,
        layers=depth_of(workload.encoder),
        tune=tune,
        context_size=None if continued else 384 if gpu and hours >= 1 else 192,
        head_share=_ADAPTERS_HEAD_SHARE if tune == "adapters" and not (continued or request.is_counted) else 0.0,
        speech_minutes=round(workload.speech_seconds / 60, 1),
        speeds=_ALL_SPEEDS,
        share=1.0,
        replay_minutes=_minutes(replay_seconds),
        untranscribed_minutes=_minutes(workload.untranscribed_seconds),
        self_training_share=_self_training_share(workload),
        batch_seconds=batch,
        learning_rate=default_learning_rate(continued, tune),
        encoder_learning_rate=ENCODER_LEARNING_RATES.get(tune),
        epochs=None if request.max_steps else epochs,
        device=pace.device,
        precision=pace.precision,
        int8_cache=tune != "full" and pace.fast_int8 and learns_from_int8,
    )
    weight = min(request.donor_weight or IsoglossTrainingArguments.donor_weight, _HEAVIEST_DONOR_WEIGHT)
    donor_minutes = min(request.donor_minutes or math.inf, _minutes(_donor_seconds(request, workload)))
    return replace(plan, donor_minutes=donor_minutes, donor_weight=weight if workload.donor_seconds else None)


def _self_training_share(workload: Workload) -> float:
    """By default, learning the transcripts takes as long as it would without the untranscribed sound."""
    if not workload.untranscribed_seconds:
        return 0.0
    added = _SELF_TRAINING_MULTIPLE * default_minutes(workload.untranscribed_seconds)
    return round(added / (added + default_minutes(workload.speech_seconds)), 2)


def _tune(request: TrainingRequest, workload: Workload) -> Tune:
    """What must train. Time that is to spare may add more."""
    if request.tune not in (None, "head"):
        return request.tune
    has_adapters = workload.adapted_layers or ADAPTER_SETTINGS & request.config.keys()
    is_quick_round = workload.has_history and not (request.is_counted or request.head_share or request.tuned_layers)
    if request.tune is None and has_adapters and not is_quick_round:
        return "adapters"
    if request.head_share or request.tuned_layers:
        raise IsoglossError("--head-share and --tuned-layers need --tune adapters, lora or full.")
    # A stock head is one linear layer, which alone cannot learn a language.
    return request.tune or ("lora" if workload.start == "stock" else "head")


def _donor_seconds(request: TrainingRequest, workload: Workload) -> float:
    """The donor speech that is used if time allows."""
    if request.donor_minutes or request.equal_utterances:
        return workload.donor_seconds
    return min(workload.donor_seconds, max(_LEAST_DONOR_SECONDS, _DONOR_MULTIPLE * workload.speech_seconds))


def _replay_seconds(request: TrainingRequest, workload: Workload) -> float:
    if request.is_counted:  # Its plan must not depend on what the cache happens to hold.
        return min(workload.replay_seconds, max(_LEAST_DONOR_SECONDS, _DONOR_MULTIPLE * workload.speech_seconds))
    if workload.replay_is_cached:
        return workload.replay_seconds
    return min(workload.replay_seconds, max(_LEAST_REPLAY_SECONDS, _REPLAY_MULTIPLE * workload.speech_seconds))


def _minutes(seconds: float) -> float:
    return math.ceil(seconds / 6) / 10


def _depths(request: TrainingRequest, workload: Workload, tune: Tune) -> list[tuple[int, int | None]]:
    """Choices of (layers kept, layers tuned), deepest first."""
    family, depth, tuned = family_of(workload.encoder), depth_of(workload.encoder), request.tuned_layers
    settled = depth if request.layers == "all" or (workload.depth_is_settled and not request.layers) else request.layers
    if tune == "adapters":  # Neither corpus nor clock may change these, or strangers' adapters would not fuse.
        return [(settled or family.useful_layers(depth, adapted=True), tuned or workload.adapted_layers or None)]
    if settled:
        fewer = [count for count in (settled // 2, settled // 4) if count and tune == "lora" and not tuned]
        return [(settled, count) for count in (tuned, *fewer)]
    deepest = max(family.useful_layers(depth), tuned or 1)
    depths = [deepest, *(layers for layers in _DEPTHS if (tuned or 1) <= layers < deepest)]
    return [(layers, tuned or (max(1, layers // 2) if tune == "lora" else None)) for layers in depths]
