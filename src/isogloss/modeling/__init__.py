"""The models and their blocks."""

from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.modeling.joint.model import IsoglossForJointASRDialect

__all__ = ["IsoglossForCTC", "IsoglossForJointASRDialect"]
