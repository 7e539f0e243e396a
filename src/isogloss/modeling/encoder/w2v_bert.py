"""w2v-BERT."""

from functools import partial

import torch
from torch import Tensor, nn

from isogloss.modeling.encoder.base import Encoder, LayerCall, first, one_by_one, padding_mask, position_table
from isogloss.modeling.fast import Packing, RelativeKeyAttention, applies_to
from isogloss.modeling.operations import frame_mask


class W2vBertEncoder(Encoder):
    """Conformer layers over stacked filterbanks. Their convolutions look only backwards, so they need no mask."""

    def embedding_modules(self) -> list[nn.Module]:
        return [self.model.feature_projection]

    def embed(self, frames: Tensor, lengths: Tensor) -> Tensor:
        return first(self.model.feature_projection(frames))

    def layer_call(self, state: Tensor, lengths: Tensor) -> LayerCall:
        knows_clip_ends = isinstance(self.layers[0].self_attn, RelativeKeyAttention)
        if knows_clip_ends and applies_to(state) and (lengths < state.shape[1]).any():
            return partial(_without_padding, Packing(frame_mask(lengths, state.shape[1])))
        mask, positions = padding_mask(state, lengths), position_table(self.model.encoder.embed_positions, state)
        return lambda layer, state: layer(state, attention_mask=mask, relative_position_embeddings=positions)

    def closing_modules(self) -> list[nn.Module]:
        return [module for module in (self.model.intermediate_ffn, self.downsampler) if module is not None]

    def finish(self, state: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if self.model.intermediate_ffn is not None:
            state = state + 0.5 * self.model.intermediate_ffn(state)
        return (state, lengths) if self.downsampler is None else one_by_one(self._downsample, state, lengths)

    def _downsample(self, item: Tensor) -> Tensor:
        return self.downsampler(item, torch.ones_like(item[..., 0], dtype=torch.long))


def _without_padding(packing: Packing, layer: nn.Module, state: Tensor) -> Tensor:
    return packing.unpack(layer(packing.pack(state), attention_mask=packing, conv_attention_mask=packing))
