"""How many compiled kernels torch's oneDNN keeps.

It makes some for every new shape, at up to a megabyte each, and by default keeps a thousand. Training meets the same
shapes again and again. Transcription hardly ever does, so there they would only fill the memory. The libraries read
these variables when they first compute, and a value that the user has set holds.
"""

import os

_VARIABLES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
_FEW, _MANY = "48", "1024"


def keep_few_kernels() -> None:
    """For transcription, unless this process trains too."""
    for name in _VARIABLES:
        os.environ.setdefault(name, _FEW)


def keep_many_kernels() -> None:
    """For training, also in a process that a transcribing one has started."""
    for name in _VARIABLES:
        if os.environ.get(name, _FEW) == _FEW:
            os.environ[name] = _MANY
