"""The recursion of dynamic time warping, for many pairs of one shape.

Both versions take frame distances (length, first, length, second) and give (first, second): the total on the cheapest
path over its number of cells. Ties go to the diagonal.
"""

from __future__ import annotations

import numba
import numpy as np
import torch


def warp_in_numba(costs: np.ndarray) -> np.ndarray:
    """For a processor. It releases the interpreter lock."""
    distances = np.empty(costs.shape[1::2], dtype=np.float32)
    _warp(costs, *np.empty((2, 2, costs.shape[2] + 1, costs.shape[3]), dtype=np.float32), distances)
    return distances


def warp_in_torch(costs: torch.Tensor) -> torch.Tensor:
    """For a GPU. The cells of an anti-diagonal do not depend on each other, so each takes one step for all pairs."""
    rows, firsts, columns, seconds = costs.shape
    mirrored = costs.flip(2)
    # The last two anti-diagonals and the new one, by row. Row 0 is the recursion's border.
    totals = costs.new_full((3, rows + 1, firsts, seconds), torch.inf)
    steps = torch.zeros_like(totals)
    totals[0, 0] = 0
    for number in range(rows + columns - 1):
        older, old, new = number % 3, (number + 1) % 3, (number + 2) % 3
        low, high = max(0, number - columns + 1), min(rows, number + 1)
        here, above = slice(low + 1, high + 1), slice(low, high)
        best, by_best = totals[older, above], steps[older, above]
        for side in (above, here):
            better = totals[old, side] < best
            best, by_best = totals[old, side].where(better, best), steps[old, side].where(better, by_best)
        totals[new, here] = best + mirrored.diagonal(columns - 1 - number, 0, 2).permute(2, 0, 1)
        steps[new, here] = by_best + 1
        totals[0, 0] = torch.inf
    return totals[new, rows] / steps[new, rows]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _warp(costs: np.ndarray, totals: np.ndarray, steps: np.ndarray, distances: np.ndarray) -> None:
    """`totals` and `steps` are room for two rows of the recursion, (2, length + 1, second). Column 0 is its border."""
    rows, firsts, columns, seconds = costs.shape
    for first in range(firsts):
        totals[0], totals[1, 0], steps[:, 0] = np.inf, np.inf, 0
        totals[0, 0] = 0
        for row in range(rows):
            old, new = row % 2, 1 - row % 2
            for column in range(columns):
                cost = costs[row, first, column]
                _advance(totals[old], steps[old], totals[new], steps[new], column, cost)
            totals[0, 0] = np.inf
        for second in range(seconds):
            distances[first, second] = totals[rows % 2, columns, second] / steps[rows % 2, columns, second]


@numba.njit(cache=True, nogil=True, inline="always")
def _advance(
    old: np.ndarray, old_steps: np.ndarray, new: np.ndarray, new_steps: np.ndarray, column: int, cost: np.ndarray
) -> None:
    """One cell of many pairs. Every value is loaded before the choice, so that the compiler can vectorise it."""
    for pair in range(len(cost)):
        diagonal, above, left = old[column, pair], old[column + 1, pair], new[column, pair]
        by_diagonal, by_above, by_left = old_steps[column, pair], old_steps[column + 1, pair], new_steps[column, pair]
        side, by_side = (left, by_left) if left < above else (above, by_above)
        best, by_best = (side, by_side) if side < diagonal else (diagonal, by_diagonal)
        new[column + 1, pair] = best + cost[pair]
        new_steps[column + 1, pair] = by_best + np.float32(1)
