"""A model as one ONNX graph, from the samples of a clip to its logits."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxscript import ir
from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from isogloss.errors import IsoglossError
from isogloss.modeling.base import IsoglossModel
from isogloss.processing import filterbank
from isogloss.processing.audio import SAMPLING_RATE
from isogloss.processing.feature_extractor import IsoglossFeatureExtractor

Tensor = torch.Tensor

_WINDOW, _HOP = filterbank.WINDOW, filterbank.HOP  # Whisper's are the same.


class _Features(nn.Module):
    """What the encoder's feature extractor does to (1, samples), in operations that ONNX has."""

    transform: Tensor
    filters: Tensor

    def __init__(self, extractor: IsoglossFeatureExtractor) -> None:
        super().__init__()
        self.kind, self.stock = extractor.inputs, extractor.stock_extractor
        if self.kind == "waveform":
            return
        # Everything from a window of samples to its spectrum is linear, so it is one matrix.
        if self.kind == "filterbank":
            spectra = filterbank.spectra(np.eye(_WINDOW), self.stock.window)
        else:
            spectra = np.fft.rfft(np.diag(torch.hann_window(_WINDOW).numpy()))
        self.register_buffer("transform", torch.tensor(np.hstack([spectra.real, spectra.imag]).T[:, None]).float())
        self.register_buffer("filters", torch.tensor(np.vstack([self.stock.mel_filters] * 2)).float())

    def forward(self, samples: Tensor) -> Tensor:
        if self.kind == "waveform":
            return _standardized(samples, unbiased=False) if self.stock.do_normalize else samples
        if self.kind == "filterbank":
            features = _standardized(self._mel(samples[None]).clamp(min=filterbank.LEAST_ENERGY).log(), unbiased=True)
            return torch.cat([features[:, :-1:2], features[:, 1::2]], -1)
        padded = functional.pad(samples[None], (_WINDOW // 2, _WINDOW // 2), "reflect")
        features = self._mel(padded)[:, :-1].clamp(min=1e-10).log10()
        return (torch.maximum(features, features.max() - 8) + 4) / 4

    def _mel(self, samples: Tensor) -> Tensor:
        return functional.conv1d(samples, self.transform, stride=_HOP).square().transpose(1, 2) @ self.filters


def _standardized(values: Tensor, unbiased: bool) -> Tensor:
    return (values - values.mean(1, keepdim=True)) / (values.var(1, unbiased, keepdim=True) + 1e-7).sqrt()


def output_names(model: IsoglossModel) -> list[str]:
    """The outputs of a model's graph."""
    has = {"language": model.conditioning is not None, "dialect": bool(model.config.identified_dialects)}
    heard = [] if model.speller is None else ["heard_logits"]
    return ["logits", *(f"{name}_probabilities" for name in has if has[name]), *heard]


class _Whole(nn.Module):
    def __init__(self, model: IsoglossModel, extractor: IsoglossFeatureExtractor) -> None:
        super().__init__()
        self.model, self.features = model, _Features(extractor)

    def forward(self, samples: Tensor, language: Tensor | None = None) -> tuple[Tensor, ...]:
        output = self.model(**{self.model.main_input_name: self.features(samples)}, language_ids=language)
        return tuple(output[name] for name in output_names(self.model))


def write_graph(model: IsoglossModel, extractor: IsoglossFeatureExtractor, path: Path) -> None:
    """Its inputs are `samples` (1, samples) and, for a conditioned model, `language` (1,): an id, or -1 to predict."""
    inputs: dict[str, Any] = {"samples": torch.randn(1, 2 * SAMPLING_RATE, generator=torch.Generator().manual_seed(0))}
    if model.conditioning is not None:
        inputs["language"] = torch.tensor([-1])
    shapes = {"samples": {1: torch.export.Dim.DYNAMIC}, "language": None}
    # With gradients on, torch's Transformer layers keep off their fused path, which ONNX lacks. Fused attention is
    # kept off too: its result is laid out otherwise than the converter expects.
    with _exporter_errors(), _in_silence(), torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
        program = torch.export.export(
            _Whole(model, extractor).eval(),
            tuple(inputs.values()),
            dynamic_shapes=[shapes[name] for name in inputs],
            prefer_deferred_runtime_asserts_over_guards=True,
        )
        converted = torch.onnx.export(
            program, input_names=list(inputs), output_names=output_names(model), verbose=False
        )
    assert converted is not None
    graph = converted.model.graph
    graph.inputs[0].shape = ir.Shape([1, "samples"])
    graph.outputs[0].shape = ir.Shape([1, "frames", model.config.vocab_size])
    ClearMetadataAndDocStringPass()(converted.model)  # Each node records its source code, with this computer's paths.
    converted.save(path, external_data=False)


@contextmanager
def _exporter_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise IsoglossError(
            "Torch cannot record this model as one graph for clips of any length, so nothing was exported. Use the "
            f"model through isogloss. ({str(error).splitlines()[0][:200]})"
        ) from error


@contextmanager
def _in_silence() -> Iterator[None]:
    """Keep back the exporter's remarks, which are about its own workings. The result is checked afterwards."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
