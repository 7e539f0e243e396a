"""`IsoglossTrainer`: a `Trainer` that reads a corpus through the feature cache."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from transformers import (
    EarlyStoppingCallback,
    EvalPrediction,
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainerState,
    set_seed,
)
from transformers.trainer_utils import EvalLoopOutput, TrainOutput, unwrap_peft_model

from isogloss.errors import IsoglossError
from isogloss.evaluation.metrics import score
from isogloss.features.store import Take
from isogloss.kernel_caches import keep_many_kernels
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.fast import Kernels, has_int8, int8_kernels, using_kernels
from isogloss.modeling.speller import Speller
from isogloss.processing.audio import Clip
from isogloss.processing.collator import IsoglossCollator
from isogloss.processing.history import length_of
from isogloss.processing.processor import IsoglossProcessor, pad_labels
from isogloss.processing.written import WrittenText
from isogloss.saving import writing
from isogloss.training.arguments import IsoglossTrainingArguments, default_learning_rate
from isogloss.training.batches import CachedLoader, Example
from isogloss.training.best import BestWeights, load_best
from isogloss.training.callbacks import FollowFreeCores, NoiseWarmup, ProgressBar, TimeLimit
from isogloss.training.card import DevScores
from isogloss.training.checkpoints import STATE_FILE, describe_run, last_checkpoint, refuse_changes, saved_run
from isogloss.training.continuing import Change, StayNear, is_continued, report_change
from isogloss.training.default_decoding import EarlierLm, choose_decoding, earlier_lms
from isogloss.training.evaluation import Heard, hear, target_rows
from isogloss.training.feed import Feed
from isogloss.training.halves import Halves, can_be_halved
from isogloss.training.optimizer import parameter_groups
from isogloss.training.phases import Phase, checkpoint_to_resume, learning_curve, phase_of, split_into_phases
from isogloss.training.processor_time import FreeCores
from isogloss.training.publishing import PublishingTrainer
from isogloss.training.readout import fit_readout
from isogloss.training.sampling import DurationSampler
from isogloss.training.scoring import load_for_scoring, score_examples
from isogloss.training.spelling import SpellerLesson
from isogloss.training.streaming import StreamLoader

logger = logging.getLogger(__name__)

keep_many_kernels()  # On import, since a script may make a pipeline before it makes its trainer.

_SAMPLE_ROWS = 24
_UNLEARNED_TRAINING_CER, _UNLEARNED_DEV_CER = 0.75, 0.9
LEARNED_NOTHING = (
    "The model has not learned: its output is blank or nearly all wrong. Likely causes: too few steps (allow more time "
    "or epochs), a learning rate that is too high, transcripts that do not belong to their recordings (run `isogloss "
    "check`), or too little speech for so many letters."
)
_UNLIKE_ITS_SPEECH = (
    "The starting model recognises next to nothing of this speech, so learning it could spoil the model. See whether "
    "the tier and the times are right, with `isogloss check CORPUS --with MODEL`. If this is another language or "
    "spelling, add --forget (in Python, forget=True)."
)


class IsoglossTrainer(PublishingTrainer):
    """Trains an isogloss model on corpora: anything that `load_corpus` reads, or a streaming dataset.

    Rows that cannot be used are named and left out before the first step. The frozen part of the encoder runs once
    for each utterance and speed. Batches hold `args.batch_seconds` of audio. With an `eval_dataset`, the log shows
    its CER and a sample, and the run ends with the best weights. With several languages, the error rates are the
    target's: the first in `config.languages`.

    A model that has been trained before keeps what it knows: its earlier speech is replayed, or else its weights stay
    near where they were, and its starting weights are a candidate for the best.

    `predict` and `compute_metrics` get the likeliest id of each frame, in the corpus's order, rather than logits.

    Attributes:
        has_learned: After `train`, whether the model's output is better than blank or random.
        steps_run, epochs_run: After `train`, those of all its phases together.
        dev_cer: After `train`, the target's greedy CER on the dev set, without a speller.
        dev_scores: After `save_model`, those of the saved model.
        on_encoded: Is called with each batch of training speech that goes into the cache.
        saving_deadline: When `save_model` must stop tuning an n-gram model, on `time.monotonic`'s clock.
        defers_speller: Whether `train` leaves it to the caller to call `teach_speller`.
        texts: The written texts, already normalised, that `save_model` may add to the target's n-gram model.
    """

    args: IsoglossTrainingArguments
    processing_class: IsoglossProcessor
    optimizer: torch.optim.Optimizer | None

    def __init__(
        self,
        model: IsoglossModel,
        args: IsoglossTrainingArguments,
        data_collator: IsoglossCollator | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: IsoglossProcessor | None = None,
        **kwargs: Any,
    ) -> None:
        processor: Any = processing_class or getattr(data_collator, "processor", None)
        _check_parts(unwrap_peft_model(model), args, data_collator, processor)
        self._feed = Feed(unwrap_peft_model(model), processor, args)
        train_dataset = self._feed.open(train_dataset)
        if eval_dataset is not None and not isinstance(eval_dataset, dict):
            args.schedule_scoring()
        self._cores, self._bar, self._time_limit, self._stay_near = FreeCores(), ProgressBar(), TimeLimit(), StayNear()
        callbacks = [NoiseWarmup(), self._time_limit, FollowFreeCores(self._cores), self._stay_near, BestWeights()]
        callbacks += [self._bar, *([EarlyStoppingCallback(args.patience)] if args.patience else [])]
        kwargs["callbacks"] = [*callbacks, *(kwargs.get("callbacks") or ())]
        super().__init__(model, args, data_collator, train_dataset, eval_dataset, processor, **kwargs)
        for printer in (PrinterCallback, ProgressCallback):
            self.remove_callback(printer)
        self.has_learned, self.epochs_run, self.dev_cer = False, 0.0, 0.0
        self.dev_scores: DevScores | None = None
        self.on_encoded: Callable[[list[Take]], None] | None = None
        self.saving_deadline: float | None = None
        self.texts: Sequence[WrittenText] = ()
        self.steps_run, self._merged_lora, self._makes_optimizer = 0, False, self.optimizer is None
        self._steps_done, self._continued = 0, False
        self._earlier_lms: dict[int, EarlierLm] = {}
        self.defers_speller = False
        self._earlier_speller: Speller | None = None
        self._halves = Halves()
        self._kernels: Kernels = {}

    @property
    def recognizer(self) -> IsoglossModel:
        """The model, without any peft wrapper."""
        return unwrap_peft_model(self.model)

    @property
    def dev_clips(self) -> list[Clip]:
        """After `train`, the target's dev speech."""
        return [example.takes[0].clip for example in self._feed.target_dev]

    # Training

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> TrainOutput:
        """Train as `Trainer` does, then teach the speller and merge any LoRA matrices.

        Resuming with other data or settings is refused.
        """
        given, model = self.args, self.recognizer
        deadline = None if given.max_minutes is None else time.monotonic() + 60 * given.max_minutes
        if self._merged_lora:
            model.set_tuning("lora", model.config.tuned_layers)
            self._merged_lora = False
        checkpoint = checkpoint_to_resume(given.output_dir, resume_from_checkpoint)
        self._continued = is_continued(model, checkpoint)
        self._feed.read(self.train_dataset, self.eval_dataset, self._continued)
        name, history, tuning = model.name_or_path, model.history, (model.config.tune, model.config.tuned_layers)
        speller = model.speller
        self._earlier_speller = speller or self._earlier_speller
        model.set_speller(None)  # Checkpoints are compared by the head alone.
        try:
            return self._train(checkpoint, deadline, kwargs)
        except BaseException:  # The next call must find the same run.
            model.set_speller(speller)
            model.name_or_path, model.history = name, history
            if model.config.tune != tuning[0]:
                model.set_tuning(*tuning)
            raise
        finally:
            self.args = given
            self._halves.close()
            self._kernels = {}
            self._cores.restore()
            self._bar.close()

    def _train(self, checkpoint: Path | None, deadline: float | None, options: dict[str, Any]) -> TrainOutput:
        model, feed, args = self.recognizer, self._feed, self._settled_arguments()
        tune, tuned_layers = model.config.tune, model.config.tuned_layers
        phases = split_into_phases(args, tune)
        first = phase_of(checkpoint, phases)
        if phases[first].tune != tune:
            model.set_tuning(phases[first].tune, tuned_layers)
        feed.encode(self.on_encoded)
        heard_before = self._take_stock(phases, is_first_run=not self.steps_run)
        feed.teach_the_model()
        alphabet = self.processing_class.alphabet
        self._checkpoints.run = describe_run(feed.drawn_from, feed.dev, alphabet, model.config, args)
        self._checkpoints.run |= {"tune": tune, "continued": self._continued}
        if checkpoint is not None:
            refuse_changes(saved_run(checkpoint), self._checkpoints.run)
        model.name_or_path = ""  # The n-gram weights in its old folder were tuned for the old weights.

        head_deadline = deadline if self.defers_speller else self.speller_lesson().start_before(deadline)
        states = [_final_state(phase) for phase in phases[:first]]
        for phase in phases[first:]:
            if states:
                set_seed(args.seed)  # A resumed run has drawn other random numbers so far.
                model.set_tuning(phase.tune, tuned_layers)
                phase.args.earlier_epochs += states[-1].epoch or 0
                feed.encode()
            may_be_best = heard_before is not None or bool(states)
            phase.args.eval_on_start |= may_be_best and phase.args.load_best_model_at_end and checkpoint is None
            output = self._train_phase(phase, checkpoint, head_deadline, options)
            states.append(self.state)
            checkpoint = None

        self.steps_run = sum(state.global_step for state in states)
        self.epochs_run = sum(state.epoch or 0 for state in states)
        heard = self._settle_weights(heard_before)
        self._conclude(heard_before, heard)
        model.history = replace(feed.history(), curve=learning_curve(states))
        if not self.defers_speller:
            self.teach_speller(deadline)
        self._merged_lora = tune == "lora" and model is self.model
        if self._merged_lora:
            model.set_tuning("head", tuned_layers)  # The saved model is then as fast as a plain one, and needs no peft.
        return output._replace(global_step=self.steps_run)

    def teach_speller(self, deadline: float | None) -> None:
        """Give the trained model a speller if one helps. `deadline` is on `time.monotonic`'s clock."""
        earlier, self._earlier_speller = self._earlier_speller, None
        if self._merged_lora:
            self._feed.drop_stores()
        if self.has_learned:
            self.speller_lesson().give(None if self.args.forget else earlier, self.steps_run, deadline)

    def speller_lesson(self) -> SpellerLesson:
        """The lesson that the speech of the last `train` allows."""
        return SpellerLesson(self.recognizer, self.processing_class, self._feed, self.args, self.accelerator)

    def _settled_arguments(self) -> IsoglossTrainingArguments:
        """A copy of the arguments, with the defaults that depend on the model and the data."""
        args, model, continued = self.args.copy(), self.recognizer, self._continued
        if "learning_rate" in args.unset:
            args.learning_rate = default_learning_rate(continued, model.config.tune)
        if args.head_share and not (self._makes_optimizer and model is self.model):
            raise IsoglossError("head_share cannot be honoured with an optimiser of your own, or a peft wrapper.")
        if self._feed.dev and not isinstance(self.eval_dataset, dict):
            args.schedule_scoring()
        if (args.patience or args.averaged_checkpoints > 1) and not args.load_best_model_at_end:
            raise IsoglossError("patience and averaged_checkpoints need one eval_dataset, and load_best_model_at_end.")
        return args

    def _take_stock(self, phases: list[Phase], is_first_run: bool) -> list[str] | None:
        """Arrange to keep what the model knows. Returns its transcripts of the dev set, if it knows anything."""
        model, feed = self.recognizer, self._feed
        may_know = self._continued or not model.config.mix_layers  # The latter may be a stock checkpoint's head.
        knows = may_know and self._sample_cer() <= _UNLEARNED_TRAINING_CER
        if not knows:
            if self._has_something_to_lose():
                raise IsoglossError(_UNLIKE_ITS_SPEECH)
            feed.forget_earlier()
        if is_first_run and knows and not self.args.forget:
            self._earlier_lms = earlier_lms(model.name_or_path, self.processing_class.languages)
        lost_seconds = feed.data.earlier.lost_seconds
        self._stay_near.hold(model, lost_seconds, sum(example.seconds for example in feed.train))
        for phase in phases:
            if knows and "noise_warmup_epochs" in phase.args.unset:
                phase.args.noise_warmup_epochs = 0  # It is already able to learn its rows by heart.
            if lost_seconds >= 1 and "weight_decay" in phase.args.unset:
                phase.args.weight_decay = 0.0  # Decay would pull its weights away from where they are.
        return self._transcripts(feed.target_dev, exact=True) if knows else None

    def _has_something_to_lose(self) -> bool:
        """Whether the model has really learned earlier speech that this run is meant to keep."""
        data = self._feed.data
        if len(data.replay):
            return self._sample_cer(replayed=True) <= _UNLEARNED_TRAINING_CER
        scores = [point["cer"] for point in self.recognizer.history.curve if "cer" in point]
        return data.earlier.lost_seconds >= 1 and min(scores, default=0.0) <= _UNLEARNED_TRAINING_CER

    def _train_phase(
        self, phase: Phase, checkpoint: Path | None, deadline: float | None, options: dict[str, Any]
    ) -> TrainOutput:
        now = time.monotonic()
        self._time_limit.deadline = deadline and now + phase.time_share * (deadline - now)
        self.args = self.for_our_callbacks(phase.args)
        self.model_wrapped = self.model
        if self.args.int8_cache and self.args.device.type == "cpu" and has_int8():
            self._kernels = int8_kernels(self.recognizer.encoder)
        self._steps_done = _state_in(checkpoint).global_step if checkpoint else 0
        if self._makes_optimizer:
            self.optimizer, self.lr_scheduler = None, None
        try:
            return super().train(checkpoint and str(checkpoint), **options)
        except Exception:
            unfinished, self._checkpoints.unfinished = self._checkpoints.unfinished, None
            with writing(unfinished) if unfinished else nullcontext():
                raise
        finally:
            # accelerate has wrapped the model's forward in mixed precision. The user gets back the model that is saved.
            self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)

    def _settle_weights(self, heard_before: list[str] | None) -> list[str]:
        """Undo an average of checkpoints that does harm. Returns the dev set's transcripts by the weights that stay."""
        dev = self._feed.target_dev
        heard = self._transcripts(dev, exact=True)
        if not heard_before or self.args.averaged_checkpoints == 1:
            return heard
        if not Change.between([example.text for example in dev], heard_before, heard).is_harm:
            return heard
        # The best single weights can be the starting ones, so they are never worse on the dev set.
        logger.info("The averaged weights are worse than the starting ones, so the best single ones are kept.")
        load_best(self.recognizer, self.args, self.state, count=1)
        return self._transcripts(dev, exact=True)

    def _conclude(self, heard_before: list[str] | None, heard: list[str]) -> None:
        """Fit what is not trained by steps, and say what the run has come to."""
        feed, readout = self._feed, getattr(self.recognizer, "readout", None)
        if readout is not None and feed.data.earlier.lost_seconds < 1:  # A part of the speech would fit it worse.
            fit_readout(readout, feed.train, feed.dev, self._run_on)
        references = [example.text for example in feed.target_dev]
        fits_its_rows = self._sample_cer(show=not feed.dev) <= _UNLEARNED_TRAINING_CER
        self.dev_cer = _cer(references, heard)
        self.has_learned = fits_its_rows and self.dev_cer <= _UNLEARNED_DEV_CER
        if not self.has_learned:
            logger.warning(LEARNED_NOTHING)
        elif heard_before:
            report_change(references, heard_before, heard)

    def set_initial_training_values(self, args: Any, dataloader: Any) -> tuple[Any, ...]:
        """`Trainer` would take one more step after resuming from its last, if that was in the middle of an epoch."""
        epochs, *others = super().set_initial_training_values(args, dataloader)
        return 0 if 0 < args.max_steps <= self._steps_done else epochs, *others

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            kind, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(self.args, self.model)
            self.optimizer = kind(parameter_groups(self.recognizer, self.args), **options)
        return self.optimizer

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        step = partial(super().training_step, model, num_items_in_batch=num_items_in_batch)
        has_own_loss = self.compute_loss_func is not None or type(self).compute_loss is not Trainer.compute_loss
        if can_be_halved(model) and self.args.gradient_accumulation_steps == 1 and not has_own_loss:
            return self._halves.run(step, inputs)
        with using_kernels(self._kernels):
            return step(inputs)

    def compute_loss_context_manager(self) -> AbstractContextManager:
        return self.accelerator.autocast()

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # Trainer's estimate is for text models, and counts the weights anew at every step.

    # Data

    def get_train_dataloader(self) -> CachedLoader | StreamLoader:
        args, feed = self.args, self._feed
        if not feed.train:
            feed.read(self.train_dataset, self.eval_dataset, is_continued(self.recognizer, None))
        if feed.stream is not None:
            return feed.stream_loader()

        def progress(epoch: int) -> float:
            return self._time_limit.progress_at(epoch, self.state, -(-len(sampler) // args.gradient_accumulation_steps))

        sampler: DurationSampler = DurationSampler(feed.drawn_from, args, progress)
        return CachedLoader(feed.drawn_from, feed.store(), sampler)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> CachedLoader:
        if isinstance(self.eval_dataset, dict) and isinstance(eval_dataset, str):
            eval_dataset = self.eval_dataset.get(eval_dataset, eval_dataset)
        if eval_dataset is None and self._feed.dev:
            return self._scoring_loader(self._feed.dev)
        source = self.eval_dataset if eval_dataset is None else eval_dataset
        if source is None:
            raise IsoglossError("There is nothing to evaluate on. Give the trainer an eval_dataset.")
        return self._scoring_loader(self._feed.dev_examples(source))

    def get_test_dataloader(self, test_dataset: Dataset) -> CachedLoader:
        return self._scoring_loader(self._feed.test_examples(test_dataset))

    def _scoring_loader(self, examples: list[Example]) -> CachedLoader:
        if not self.is_in_train:
            self._feed.drop_stores()
        return self._feed.scoring_loader(examples, exact=True)

    # Scoring

    def evaluation_loop(
        self, dataloader: CachedLoader, *_: Any, metric_key_prefix: str = "eval", **__: Any
    ) -> EvalLoopOutput:
        """Greedy error rates. Every process scores the whole set, and no logits are kept."""
        examples, heard = list(dataloader.dataset.examples), hear(self.model, dataloader, self.accelerator)
        predictions = heard.padded(self.recognizer.config.blank)
        labels = np.array(pad_labels([example.labels for example in examples]))
        metrics: dict[str, Any] = {}
        if any(example.text for example in examples):
            rows = target_rows(examples)
            references = [examples[row].text for row in rows]
            hypotheses = [self.processing_class.decode(heard.frame_ids[row]) for row in rows]
            scores = score(references, hypotheses)
            name = "dev" if metric_key_prefix == "eval" else metric_key_prefix
            self._bar.show_score(self.state, name, scores["cer"] or 0.0, references[0], hypotheses[0])
            metrics = {"loss": heard.loss, "cer": scores["cer"], "wer": scores["wer"]} | heard.accuracies
        if self.compute_metrics is not None:
            metrics |= self.compute_metrics(EvalPrediction(predictions, labels))
        named = {f"{metric_key_prefix}_{name}": value for name, value in metrics.items() if value is not None}
        return EvalLoopOutput(predictions, labels, named, len(examples))

    def _hear(self, examples: list[Example], exact: bool) -> Heard:
        return hear(self.model, self._feed.scoring_loader(examples, exact), self.accelerator)

    def _transcripts(self, examples: list[Example], exact: bool) -> list[str]:
        return [self.processing_class.decode(ids) for ids in self._hear(examples, exact).frame_ids]

    def _sample_cer(self, *, replayed: bool = False, show: bool = False) -> float:
        """The error rate on a few of the target's rows: those that the run was given to learn, or the `replayed`."""
        sample = [one for one in self._feed.train if not one.language and one.replayed == replayed][:_SAMPLE_ROWS]
        references, hypotheses = [example.text for example in sample], self._transcripts(sample, exact=False)
        cer = _cer(references, hypotheses)
        if show:
            self._bar.show_score(self.state, "training", cer, references[0], hypotheses[0])
        return cer

    def _run_on(self, examples: list[Example]) -> list[int]:
        """Run the model on training or dev examples. Returns their indices in the order that it took them."""
        loader = self._feed.scoring_loader(examples, exact=any(examples[0] is one for one in self._feed.dev))
        hear(self.model, loader, self.accelerator)
        return [index for items in loader.batch_sampler for index, _ in items]

    # Saving

    def finish_saved(self, folder: Path) -> DevScores | None:
        feed, self.dev_scores = self._feed, None
        dev = feed.dev or ([] if self.eval_dataset is None else feed.dev_examples(self.eval_dataset))
        if not (dev or self._earlier_lms):
            if self.texts:
                logger.warning("The texts are not used, since there is no dev set to weigh them on. Give one.")
            return None
        asr = load_for_scoring(folder, self.args.device)
        if dev:
            self.dev_scores = score_examples(asr, dev, feed.dev_kind())
            logger.info(f"Dev scores of the saved model, greedy: {_describe(self.dev_scores)}.")
        if self.has_learned and not self.args.greedy and feed.stream is None:
            choose_decoding(asr, folder, feed.train, dev, self._earlier_lms, self.saving_deadline, self.texts)
        return self.dev_scores

    def card_settings(self) -> dict[str, Any]:
        names = ("batch_seconds", "speeds", "learning_rate", "encoder_learning_rate", "weight_decay", "seed")
        run = self._checkpoints.run
        settled = {name: run[name] for name in names if name in run and name in self.args.unset}
        return {name: settled.get(name, getattr(self.args, name)) for name in names} | {
            "tune": run.get("tune", self.recognizer.config.tune),
            "parent": self._feed.parent,
            "speech_minutes": round(sum(one.seconds for one in self._feed.train if not one.replayed) / 60, 1) or None,
            "total_speech_minutes": round(self.recognizer.history.trained_seconds / 60, 1) or None,
            "machine_labelled_minutes": round(length_of(self.recognizer.history.machine_labelled) / 60, 1),
            "steps_run": self.steps_run,
            "epochs_run": round(self.epochs_run, 1),
        }


def _final_state(phase: Phase) -> TrainerState:
    """The state in which an earlier attempt at the run finished a phase."""
    checkpoint = last_checkpoint(phase.args.output_dir)
    if checkpoint is None:
        raise IsoglossError(f"The checkpoints of the run's first phase are gone from {phase.args.output_dir}.")
    return _state_in(checkpoint)


def _state_in(checkpoint: Path) -> TrainerState:
    return TrainerState.load_from_json(checkpoint / STATE_FILE)


def _cer(references: list[str], hypotheses: list[str]) -> float:
    return (score(references, hypotheses)["cer"] or 0.0) if references else 0.0


def _describe(dev: DevScores) -> str:
    rates = [f"{name.upper()} {rate:.1%}" for name, rate in dev.rates().items()]
    rates += [f"{name} accuracy {share:.1%}" for name, share in dev.accuracies.items()]
    return f"{', '.join(rates)} ({dev.kind})"


def _check_parts(model: Any, args: Any, collator: Any, processor: Any) -> None:
    if not isinstance(model, IsoglossModel):
        raise IsoglossError("IsoglossTrainer trains isogloss models. Load this one with IsoglossForCTC.")
    if not isinstance(args, IsoglossTrainingArguments):
        raise IsoglossError("IsoglossTrainer needs IsoglossTrainingArguments, which take all of TrainingArguments.")
    if not isinstance(processor, IsoglossProcessor):
        raise IsoglossError("IsoglossTrainer needs the model's IsoglossProcessor as processing_class.")
    if collator is not None and type(collator) is not IsoglossCollator:
        raise IsoglossError("IsoglossTrainer batches cached features. For a collator of your own, use a plain Trainer.")
    processor.check_fits(model.config)
