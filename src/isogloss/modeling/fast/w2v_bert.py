"""Faster forms of two parts of w2v-BERT's layers."""

from typing import Any

import torch
from torch.nn import functional
from transformers.models.wav2vec2_bert.modeling_wav2vec2_bert import (
    Wav2Vec2BertConvolutionModule,
    Wav2Vec2BertSelfAttention,
)

from isogloss.modeling.fast.convolutions import depthwise_convolution
from isogloss.modeling.fast.packing import Packing
from isogloss.modeling.fast.products import product
from isogloss.modeling.fast.switch import exporting


class RelativeKeyAttention(Wav2Vec2BertSelfAttention):
    """Scores each query against the few distinct distances once, instead of once for every pair of frames."""

    def forward(
        self, hidden_states: torch.Tensor, attention_mask: torch.Tensor | Packing | None = None, **_: Any
    ) -> tuple[torch.Tensor, None]:
        projected = [projection(hidden_states) for projection in (self.linear_q, self.linear_k, self.linear_v)]
        if isinstance(attention_mask, Packing):
            attended = attention_mask.clip_by_clip(self._attend, *projected)
        else:
            attended = self._attend(*projected, mask=attention_mask)
        return self.linear_out(attended), None

    def _attend(self, *projected: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        batch, frames, _ = projected[0].shape
        query, key, value = (
            state.view(batch, frames, self.num_heads, self.head_size).transpose(1, 2) for state in projected
        )
        bias = self._position_bias(query, mask)
        dropout = self.dropout.p if self.training else 0.0
        attended = functional.scaled_dot_product_attention(query, key, value, bias, dropout)
        return attended.transpose(1, 2).reshape(batch, frames, -1)

    def _position_bias(self, query: torch.Tensor, additive_mask: torch.Tensor | None) -> torch.Tensor:
        """(batch, heads, frames, frames). Only a narrow band needs more than one value a row."""
        left, right = self.left_max_position_embeddings, self.right_max_position_embeddings
        table = self.distance_embedding.weight
        # Softmax ignores a constant in each row, so everything far to the left can score zero.
        by_distance = functional.linear(query, (table - table[0]) * self.scaling)
        frames = query.shape[2]
        if exporting():  # ONNX has no strided views.
            places = torch.arange(frames, device=query.device)
            distances = (places - places[:, None]).clamp(-left, right) + left
            return by_distance.gather(-1, distances.expand(1, self.num_heads, -1, -1))
        # With `left` and `right` spare columns, the band is whole in every row, and a strided view can reach it.
        column = torch.arange(-left, frames + right, device=query.device)
        far_right = (column - torch.arange(frames, device=query.device)[:, None] > right).to(by_distance.dtype)
        bias = (by_distance[..., -1:] * far_right).contiguous()
        if additive_mask is not None:
            bias += functional.pad(additive_mask, (left, right))
        bias.as_strided(by_distance.shape, (*bias.stride()[:2], len(column) + 1, 1)).add_(by_distance)
        bias = bias[..., left : left + frames]
        return bias if bias.device.type == "cpu" else bias.contiguous()  # GPU kernels want aligned rows.


class ChannelsLastConvolution(Wav2Vec2BertConvolutionModule):
    """Runs the pointwise convolutions as matrix products, so that no state is transposed in memory."""

    def forward(
        self, hidden_states: torch.Tensor, attention_mask: torch.Tensor | Packing | None = None
    ) -> torch.Tensor:
        state = functional.glu(product(self.pointwise_conv1, self.layer_norm(hidden_states)))
        if isinstance(attention_mask, Packing):
            state = attention_mask.pack(self._convolve(attention_mask.unpack(state)))
        else:
            state = self._convolve(state)
        state = self.activation(self.depthwise_layer_norm(state))
        return self.dropout(product(self.pointwise_conv2, state))

    def _convolve(self, state: torch.Tensor) -> torch.Tensor:
        state = functional.pad(state, (0, 0, self.depthwise_conv.kernel_size[0] - 1, 0))
        return depthwise_convolution(state, self.depthwise_conv)
