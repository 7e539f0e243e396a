"""The main job: checking its data, running it, and putting the model in its folder."""

import gc
import json
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import xxhash

from isogloss import processes
from isogloss.corpus.digest import digest_rows
from isogloss.corpus.written import read_for_model
from isogloss.devices import choose_device
from isogloss.errors import IsoglossError
from isogloss.hub import prepare_repository
from isogloss.processing.written import WrittenText, digest_written
from isogloss.training.data import TrainingData
from isogloss.training.processor_time import FreeCores, keep_freed_memory
from isogloss.workflows.push import push
from isogloss.workflows.recipes import with_recipe
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train import alone
from isogloss.workflows.train.data import prepare_data
from isogloss.workflows.train.long_rows import LongRows
from isogloss.workflows.train.output_folder import OutputFolder
from isogloss.workflows.train.run import Run
from isogloss.workflows.train.sound import Sound
from isogloss.workflows.train.starting_point import StartingPoint, backbone_folders

logger = logging.getLogger(__name__)


def train(request: TrainingRequest, started: float | None = None) -> Path:
    """Plan a run, train, score the saved model and put it in `request.output`, which is returned.

    Args:
        request: What to train on, and any choices that the user has made.
        started: When the time limit began, on `time.monotonic`'s clock. By default, now.
    """
    started = time.monotonic() if started is None else started
    request = with_recipe(request)
    choose_device(request.device)
    keep_freed_memory()
    inputs = [*request.inputs(), *backbone_folders(request)]
    with closing(OutputFolder(request.output, inputs, overwrite=request.overwrite, resume=request.resume)) as output:
        if not (request.resume and output.is_complete):
            _stage(request, output, started)
        processes.wait()
        if not processes.is_main():
            return output.path
        if output.work.is_dir():
            output.publish()
            logger.info(f"Saved the model in {output.path}, after {(time.monotonic() - started) / 60:.1f} minutes.")
        else:
            logger.info(f"The run in {output.path} had already finished.")
    if request.push_to_hub:
        push(output.path, request.push_to_hub, public=request.public, include_lm=request.include_lm)
    return output.path


def _stage(request: TrainingRequest, output: OutputFolder, started: float) -> None:
    """Check the data, and train a model into the staging folder unless `output` holds it already."""
    cores, start = FreeCores(), StartingPoint.read(request)
    long_rows = LongRows(request, start, train)
    data, processor = prepare_data(request, start, long_rows.cut)
    texts = read_for_model(request.text, processor.alphabet, processor.normalizer, request.tier)
    target = next(iter(processor.languages), None)
    sound = Sound.read(request, data, start.history(), target) if request.untranscribed else None
    if request.push_to_hub and processes.is_main():  # A refusal should come before the work.
        prepare_repository(request.push_to_hub, public=request.public)
    identity = _identify(request, data, texts, sound)
    if output.holds(identity):
        return
    started += long_rows.download_seconds + start.download()
    if request.max_minutes is None:  # The default limit is for training on rows that are ready.
        started += long_rows.seconds_taken
    run = Run(request, start, data, processor, output, started)
    is_staged = run.stage(cores, texts, sound, identity)
    if help_name := alone.borrowed_help(request, data, processor.languages):
        is_staged |= _try_alone(run, help_name, cores, sound, identity)
    if not is_staged:
        output.abandon()
        raise IsoglossError("Since the model has not learned, nothing was saved. --keep-unlearned saves it anyway.")


def _try_alone(helped: Run, help_name: str, cores: FreeCores, sound: Sound | None, identity: str) -> bool:
    """Train the target alone too, and stage that model if it is the better one. Returns whether it has learned."""
    spent_minutes = max(processes.gather((time.monotonic() - helped.started) / 60))
    request = alone.request_alone(helped.request, helped.start, helped.output.work / "alone", spent_minutes)
    if request is None:
        return False
    logger.info(f"To see whether {help_name} helped, the target is now trained alone.")
    gc.collect()
    start, data = StartingPoint.read(request), alone.data_alone(helped.data, helped.processor.languages)
    processor = start.processor_for(data.train, helped.processor.normalizer)
    texts = read_for_model(request.text, processor.alphabet, processor.normalizer, request.tier)
    with closing(OutputFolder(request.output, [], overwrite=True, resume=False)) as output:
        run = Run(request, start, data, processor, output, time.monotonic())
        is_staged = run.stage(cores, texts, sound, identity)
        if processes.is_main():
            alone.keep_the_better(helped.output.staging, output.staging, help_name)
    return is_staged


def _identify(request: TrainingRequest, data: TrainingData, texts: Sequence[WrittenText], sound: Sound | None) -> str:
    """One hash of a run's settings and data."""
    corpora = [data.train, *data.devs]
    digests = [digest_rows(rows, ("text", "language", "dialect"), ordered=False) for rows in corpora]
    digests += [digest_written([text]) for text in texts]
    digests += [sound.digest] if sound else []
    return xxhash.xxh3_64_hexdigest(json.dumps([request.settings(), digests]).encode())
