"""The configuration of `IsoglossForCTC`."""

import math
from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any, ClassVar

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig, ProcessorMixin
from transformers.configuration_utils import SubConfigSpec

from isogloss.configuration.checkpoints import FORMAT_VERSION, check_format, checking_settings
from isogloss.configuration.families import Family, convolutions, count_frames, depth_of, family_of
from isogloss.errors import IsoglossError
from isogloss.hub import Shareable

_SIZES = (
    "vocab_size",
    "context_size",
    "context_kernel",
    "speller_size",
    "time_mask_length",
    "lora_rank",
    "adapter_size",
    "num_adapters",
)
_DERIVED = (
    "encoder_",
    "backbone_",
    "language",
    "vocab_",
    "pad_",
    "conditioning",
    "tune",
    "adapter_sources",
    "dialects",
    "dialect_counts",
    "subwords",
    "speller_layers",
    "format_",
)


@strict
class IsoglossConfig(Shareable, PreTrainedConfig):
    """An encoder cut to its first layers, a mix of their outputs, context layers and a CTC head.

    Args:
        encoder_config: The encoder's own config, with the number of layers that are kept.
        encoder_name: The Hub name of the pre-trained encoder. A local folder is not recorded.
        vocab_size: The number of logit columns.
        pad_token_id: The column of the CTC blank.
        languages: The training languages, spelled as in the corpus. The first is the target.
        language_tags: The column of each one's tag, if there are several.
        conditioning: "tag" makes the model emit the language before the text, and "bias" also adds a learned vector
            for the language to every frame's logits. "none" pools the languages.
        pool_tags: Choose the tag from the whole utterance, rather than from the frame that emits it.
        mix_layers: The layers whose outputs are mixed, counted from 1, or back from -1 for the top one. With `None`
            there is no mix and there are no context layers: the CTC head reads the encoder's output, as in a stock
            checkpoint.
        standardize_layers: Bring each of them to one scale before they are mixed.
        mix_by_channel: Give each channel its own weights in the mix.
        context_layers: The number of convolution blocks after the mix.
        context_size: Their width.
        context_kernel: Their kernel, in steps of two frames.
        middle_loss_weight: The share of the training loss that is taken halfway through the context layers.
        speller_layers: The blocks of the speller, which corrects the CTC head's letters. `IsoglossTrainer` sets it.
        speller_size: Their width.
        dropout: Dropout inside the adapters and the context layers, and before the CTC head.
        mix_dropout: Dropout on the mix.
        channel_mask_prob: The share of the mix's channels that is silenced for a whole training utterance.
        time_mask_prob: The share of frames that is masked in training.
        time_mask_length: The frames in one mask.
        layerdrop: The chance that a step skips an encoder layer, for each one that trains.
        ctc_loss_reduction: "mean" divides the loss by the number of labels, and "sum" does not.
        tune: What trains beside the head: nothing ("head"), "adapters", LoRA matrices ("lora") or the layers ("full").
        tuned_layers: How many layers, from the top, that reaches. `None` means all of them.
        lora_rank: The rank of the LoRA matrices.
        adapter_layers: How many layers, from the top, have adapters. They keep them whatever trains later.
        adapter_size: The width of an adapter's bottleneck.
        num_adapters: The adapters in each of those layers. Several are fused.
        adapter_sources: The language that each of them was first trained on.
        share_adapter_sites: Use the same weights after attention and after the feed-forward block.
        fusion: How adapters are weighed: by a linear "policy", or by "attention" as in AdapterFusion.
        freeze_adapters: Train the fusion alone.
        backbone_name: The Hub name of a checkpoint that holds the encoder's weights exactly as they are here.
        backbone_digest: A hash of a sample of those weights, which is all that the first release saved.
        backbone_checksum: A hash of all their values.
        backbone_tuned: Whether they have changed since they came from a stock checkpoint.
        backbone_saved: Whether they are in the saved folder. An adapter leaves them out.
        piece_seconds: The longest piece that a long recording is cut into. `IsoglossTrainer` sets it.
        format_version: The version of the saved folder's layout.
    """

    model_type = "isogloss"
    sub_configs_defaults: ClassVar = {"encoder_config": SubConfigSpec(AutoConfig, model_type="wav2vec2-bert")}
    keys_to_ignore_at_inference: ClassVar = [
        "lengths",
        "language_probabilities",
        "fusion_weights",
        "hidden_states",
        "heard_logits",
    ]
    mixed_depths: ClassVar[tuple[float, ...]] = (1 / 3, 2 / 3, 1)

    encoder_config: PreTrainedConfig | dict | None = None  # Checking the other order prints the config, slowly.
    encoder_name: str | None = None
    vocab_size: int = 32
    pad_token_id: int | None = 0
    languages: list[str] | None = None
    language_tags: list[int] | None = None
    conditioning: str = "none"
    pool_tags: bool = True
    mix_layers: list[int] | None = None
    standardize_layers: bool = True
    mix_by_channel: bool = True
    context_layers: int = 10
    context_size: int = 192
    context_kernel: int = 5
    middle_loss_weight: float | int = 0.3
    speller_layers: int = 0
    speller_size: int = 96
    dropout: float | int = 0.2
    mix_dropout: float | int = 0.2
    channel_mask_prob: float | int = 0.15
    time_mask_prob: float | int = 0.33
    time_mask_length: int = 4
    layerdrop: float | int = 0
    ctc_loss_reduction: str = "mean"
    tune: str = "head"
    tuned_layers: int | None = None
    lora_rank: int = 16
    adapter_layers: int = 0
    adapter_size: int = 64
    num_adapters: int = 1
    adapter_sources: list[str] | None = None
    share_adapter_sites: bool = True
    fusion: str = "policy"
    freeze_adapters: bool = False
    backbone_name: str | None = None
    backbone_digest: str | None = None
    backbone_checksum: str | None = None
    backbone_tuned: bool = False
    backbone_saved: bool = True
    piece_seconds: float | int = 20
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: object) -> None:
        super().__post_init__(**kwargs)
        self.encoder._name_or_path = ""  # It would be saved, and it may be a path on the user's computer.
        self.set_tuning(self.tune, self.tuned_layers)
        self.check()

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        check_format(config_dict)
        with checking_settings("The model's config"):
            return super().from_dict(config_dict, **kwargs)

    def check(self) -> None:
        """Refuse settings that make no model. Layers of the mix that count back from the top get their numbers."""
        self.check_conditioning(self.conditioning, self.language_tags)
        self._check_adapters()
        check_choice("ctc_loss_reduction", self.ctc_loss_reduction, ("mean", "sum"))
        self.check_shares("middle_loss_weight", "dropout", "mix_dropout", "layerdrop")
        self.check_shares("channel_mask_prob", "time_mask_prob")
        for name in _SIZES:
            if getattr(self, name) < 1:
                raise IsoglossError(f"{name} must be at least 1, not {getattr(self, name)}.")
        if not 0 <= self.blank < self.vocab_size:
            raise IsoglossError(f"pad_token_id must be a column from 0 to {self.vocab_size - 1}, not {self.blank}.")
        if self.output_attentions:
            raise IsoglossError("The model cannot honour output_attentions. It gives no attention maps.")
        mix = self.mix_layers
        if mix and min(mix) < 0:
            numbers = (number + self.num_layers + 1 if number < 0 else number for number in mix)
            mix = self.mix_layers = [number for number in numbers if number > 0]
        if mix is not None and not (self.num_layers in mix and set(mix) <= set(self.layer_numbers)):
            raise IsoglossError(f"mix_layers must be from 1 to {self.num_layers} and include the last, not {mix}.")
        if self.context_kernel % 2 == 0:
            raise IsoglossError(f"context_kernel must be odd, not {self.context_kernel}.")

    @classmethod
    def default_mix(cls, num_layers: int) -> list[int]:
        """Up to three layers, evenly spaced, that end with the top one."""
        return sorted({max(1, round(num_layers * share)) for share in cls.mixed_depths})

    @classmethod
    def setting_names(cls) -> list[str]:
        """The fields that isogloss adds to Transformers' own."""
        stock = {field.name for field in fields(PreTrainedConfig)}
        return [field.name for field in fields(cls) if field.name not in stock]

    @classmethod
    def chosen_settings(cls) -> list[str]:
        """Those that a recipe may set. The others come from the encoder, the corpus or an option of `train`."""
        return [name for name in cls.setting_names() if not name.startswith(_DERIVED)]

    def settings(self) -> dict[str, Any]:
        """The values of those fields."""
        return {name: getattr(self, name) for name in self.setting_names()}

    @classmethod
    def check_settings(cls, names: Iterable[str]) -> None:
        """Refuse a name that is not a setting. Transformers would store it and do nothing."""
        if unknown := sorted(set(names).difference(cls.setting_names())):
            raise IsoglossError(f"{unknown[0]} is not a setting. See the fields of {cls.__name__}.")

    @classmethod
    def settings_for(cls, processor: ProcessorMixin) -> dict[str, Any]:
        """What an `IsoglossProcessor` settles. Several languages turn the language bias on."""
        alphabet = processor.alphabet
        tags = [language.tag for language in alphabet.languages]
        return {
            "vocab_size": len(alphabet),
            "pad_token_id": alphabet.blank,
            "languages": processor.languages or None,
            "language_tags": tags or None,
            "conditioning": "bias" if tags else "none",
        }

    @staticmethod
    def check_conditioning(conditioning: str, tags: list[int] | None) -> None:
        """Refuse conditioning without the languages for it."""
        check_choice("conditioning", conditioning, ("none", "tag", "bias"))
        if conditioning != "none" and not tags:
            raise IsoglossError(
                f"Conditioning by {conditioning} needs rows in two or more languages. Give the corpus a language "
                "column, or name each file's language as CODE=PATH. For one language, choose the conditioning none."
            )

    def check_shares(self, *names: str) -> None:
        """Refuse settings that are not from 0 to 1."""
        for name in names:
            if not 0 <= getattr(self, name) <= 1:
                raise IsoglossError(f"{name} must be from 0 to 1, not {getattr(self, name)}.")

    def _check_adapters(self) -> None:
        check_choice("fusion", self.fusion, ("policy", "attention"))
        if not 0 <= self.adapter_layers <= self.num_layers:
            raise IsoglossError(f"adapter_layers must be from 0 to {self.num_layers}, not {self.adapter_layers}.")
        if not self.adapter_layers and (
            self.num_adapters > 1 or self.fusion != "policy" or not self.share_adapter_sites
        ):
            raise IsoglossError('These settings are for adapters, and the model has none. Add tune="adapters".')
        if self.freeze_adapters and self.num_adapters == 1:
            raise IsoglossError("freeze_adapters leaves the fusion to train, so it needs two or more adapters.")

    def set_tuning(self, tune: str, tuned_layers: int | None) -> None:
        """Set `tune` and `tuned_layers`, and for a first "adapters" also `adapter_layers`. Bad ones change nothing."""
        check_choice("tune", tune, ("head", "adapters", "lora", "full"))
        if tuned_layers is not None and tuned_layers not in self.layer_numbers:
            raise IsoglossError(f"tuned_layers must be from 1 to {self.num_layers}, not {tuned_layers}.")
        if tune == "adapters":
            if self.adapter_layers and tuned_layers not in (None, self.adapter_layers):
                raise IsoglossError(f"The adapters are in the top {self.adapter_layers} layers, not {tuned_layers}.")
            self.adapter_layers = self.adapter_layers or tuned_layers or self.num_layers
        self.tune, self.tuned_layers = tune, tuned_layers

    @property
    def tunes_backbone(self) -> bool:
        """Whether `tune` reaches what the encoder itself computes."""
        return self.tune in ("lora", "full")

    @property
    def hidden_size(self) -> int:
        """The width of the encoder's hidden states."""
        return self.encoder.hidden_size

    @property
    def adapted_layers(self) -> range:
        """The layers that have adapters, counted from 1."""
        return self.layer_numbers[self.num_layers - self.adapter_layers :]

    @property
    def adapter_names(self) -> list[str]:
        """What to call each of a layer's adapters."""
        return self.adapter_sources or [f"adapter {number}" for number in range(1, self.num_adapters + 1)]

    @property
    def blank(self) -> int:
        """The column of the CTC blank."""
        return self.pad_token_id or 0

    @property
    def encoder(self) -> PreTrainedConfig:
        """`encoder_config`, which is always a config once this one is built."""
        return self.encoder_config

    @property
    def family(self) -> Family:
        """The encoder's family."""
        return family_of(self.encoder)

    @property
    def num_layers(self) -> int:
        """The number of encoder layers that are kept."""
        return depth_of(self.encoder)

    @property
    def layer_numbers(self) -> range:
        """The kept layers, counted from 1."""
        return range(1, self.num_layers + 1)

    @property
    def inputs_to_logits_ratio(self) -> int:
        """Samples of audio in one frame of logits."""
        return math.prod(stride for _, stride, _ in convolutions(self.encoder))

    def frames(self, samples: int) -> int:
        """The number of frames of logits for a clip of `samples` samples."""
        return count_frames(self.encoder, samples)

    def label_frames(self, samples: int) -> int:
        """How many of those frames are left for the text, after any tags."""
        return max(0, self.frames(samples) - bool(self.language_tags))

    @property
    def identified_dialects(self) -> list[str]:
        """The dialects that the model tells apart."""
        return []


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse a setting's value that is not among its `choices`."""
    if value not in choices:
        raise IsoglossError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
