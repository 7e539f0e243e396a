"""`IsoglossTrainer`: a `Trainer` that reads a corpus through the feature cache."""

from __future__ import annotations

import json
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from safetensors.torch import save_file
from transformers import EvalPrediction, PrinterCallback, ProgressCallback
from transformers.trainer_utils import EvalLoopOutput, TrainOutput, unwrap_peft_model

from isogloss.corpus import load_corpus
from isogloss.corpus.splits import split_kind
from isogloss.errors import IsoglossError
from isogloss.evaluation.metrics import score
from isogloss.features.batching import length_batches, pass_seconds
from isogloss.features.store import FeatureStore
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.processing.collator import IsoglossCollator
from isogloss.processing.processor import IsoglossProcessor, pad_labels
from isogloss.training import checkpoints
from isogloss.training.arguments import ENCODER_LEARNING_RATES, IsoglossTrainingArguments
from isogloss.training.batches import CachedLoader, DurationSampler, Example, make_examples
from isogloss.training.callbacks import ProgressBar, TimeLimit
from isogloss.training.card import DevScores
from isogloss.training.publishing import PublishingTrainer
from isogloss.training.rows import Checked, report_exclusions, usable_rows
from isogloss.training.scoring import score_folder

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 32
_BLANK_RUN = (
    "The model writes nothing or almost nothing. Likely causes: too few steps (allow more time or epochs), a learning "
    "rate that is too high, transcripts that do not belong to their recordings (run `isogloss check`), or too little "
    "speech for so many letters."
)


class IsoglossTrainer(PublishingTrainer):
    """Trains an `IsoglossForCTC` on corpora: anything that `load_corpus` reads.

    Rows that cannot be used are named and left out before the first step. The frozen part of the encoder runs once
    for each utterance and speed. Batches hold `args.batch_seconds` of audio. With an `eval_dataset`, the log shows
    its CER and a sample, and the run ends with the best checkpoint's weights.

    `predict` and `compute_metrics` get the likeliest id of each frame, in the corpus's order, rather than logits.
    """

    args: IsoglossTrainingArguments
    processing_class: IsoglossProcessor

    def __init__(
        self,
        model: IsoglossForCTC,
        args: IsoglossTrainingArguments,
        data_collator: IsoglossCollator | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: IsoglossProcessor | None = None,
        **kwargs: Any,
    ) -> None:
        processor = processing_class or getattr(data_collator, "processor", None)
        _check_parts(unwrap_peft_model(model), args, data_collator, processor)
        if eval_dataset is not None and not isinstance(eval_dataset, dict):
            args.keep_best_checkpoint()
        if train_dataset is not None and not isinstance(train_dataset, Checked):
            train_dataset = load_corpus(train_dataset)
        if args.n_gpu > 1:
            args._n_gpu = 1  # DataParallel cannot share the cache; several GPUs need several processes.
        super().__init__(model, args, data_collator, train_dataset, eval_dataset, processor, **kwargs)
        self._bar, self._time_limit = ProgressBar(), TimeLimit(self.accelerator)
        for printer in (PrinterCallback, ProgressCallback):
            self.remove_callback(printer)
        self.add_callback(self._time_limit)
        self.add_callback(self._bar)
        self._examples: dict[tuple[int, bool], tuple[Any, list[Example]]] = {}
        self._store: FeatureStore | None = None

    @property
    def recognizer(self) -> IsoglossForCTC:
        """The model, without any peft wrapper."""
        return unwrap_peft_model(self.model)

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> TrainOutput:
        """Train as `Trainer` does. Resuming is refused if the data or the settings have changed."""
        if self.args.max_minutes is not None:
            self._time_limit.deadline = time.monotonic() + 60 * self.args.max_minutes
        if self.train_dataset is None:
            raise IsoglossError("There is nothing to train on. Give the trainer a train_dataset.")
        train = self.examples_of(self.train_dataset, training=True)
        devs = self.eval_dataset.values() if isinstance(self.eval_dataset, dict) else [self.eval_dataset]
        dev = [example for corpus in devs if corpus is not None for example in self.examples_of(corpus)]
        self._run = checkpoints.describe_run(
            train, dev, self.processing_class.alphabet, self.recognizer.config, self.args
        )
        resume_from_checkpoint = self._checkpoint_to_resume(resume_from_checkpoint)
        self._store = None  # The frozen weights may have changed since the last call.
        with self.args.main_process_first(desc="encoding"):
            self._fill([*dev, *train])
        output = super().train(resume_from_checkpoint, **kwargs)
        self._conclude(train, has_dev=bool(dev))
        return output

    def _checkpoint_to_resume(self, request: str | bool | None) -> str | None:
        if not request:
            return None
        checkpoint = checkpoints.last_checkpoint(self.args.output_dir) if request is True else Path(request)
        if checkpoint is None or not (checkpoint / checkpoints.RUN_FILE).exists():
            raise IsoglossError(f"There is no whole checkpoint to resume in {checkpoint or self.args.output_dir}.")
        checkpoints.refuse_changes(json.loads((checkpoint / checkpoints.RUN_FILE).read_bytes()), self._run)
        return str(checkpoint)

    def _conclude(self, train: list[Example], has_dev: bool) -> None:
        """Warn of a model that learned nothing. Without dev data, also show how it does on its training rows."""
        sample = train[:_SAMPLE_ROWS]
        ids, _ = self._frame_ids(self._scoring_loader(sample))
        hypotheses = [self.processing_class.decode(row) for row in ids]
        if not has_dev:
            self._show("training", sample, hypotheses)
        if 10 * sum(map(len, hypotheses)) < sum(len(example.text) for example in sample):
            logger.warning(_BLANK_RUN)

    # Data

    def examples_of(self, source: Any, *, training: bool = False) -> list[Example]:
        """The usable rows of a corpus, checked once. Training rows are sorted, so that their order changes nothing."""
        key = (id(source), training)
        if key not in self._examples:
            config, processor = self.recognizer.config, self.processing_class
            corpus = source.rows if isinstance(source, Checked) else None
            if corpus is None:
                limit = self.args.max_utterance_seconds
                corpus = usable_rows(load_corpus(source), processor.normalizer, config.frames, limit)
            examples = make_examples(corpus, processor, config, self.args.speeds if training else (1.0,))
            if training:
                examples.sort(key=lambda example: (example.takes[0].fingerprint, example.text))
            self._examples[key] = source, examples  # Holding the source keeps its id from being reused.
        return self._examples[key][1]

    def _features(self) -> FeatureStore:
        if self._store is None:
            self._store = FeatureStore(self.recognizer, self.processing_class, self.args.precision)
        return self._store

    def _fill(self, examples: list[Example]) -> None:
        self.model.eval()
        takes = [take for example in examples for take in example.takes]
        failures = self._features().fill(takes, progress=not self.args.disable_tqdm and self.is_world_process_zero())
        # Headers were checked before, but damage further into a file shows only when it is decoded.
        for _, kept in self._examples.values():
            broken = {example.origin: failures[example.takes[0]] for example in kept if example.takes[0] in failures}
            report_exclusions([f"{origin}: {error}" for origin, error in broken.items()], len(broken), len(kept))
            kept[:] = [example for example in kept if example.origin not in broken]

    def get_train_dataloader(self) -> CachedLoader:
        args, examples = self.args, self.examples_of(self.train_dataset, training=True)
        seed = args.seed if args.data_seed is None else args.data_seed
        sampler = DurationSampler(examples, args.batch_seconds, seed, args.process_index, args.world_size)
        return CachedLoader(examples, self._features(), sampler)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> CachedLoader:
        source = self.eval_dataset if eval_dataset is None else eval_dataset
        if source is None:
            raise IsoglossError("There is nothing to evaluate on. Give the trainer an eval_dataset.")
        if isinstance(self.eval_dataset, dict) and isinstance(source, str):
            source = self.eval_dataset.get(source, source)
        return self._scoring_loader(self.examples_of(source))

    def get_test_dataloader(self, test_dataset: Dataset) -> CachedLoader:
        corpus = load_corpus(test_dataset, need_text=False)
        return self._scoring_loader(make_examples(corpus, self.processing_class, self.recognizer.config))

    def _scoring_loader(self, examples: list[Example]) -> CachedLoader:
        if not self.is_in_train:
            self._store = None
        batches = length_batches([example.seconds for example in examples], pass_seconds(self.args.device.type))
        return CachedLoader(examples, self._features(), [[(index, 0) for index in batch] for batch in batches])

    # Scoring

    def evaluation_loop(
        self, dataloader: CachedLoader, *_: Any, metric_key_prefix: str = "eval", **__: Any
    ) -> EvalLoopOutput:
        """Greedy error rates. Every process scores the whole set, and no logits are kept."""
        examples = list(dataloader.dataset.examples)
        ids, loss = self._frame_ids(dataloader)
        hypotheses = [self.processing_class.decode(row) for row in ids]
        predictions = np.full((len(ids), max(map(len, ids))), self.recognizer.config.blank, dtype=np.int32)
        for row, frames in zip(predictions, ids, strict=True):
            row[: len(frames)] = frames
        labels = np.array(pad_labels([example.labels for example in examples]))
        metrics: dict[str, Any] = {}
        if any(example.text for example in examples):
            scores = self._show("dev" if metric_key_prefix == "eval" else metric_key_prefix, examples, hypotheses)
            metrics = {"loss": loss, "cer": scores["cer"], "wer": scores["wer"]}
        if self.compute_metrics is not None:
            metrics |= self.compute_metrics(EvalPrediction(predictions, labels))
        named = {f"{metric_key_prefix}_{name}": value for name, value in metrics.items() if value is not None}
        return EvalLoopOutput(predictions, labels, named, len(examples))

    @torch.no_grad()
    def _frame_ids(self, loader: CachedLoader) -> tuple[list[np.ndarray], float]:
        """The likeliest id of each frame of each example, and the loss per label."""
        self.model.eval()
        ids: dict[int, np.ndarray] = {}
        total, labels = 0.0, 0
        for items, batch in zip(loader.batch_sampler, loader, strict=True):
            with self.accelerator.autocast():
                output = self.model(**self._prepare_inputs(batch), num_items_in_batch=1)
            total, labels = total + output.loss.item(), labels + int((batch["labels"] >= 0).sum())
            for (index, _), row, length in zip(items, output.logits.argmax(-1).cpu(), output.lengths, strict=True):
                ids[index] = row[:length].numpy()
        return [ids[index] for index in range(len(ids))], total / max(labels, 1)

    def _show(self, name: str, examples: list[Example], hypotheses: list[str]) -> dict[str, Any]:
        scores = score([example.text for example in examples], hypotheses)
        self._bar.show_score(self.state, name, scores["cer"] or 0.0, examples[0].text, hypotheses[0])
        return scores

    # Optimising

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        """One learning rate for the encoder and one for the rest. Weight decay reaches only matrices and kernels."""
        if self.optimizer is None:
            recognizer, args = self.recognizer, self.args
            encoder_rate = args.encoder_learning_rate
            if encoder_rate is None:
                encoder_rate = ENCODER_LEARNING_RATES[recognizer.config.tune] or ENCODER_LEARNING_RATES["lora"]
            groups: dict[tuple[bool, bool], list[torch.Tensor]] = {}
            for name, weight in recognizer.named_parameters():
                if weight.requires_grad:
                    decays = weight.ndim > 1 and not name.startswith("mix.")
                    groups.setdefault((name.startswith("encoder."), decays), []).append(weight)
            settings = [
                {
                    "params": weights,
                    "lr": encoder_rate if inside else args.learning_rate,
                    "weight_decay": args.weight_decay * decays,
                }
                for (inside, decays), weights in sorted(groups.items())
            ]
            optimizer, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(args, self.model)
            self.optimizer: torch.optim.Optimizer | None = optimizer(settings, **options)
        return self.optimizer

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # Trainer's estimate is for text models, and counts the weights anew at every step.

    # The model card

    def card_settings(self) -> dict[str, Any]:
        names = ("batch_seconds", "speeds", "learning_rate", "encoder_learning_rate", "weight_decay", "seed")
        settings = {"tune": self.recognizer.config.tune} | {name: getattr(self.args, name) for name in names}
        return settings | {"steps_run": self.state.global_step}

    def score_saved(self, folder: Path) -> DevScores | None:
        if self.eval_dataset is None or isinstance(self.eval_dataset, dict) or self.model is not self.recognizer:
            return None
        corpora = [load_corpus(source) for source in (self.train_dataset, self.eval_dataset) if source is not None]
        kind = split_kind(*corpora) if len(corpora) == 2 else "unknown-speaker"
        return score_folder(folder, self.examples_of(self.eval_dataset), kind)[0]

    # Checkpoints

    def _save(self, output_dir: str | None = None, state_dict: dict[str, torch.Tensor] | None = None) -> None:
        """Save as `Trainer` does, but without the pickled arguments, which hold local paths."""
        folder = Path(output_dir or self.args.output_dir)
        if not self.args.should_save:
            return
        folder.mkdir(parents=True, exist_ok=True)
        if self._saving_checkpoint and not self.args.save_frozen_weights and self.model is self.recognizer:
            trained = {name: weight.detach() for name, weight in self.model.named_parameters() if weight.requires_grad}
            save_file(trained, folder / "model.safetensors")
            return
        self.model.save_pretrained(folder, state_dict=state_dict)
        self.processing_class.save_pretrained(folder)

    _saving_checkpoint = False

    def _save_checkpoint(self, model: torch.nn.Module, trial: Any) -> None:
        self._saving_checkpoint = True
        try:
            super()._save_checkpoint(model, trial)
        finally:
            self._saving_checkpoint = False
        if self.args.should_save:
            checkpoints.seal(Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}"), self._run)

    def _init_training_state(self, *args: Any) -> tuple[int, int]:
        position = super()._init_training_state(*args)
        best = Path(self.args.output_dir, f"checkpoint-{self.state.best_global_step}")
        if best.is_dir():  # The saved state names its step, not its path.
            self.state.best_model_checkpoint = str(best)
        return position

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        trained = {name for name, weight in self.model.named_parameters() if weight.requires_grad}
        if missing := sorted(trained.intersection(load_result.missing_keys)):
            raise IsoglossError(f"The checkpoint lacks {missing[0]}, so it is not of this model. Start a new run.")


def _check_parts(model: Any, args: Any, collator: Any, processor: Any) -> None:
    if not isinstance(model, IsoglossForCTC):
        raise IsoglossError("IsoglossTrainer trains an IsoglossForCTC. Load the model with that class.")
    if not isinstance(args, IsoglossTrainingArguments):
        raise IsoglossError("IsoglossTrainer needs IsoglossTrainingArguments, which take all of TrainingArguments.")
    if not isinstance(processor, IsoglossProcessor):
        raise IsoglossError("IsoglossTrainer needs the model's IsoglossProcessor as processing_class.")
    if collator is not None and type(collator) is not IsoglossCollator:
        raise IsoglossError("IsoglossTrainer batches cached features. For a collator of your own, use a plain Trainer.")
    if len(processor.alphabet) != model.config.vocab_size:
        raise IsoglossError("The processor's alphabet is not the model's. Call model.adapt_to(processor) first.")
