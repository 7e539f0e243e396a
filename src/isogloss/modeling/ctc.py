"""`IsoglossForCTC`: encoder, layer mix, context layers, CTC head and speller."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from transformers.utils import ModelOutput, can_return_tuple

from isogloss.configuration.config import IsoglossConfig
from isogloss.modeling.base import IsoglossModel, Languages, keeps_corpus_columns
from isogloss.modeling.context import ContextLayers, LayerMix
from isogloss.modeling.ctc_loss import ctc_loss
from isogloss.modeling.language import chosen_languages
from isogloss.modeling.operations import Dropout
from isogloss.modeling.speller import Speller

Tensor = torch.Tensor


@dataclass
class IsoglossOutput(ModelOutput):
    """What `IsoglossForCTC` returns.

    Attributes:
        loss: The CTC loss per label, when `labels` are given.
        logits: (batch, frames, alphabet). Outside training, padding frames are blanks, and any speller has corrected
            the target language's.
        lengths: (batch,), the frames of each item that are not padding.
        language_probabilities: (batch, languages), from the audio alone, if the model is conditioned.
        fusion_weights: (batch, frames, adapted layers, 2 sites, adapters), if asked for. They are zero on padding.
        hidden_states: If asked for, the encoder's first layer's input and then each layer's output, each of
            (batch, frames, `config.hidden_size`).
        heard_logits: If there is a speller, the logits before it. Use these to align, or with an n-gram model.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    lengths: Tensor | None = None
    language_probabilities: Tensor | None = None
    fusion_weights: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    heard_logits: Tensor | None = None


class IsoglossForCTC(IsoglossModel):
    """A speech recogniser over any supported encoder. Padding never changes its results.

    Start one with `from_encoder` or `from_adapters`. `from_pretrained` loads an isogloss model or adapter, or a stock
    CTC checkpoint with its head.
    """

    config_class = IsoglossConfig
    loads_stock = True

    def build_head(self, config: IsoglossConfig) -> None:
        width, mixed = self.encoder.width, bool(config.mix_layers)
        self.mix = LayerMix(config, width) if mixed else None
        self.context = ContextLayers(config, width) if mixed else None
        self.dropout = Dropout(config.dropout)
        self.lm_head = nn.Linear(config.context_size if mixed else self.encoder.output_width, config.vocab_size)
        self.conditioning = self.make_conditioning(config)
        self.speller = Speller(config, config.speller_layers) if config.speller_layers else None

    @keeps_corpus_columns()
    @can_return_tuple
    def forward(
        self,
        input_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        input_features: Tensor | None = None,
        labels: Tensor | None = None,
        language: Languages = None,
        language_ids: Tensor | None = None,
        output_fusion_weights: bool = False,
        prefix: dict[str, Tensor] | None = None,
        num_items_in_batch: Tensor | int | None = None,
        output_hidden_states: bool | None = None,
        use_speller: bool = True,
        **kwargs: Any,
    ) -> IsoglossOutput:
        """Logits for a batch, and the loss if there are labels.

        Args:
            input_values: (batch, samples), for encoders that read the waveform.
            attention_mask: (batch, samples or steps), 0 on padding, which is on the right.
            input_features: (batch, steps, features), for w2v-BERT and Whisper.
            labels: (batch, letters), padded with -100.
            language: The language of all items, or of each. Where it is `None`, the model predicts it.
            language_ids: (batch,), the same as the processor gives it: places in `config.languages`, or -1.
            output_fusion_weights: Return each adapter's weight at each frame.
            prefix: What `encode_prefix` gave, in place of the audio.
            num_items_in_batch: The labels in the whole accumulated batch. `Trainer` passes it.
            output_hidden_states: Return the encoder's states.
            use_speller: With `False`, `logits` are the CTC head's own, which the loss is always taken from.
        """
        config, inputs = self.config, input_features if input_values is None else input_values
        kwargs.pop("dialect_ids", None)  # The collator serves the joint model too.
        self.refuse_arguments(kwargs)
        encoded = self.encode(inputs, attention_mask, prefix, output_fusion_weights, output_hidden_states)
        state, lengths = encoded.state, encoded.lengths
        language_ids = self.language_ids_of(language, language_ids, lengths)
        middle: list[Tensor] = []
        if self.context is not None:
            state, *middle = self.context(state, lengths, self.training and config.middle_loss_weight > 0)
        logits, probabilities = self.ctc_logits(self.dropout(state), lengths, language_ids)
        loss = None
        if labels is not None:
            labels = self.own_labels(labels)
            divisor = 1 if config.ctc_loss_reduction == "sum" else num_items_in_batch
            loss = ctc_loss(logits, lengths, labels, config.blank, divisor)
            for state in middle:
                halfway, _ = self.ctc_logits(state, lengths, language_ids)
                middle_loss = ctc_loss(halfway, lengths, labels, config.blank, divisor)
                loss = loss.lerp(middle_loss, float(config.middle_loss_weight))
        output = IsoglossOutput(loss, logits, lengths, probabilities, encoded.fusion_weights, encoded.hidden_states)
        if self.speller is not None and use_speller and not self.training:
            output["logits"], output["heard_logits"] = self.corrected(logits, output, language_ids), logits
        return output

    def corrected(self, heard: Tensor, output: IsoglossOutput, language_ids: Tensor | None = None) -> Tensor:
        """The `heard` logits of an `output`, with the speller's in their place for items in the target language."""
        assert self.speller is not None
        corrected = self.speller(heard, output.lengths).to(heard.dtype)
        if output.language_probabilities is None:
            return corrected
        is_target = chosen_languages(output.language_probabilities, language_ids) == 0
        return torch.where(is_target[:, None, None], corrected, heard)
