"""Where a model computes, and what that device can do."""

import torch

from isogloss.errors import IsoglossError

_MODEST_MEMORY = 8e9  # bytes, as in a modest laptop


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device with this name. Without a name, this computer's accelerator if it has one, or else its processor."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name is None:
        return accelerator or torch.device("cpu")
    present = ["cpu"] if accelerator is None else ["cpu", accelerator.type]
    if str(name).partition(":")[0] not in present:
        raise IsoglossError(f"Torch finds no {name} device on this computer. Choose {' or '.join(present)}.")
    return torch.device(name)


def fast_precision(device_type: str) -> torch.dtype:
    """The type that trains fastest. Where bfloat16 is only emulated, it is far slower than float32."""
    if device_type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device_type == "cpu" and any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16")):
        return torch.bfloat16
    return torch.float32


def type_name(dtype: torch.dtype) -> str:
    """What plans and results call a type, such as "float32"."""
    return str(dtype).removeprefix("torch.")


def device_memory(device_type: str) -> float:
    """The bytes that a run may count on."""
    if device_type == "cuda":
        return torch.cuda.get_device_properties().total_memory
    if device_type == "mps":
        return torch.mps.recommended_max_memory()
    return _MODEST_MEMORY
