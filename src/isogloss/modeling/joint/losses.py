"""The joint model's losses. Each is summed over the batch."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from isogloss.configuration.joint import IsoglossJointConfig
from isogloss.modeling.ctc_loss import ctc_loss
from isogloss.modeling.joint.decoder import AttentionDecoder

Tensor = torch.Tensor

IGNORED = -100


def inner_labels(labels: Tensor, dialect_ids: Tensor, tags: int) -> Tensor:
    """`labels` in the model's own tokens, after the dialect's tag if there are `tags`, padded on the right."""
    tokens = torch.where(labels >= 0, labels + tags, IGNORED)
    if tags:
        tokens = torch.cat([torch.where(dialect_ids >= 0, dialect_ids, IGNORED)[:, None], tokens], 1)
    return tokens.gather(1, (tokens < 0).to(torch.uint8).argsort(dim=1, stable=True))


def mixed_ctc_loss(
    logits: Tensor,
    lengths: Tensor,
    tokens: Tensor,
    further: Sequence[tuple[Tensor, Tensor, float]],
    config: IsoglossJointConfig,
) -> Tensor:
    """The CTC loss of `logits`, which gives up a share in turn to that of each `further` logits and targets."""
    blank = config.dialect_tags + config.blank
    loss = ctc_loss(logits, lengths, tokens, blank, 1)
    for other, targets, share in further:
        # A row whose target would be its dialect may have none, which is no reason to teach it silence.
        loss = loss.lerp(ctc_loss(other, lengths * (targets >= 0).any(1), targets, blank, 1), float(share))
    return loss


def attention_loss(
    decoder: AttentionDecoder, tokens: Tensor, memory: Tensor, lengths: Tensor, config: IsoglossJointConfig
) -> tuple[Tensor, Tensor]:
    """The decoder's loss, and how many tokens it predicted rightly of how many."""
    edge = config.dialect_tags + config.blank
    inputs = functional.pad(tokens.masked_fill(tokens < 0, edge), (1, 0), value=edge)
    targets = functional.pad(tokens, (0, 1), value=IGNORED).scatter(1, (tokens >= 0).sum(1, keepdim=True), edge)
    logits = decoder(inputs, memory, lengths).float()
    smoothing = float(config.label_smoothing)
    loss = functional.cross_entropy(logits.mT, targets, reduction="sum", label_smoothing=smoothing)
    return loss, torch.stack([(logits.argmax(-1) == targets).sum(), (targets >= 0).sum()])


def dialect_loss(
    logits: Tensor, dialect_ids: Tensor, speaker_weights: Tensor | None, config: IsoglossJointConfig
) -> Tensor:
    """Rows without a dialect add nothing."""
    weights = None
    if config.balance_dialects and config.dialect_counts:
        counts = torch.tensor(config.dialect_counts, dtype=torch.float32, device=logits.device)
        weights = counts.mean() / counts.clamp(min=1)
    rows = functional.cross_entropy(logits.float(), dialect_ids, weights, ignore_index=-1, reduction="none")
    if config.balance_speakers and speaker_weights is not None:
        rows = rows * speaker_weights
    return rows.sum()
