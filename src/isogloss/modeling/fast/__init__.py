"""Every speed trick. Each keeps the stock weights and their names, and all but int8 keep the stock results.

`ISOGLOSS_FAST=0` turns them all off, which leaves the modules of torch and Transformers as the reference.
"""

from isogloss.modeling.fast.convolutions import convolve_waveform, depthwise_convolution
from isogloss.modeling.fast.dropout import drawing_from, dropout, generator
from isogloss.modeling.fast.encoder import int8_kernels, speed_up
from isogloss.modeling.fast.packing import Packing
from isogloss.modeling.fast.products import Kernels, has_int8, largest_int8_weight, linear, matrix_of, using_kernels
from isogloss.modeling.fast.switch import applies_to, enabled, exporting
from isogloss.modeling.fast.w2v_bert import RelativeKeyAttention

__all__ = [
    "Kernels",
    "Packing",
    "RelativeKeyAttention",
    "applies_to",
    "convolve_waveform",
    "depthwise_convolution",
    "drawing_from",
    "dropout",
    "enabled",
    "exporting",
    "generator",
    "has_int8",
    "int8_kernels",
    "largest_int8_weight",
    "linear",
    "matrix_of",
    "speed_up",
    "using_kernels",
]
