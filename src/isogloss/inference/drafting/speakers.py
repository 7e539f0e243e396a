"""Telling who says each word of a recording."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from isogloss.inference.drafting.utterances import Utterances
from isogloss.inference.drafting.voices import BANDS, Voices, WordSpectra
from isogloss.transcript import UNNAMED_SPEAKER

type SpeakerCount = int | Literal["auto"]

STRETCHES = Utterances(seconds=1.5, spread=0.5, pause=0.2)
"""What is given to one speaker: long enough to show a voice, and too short to hold two turns."""

# Distances are mean squares over the bands, in units of how one speaker's utterances vary. The figures were chosen on
# Mboshi and Vietnamese dev speech.
_APART = 0.4  # the least distance between two speakers
_CHANCE = 2.5  # how far chance moves the mean of a group, times its stretches
_SAME = 0.3  # the most distance between a speaker and the known voice whose name they get
_CORPUS_SHARE = 0.7  # of the variation; the rest is measured in the recording
_UNTAUGHT = 1.9  # Without a corpus, the variation is taken to be this much more than the recording shows.
_CHANGE_COST = 0.2  # for a change of speaker inside an utterance

_FEW_WORDS = 10
_MOST_FOUND = 16
_MOST_CLUSTERED = 2000  # stretches; the table of their distances grows with the square


def find_speakers(
    stretches: Sequence[WordSpectra], openings: Sequence[bool], count: SpeakerCount, voices: Voices | None
) -> list[str]:
    """The speaker of each of a recording's `STRETCHES`. `openings` says which of them begin an utterance."""
    frames = np.array([counts.sum() for _, counts in stretches]).clip(min=1)
    means = np.array([counts @ spectra for spectra, counts in stretches]) / frames[:, None]
    weights = frames / frames.mean()
    whitening = _whitening(stretches, means, weights, voices)
    step = 1 + len(means) // _MOST_CLUSTERED
    centres = _centres(means[::step] @ whitening, weights[::step], count)
    costs = _distances(means @ whitening, centres) * weights[:, None]
    path = _likeliest_path(costs, np.where(openings, 0, _CHANGE_COST))
    names = {} if voices is None else _known_names(centres, voices, whitening)
    unnamed = (speaker for speaker in path if speaker not in names)
    names |= {speaker: f"{UNNAMED_SPEAKER}{number}" for number, speaker in enumerate(dict.fromkeys(unnamed), 1)}
    return [names[speaker] for speaker in path]


def _whitening(
    stretches: Sequence[WordSpectra], means: np.ndarray, weights: np.ndarray, voices: Voices | None
) -> np.ndarray:
    """(bands, bands), a map under which one speaker's utterances vary by about 1 in every direction."""
    variation, frames = np.zeros((BANDS, BANDS)), 0
    for (spectra, counts), mean in zip(stretches, means, strict=True):
        variation += ((spectra - mean).T * counts) @ (spectra - mean)
        frames += counts.sum()
    freedom = sum(max(int(np.count_nonzero(counts)) - 1, 0) for _, counts in stretches)
    variation *= len(stretches) / max(freedom * frames, 1)
    taught = None if voices is None else voices.variation
    if taught is not None:
        variation += _CORPUS_SHARE * (np.array(taught) - variation)
    # A few words show only a few of the directions in which a voice varies.
    unseen = 0.05 if taught is not None else max(0.05, _FEW_WORDS / max(freedom, 1))
    variation += (unseen * variation.diagonal().mean() + 1e-6) * np.eye(BANDS)
    whitening = np.linalg.cholesky(np.linalg.inv(variation))
    if taught is not None or len(means) < 3:
        return whitening
    # Words vary less than whole stretches do. A stretch's near neighbours are mostly its own speaker's.
    step = 1 + len(means) // _MOST_CLUSTERED
    points, weights = means[::step] @ whitening, weights[::step]
    distances = np.sort(_distances(points, points) / (1 / weights + 1 / weights[:, None]))
    return whitening / np.sqrt(_UNTAUGHT * np.median(distances[:, 1 + len(points) // 8]) + 1e-6)


def _centres(points: np.ndarray, weights: np.ndarray, count: SpeakerCount) -> np.ndarray:
    """The speakers' means, (speakers, bands), from those of stretches whose lengths are `weights`."""
    if len(points) == 1:
        return points
    most = min(len(points), _MOST_FOUND if count == "auto" else count)
    groups = cut_tree(linkage(points, "ward"), most)[:, 0]
    while True:
        members = (groups == np.unique(groups)[:, None]) * weights
        sizes = members.sum(1)
        centres = members @ points / sizes[:, None]
        distances = _distances(centres, centres) - _CHANCE * (1 / sizes + 1 / sizes[:, None])
        np.fill_diagonal(distances, np.inf)
        if count != "auto" or distances.min() > _APART:
            return centres
        one, other = np.unique(groups)[list(divmod(distances.argmin(), len(centres)))]
        groups[groups == other] = one


def _likeliest_path(costs: np.ndarray, change_costs: np.ndarray) -> list[int]:
    """The cheapest speaker for each stretch, given `costs`, (stretches, speakers), and that of a change before each."""
    totals, sources = costs[0], []
    for cost, change_cost in zip(costs[1:], change_costs[1:], strict=True):
        changed = totals.min() + change_cost
        sources.append(np.where(totals <= changed, np.arange(len(totals)), totals.argmin()))
        totals = np.minimum(totals, changed) + cost
    path = [int(totals.argmin())]
    for source in reversed(sources):
        path.append(int(source[path[-1]]))
    return path[::-1]


def _known_names(centres: np.ndarray, voices: Voices, whitening: np.ndarray) -> dict[int, str]:
    """The speakers who sound like a known voice. No name is given twice."""
    distances = _distances(centres, np.array(list(voices.means.values())) @ whitening)
    pairs = zip(*linear_sum_assignment(distances.clip(max=_SAME)), strict=True)
    return {int(speaker): list(voices.means)[voice] for speaker, voice in pairs if distances[speaker, voice] < _SAME}


def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return cdist(points, others, "sqeuclidean") / BANDS
