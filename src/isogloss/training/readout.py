"""Fitting the joint model's reading of the dialect from an utterance's mean features."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

import numpy as np
import torch
from scipy.special import log_softmax

from isogloss.modeling.joint.readout import MOST_ROWS, MeanReadout
from isogloss.training.batches import Example
from isogloss.training.voices import speaker_weights, voice_of

_BRANCH_WEIGHTS = (0.0, 0.03, 0.1, 0.3, 1.0)

Runner = Callable[[list[Example]], Sequence[int]]
"""Runs the model on examples, and returns their indices in the order that it took them."""


def fit_readout(readout: MeanReadout, train: Sequence[Example], dev: Sequence[Example], run: Runner) -> None:
    """A logistic regression in which each dialect counts the same, and each speaker within it.

    The branch gets the weight that gives the dev set the lowest loss. Rows that lack a dialect change nothing.
    """
    train, dev, dialects = _sample(train), _sample(dev), len(readout.bias)
    if len({example.dialect for example in train}) < dialects:
        return
    means, _ = _inputs(readout, train, run)
    readout.fit(means, [example.dialect for example in train], _weights(train))
    if len({example.dialect for example in dev}) > 1:
        means, branch = _inputs(readout, dev, run)
        own = means @ readout.weight.cpu().double().numpy().T + readout.bias.cpu().double().numpy()
        truth, weights = [example.dialect for example in dev], _weights(dev)

        def likelihood(share: float) -> float:
            return weights @ log_softmax(own + share * branch, 1)[range(len(dev)), truth]

        readout.branch_weight.fill_(max(_BRANCH_WEIGHTS, key=likelihood))


def _sample(examples: Sequence[Example]) -> list[Example]:
    """Those with a dialect, taken in turn from each dialect and each of its speakers."""
    groups: defaultdict[int, defaultdict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        if example.dialect >= 0:
            groups[example.dialect][voice_of(example)[1]].append(example)
    return _in_turn([_in_turn(list(voices.values())) for voices in groups.values()])[:MOST_ROWS]


def _in_turn(groups: list[list[Example]]) -> list[Example]:
    return list(filter(None, chain.from_iterable(zip_longest(*groups))))


def _weights(examples: list[Example]) -> np.ndarray:
    rows = Counter(example.dialect for example in examples)
    return np.divide(speaker_weights(examples), [rows[example.dialect] for example in examples])


def _inputs(readout: MeanReadout, examples: list[Example], run: Runner) -> list[np.ndarray]:
    """Each example's mean features, and the branch's logits."""
    given: list[tuple[torch.Tensor, ...]] = []
    with readout.register_forward_pre_hook(lambda _, inputs: given.append(inputs)):
        order = np.argsort(run(examples))
    return [torch.cat(parts).cpu().double().numpy()[order] for parts in zip(*given, strict=True)]
