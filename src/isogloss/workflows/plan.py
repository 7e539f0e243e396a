"""Choosing depth, batch, learning rate and length from the corpus, the hardware and the time allowed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from isogloss.configuration.families import depth_of, family_of
from isogloss.training.arguments import ENCODER_LEARNING_RATES
from isogloss.training.hardware import Hardware
from isogloss.workflows.costs import Costs, most_batch_seconds

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

_ALL_SPEEDS, _OWN_SPEED = (0.9, 1.0, 1.1), (1.0,)
_DEPTHS = (24, 16, 12, 8, 6, 4)
_FEWEST_PERTURBED_LAYERS = 6
_ENOUGH_EPOCHS = 10
_FEWEST_EPOCHS = 4  # Below this it is better to leave rows out.


@dataclass(frozen=True)
class Plan:
    """The settings of a run. It is saved with the model, so it holds no path and no text.

    Attributes:
        encoder: The encoder's Hub name, or its type if it came from a folder.
        layers: How many of its layers are kept.
        tune: What trains inside it, as in `IsoglossConfig`.
        tuned_layers: How many layers that reaches, from the top. `None` means all.
        context_size: The width of the context layers of a new model.
        speeds: The speeds at which each utterance is heard.
        share: The share of the training speech that the time allows.
        batch_seconds: Audio in a batch.
        learning_rate: The peak rate outside the encoder.
        encoder_learning_rate: The peak rate inside it, if anything trains there.
        epochs: Passes over the speech. Under a time limit, the most.
        max_steps: A number of steps, in place of `epochs`.
        max_minutes: The limit on the whole run.
        speech_minutes: The training speech.
        device: Where it trains.
        precision: What it computes in.
        seed: For the first weights, the batches and the masks.
    """

    encoder: str
    layers: int
    tune: str
    tuned_layers: int | None
    context_size: int | None
    speeds: tuple[float, ...]
    share: float
    batch_seconds: float
    learning_rate: float
    encoder_learning_rate: float | None
    epochs: int | None
    max_steps: int | None
    max_minutes: float | None
    speech_minutes: float
    device: str
    precision: str
    seed: int

    def to_dict(self) -> dict[str, Any]:
        """The plan, ready for JSON."""
        return asdict(self)

    def describe(self) -> str:
        """A few lines for the user."""
        reach = f"the top {self.tuned_layers} layers" if self.tuned_layers else "all of them"
        tuning = {"head": "frozen", "lora": f"with LoRA on {reach}", "full": f"training {reach}"}[self.tune]
        length = f"{self.max_steps} steps" if self.max_steps else f"{self.epochs} epochs"
        if self.max_minutes:
            length = f"up to {length}, within {self.max_minutes:g} minutes for the whole run"
        share = "" if self.share == 1 else f"; the time allows only {self.share:.0%} of it, so raise --max-minutes"
        inside = f", and {self.encoder_learning_rate:g} in the encoder" if self.encoder_learning_rate else ""
        return (
            f"Plan\n"
            f"  speech    {self.speech_minutes:g} minutes, at speed {', '.join(map(str, self.speeds))}{share}\n"
            f"  encoder   {self.encoder}: {self.layers} layers, {tuning}\n"
            f"  batches   {self.batch_seconds:g} s of audio, at learning rate {self.learning_rate:g}{inside}\n"
            f"  length    {length}\n"
            f"  hardware  {self.device}, {self.precision}"
        )


@dataclass(frozen=True)
class Job:
    """What a plan is made for.

    Attributes:
        name: What the plan calls the encoder.
        encoder: Its config.
        speech_seconds: The training speech.
        dev_seconds: The dev speech.
        symbols: The size of the alphabet.
        utterance_seconds: The length of the utterance that a typical second of speech is in.
        start: "new" for a new model; to continue one, whose depth is then settled, "ours", or "stock" if its head
            is a stock checkpoint's.
        layers, tune, epochs, max_steps, max_minutes, seed: What the user asked for.
        spent_seconds: How long the run has taken so far.
        cache_bytes: The most that the cache may hold.
    """

    name: str
    encoder: PreTrainedConfig
    speech_seconds: float
    dev_seconds: float
    symbols: int
    utterance_seconds: float = 4.0
    start: str = "new"
    layers: int | None = None
    tune: str | None = None
    epochs: int | None = None
    max_steps: int | None = None
    max_minutes: float | None = None
    seed: int = 0
    spent_seconds: float = 0.0
    cache_bytes: float = math.inf

    @property
    def reproducible(self) -> bool:
        """Whether its length is a count, in which case no clock may affect it."""
        return self.epochs is not None or self.max_steps is not None


def default_minutes(speech_seconds: float) -> float:
    """Ten minutes for up to 20 minutes of speech, growing with the square root to about an hour for ten hours."""
    return max(10, round(10 * math.sqrt(speech_seconds / 1200)))


def make_plan(job: Job, hardware: Hardware) -> Plan:
    """The most ambitious plan whose features fit the cache, and whose encoding leaves enough time for training."""
    minutes = job.max_minutes or default_minutes(job.speech_seconds)
    available = 60 * minutes - (0 if job.reproducible else job.spent_seconds)
    for plan in _candidates(job, hardware, None if job.reproducible else minutes):
        costs, epochs = plan_costs(plan, job, hardware), plan.epochs or math.inf
        free = available - costs.fixed
        # Training gets half of the time if it can use that much, and never fewer epochs than it takes to learn.
        training = min(epochs * costs.epoch, max(free / 2, _ENOUGH_EPOCHS * costs.epoch))
        if costs.encoding + training <= free and costs.cache_bytes <= job.cache_bytes:
            return plan
    if job.reproducible:
        return plan
    share = free / (costs.encoding + _FEWEST_EPOCHS * costs.epoch)
    least = 60 / job.speech_seconds  # A minute of speech stays whatever the time.
    return replace(plan, share=min(1.0, math.ceil(100 * max(share, least)) / 100))


def plan_costs(plan: Plan, job: Job, hardware: Hardware) -> Costs:
    """How long the parts of `plan` will take."""
    tuned = 0 if plan.tune == "head" else plan.tuned_layers or plan.layers
    return Costs.estimate(
        job.encoder,
        hardware,
        layers=plan.layers,
        tuned_layers=tuned,
        trains_layers=plan.tune == "full",
        head_width=plan.context_size or 192,
        symbols=job.symbols,
        speech_seconds=job.speech_seconds * plan.share,
        utterance_seconds=job.utterance_seconds,
        speeds=len(plan.speeds),
        dev_seconds=job.dev_seconds,
        batch_seconds=plan.batch_seconds,
    )


def _candidates(job: Job, hardware: Hardware, minutes: float | None) -> Iterator[Plan]:
    """Plans from the best to the cheapest."""
    gpu, hours = hardware.device == "cuda", job.speech_seconds / 3600
    # A stock head is one linear layer, which alone cannot learn a language.
    tune = job.tune or ("lora" if job.start == "stock" or (gpu and hours >= 1) else "head")
    batch = 24.0 * min(8 if gpu else 2, max(1, math.floor(math.sqrt((6 if gpu else 1.5) * hours))))
    batch = min(batch, max(4.0, round(job.speech_seconds / 12)))  # A tiny corpus still gets a dozen steps an epoch.
    epochs = min(120, max(20, round((100 if tune == "head" else 40) / math.sqrt(3 * hours))))
    depths = _depths(job, tune)
    # Three speeds are worth more than depth, down to a point.
    perturbed = [depth for depth in depths if depth[0] >= min(_FEWEST_PERTURBED_LAYERS, depths[0][0])]
    for speeds, choices in ((_ALL_SPEEDS, perturbed), (_OWN_SPEED, depths)):
        for layers, tuned_layers in choices:
            tuned = 0 if tune == "head" else tuned_layers or layers
            yield Plan(
                encoder=job.name,
                layers=layers,
                tune=tune,
                tuned_layers=tuned_layers,
                context_size=None if job.start != "new" else 384 if gpu and hours >= 1 else 192,
                speeds=speeds,
                share=1.0,
                batch_seconds=min(batch, most_batch_seconds(job.encoder, tuned, hardware)),
                learning_rate=3e-3 if job.start == "new" else 1e-3,
                encoder_learning_rate=ENCODER_LEARNING_RATES.get(tune),
                epochs=None if job.max_steps else job.epochs or epochs,
                max_steps=job.max_steps,
                max_minutes=minutes,
                speech_minutes=round(job.speech_seconds / 60, 1),
                device=hardware.device,
                precision=hardware.precision,
                seed=job.seed,
            )


def _depths(job: Job, tune: str) -> list[tuple[int, int | None]]:
    """Choices of (layers kept, layers tuned), deepest first."""
    depth = depth_of(job.encoder)
    if job.layers or job.start != "new":
        layers = job.layers or depth
        fewer = [count for count in (layers // 2, layers // 4) if count and tune == "lora"]
        return [(layers, count) for count in (None, *fewer)]
    deepest = family_of(job.encoder).useful_layers(depth)
    depths = [deepest, *(layers for layers in _DEPTHS if layers < deepest)]
    return [(layers, max(1, layers // 2) if tune == "lora" else None) for layers in depths]
