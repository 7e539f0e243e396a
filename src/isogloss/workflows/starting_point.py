"""What a run starts from: a pre-trained encoder, other languages' adapters, one of our models, or a stock CTC one."""

from __future__ import annotations

import logging
import time

import torch
from datasets import Dataset

from isogloss.configuration.checkpoints import download_weights, read_config
from isogloss.configuration.config import IsoglossConfig
from isogloss.configuration.families import DEFAULT_ENCODER, check_depth, count_frames, depth_of
from isogloss.errors import IsoglossError
from isogloss.hub import hub_name
from isogloss.modeling.auto import load_model
from isogloss.modeling.backbone import locate_backbone, read_own_config
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.modeling.loading import require_ctc_head
from isogloss.modeling.transfer import fusion_settings
from isogloss.processing.processor import IsoglossProcessor
from isogloss.workflows.plan import Plan
from isogloss.workflows.request import TrainingRequest

logger = logging.getLogger(__name__)


class StartingPoint:
    """Reads only configs until the plan is made, since the plan decides how much of the weights to load.

    Attributes:
        kind: "new", "ours" or "stock", as in `Job.start`.
        name: The Hub name of the encoder, or its type.
        encoder_config: Its config, before any layers are cut.
        layers: How many of them are kept, if that is settled.
        tune: What trains, if that is settled.
        tuned_layers: How many layers that reaches, if that is settled.
    """

    def __init__(self, request: TrainingRequest) -> None:
        self._request = request
        self._lender = request.context_from or next(iter(request.fuse), None)
        self._source = request.init or self._lender or request.encoder or DEFAULT_ENCODER
        config = self._config = read_own_config(self._lender) if self._lender else read_config(self._source)
        ours = isinstance(config, IsoglossConfig)
        if ours and not (request.init or self._lender):
            raise IsoglossError(f"{self._source} is an isogloss model. To train it further, pass it as --init.")
        self.kind = "new" if not request.init else "ours" if ours and config.mix_layers else "stock"
        self.encoder_config = config.encoder if ours else config
        self.name = (config.encoder_name if ours else hub_name(self._source)) or self.encoder_config.model_type
        if request.init and not ours:
            require_ctc_head(self._source, config)
        self.layers = depth_of(self.encoder_config) if request.layers == "all" or self._lender else request.layers
        for count in filter(None, (self.layers, request.tuned_layers)):
            check_depth(self._source, self.encoder_config, count)
        adapted = config.adapter_layers if ours and request.init else request.config.get("adapter_layers", 0)
        if request.fuse:
            adapted = fusion_settings(request.fuse)["adapter_layers"]
        self.tune = request.tune or ("adapters" if adapted else None)
        self.tuned_layers = request.tuned_layers or (adapted if self.tune == "adapters" else 0) or None

    def frames(self, samples: int) -> int:
        """The number of frames of logits for a clip of `samples` samples."""
        return count_frames(self.encoder_config, samples, closing=self.kind != "new")

    def download(self) -> float:
        """Fetch the weights if they are not here yet. Returns the seconds that took, which no time limit counts."""
        started = time.monotonic()
        download_weights(self._source)
        if isinstance(self._config, IsoglossConfig) and not self._config.backbone_saved:
            download_weights(locate_backbone(self._source, self._config))
        return time.monotonic() - started

    def processor_for(self, corpus: Dataset) -> IsoglossProcessor:
        """The processor of a model that is trained on `corpus`."""
        request = self._request
        if self.kind == "new":
            case = request.case or "lower"
            return IsoglossProcessor.from_corpus(
                corpus, self._source, units=request.units, markers=request.markers, case=case
            )
        return IsoglossProcessor.from_pretrained(self._source).extended(
            corpus, units=request.units, markers=request.markers
        )

    def model_for(self, plan: Plan, processor: IsoglossProcessor) -> IsoglossModel:
        """The model to train."""
        request = self._request
        if self.kind != "new":
            model = load_model(self._source, dtype=torch.float32)
            model.adapt_to(processor, request.conditioning)
            model.set_tuning(plan.tune, plan.tuned_layers)
            return model
        settings = {"tune": plan.tune, "tuned_layers": plan.tuned_layers, **request.config}
        if request.conditioning:
            settings["conditioning"] = request.conditioning
        if self._lender:
            context = True if request.context_from is None else request.context_from
            return IsoglossForCTC.from_adapters(request.fuse, processor, context, **settings)
        return IsoglossForCTC.from_encoder(
            self._source, processor, plan.layers, **{"context_size": plan.context_size} | settings
        )
