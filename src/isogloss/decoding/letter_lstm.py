"""A small neural model of a language's letters. It knows which new words are plausible, as no word n-gram can."""

import json
import random
import textwrap
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from isogloss.progress import timed_steps

_EDGE, _UNKNOWN, _PADDING = 0, 1, -100  # An edge begins and ends each text.
_EMBEDDING_SIZE, _STATE_SIZE, _DROPOUT = 48, 192, 0.3
_HIGHEST_COST = 10.0  # of a letter, in nats

_LINE_LETTERS, _BATCH_LETTERS = 100, 500
_EPOCHS, _MOST_STEPS = 30, 1500
_LEARNING_RATE, _WEIGHT_DECAY = 1e-2, 0.1


class LetterLstm(nn.Module):
    """Make one with `learn` or `load`. `letters` are the characters that it knows, the space among them."""

    def __init__(self, letters: Sequence[str]) -> None:
        super().__init__()
        self._ids = {letter: index for index, letter in enumerate(letters, _UNKNOWN + 1)}
        self.embedding = nn.Embedding(len(letters) + 2, _EMBEDDING_SIZE)
        self.lstm = nn.LSTM(_EMBEDDING_SIZE, _STATE_SIZE, batch_first=True)
        self.output = nn.Linear(_STATE_SIZE, len(letters) + 2)
        self.dropout = nn.Dropout(_DROPOUT)

    @classmethod
    def learn(cls, sentences: Sequence[str], deadline: float) -> Self:
        """Train on normalised text. Only the `deadline`, on `time.monotonic`'s clock, can make two runs differ."""
        generator = random.Random(0)
        chosen = generator.sample(sorted(sentences), min(len(sentences), _MOST_STEPS * _BATCH_LETTERS // 10))
        lines = sorted((line for sentence in chosen for line in textwrap.wrap(sentence, _LINE_LETTERS)), key=len)
        batches = list(batched(lines, round(_BATCH_LETTERS / fmean(map(len, lines))), strict=False))
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            model = cls(sorted(set().union(*lines)))
            optimizer = torch.optim.AdamW(model.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
            for rate in timed_steps("Reading", min(_MOST_STEPS, _EPOCHS * len(batches)), deadline):
                optimizer.param_groups[0]["lr"] = _LEARNING_RATE * rate
                (model.costs(generator.choice(batches)).sum() / _BATCH_LETTERS).backward()
                optimizer.step()
                optimizer.zero_grad()
        return model.eval()

    @classmethod
    def load(cls, path: str) -> Self:
        """Read what `save` wrote."""
        with safe_open(path, "pt") as file:
            model = cls(json.loads(file.metadata()["letters"]))
            model.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        return model.eval()

    def save(self, path: Path) -> None:
        """Write a safetensors file."""
        save_file(self.state_dict(), path, {"letters": json.dumps(list(self._ids))})

    @torch.inference_mode()
    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """The natural log-probability of each text and its end."""
        return -self.costs(texts).clamp(max=_HIGHEST_COST).sum(1).float().numpy()

    def costs(self, texts: Sequence[str]) -> torch.Tensor:
        """(texts, letters): the nats of each letter and of the end, and zeros after that."""
        rows = [torch.tensor([_EDGE, *(self._ids.get(letter, _UNKNOWN) for letter in text), _EDGE]) for text in texts]
        ids = pad_sequence(rows, batch_first=True, padding_value=_PADDING)
        states, _ = self.lstm(self.dropout(self.embedding(ids[:, :-1].clamp(min=_EDGE))))
        logits = self.output(self.dropout(states))
        return functional.cross_entropy(logits.mT, ids[:, 1:], ignore_index=_PADDING, reduction="none")
