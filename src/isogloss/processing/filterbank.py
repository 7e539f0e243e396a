"""w2v-BERT's input features, for all of a clip's windows at once. The stock extractor takes them one by one."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

WINDOW, HOP = 400, 160  # samples
LEAST_ENERGY = 2.0**-23


def spectra(windows: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """The complex spectrum of each of (windows, samples), as Kaldi takes it. Every step is linear."""
    centred = windows - windows.mean(1, keepdims=True)
    previous = np.concatenate([centred[:, :1], centred[:, :-1]], 1)
    return fft.rfft((centred - 0.97 * previous) * (2**15 * taper), 512)


def filterbank(samples: np.ndarray, stock: Any) -> np.ndarray:
    """(steps, features), as the extractor `stock` gives them."""
    found = spectra(sliding_window_view(samples.astype(np.float64), WINDOW)[::HOP], stock.window)
    energies = (found.real**2 + found.imag**2) @ stock.mel_filters
    logs = np.log(np.maximum(energies, LEAST_ENERGY)).astype(np.float32)
    logs = (logs - logs.mean(0)) / np.sqrt(logs.var(0, ddof=1) + 1e-7)
    steps = len(logs) // stock.stride
    return logs[: steps * stock.stride].reshape(steps, -1)
