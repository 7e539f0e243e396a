"""What the model classes share: the encoder with its adapters, the cached prefix, and language conditioning."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel
from transformers import initialization as init

from isogloss.configuration.config import IsoglossConfig
from isogloss.errors import IsoglossError
from isogloss.hub import Shareable, auto_reference
from isogloss.modeling import backbone, fast, starting, storage
from isogloss.modeling.adapters import attach, attached, new_adapters, recording_weights
from isogloss.modeling.context import BranchOutput, ContextLayers, LayerMix
from isogloss.modeling.encoder import CONVOLUTIONS, EMBEDDING, INPUT, encoder_class
from isogloss.modeling.language import PREDICT, LanguageConditioning
from isogloss.modeling.loading import Name
from isogloss.modeling.operations import Dropout, certain_blank, frame_mask, grow, mask_time, standardize
from isogloss.modeling.speller import Speller
from isogloss.modeling.tuning import add_lora, merge_lora, trained_modules
from isogloss.processing.alphabet import UNSPELLED
from isogloss.processing.columns import CORPUS_COLUMNS, find_label
from isogloss.processing.history import History
from isogloss.processing.processor import IsoglossProcessor

Tensor = torch.Tensor
Tensors = dict[str, Tensor]
Languages = str | Sequence[str | None] | None

# Encoder layers were pre-trained with masks of their own kind, so they get fewer of ours than the head does.
# Without any, whatever trains in the encoder learns the corpus by heart.
_ENCODER_MASK_SHARE = 0.25
_LENGTH_COLUMNS = ("length", "input_length", "duration")  # what `Trainer` may be told to group by


def keeps_corpus_columns[Function: Callable[..., Any]](*more: str) -> Callable[[Function], Function]:
    """Add the corpus's columns to `forward`'s signature: `Trainer` drops all others before the collator sees them."""

    def decorate(forward: Function) -> Function:
        signature = inspect.signature(forward)
        *named, rest = signature.parameters.values()
        lacking = [name for name in (*CORPUS_COLUMNS, *_LENGTH_COLUMNS, *more) if name not in signature.parameters]
        columns = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in lacking]
        forward.__signature__ = signature.replace(parameters=[*named, *columns, rest])  # type: ignore[attr-defined]
        return forward

    return decorate


class Encoded(NamedTuple):
    """What `IsoglossModel.encode` gives.

    Attributes:
        state: (batch, frames, width): the mix, or without one the encoder's output.
        lengths: (batch,), its frames that are not padding.
        sources: The states that it was mixed from, or itself alone.
        fusion_weights, hidden_states: As in the model's output.
    """

    state: Tensor
    lengths: Tensor
    sources: list[Tensor]
    fusion_weights: Tensor | None
    hidden_states: tuple[Tensor, ...] | None


class IsoglossModel(Shareable, PreTrainedModel):
    """The base of isogloss's models. A subclass adds `build_head` and `forward`.

    Attributes:
        history: The speech that it has been trained on, and its learning curve.
        added_symbols: How many of the head's last rows `adapt_to` has added since the model was loaded.
        backbone_folder: A local folder that holds the encoder's weights. It matters if they have no name on the Hub.
    """

    base_model_prefix = "encoder"
    input_modalities = "audio"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    _supports_sdpa = True
    loads_stock = False

    history = History()
    added_symbols = 0
    backbone_folder: Path | None = None

    config: IsoglossConfig
    mix: LayerMix | None
    context: ContextLayers | None
    lm_head: nn.Linear
    conditioning: LanguageConditioning | None
    speller: Speller | None

    def __init__(self, config: IsoglossConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.main_input_name = config.family.input_name
        self.encoder = encoder_class(config.encoder)(config.encoder, encoder)
        self.speller = None
        self.build_head(config)
        if hasattr(self, "lm_head"):
            classes = {"AutoConfig": type(config), "AutoModelForCTC": type(self)}
            config.auto_map = {auto: auto_reference(own) for auto, own in classes.items()}
        self.post_init()
        fast.speed_up(self.encoder.model, self.encoder.layers)
        attach(self.encoder.layers, new_adapters(config), config)
        if config.tune == "lora":
            add_lora(self.encoder, config)
        self.freeze()

    def build_head(self, config: IsoglossConfig) -> None:
        """Give the model new modules for everything after the encoder."""
        raise NotImplementedError

    def reads(self, key: str) -> bool:
        """Whether this class needs the saved weight `key`."""
        return self.speller is not None or not key.startswith("speller.")

    # Starting

    @classmethod
    def from_encoder(
        cls, encoder: Name, processor: IsoglossProcessor, num_layers: int | None = None, **settings: Any
    ) -> Self:
        """A new model over the first `num_layers` layers of a pre-trained encoder.

        Args:
            encoder: A Hub name or a folder.
            processor: Gives the alphabet and the languages.
            num_layers: By default, the part of the encoder that serves a new language best. With adapters, the one
                depth at which everybody's adapters for this encoder fuse.
            settings: Any other field of the config.
        """
        return starting.from_encoder(cls, encoder, processor, num_layers, settings)

    @classmethod
    def from_adapters(
        cls,
        sources: Sequence[Name],
        processor: IsoglossProcessor,
        context_from: Name | bool = True,
        **settings: Any,
    ) -> Self:
        """A model for a new language that fuses the adapters of `sources`, over their backbone.

        Args:
            sources: Folders or Hub names of trained adapters. With none, `context_from` alone gives the start.
            processor: Gives the new alphabet and languages.
            context_from: The model that the layer mix and context layers start from: by default the first source.
                With `False` they start afresh.
            settings: Any other field of the config. `num_adapters=1` averages the sources' weights into one adapter.
        """
        return starting.from_adapters(cls, sources, processor, context_from, settings)

    # Loading and saving

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Name, **kwargs: Any) -> Any:
        """Load an isogloss model or adapter, or a stock CTC checkpoint. A missing weight is an error.

        Beside Transformers' keywords for loading, it takes the config's fields, and a stock CTC model's settings for
        dropout, masks and the loss. `backbone` gives another place for an adapter's encoder. `target_lang` chooses the
        language of a checkpoint that has a head for each, as MMS does.
        """
        wants_report = kwargs.pop("output_loading_info", False)
        model, report = storage.load(cls, super().from_pretrained, pretrained_model_name_or_path, kwargs)
        return (model, report) if wants_report else model

    def swap_adapter(self, name: Name, **hub_options: Any) -> IsoglossProcessor:
        """Take on another language: the adapters, head and alphabet of a folder or Hub name with this backbone.

        Returns the processor that goes with them. If anything fails, the model stays as it was.
        """
        return storage.swap_adapter(self, name, **hub_options)

    def _save_in(self, folder: Path, *args: Any, with_backbone: bool = False, **kwargs: Any) -> Any:
        """A model with adapters leaves out a backbone that was never tuned, unless `with_backbone`."""
        storage.prepare_saving(self, folder, with_backbone)
        if not self.config.backbone_saved:
            state = kwargs.get("state_dict") or self.state_dict()
            kwargs["state_dict"] = {key: value for key, value in state.items() if not backbone.is_backbone(key)}
        return super()._save_in(folder, *args, **kwargs)

    # The alphabet

    @torch.no_grad()
    def adapt_to(self, processor: IsoglossProcessor, conditioning: str | None = None) -> None:
        """Take on the alphabet and languages of `processor.extended(...)`. Trained letters and biases are kept.

        `conditioning` is by default the model's own if it has one, and otherwise as for a new model.
        """
        config = self.config
        new_rows = len(processor.alphabet) - config.vocab_size
        if new_rows < 0 or processor.alphabet.blank != config.blank:
            raise IsoglossError("The processor's alphabet does not extend the model's. Use its processor.extended().")
        settings = config.settings_for(processor)
        keeps_own = config.conditioning != "none" and settings["language_tags"]
        settings["conditioning"] = conditioning or (config.conditioning if keeps_own else settings["conditioning"])
        config.check_conditioning(settings["conditioning"], settings["language_tags"])
        old = None if self.conditioning is None else self.conditioning.bias()
        padded = () if old is None else nn.functional.pad(old, (0, new_rows))
        biases = dict(zip(map(str.casefold, config.languages or ()), padded, strict=False))
        grow(self.lm_head, new_rows)
        self.added_symbols += new_rows
        if new_rows:
            self.set_speller(None)  # It would never write the new letters.
        config.update(settings)
        self.conditioning = self.make_conditioning(config)
        rows = None if self.conditioning is None else self.conditioning.to(self.lm_head.weight).weight
        # Without a bias of its own, the first language's goes into the head.
        for name, row in zip(config.languages or (), [self.lm_head.bias] if rows is None else rows, strict=False):
            row += biases.get(name.casefold(), 0.0)

    def set_speller(self, speller: Speller | None) -> None:
        """Take on a trained speller, or go without one."""
        self.speller = speller and speller.train(self.training).requires_grad_(False)
        self.config.speller_layers = len(speller.blocks) if speller else 0

    def resize_token_embeddings(self, *_: Any, **__: Any) -> None:
        raise IsoglossError("The model has no token embeddings. Call model.adapt_to(processor.extended(corpus)).")

    def get_input_embeddings(self) -> None:
        """There are none. peft asks when it saves, and Transformers' own answer is an error."""

    def learn_from(self, labels: Sequence[Sequence[int]], dialects: Sequence[int], space: int | None) -> None:
        """Take what the model needs from the whole training set, given each row's labels and dialect id."""

    def make_conditioning(self, config: IsoglossConfig) -> LanguageConditioning | None:
        """The module that `config.conditioning` asks for."""
        return None if config.conditioning == "none" else LanguageConditioning(config)

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, LayerMix | LanguageConditioning):
            for parameter in module.parameters(recurse=False):
                init.zeros_(parameter)
        elif isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d):
            # Torch's own scale. Transformers' fixed 0.02 starves the narrow convolutions.
            bound = module.weight[0].numel() ** -0.5 * (0.1 if isinstance(module, BranchOutput) else 1)
            for parameter in module.parameters(recurse=False):
                init.uniform_(parameter, -bound, bound)
            if module is getattr(self, "lm_head", None):
                # Most frames are blanks. A network that must learn this first does so by ignoring the audio.
                bias = torch.zeros_like(module.bias)
                bias[self.config.blank] = math.log(self.config.vocab_size) + 2
                init.copy_(module.bias, bias)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=module.embedding_dim**-0.5)
        else:
            super()._init_weights(module)

    # Choosing what trains

    def set_tuning(self, tune: str, tuned_layers: int | None = None) -> None:
        """Choose what trains, as `IsoglossConfig.tune` does.

        LoRA matrices so far are merged into their layers. Adapters stay, and "adapters" adds some if there are none.
        """
        config, had_lora, tuned_backbone = self.config, self.config.tune == "lora", self.config.tunes_backbone
        config.set_tuning(tune, tuned_layers)
        if had_lora:
            merge_lora(self.encoder)
        if tuned_backbone:
            backbone.note_changes(self)
        if not attached(self.encoder.layers):
            attach(self.encoder.layers, new_adapters(config), config)
        if tune == "lora":
            add_lora(self.encoder, config)
        self.freeze()
        self.train(self.training)

    def set_noise(self, strength: float) -> None:
        """Use this share of the configured dropout and masks after the encoder."""
        for child in self.children():
            for module in () if child is self.encoder else child.modules():
                if isinstance(module, Dropout | LayerMix | ContextLayers):
                    module.strength = strength

    def freeze(self) -> None:
        """Of the encoder's weights, let those that the config trains have gradients, and no others."""
        self.encoder.requires_grad_(False)
        if self.speller is not None:  # The model's loss does not reach it.
            self.speller.requires_grad_(False)
        for module in trained_modules(self.encoder, self.config):
            module.requires_grad_(True)

    def freeze_feature_encoder(self) -> None:
        """Keep the convolutions from training, as every choice of `tune` does already."""
        for module in self.encoder.convolution_modules():
            module.requires_grad_(False)

    def freeze_base_model(self) -> None:
        """Train only what follows the encoder, as `set_tuning("head")` does."""
        self.set_tuning("head")

    # Running

    def encode_prefix(self, inputs: Tensor, attention_mask: Tensor | None = None, last: int | None = None) -> Tensors:
        """Run the frozen stages, or those up to `last`. `forward` takes the frozen ones' result as `prefix`.

        Returns:
            `lengths` (batch,); `tap_N` (batch, frames, width), the output of each mixed layer N so far, as the mix
            reads it; and `state` (batch, frames, width) unless nothing later reads it.
        """
        last = self.encoder.last_frozen_stage() if last is None else last
        return self.run_stages(self._at_input(inputs, attention_mask), INPUT, last)

    def _at_input(self, inputs: Tensor | None, attention_mask: Tensor | None) -> Tensors:
        if inputs is None:
            raise IsoglossError(f"The model needs {self.main_input_name}. Make its inputs with the processor.")
        if attention_mask is None:
            attention_mask = torch.ones(inputs.shape[:2], dtype=torch.long, device=inputs.device)
        return {"state": inputs.to(self.dtype), "lengths": attention_mask.sum(-1).long()}

    def run_stages(
        self, progress: Tensors, done: int, last: int, masked: bool = False, hidden_states: list[Tensor] | None = None
    ) -> Tensors:
        """Take a result like `encode_prefix`'s on from the end of stage `done` to the end of stage `last`.

        `masked` silences some frames before the first layer that runs. `hidden_states` gains each stage's output, from
        the embedding's on.
        """
        if done == last:
            return progress
        progress, config = dict(progress), self.config
        state, lengths = progress.pop("state"), progress["lengths"]
        if done < CONVOLUTIONS:
            state, lengths = self.encoder.convolve(state, lengths)
        if done < EMBEDDING <= last:
            state = self.encoder.embed(state, lengths)
            if hidden_states is not None:
                hidden_states.append(state)
        if masked:
            state = mask_time(state, config.time_mask_prob * _ENCODER_MASK_SHARE, config.time_mask_length)
        numbers = range(max(done, EMBEDDING) + 1, last + 1)
        outputs = self.encoder.run_layers(state, lengths, numbers, config.layerdrop)
        for number, state in zip(numbers, outputs, strict=True):
            if hidden_states is not None:
                hidden_states.append(state)
            if number in (config.mix_layers or ()):
                progress[f"tap_{number}"] = standardize(state) if config.standardize_layers else state
        if last < config.num_layers or self.mix is None:
            progress["state"] = state
        return progress | {"lengths": lengths}

    def encode(
        self,
        inputs: Tensor | None,
        attention_mask: Tensor | None,
        prefix: Tensors | None = None,
        with_fusion_weights: bool = False,
        with_hidden_states: bool | None = None,
    ) -> Encoded:
        """The start of `forward`: from the audio, or from its `prefix`, to what the head reads."""
        config, frozen = self.config, self.encoder.last_frozen_stage()
        if with_hidden_states and prefix is not None:
            raise IsoglossError("A prefix does not hold the hidden states. Give the model the audio instead.")
        if with_hidden_states is None:
            with_hidden_states = config.output_hidden_states and prefix is None
        states: list[Tensor] | None = [] if with_hidden_states else None
        with recording_weights(self.encoder.layers, with_fusion_weights) as recorded:
            if prefix is None:
                prefix = self.run_stages(self._at_input(inputs, attention_mask), INPUT, frozen, hidden_states=states)
            encoded = self.run_stages(prefix, frozen, config.num_layers, self.training, states)
        lengths = encoded["lengths"]
        weights = _fusion_weights(recorded, lengths) if with_fusion_weights else None
        if self.mix is None:
            state, lengths = self.encoder.finish(encoded["state"], lengths)
            sources = [state]
        else:
            sources = [encoded[f"tap_{number}"] for number in self.mix.layers]
            state = self.mix(sources)
        return Encoded(state, lengths, sources, weights, tuple(states) if states else None)

    @staticmethod
    def refuse_arguments(others: Mapping[str, Any]) -> None:
        """Refuse the arguments of `forward` that it does not name, unless they ask for nothing."""
        asked = [name for name, value in others.items() if value is not None and value is not False]
        if asked:
            raise IsoglossError(f"The model cannot honour {', '.join(asked)}. Make its inputs with the processor.")

    def language_ids_of(self, language: Languages, ids: Tensor | None, lengths: Tensor) -> Tensor | None:
        """The ids of `forward`'s `language` if that is given, and otherwise its `language_ids`."""
        if language is None:
            return ids
        names = [language] * len(lengths) if isinstance(language, str) else language
        if len(names) != len(lengths):
            raise IsoglossError(f"There are {len(lengths)} recordings but {len(names)} languages. Give one for each.")
        return lengths.new_tensor([PREDICT if name is None else self.find_language(name) for name in names])

    def find_language(self, language: str) -> int:
        """The id of a language. One that the model cannot be held to is refused."""
        known = self.config.languages or []
        if len(known) > 1 and self.conditioning is None:
            reason = f"was trained on {', '.join(known)} pooled, without conditioning"
        elif not known:
            reason = "records no language"
        else:
            return find_label(language, known)
        raise IsoglossError(f"The model {reason}, so it cannot be held to {language}. Leave the language out.")

    def ctc_logits(self, state: Tensor, lengths: Tensor, language_ids: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The CTC logits of a state, and each language's probability. Outside training, padding is blank."""
        logits, probabilities = self.lm_head(state), None
        if self.conditioning is not None:
            logits, probabilities = self.conditioning(logits, lengths, language_ids)
        if not self.training:
            blank = certain_blank(logits, self.config.blank)
            logits = torch.where(frame_mask(lengths, logits.shape[1])[..., None], logits, blank)
        return logits, probabilities

    def own_labels(self, labels: Tensor) -> Tensor:
        """`labels` without their language tags, if the model does not emit them. Negative ones are padding."""
        if self.training and (labels == UNSPELLED).any():
            raise IsoglossError(
                "A training text has letters that the alphabet lacks. Build the processor from that corpus, or use "
                "processor.extended(corpus) and model.adapt_to(processor)."
            )
        if self.conditioning is not None or not self.config.language_tags:
            return labels
        return labels.masked_fill(torch.isin(labels, labels.new_tensor(self.config.language_tags)), -100)


def _fusion_weights(recorded: list[Tensor], lengths: Tensor) -> Tensor:
    if not recorded:
        raise IsoglossError("There are no fusion weights, since no adapter ran. Train with --fuse to get them.")
    weights = torch.stack(recorded, 2).float()
    if len(weights) < len(lengths):  # The clips went through the layers end to end.
        weights = pad_sequence(weights[0].split(lengths.tolist()), batch_first=True)
    return weights * frame_mask(lengths, weights.shape[1])[:, :, None, None, None]
