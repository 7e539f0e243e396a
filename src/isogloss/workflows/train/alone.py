"""Checking that donors and sources help: the target is also trained alone, and the dev set chooses the model."""

import json
import logging
import math
import shutil
from dataclasses import replace
from pathlib import Path

from isogloss.configuration.checkpoints import read_config
from isogloss.configuration.config import IsoglossConfig
from isogloss.hub import PLAN_FILE
from isogloss.saving import write_json
from isogloss.training.data import TrainingData
from isogloss.training.subsets import by_language
from isogloss.workflows.request import FUSION_SETTINGS, TrainingRequest
from isogloss.workflows.train.starting_point import StartingPoint

logger = logging.getLogger(__name__)

_LEAST_SHARE = 1 / 3  # With less of a time limit than this, the target alone would lose for want of time.


def borrowed_help(request: TrainingRequest, data: TrainingData, languages: list[str]) -> str | None:
    """What a run takes from other languages and must show the worth of, in words.

    A run of counted length is an experiment, so it trains just what it is given. A continued model is compared with
    its start instead. A language that the user has given dev speech for is wanted for its own sake.
    """
    if request.keep_donors or request.is_counted or request.init:
        return None
    if request.dev is not None and len(by_language(data.devs[0], languages)) > 1:
        return None
    kinds = {"the donors": len(languages) > 1, "the sources": request.fuse}
    return " and ".join(name for name, is_used in kinds.items() if is_used) or None


def request_alone(
    request: TrainingRequest, start: StartingPoint, output: Path, spent_minutes: float
) -> TrainingRequest | None:
    """`request` without its donors and sources, or `None`, with the reason in the log, if that cannot be run."""
    minutes = request.max_minutes and request.max_minutes - spent_minutes
    if request.max_minutes and minutes is not None and minutes < _LEAST_SHARE * request.max_minutes:
        logger.warning("--max-minutes leaves no time to check that the other languages helped. The default does.")
        return None
    if request.fuse:
        if isinstance(read_config(start.bare_encoder), IsoglossConfig):
            logger.warning("The sources are kept unchecked, since their pre-trained encoder is not known.")
            return None
        config = {name: value for name, value in request.config.items() if name not in FUSION_SETTINGS}
        # Options of the tuning were given for adapters, which `--fuse` had implied.
        tune = request.tune or ("adapters" if request.head_share else None)
        request = replace(request, fuse=(), context_from=None, encoder=start.bare_encoder, config=config, tune=tune)
    request = replace(request, conditioning=None, donor_weight=None, donor_minutes=None)
    return replace(request, output=output, max_minutes=minutes, resume=False)


def data_alone(data: TrainingData, languages: list[str]) -> TrainingData:
    """The target's part of the same training and dev rows."""
    return TrainingData(by_language(data.train, languages)[0], [by_language(data.devs[0], languages)[0]])


def keep_the_better(helped: Path, alone: Path, help_name: str) -> None:
    """Leave the model with the lower dev CER in `helped`, which wins a tie. One that did not learn is missing."""
    with_help, without = _dev_cer(helped), _dev_cer(alone)
    scores = f"{_describe(with_help)} with {help_name}, and {_describe(without)} without"
    if without < with_help:
        logger.warning(
            f"The dev CER is {scores}. So the model of the target alone is saved, which knows no other language. "
            "To have the other, train again with --keep-donors."
        )
        shutil.rmtree(helped, ignore_errors=True)
        alone.rename(helped)
    elif helped.exists():
        logger.info(f"The dev CER is {scores}. So they are kept.")
    if helped.exists():
        rates = {"with": with_help, "without": without}
        compared = {name: rate if math.isfinite(rate) else None for name, rate in rates.items()}
        plan = json.loads((helped / PLAN_FILE).read_bytes())
        write_json(helped / PLAN_FILE, plan | {"dev_cer_by_other_languages": compared})


def _dev_cer(model: Path) -> float:
    """That of the head alone, since only one of the runs may have had time for a speller."""
    if not model.exists():
        return math.inf
    dev = json.loads((model / PLAN_FILE).read_bytes())["dev"]
    return dev.get("cer_without_speller", dev["cer"])


def _describe(cer: float) -> str:
    return f"{cer:.1%}" if math.isfinite(cer) else "that of a model that has not learned"
