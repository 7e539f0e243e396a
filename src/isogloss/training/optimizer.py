"""Which weights get which learning rate and decay."""

from typing import Any

import torch

from isogloss.modeling.base import IsoglossModel
from isogloss.training.arguments import ENCODER_LEARNING_RATES, IsoglossTrainingArguments

_ENCODER_WEIGHT_DECAY = 0.01  # Pre-trained weights should not be pulled towards zero as new ones are.
# As multiples of the adapters' rate. A policy starts at zero, and at their rate would hardly leave equal weights.
# Attention's matrices are as large as the encoder's own, so they learn as slowly as those do.
_FUSION_RATES = {"policy": 10.0, "attention": 0.1}


def parameter_groups(model: IsoglossModel, args: IsoglossTrainingArguments) -> list[dict[str, Any]]:
    """The optimiser's groups: one rate inside the encoder and one outside. Only matrices and kernels decay."""
    encoder_rate = args.encoder_learning_rate
    if encoder_rate is None:  # Under "head", only a peft wrapper's matrices can be training in the encoder.
        encoder_rate = ENCODER_LEARNING_RATES.get(model.config.tune, ENCODER_LEARNING_RATES["lora"])
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            inside = name.startswith("encoder.")
            decay = min(args.weight_decay, _ENCODER_WEIGHT_DECAY) if inside else args.weight_decay
            # Adapters stack their vectors, which makes them look like matrices.
            decays = weight.ndim > 1 and not name.startswith("mix.") and not name.endswith(("bias", "norm_weight"))
            rate = encoder_rate if inside else args.learning_rate
            if model.config.tune == "adapters" and ".adapters.fusion." in name:
                rate *= _FUSION_RATES[model.config.fusion]
            groups.setdefault((rate, decay * decays), []).append(weight)
    # The log reports the first group's rate, so the head's goes first.
    return [
        {"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in reversed(groups.items())
    ]
