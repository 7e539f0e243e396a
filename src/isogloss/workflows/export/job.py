"""The whole job of `isogloss export`. Nothing is put in place until it has given the original's results."""

import logging
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from transformers import AutoFeatureExtractor, AutoModelForCTC

from isogloss.compiling import import_onnxruntime
from isogloss.errors import IsoglossError
from isogloss.hub import lm_files
from isogloss.inference.pipeline import IsoglossPipeline, pipeline
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.saving import staging
from isogloss.workflows.demo import TEST_SET
from isogloss.workflows.export.graph import output_names, write_graph
from isogloss.workflows.export.stock import require_stock_shape, write_stock
from isogloss.workflows.push import is_model_folder

logger = logging.getLogger(__name__)

Runner = Callable[[np.ndarray], list[np.ndarray]]

_CHECKED_SAMPLES = (4_321, 23_680, 77_777, 250_000)
_TOLERANCE = 0.01  # of any probability
_ONNX_CHECK = "Checking an ONNX export"
_LM_FILE = re.compile(r"lm(-\d+)?\.arpa")


def export(
    name: str,
    output: Path,
    format: Literal["onnx", "transformers"],
    *,
    target_lang: str | None = None,
    include_lm: bool = False,
    overwrite: bool = False,
) -> None:
    """Write the model or adapter `name`, with its whole encoder, to the folder `output`."""
    _check_output(name, output, overwrite)
    if format == "onnx":
        import_onnxruntime(_ONNX_CHECK)  # Its absence is reported before any work is done.
    asr = pipeline(name, device="cpu", exact=True, target_lang=target_lang)
    if format == "transformers":
        require_stock_shape(name, asr.model.config)
    asr.model.set_tuning("head")
    lms, created = asr.language_models(), not output.exists()
    files = {lm_files(language)[0].removeprefix("_"): lm for language, (lm, _) in lms.items() if include_lm}
    for path in output.glob("*.arpa"):  # It may be the user's only copy, or an earlier export's training text.
        if _LM_FILE.fullmatch(path.name) and path.name not in files:
            raise IsoglossError(f"{path} would pass for part of this export. Move it away, or choose another -o.")
    try:
        with staging(output) as folder:
            difference = _compare(asr, (_write_onnx if format == "onnx" else _write_transformers)(asr, folder), format)
            for file, lm in files.items():
                lm.save(folder / file)
    except BaseException:
        if created:
            shutil.rmtree(output, ignore_errors=True)
        raise
    logger.info(
        f"Saved {output}. On clips of {len(_CHECKED_SAMPLES)} lengths, its probabilities differ from the original's by "
        f"at most {difference:.1g}."
    )
    if lms and not include_lm:
        logger.info("The n-gram model spells out the training text, so it is left out. --include-lm adds it.")


def _check_output(name: str, output: Path, overwrite: bool) -> None:
    if output.exists() and not output.is_dir():
        raise IsoglossError(f"{output} is a file. Give -o a folder.")
    if is_model_folder(output) or output.resolve() == Path(name).resolve():
        raise IsoglossError(f"{output} holds a model, which an export would damage. Choose another -o.")
    if not overwrite and output.is_dir() and any(output.iterdir()):
        raise IsoglossError(f"{output} already exists. Pass --overwrite, or choose another folder.")


def _write_onnx(asr: IsoglossPipeline, folder: Path) -> Runner:
    write_graph(asr.model, asr.processor.feature_extractor, folder / "model.onnx")
    asr.processor.tokenizer.save_vocabulary(str(folder))
    shutil.copyfile(Path(__file__).with_name("transcribe.py"), folder / "transcribe.py")
    session = import_onnxruntime(_ONNX_CHECK).InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    language = {} if asr.model.conditioning is None else {"language": np.array([-1], np.int64)}
    return lambda samples: session.run(None, {"samples": samples[None], **language})


def _write_transformers(asr: IsoglossPipeline, folder: Path) -> Runner:
    write_stock(asr.model, asr.processor, folder)
    model, extractor = AutoModelForCTC.from_pretrained(folder), AutoFeatureExtractor.from_pretrained(folder)
    options = {"sampling_rate": SAMPLING_RATE, "return_tensors": "pt", "pad_to_multiple_of": None}
    return lambda samples: [model(**extractor(samples, **options)).logits.numpy()]


@torch.inference_mode()
def _compare(asr: IsoglossPipeline, run: Runner, format: str) -> float:
    """The greatest difference in any probability, over clips of the built-in sample."""
    speech = Clip(str(TEST_SET.parent / "audio/train-f1.opus"), end=max(_CHECKED_SAMPLES) / SAMPLING_RATE).load()
    greatest = 0.0
    for samples in (speech[-count:] for count in _CHECKED_SAMPLES):
        output = asr.model(**asr.processor(samples, sampling_rate=SAMPLING_RATE, return_tensors="pt"))
        exported = dict(zip(output_names(asr.model), map(torch.tensor, run(samples)), strict=True))
        if "heard_logits" in exported and exported["heard_logits"].shape == output.logits.shape:
            # The least difference between two close letters can change the speller's result, so both get one input.
            output.logits = asr.model.corrected(exported["heard_logits"], output)
        for name, found in exported.items():
            pair = [one.softmax(-1) if name.endswith("logits") else one for one in (output[name], found)]
            difference = float((pair[0] - pair[1]).abs().max()) if found.shape == output[name].shape else 1.0
            if not difference <= _TOLERANCE:
                raise IsoglossError(
                    f"As {format}, this model gives other {name} for a clip of {len(samples) / SAMPLING_RATE:.2f} s "
                    f"(by {difference:.2g}), so nothing was exported. Use the model through isogloss."
                )
            greatest = max(greatest, difference)
    return greatest
