"""What a run starts from: a pre-trained encoder, other languages' adapters, one of our models, or a stock CTC one."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from datasets import Dataset
from transformers import PreTrainedConfig

from isogloss.configuration.checkpoints import download_weights, read_config
from isogloss.configuration.config import IsoglossConfig
from isogloss.configuration.families import DEFAULT_ENCODER, check_depth
from isogloss.errors import IsoglossError
from isogloss.hub import BACKBONE_FILE, hub_name
from isogloss.modeling.auto import MODELS, load_model
from isogloss.modeling.backbone import locate_backbone, read_own_config
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.loading import require_ctc_head
from isogloss.modeling.transfer import fusion_settings
from isogloss.processing.history import History
from isogloss.processing.normalizer import Normalizer
from isogloss.processing.orthography import learn_spelling
from isogloss.processing.processor import IsoglossProcessor
from isogloss.workflows.request import ADAPTER_SETTINGS, TrainingRequest
from isogloss.workflows.train.plan import Plan

# Settings that make sense only once the model's depth is known.
_OF_THE_DEPTH = {"mix_layers", "tune", "tuned_layers", *ADAPTER_SETTINGS}


def backbone_folders(request: TrainingRequest) -> list[Path]:
    """The local backbones of the adapters that a run starts from. Its output must not replace them."""
    starts = [start for start in (request.init, request.context_from, *request.fuse) if start]
    adapters = [start for start in starts if Path(start, BACKBONE_FILE).exists()]
    return [Path(locate_backbone(adapter, read_own_config(adapter))) for adapter in adapters]


@dataclass(frozen=True)
class StartingPoint:
    """Reads only configs until the plan is made, since the plan decides how much of the weights to load.

    Attributes:
        request: The run's.
        source: The folder or Hub name that the weights come from.
        config: Its config.
        adapted_layers: The layers that the model will have adapters in from the start.
    """

    request: TrainingRequest
    source: str
    config: PreTrainedConfig
    adapted_layers: int

    @classmethod
    def read(cls, request: TrainingRequest) -> StartingPoint:
        """Find what `request` starts from, and refuse what cannot be done with it."""
        donor_model = _borrowed_from(request)
        source = request.init or donor_model or request.encoder or DEFAULT_ENCODER
        config = read_own_config(donor_model) if donor_model else read_config(source)
        ours = isinstance(config, IsoglossConfig)
        if ours and not (request.init or donor_model):
            raise IsoglossError(f"{source} is an isogloss model. To train it further, pass it as --init.")
        if request.init and not ours:
            require_ctc_head(source, config)
        adapted = config.adapter_layers if ours and request.init else request.config.get("adapter_layers", 0)
        if request.fuse:
            adapted = fusion_settings(request.fuse)["adapter_layers"]
        start = cls(request, source, config, adapted)
        for count in (request.layers, request.tuned_layers):
            if isinstance(count, int):
                check_depth(source, start.encoder_config, count)
        return start

    @property
    def is_ours(self) -> bool:
        """Whether the source is an isogloss model or adapter."""
        return isinstance(self.config, IsoglossConfig)

    @property
    def kind(self) -> Literal["new", "ours", "stock"]:
        """Whether the head is new, one of ours, or a stock checkpoint's."""
        if not self.request.init:
            return "new"
        return "ours" if self.is_ours and self.config.mix_layers else "stock"

    @property
    def depth_is_settled(self) -> bool:
        """Whether all of the source's layers are kept."""
        return bool(self.request.init or _borrowed_from(self.request))

    @property
    def encoder_config(self) -> PreTrainedConfig:
        """The encoder's config, before any layers are cut."""
        return self.config.encoder if self.is_ours else self.config

    @property
    def name(self) -> str:
        """The Hub name of the encoder, or its type."""
        return (self.config.encoder_name if self.is_ours else hub_name(self.source)) or self.encoder_config.model_type

    @property
    def bare_encoder(self) -> str:
        """The folder or Hub name of the pre-trained encoder under a new model."""
        if not self.is_ours:
            return self.source
        return self.config.encoder_name or str(locate_backbone(self.source, self.config))

    @property
    def languages(self) -> list[str]:
        """Those of a model of ours that is continued."""
        return (self.config.languages or []) if self.request.init and self.is_ours else []

    def knows(self, languages: Sequence[str]) -> bool:
        """Whether the run continues a model of ours in one of its own languages, as far as they are named."""
        if not (self.request.init and self.is_ours and self.history().trained):
            return False
        return not (self.languages and languages) or languages[0].casefold() in map(str.casefold, self.languages)

    def draft_config(self, processor: IsoglossProcessor) -> IsoglossConfig:
        """The model's config as far as it is known before the plan: enough to count frames, and to refuse a mistake."""
        request, found = self.request, self.config
        kind = (
            type(found)
            if request.init and isinstance(found, IsoglossConfig)
            else MODELS[request.model or "ctc"].config_class
        )
        kind.check_settings(request.config)
        encoder = copy.deepcopy(self.encoder_config)
        if self.kind == "new":
            encoder.add_adapter = False  # It would follow the uncut last layer.
        earlier = found.settings() if request.init and isinstance(found, IsoglossConfig) else {}
        shape = {name: value for name, value in request.config.items() if name not in _OF_THE_DEPTH}
        chosen = {"conditioning": request.conditioning} if request.conditioning else {}
        return kind(**earlier | shape | kind.settings_for(processor) | chosen | {"encoder_config": encoder})

    def history(self) -> History:
        """That of the models that the run starts from."""
        request = self.request
        if request.init:
            return History.load(request.init) if self.is_ours else History()
        return History.pooled(map(History.load, filter(None, [_borrowed_from(request), *request.fuse])))

    def download(self) -> float:
        """Fetch the weights if they are not here yet. Returns the seconds that took, which no time limit counts."""
        started = time.monotonic()
        download_weights(self.source)
        if isinstance(self.config, IsoglossConfig) and not self.config.backbone_saved:
            download_weights(locate_backbone(self.source, self.config))
        return time.monotonic() - started

    def normalizer_for(self, corpus: Dataset) -> Normalizer:
        """Learn the corpus's spelling, and say what was found."""
        request = self.request
        known = self._saved_processor().normalizer if request.init else None
        spelling = learn_spelling(corpus, known, **request.spelling)
        spelling.announce()
        return spelling.normalizer

    def processor_for(self, corpus: Dataset, normalizer: Normalizer) -> IsoglossProcessor:
        """The processor of a model that is trained on `corpus`."""
        if self.kind == "new":
            return IsoglossProcessor.from_corpus(corpus, self.source, normalizer=normalizer)
        return self._saved_processor().extended(corpus, normalizer=normalizer)

    def model_for(self, plan: Plan, processor: IsoglossProcessor, most_layers: int | None = None) -> IsoglossModel:
        """The model to train. With `most_layers`, a new one is cut that short and is fit only to be timed."""
        if self.kind != "new":
            model = load_model(self.source, dtype=torch.float32, **self._language_options())
            model.adapt_to(processor, plan.conditioning)
            model.set_tuning(plan.tune, plan.tuned_layers)
            return model
        model_class = MODELS[plan.model or "ctc"]
        settings = {"tune": plan.tune, "tuned_layers": plan.tuned_layers, **plan.config}
        if plan.conditioning:
            settings["conditioning"] = plan.conditioning
        if _borrowed_from(plan):
            context = True if plan.context_from is None else plan.context_from
            return model_class.from_adapters(plan.fuse, processor, context, **settings)
        layers, settings = plan.layers, {"context_size": plan.context_size} | settings
        if most_layers is not None and most_layers < layers:
            layers = most_layers
            settings = {name: value for name, value in settings.items() if name not in _OF_THE_DEPTH}
        return model_class.from_encoder(self.source, processor, layers, **settings)

    def _saved_processor(self) -> IsoglossProcessor:
        return IsoglossProcessor.from_pretrained(self.source, **self._language_options())

    def _language_options(self) -> dict[str, str]:
        return {"target_lang": self.request.target_lang} if self.request.target_lang else {}


def _borrowed_from(request: TrainingRequest) -> str | None:
    """The model of another language whose backbone a new one takes."""
    return request.context_from or next(iter(request.fuse), None)
