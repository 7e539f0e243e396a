"""The output of a model's frozen stages for any clip: computed once, then read from the cache."""

import copy
import json
import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, cast

import numpy as np
import torch
import xxhash
from datasets import Dataset

from isogloss.errors import IsoglossError
from isogloss.features.batching import pad_for_device, pass_batches
from isogloss.features.cache import NoCache, TensorCache, digest_tensors
from isogloss.features.workers import MOST_WORKERS, in_parallel
from isogloss.modeling.adapters import ATTRIBUTE, attached
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.modeling.encoder import EMBEDDING
from isogloss.modeling.fast import has_int8, int8_kernels, largest_int8_weight, using_kernels
from isogloss.processing.audio import SAMPLING_RATE, Clip, change_speed
from isogloss.processing.processor import IsoglossProcessor
from isogloss.progress import progress_bar

logger = logging.getLogger(__name__)

Tensors = dict[str, torch.Tensor]

_LAYOUT = 2  # Raise it when the same key would now give other features.
# CPU kernels are built for each new shape, so batches are padded to few different lengths.
_FRAME_MULTIPLE = 16
# Fields of an encoder's config that say only how it was saved or loaded.
_OF_THE_FILES = ("_name_or_path", "architectures", "auto_map", "dtype", "transformers_version")


@dataclass(frozen=True)
class Take:
    """A clip of `seconds`, played at `speed` times its own pace."""

    clip: Clip
    seconds: float
    speed: float = 1.0

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the samples would."""
        return f"{self.clip.fingerprint()} {self.speed}"

    def load(self) -> np.ndarray:
        """The samples, at 16 kHz."""
        return change_speed(self.clip.load(), self.speed)


def bare_encoder(name: str, layers: int, **settings: Any) -> tuple[IsoglossModel, IsoglossProcessor]:
    """A model and a processor with no alphabet, for those who want only an encoder's features."""
    processor = IsoglossProcessor.from_corpus(Dataset.from_dict({"text": [""]}), name)
    return IsoglossForCTC.from_encoder(name, processor, layers, **settings), processor


class FeatureStore:
    """Serves `encode_prefix` for the model's frozen stages as they are now.

    Args:
        model: On its device, with its final choice of what trains.
        processor: Makes the encoder's input.
        precision: The type that matrix products are computed in.
        exact: Keep float32 results as they are, at twice the size.
        int8: Multiply by the layers' matrices in 8-bit integers.
        cached: With `False`, the cache is neither read nor written, so everything is computed each time.
        or_exact: Where the cache lacks a take but has its exact float32 features, serve those. The results then depend
            on what the cache happens to hold.
    """

    def __init__(
        self,
        model: IsoglossModel,
        processor: IsoglossProcessor,
        precision: torch.dtype,
        exact: bool = False,
        int8: bool = False,
        cached: bool = True,
        or_exact: bool = False,
    ) -> None:
        self._model, self._processor, self._precision, self._exact = model, processor, precision, exact
        self._cache, self._warned = TensorCache() if cached else NoCache(), False
        self._stage = model.encoder.last_frozen_stage()
        self._int8 = int8 and has_int8() and model.device.type == "cpu" and self._stage > EMBEDDING
        self._kernels = int8_kernels(model.encoder) if self._int8 else {}
        self._or_exact = or_exact
        self._identities = self._identify()
        # Layers that are frozen now but will be tuned next start from the entries that their tuning will read.
        self._base: FeatureStore | None = None
        config = model.config
        last_untuned = config.num_layers - (config.adapter_layers or config.tuned_layers or 0)
        if cached and last_untuned < self._stage:
            base = copy.copy(self)
            base._stage = last_untuned
            base._identities = base._identify()
            self._base = base

    def __contains__(self, take: Take) -> bool:
        return self._key(take) in self._cache

    def fill(
        self, takes: Sequence[Take], *, progress: bool = True, on_batch: Callable[[list[Take]], None] | None = None
    ) -> dict[Take, IsoglossError]:
        """Compute and cache those of `takes` that the cache lacks, while it has room. Returns the unreadable ones.

        `on_batch` is called in this thread with each batch that is done. It may raise, to stop the work.
        """
        self._cache.claim(map(self._key, takes))
        failures = {} if self._base is None else self._base.fill(takes, progress=progress, on_batch=on_batch)
        device, has_room = self._model.device.type, True
        batches = self._missing([take for take in takes if take not in failures])

        def read(batch: list[Take]) -> dict[Take, np.ndarray | None]:
            audio = {}
            for take in batch:
                try:
                    audio[take] = self._load(take)
                except IsoglossError as error:
                    failures[take] = error
            return audio

        def encode(audio: dict[Take, np.ndarray | None]) -> bool:
            return has_room and (not audio or self._compute(audio)[1])

        seconds = [sum(take.seconds / take.speed for take in batch) for batch in batches]
        results = in_parallel(read, encode, batches, device == "cpu", repeatable=not self._exact)
        # If `on_batch` raises, closing the generator ends its threads at once.
        with (
            closing(cast(Generator, results)),
            progress_bar("Encoding", sum(seconds), delay=1, disable=not progress) as bar,
        ):
            for kept, batch, done in zip(results, batches, seconds, strict=True):
                has_room &= kept
                bar.update(min(done, bar.total - bar.n))
                if on_batch is not None:
                    on_batch(batch)
        if not has_room and not self._warned:
            self._warned = True
            logger.warning(
                "The cache is full, so the rest is encoded again in every epoch, which is slower. "
                "ISOGLOSS_CACHE_GB raises its limit and ISOGLOSS_CACHE moves it."
            )
        return failures

    def _missing(self, takes: Sequence[Take]) -> list[list[Take]]:
        """Batches of the takes that the cache lacks.

        A batch's shape can change the last bits of its results. So those that a kill cut short are done again as they
        were, and the resumed run gets the features that it would have had.
        """

        def batched(takes: Sequence[Take]) -> list[list[Take]]:
            durations = [take.seconds / take.speed for take in takes]
            return [[takes[index] for index in batch] for batch in pass_batches(durations, self._model.device.type)]

        lacking = {take for take in takes if take not in self}
        batches = [batch for batch in batched(takes) if not lacking.isdisjoint(batch)]
        if sum(not lacking.issuperset(batch) for batch in batches) <= MOST_WORKERS:
            return batches
        return batched([take for take in takes if take in lacking])

    def batch(self, takes: Sequence[Take], precision: torch.dtype | None = None) -> Tensors:
        """The `prefix` argument of the model for `takes`, on the CPU: in `precision`, or else in the store's own."""
        found = [self._cache.get(self._key(take)) for take in takes]
        missing = {take: self._load(take) for take, entry in zip(takes, found, strict=True) if entry is None}
        computed = dict(zip(missing, self._compute(missing)[0], strict=True)) if missing else {}
        entries = [entry or computed[take] for take, entry in zip(takes, found, strict=True)]
        lengths = [len(next(iter(entry.values()))) for entry in entries]
        frames = -(-max(lengths) // _FRAME_MULTIPLE) * _FRAME_MULTIPLE
        prefix = {"lengths": torch.tensor(lengths)}
        for name, first in entries[0].items():
            dtype = torch.float32 if name == "state" else precision or self._precision
            prefix[name] = padded = torch.empty(len(entries), frames, *first.shape[1:], dtype=dtype)
            for row, entry, length in zip(padded, entries, lengths, strict=True):
                row[:length], row[length:] = entry[name], 0
        return prefix

    def _load(self, take: Take) -> np.ndarray | None:
        return take.load() if self._base is None else None

    @torch.no_grad()
    def _compute(self, audio: Mapping[Take, np.ndarray | None]) -> tuple[list[Tensors], bool]:
        """The entries of takes with their samples, and whether the cache kept them all."""
        model = self._model
        if self._base is None:
            inputs = self._processor(list(audio.values()), sampling_rate=SAMPLING_RATE, return_tensors="pt")
            longest = max(take.seconds / take.speed for take in audio)
            inputs = pad_for_device(inputs, longest, model.device.type)
        else:
            inputs = self._base.batch(list(audio))
        inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
        mixed = self._precision != torch.float32
        with torch.autocast(model.device.type, self._precision, enabled=mixed), using_kernels(self._kernels):
            if self._base is None:
                prefix = model.encode_prefix(inputs[model.main_input_name], inputs["attention_mask"], self._stage)
            else:
                prefix = model.run_stages(inputs, self._base._stage, self._stage)
        lengths = prefix.pop("lengths").tolist()
        stored = {name: self._to_store(name, tensor) for name, tensor in prefix.items()}
        entries = [
            {name: tensor[row, :length].contiguous() for name, tensor in stored.items()}
            for row, length in enumerate(lengths)
        ]
        kept = [self._cache.put(self._keys(take)[0], entry) for take, entry in zip(audio, entries, strict=True)]
        return entries, all(kept)

    def _to_store(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if self._exact:
            return tensor.cpu()
        # A state goes on into more layers, which notice bfloat16's coarse steps.
        coarse = name != "state" and self._precision == torch.bfloat16
        return tensor.float().clamp(-65504, 65504).to("cpu", torch.bfloat16 if coarse else torch.float16)

    def _key(self, take: Take) -> str:
        """That of the first entry for `take` which the cache has, or else that of the store's own."""
        keys = self._keys(take)
        return next((key for key in keys if key in self._cache), keys[0])

    def _keys(self, take: Take) -> list[str]:
        return [xxhash.xxh3_128_hexdigest(f"{identity} {take.fingerprint}".encode()) for identity in self._identities]

    def _identify(self) -> list[str]:
        """For each kind of entry that is served, a hash of everything but the audio that decides it."""
        model, config, frozen = self._model, self._model.config, self._stage
        modules = chain.from_iterable(modules for stage, modules in model.encoder.stages().items() if stage <= frozen)
        tensors = chain.from_iterable(module.state_dict().items() for module in modules)
        if all(adapters.is_idle for adapters in attached(model.encoder.layers).values()):
            tensors = chain((name, tensor) for name, tensor in tensors if not name.startswith(f"{ATTRIBUTE}."))
        weights = digest_tensors(tensors)
        encoder = {key: value for key, value in config.encoder.to_dict().items() if key not in _OF_THE_FILES}
        extractor = self._processor.feature_extractor.to_dict()

        def identity(precision: torch.dtype, exact: bool, int8: bool) -> str:
            parts = [_LAYOUT, weights.hex(), frozen, config.mix_layers, encoder, extractor, str(precision)]
            parts += ["exact"] * exact + ["unscaled"] * (not config.standardize_layers)
            parts += [f"int8 up to {largest_int8_weight()}"] * int8
            return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())

        own = identity(self._precision, self._exact, self._int8)
        return [own, identity(torch.float32, exact=True, int8=False)] if self._or_exact else [own]
