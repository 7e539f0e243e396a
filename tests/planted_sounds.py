"""Pronunciation matrices with planted ratios."""

import numpy as np

from isogloss import PronunciationMatrix
from isogloss.processing.normalizer import Normalizer


def planted_matrix(units, near, threshold=1.5, **options):
    """Unrelated units are at 3. `near` maps a heard and a wanted unit to their ratio, in that direction alone."""
    units = tuple(units)
    distances = 3 - 2 * np.eye(len(units), dtype=np.float32)
    for (heard, wanted), ratio in near.items():
        distances[units.index(heard), units.index(wanted)] = ratio
    options = {"normalizer": Normalizer()} | options
    return PronunciationMatrix(units, distances / 4, np.full(len(units), 10), threshold=threshold, **options)
