"""From audio and text to model inputs, and back. The audio and text modules need no torch."""

from functools import partial

from isogloss import _lazy_export

__getattr__ = partial(_lazy_export, __name__)
