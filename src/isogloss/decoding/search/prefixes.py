"""CTC prefix beam search over one utterance. Compiled.

A hypothesis is a label sequence with the summed probability of its paths, kept apart for paths that end in a blank and
paths that end in its last symbol. Spaces at either end and doubled spaces do not make a new hypothesis.
"""

import math
from typing import NamedTuple

import numpy as np

from isogloss.decoding.automaton import ABSENT, kernel
from isogloss.decoding.hotwords.graph import HotwordGraph
from isogloss.decoding.search.fusion import Fusion
from isogloss.decoding.search.scoring import CONTEXT, Weights, add_letter, add_space, begin, finish

_HYPOTHESIS = np.dtype(
    [
        ("score", np.float64),  # total + bonus + advance
        ("total", np.float64),  # the log-probability of all its paths
        ("in_blank", np.float64),  # of those that end in a blank
        ("in_symbol", np.float64),  # of those that end in `last`
        ("labels", np.int64),  # a hash of the label sequence
        ("stem", np.int64),  # the same without its last label
        ("tail", np.int64),  # a hash of its last few labels
        *CONTEXT,
        ("last", np.int32),
        ("blank_source", np.int32),  # where in the frame before the likeliest path came from: see `_source`
        ("symbol_source", np.int32),
    ],
    align=True,
)
_MULTIPLIER = 0x5851F42D4C957F2D
_TAIL_MULTIPLIER = 0x14057B7EF767 << 13  # each label pushes the earlier ones 13 bits up, so five fit in the hash
_NEVER = -1e30
_NEGLIGIBLE = 12.0  # nats; the smaller term of a sum then adds about as much as float32's rounding


class Limits(NamedTuple):
    """The shape of one search. `space` is `ABSENT` if the alphabet has none."""

    blank: int
    space: int
    width: int
    margin: float
    n_best: int


class _Candidates(NamedTuple):
    """The best hypotheses so far for the next frame.

    `ranking` lists places in `pool`, best first, and its entry after the last candidate is a free place. The pool's
    final entry is the leader: the best candidate when advances on unfinished hotwords are not counted.
    """

    pool: np.ndarray
    ranking: np.ndarray


def beam_search(
    log_probs: np.ndarray, limits: Limits, gains: np.ndarray, graph: HotwordGraph, fusion: Fusion, weights: Weights
) -> list[tuple[np.ndarray, float]]:
    """Up to `limits.n_best` hypotheses, best first: a path of one symbol id a frame, and a score in nats.

    Args:
        log_probs: Shape (frames, symbols), from `log_probabilities`.
        limits: The special symbols and the pruning.
        gains: For each symbol, the most that hotwords and the n-gram model are expected to add to a score.
        graph: The hotwords.
        fusion: The n-gram model.
        weights: Its weights.
    """
    beam = np.zeros(limits.width, _HYPOTHESIS)
    candidates = _Candidates(np.zeros(limits.width + 2, _HYPOTHESIS), np.arange(limits.width + 1))
    trace = np.empty((len(log_probs), limits.width, 3), np.int32)
    paths = np.empty((min(limits.n_best, limits.width), len(log_probs)), np.int32)
    count = _search(log_probs, limits, gains, graph, fusion, weights, beam, candidates, trace, paths)
    return list(zip(paths[:count], beam["score"][:count].tolist(), strict=True))


@kernel
def _search(
    log_probs: np.ndarray,
    limits: Limits,
    gains: np.ndarray,
    graph: HotwordGraph,
    fusion: Fusion,
    weights: Weights,
    beam: np.ndarray,
    candidates: _Candidates,
    trace: np.ndarray,
    paths: np.ndarray,
) -> int:
    beam[0].last, beam[0].in_symbol, beam[0].labels = limits.space, _NEVER, 1
    begin(beam[0], graph, fusion)
    size = 1
    for frame in range(len(log_probs)):
        if _is_quiet(log_probs[frame], limits, gains):
            _wait(beam[:size], log_probs[frame, limits.blank])
        else:
            count = _carry(beam[:size], log_probs[frame], limits, candidates)
            count = _grow(beam[:size], log_probs[frame], limits, gains, graph, fusion, weights, candidates, count)
            size = _select(beam, limits, candidates, count)
        for slot in range(size):
            trace[frame, slot, 0] = beam[slot].blank_source
            trace[frame, slot, 1] = beam[slot].symbol_source
            trace[frame, slot, 2] = beam[slot].last
    count = min(len(paths), _conclude(beam[:size], limits, graph, fusion, weights, candidates))
    for rank in range(count):
        beam[rank] = candidates.pool[candidates.ranking[rank]]
        _trace_back(trace, beam[rank].blank_source, limits.blank, paths[rank])
    return count


@kernel
def _is_quiet(log_probs: np.ndarray, limits: Limits, gains: np.ndarray) -> bool:
    """Whether the blank beats every symbol by the margin, as it does in most frames."""
    floor = log_probs[limits.blank] - limits.margin
    rivals = 0
    for symbol in range(len(log_probs)):
        rivals += log_probs[symbol] + max(gains[symbol], 0.0) >= floor
    return rivals == 1  # the blank itself


@kernel
def _wait(beam: np.ndarray, log_prob: float) -> None:
    """Add a blank to every path, which leaves the order of the beam as it is."""
    for slot in range(len(beam)):
        hypothesis = beam[slot]
        hypothesis.blank_source = _source(hypothesis, slot)
        hypothesis.score += log_prob
        hypothesis.total += log_prob
        hypothesis.in_blank, hypothesis.in_symbol = hypothesis.total, _NEVER


@kernel
def _carry(beam: np.ndarray, log_probs: np.ndarray, limits: Limits, candidates: _Candidates) -> int:
    """Offer each hypothesis with its labels unchanged. Returns the number of candidates."""
    candidates.pool[-1].score, candidates.pool[-1].advance = _NEVER, 0.0
    for slot in range(len(beam)):
        old = beam[slot]
        candidates.pool[candidates.ranking[slot]] = old
        new = candidates.pool[candidates.ranking[slot]]
        new.in_blank, new.blank_source = old.total + log_probs[limits.blank], _source(old, slot)
        held, new.symbol_source = old.in_symbol, 2 * slot + 1
        if old.last == limits.space:
            held, new.symbol_source = old.total, new.blank_source
        stem = _find(beam, old.stem)
        if stem != ABSENT:
            entering, source = _entering(beam[stem], stem, old.last)
            if entering > held:
                new.symbol_source = source
            held = _log_add(held, entering)
        new.in_symbol = _NEVER if old.last == ABSENT else held + log_probs[old.last]
        new.total = _log_add(new.in_blank, new.in_symbol)
        _offer(candidates, slot)
    return len(beam)


@kernel
def _grow(
    beam: np.ndarray,
    log_probs: np.ndarray,
    limits: Limits,
    gains: np.ndarray,
    graph: HotwordGraph,
    fusion: Fusion,
    weights: Weights,
    candidates: _Candidates,
    count: int,
) -> int:
    """Offer each hypothesis with one more label. Returns the number of candidates.

    No symbol is dropped for its own probability, which would lose the hotwords that the model hears badly.
    """
    cutoff = _cutoff(candidates, count, limits)
    top = beam[0].score
    for symbol in range(len(log_probs)):
        if top + log_probs[symbol] + gains[symbol] < cutoff:
            continue  # nearly every symbol of nearly every frame, so it pays to test before the loop
        for slot in range(len(beam)):
            old = beam[slot]
            if old.score + log_probs[symbol] + gains[symbol] < cutoff:
                break
            if symbol == limits.space and old.last == limits.space:
                continue
            candidates.pool[candidates.ranking[count]] = old
            new = candidates.pool[candidates.ranking[count]]
            _append(new, slot, symbol, log_probs[symbol])
            if symbol == limits.space:
                add_space(new, symbol, graph, fusion, weights)
            else:
                add_letter(new, symbol, graph, fusion, weights)
            if new.total + new.bonus + new.advance >= cutoff and _find(beam, new.labels) == ABSENT:
                _offer(candidates, count)
                count = min(count + 1, limits.width)
                cutoff = _cutoff(candidates, count, limits)
    return count


@kernel
def _select(beam: np.ndarray, limits: Limits, candidates: _Candidates, count: int) -> int:
    """Copy the candidates that are worth keeping into the beam, best first. Returns their number."""
    leader = candidates.pool[-1]
    size = 0
    for rank in range(count):
        candidate = candidates.pool[candidates.ranking[rank]]
        if candidate.score < leader.score - leader.advance - limits.margin:
            break
        if _count_alike(beam[:size], candidate) < limits.n_best:
            beam[size] = candidate
            size += 1
    # Unfinished hotwords may fill the beam and then all fail, so the leader always has a place.
    if limits.width > 1 and leader.score < beam[size - 1].score:
        size = min(size + 1, limits.width)
        beam[size - 1] = leader
    return size


@kernel
def _conclude(
    beam: np.ndarray, limits: Limits, graph: HotwordGraph, fusion: Fusion, weights: Weights, candidates: _Candidates
) -> int:
    """Rank the finished hypotheses, each with its path's end in `blank_source`. Returns their number."""
    for slot in range(len(beam)):
        beam[slot].blank_source = _source(beam[slot], slot)
    for slot in range(len(beam)):
        stem = _find(beam, beam[slot].stem) if beam[slot].last == limits.space else ABSENT
        if stem != ABSENT:  # the same text, but for a final space
            if beam[slot].total > beam[stem].total:
                beam[stem].blank_source = beam[slot].blank_source
            beam[stem].total, beam[slot].total = _log_add(beam[stem].total, beam[slot].total), _NEVER
    count = 0
    for slot in range(len(beam)):
        if beam[slot].total > _NEVER / 2:
            finish(beam[slot], beam[slot].last != limits.space, graph, fusion, weights)
            candidates.pool[candidates.ranking[count]] = beam[slot]
            _offer(candidates, count)
            count += 1
    return count


@kernel
def _append(hypothesis: np.record, slot: int, symbol: int, log_prob: float) -> None:
    entering, hypothesis.symbol_source = _entering(hypothesis, slot, np.int32(symbol))
    hypothesis.total = hypothesis.in_symbol = entering + log_prob
    hypothesis.in_blank = _NEVER
    hypothesis.stem = hypothesis.labels
    hypothesis.labels = (hypothesis.labels ^ hypothesis.labels >> 29) * _MULTIPLIER + symbol + 1
    hypothesis.tail = hypothesis.tail * _TAIL_MULTIPLIER + symbol + 1
    hypothesis.last = symbol


@kernel
def _entering(hypothesis: np.record, slot: int, symbol: int) -> tuple[float, int]:
    """The log-probability and source of the paths that `symbol` can follow as a new label."""
    if symbol == hypothesis.last:
        return hypothesis.in_blank, 2 * slot
    return hypothesis.total, _source(hypothesis, slot)


@kernel
def _source(hypothesis: np.record, slot: int) -> int:
    """Twice the slot, plus one if its paths more likely end in a symbol than in a blank."""
    return 2 * slot + (hypothesis.in_symbol > hypothesis.in_blank)


@kernel
def _offer(candidates: _Candidates, rank: int) -> None:
    """Score the candidate at the end of the ranking and move it up to its place."""
    pool, ranking = candidates
    place = ranking[rank]
    new = pool[place]
    new.score = new.total + new.bonus + new.advance
    if new.score - new.advance > pool[-1].score - pool[-1].advance:
        pool[-1] = new
    while rank > 0 and pool[ranking[rank - 1]].score < new.score:
        ranking[rank] = ranking[rank - 1]
        rank -= 1
    ranking[rank] = place


@kernel
def _cutoff(candidates: _Candidates, count: int, limits: Limits) -> float:
    """The score below which a candidate can neither enter the beam nor become the leader."""
    lead = candidates.pool[-1].score - candidates.pool[-1].advance
    if count < limits.width:
        return lead - limits.margin
    return max(lead - limits.margin, min(lead, candidates.pool[candidates.ranking[count - 1]].score))


@kernel
def _count_alike(beam: np.ndarray, candidate: np.record) -> int:
    """How many hypotheses differ from `candidate` only so long ago that the rest will score the same for both.

    It can hardly overtake those, and keeping it would fill the beam with variants of an utterance's first words.
    """
    count = 0
    for slot in range(len(beam)):
        other = beam[slot]
        if other.tail == candidate.tail and other.spelling == candidate.spelling:
            count += (
                other.hotword_node == candidate.hotword_node
                and other.letter_node == candidate.letter_node
                and other.heard_node == candidate.heard_node
                and other.word_node == candidate.word_node
            )
    return count


@kernel
def _find(beam: np.ndarray, labels: int) -> int:
    for slot in range(len(beam)):
        if beam[slot].labels == labels:
            return slot
    return ABSENT


@kernel
def _log_add(first: float, second: float) -> float:
    gap = abs(first - second)
    return max(first, second) + (math.log1p(math.exp(-gap)) if gap < _NEGLIGIBLE else 0.0)


@kernel
def _trace_back(trace: np.ndarray, end: int, blank: int, path: np.ndarray) -> None:
    for frame in range(len(path) - 1, -1, -1):
        slot, in_symbol = end >> 1, end & 1
        path[frame] = trace[frame, slot, 2] if in_symbol else blank
        end = trace[frame, slot, in_symbol]
