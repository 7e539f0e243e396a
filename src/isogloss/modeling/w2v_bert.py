"""Faster forms of two parts of w2v-BERT's layers. They keep the weights, their names and the results."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.models.wav2vec2_bert.modeling_wav2vec2_bert import (
    Wav2Vec2BertConvolutionModule,
    Wav2Vec2BertSelfAttention,
)

from isogloss.modeling.operations import depthwise_convolution, linear


class RelativeKeyAttention(Wav2Vec2BertSelfAttention):
    """Scores each query against the few distinct distances once, instead of once for every pair of frames."""

    def forward(
        self, hidden_states: torch.Tensor, attention_mask: torch.Tensor | None = None, **_: Any
    ) -> tuple[torch.Tensor, None]:
        batch, frames, _width = hidden_states.shape
        query, key, value = (
            projection(hidden_states).view(batch, frames, self.num_heads, self.head_size).transpose(1, 2)
            for projection in (self.linear_q, self.linear_k, self.linear_v)
        )
        left, right = self.left_max_position_embeddings, self.right_max_position_embeddings
        position = torch.arange(frames, device=query.device)
        distance = (position - position[:, None]).clamp(-left, right) + left
        by_distance = functional.linear(query, self.distance_embedding.weight * self.scaling)
        bias = by_distance.gather(-1, distance.expand(batch, self.num_heads, frames, frames))
        if attention_mask is not None:
            bias += attention_mask.to(bias.dtype)  # `Encoder` makes its masks additive
        dropout = self.dropout.p if self.training else 0.0
        attended = functional.scaled_dot_product_attention(query, key, value, bias, dropout)
        return self.linear_out(attended.transpose(1, 2).reshape(batch, frames, -1)), None


class ChannelsLastConvolution(Wav2Vec2BertConvolutionModule):
    """Runs the pointwise convolutions as matrix products, so that no state is transposed in memory."""

    def forward(self, hidden_states: torch.Tensor, attention_mask: torch.Tensor | None = None) -> torch.Tensor:
        state = functional.glu(linear(self.layer_norm(hidden_states), self.pointwise_conv1.weight[..., 0]))
        state = functional.pad(state, (0, 0, self.depthwise_conv.kernel_size[0] - 1, 0))
        state = self.activation(self.depthwise_layer_norm(depthwise_convolution(state, self.depthwise_conv)))
        return self.dropout(linear(state, self.pointwise_conv2.weight[..., 0]))


def use_fast_layers(model: PreTrainedModel) -> None:
    """Switch a `Wav2Vec2BertModel` to the classes above, in place."""
    for layer in model.encoder.layers:
        layer.conv_module.__class__ = ChannelsLastConvolution
        if model.config.position_embeddings_type == "relative_key":
            layer.self_attn.__class__ = RelativeKeyAttention
