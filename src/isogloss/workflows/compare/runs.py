"""Carrying out a study's runs. Finished ones are kept, and several processes may share the work."""

import gc
import json
import logging
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import xxhash
from filelock import FileLock, Timeout

from isogloss.corpus import load_corpus
from isogloss.corpus.digest import digest_rows
from isogloss.corpus.written import read_written
from isogloss.errors import IsoglossError
from isogloss.hub import PLAN_FILE
from isogloss.processing.audio import Clip
from isogloss.processing.written import digest_written
from isogloss.saving import write_json
from isogloss.workflows.compare.study import Run, Study
from isogloss.workflows.transcribe import gather_inputs, transcribe_corpus

logger = logging.getLogger(__name__)

Result = dict[str, Any]
"""What is kept of a run: `key`, `plan`, `minutes`, and for a system the test set's `transcripts`."""

_RESULT_FILE, _STARTED_FILE = "result.json", "started.json"


class Runner:
    """Trains and tests whatever a study lacks. A run whose settings or data have changed is done again.

    Attributes:
        test: The rows that every system is scored on.
    """

    def __init__(self, study: Study, keep_models: bool = False, device: Any = None) -> None:
        self._study, self._keep_models, self._device = study, keep_models, device
        self._digest, self._digest_sound = cache(_digest_corpus), cache(_digest_sound)
        self.test = load_corpus(study.test, split="test", **study.reading)
        self._test_digest = digest_rows(self.test, ("language",))
        for row in self.test:
            try:
                Clip.from_row(row).header()
            except IsoglossError as error:
                raise IsoglossError(
                    f"{row['origin']}: {error} Every row of a study's test set must be read."
                ) from error

    def result(self, run: Run) -> Result | None:
        """That of a finished run, if it still holds."""
        saved = _read(run, _RESULT_FILE)
        whole = "transcripts" in saved or (run.request.output / "config.json").exists()
        return saved if whole and saved.get("key") == self._key(run, tested=True) else None

    def complete(self, only: Collection[str] = (), again: bool = False) -> None:
        """Finish every run, or those of the systems and sources in `only`. With `again`, none counts as finished."""
        study = self._study
        if unknown := set(only) - study.baselines.keys() - study.sources.keys():
            raise IsoglossError(f"The study has no system {min(unknown)}. It has: {', '.join(study.baselines)}.")
        runs = [run for run in (*study.sources.values(), *study.runs) if not only or run.system in only]
        for run in runs if again else ():
            if (run.folder / _STARTED_FILE).exists():
                (run.folder / _RESULT_FILE).unlink(missing_ok=True)
                write_json(run.folder / _STARTED_FILE, {})
        # First whatever no other process has taken, and then wait for the rest.
        for patience in (0, -1):
            for run in runs:
                self._complete(run, patience)

    def _complete(self, run: Run, patience: float) -> bool:
        if self.result(run) is not None:
            return True
        if not all(self._complete(self._study.sources[name], patience) for name in run.needs):
            return False
        run.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(run.folder / "lock", timeout=patience):
                if self.result(run) is None:
                    self._carry_out(run)
        except Timeout:
            return False
        return True

    def _carry_out(self, run: Run) -> None:
        from isogloss.workflows.train import train
        from isogloss.workflows.train.output_folder import WORK_FOLDER

        logger.info(f"== {run}")
        model, key, began = run.request.output, self._key(run), time.monotonic()
        (run.folder / _RESULT_FILE).unlink(missing_ok=True)
        started = _read(run, _STARTED_FILE)
        kept = self._keep_models or started.get("keep", False)
        if started.get("key") != key:
            if model.exists() and not (run.folder / _STARTED_FILE).exists():
                raise IsoglossError(f"{model} was not made by this study. Move it away, or choose another -o.")
            shutil.rmtree(model, ignore_errors=True)
        write_json(run.folder / _STARTED_FILE, {"key": key, "keep": kept})
        if not (model / PLAN_FILE).exists() or (model / WORK_FOLDER).exists():
            try:
                # A system that learns nothing, or that its donors harm, is a result too.
                train(replace(run.request, resume=True, keep_unlearned=True, keep_donors=True, device=self._device))
            except IsoglossError as error:
                raise IsoglossError(f"{run}: {error}") from error
        result = {
            "key": self._key(run, tested=True),
            "plan": json.loads((model / PLAN_FILE).read_bytes()),
            "minutes": (time.monotonic() - began) / 60,
        }
        is_system = run in self._study.runs
        if is_system:
            result["transcripts"] = self._transcribe(run)
        write_json(run.folder / _RESULT_FILE, result)
        if is_system and not kept:
            shutil.rmtree(model)
        gc.collect()

    def _transcribe(self, run: Run) -> list[dict[str, Any]]:
        from isogloss.inference.options import DecodingOptions
        from isogloss.training.scoring import load_for_scoring

        asr = load_for_scoring(run.request.output, self._device)
        transcripts = list(transcribe_corpus(asr, self.test, DecodingOptions(**run.decoding)))
        if failed := next((one.error for one in transcripts if one.error), None):
            raise IsoglossError(f"{run}: {failed} Every row of a study's test set must be transcribed.")
        kept = ("text", "language", "language_probability", "dialect")
        return [{name: getattr(one, name) for name in kept if getattr(one, name) is not None} for one in transcripts]

    def _key(self, run: Run, tested: bool = False) -> str:
        """A hash of all that decides a model, or if `tested` its result. Corpora and sources count by content."""
        request, sources = run.request, self._study.sources
        names = {str(sources[name].request.output): self._key(sources[name]) for name in run.needs}
        starts: dict[str, Any] = {
            name: names.get(getattr(request, name), getattr(request, name)) for name in ("init", "context_from")
        }
        neutral = replace(request, **starts, fuse=tuple(names.get(start, start) for start in request.fuse))
        blank = type(request)((), request.output).settings()
        settings = {name: value for name, value in neutral.settings().items() if value != blank[name]}
        reading = (tuple(request.tier or ()), request.channel)
        data = [self._digest(tuple(corpora or ()), *reading) for corpora in (request.corpora, request.dev)]  # type: ignore[arg-type]
        data += [digest_written(read_written(path, request.tier)) for path in request.text]
        if request.untranscribed:
            data += [self._digest_sound(request.untranscribed, *reading), self._test_digest]
        test = [self._test_digest, run.decoding] if tested and run in self._study.runs else []
        return xxhash.xxh3_128_hexdigest(json.dumps([settings, request.greedy, data, test], sort_keys=True).encode())


def _read(run: Run, name: str) -> dict[str, Any]:
    try:
        return json.loads((run.folder / name).read_bytes())
    except FileNotFoundError, ValueError:
        return {}


def _digest_sound(paths: Sequence[str], tier: Sequence[str], channel: int | None) -> str:
    return digest_rows(gather_inputs(paths, tier, channel), ("language", "split"))


def _digest_corpus(sources: Sequence[str], tier: Sequence[str], channel: int | None) -> str | None:
    if not sources:
        return None
    return digest_rows(load_corpus(sources, tier=tier, channel=channel), ("text", "language", "dialect", "speaker"))
