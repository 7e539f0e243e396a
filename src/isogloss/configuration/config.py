"""The configuration of `IsoglossForCTC`."""

import math
from typing import ClassVar

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from isogloss.configuration.families import Family, convolutions, count_frames, depth_of, family_of
from isogloss.errors import IsoglossError
from isogloss.hub import Shareable

FORMAT_VERSION = 1
TUNINGS = ("head", "lora", "full")


@strict
class IsoglossConfig(Shareable, PreTrainedConfig):
    """An encoder cut to its first layers, a mix of their outputs, context layers and a CTC head.

    Args:
        encoder_config: The encoder's own config, with the number of layers that are kept.
        encoder_name: The Hub name of the pre-trained encoder. A local folder is not recorded.
        vocab_size: The number of logit columns.
        pad_token_id: The column of the CTC blank.
        languages: The training languages, spelled as in the corpus.
        mix_layers: The layers whose outputs are mixed, counted from 1. With `None` there is no mix and there are no
            context layers: the CTC head reads the encoder's output, as in a stock checkpoint.
        context_layers: The number of convolution blocks after the mix.
        context_size: Their width.
        context_kernel: Their kernel, in steps of two frames.
        middle_loss_weight: The share of the training loss that is taken halfway through the context layers.
        dropout: Dropout inside the context layers and before the CTC head.
        mix_dropout: Dropout on the mix.
        channel_mask_prob: The share of the mix's channels that is silenced for a whole training utterance.
        time_mask_prob: The share of frames that is masked in training.
        time_mask_length: The frames in one mask.
        tune: What trains beside the head: nothing ("head"), LoRA matrices ("lora") or the layers themselves ("full").
        tuned_layers: How many layers, from the top, "lora" and "full" reach. `None` means all of them.
        lora_rank: The rank of the LoRA matrices.
        piece_seconds: The longest piece that a long recording is cut into. `IsoglossTrainer` sets it.
        format_version: The version of the saved folder's layout.
    """

    model_type = "isogloss"
    sub_configs_defaults: ClassVar = {"encoder_config": SubConfigSpec(AutoConfig, model_type="wav2vec2-bert")}
    keys_to_ignore_at_inference: ClassVar = ["lengths"]

    encoder_config: dict | PreTrainedConfig | None = None
    encoder_name: str | None = None
    vocab_size: int = 32
    pad_token_id: int | None = 0
    languages: list[str] | None = None
    mix_layers: list[int] | None = None
    context_layers: int = 10
    context_size: int = 192
    context_kernel: int = 5
    middle_loss_weight: float | int = 0.3
    dropout: float | int = 0.2
    mix_dropout: float | int = 0.2
    channel_mask_prob: float | int = 0.15
    time_mask_prob: float | int = 0.33
    time_mask_length: int = 4
    tune: str = "head"
    tuned_layers: int | None = None
    lora_rank: int = 16
    piece_seconds: float | int = 20
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: object) -> None:
        if self.format_version > FORMAT_VERSION:
            raise IsoglossError(
                f"This model was saved in format {self.format_version}, and this isogloss reads formats up to "
                f"{FORMAT_VERSION}. Upgrade isogloss."
            )
        super().__post_init__(**kwargs)
        self.encoder._name_or_path = ""  # It would be saved, and it may be a path on the user's computer.
        self.check_tuning(self.tune, self.tuned_layers)
        mix = self.mix_layers
        if mix is not None and not (self.num_layers in mix and set(mix) <= set(self.layer_numbers)):
            raise IsoglossError(f"mix_layers must be from 1 to {self.num_layers} and include the last, not {mix}.")
        if self.context_kernel % 2 == 0:
            raise IsoglossError(f"context_kernel must be odd, not {self.context_kernel}.")

    def check_tuning(self, tune: str, tuned_layers: int | None) -> None:
        """Refuse values of `tune` and `tuned_layers` that this model cannot have."""
        if tune not in TUNINGS:
            raise IsoglossError(f"tune must be one of {', '.join(TUNINGS)}, not {tune!r}.")
        if tuned_layers is not None and tuned_layers not in self.layer_numbers:
            raise IsoglossError(f"tuned_layers must be from 1 to {self.num_layers}, not {tuned_layers}.")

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
