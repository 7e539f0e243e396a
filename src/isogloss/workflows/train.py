"""The main job: from a corpus to a saved, scored model."""

from __future__ import annotations

import gc
import json
import logging
import shutil
import time
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import set_seed

from isogloss.corpus import Split, load_corpus
from isogloss.features.cache import cache_limit
from isogloss.hub import LM_FILE, PLAN_FILE, prepare_repository, push_folder
from isogloss.inference.options import save_default_lm
from isogloss.processing.columns import normalized_texts
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.card import write_card
from isogloss.training.checkpoints import last_checkpoint, refuse_changes
from isogloss.training.hardware import Hardware
from isogloss.training.rows import Checked
from isogloss.training.scoring import score_folder
from isogloss.training.trainer import IsoglossTrainer
from isogloss.workflows.output_folder import OutputFolder
from isogloss.workflows.plan import Job, Plan, make_plan, plan_costs
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.starting_point import StartingPoint
from isogloss.workflows.training_data import prepare_split, seconds_of, take_share, typical_seconds

logger = logging.getLogger(__name__)

_REQUEST_FILE = "request.json"
_LM_SHARE, _MOST_LM_SECONDS = 0.04, 120.0  # of the time limit, kept for tuning the n-gram model
_MARGIN_SHARE = 0.02


def train(request: TrainingRequest, started: float | None = None) -> Path:
    """Plan a run, train, score the saved model and put it in `request.output`, which is returned.

    Args:
        request: What to train on, and any choices that the user has made.
        started: When the time limit began, on `time.monotonic`'s clock. By default, now.
    """
    started = time.monotonic() if started is None else started
    output = OutputFolder(request.output, request.inputs(), overwrite=request.overwrite, resume=request.resume)
    repo_id = None
    if not (request.resume and output.is_complete):
        corpus = load_corpus(request.corpora, tier=request.tier, channel=request.channel)
        dev = None if request.dev is None else load_corpus(request.dev, tier=request.tier, channel=request.channel)
        start = StartingPoint(request, corpus)
        split = prepare_split(corpus, dev, start.normalizer, start.frames, request.exclude_overlaps)
        if request.push_to_hub:  # A refusal should come before the work, not after it.
            repo_id = prepare_repository(request.push_to_hub, public=request.public)
        _Run(request, output, start, split, started + start.download(), repo_id).complete()
    output.publish()
    logger.info(f"Saved the model in {output.path}, after {(time.monotonic() - started) / 60:.1f} minutes.")
    if request.push_to_hub:
        commit = push_folder(output.path, repo_id or request.push_to_hub, public=request.public)
        kept = " Its n-gram model spells out the training text, so that stays here."
        logger.info(f"Pushed it to {commit.repo_url}.{kept if (output.path / LM_FILE).exists() else ''}")
    return output.path


class _Run:
    """One run, from its plan to a complete model in the staging folder."""

    def __init__(
        self,
        request: TrainingRequest,
        output: OutputFolder,
        start: StartingPoint,
        split: Split,
        started: float,
        repo_id: str | None,
    ) -> None:
        self.request, self.output, self.start, self.split, self.repo_id = request, output, start, split, repo_id
        self.processor = start.processor_for(split.train)
        self.checkpoint = last_checkpoint(output.work) if request.resume else None
        job = Job(
            name=start.name,
            encoder=start.encoder_config,
            speech_seconds=seconds_of(split.train),
            dev_seconds=seconds_of(split.dev),
            symbols=len(self.processor.alphabet),
            utterance_seconds=typical_seconds(split.train),
            start=start.kind,
            spent_seconds=time.monotonic() - started,
            cache_bytes=cache_limit(),
            **{
                name: getattr(request, name)
                for name in ("layers", "tune", "epochs", "max_steps", "max_minutes", "seed")
            },
        )
        hardware = Hardware.detect(measure=not job.reproducible)
        self.plan = self._earlier_plan() if self.checkpoint else make_plan(job, hardware)
        self.deadline = self.training_deadline = None
        if self.plan.max_minutes is not None:
            limit = 60 * self.plan.max_minutes
            self.deadline = started + limit * (1 - _MARGIN_SHARE)
            closing = plan_costs(self.plan, job, hardware).closing + min(limit * _LM_SHARE, _MOST_LM_SECONDS)
            self.training_deadline = self.deadline - closing

    def complete(self) -> None:
        logger.info(self.plan.describe())
        rows = take_share(self.split.train, self.plan.share)
        results = self._train(rows)
        gc.collect()  # The trainer holds the model in reference cycles, and a second copy is about to be loaded.
        self._score(results)

    def _earlier_plan(self) -> Plan:
        refuse_changes(json.loads((self.output.work / _REQUEST_FILE).read_bytes()), self.request.settings())
        saved = json.loads((self.output.work / PLAN_FILE).read_bytes())
        return Plan(**saved | {"speeds": tuple(saved["speeds"])})

    def _train(self, rows: Dataset) -> dict[str, Any]:
        """Train, and save the best model in the staging folder. Returns how long it really ran."""
        plan, output = self.plan, self.output
        set_seed(plan.seed)
        model = self.start.model_for(plan, self.processor)
        if self.checkpoint is None:
            output.start_afresh()
            _write_json(output.work / _REQUEST_FILE, self.request.settings())
            _write_json(output.work / PLAN_FILE, plan.to_dict())
        remaining = None if self.training_deadline is None else max(self.training_deadline - time.monotonic(), 1.0)
        arguments = IsoglossTrainingArguments(
            str(output.work),
            batch_seconds=plan.batch_seconds,
            speeds=list(plan.speeds),
            learning_rate=plan.learning_rate,
            encoder_learning_rate=plan.encoder_learning_rate,
            num_train_epochs=plan.epochs or 1,
            max_steps=plan.max_steps or -1,
            max_minutes=remaining and remaining / 60,
            seed=plan.seed,
            save_frozen_weights=False,
        )
        dev = Checked(self.split.dev)
        trainer = IsoglossTrainer(model, arguments, None, Checked(rows), dev, self.processor)
        trainer.train(str(self.checkpoint) if self.checkpoint else None)
        if plan.tune == "lora":
            model.set_tuning("head")  # Merged, the saved model is as fast as the plain one and does not need peft.
        shutil.rmtree(output.staging, ignore_errors=True)
        model.save_pretrained(output.staging)
        self.processor.save_pretrained(output.staging)
        self.config, self.dev_examples = model.config, trainer.examples_of(dev)
        return {"steps_run": trainer.state.global_step, "epochs_run": round(trainer.state.epoch, 1)}

    def _score(self, results: dict[str, Any]) -> None:
        """Score the staged model, give it an n-gram model if that helps, and write its plan and card."""
        staging = self.output.staging
        dev, logits = score_folder(staging, self.dev_examples, self.split.kind)
        rates = ", ".join(f"{name.upper()} {rate:.1%}" for name, rate in dev.rates().items())
        logger.info(f"Dev scores of the saved model, greedy: {rates} ({dev.kind}).")
        settings = self.plan.to_dict() | results
        _write_json(staging / PLAN_FILE, settings | {"dev": dev.rates() | {"kind": dev.kind}})
        write_card(staging, self.config, settings, dev, self.repo_id)
        if self.request.greedy:
            return
        if self.deadline is not None and time.monotonic() > self.deadline:
            logger.info("No time was left to tune an n-gram model, so decoding is greedy.")
        else:
            self._add_lm(logits, "WER" if "wer" in dev.rates() else "CER")

    def _add_lm(self, logits: list[Any], measure: str) -> None:
        from isogloss.decoding.tuning import tune_lm

        alphabet, normalizer = self.processor.alphabet, self.processor.normalizer
        sentences = normalized_texts(self.split.train, normalizer)
        references = [example.text for example in self.dev_examples[: len(logits)]]
        tuned = tune_lm(sentences, logits, references, alphabet, normalizer, deadline=self.deadline)
        if tuned is None:
            logger.info("No n-gram model of the training text was found to help, so decoding is greedy.")
            return
        save_default_lm(self.output.staging, tuned.lm, tuned.settings)
        logger.info(
            f"A {tuned.lm.unit} {tuned.lm.order}-gram model of the training text, tuned on the dev set, takes its "
            f"{measure} from {tuned.greedy_error:.1%} to {tuned.error:.1%}. It is the default; --greedy turns it off."
        )


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
