import numpy as np
import pytest
from planted import RATE, noise, speak
from transformers import SeamlessM4TFeatureExtractor

from isogloss.processing.filterbank import filterbank


@pytest.mark.parametrize("samples", [speak("ab ko"), noise(0.05), np.r_[np.zeros(999), noise(0.5)].astype("float32")])
def test_the_features_are_the_stock_extractors(samples):
    stock = SeamlessM4TFeatureExtractor()
    expected = stock(samples, sampling_rate=RATE, pad_to_multiple_of=None)["input_features"][0]
    np.testing.assert_allclose(filterbank(samples, stock), expected, atol=1e-4, strict=True)
