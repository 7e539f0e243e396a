"""`IsoglossForCTC`: encoder, layer mix, context layers and CTC head."""

from __future__ import annotations

import inspect
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from isogloss.configuration.checkpoints import hub_options_of, read_config
from isogloss.configuration.config import IsoglossConfig
from isogloss.configuration.families import depth_of, family_of
from isogloss.errors import IsoglossError
from isogloss.hub import LM_SETTINGS_FILE, PLAN_FILE, Shareable, auto_reference, hub_name
from isogloss.modeling.context import BranchOutput, ContextLayers, LayerMix, standardize
from isogloss.modeling.encoder import Encoder
from isogloss.modeling.loading import load_encoder, load_stock_ctc, load_whole
from isogloss.modeling.operations import Dropout, ctc_loss, frame_mask, mask_time
from isogloss.modeling.tuning import add_lora, merge_lora, trained_modules
from isogloss.processing.columns import CORPUS_COLUMNS

if TYPE_CHECKING:
    from isogloss.processing.processor import IsoglossProcessor

Tensor = torch.Tensor
Function = TypeVar("Function", bound=Callable[..., Any])

# Encoder layers were pre-trained with masks of their own kind, so they get fewer of ours than the head does.
_ENCODER_MASK_SHARE = 0.25


@dataclass
class IsoglossOutput(ModelOutput):
    """What `IsoglossForCTC` returns.

    Attributes:
        loss: The CTC loss per label, when `labels` are given.
        logits: (batch, frames, alphabet). Outside training, padding frames are blanks.
        lengths: (batch,), the frames of each item that are not padding.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    lengths: Tensor | None = None


def _keeps_corpus_columns(forward: Function) -> Function:
    """Add the corpus's columns to the signature: `Trainer` drops all others before the collator sees them."""
    signature = inspect.signature(forward)
    *named, rest = signature.parameters.values()
    columns = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in CORPUS_COLUMNS]
    forward.__signature__ = signature.replace(parameters=[*named, *columns, rest])  # type: ignore[attr-defined]
    return forward


class IsoglossForCTC(Shareable, PreTrainedModel):
    """A speech recogniser over any supported encoder. Padding never changes its results.

    Start one with `from_encoder`. `from_pretrained` loads an isogloss model, or a stock CTC checkpoint with its head.
    """

    config_class = IsoglossConfig
    config: IsoglossConfig
    base_model_prefix = "encoder"
    input_modalities = "audio"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    _supports_sdpa = True

    def __init__(self, config: IsoglossConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        config.auto_map = {"AutoConfig": auto_reference(IsoglossConfig), "AutoModelForCTC": auto_reference(type(self))}
        self.main_input_name = config.family.input_name
        self.encoder = Encoder(config.encoder, encoder)
        self.mix = LayerMix(config, self.encoder.width) if config.mix_layers else None
        self.context = ContextLayers(config, self.encoder.width) if config.mix_layers else None
        self.dropout = Dropout(config.dropout)
        width = config.context_size if config.mix_layers else self.encoder.output_width
        self.lm_head = nn.Linear(width, config.vocab_size)
        self.post_init()
        if config.tune == "lora":
            add_lora(self.encoder, config)
        self._freeze()

    @classmethod
    def from_encoder(
        cls,
        encoder: str | os.PathLike[str],
        processor: IsoglossProcessor,
        num_layers: int | None = None,
        **settings: Any,
    ) -> IsoglossForCTC:
        """A new model over the first `num_layers` layers of a pre-trained encoder.

        Args:
            encoder: A Hub name or a folder.
            processor: Gives the alphabet and the languages.
            num_layers: By default, the part of the encoder that serves a new language best.
            settings: Any other field of `IsoglossConfig`.
        """
        if unknown := sorted(settings.keys() - IsoglossConfig.__annotations__.keys()):
            raise IsoglossError(f"{unknown[0]} is not a setting. See the fields of IsoglossConfig.")
        stock = read_config(encoder)
        if num_layers is None:
            num_layers = family_of(stock).useful_layers(depth_of(stock))
        pretrained = load_encoder(encoder, stock, num_layers)
        defaults = {"mix_layers": default_mix(num_layers), "encoder_name": hub_name(encoder)}
        config = IsoglossConfig(encoder_config=pretrained.config, **defaults | _from_processor(processor) | settings)
        processor.check_fits(config)
        return cls(config, pretrained).eval()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Load an isogloss model, or a stock CTC checkpoint. A missing weight is an error."""
        name = pretrained_model_name_or_path
        config = kwargs.get("config") or read_config(name, **hub_options_of(kwargs))
        wants_report = kwargs.pop("output_loading_info", False)
        if isinstance(config, IsoglossConfig):
            model, report = load_whole(super().from_pretrained, name, *args, **kwargs)
            model._freeze()
        else:
            stock, report = load_stock_ctc(name, config, **kwargs)
            model = cls._from_stock(stock, hub_name(name))
        return (model, report) if wants_report else model

    @classmethod
    def _from_stock(cls, stock: PreTrainedModel, name: str | None) -> IsoglossForCTC:
        config = IsoglossConfig(
            encoder_config=stock.config,
            encoder_name=name,
            vocab_size=stock.config.vocab_size,
            pad_token_id=stock.config.pad_token_id or 0,
            dropout=stock.config.final_dropout,
            tune="full",
        )
        model = cls(config, stock.base_model)
        model.lm_head = stock.lm_head
        return model.eval()

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Save the model. The plan and the n-gram weights of an earlier model in the folder no longer hold, and go."""
        for name in (PLAN_FILE, LM_SETTINGS_FILE):
            Path(save_directory, name).unlink(missing_ok=True)
        return super().save_pretrained(save_directory, *args, **kwargs)

    def adapt_to(self, processor: IsoglossProcessor) -> None:
        """Take on the alphabet and languages of `processor.extended(...)`. The trained rows of the head are kept."""
        old, new_rows = self.lm_head, len(processor.alphabet) - self.config.vocab_size
        if new_rows < 0:
            raise IsoglossError("The processor has fewer letters than the model. Use the model's processor.extended().")
        # A new letter starts as an average letter that is as unlikely as the rarest one.
        weight = torch.cat([old.weight, old.weight.mean(0).expand(new_rows, -1)])
        bias = torch.cat([old.bias, old.bias.min().expand(new_rows)])
        old.weight, old.bias, old.out_features = nn.Parameter(weight.detach()), nn.Parameter(bias.detach()), len(bias)
        self.config.update(_from_processor(processor))

    def set_tuning(self, tune: str, tuned_layers: int | None = None) -> None:
        """Choose what trains, as `IsoglossConfig.tune` does. LoRA matrices so far are merged into their layers."""
        self.config.check_tuning(tune, tuned_layers)
        if self.config.tune == "lora":
            merge_lora(self.encoder)
        self.config.update({"tune": tune, "tuned_layers": tuned_layers})
        if tune == "lora":
            add_lora(self.encoder, self.config)
        self._freeze()
        self.train(self.training)

    def set_noise(self, strength: float) -> None:
        """Use this share of the configured dropout and masks after the encoder."""
        config = self.config
        self.dropout.p = strength * config.dropout
        if self.mix is not None and self.context is not None:
            self.mix.dropout.p = strength * config.mix_dropout
            self.mix.channel_mask_prob = strength * config.channel_mask_prob
            self.context.time_mask_prob = strength * config.time_mask_prob
            for module in self.context.modules():
                if isinstance(module, Dropout):
                    module.p = self.dropout.p

    def _freeze(self) -> None:
        self.encoder.requires_grad_(False)
        for module in trained_modules(self.encoder, self.config):
            module.requires_grad_(True)

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, LayerMix):
            init.zeros_(module.weight)
        elif isinstance(module, nn.Linear | nn.Conv1d):
            # Torch's own scale. Transformers' fixed 0.02 starves the narrow convolutions.
            bound = module.weight[0].numel() ** -0.5 * (0.1 if isinstance(module, BranchOutput) else 1)
            for parameter in module.parameters(recurse=False):
                init.uniform_(parameter, -bound, bound)
            if module is self.lm_head:
                # Most frames are blanks. A network that must learn this first does so by ignoring the audio.
                bias = torch.zeros_like(module.bias)
                bias[self.config.blank] = math.log(self.config.vocab_size) + 2
                init.copy_(module.bias, bias)
        else:
            super()._init_weights(module)

    def frozen_stages(self) -> int:
        """How many of the encoder's stages, from the bottom, have nothing to train. Their output can be cached."""
        stages = self.encoder.stages()
        return next((index for index, stage in enumerate(stages) if _trains(stage)), len(stages))

    def train(self, mode: bool = True) -> IsoglossForCTC:
        """Set the mode. Frozen stages stay in evaluation mode, so that they give what the cache holds."""
        self.training = mode
        for child in self.children():
            if child is not self.encoder:
                child.train(mode)
        self.encoder.train_from(self.frozen_stages() if mode else None)
        return self

    def encode_prefix(self, inputs: Tensor, attention_mask: Tensor | None = None) -> dict[str, Tensor]:
        """Run the frozen stages. `forward` takes the result as `prefix`.

        Returns:
            `lengths` (batch,); `tap_N` (batch, frames, width), the standardised output of each mixed layer N so far;
            and `state` (batch, frames, width) unless nothing later reads it.
        """
        if attention_mask is None:
            attention_mask = torch.ones(inputs.shape[:2], dtype=torch.long, device=inputs.device)
        start = {"state": inputs.to(self.dtype), "lengths": attention_mask.sum(-1).long()}
        return self._run_stages(start, 0, self.frozen_stages())

    def _run_stages(self, progress: dict[str, Tensor], start: int, stop: int) -> dict[str, Tensor]:
        progress = dict(progress)
        if start == stop:
            return progress
        state, lengths = progress.pop("state"), progress["lengths"]
        if start == 0:
            state, lengths = self.encoder.convolve(state, lengths)
        if start <= 1 < stop:
            state = self.encoder.embed(state, lengths)
        if self.training and start > 0:
            state = mask_time(state, self.config.time_mask_prob * _ENCODER_MASK_SHARE, self.config.time_mask_length)
        first, last = max(1, start - 1), stop - 2
        for number, output in enumerate(self.encoder.run_layers(state, lengths, first, max(last, 0)), first):
            state = output
            if number in (self.config.mix_layers or ()):
                progress[f"tap_{number}"] = standardize(state)
        if last < self.config.num_layers or self.mix is None:
            progress["state"] = state
        return progress | {"lengths": lengths}

    @_keeps_corpus_columns
    @can_return_tuple
    def forward(
        self,
        input_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        input_features: Tensor | None = None,
        labels: Tensor | None = None,
        prefix: dict[str, Tensor] | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> IsoglossOutput:
        """Logits for a batch, and the loss if there are labels.

        Args:
            input_values: (batch, samples), for encoders that read the waveform.
            attention_mask: (batch, samples or steps), 0 on padding, which is on the right.
            input_features: (batch, steps, features), for w2v-BERT and Whisper.
            labels: (batch, letters), padded with -100.
            prefix: What `encode_prefix` gave, in place of the audio.
            num_items_in_batch: The labels in the whole accumulated batch. `Trainer` passes it.
        """
        inputs = input_features if input_values is None else input_values
        if unknown := [name for name in kwargs if name in CORPUS_COLUMNS or kwargs[name]]:
            raise IsoglossError(f"The model cannot honour {', '.join(unknown)}. Make its inputs with the processor.")
        if prefix is None:
            if inputs is None:
                raise IsoglossError(f"The model needs {self.main_input_name}. Make its inputs with the processor.")
            prefix = self.encode_prefix(inputs, attention_mask)
        encoded = self._run_stages(prefix, self.frozen_stages(), self.config.num_layers + 2)
        middle: list[Tensor] = []
        if self.mix is None or self.context is None:
            state, lengths = self.encoder.finish(encoded["state"], encoded["lengths"])
        else:
            lengths = encoded["lengths"]
            mixed = self.mix([encoded[f"tap_{number}"] for number in self.mix.layers])
            state, *middle = self.context(mixed, lengths, self.training and self.config.middle_loss_weight > 0)
        logits = self.lm_head(self.dropout(state))
        loss = None
        if labels is not None:
            loss = ctc_loss(logits, lengths, labels, self.config.blank, num_items_in_batch)
            for state in middle:
                middle_loss = ctc_loss(self.lm_head(state), lengths, labels, self.config.blank, num_items_in_batch)
                loss = loss.lerp(middle_loss, float(self.config.middle_loss_weight))
        if not self.training:
            blank = torch.full_like(logits[0, 0], -1e4).index_fill(0, lengths.new_tensor([self.config.blank]), 0.0)
            logits = torch.where(frame_mask(lengths, logits.shape[1])[..., None], logits, blank)
        return IsoglossOutput(loss=loss, logits=logits, lengths=lengths)


def default_mix(num_layers: int) -> list[int]:
    """Up to three layers, evenly spaced, that end with the top one."""
    return sorted({max(1, round(num_layers * share)) for share in (1 / 3, 2 / 3, 1)})


def _from_processor(processor: IsoglossProcessor) -> dict[str, Any]:
    alphabet = processor.alphabet
    return {"vocab_size": len(alphabet), "pad_token_id": alphabet.blank, "languages": processor.languages or None}


def _trains(modules: Iterable[nn.Module]) -> bool:
    return any(parameter.requires_grad for module in modules for parameter in module.parameters())
