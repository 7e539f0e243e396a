"""Spending on the encoder the time that the head cannot use.

Tuning the encoder gains more in each step, but training the head gains more in each minute. So the head is served
first, and a plan that tunes more is taken only if all of it fits.
"""

from collections.abc import Iterator
from dataclasses import replace

from isogloss.configuration.families import family_of
from isogloss.training.arguments import ENCODER_LEARNING_RATES, default_learning_rate
from isogloss.workflows.request import TrainingRequest, Tune
from isogloss.workflows.train.costs import Pace, Workload, estimate_costs, most_batch_seconds
from isogloss.workflows.train.plan import Plan

_ADDED_EPOCHS = (20, 10)
_ADAPTERS_HEAD_SHARES = (0.0, 0.5, 0.75)
_TRAINED_WEIGHT_BYTES = 16  # The weight, its gradient and the optimiser's two averages.
_WEIGHTS_MEMORY_SHARE = 0.4


def spend_spare_time(request: TrainingRequest, plan: Plan, workload: Workload, pace: Pace, seconds: float) -> Plan:
    """`plan`, or the one that tunes the encoder most and still ends within `seconds`."""
    for tuned in _more_tuned(request, plan, workload, pace):
        costs = estimate_costs(tuned, workload, pace)
        if costs.whole(tuned.length) <= seconds and costs.cache_bytes <= workload.cache_bytes:
            most = most_batch_seconds(workload.encoder, tuned.layers_that_train, pace)
            return replace(tuned, batch_seconds=request.batch_seconds or min(tuned.batch_seconds, most))
    return plan


def _more_tuned(request: TrainingRequest, plan: Plan, workload: Workload, pace: Pace) -> Iterator[Plan]:
    """Plans that differ from `plan` only in what the user has left open, the most ambitious first."""
    if plan.tune == "adapters" and plan.head_share and request.head_share is None:
        yield from (replace(plan, head_share=share) for share in _ADAPTERS_HEAD_SHARES)
    if plan.tune != "head" or request.tune or workload.joint:
        return
    if workload.adapted_layers:
        rate = request.learning_rate or default_learning_rate(continued=True, tune="adapters")
        yield replace(_tuning(plan, "adapters", workload), learning_rate=rate)
    elif workload.start == "new":
        weights = plan.layers * family_of(workload.encoder).layer_weights(workload.encoder)
        has_room = weights * _TRAINED_WEIGHT_BYTES <= _WEIGHTS_MEMORY_SHARE * pace.memory
        tuned = _tuning(plan, "full" if has_room else "lora", workload)
        for epochs in (plan.length + added for added in _ADDED_EPOCHS):
            yield replace(tuned, epochs=epochs, head_share=plan.length / epochs)


def _tuning(plan: Plan, tune: Tune, workload: Workload) -> Plan:
    rate = plan.encoder_learning_rate or ENCODER_LEARNING_RATES[tune]
    return replace(plan, tune=tune, tuned_layers=workload.adapted_layers or None, encoder_learning_rate=rate)
