"""Making up any amount of misheard text: new sentences of known words, with the head's own doubts about each letter."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
import torch

from isogloss.decoding.alignment.viterbi import plain_path, state_columns

type Labels = tuple[int, ...]

_EDGE = -1  # stands before and after a text
_MOST_FRAMES, _LAST_FRAMES = 15, 6  # that are kept of a letter, and of an utterance's last one
_FEWEST_CHOICES = 12  # With fewer hearings of a letter among its neighbours, the neighbours are let go.


class WordChains:
    """Draws text in which a word depends on the one before it alone, so that no sentence can be learned from it."""

    def __init__(self, texts: Iterable[Sequence[int]], space: int, generator: random.Random) -> None:
        self._space, self._random = space, generator
        self._words: list[Labels] = []
        self._followers: defaultdict[Labels, list[Labels]] = defaultdict(list)
        for text in texts:
            words = [tuple(run) for is_space, run in groupby(text, lambda label: label == space) if not is_space]
            self._words += words
            for word, follower in pairwise([(), *words]):
                self._followers[word].append(follower)
        # Witten and Bell's estimate of the chance that a word is followed by one that has followed it before.
        self._familiar = {word: len(seen) / (len(seen) + len(set(seen))) for word, seen in self._followers.items()}

    def draw(self, letters: int) -> list[int]:
        """The labels of whole words that come to at least so many letters and spaces."""
        labels: list[int] = []
        word: Labels = ()
        while len(labels) < letters:
            is_familiar = self._random.random() < self._familiar.get(word, 0.0)
            word = self._random.choice(self._followers[word] if is_familiar else self._words)
            labels += [*word, self._space]
        return labels[:-1]


class Hearings:
    """The frames in which a model heard each letter of known texts, to be joined into the frames of other texts."""

    def __init__(self, blank: int, generator: random.Random) -> None:
        self._blank, self._random = blank, generator
        self._heard: list[torch.Tensor] = []
        self._frame_count = 0
        self._frames_of: defaultdict[Labels, list[range]] = defaultdict(list)

    def add(self, log_probs: torch.Tensor, labels: Sequence[int]) -> None:
        """Keep what the model made of an utterance, (frames, alphabet), whose text is `labels`."""
        columns = state_columns(labels, self._blank)
        states = plain_path(log_probs.numpy(), columns)
        onsets = np.searchsorted(states, np.arange(1, len(columns), 2)).tolist()
        ends = [*onsets[1:], min(len(log_probs), onsets[-1] + _LAST_FRAMES)]
        for contexts, onset, end in zip(_contexts(labels), onsets, ends, strict=True):
            frames = range(self._frame_count + onset, self._frame_count + min(end, onset + _MOST_FRAMES))
            for context in contexts:
                self._frames_of[context].append(frames)
        self._heard.append(log_probs)
        self._frame_count += len(log_probs)

    def covers(self, labels: Sequence[int]) -> bool:
        """Whether each of the letters has been heard."""
        return all((label,) in self._frames_of for label in labels)

    def frames_for(self, texts: Sequence[Sequence[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """Log-probabilities (texts, frames, alphabet) as the model might give them, and the frames of each text."""
        if len(self._heard) > 1:
            self._heard = [torch.cat(self._heard)]
        drawn = [[frame for contexts in _contexts(text) for frame in self._draw(contexts)] for text in texts]
        places = np.zeros((len(drawn), max(map(len, drawn))), dtype=np.int64)
        for row, frames in zip(places, drawn, strict=True):
            row[: len(frames)] = frames
        return self._heard[0][places], torch.tensor([len(frames) for frames in drawn])

    def _draw(self, contexts: Sequence[Labels]) -> range:
        for context in contexts:
            if len(choices := self._frames_of.get(context, ())) >= _FEWEST_CHOICES:
                break
        return self._random.choice(choices)


def _contexts(labels: Sequence[int]) -> Iterator[tuple[Labels, ...]]:
    """For each letter: it between its neighbours, it before the next, and it alone."""
    for before, letter, after in zip([_EDGE, *labels], labels, [*labels[1:], _EDGE], strict=False):
        yield (before, letter, after), (letter, after), (letter,)
