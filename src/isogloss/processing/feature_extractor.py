"""From samples to an encoder's input."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import transformers
from transformers import AutoFeatureExtractor, BatchFeature, SequenceFeatureExtractor

from isogloss.configuration.checkpoints import reading
from isogloss.errors import IsoglossError
from isogloss.hub import Shareable
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.filterbank import filterbank

_STOCK_EXTRACTORS = {
    "Wav2Vec2FeatureExtractor": "waveform",
    "SeamlessM4TFeatureExtractor": "filterbank",
    "WhisperFeatureExtractor": "log-mel",
}
# 35 ms, which is one frame for every family. Shorter clips are padded with silence.
_MIN_SAMPLES = 560


class IsoglossFeatureExtractor(Shareable, SequenceFeatureExtractor):
    """Runs the encoder's own feature extractor on each clip alone, at the clip's own length, and then pads.

    Args:
        stock: The settings of the encoder's feature extractor, as its `to_dict` gives them.
    """

    def __init__(self, stock: dict[str, Any], **_: Any) -> None:
        kind = stock.get("feature_extractor_type")
        if kind not in _STOCK_EXTRACTORS or stock.get("sampling_rate") != SAMPLING_RATE:
            raise IsoglossError(f"The encoder must use one of {', '.join(_STOCK_EXTRACTORS)} at 16 kHz, not {kind}.")
        super().__init__(
            feature_size=stock["feature_size"],
            sampling_rate=SAMPLING_RATE,
            padding_value=0.0,
            return_attention_mask=True,
        )
        self.stock = {key: value for key, value in stock.items() if key != "processor_class"}
        self.inputs = _STOCK_EXTRACTORS[kind]
        self.stock_extractor = getattr(transformers, kind).from_dict(dict(self.stock))

    @classmethod
    def from_encoder(cls, name_or_path: str, **hub_options: Any) -> IsoglossFeatureExtractor:
        """Wrap the feature extractor of a stock checkpoint."""
        with reading(name_or_path, "feature extractor"):
            return cls(AutoFeatureExtractor.from_pretrained(name_or_path, **hub_options).to_dict())

    @property
    def model_input_names(self) -> list[str]:
        return [self.stock_extractor.model_input_names[0], "attention_mask"]

    def __call__(
        self,
        raw_speech: Any,
        sampling_rate: int | None = None,
        return_tensors: str | None = None,
        *,
        padding: bool | str = True,
        max_length: int | None = None,
        truncation: bool = False,
        pad_to_multiple_of: int | None = None,
        return_attention_mask: bool | None = None,
        **unknown: Any,
    ) -> BatchFeature:
        """The inputs for one recording or a list of them: paths, bytes, `datasets` audio cells, or arrays.

        An array needs `sampling_rate`. The result has (batch, samples) `input_values` or (batch, steps, features)
        `input_features`, padded on the right, and an `attention_mask`. The keywords are those of `pad`, and their
        lengths count those samples or steps.
        """
        check_length_options(unknown, padding, max_length, truncation)
        batch = raw_speech if _is_batch(raw_speech) else [raw_speech]
        clips = (Clip.of(_as_audio(audio), rate=sampling_rate).load() for audio in batch)
        items = [self._features(samples, max_length if truncation else None) for samples in clips]
        return self.pad(
            {self.model_input_names[0]: items},
            padding=padding,
            max_length=max_length,
            pad_to_multiple_of=pad_to_multiple_of,
            return_attention_mask=return_attention_mask,
            return_tensors=return_tensors,
        )

    def pad(self, processed_features: Any, padding: bool | str = True, **options: Any) -> BatchFeature:
        """Pad as Transformers does. Each item may still have the batch axis of one that `__call__` gave it."""
        features = processed_features
        if not isinstance(features, Mapping):
            features = {name: [row[name] for row in features] for name in features[0]}
        name, mask = self.model_input_names
        if name not in features:
            raise IsoglossError(f"This encoder reads {name}, but the rows have only: {', '.join(features)}.")
        axes = {name: 1 if self.inputs == "waveform" else 2, mask: 1}
        features = {
            key: [without_batch_axis(item, axes[key]) for item in items] if key in axes else items
            for key, items in features.items()
        }
        features[name] = [np.asarray(item, dtype=np.float32) for item in features[name]]
        return_tensors = options.pop("return_tensors", None)
        if len({len(item) for item in features[name]}) > 1 and padding in (False, "do_not_pad") and not return_tensors:
            return BatchFeature(features | {mask: [np.ones(len(item), np.int32) for item in features[name]]})
        return super().pad(features, padding, return_tensors=return_tensors or "np", **options)

    def to_dict(self) -> dict[str, Any]:
        return {"feature_extractor_type": type(self).__name__, "sampling_rate": SAMPLING_RATE, "stock": self.stock}

    def _features(self, samples: np.ndarray, longest: int | None) -> np.ndarray:
        if self.inputs == "waveform":  # What is cut off must not count when the rest is normalised.
            samples = samples[:longest]
        samples = np.pad(samples, (0, max(0, _MIN_SAMPLES - len(samples))))
        if self.inputs == "filterbank":
            return filterbank(samples, self.stock_extractor)[:longest]
        extracted = self.stock_extractor(
            samples, sampling_rate=SAMPLING_RATE, padding="longest", truncation=False, pad_to_multiple_of=None
        )
        features = np.asarray(extracted[self.model_input_names[0]][0])
        return (features.T if self.inputs == "log-mel" else features)[:longest]


def check_length_options(
    unknown: Mapping[str, Any], padding: bool | str, max_length: int | None, truncation: bool
) -> None:
    """Refuse those of a call's options that would do nothing."""
    if unknown:
        raise IsoglossError(f"The processor cannot honour the option {min(unknown)}. Leave it out.")
    if (max_length is not None) != (bool(truncation) or padding == "max_length"):
        raise IsoglossError('max_length goes together with truncation=True or padding="max_length". Give both.')


def without_batch_axis(item: Any, axes: int) -> np.ndarray:
    """One item of a batch as an array of that many `axes`, whether or not it is still wrapped as a batch of one."""
    array = np.asarray(item)
    return array[0] if array.ndim == axes + 1 and len(array) == 1 else array


def _is_batch(audio: Any) -> bool:
    if isinstance(audio, list | tuple):
        return bool(audio) and not isinstance(audio[0], Number)
    # Transformers reads a 2-D array as (clips, samples). One with few columns can only be (samples, channels).
    return getattr(audio, "ndim", 0) == 2 and audio.shape[1] > 8


def _as_audio(audio: Any) -> Any:
    return np.asarray(audio, dtype=np.float32) if isinstance(audio, list | tuple) else audio
