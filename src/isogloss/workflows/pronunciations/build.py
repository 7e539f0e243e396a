"""The whole job of `isogloss pronunciations`."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import xxhash
from datasets import Dataset

from isogloss.corpus import load_corpus
from isogloss.decoding.hotwords.lists import read_hotwords
from isogloss.devices import choose_device
from isogloss.errors import IsoglossError
from isogloss.features.cache import digest_tensors
from isogloss.features.store import Take
from isogloss.hub import MATRIX_FILES
from isogloss.inference.pipeline import pipeline
from isogloss.processing.audio import Clip
from isogloss.processing.columns import column, only_language
from isogloss.processing.stock import choice_of_language
from isogloss.pronunciation.distances import DEFAULT_MINUTES, mean_distances
from isogloss.pronunciation.dtw import PairwiseDtw
from isogloss.pronunciation.matrix import PronunciationMatrix
from isogloss.pronunciation.threshold import with_default_threshold
from isogloss.training.rows import report_exclusions, usable_rows
from isogloss.workflows.pronunciations.embeddings import Embeddings
from isogloss.workflows.pronunciations.occurrences import Occurrences, find_occurrences, needed_rows
from isogloss.workflows.pronunciations.request import MatrixRequest
from isogloss.workflows.pronunciations.tuning import require_spoken_hotword, tune_threshold
from isogloss.workflows.results import check_writable

logger = logging.getLogger(__name__)

_WORK_FOLDER = ".isogloss-matrix"


def build_matrix(request: MatrixRequest) -> PronunciationMatrix:
    """Build a matrix and save it in `request.output`. If the same request was stopped there, it goes on."""
    _check_output(request)
    read = partial(load_corpus, tier=request.tier, channel=request.channel)
    corpus, dev = read(request.corpus), None if request.dev is None else read(request.dev, split="dev")
    hotwords = {} if request.hotwords is None else read_hotwords(request.hotwords)
    target_lang = choice_of_language(request.model, only_language(corpus))
    asr = pipeline(request.model, device=choose_device(request.device), exact=True, target_lang=target_lang)
    model, processor = asr.model, asr.processor
    usable = partial(usable_rows, normalizer=processor.normalizer, frames=model.config.label_frames)
    rows = needed_rows(usable(corpus), processor, request.samples)
    if dev is not None:
        require_spoken_hotword(dev := usable(dev), hotwords, processor.normalizer)
    if model.conditioning is not None:  # A wrong name should not cost the time of encoding.
        for language in filter(None, {*column(rows, "language"), *(column(dev, "language") if dev else ())}):
            model.find_language(language)

    own = Embeddings.of_model(model, processor, None if request.encoder else request.layer)
    compared = Embeddings.of_encoder(request.encoder, request.layer, model.device) if request.encoder else own
    takes = [Take(Clip.from_row(row), row["duration"]) for row in rows]
    work = _work_folder(request, rows, takes, [own, compared])
    rows, takes = _encoded(rows, takes, own)
    if (found := Occurrences.load(work / "occurrences.safetensors")) is None:
        found = find_occurrences(asr.recognizer, own.store, rows, takes)
        found.save(work / "occurrences.safetensors")
    compared.store.fill(takes)
    units, distances, counts, samples = mean_distances(
        compared.segments(takes, found),
        partial(PairwiseDtw, metric=request.metric, device=model.device),
        samples=request.samples,
        minutes=request.max_minutes or DEFAULT_MINUTES,
        project=request.projection,
        checkpoint=work / "sums.safetensors",
    )

    settings = {"encoder": compared.model.config.encoder_name, "layer": compared.layer, "metric": request.metric}
    settings |= {"projection": request.projection, "samples": samples, "tuned": dev is not None}
    matrix = PronunciationMatrix(
        tuple(units), distances, counts, processor.normalizer, audio_check=request.audio_check, settings=settings
    )
    if dev is not None:
        matrix = tune_threshold(matrix, asr.recognizer, dev, hotwords)
    else:
        matrix = replace(matrix, threshold=request.threshold) if request.threshold else with_default_threshold(matrix)
    matrix.save_pretrained(request.output)
    shutil.rmtree(work.parent)
    return matrix


def _check_output(request: MatrixRequest) -> None:
    if request.output.exists() and not request.output.is_dir():
        raise IsoglossError(f"{request.output} is a file. Give -o a folder for the matrix.")
    inputs = [path for path in (request.corpus, request.dev, request.hotwords) if path]
    for name in MATRIX_FILES:
        check_writable(request.output / name, inputs, overwrite=request.overwrite)


def _work_folder(request: MatrixRequest, rows: Dataset, takes: Sequence[Take], sources: Sequence[Embeddings]) -> Path:
    """Where progress is kept, named after all that decides the distances."""
    models = [(digest_tensors(one.model.state_dict().items()), one.layer, one.model.device.type) for one in sources]
    speech = [take.fingerprint for take in takes], rows["text"][:], column(rows, "language")
    options = request.metric, request.projection, request.samples, request.max_minutes
    work = request.output / _WORK_FOLDER / xxhash.xxh3_64_hexdigest(repr((models, speech, options)).encode())
    if work.exists():
        logger.info(f"Going on with the unfinished matrix in {request.output}.")
    elif work.parent.exists():
        if not request.overwrite:
            raise IsoglossError(
                f"{request.output} holds an unfinished matrix of another model, corpus or options. Repeat that "
                "command to finish it, pass --overwrite to start again, or choose another -o."
            )
        shutil.rmtree(work.parent)
    return work


def _encoded(rows: Dataset, takes: list[Take], embeddings: Embeddings) -> tuple[Dataset, list[Take]]:
    """Fill the cache, and give the rows whose audio could be read with their takes."""
    failures = embeddings.store.fill(takes)
    report_exclusions([str(error) for error in failures.values()], len(failures), len(takes))
    kept = [row for row, take in enumerate(takes) if take not in failures]
    return rows.select(kept), [takes[row] for row in kept]
