"""The model's configuration and the table of encoder families."""

from functools import partial

from isogloss import _lazy_export

__getattr__ = partial(_lazy_export, __name__)
