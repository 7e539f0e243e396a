"""Our CTC loss against torch's, in double precision."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from isogloss import IsoglossError
from isogloss.modeling.ctc_loss import ctc_loss


def both(logits, lengths, labels, blank):
    """Each loss with its gradient."""
    logits, real = logits.requires_grad_(), labels >= 0
    logs = logits.double().log_softmax(-1).transpose(0, 1)
    theirs = functional.ctc_loss(logs, labels[real], lengths, real.sum(1), blank, "sum", zero_infinity=True)
    losses = ctc_loss(logits, lengths, labels, blank, 1), theirs.float()
    return [(loss, *torch.autograd.grad(2 * loss, logits)) for loss in losses]


@pytest.mark.parametrize("sharpness", [0.1, 3, 100])
@pytest.mark.parametrize("blank", [0, 3])
def test_it_matches_torch_with_repeats_padding_and_texts_that_barely_fit_or_do_not(sharpness, blank):
    torch.manual_seed(0)
    labels = torch.randint(1, 3, (200, 8)).masked_fill(torch.rand(200, 8) < torch.rand(200, 1), -100)
    ours, theirs = both(sharpness * torch.randn(200, 14, 4), torch.randint(1, 15, (200,)), labels, blank)
    assert_close(ours, theirs, atol=1e-4, rtol=1e-5)


def test_a_long_text_under_a_model_that_says_only_blanks_does_not_underflow():
    torch.manual_seed(0)
    logits = torch.randn(1, 1500, 30) + 20 * functional.one_hot(torch.tensor(0), 30)
    ours, theirs = both(logits, torch.tensor([1500]), torch.randint(1, 30, (1, 500)), 0)
    assert ours[0] > 5000
    assert_close(ours, theirs, atol=1e-4, rtol=1e-5)


def test_an_item_without_frames_or_labels_adds_nothing():
    assert ctc_loss(torch.randn(1, 5, 4), torch.tensor([0]), torch.tensor([[-100]]), 0) == 0


@pytest.mark.parametrize("frame", [0, 4, 9])
def test_one_diverged_frame_shows_in_the_loss(frame):
    logits = torch.randn(1, 10, 4).index_fill(1, torch.tensor(frame), torch.nan)
    assert ctc_loss(logits, torch.tensor([10]), torch.tensor([[1, 2, 3, 1, 2]]), 0).isnan()


def test_labels_of_a_larger_alphabet_are_refused():
    with pytest.raises(IsoglossError, match="id 4, but the model has 4 symbols"):
        ctc_loss(torch.randn(1, 5, 4), torch.tensor([5]), torch.tensor([[1, 4]]), 0)
