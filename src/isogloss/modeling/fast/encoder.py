"""Giving a stock encoder the faster modules."""

from functools import partial

from torch import nn
from transformers import PreTrainedModel
from transformers.models.wav2vec2_bert.modeling_wav2vec2_bert import (
    Wav2Vec2BertConvolutionModule,
    Wav2Vec2BertSelfAttention,
)

from isogloss.modeling.fast.feed_forward import PARTS, FeedForward
from isogloss.modeling.fast.products import MULTIPLIES_WITH_NUMPY, Kernels, Linear, aligned
from isogloss.modeling.fast.switch import enabled
from isogloss.modeling.fast.w2v_bert import ChannelsLastConvolution, RelativeKeyAttention
from isogloss.modeling.replacing import replace_module

# Of wav2vec2's convolutions, these take nine tenths of the work. The later ones would lose most by rounding.
_COSTLY_CONVOLUTIONS = slice(1, 4)


def speed_up(model: PreTrainedModel, layers: nn.ModuleList) -> None:
    """Change a stock encoder and its `layers` in place, unless the tricks are off."""
    if not enabled():
        return
    for name, module in list(layers.named_modules()):
        if type(module) is nn.Linear:
            build = partial(Linear, module.in_features, module.out_features, module.bias is not None)
            replace_module(layers, name, build)
        elif dict(module.named_children()).keys() == PARTS:
            replace_module(layers, name, FeedForward)
        elif type(module) is Wav2Vec2BertConvolutionModule:
            replace_module(layers, name, partial(ChannelsLastConvolution, model.config))
        elif type(module) is Wav2Vec2BertSelfAttention and module.position_embeddings_type == "relative_key":
            replace_module(layers, name, partial(RelativeKeyAttention, model.config))
    for name, module in model.named_modules():
        if "pos_conv_embed" in name and isinstance(module, nn.Conv1d):
            # The same zeros, added beforehand: oneDNN's fast kernel declines so wide a margin.
            module.padding_mode = "constant"  # type: ignore[assignment]
    if MULTIPLIES_WITH_NUMPY:  # Otherwise it would copy a matrix at every use.
        for weight in model.parameters():
            weight.data = aligned(weight.data)


def int8_kernels(encoder: nn.Module) -> Kernels:
    """8-bit stand-ins for the large matrices of a sped-up `encoder`, for `using_kernels`."""
    from isogloss.modeling.fast.int8 import Int8Layer  # numba is slow to import.

    found: list[nn.Linear | nn.Conv1d] = []
    for module in encoder.modules():
        if isinstance(module, Linear):
            found.append(module)
        elif isinstance(module, ChannelsLastConvolution):
            found += [module.pointwise_conv1, module.pointwise_conv2]
        elif isinstance(layers := getattr(module, "conv_layers", None), nn.ModuleList):
            found += [layer.get_submodule("conv") for layer in layers[_COSTLY_CONVOLUTIONS]]  # type: ignore[misc]
    # Rotating takes channels in fours.
    return {layer: Int8Layer(layer) for layer in found if not any(size % 4 for size in layer.weight.shape[:2])}
