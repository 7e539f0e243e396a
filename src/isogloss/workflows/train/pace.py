"""How fast this computer does a run's work: timed on a few seconds of it, and watched while the speech is encoded."""

import json
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import xxhash
from accelerate.utils import send_to_device

from isogloss.devices import device_memory, fast_precision, type_name
from isogloss.errors import IsoglossError
from isogloss.features.batching import pass_batches
from isogloss.features.store import FeatureStore, Take
from isogloss.features.workers import MOST_WORKERS
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.fast import has_int8
from isogloss.processing.audio import SAMPLING_RATE
from isogloss.processing.folders import cache_folder
from isogloss.processing.processor import IsoglossProcessor
from isogloss.saving import write_json
from isogloss.training.batches import Example, model_inputs
from isogloss.training.halves import Halves, can_be_halved
from isogloss.workflows.train.costs import Pace, encoder_operations
from isogloss.workflows.train.plan import Plan

# These stand in for a measurement where a plan must be the same on every run.
_NOMINAL_RATES = {"cpu": 3.2e11, "cuda": 4e13, "mps": 1.6e12}
_NOMINAL_AUDIO = 0.003
_NOMINAL_HEAD = {"cpu": 0.0027, "cuda": 0.0007, "mps": 0.0015}
_JOINT_COST = 2.5  # of a step after the encoder, as a multiple of the CTC model's

_TIMED_STEPS = 4
_TRAINER_OVERHEAD = 1.2  # The optimiser, and reading the cache.
_NOISE = 0.15  # Timings of the same work differ by less than this share.
_LEAST_WATCHED_SECONDS, _OVERRUN = 10.0, 1.3


def nominal_pace(device: str, joint: bool) -> Pace:
    """The pace of a typical device of this type."""
    has_amx = torch.cpu.get_capabilities().get("amx_bf16")
    rate = _NOMINAL_RATES.get(device, _NOMINAL_RATES["mps"])
    return Pace(
        device=device,
        precision=type_name(fast_precision(device)),
        rate=rate,
        exact_rate=rate,
        audio=_NOMINAL_AUDIO,
        head=_NOMINAL_HEAD.get(device, _NOMINAL_HEAD["mps"]) * (_JOINT_COST if joint else 1),
        memory=device_memory(device),
        fast_int8=device == "cpu" and has_int8() and not has_amx,
    )


def measure_pace(
    nominal: Pace, plan: Plan, model: IsoglossModel, processor: IsoglossProcessor, examples: Sequence[Example]
) -> Pace:
    """Time `model`, whose encoder is frozen, on some of `examples`. Features that the run will need are cached.

    If the cache has them all, the encoder's rates matter little and are not timed.
    """
    precision, workers = fast_precision(nominal.device), min(torch.get_num_threads(), MOST_WORKERS)
    store_of = partial(FeatureStore, model, processor, precision, int8=plan.int8_cache)
    quick = for_head = store_of(cached=False)
    is_all_cached = False
    if plan.tune == "head" and plan.context_size is None:  # The model is the run's own, and not a short stand-in.
        store = store_of(or_exact=True)
        lacking = [example for example in examples if example.takes[0] not in store]
        if lacking:
            quick, examples = store, lacking
        else:
            for_head, is_all_cached = store, True
    batches = pass_batches([example.seconds for example in examples], nominal.device)
    count = min(len(batches), max(4, 2 * workers))
    spread = [batches[(2 * part + 1) * len(batches) // (2 * count)] for part in range(count)]
    takes = [examples[index].takes[0] for batch in spread for index in batch]
    middle = [examples[index] for index in spread[count // 2]]
    try:
        audio = _time_audio(processor, [example.takes[0] for example in middle]) / workers
        head = _time_head(model, for_head, middle, plan.batch_seconds, precision)
    except IsoglossError:  # A recording is damaged. The trainer will name it.
        return nominal
    pace = replace(nominal, audio=audio, head=head)
    if is_all_cached:
        return _with_earlier_rates(pace, plan) or pace

    def rate_of(store: FeatureStore) -> float:
        seconds = _seconds_taken(lambda: store.fill(takes, progress=False))
        encoding = max(seconds - audio * sum(take.seconds for take in takes), seconds / 10)
        return sum(_operations(model, take) for take in takes) / encoding

    rate = exact_rate = rate_of(quick)
    if plan.int8_cache or precision != torch.float32:
        exact_rate = rate_of(FeatureStore(model, processor, torch.float32, cached=False))
    return _steadied(replace(pace, rate=rate, exact_rate=exact_rate), plan)


def _operations(model: IsoglossModel, take: Take, layers: int | None = None) -> float:
    seconds = take.seconds / take.speed
    return seconds * encoder_operations(
        model.config.encoder, model.config.num_layers if layers is None else layers, seconds
    )


def _seconds_taken(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _time_audio(processor: IsoglossProcessor, takes: Sequence[Take]) -> float:
    def read() -> None:
        processor([take.load() for take in takes], sampling_rate=SAMPLING_RATE, return_tensors="pt")

    read()  # The first call loads libraries.
    return _seconds_taken(read) / sum(take.seconds for take in takes)


def _time_head(
    model: IsoglossModel, store: FeatureStore, examples: Sequence[Example], batch_seconds: float, precision: torch.dtype
) -> float:
    """The seconds of a training step, for each second of audio."""
    rows = max(1, round(batch_seconds / examples[0].seconds))
    items = [(row % len(examples), 0) for row in range(rows)]
    inputs = send_to_device(model_inputs(examples, items, store), model.device)

    def step(arguments: dict[str, Any]) -> torch.Tensor:
        with torch.autocast(model.device.type, precision, enabled=precision != torch.float32):
            loss = model(**arguments).loss
        loss.backward()
        return loss

    model.train()
    with closing(Halves()) as halves:
        take = partial(halves.run, step) if can_be_halved(model) else step
        # Reading a value waits for the device.
        times = sorted(_seconds_taken(lambda: take(inputs).item()) for _ in range(1 + _TIMED_STEPS))
    model.eval()
    return _TRAINER_OVERHEAD * times[len(times) // 2] / sum(examples[index].seconds for index, _ in items)


def _steadied(pace: Pace, plan: Plan) -> Pace:
    """The rates that were found before, if these agree with them. Noise in the timing then changes no plan."""
    earlier = _with_earlier_rates(pace, plan)
    if earlier and abs(math.log(earlier.rate / pace.rate)) < _NOISE:
        return earlier
    with suppress(IsoglossError):  # A cache that cannot be written is reported when the speech is encoded.
        write_json(_rates_file(pace, plan), [pace.rate, pace.exact_rate])
    return pace


def _with_earlier_rates(pace: Pace, plan: Plan) -> Pace | None:
    """`pace` with the encoder's rates as they were last found on this computer, if they ever were."""
    with suppress(OSError, ValueError):
        rate, exact_rate = json.loads(_rates_file(pace, plan).read_bytes())
        return replace(pace, rate=rate, exact_rate=exact_rate)
    return None


def _rates_file(pace: Pace, plan: Plan) -> Path:
    key = [plan.encoder_name, pace.device, pace.precision, plan.int8_cache, torch.get_num_threads()]
    return cache_folder("paces") / f"{xxhash.xxh3_64_hexdigest(json.dumps(key).encode())}.json"


class EncodingWatch:
    """Compares the encoding of the training speech with the pace that it was planned at.

    Args:
        model: The model whose encoder runs.
        layers: How many of its layers do.
        pace: The planned pace.
        on_overrun: Is called with the pace that is really reached, and the seconds of audio that are done.
    """

    def __init__(
        self, model: IsoglossModel, layers: int, pace: Pace, on_overrun: Callable[[Pace, float], None]
    ) -> None:
        self._model, self._layers, self._pace, self._on_overrun = model, layers, pace, on_overrun
        self._began: float | None = None
        self._expected = self._done = 0.0

    def __call__(self, takes: list[Take]) -> None:
        """Note a batch that has been encoded."""
        now, pace = time.monotonic(), self._pace
        seconds = sum(take.seconds / take.speed for take in takes)
        self._done += seconds
        if self._began is None:
            self._began = now
            return
        operations = sum(_operations(self._model, take, self._layers) for take in takes)
        self._expected += seconds * pace.audio + operations / pace.rate
        if now - self._began > _LEAST_WATCHED_SECONDS:
            factor = (now - self._began) / self._expected
            self._began, self._expected = now, 0.0
            if factor > _OVERRUN:
                self._on_overrun(pace.slowed(factor), self._done)
