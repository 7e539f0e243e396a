"""The numbers that a model transcribes in: the quickest that leave its error rate as it is, or else float32."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

import torch

from isogloss.devices import fast_precision, type_name
from isogloss.errors import IsoglossError
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.fast import Kernels, has_int8, int8_kernels, using_kernels

_NARROWEST = 256  # In a narrower encoder, rounding takes longer than it saves.


@dataclass(frozen=True)
class Precision:
    """How the encoder's products are computed.

    Attributes:
        name: What results call it, such as "float32" or "int8".
        kernels: What stands in for the encoder's layers.
        gpu_type: The type that a GPU casts to, if it does.
    """

    name: str
    kernels: Kernels = field(default_factory=dict)
    gpu_type: torch.dtype | None = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Compute so in this thread. The model itself is not changed."""
        casting = nullcontext() if self.gpu_type is None else torch.autocast("cuda", self.gpu_type)
        with casting, using_kernels(self.kernels):
            yield


def choose_precision(model: IsoglossModel, exact: bool = False, int8: bool = False) -> Precision:
    """The precision for a model on its device. `int8` asks for that even where it would not be the quickest."""
    if exact and int8:
        raise IsoglossError("Exact results and the cache need float32, so they cannot be had with int8. Drop one.")
    device, is_float32 = model.device.type, model.dtype == torch.float32
    if int8 and not (device == "cpu" and is_float32):
        raise IsoglossError('int8 is for a float32 model on the processor. Leave it out, or pass device="cpu".')
    if is_float32 and not exact:
        if device == "cuda":
            return Precision(type_name(fast_precision(device)), gpu_type=fast_precision(device))
        if device == "cpu" and has_int8() and (int8 or model.encoder.width >= _NARROWEST):
            return Precision("int8", int8_kernels(model.encoder))
    return Precision(type_name(model.dtype))
