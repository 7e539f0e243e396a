"""Language conditioning: reading the language from its tag, and adding that language's bias to the logits."""

import torch
from torch import nn

from isogloss.configuration.config import IsoglossConfig
from isogloss.modeling.operations import emitted_share, masked_mean

Tensor = torch.Tensor

PREDICT = -1
"""The language id of an item whose language the model should decide."""


class LanguageConditioning(nn.Module):
    """Sits after the CTC head. Under "bias" it has a `weight` of (languages, alphabet), which starts at zero."""

    def __init__(self, config: IsoglossConfig) -> None:
        super().__init__()
        self.tags, self.pool_tags = list(config.language_tags or ()), config.pool_tags
        biased = config.conditioning == "bias"
        self.weight = nn.Parameter(torch.zeros(len(self.tags), config.vocab_size)) if biased else None

    def bias(self) -> Tensor | None:
        """What each language adds. It is zero on the tags, or training would read the tag off the given language."""
        if self.weight is None:
            return None
        return self.weight.index_fill(1, torch.tensor(self.tags, device=self.weight.device), 0.0)

    def forward(self, logits: Tensor, lengths: Tensor, language_ids: Tensor | None) -> tuple[Tensor, Tensor]:
        """The conditioned logits, and (batch, languages) probabilities that do not depend on `language_ids`."""
        logits, tags = logits.float(), lengths.new_tensor(self.tags)
        if self.pool_tags:
            # Each frame decides whether a tag comes now, and the whole utterance decides which.
            own = logits[..., tags]
            choice = masked_mean(own, lengths).log_softmax(-1)
            logits = logits.index_copy(-1, tags, own.logsumexp(-1, keepdim=True) + choice[:, None])
        probabilities = emitted_share(logits, lengths, tags).exp()
        if (bias := self.bias()) is not None:
            logits = logits + bias[chosen_languages(probabilities, language_ids), None]
        return logits, probabilities


def chosen_languages(probabilities: Tensor, language_ids: Tensor | None) -> Tensor:
    """(batch,): each item's given language, or else its likeliest."""
    likeliest = probabilities.argmax(-1)
    return likeliest if language_ids is None else torch.where(language_ids == PREDICT, likeliest, language_ids)
