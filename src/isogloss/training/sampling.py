"""Which utterances make up each batch of each epoch."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, count, islice, pairwise

import numpy as np
from torch.utils.data import Sampler

from isogloss.features.batching import length_batches
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.batches import Example

Batch = list[tuple[int, int]]
"""(example, take) pairs."""

_JITTER = 0.1  # Lengths are sorted with this much noise, so that batches differ between epochs.
_REPLAY, _MACHINE_LABELLED = 2**16, 2**16 + 1  # pools of examples, beyond any language's id
_MACHINE_LABELLED_WEIGHT = 3  # its batches in an epoch, for each of the target's


def _pool_of(example: Example) -> int:
    if example.machine_labelled:
        return _MACHINE_LABELLED
    return _REPLAY if example.replayed else example.language


class _Pool:
    """Some of the examples, cut into batches of similar lengths."""

    def __init__(self, examples: Sequence[Example], pool: int, args: IsoglossTrainingArguments) -> None:
        self._rows = [row for row, example in enumerate(examples) if _pool_of(example) == pool]
        self._examples, self._pool = [examples[row] for row in self._rows], pool
        if args.batch_utterances:
            edges = [*range(0, len(self._rows), args.batch_utterances), len(self._rows)]
        else:
            batches = length_batches([example.seconds for example in self._examples], args.batch_seconds)
            edges = list(accumulate(map(len, batches), initial=0))
        self._spans = list(pairwise(edges))

    def __len__(self) -> int:
        return len(self._spans)

    def batches(self, seed: int, epoch: int) -> Iterator[Batch]:
        """Pass after pass over the examples, each in a new order."""
        for repeat in count():
            generator = np.random.default_rng([seed, epoch, self._pool, repeat])
            choices = generator.integers([len(example.takes) for example in self._examples]).tolist()
            takes = [example.takes[choice] for example, choice in zip(self._examples, choices, strict=True)]
            noise = generator.uniform(1 - _JITTER, 1 + _JITTER, len(takes))
            order = np.argsort(-noise * [take.seconds / take.speed for take in takes]).tolist()
            for span in generator.permutation(len(self)):
                yield [(self._rows[index], choices[index]) for index in order[slice(*self._spans[span])]]


class DurationSampler(Sampler[Batch]):
    """Shuffled batches, shared out among processes. An epoch has every target row, a draw from each donor, and
    draws from the speech that is replayed and the speech that is machine-labelled.

    Every epoch has the same number of batches, as `Trainer` needs: those that the donors give up go to the target.

    Args:
        examples: Those of language 0 are the target's.
        args: Gives the batch size, the donor weights, the seed and the processes.
        progress: The share of the run that is behind at the start of an epoch.
    """

    def __init__(
        self, examples: Sequence[Example], args: IsoglossTrainingArguments, progress: Callable[[int], float]
    ) -> None:
        languages = sorted({example.language for example in examples if not example.replayed})
        self._target, *self._donors = (_Pool(examples, language, args) for language in languages)
        self._args, self._progress, self._epoch = args, progress, 0
        self._most = [self._drawn(pool) for pool in self._donors]
        self._steady: list[tuple[_Pool, int]] = []  # pools that give every epoch the same number of batches
        for kind, weight in ((_REPLAY, args.replay_weight), (_MACHINE_LABELLED, _MACHINE_LABELLED_WEIGHT)):
            pool = _Pool(examples, kind, args)
            self._steady.append((pool, math.ceil(min(len(pool), weight * len(self._target)))))

    def _drawn(self, donor: _Pool) -> int:
        """A donor's batches in the first epoch: its part of the weight, and at most one pass."""
        return math.ceil(min(len(donor), self._args.donor_weight * len(self._target) / len(self._donors)))

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch that the next pass gives."""
        self._epoch = epoch

    def __len__(self) -> int:
        batches = len(self._target) + sum(self._most) + sum(drawn for _, drawn in self._steady)
        return -(-batches // self._args.world_size)

    def __iter__(self) -> Iterator[Batch]:
        args = self._args
        seed = args.seed if args.data_seed is None else args.data_seed
        kept = 1 - args.donor_fade * min(1.0, self._progress(self._epoch))
        batches = [batch for pool, drawn in self._steady for batch in islice(pool.batches(seed, self._epoch), drawn)]
        for donor, most in zip(self._donors, self._most, strict=True):
            batches += islice(donor.batches(seed, self._epoch), math.ceil(most * kept))
        # Every process must take the same number of steps, so a few target batches may come twice.
        batches += islice(self._target.batches(seed, self._epoch), len(self) * args.world_size - len(batches))
        order = np.random.default_rng([seed, self._epoch]).permutation(len(batches))
        return (batches[index] for index in order[args.process_index :: args.world_size])
