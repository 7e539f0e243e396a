"""How long the parts of a run will take, from counts of operations and the pace of this computer."""

from dataclasses import dataclass, replace
from typing import Literal

from transformers import PreTrainedConfig

from isogloss.configuration.families import family_of
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.workflows.train.plan import Plan

_FRAMES = 50  # in a second
_ATTENTION_SECONDS = 16  # In an utterance this long, attention takes as much time as the rest of a layer.
_SCORINGS, _TUNED_SCORINGS = 10, 6
_SAVING_SECONDS = 10.0  # with fitting confidence, utterances, style and voices
_CACHED_STATES = 3  # of 2 bytes a value
_ACTIVATION_BYTES = 120  # kept for the backward pass, for each value of a tuned layer's state


@dataclass(frozen=True)
class Workload:
    """The facts that a plan is made for. None of them is a setting.

    Attributes:
        encoder_name: What the plan calls the encoder.
        encoder: Its config.
        speech_seconds: The target's training speech.
        dev_seconds: The dev speech.
        utterance_seconds: The length of the utterance that a typical second of speech is in.
        donor_seconds: The training speech in other languages.
        untranscribed_seconds: The sound that the model is to label itself.
        replay_seconds: The earlier training speech of a continued model that is at hand.
        replay_is_cached: Whether the cache still has its features.
        cached_speech_share: The share of a continued model's new speech whose features it has, at its own speed.
        cached_dev_seconds: The dev speech whose features it has.
        has_history: Whether the model has been trained by an earlier run.
        start: "new" for a new model; to continue one, "ours", or "stock" if its head is a stock checkpoint's.
        depth_is_settled: Whether the run starts from a model, all of whose layers are kept.
        adapted_layers: The layers that already have adapters.
        joint: Whether the model learns dialects, which only the upper layers tell apart.
        spent_seconds: How long the run has taken so far.
        cache_bytes: The most that the cache may hold.
        begun: A plan whose encoding has begun, and the share of it that is done.
    """

    encoder_name: str
    encoder: PreTrainedConfig
    speech_seconds: float
    dev_seconds: float
    utterance_seconds: float = 4.0
    donor_seconds: float = 0.0
    untranscribed_seconds: float = 0.0
    replay_seconds: float = 0.0
    replay_is_cached: bool = False
    cached_speech_share: float = 0.0
    cached_dev_seconds: float = 0.0
    has_history: bool = False
    start: Literal["new", "ours", "stock"] = "new"
    depth_is_settled: bool = False
    adapted_layers: int = 0
    joint: bool = False
    spent_seconds: float = 0.0
    cache_bytes: float = float("inf")
    begun: tuple[Plan, float] | None = None


@dataclass(frozen=True)
class Pace:
    """How fast a device does a run's work.

    Attributes:
        device: Torch's name for its type.
        precision: The type that training computes in.
        rate: The floating-point operations a second that the encoder reaches for training.
        exact_rate: The same in float32, which scoring uses.
        audio: The seconds that it takes to decode a second of audio and take its spectrum.
        head: The seconds that it takes to train everything after the encoder on a second of audio.
        memory: Its bytes.
        fast_int8: Whether 8-bit integers are known to be faster on it.
    """

    device: str
    precision: str
    rate: float
    exact_rate: float
    audio: float
    head: float
    memory: float = 8e9
    fast_int8: bool = False

    def slowed(self, factor: float) -> Pace:
        """The pace when everything takes `factor` times as long."""
        rate, exact_rate = self.rate / factor, self.exact_rate / factor
        return replace(self, rate=rate, exact_rate=exact_rate, audio=self.audio * factor, head=self.head * factor)


@dataclass(frozen=True)
class Costs:
    """What a run takes: seconds, and room in the cache.

    Attributes:
        encoding: To put the training speech in the cache.
        epoch: For one pass over it, on average.
        monitoring: To encode the dev set and score it during training.
        closing: To save the model, load it again and score it exactly.
        cache_bytes: For the features of all the speech.
    """

    encoding: float
    epoch: float
    monitoring: float
    closing: float
    cache_bytes: float

    @property
    def fixed(self) -> float:
        """What does not depend on the training speech."""
        return self.monitoring + self.closing

    def whole(self, epochs: float) -> float:
        """The seconds of a run of so many epochs."""
        return self.fixed + self.encoding + epochs * self.epoch


def estimate_costs(plan: Plan, workload: Workload, pace: Pace) -> Costs:
    """How long the parts of `plan` will take."""
    encoder, dev = workload.encoder, workload.dev_seconds
    whole = encoder_operations(encoder, plan.layers, workload.utterance_seconds)
    frozen = encoder_operations(encoder, plan.layers - plan.layers_that_train, workload.utterance_seconds)
    # Only frozen weights can be multiplied in 8 bits.
    tuned = (whole - frozen) / (pace.exact_rate if plan.tune == "full" and plan.int8_cache else pace.rate)
    cached = encoder_operations(encoder, plan.cached_layers, workload.utterance_seconds)

    speech, donors, replay = workload.speech_seconds * plan.share, 60 * plan.donor_minutes, 60 * plan.replay_minutes
    stored = speech * len(plan.speeds) + donors + replay
    to_encode = stored - replay if workload.replay_is_cached else stored
    if 1 in plan.speeds:
        to_encode -= speech * workload.cached_speech_share
    dev_to_encode = dev - workload.cached_dev_seconds
    if workload.begun is not None and workload.begun[0].layers == plan.layers:
        to_encode *= 1 - workload.begun[1]

    heard = speech + min(donors, (plan.donor_weight or 0.0) * speech)
    heard += min(replay, IsoglossTrainingArguments.replay_weight * speech)
    through_tuned = (1 - plan.head_length / plan.length) * (3.5 if plan.tune == "full" else 2.3) * tuned
    scoring = _SCORINGS * pace.head / 6 + _TUNED_SCORINGS * (whole - frozen) / pace.exact_rate
    levels = 2 if plan.head_length else 1
    return Costs(
        encoding=to_encode * (pace.audio + cached / pace.rate),
        epoch=heard * (pace.head + through_tuned),
        monitoring=dev_to_encode * (pace.audio + cached / pace.exact_rate) + dev * scoring,
        closing=_SAVING_SECONDS + dev * (pace.audio + pace.head + (plan.tune != "head") * whole / pace.exact_rate),
        cache_bytes=levels * (stored + 2 * dev) * _cached_bytes(encoder),
    )


def room_for_more(plan: Plan, workload: Workload, pace: Pace) -> float:
    """The seconds of further speech whose features fit in the cache beside the plan's own. It is at least a minute."""
    free_bytes = workload.cache_bytes - estimate_costs(plan, workload, pace).cache_bytes
    return max(60.0, free_bytes / _cached_bytes(workload.encoder))


def _cached_bytes(encoder: PreTrainedConfig) -> int:
    """For a second of audio."""
    return _FRAMES * encoder.hidden_size * 2 * _CACHED_STATES


def encoder_operations(encoder: PreTrainedConfig, layers: int, utterance_seconds: float) -> float:
    """The floating-point operations of the first `layers` layers and all before them, for a second of audio."""
    family = family_of(encoder)
    layer = family.layer_operations(encoder) * (1 + utterance_seconds / _ATTENTION_SECONDS)
    return family.front_operations(encoder) + layers * layer


def most_batch_seconds(encoder: PreTrainedConfig, tuned_layers: int, pace: Pace) -> float:
    """The audio whose activations take two fifths of the device's memory."""
    return max(4.0, 0.4 * pace.memory // (_FRAMES * _ACTIVATION_BYTES * encoder.hidden_size * max(tuned_layers, 1)))
