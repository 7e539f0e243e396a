"""The speed tricks against the stock modules."""

import pytest
import torch
from planted import FAMILIES, RATE, noise
from torch.testing import assert_close

from isogloss.modeling.fast import dropout
from isogloss.modeling.fast.mixing import mix_with_dropout


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_they_give_the_stock_logits_loss_and_gradients(new_model, monkeypatch, family):
    results, has_tricks = [], []
    for setting in ("1", "0"):
        monkeypatch.setenv("ISOGLOSS_FAST", setting)
        model, processor = new_model(family, tune="full")
        batch = processor([noise(2.3), noise(0.6, 1)], ["ab ko", "an"], sampling_rate=RATE, return_tensors="pt")
        model(**batch).loss.backward()
        with torch.no_grad():  # Some tricks apply only without gradients.
            results.append((dict(model(**batch)), {name: weight.grad for name, weight in model.named_parameters()}))
        has_tricks.append(any(".fast." in type(module).__module__ for module in model.modules()))
    assert has_tricks == [True, False]
    assert_close(*results, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("share", [0.0, 0.3])
def test_the_mix_in_one_pass_gives_torchs_result_and_gradient(share):
    taps, gradient = torch.randn(3, 2, 7, 20), torch.randn(2, 7, 20)
    weights = torch.randn(3, 2, 20, requires_grad=True)
    torch.manual_seed(0)
    expected = dropout((taps * weights[:, :, None]).sum(0), share, training=True)
    torch.manual_seed(0)
    found = mix_with_dropout(list(taps), weights, share)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(result, weights, gradient) for result in (found, expected)))
