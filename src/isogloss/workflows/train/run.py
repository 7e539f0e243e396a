"""One run of the main job: its plan, its trainer, and the model that it stages."""

import gc
import json
import logging
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from datasets import Dataset, concatenate_datasets
from transformers import set_seed

from isogloss import processes
from isogloss.configuration.joint import IsoglossJointConfig
from isogloss.devices import choose_device, fast_precision
from isogloss.features.cache import cache_limit
from isogloss.features.store import FeatureStore
from isogloss.hub import PLAN_FILE
from isogloss.modeling.base import IsoglossModel
from isogloss.processing.processor import IsoglossProcessor
from isogloss.processing.written import WrittenText
from isogloss.saving import write_json
from isogloss.training.batches import make_examples
from isogloss.training.checkpoints import refuse_changes
from isogloss.training.data import TrainingData
from isogloss.training.phases import latest_checkpoint
from isogloss.training.processor_time import FreeCores
from isogloss.training.subsets import by_language, seconds_of, take_equally, take_seconds, typical_seconds
from isogloss.training.trainer import IsoglossTrainer
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train.costs import Pace, Workload, estimate_costs, room_for_more
from isogloss.workflows.train.output_folder import OutputFolder
from isogloss.workflows.train.pace import EncodingWatch, measure_pace, nominal_pace
from isogloss.workflows.train.plan import Plan
from isogloss.workflows.train.planner import make_plan
from isogloss.workflows.train.self_training import SelfTraining
from isogloss.workflows.train.sound import Sound
from isogloss.workflows.train.starting_point import StartingPoint

logger = logging.getLogger(__name__)

_REQUEST_FILE = "request.json"
_LM_SHARE, _MOST_LM_SECONDS = 0.07, 120.0  # of the time limit, kept for the n-gram model and its LSTM
_MARGIN_SHARE = 0.02
_TIMED_LAYERS = 2
_CACHE_SAMPLE_SECONDS, _NEARLY_ALL = 120.0, 0.9


class _Overrun(Exception):
    """Encoding is so slow that the run has been planned again."""


class Run:
    """One run, from its plan to a complete model in the staging folder."""

    plan: Plan
    pace: Pace
    workload: Workload
    _untranscribed_seconds: float

    def __init__(
        self,
        request: TrainingRequest,
        start: StartingPoint,
        data: TrainingData,
        processor: IsoglossProcessor,
        output: OutputFolder,
        started: float,
    ) -> None:
        self.request, self.start, self.data, self.processor = request, start, data, processor
        self.output, self.started = output, started

    def stage(self, cores: FreeCores, texts: Sequence[WrittenText], sound: Sound | None, identity: str) -> bool:
        """Train, and put the model in the staging folder. Returns `False` if it is left out for not having learned."""
        self._untranscribed_seconds = sound.seconds if sound else 0.0
        trainer = self._train(cores)
        trainer.texts = texts
        results: dict[str, Any] = {"run": identity}
        if sound and trainer.has_learned:
            room = room_for_more(self.plan, self.workload, self.pace)
            results["self_training"] = SelfTraining(trainer, sound, self.output.work, room, self._deadline()).run()
        is_kept = trainer.has_learned or self.request.keep_unlearned
        if is_kept and processes.is_main():
            self._save(trainer, results)
        return is_kept

    def _train(self, cores: FreeCores) -> IsoglossTrainer:
        """Plan and train. Returns the trainer, which holds the best weights."""
        request, output = self.request, self.output
        resumed = request.resume and (output.work / PLAN_FILE).exists()
        if resumed:
            refuse_changes(json.loads((output.work / _REQUEST_FILE).read_bytes()), request.settings())
        self._make_plan(cores)
        if resumed:
            self.plan = Plan.load(request, output.work / PLAN_FILE)
        logger.info(self.plan.describe())
        is_started = resumed
        while True:
            trainer = self._make_trainer()
            if not is_started and processes.is_main():
                output.start_afresh()
                write_json(output.work / _REQUEST_FILE, request.settings())
            if processes.is_main():
                write_json(output.work / PLAN_FILE, self.plan.to_dict())
            is_started = True
            processes.wait()
            checkpoint = latest_checkpoint(output.work)
            if not (request.is_counted or checkpoint or processes.count() > 1):
                watched = (trainer.recognizer, self.plan.cached_layers, self.pace)
                trainer.on_encoded = EncodingWatch(*watched, self._plan_again)
            try:
                trainer.train(resume_from_checkpoint=checkpoint is not None)
            except _Overrun:
                logger.info(f"Encoding is slower than it was, so the run is planned again.\n{self.plan.describe()}")
            else:
                trainer.on_encoded = None  # Whatever is encoded from now on, this plan stands.
                return trainer

    def _save(self, trainer: IsoglossTrainer, results: dict[str, Any]) -> None:
        """Put the model in the staging folder, scored, with its plan and the run's other `results`."""
        staging, model = self.output.staging, trainer.recognizer
        shutil.rmtree(staging, ignore_errors=True)
        trainer.saving_deadline = self._deadline()
        trainer.save_model(str(staging))
        results = {"steps_run": trainer.steps_run, "epochs_run": round(trainer.epochs_run, 1), "dev": None} | results
        if trainer.dev_scores is not None:
            dev = trainer.dev_scores
            accuracies = {f"{name}_accuracy": share for name, share in dev.accuracies.items()}
            results["dev"] = dev.rates() | accuracies | {"kind": dev.kind}
            if model.speller is not None:
                results["dev"]["cer_without_speller"] = trainer.dev_cer
        write_json(staging / PLAN_FILE, self.plan.to_dict() | results)
        if not (model.config.backbone_saved or model.config.backbone_name):
            logger.info(f"The adapter is saved without its backbone, which it loads from {model.backbone_folder}.")

    # Planning

    def _make_plan(self, cores: FreeCores) -> None:
        request, start, data = self.request, self.start, self.data
        target, *donors = by_language(data.train, self.processor.languages)
        if not donors and (request.donor_weight or request.donor_minutes):
            logger.warning("The rows are not in several languages, so there are no donors to weigh or to limit.")
        self.workload = Workload(
            encoder_name=start.name,
            encoder=start.encoder_config,
            speech_seconds=seconds_of(target),
            dev_seconds=sum(map(seconds_of, data.scored)),
            utterance_seconds=typical_seconds(data.train),
            donor_seconds=sum(map(seconds_of, donors)),
            untranscribed_seconds=self._untranscribed_seconds,
            replay_seconds=seconds_of(data.replay),
            has_history=start.knows(self.processor.languages) and not request.forget,
            start=start.kind,
            depth_is_settled=start.depth_is_settled,
            adapted_layers=start.adapted_layers,
            joint=isinstance(start.draft_config(self.processor), IsoglossJointConfig),
            cache_bytes=cache_limit(),
        )
        self.pace = nominal_pace(choose_device(request.device).type, self.workload.joint)
        if not request.is_counted:
            cores.follow()
            try:
                self._measure(make_plan(request, self.workload, self.pace))
            finally:
                cores.restore()
            gc.collect()
            self.workload = replace(self.workload, spent_seconds=time.monotonic() - self.started)
        # Each process has measured its own pace, and all must follow one plan.
        self.plan = make_plan(request, *processes.gather((self.workload, self.pace))[0])

    def _measure(self, draft: Plan) -> None:
        """Time the real work on a model like the draft's, and see what the cache already has for it."""
        processor, device = self.processor, processes.device() or choose_device(self.request.device)
        model = self.start.model_for(draft, processor, _TIMED_LAYERS).to(device)
        if self.workload.has_history:
            self._look_in_the_cache(model, draft)
        model.set_tuning("head")
        rows = self.data.train.select(range(0, len(self.data.train), 1 + len(self.data.train) // 1000))
        self.pace = measure_pace(self.pace, draft, model, processor, make_examples(rows, processor, model.config))

    def _look_in_the_cache(self, model: IsoglossModel, draft: Plan) -> None:
        """Note which of a continued model's speech need not be encoded again."""
        processor, data = self.processor, self.data

        def cached_share(rows: Dataset, store: FeatureStore) -> float:
            sample = make_examples(take_seconds(rows, _CACHE_SAMPLE_SECONDS), processor, model.config)
            return sum(one.takes[0] in store for one in sample) / len(sample)

        quick = FeatureStore(model, processor, fast_precision(model.device.type), int8=draft.int8_cache, or_exact=True)
        exact = FeatureStore(model, processor, torch.float32, exact=True)
        self.workload = replace(
            self.workload,
            replay_is_cached=len(data.replay) > 0 and cached_share(data.replay, quick) >= _NEARLY_ALL,
            cached_speech_share=cached_share(by_language(data.train, processor.languages)[0], quick),
            cached_dev_seconds=sum(seconds_of(rows) * cached_share(rows, exact) for rows in data.scored),
        )

    def _plan_again(self, pace: Pace, encoded_seconds: float) -> None:
        """Stop the encoding if, at this slower pace, a cheaper plan makes better use of the time that is left."""
        plan, workload = self.plan, self.workload
        planned_seconds = workload.speech_seconds * plan.share * len(plan.speeds) + 60 * plan.donor_minutes
        begun = (plan, min(1.0, encoded_seconds / planned_seconds))
        workload = replace(workload, spent_seconds=time.monotonic() - self.started, begun=begun)
        better = make_plan(replace(self.request, max_minutes=plan.max_minutes), workload, pace)
        if estimate_costs(better, workload, pace).encoding < estimate_costs(plan, workload, pace).encoding:
            self.plan, self.pace = better, pace
            raise _Overrun

    def _deadline(self, share: float = 1.0) -> float | None:
        """When that `share` of the time limit is over."""
        minutes = self.plan.max_minutes
        return minutes and self.started + 60 * minutes * share * (1 - _MARGIN_SHARE)

    def _training_minutes(self) -> float | None:
        """What the time limit leaves, once saving and scoring have had theirs."""
        deadline = self._deadline(1 - self.plan.self_training_share)
        if deadline is None:
            return None
        closing = estimate_costs(self.plan, self.workload, self.pace).closing
        lm_seconds = min((deadline - self.started) * _LM_SHARE, _MOST_LM_SECONDS)
        closing += 2 * lm_seconds if self.request.text else lm_seconds
        return max(deadline - closing - time.monotonic(), 1.0) / 60

    def _make_trainer(self) -> IsoglossTrainer:
        plan, data, processor = self.plan, self.data, self.processor
        target, *donors = by_language(data.train, processor.languages)
        parts = [take_seconds(target, plan.share * seconds_of(target)), *take_equally(donors, 60 * plan.donor_minutes)]
        replay = take_seconds(data.replay, 60 * plan.replay_minutes, plan.seed)
        set_seed(plan.seed)
        model = self.start.model_for(plan, processor)
        if donors:
            first, *others = processor.languages
            logger.info(
                f"  languages {first} (the target), {', '.join(others)}; conditioning: {model.config.conditioning}"
            )
        arguments = plan.training_arguments(self.output.work, self._training_minutes())
        if not data.scored:  # The user has been told that the run keeps its last weights.
            arguments.averaged_checkpoints = 1
        data = replace(data, train=concatenate_datasets(parts), replay=replay)
        trainer = IsoglossTrainer(model, arguments, train_dataset=data, processing_class=processor)
        trainer.defers_speller = bool(self._untranscribed_seconds)
        return trainer
