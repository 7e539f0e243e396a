"""The main job: from a corpus to a saved, scored model."""

from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train.job import train

__all__ = ["TrainingRequest", "train"]
