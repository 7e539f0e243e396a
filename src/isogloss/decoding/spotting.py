"""Finding where a word is probably spoken, from a compact record of the model's logits."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from isogloss.compiling import compiled
from isogloss.decoding.automaton import kernel
from isogloss.decoding.frames import log_probabilities
from isogloss.decoding.greedy import best_path
from isogloss.processing.alphabet import Alphabet

# Costs are in nats, beside each frame's best symbol. They were chosen on Mboshi and Vietnamese dev speech.
_MOST_COST = 12.0  # of a symbol, however unlikely the model finds it
_MOST_EDGE_COST = 4.0  # of a word's edge where the model hears no space
_PAUSE_COST = 3.0  # of a pause between two letters
_WORST_MATCH = 4.0  # for each letter
_KEPT_SYMBOLS = 16
_QUIET_COST = 7.0  # A frame in which every letter costs more is quiet.
_PAUSE_SECONDS = 0.3
_NEVER = 1e9


class Spot(NamedTuple):
    """A place where a word may be spoken.

    Attributes:
        cost: In nats, how much worse the word fits there than the model's own letters do.
        start: In seconds.
        end: In seconds.
        heard: Those letters.
    """

    cost: float
    start: float
    end: float
    heard: str


class SoundIndex(NamedTuple):
    """The likeliest symbols of each step of a recording. A step is a frame, or a run of quiet ones.

    Attributes:
        times: (steps,), the second at which each begins.
        symbols: (steps, kept), best first.
        costs: (steps, kept).
        pauses: (steps,), whether each is long enough to stand between words.
    """

    times: np.ndarray
    symbols: np.ndarray
    costs: np.ndarray
    pauses: np.ndarray

    @classmethod
    def of(cls, pieces: Iterable[tuple[float, np.ndarray]], alphabet: Alphabet, frame_seconds: float) -> Self:
        """From the (start in seconds, logits) of each piece of a recording, which are read one at a time."""
        silence = np.where(np.arange(len(alphabet)) == alphabet.blank, 0, -_MOST_COST)[None]
        parts = [_steps(0.0, silence, alphabet, _PAUSE_SECONDS)]
        for start, logits in pieces:
            parts.append(_steps(start, logits, alphabet, frame_seconds))
            # A piece ends in a pause.
            parts.append(_steps(start + len(logits) * frame_seconds, silence, alphabet, _PAUSE_SECONDS))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def find(self, labels: Sequence[int], alphabet: Alphabet, most: int, is_spaced: bool = True) -> list[Spot]:
        """The `most` likeliest places for a word's or a phrase's labels, best first and without overlap."""
        wanted = np.full(2 * len(labels) - 1, alphabet.blank, np.int32)
        wanted[::2] = labels
        space = alphabet.space if is_spaced and alphabet.space is not None else -1
        totals, spans = _match(self, wanted, alphabet.blank, space)
        spots: list[Spot] = []
        taken = np.zeros(len(totals), bool)
        for last in np.argsort(totals, kind="stable"):
            if len(spots) == most or totals[last] >= _WORST_MATCH * len(labels) + 2 * _MOST_EDGE_COST:
                break
            steps = slice(*spans[last])
            if not taken[steps].any():
                taken[steps] = True
                heard = alphabet.decode(best_path(self.symbols[steps, 0], alphabet))
                start, end = self.times[spans[last]].tolist()
                spots.append(Spot(float(totals[last]), start, end, heard))
        return spots


def likeness(spot: Spot, labels: Sequence[int]) -> float:
    """From 0 to 1: how likely each of the word's letters is there, on average, beside the model's own choice."""
    return math.exp(-spot.cost / len(labels))


def _steps(start: float, logits: np.ndarray, alphabet: Alphabet, frame_seconds: float) -> SoundIndex:
    log_probs = log_probabilities(logits, alphabet)
    costs = log_probs.max(axis=1, keepdims=True) - log_probs
    is_quiet = np.delete(costs, alphabet.blank, axis=1).min(axis=1) > _QUIET_COST
    firsts = np.flatnonzero(~(is_quiet & np.append(False, is_quiet[:-1])))
    costs = costs[firsts]
    symbols = np.argsort(costs, axis=1)[:, :_KEPT_SYMBOLS]
    pauses = is_quiet[firsts] & (np.diff(firsts, append=len(logits)) * frame_seconds >= _PAUSE_SECONDS)
    kept = np.take_along_axis(costs, symbols, axis=1).clip(max=_MOST_COST)
    return SoundIndex(start + firsts * frame_seconds, symbols.astype(np.int32), kept, pauses)


@compiled()
def _match(index: SoundIndex, wanted: np.ndarray, blank: int, space: int) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the least cost of a match of the `wanted` CTC states that ends with it, and that match's steps.

    A match has two more states at either end: a word's edge, and the blanks between that and its letters.
    """
    steps, last = len(index.times), len(wanted) + 3
    totals, spans = np.empty(steps, np.float32), np.empty((steps, 2), np.int64)
    best, span = np.full(last + 1, _NEVER), np.zeros((last + 1, 2), np.int64)
    for step in range(steps):
        edge = 0.0 if space < 0 or index.pauses[step] else min(_cost(index, step, space), _MOST_EDGE_COST)
        waiting = _cost(index, step, blank)
        for state in range(last, 0, -1):
            symbol = wanted[state - 2] if 2 <= state < last - 1 else blank
            source = state if best[state] <= best[state - 1] and state < last else state - 1
            is_repeat = 4 <= state < last and symbol == wanted[state - 4]
            if state % 2 == 0 and not is_repeat and best[state - 2] < best[source]:
                source = state - 2
            if state == last:
                cost = edge
            elif symbol == blank:
                cost = _PAUSE_COST if index.pauses[step] and 2 < state < last - 1 else waiting
            else:
                cost = edge if symbol == space else _cost(index, step, symbol)
            best[state] = best[source] + cost
            span[state, 0] = step if state == 2 and source < 2 else span[source, 0]
            span[state, 1] = step + 1 if state == last - 2 else span[source, 1]
        best[0] = edge
        totals[step], spans[step, 0], spans[step, 1] = best[last], span[last, 0], span[last, 1]
    return totals, spans


@kernel
def _cost(index: SoundIndex, step: int, symbol: int) -> float:
    for place in range(index.symbols.shape[1]):
        if index.symbols[step, place] == symbol:
            return index.costs[step, place]
    return _MOST_COST
