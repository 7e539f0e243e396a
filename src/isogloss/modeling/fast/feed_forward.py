"""The feed-forward block that the wav2vec2 families and w2v-BERT share."""

from torch import Tensor, nn

from isogloss.modeling.fast.products import kernel_of

PARTS = {"intermediate_dense", "intermediate_act_fn", "intermediate_dropout", "output_dense", "output_dropout"}


class FeedForward(nn.Module):
    """Takes over a stock block's `PARTS`, and lets a kernel apply the activation as it writes its result."""

    intermediate_dense: nn.Linear
    intermediate_act_fn: nn.Module
    intermediate_dropout: nn.Module
    output_dense: nn.Module
    output_dropout: nn.Module

    def forward(self, hidden_states: Tensor) -> Tensor:
        if kernel := kernel_of(self.intermediate_dense):
            state = kernel(hidden_states, self.intermediate_act_fn)
        else:
            state = self.intermediate_act_fn(self.intermediate_dense(hidden_states))
        return self.output_dropout(self.output_dense(self.intermediate_dropout(state)))
