"""What an encoder's config says of it, in one class for each family. `modeling.encoder` runs the families."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from isogloss.errors import IsoglossError

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

DEFAULT_ENCODER = "facebook/w2v-bert-2.0"

_SAMPLES, _FRAMES = 16000, 50  # in a second


class Window(NamedTuple):
    """A step that shortens the audio. `padding` is the total of both ends."""

    kernel: int
    stride: int
    padding: int = 0


class Family:
    """What isogloss needs to know about one Transformers model type. Each method takes the encoder's config.

    Attributes:
        inputs: What the encoder reads.
        input_name: The argument of `forward` that takes it.
        lora_targets: The linear layers that LoRA adapts.
        adapter_sites: The two sub-layers whose outputs adapters change.
        depth_key: The config field that holds the number of layers.
        useful_depth: The share of the layers, from the bottom, that serves a new language. Higher layers specialise
            in the pre-training task.
        adapter_depth: The share that is kept under adapters. Changing it would stop published adapters from fusing.
    """

    inputs: Literal["waveform", "filterbank", "log-mel"]
    input_name = "input_features"
    lora_targets: tuple[str, ...] = ("q_proj", "v_proj")
    adapter_sites = ("attention", "feed_forward")
    depth_key = "num_hidden_layers"
    useful_depth = 2 / 3
    adapter_depth = 2 / 3

    def useful_layers(self, depth: int, adapted: bool = False) -> int:
        """How many of `depth` layers are worth keeping, or are kept under adapters."""
        return max(1, round(depth * (self.adapter_depth if adapted else self.useful_depth)))

    def front_windows(self, config: PreTrainedConfig) -> list[Window]:
        """The steps from samples to frames."""
        raise NotImplementedError

    def closing_windows(self, config: PreTrainedConfig) -> list[Window]:
        """The steps after the last layer, which some stock checkpoints have."""
        if not getattr(config, "add_adapter", False):
            return []
        return [Window(config.adapter_kernel_size, config.adapter_stride, 2)] * config.num_adapter_layers

    def front_operations(self, config: PreTrainedConfig) -> float:
        """The floating-point operations before the first layer, for a second of audio."""
        return 2 * _FRAMES * 3 * config.hidden_size**2

    def layer_operations(self, config: PreTrainedConfig) -> float:
        """Those of one layer's matrices, for a second of audio."""
        return 2 * _FRAMES * self.layer_weights(config)

    def layer_weights(self, config: PreTrainedConfig) -> int:
        """The weights in one layer's matrices."""
        return 4 * config.hidden_size**2 + 2 * config.hidden_size * config.intermediate_size

    def learns_from_int8(self, config: PreTrainedConfig) -> bool:
        """Whether a head over such an encoder has scored as well from an int8 cache as from an exact one."""
        return False


class Wav2Vec2Family(Family):
    """wav2vec2, with XLS-R and MMS; HuBERT; and data2vec-audio."""

    inputs = "waveform"
    input_name = "input_values"

    def front_windows(self, config: PreTrainedConfig) -> list[Window]:
        return list(map(Window, config.conv_kernel, config.conv_stride, strict=True))

    def front_operations(self, config: PreTrainedConfig) -> float:
        total, steps, channels = 0.0, float(_SAMPLES), 1
        for width, window in zip(config.conv_dim, self.front_windows(config), strict=True):
            steps /= window.stride
            total += 2 * steps * window.kernel * channels * width
            channels = width
        return 2 * total  # Their norms and activations run over long sequences, and cost as much again.


class WavLMFamily(Wav2Vec2Family):
    """Its attention reads its projections' weights directly, so LoRA on them would get no gradient."""

    lora_targets = ("intermediate_dense",)


class ConformerLayers(Family):
    """What the two families with a convolution and a second feed-forward block in each layer share."""

    lora_targets = ("linear_q", "linear_v")
    adapter_sites = ("self_attn", "ffn2")

    def layer_weights(self, config: PreTrainedConfig) -> int:
        return 7 * config.hidden_size**2 + 4 * config.hidden_size * config.intermediate_size


class Wav2Vec2ConformerFamily(ConformerLayers, Wav2Vec2Family):
    """Conformer layers over wav2vec2's convolutions."""


class W2vBertFamily(ConformerLayers):
    """Its layers cost twice what a Transformer's do, so fewer are kept under adapters."""

    inputs = "filterbank"
    adapter_depth = 1 / 2

    def front_windows(self, config: PreTrainedConfig) -> list[Window]:
        return [Window(400, 160), Window(2, 2)]

    def closing_windows(self, config: PreTrainedConfig) -> list[Window]:
        return [window._replace(padding=2 * (window.stride // 2)) for window in super().closing_windows(config)]

    def learns_from_int8(self, config: PreTrainedConfig) -> bool:
        return config.hidden_size >= 1024


class WhisperFamily(Family):
    """Whisper's encoder."""

    inputs = "log-mel"
    adapter_sites = ("self_attn", "fc2")
    depth_key = "encoder_layers"

    def front_windows(self, config: PreTrainedConfig) -> list[Window]:
        return [Window(160, 160), Window(3, 2, 2)]

    def layer_weights(self, config: PreTrainedConfig) -> int:
        return 4 * config.hidden_size**2 + 2 * config.hidden_size * config.encoder_ffn_dim


FAMILIES: dict[str, Family] = {
    "wav2vec2": Wav2Vec2Family(),
    "hubert": Wav2Vec2Family(),
    "data2vec-audio": Wav2Vec2Family(),
    "wavlm": WavLMFamily(),
    "wav2vec2-conformer": Wav2Vec2ConformerFamily(),
    "wav2vec2-bert": W2vBertFamily(),
    "whisper": WhisperFamily(),
}


def family_of(config: PreTrainedConfig) -> Family:
    """The family of an encoder's config."""
    if config.model_type not in FAMILIES:
        raise IsoglossError(f"A {config.model_type} model cannot be the encoder. Use one of: {', '.join(FAMILIES)}.")
    return FAMILIES[config.model_type]


def depth_of(config: PreTrainedConfig) -> int:
    """The number of layers in an encoder's config."""
    return getattr(config, family_of(config).depth_key)


def check_depth(name: object, config: PreTrainedConfig, layers: int) -> None:
    """Refuse to keep a number of layers that the encoder `name` does not have."""
    depth = depth_of(config)
    if not 1 <= layers <= depth:
        raise IsoglossError(f"{name} has {depth} layers, so {layers} cannot be kept. Choose from 1 to {depth}.")


def count_frames(config: PreTrainedConfig, samples: int) -> int:
    """The number of frames that the whole encoder gives for a clip of `samples` samples."""
    for kernel, stride, padding in convolutions(config):
        samples = max(0, (samples + padding - kernel) // stride + 1) if samples else 0
    return samples


def convolutions(config: PreTrainedConfig, closing: bool = True) -> list[Window]:
    """Each step that shortens the audio on its way to logits. `closing` counts those after the last layer too."""
    family = family_of(config)
    return family.front_windows(config) + (family.closing_windows(config) if closing else [])
