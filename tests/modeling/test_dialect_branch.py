"""The dialect branch learns what carries over to new voices."""

import pytest
import torch
from torch.testing import assert_close

from isogloss import IsoglossJointConfig
from isogloss.modeling.joint.layers import RunningNorm
from isogloss.modeling.joint.pooling import speech_shares
from isogloss.training.checkpoints import trained_weights

SMALL = {"context_layers": 1, "conformer_layers": 1, "mean_readout": False, "dropout": 0, "time_mask_prob": 0}
PAPER_BRANCH = {"bottleneck_input": "conformer", "embedding_residual": False, "pool_speech": False}


def utterances(speakers):
    """Encoder features of two letters and a pause. Odd speakers have the second dialect.

    The dialect is a faint shift of four channels throughout. Each speaker's pauses have a loud sound of their own.
    """
    count, dialects = len(speakers), speakers % 2
    voices = torch.randn(100, 16, generator=torch.Generator().manual_seed(0))
    labels = torch.randint(1, 5, [count, 2])
    features = 0.05 * torch.randn(count, 32, 32)
    features[range(count), 2, labels[:, 0]] += 3
    features[range(count), 6, labels[:, 1]] += 3
    features[..., 8:12] += 0.1 * dialects[:, None, None]
    features[:, 16:, 16:] += voices[speakers, None]
    return {
        "prefix": {"tap_1": features, "lengths": torch.full([count], 32)},
        "labels": labels,
        "dialect_ids": dialects,
    }


def accuracies_on_old_and_new_voices(model):
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 5e-3)
    model.train()
    for _ in range(80):
        optimizer.zero_grad()
        model(**utterances(torch.randint(6, [8]))).loss.backward()
        optimizer.step()
    model.eval()
    batches = [utterances(torch.arange(6)), utterances(torch.arange(6, 100))]
    return [(model(**one).dialect_probabilities.argmax(-1) == one["dialect_ids"]).float().mean() for one in batches]


def test_it_learns_the_dialect_where_the_papers_branch_learns_the_voices(new_joint):
    old_voices, new_voices = accuracies_on_old_and_new_voices(new_joint(**SMALL | PAPER_BRANCH)[0])
    assert old_voices == 1
    assert new_voices < 0.7
    _, new_voices = accuracies_on_old_and_new_voices(new_joint(**SMALL)[0])
    assert new_voices > 0.9


def test_pauses_and_padding_have_no_share():
    blanks = torch.ones(2, 12)
    blanks[0, [3, 11]] = 0  # The second of these letters is in the padding.
    shares = speech_shares(blanks, torch.tensor([10, 4]))
    assert_close(shares[0], torch.tensor([0.0] + [0.2] * 5 + [0.0] * 6), atol=1e-3, rtol=0)
    assert_close(shares[1], torch.tensor([0.25] * 4 + [0.0] * 8))


def test_the_running_norm_has_the_statistics_of_all_its_batches():
    torch.manual_seed(0)
    batches = torch.randn(5, 2, 10, 3) + 4 * torch.randn(5, 1, 1, 3)
    norm, shares = RunningNorm(3), torch.full([2, 10], 0.1)
    for batch in batches:
        norm(batch, shares)
    variance, mean = torch.var_mean(batches, (0, 1, 2), correction=0)
    assert_close(norm.eval()(batches[0], shares), (batches[0] - mean) / variance.sqrt())
    assert trained_weights(norm).keys() == norm.state_dict().keys()


@pytest.mark.parametrize("balanced", [True, False])
def test_speaker_weights_reach_the_dialect_loss_alone(new_joint, balanced):
    model, _ = new_joint(balance_speakers=balanced)
    batch = utterances(torch.arange(2))
    plain, weighted = (model(**batch, speaker_weights=weights).losses for weights in (None, torch.full([2], 3.0)))
    assert_close(weighted, plain | {"dialect": plain["dialect"] * (3 if balanced else 1)})


@pytest.mark.parametrize("feeds_back", [True, False])
@torch.no_grad()
def test_the_branch_changes_recognition_only_through_the_feedback(new_joint, feeds_back):
    model, _ = new_joint(feed_back_dialect=feeds_back)
    batch = utterances(torch.arange(2))
    before = model(**batch).logits
    model.dialect_branch.gate.bias += 5
    assert torch.equal(model(**batch).logits, before) != feeds_back


def test_a_config_without_the_branchs_settings_means_the_papers_branch():
    saved = IsoglossJointConfig().to_dict()
    assert IsoglossJointConfig.from_dict(dict(saved)).bottleneck_input == "mix"
    older = IsoglossJointConfig.from_dict({name: value for name, value in saved.items() if name not in PAPER_BRANCH})
    assert older.settings().items() >= PAPER_BRANCH.items()
