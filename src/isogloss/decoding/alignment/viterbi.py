"""The compiled core of alignment: the best path through CTC's chain of states, inside a band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isogloss.compiling import compiled

# How a cell was reached. The moves 0 to 2 are the number of states advanced.
_JUMP = 3
_DETOUR = 4
_DETOUR_BEGINS = 8  # a flag beside the move


class Junctions(NamedTuple):
    """The blank states at which a path may depart from plain CTC.

    Attributes:
        states: `(junctions,)`, rising.
        jump_costs: `(junctions,)`, in nats, for coming straight from the junction before.
        detour_column: The column that a path reads while on a detour, which begins and ends at the same junction.
        detour_cost: In nats, for beginning one.
    """

    states: np.ndarray
    jump_costs: np.ndarray
    detour_column: int
    detour_cost: float


def best_path(
    scores: np.ndarray, columns: np.ndarray, junctions: Junctions, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The state at each frame, `(frames,)`, on the path with the highest total. It takes one byte a cell of the band.

    Args:
        scores: `(frames, columns)` float32.
        columns: `(states,)`, the column that each state reads. Even states are blanks and odd ones are labels.
        junctions: The ways round parts of the chain.
        low: `(frames,)`, the first state allowed at each frame. It never falls.
        high: `(frames,)`, one past the last state allowed. It never falls, and the band holds a complete path.
    """
    # Allocating here rather than in the kernels shortens their compilation.
    hop_costs = np.full(len(columns), np.inf)
    hop_costs[3::2][columns[3::2] != columns[1:-2:2]] = 0
    totals = np.full((3, len(columns) + 2), -np.inf)
    moves = np.empty((high - low).sum(), dtype=np.uint8)
    path = np.empty(len(scores), dtype=np.int64)
    unsigned = (columns % scores.shape[1]).astype(np.uint32)  # spares the inner loop a test for negative indices
    last = _forward(scores, unsigned, hop_costs, *junctions, low, high, *totals, moves)
    _trace_back(moves, junctions.states, low, high, last, path)
    return path


def state_columns(labels: Sequence[int], blank: int) -> np.ndarray:
    """The column that each CTC state reads: the labels, with a blank before, between and after them."""
    columns = np.full(2 * len(labels) + 1, blank)
    columns[1::2] = labels
    return columns


def plain_path(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`best_path` with no band and no junctions, for a short stretch with enough frames for its labels."""
    junctions = Junctions(np.empty(0, dtype=np.int64), np.empty(0), 0, 0.0)
    low, high = np.zeros(len(scores), dtype=np.int64), np.full(len(scores), len(columns))
    return best_path(np.ascontiguousarray(scores), columns, junctions, low, high)


@compiled()
def _forward(
    scores: np.ndarray,
    columns: np.ndarray,
    hop_costs: np.ndarray,
    junctions: np.ndarray,
    jump_costs: np.ndarray,
    detour_column: int,
    detour_cost: float,
    low: np.ndarray,
    high: np.ndarray,
    before: np.ndarray,
    now: np.ndarray,
    detours: np.ndarray,
    moves: np.ndarray,
) -> int:
    """Fill `moves` and return the final state. The totals `before` and `now` are shifted by two unreachable states."""
    before[2] = 0.0
    used = first_junction = stale = older_stale = 0
    for frame in range(len(scores)):
        first, stop, row = low[frame], high[frame], scores[frame]
        for state in range(older_stale, first):
            now[state + 2] = -np.inf
        older_stale, stale = stale, first

        # Views that start at zero let the compiler vectorise this loop.
        sources, targets, taken = before[first:], now[first + 2 :], moves[used:]
        reads, hops = columns[first:], hop_costs[first:]
        for cell in range(stop - first):
            stay, step, hop = sources[cell + 2], sources[cell + 1], sources[cell] - hops[cell]
            near = step if step > stay else stay
            targets[cell] = (hop if hop > near else near) + row[reads[cell]]
            taken[cell] = 2 if hop > near else 1 if step > stay else 0
        used += stop - first

        while first_junction < len(junctions) and junctions[first_junction] < first:
            first_junction += 1
        for junction in range(first_junction, len(junctions)):
            cell = junctions[junction] - first
            if cell >= stop - first:
                break
            if junction:
                jump = before[junctions[junction - 1] + 2] - jump_costs[junction] + row[reads[cell]]
                if jump > targets[cell]:
                    targets[cell], taken[cell] = jump, _JUMP
            begins = sources[cell + 2] - detour_cost > detours[junction]
            detours[junction] = (sources[cell + 2] - detour_cost if begins else detours[junction]) + row[detour_column]
            if detours[junction] > targets[cell]:
                targets[cell], taken[cell] = detours[junction], _DETOUR
            taken[cell] += _DETOUR_BEGINS * begins
        before, now = now, before
    return len(columns) - 2 if before[-2] > before[-1] else len(columns) - 1


@compiled()
def _trace_back(
    moves: np.ndarray, junctions: np.ndarray, low: np.ndarray, high: np.ndarray, state: int, path: np.ndarray
) -> None:
    used, junction, on_detour = len(moves), len(junctions) - 1, False
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        used -= high[frame] - low[frame]
        cell = moves[used + state - low[frame]]
        move = cell % _DETOUR_BEGINS
        if on_detour or move == _DETOUR:
            on_detour = cell < _DETOUR_BEGINS
        elif move == _JUMP:
            while junctions[junction] >= state:
                junction -= 1
            state = junctions[junction]
        else:
            state -= move
