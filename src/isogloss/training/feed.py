"""The trainer's speech: from the corpora that it is given to examples whose features are in the cache."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from datasets import Dataset, IterableDataset

from isogloss import processes
from isogloss.corpus import load_corpus
from isogloss.corpus.splits import Kind
from isogloss.corpus.streams import stretches
from isogloss.errors import IsoglossError
from isogloss.features.batching import pass_batches
from isogloss.features.store import FeatureStore, Take
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.language import PREDICT
from isogloss.processing.columns import corpus_labels
from isogloss.processing.history import History, Spans, joined, spans_of
from isogloss.processing.processor import IsoglossProcessor
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.batches import CachedLoader, Example, make_examples
from isogloss.training.data import TrainingData, report_leaks
from isogloss.training.replay import Earlier, recall, remember
from isogloss.training.rows import (
    NothingUsable,
    check_dialects,
    report_exclusions,
    require_target,
    usable_rows,
    without_test_rows,
)
from isogloss.training.streaming import StreamedBatches, StreamLoader
from isogloss.training.voices import with_speaker_weights

logger = logging.getLogger(__name__)


class Feed:
    """Serves one trainer.

    Attributes:
        data: The run's checked rows, once they are read.
        train: Its training examples. They are sorted, so that the order of the rows changes nothing.
        machine_labelled: The examples that it trains on beside those, whose text the model wrote.
        dev: Its dev examples.
        stream: The streaming dataset, if that is what it trains on. Its first rows then stand for it in `train`.
        parent: The folder or Hub name of the model that the run continues.
    """

    data: TrainingData

    def __init__(self, model: IsoglossModel, processor: IsoglossProcessor, args: IsoglossTrainingArguments) -> None:
        self._model, self._processor, self._args = model, processor, args
        self.train: list[Example] = []
        self.machine_labelled: list[Example] = []
        self.dev: list[Example] = []
        self.stream: IterableDataset | None = None
        self.parent = model.name_or_path or None
        self._streamed: Spans = {}
        self._checked: dict[int, tuple[Any, Dataset]] = {}
        self._stores: dict[bool, FeatureStore] = {}

    def open(self, source: Any) -> Dataset | TrainingData | None:
        """The rows of a `train_dataset`, unchecked."""
        if isinstance(source, IterableDataset):
            if self._args.max_steps < 1:
                raise IsoglossError("A streaming dataset has no known length, so give the arguments max_steps.")
            self.stream = source
            source = next(stretches(source))
        return source if source is None or isinstance(source, TrainingData) else load_corpus(source)

    def read(self, train: Dataset | TrainingData | None, dev: Any, continued: bool) -> None:
        """Check the rows of a run, find a `continued` model's earlier speech, and make the examples."""
        if train is None:
            raise IsoglossError("There is nothing to train on. Give the trainer a train_dataset.")
        data = self.data = train if isinstance(train, TrainingData) else self._gather(train, dev, continued)
        speeds = self._args.speeds if self.stream is None else (1.0,)
        given = self._training_examples(data.train, speeds)
        self.train = with_speaker_weights([*given, *_replayed(self._training_examples(data.replay, (1.0,)))])
        labelled = self._training_examples(data.machine_labelled, (1.0,))
        self.machine_labelled = [replace(example, machine_labelled=True) for example in labelled]
        self.dev = [example for rows in data.devs for example in self._examples(rows)]
        self.dev += _replayed(self._examples(data.earlier_dev))
        languages = self._processor.languages
        require_target(languages, [example.language for example in given], "training data")
        if self.dev:
            require_target(languages, [example.language for example in self.dev], "dev set")

    def _gather(self, corpus: Dataset, dev: Any, continued: bool) -> TrainingData:
        model, languages = self._model, self._processor.languages
        train = self._usable(without_test_rows(corpus, nor_dev_rows=dev is not None))
        sources = dev.values() if isinstance(dev, dict) else [dev]
        devs = [self._usable_dev(source) for source in sources if source is not None]
        for rows in devs:
            report_leaks(train, rows, model.history)
        if model.config.identified_dialects:
            check_dialects(train, None)
        keeps = continued and not self._args.forget and self.stream is None
        earlier = recall(model.history, [train, *devs], languages, corpus) if keeps else Earlier()
        return TrainingData.continuing(train, devs, earlier, next(iter(languages), None), with_earlier_dev=not devs)

    def forget_earlier(self) -> None:
        """Go on without the model's earlier speech."""
        self.data = TrainingData(self.data.train, self.data.devs)
        self.train = with_speaker_weights([example for example in self.train if not example.replayed])
        self.dev = [example for example in self.dev if not example.replayed]

    @property
    def drawn_from(self) -> list[Example]:
        """All the examples that batches are drawn from."""
        return [*self.train, *self.machine_labelled]

    @property
    def target_dev(self) -> list[Example]:
        """The dev examples in the target language."""
        return [example for example in self.dev if not example.language]

    def dev_kind(self) -> Kind:
        """Whether the dev set's speakers are heard in training."""
        if not self.train:
            return "unknown-speaker"
        kind = self.data.kind
        # Only a stream's first rows were compared.
        return "unknown-speaker" if self.stream is not None and kind == "unseen-speaker" else kind

    def dev_examples(self, source: Any) -> list[Example]:
        """The usable rows of a corpus to score on, or of each in a dict."""
        sources = source.values() if isinstance(source, dict) else [source]
        return [example for one in sources for example in self._examples(self._usable_dev(one))]

    def test_examples(self, source: Any) -> list[Example]:
        """All the rows of a corpus to predict."""
        corpus = load_corpus(source, need_text=False, split="all")
        examples = self._examples(corpus)
        return examples if corpus_labels(corpus) else [replace(example, language=PREDICT) for example in examples]

    def _usable(self, corpus: Dataset) -> Dataset:
        frames = self._model.config.label_frames
        return usable_rows(corpus, self._processor.normalizer, frames, self._args.max_utterance_seconds)

    def _usable_dev(self, source: Any) -> Dataset:
        if id(source) not in self._checked:  # Holding the source keeps its id from being reused.
            self._checked[id(source)] = source, self._usable(load_corpus(source, split="dev"))
        return self._checked[id(source)][1]

    def _examples(self, rows: Dataset, speeds: Sequence[float] = (1.0,)) -> list[Example]:
        return make_examples(rows, self._processor, self._model.config, speeds)

    def _training_examples(self, rows: Dataset, speeds: Sequence[float]) -> list[Example]:
        examples = self._examples(rows, speeds)
        for example in examples:
            missing = self._processor.alphabet.missing(example.text)
            if missing:
                raise IsoglossError(
                    f"{example.origin}: the model's alphabet lacks {' '.join(missing)}. Add the corpus's letters with "
                    "`processor = processor.extended(corpus)` and `model.adapt_to(processor)`."
                )
        return sorted(examples, key=lambda example: (example.takes[0].fingerprint, example.text))

    # What the model takes from the data

    def teach_the_model(self) -> None:
        """Give the model what it needs of the training set as a whole."""
        model, train = self._model, self.train
        # A model does best on pieces as long as its training utterances. Very short ones would cut through words.
        longest = min(20, max(8, round(max(example.seconds for example in train))))
        has_lost_speech = self.data.earlier.lost_seconds >= 1
        model.config.piece_seconds = max(longest, model.config.piece_seconds) if has_lost_speech else longest
        labels, dialects = [example.labels for example in train], [example.dialect for example in train]
        model.learn_from(labels, dialects, self._processor.alphabet.space)
        trained = joined(model.history.trained, _spans(train))
        labelled = joined(model.history.machine_labelled, _spans(self.machine_labelled))
        model.history = replace(model.history, trained=trained, held_out=_spans(self.dev), machine_labelled=labelled)

    def history(self) -> History:
        """The model's history after the run. The rows are recorded, so that a later run can replay them."""
        history, data = self._model.history, self.data
        if self.stream is not None:
            return replace(history, trained=joined(history.trained, self._streamed))
        language = next(iter(self._processor.languages), None)
        return replace(history, record=remember(data.train, data.devs, data.earlier, language))

    # Features

    def store(self, exact: bool = False) -> FeatureStore:
        """Training reads quick features. Scoring reads the exact ones that the saved model will compute."""
        if exact not in self._stores:
            args = self._args
            precision, int8 = (torch.float32, False) if exact else (args.precision, args.int8_cache)
            # A run of a counted length must give the same weights whatever the cache holds.
            or_exact = not exact and args.max_minutes is not None
            self._stores[exact] = FeatureStore(self._model, self._processor, precision, exact, int8, or_exact=or_exact)
        return self._stores[exact]

    def drop_stores(self) -> None:
        """Call this when the frozen weights may have changed."""
        self._stores.clear()

    def encode(self, on_batch: Callable[[list[Take]], None] | None = None) -> None:
        """Fill the cache for the layers that are frozen now, and leave out the examples that cannot be decoded."""
        self.drop_stores()
        self._model.eval()
        progress = not self._args.disable_tqdm
        self.train = _readable(self.train, self._fill(self.store(), self.train, progress, on_batch))
        if labelled := self.machine_labelled:
            self.machine_labelled = _readable(labelled, self._fill(self.store(), labelled, progress))
        if self.dev:
            self.dev = _readable(self.dev, self._fill(self.store(exact=True), self.dev, progress))

    def _fill(
        self,
        store: FeatureStore,
        examples: list[Example],
        progress: bool,
        on_batch: Callable[[list[Take]], None] | None = None,
    ) -> dict[Take, IsoglossError]:
        takes = [take for example in examples for take in example.takes]
        if processes.count() > 1:  # Each encodes a share, and then finds the others' in the cache.
            store.fill(takes[processes.rank() :: processes.count()], progress=progress)
            processes.wait()
        return store.fill(takes, progress=progress, on_batch=on_batch)

    def scoring_loader(self, examples: list[Example], exact: bool) -> CachedLoader:
        """Each example once, at its first speed."""
        batches = pass_batches([example.seconds for example in examples], self._args.device.type)
        return CachedLoader(examples, self.store(exact), [[(index, 0) for index in batch] for batch in batches])

    def stream_loader(self) -> StreamLoader:
        """Batches of the streaming dataset."""
        return StreamLoader(StreamedBatches(self.stream, self._stretch_examples, self.store(), self._args))

    def _stretch_examples(self, rows: Dataset) -> list[Example]:
        """The usable examples of a stretch of the stream. Each is heard at its own speed, and encoded now."""
        try:
            examples = self._training_examples(self._usable(without_test_rows(load_corpus(rows))), (1.0,))
            examples = _readable(examples, self._fill(self.store(), examples, progress=False))
        except NothingUsable as error:
            logger.warning(str(error))
            return []
        self._streamed = joined(self._streamed, _spans(examples))
        return with_speaker_weights(examples)


def _replayed(examples: list[Example]) -> list[Example]:
    return [replace(example, replayed=True) for example in examples]


def _spans(examples: list[Example]) -> Spans:
    return spans_of((example.takes[0].clip, example.seconds) for example in examples)


def _readable(examples: list[Example], failures: Mapping[Take, IsoglossError]) -> list[Example]:
    """Headers were checked before, but damage further into a file shows only when it is decoded."""
    broken = [f"{one.origin}: {failures[one.takes[0]]}" for one in examples if one.takes[0] in failures]
    report_exclusions(broken, len(broken), len(examples))
    return [example for example in examples if example.takes[0] not in failures]
