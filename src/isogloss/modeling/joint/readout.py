"""A linear reading of the dialect from an utterance's mean features."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

MOST_ROWS = 2000  # that it is fitted to

_PENALTY = 200
_BRANCH_WEIGHT = 0.1  # The branch is about ten times as sure of itself, so this is an equal say.


class MeanReadout(nn.Module):
    """Adds that reading to the branch's logits.

    It is fitted to all the utterances at once, so it does not depend on the luck of the steps. Until then it changes
    nothing.
    """

    weight: Tensor
    bias: Tensor
    branch_weight: Tensor

    def __init__(self, width: int, dialects: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(dialects, width))
        self.register_buffer("bias", torch.zeros(dialects))
        self.register_buffer("branch_weight", torch.ones(()))

    def forward(self, means: Tensor, branch_logits: Tensor) -> Tensor:
        with torch.autocast(means.device.type, enabled=False):  # Means differ little beside what they share.
            own = functional.linear(means.float(), self.weight.float(), self.bias.float())
            return own + self.branch_weight * branch_logits.float()

    def fit(self, means: np.ndarray, dialects: Sequence[int], weights: np.ndarray) -> None:
        """A logistic regression on (rows, width) `means`, with a weight for each row. It needs every dialect."""
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        scaler, regression = StandardScaler().fit(means), LogisticRegression(alpha=_PENALTY, max_iter=300)
        regression.fit(scaler.transform(means), dialects, weights / weights.mean())
        weight = regression.coef_ / scaler.scale_
        bias = regression.intercept_ - weight @ scaler.mean_
        if len(self.bias) == 2:  # There is then one row, for the second dialect.
            weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
        self.weight.copy_(torch.from_numpy(weight).float())
        self.bias.copy_(torch.from_numpy(bias).float())
        self.branch_weight.fill_(_BRANCH_WEIGHT)


class HeardMeans:
    """The means of the latest training utterances, so that the readout can be fitted whatever loop trains the model.

    They are kept for each mixed layer, since the mix goes on changing. An utterance that is heard again counts once.
    """

    def __init__(self, dialects: int) -> None:
        self._dialects, self._has_news = dialects, False
        self._heard: defaultdict[int, dict[Hashable, Tensor]] = defaultdict(dict)

    def add(self, means: Tensor, labels: Tensor, lengths: Tensor, dialect_ids: Tensor) -> None:
        """Keep a batch's (batch, layers, width) `means`. Its labels and lengths tell the utterances apart."""
        rows = zip(means.detach().cpu(), labels.tolist(), lengths.tolist(), dialect_ids.tolist(), strict=True)
        for mean, text, length, dialect in rows:
            if dialect >= 0:
                heard, self._has_news = self._heard[dialect], True
                heard[length, *(label for label in text if label >= 0)] = mean.clone()
                if len(heard) * self._dialects > MOST_ROWS:
                    del heard[next(iter(heard))]

    def take_news(self) -> tuple[Tensor, list[int]] | None:
        """All the means with their dialects, if some are new since the last call and no dialect is lacking."""
        if not self._has_news or len(self._heard) < self._dialects:
            return None
        self._has_news = False
        means = torch.stack([mean for heard in self._heard.values() for mean in heard.values()])
        return means, [dialect for dialect, heard in self._heard.items() for _ in heard]
