"""`pipeline`: Transformers' speech pipeline, with any audio format, long recordings and isogloss's decoding."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import repeat, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from datasets import Dataset
from transformers import AutomaticSpeechRecognitionPipeline
from transformers.trainer_utils import unwrap_peft_model

from isogloss import processes
from isogloss.configuration.checkpoints import hub_options_of, read_config
from isogloss.corpus import load_corpus
from isogloss.devices import choose_device
from isogloss.errors import IsoglossError
from isogloss.features.precision import choose_precision
from isogloss.hub import OF_THE_WEIGHTS, Shareable
from isogloss.inference.dispatch import TASK
from isogloss.inference.drafting.drafter import Drafter
from isogloss.inference.drafting.segments import with_own_sentences
from isogloss.inference.options import DecoderFactory, DecodingOptions
from isogloss.inference.own_lm import save_default_lm
from isogloss.inference.recognizer import Languages, Recognizer, Source
from isogloss.kernel_caches import keep_few_kernels
from isogloss.modeling.auto import load_model
from isogloss.modeling.base import IsoglossModel
from isogloss.processing.audio import Clip
from isogloss.processing.columns import column, corpus_labels
from isogloss.processing.processor import IsoglossProcessor
from isogloss.processing.stock import choice_of_language, find_target_language
from isogloss.transcript import Replacement, Transcript, Word

if TYPE_CHECKING:
    from isogloss.decoding.decoder import Decoder
    from isogloss.decoding.ngram import NgramModel
    from isogloss.decoding.settings import SearchSettings

_DECODING = frozenset(option.name for option in fields(DecodingOptions))
_CALL_OPTIONS = _DECODING | {"return_timestamps", "sampling_rate", "output_fusion_weights"}
# The stock pipeline needs these for speed and for long audio. This one sizes batches and pieces itself.
_NOT_NEEDED = frozenset({"batch_size", "num_workers", "chunk_length_s", "stride_length_s"})


class IsoglossPipeline(Shareable, AutomaticSpeechRecognitionPipeline):
    """Speech in, text out. Make one with `isogloss.pipeline`.

    Audio is a path, bytes, a `datasets` audio cell, a corpus row, or an array with `sampling_rate=`. A list or a
    corpus gives a list of results, and any other iterable gives them lazily.
    """

    _outdates = OF_THE_WEIGHTS

    def __init__(
        self,
        model: IsoglossModel,
        processor: IsoglossProcessor | None = None,
        hub_options: Mapping[str, Any] | None = None,
        cache: bool = False,
        int8: bool = False,
        device: str | int | torch.device | None = None,
        exact: bool = False,
        **kwargs: Any,
    ) -> None:
        model = unwrap_peft_model(model)  # Its matrices stay in place in the layers.
        if not isinstance(model, IsoglossModel):
            raise IsoglossError("This pipeline runs isogloss models. Load a stock checkpoint with isogloss.pipeline.")
        extractor, tokenizer = (kwargs.pop(name, None) for name in ("feature_extractor", "tokenizer"))
        if processor is None:  # `transformers.pipeline` loads a processor's parts only.
            processor = IsoglossProcessor.for_config(extractor, tokenizer, model.config)
            hub_options = tokenizer.hub_options
            kwargs.pop("local_files_only", None)
        if exact and model.dtype != torch.float32:
            raise IsoglossError(f"Exact results need float32, and the model is in {model.dtype}. Leave dtype out.")
        if device is None:
            device = "cpu" if int8 else processes.device()
        if isinstance(device, str | torch.device):
            device = choose_device(device)
            model.to(device)  # Among several processes, the stock pipeline stays wherever the model is.
        super().__init__(
            model, processor.feature_extractor, processor.tokenizer, processor=processor, device=device, **kwargs
        )
        self._defaults = {name: kwargs[name] for name in _CALL_OPTIONS & kwargs.keys()}
        keep_few_kernels()
        self._cache, self._precision = cache, choose_precision(model, exact or cache, int8)
        model.eval()
        self._listen_with(processor, hub_options or {})

    def _listen_with(self, processor: IsoglossProcessor, hub_options: Mapping[str, Any]) -> None:
        self.processor, self.tokenizer = processor, processor.tokenizer
        self.recognizer = Recognizer(self.model, processor, self._cache, self._precision)
        self._decoders = DecoderFactory(self.recognizer, **hub_options)

    def swap_adapter(self, name: str | os.PathLike[str], **hub_options: Any) -> None:
        """Take on another language's adapters, head, alphabet and n-gram model, keeping the loaded backbone."""
        self._listen_with(self.model.swap_adapter(name, **hub_options), hub_options)

    @property
    def precision(self) -> str:
        """What the encoder computes in, such as "int8" or "float32". It is the same for every call."""
        return self._precision.name

    @property
    def frame_seconds(self) -> float:
        """The time from one frame of logits to the next."""
        return self.recognizer.frame_seconds

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """Transcribe. The options are those of `DecodingOptions`, `sampling_rate`, and two that add to the result.

        Returns:
            For each input a dict with `text`, `written` and `segments`; `unfamiliar` if the speech is unlike that of
            training; `precision`, unless that is float32; `language` if the model has one,
            and `language_probability` if the model chose it; the joint model's `dialect` and `dialect_probabilities`;
            with `return_timestamps="word"`, `chunks` of `text`, `timestamp` (start, end) and
            `confidence`; with `n_best`, `alternatives`; with `output_fusion_weights`, `fusion_weights`; and with
            `pronunciations`, `replacements` of `heard`, `hotword`, `timestamp` and `distance`.
        """
        options = self._options(options)
        timestamps = options.pop("return_timestamps", None)
        if timestamps not in (None, False, True, "word"):
            raise IsoglossError(f'return_timestamps must be "word", not {timestamps!r}. `align` gives letters\' times.')
        transcripts = self.transcribe(inputs, **options)
        corrected = options.get("pronunciations") is not None
        return _shaped_like(inputs, (_result(one, bool(timestamps), corrected=corrected) for one in transcripts))

    def transcribe(self, inputs: Any, **options: Any) -> Iterator[Transcript]:
        """A `Transcript` for each input, as the writers take them. One that fails has an `error` and raises nothing."""
        options = self._options(options)
        decoding, with_weights = _decoding(options), bool(options.get("output_fusion_weights"))
        languages: Languages = repeat(decoding.language)
        if decoding.row_languages:
            if not isinstance(inputs, Dataset) or not corpus_labels(inputs := load_corpus(inputs, need_text=False)):
                raise IsoglossError("The rows' languages can be read only from a corpus with a language column.")
            languages = column(inputs, "language")
        sources, heard_sources = tee(sources_of(inputs, options.get("sampling_rate")))
        decoders, search = self._decoders(decoding), self._decoders.joint_search(decoding)
        heard = self.recognizer.transcribe(sources, decoders, decoding.n_best, languages, with_weights, search)
        names = [] if self.model.conditioning is None else self.model.config.languages
        drafter = Drafter(self._decoders.habits, decoders, decoding, names, is_calibrated=search is None)
        return drafter(zip(heard, heard_sources, strict=True))

    def find(
        self,
        inputs: Any,
        words: str | Iterable[str],
        *,
        limit: int = 20,
        language: str | None = None,
        sampling_rate: int | None = None,
    ) -> list[dict[str, Any]]:
        """The places in all of `inputs` where a word or phrase is probably spoken: for each of `words`, best first.

        Each has `word`, `audio`, `input` (the recording's place, from 0), `start`, `end`, `score` and `heard`. What
        the model hears is cached, so a second search encodes nothing.
        """
        from isogloss.inference.finding import find_words

        asked = [words] if isinstance(words, str) else list(words)
        hits, errors = find_words(self.recognizer, list(sources_of(inputs, sampling_rate)), asked, limit, language)
        if errors:
            raise IsoglossError(errors[0])
        return [hit.to_dict() for hit in hits]

    def decoder(self, language: int = 0, **options: Any) -> Decoder:
        """What turns logits into text in a call with these options, for the language with this id."""
        return self._decoders.decoder(_decoding(self._options(options)), language)

    def describe_decoding(self, **options: Any) -> str:
        """How a call with these options would decode, in a few words."""
        return self._decoders.describe(_decoding(self._options(options)))

    def align(
        self,
        inputs: Any,
        text: str | Iterable[str],
        *,
        language: str | None = None,
        sampling_rate: int | None = None,
        itse: bool = False,
    ) -> Any:
        """Find when each word of a known text is spoken: one recording and its text, or lists of both.

        The result is as from a call with word timestamps. Each chunk also has `characters`, and `guessed` is true
        where the alphabet cannot spell the word. `itse` refines the times with an estimator that learns from all
        the recordings of the call, which should hold some minutes of speech.
        """
        texts = [text] if isinstance(text, str) else list(text)
        sources = list(sources_of(inputs, sampling_rate))
        if len(sources) != len(texts):
            raise IsoglossError(f"There are {len(sources)} recordings but {len(texts)} texts. Give one for each.")
        aligned = self.recognizer.align(sources, texts, [language] * len(texts))
        if itse:
            aligned = self.recognizer.refine(sources, aligned)
        cut = map(with_own_sentences, aligned)
        return _shaped_like(inputs, (_result(transcript, timestamps=True, aligned=True) for transcript in cut))

    def logits(self, inputs: Any, sampling_rate: int | None = None, *, language: str | None = None) -> list[np.ndarray]:
        """(frames, symbols) for each input."""
        return list(self.recognizer.logits(sources_of(inputs, sampling_rate), repeat(language)))

    def language_models(self) -> dict[int, tuple[NgramModel, SearchSettings]]:
        """The model's own n-gram models with their weights, by their language's id."""
        found = {one: self._decoders.language_model(DecodingOptions(), one) for one in self._decoders.languages}
        return {language: (lm, settings) for language, (lm, settings) in found.items() if lm is not None}

    def _save_in(self, folder: Path, **kwargs: Any) -> None:
        """Save the model, its processor, its own n-gram models and what it has learned for drafts."""
        self.processor.save_pretrained(folder)
        self.model.save_pretrained(folder, **kwargs)
        self._decoders.habits.save(folder)
        for language, (lm, settings) in self.language_models().items():
            save_default_lm(folder, lm, settings, language)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := sorted(options.keys() - _CALL_OPTIONS - _NOT_NEEDED):
            raise IsoglossError(f"Unknown option {unknown[0]}. The options are: {', '.join(sorted(_CALL_OPTIONS))}.")
        return {}, {}, {name: options[name] for name in _CALL_OPTIONS & options.keys()}

    def _options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a call, over those given when the pipeline was made."""
        merged = self._defaults | self._sanitize_parameters(**options)[2]
        if merged.get("hotwords") is None and "pronunciations" not in options:
            merged.pop("pronunciations", None)  # The pipeline's own matrix waits for a call with hotwords.
        return merged


def pipeline(
    model: str | os.PathLike[str] | IsoglossModel, processor: IsoglossProcessor | None = None, **options: Any
) -> IsoglossPipeline:
    """A speech recognition pipeline, on a GPU if there is one.

    Args:
        model: A folder or Hub name, of an isogloss model or adapter or of a stock CTC checkpoint; or a model.
        processor: By default, the one saved with the model.
        options: `device` ("cpu", "cuda" or "mps"), `dtype`, an adapter's `backbone`, Hub options such as `revision`
            and `token`, and defaults for every call. In a checkpoint such as MMS, `language` or `target_lang` chooses
            the adapter and alphabet. `cache=True` keeps the encoder's frozen features of what is heard in the cache.
            The encoder computes in the quickest precision that keeps the error rate; `exact=True` makes that float32,
            as the cache does, and `int8=True` 8-bit integers wherever the processor has them.
    """
    hub_options = hub_options_of(options)
    options = {name: value for name, value in options.items() if name not in hub_options}
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        loading = {"dtype": options.pop("dtype", torch.float32), "backbone": options.pop("backbone", None)}
        choice = _language_choice(name, options.pop("target_lang", None), options.get("language"), hub_options)
        model = load_model(name, **loading, **choice, **hub_options)
        model.name_or_path = name  # Its n-gram model is looked for there.
        processor = processor or IsoglossProcessor.from_pretrained(name, **choice, **hub_options)
    if processor is None:
        raise IsoglossError("Give a model's folder or Hub name, or an isogloss model with its processor.")
    return IsoglossPipeline(model, processor, hub_options, task=TASK, **options)


def _language_choice(
    name: str, target_lang: str | None, language: str | None, hub_options: Mapping[str, Any]
) -> dict[str, Any]:
    """The loaders' option that picks an adapter and alphabet, for a checkpoint that has them for each language."""
    read_config(name, **hub_options)  # A name that is no model gets its own message.
    choose = choice_of_language if target_lang is None else find_target_language
    found = choose(name, target_lang or language, **hub_options)
    return {"target_lang": found} if found else {}


def _decoding(options: Mapping[str, Any]) -> DecodingOptions:
    return DecodingOptions(**{name: options[name] for name in _DECODING & options.keys()})


def _is_single(inputs: Any) -> bool:
    single = str | bytes | bytearray | os.PathLike | Mapping | Clip | np.ndarray | torch.Tensor
    return isinstance(inputs, single) or hasattr(inputs, "get_all_samples")


def _shaped_like(inputs: Any, results: Iterator[dict[str, Any]]) -> Any:
    if _is_single(inputs):
        return next(results)
    return list(results) if isinstance(inputs, list | tuple | Dataset) else results


def sources_of(inputs: Any, rate: int | None = None) -> Iterator[Source]:
    """The clip of each input or corpus row, or the reason why it has none."""
    if isinstance(inputs, Dataset):
        inputs = load_corpus(inputs, need_text=False)
    for audio in [inputs] if _is_single(inputs) else inputs:
        try:
            yield Clip.from_row(audio) if isinstance(audio, Mapping) and "audio" in audio else Clip.of(audio, rate=rate)
        except IsoglossError as error:
            yield error


def _result(transcript: Transcript, timestamps: bool, aligned: bool = False, corrected: bool = False) -> dict[str, Any]:
    if transcript.error is not None:
        raise IsoglossError(transcript.error)
    result: dict[str, Any] = {"text": transcript.text}
    if transcript.written is not None:
        result |= {"written": transcript.written, "segments": [segment.to_dict() for segment in transcript.segments]}
    if transcript.unfamiliar:
        result["unfamiliar"] = True
    if timestamps:
        result["chunks"] = [_aligned_chunk(word) if aligned else _chunk(word) for word in transcript.words]
    if transcript.precision not in (None, "float32"):
        result["precision"] = transcript.precision
    for name in ("language", "language_probability", "dialect", "dialect_probabilities", "fusion_weights"):
        if getattr(transcript, name) is not None:
            result[name] = getattr(transcript, name)
    if corrected:
        result["replacements"] = [
            {"heard": one.heard, "hotword": one.hotword, "timestamp": _timestamp(one), "distance": one.distance}
            for one in transcript.replacements
        ]
    if transcript.alternatives:
        result["score"] = transcript.score
        result["alternatives"] = [
            _result(one, timestamps, corrected=corrected) | {"score": one.score} for one in transcript.alternatives
        ]
    return result


def _chunk(word: Word) -> dict[str, Any]:
    speaker = {} if word.speaker is None else {"speaker": word.speaker}
    return {"text": word.word, "timestamp": _timestamp(word), "confidence": word.confidence, **speaker}


def _timestamp(span: Word | Replacement) -> tuple[float, float]:
    return round(span.start, 3), round(span.end, 3)


def _aligned_chunk(word: Word) -> dict[str, Any]:
    return _chunk(word) | {"guessed": word.guessed, "characters": list(map(_chunk, word.characters))}
