"""Importing this module registers isogloss with Transformers' Auto classes."""

import os
from typing import Any

from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForCTC, AutoProcessor, AutoTokenizer

from isogloss.configuration.checkpoints import hub_options_of, read_config
from isogloss.configuration.config import IsoglossConfig
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.processing.feature_extractor import IsoglossFeatureExtractor
from isogloss.processing.processor import IsoglossProcessor
from isogloss.processing.tokenizer import IsoglossTokenizer

AutoConfig.register(IsoglossConfig.model_type, IsoglossConfig)
AutoFeatureExtractor.register(IsoglossConfig, IsoglossFeatureExtractor)
AutoModelForCTC.register(IsoglossConfig, IsoglossForCTC)
AutoProcessor.register(IsoglossConfig, IsoglossProcessor)
AutoTokenizer.register(IsoglossConfig, IsoglossTokenizer)


def load_model(name: str | os.PathLike[str], **options: Any) -> IsoglossModel:
    """Load a model, an adapter or a stock CTC checkpoint with the class that suits it."""
    config = read_config(name, **hub_options_of(options))
    return (AutoModelForCTC if isinstance(config, IsoglossConfig) else IsoglossForCTC).from_pretrained(name, **options)
