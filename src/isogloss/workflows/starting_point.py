"""What a run starts from: a pre-trained encoder, one of our models, or a stock CTC checkpoint."""

from __future__ import annotations

import time

import torch
from datasets import Dataset

from isogloss.configuration.checkpoints import download_weights, read_config
from isogloss.configuration.config import IsoglossConfig
from isogloss.configuration.families import DEFAULT_ENCODER, check_depth, count_frames
from isogloss.errors import IsoglossError
from isogloss.hub import hub_name
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.modeling.loading import require_ctc_head
from isogloss.processing.processor import IsoglossProcessor
from isogloss.workflows.plan import Plan
from isogloss.workflows.request import TrainingRequest


class StartingPoint:
    """Reads only configs until the plan is made, since the plan decides how much of the weights to load.

    Attributes:
        kind: "new", "ours" or "stock", as in `Job.start`.
        name: The Hub name of the encoder, or its type.
        encoder_config: Its config, before any layers are cut.
        normalizer: The one that the trained model will have.
    """

    def __init__(self, request: TrainingRequest, corpus: Dataset) -> None:
        self._request = request
        self._source = request.init or request.encoder or DEFAULT_ENCODER
        config = read_config(self._source)
        ours = isinstance(config, IsoglossConfig)
        if ours and not request.init:
            raise IsoglossError(f"{self._source} is an isogloss model. To train it further, pass it as --init.")
        self.kind = "new" if not request.init else "ours" if ours and config.mix_layers else "stock"
        self.encoder_config = config.encoder if ours else config
        self.name = (config.encoder_name if ours else hub_name(self._source)) or self.encoder_config.model_type
        if request.init and not ours:
            require_ctc_head(self._source, config)
        check_depth(self._source, self.encoder_config, request.layers or 1)
        self.normalizer = self.processor_for(corpus).normalizer

    def frames(self, samples: int) -> int:
        """The number of frames of logits for a clip of `samples` samples."""
        return count_frames(self.encoder_config, samples, closing=self.kind != "new")

    def download(self) -> float:
        """Fetch the weights if they are not here yet. Returns the seconds that took, which no time limit counts."""
        started = time.monotonic()
        download_weights(self._source)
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

    def model_for(self, plan: Plan, processor: IsoglossProcessor) -> IsoglossForCTC:
        """The model to train."""
        if self.kind == "new":
            settings = {"tune": plan.tune, "tuned_layers": plan.tuned_layers, "context_size": plan.context_size}
            return IsoglossForCTC.from_encoder(self._source, processor, plan.layers, **settings)
        model = IsoglossForCTC.from_pretrained(self._source, dtype=torch.float32)
        model.adapt_to(processor)
        model.set_tuning(plan.tune, plan.tuned_layers)
        return model
