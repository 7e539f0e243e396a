"""Importing this module registers isogloss with Transformers' Auto classes."""

from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForCTC, AutoProcessor, AutoTokenizer

from isogloss.configuration.config import IsoglossConfig
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.processing.feature_extractor import IsoglossFeatureExtractor
from isogloss.processing.processor import IsoglossProcessor
from isogloss.processing.tokenizer import IsoglossTokenizer

AutoConfig.register(IsoglossConfig.model_type, IsoglossConfig)
AutoFeatureExtractor.register(IsoglossConfig, IsoglossFeatureExtractor)
AutoModelForCTC.register(IsoglossConfig, IsoglossForCTC)
AutoProcessor.register(IsoglossConfig, IsoglossProcessor)
AutoTokenizer.register(IsoglossConfig, IsoglossTokenizer)
