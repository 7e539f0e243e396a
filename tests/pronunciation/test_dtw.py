import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from isogloss import IsoglossError
from isogloss.pronunciation import dtw
from isogloss.pronunciation.dtw import PairwiseDtw
from isogloss.pronunciation.warping import warp_in_numba, warp_in_torch


def traced(costs):
    """The definition: fill the table, then count the cells on the way back through the cheapest predecessors."""
    totals = np.full(np.add(costs.shape, 1), np.inf)
    totals[0, 0] = 0
    for (i, j), cost in np.ndenumerate(costs):
        totals[i + 1, j + 1] = cost + min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
    cell, cells = costs.shape, 0
    while cell != (0, 0):
        i, j = cell
        cell, cells = min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=totals.__getitem__), cells + 1
    return totals[-1, -1] / cells


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize(("frames", "warp"), [(6, warp_in_numba), (40, warp_in_numba), (40, warp_in_torch)])
def test_blocks_and_threads_give_the_definitions_distances(metric, frames, warp, monkeypatch):
    monkeypatch.setattr(dtw, "_CPU_FRAMES", frames)
    monkeypatch.setattr(dtw, "warp_in_numba", warp)
    generator = np.random.default_rng(0)
    segments = [generator.normal(size=(generator.integers(1, 9), 5)).astype(np.float32) for _ in range(24)]
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    table = PairwiseDtw(segments, metric).table()
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 2
    assert table == pytest.approx(
        np.array([[traced(cdist(a, b, metric)) for b in segments] for a in segments]), abs=1e-5
    )


@pytest.mark.parametrize("lengths", [(1, 1), (1, 4), (5, 1), (3, 7), (6, 4)])
def test_both_recursions_break_ties_as_the_definition_does(lengths):
    costs = np.random.default_rng(1).integers(0, 3, (lengths[0], 4, lengths[1], 70)).astype(np.float32)
    expected = np.array([[traced(costs[:, first, :, second]) for second in range(70)] for first in range(4)])
    groups = np.array([[lengths[0], 4]]), np.array([[lengths[1], 70]])
    for warp in (warp_in_numba, warp_in_torch):
        assert warp(torch.from_numpy(costs).view(4 * lengths[0], -1), *groups) == pytest.approx(expected)


def test_bad_input_is_refused():
    with pytest.raises(IsoglossError, match="no frames"):
        PairwiseDtw([np.ones((2, 3)), np.ones((0, 3))])
    with pytest.raises(IsoglossError, match="cosine or euclidean"):
        PairwiseDtw([np.ones((2, 3))], "manhattan")
