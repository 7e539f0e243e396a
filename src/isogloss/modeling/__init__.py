"""The models and their blocks."""

from isogloss.modeling.ctc import IsoglossForCTC

__all__ = ["IsoglossForCTC"]
