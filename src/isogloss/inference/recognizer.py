"""Running a model over any number of recordings of any length, in flat memory."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice, repeat
from operator import attrgetter
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import torch

from isogloss.decoding.decoder import Decoder
from isogloss.decoding.words import with_word_breaks
from isogloss.errors import IsoglossError
from isogloss.features.batching import pad_for_device, pass_batches, pass_seconds
from isogloss.features.precision import Precision, choose_precision
from isogloss.features.store import FeatureStore, Take
from isogloss.features.workers import in_parallel
from isogloss.inference.joining import join_frames, join_logits, join_transcripts
from isogloss.inference.music import is_music_or_noise
from isogloss.inference.pieces import cut_at_pauses
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.language import PREDICT
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.processor import IsoglossProcessor
from isogloss.transcript import Transcript

logger = logging.getLogger(__name__)

WHOLE_SECONDS = 30.0  # A clip up to this long is heard in one piece, as a stock pipeline would hear it.
_SHORTEST_SPEECH = SAMPLING_RATE // 20  # samples; no syllable fits in less
_NAMED_MISMATCHES = 5
_PASSES_PER_WINDOW = 12  # Pieces are sorted by length within a window of this many passes.

Source = Clip | IsoglossError
"""A recording, or the reason why a row has none."""
Languages = Iterable[str | None] | None
"""The language of each recording, where it is given."""
Decoders = Callable[[int], Decoder]
"""The decoder for a language's id."""
BatchSearch = Callable[[Any, list[int]], list[Transcript]]
"""Decodes the model's whole output for a batch, given each item's language id."""


@dataclass
class _Part:
    """A piece of the `item`th recording. Only one that may hold speech has samples, and later the model's results."""

    item: int
    source: Source
    given: int = PREDICT
    start: int = 0
    length: int = 0
    samples: np.ndarray | None = None
    is_whole: bool = False
    is_music: bool = False
    logits: np.ndarray | None = None
    language_probabilities: np.ndarray | None = None
    dialect_probabilities: np.ndarray | None = None
    fusion_weights: np.ndarray | None = None
    transcript: Transcript | None = None
    error: IsoglossError | None = None

    @property
    def language(self) -> int:
        if self.given == PREDICT and self.language_probabilities is not None:
            return int(self.language_probabilities.argmax())
        return max(self.given, 0)

    def drop_music(self) -> None:
        """Take away the text of music or noise. That is the last use of the samples."""
        if self.samples is not None and self.transcript and is_music_or_noise(self.samples, self.transcript):
            self.transcript, self.is_music = None, True
        self.samples = None

    def take(self) -> Take:
        """Its key in the feature cache. A whole clip has the key under which training has cached it."""
        whole = self.source if self.is_whole and isinstance(self.source, Clip) else None
        return Take(whole or Clip.of(self.samples, rate=SAMPLING_RATE), self.length / SAMPLING_RATE)


class _Batch(NamedTuple):
    """The parts of one pass. The last pass of a window `completes` all of that window's parts.

    `length` counts its samples, and in the last pass those of the window that hold no speech.
    """

    parts: list[_Part]
    completes: list[_Part]
    length: int


class Recognizer:
    """A model and its processor at work. Results come back lazily, one for each recording, in order.

    With `cache`, the encoder's frozen part is read from the feature cache, and written to it. That is done in
    float32, unless `cache` is a store of other features. Music gets no text, which is logged if `tells_of_music`.

    Attributes:
        precision: What the model computes in. Unless one is given, that is its own type.
        on_heard: Is called with the seconds of audio that each pass has dealt with.
    """

    def __init__(
        self,
        model: IsoglossModel,
        processor: IsoglossProcessor,
        cache: bool | FeatureStore = False,
        precision: Precision | None = None,
        tells_of_music: bool = True,
    ) -> None:
        processor.check_fits(model.config)
        self.model, self.processor = model, processor
        self.precision = precision or choose_precision(model, exact=True)
        self._store = FeatureStore(model, processor, model.dtype, exact=True) if cache is True else cache or None
        self._tells_of_music = tells_of_music
        self.on_heard: Callable[[float], object] | None = None

    @property
    def frame_seconds(self) -> float:
        """The time from one frame of logits to the next."""
        return self.model.config.inputs_to_logits_ratio / SAMPLING_RATE

    def transcribe(
        self,
        sources: Iterable[Source],
        decoders: Decoders,
        n_best: int = 1,
        languages: Languages = None,
        with_weights: bool = False,
        search: BatchSearch | None = None,
    ) -> Iterator[Transcript]:
        """Transcripts with word times, by `search` or else `decoders`. An unreadable recording's has an `error`."""

        def decoded() -> Iterator[_Part]:
            for window in self._heard(sources, languages, with_weights, search):
                spoken = [part for part in window if part.logits is not None]
                for language in {part.language for part in spoken}:
                    parts = [part for part in spoken if part.language == language]
                    logits = [self._with_word_breaks(part.logits) for part in parts if part.logits is not None]
                    transcripts = decoders(language).decode(logits, self.frame_seconds, n_best=n_best)
                    for part, transcript in zip(parts, transcripts, strict=True):
                        part.logits, part.transcript = None, transcript
                for part in window:
                    part.drop_music()
                yield from window

        for parts in _by_recording(decoded()):
            if self._tells_of_music:
                _tell_of_music(parts)
            pieces = [(part.start / SAMPLING_RATE, part.transcript) for part in parts if part.transcript is not None]
            yield replace(self._placed(join_transcripts(pieces, n_best), parts, with_weights), draft=True)

    def align(
        self, sources: Iterable[Source], texts: Iterable[str], languages: Iterable[str | None]
    ) -> Iterator[Transcript]:
        """Word and character times for known texts. A row that cannot be aligned gives an `error`."""
        from isogloss.decoding.alignment.aligner import align, is_mismatch

        spelling, languages = (self.processor.alphabet, self.processor.normalizer), list(languages)
        # Any model can align another language's text, so without conditioning a language only sets the case rules.
        recordings = self._recordings(sources, None if self.model.conditioning is None else languages)
        mismatches = 0
        for parts, text, language in zip(recordings, texts, languages, strict=True):
            try:
                logits, seconds = self._joined(parts), _seconds(parts)
                aligned = align(logits, text, *spelling, self.frame_seconds, language=language, duration=seconds)
            except IsoglossError as error:
                aligned = Transcript("", error=str(error))
            aligned = self._placed(aligned, parts)
            if is_mismatch(aligned):
                mismatches += 1
                if mismatches <= _NAMED_MISMATCHES:
                    _warn_of_mismatch(aligned)
            yield aligned
        if mismatches > _NAMED_MISMATCHES:
            logger.warning(f"In all, {mismatches:,} texts hardly match their recordings.")

    def refine(self, sources: Iterable[Source], aligned: Iterable[Transcript]) -> Iterator[Transcript]:
        """The results of `align`, with the times of a timestamp estimator that is trained on them all."""
        from isogloss.inference.timestamps import refine_times

        clips = [source if isinstance(source, Clip) else None for source in sources]
        return iter(refine_times(clips, list(aligned), self.model.device))

    def logits(self, sources: Iterable[Source], languages: Languages = None) -> Iterator[np.ndarray]:
        """(frames, symbols) for each recording. Stretches without speech are blanks."""
        return map(self._joined, self._recordings(sources, languages))

    def logits_by_piece(
        self, sources: Iterable[Source], languages: Languages = None
    ) -> Iterator[Iterator[tuple[float, np.ndarray]]]:
        """For each recording, the start in seconds and the logits of each piece with speech, as they are heard."""

        def pieces(parts: Iterable[_Part]) -> Iterator[tuple[float, np.ndarray]]:
            for part in parts:
                if part.error is not None:
                    raise part.error
                if part.logits is not None:
                    yield part.start / SAMPLING_RATE, part.logits

        return (pieces(parts) for _, parts in groupby(self._heard_parts(sources, languages), attrgetter("item")))

    def _recordings(self, sources: Iterable[Source], languages: Languages) -> Iterator[list[_Part]]:
        return _by_recording(self._heard_parts(sources, languages))

    def _heard_parts(self, sources: Iterable[Source], languages: Languages) -> Iterator[_Part]:
        for part in chain.from_iterable(self._heard(sources, languages)):
            part.samples = None
            yield part

    def _with_word_breaks(self, logits: np.ndarray) -> np.ndarray:
        return with_word_breaks(logits, self.processor.alphabet, self.frame_seconds)

    def _joined(self, parts: list[_Part]) -> np.ndarray:
        if parts[-1].error is not None:
            raise parts[-1].error
        return join_logits(*self._pieces(parts, "logits"), self.processor.alphabet)

    def _pieces(self, parts: list[_Part], name: str) -> tuple[list[tuple[int, np.ndarray]], int]:
        """The (first frame, values) of the parts that have the attribute `name`, and the recording's frames."""
        config = self.model.config
        found = [(part.start // config.inputs_to_logits_ratio, getattr(part, name)) for part in parts]
        return [piece for piece in found if piece[1] is not None], config.frames(parts[-1].start + parts[-1].length)

    def _placed(self, transcript: Transcript, parts: list[_Part], with_weights: bool = False) -> Transcript:
        """`transcript` with what is known of its recording, and with times that count from that recording's start."""
        clip, config = parts[0].source, self.model.config
        if not isinstance(clip, Clip):
            return Transcript("", error=str(clip))
        start = clip.start or 0.0
        if parts[-1].error is not None:
            return Transcript("", audio=clip.name, start=start, end=clip.end, error=str(parts[-1].error))
        facts = self._language_of(parts)
        facts["precision"] = self.precision.name
        if (probabilities := _mean_over(parts, "dialect_probabilities")) is not None:
            facts["dialect"] = config.identified_dialects[probabilities.argmax()]
            facts["dialect_probabilities"] = dict(zip(config.identified_dialects, probabilities.tolist(), strict=True))
        if with_weights:
            silence = np.zeros((config.adapter_layers, config.num_adapters), dtype=np.float32)
            facts["fusion_weights"] = join_frames(*self._pieces(parts, "fusion_weights"), silence)
        return replace(transcript.shifted(start), audio=clip.name, start=start, end=start + _seconds(parts), **facts)

    def _language_of(self, parts: list[_Part]) -> dict[str, Any]:
        known = self.model.config.languages or []
        if len(known) == 1 or parts[0].given != PREDICT:
            return {"language": known[parts[0].language]}
        if (probabilities := _mean_over(parts, "language_probabilities")) is None:
            return {}
        return {"language": known[probabilities.argmax()], "language_probability": float(probabilities.max())}

    def _heard(
        self,
        sources: Iterable[Source],
        languages: Languages,
        with_weights: bool = False,
        search: BatchSearch | None = None,
    ) -> Iterator[list[_Part]]:
        """The parts of all recordings with their logits, a few minutes at a time."""
        device = self.model.device.type
        # Fusion weights are recorded in the model, and autocast holds only in the caller's thread.
        side_by_side = device == "cpu" and not (with_weights or torch.is_autocast_enabled(device))
        batches = _batches(self._parts(sources, repeat(None) if languages is None else languages), device)

        def prepare(batch: _Batch) -> tuple[_Batch, Any]:
            return batch, self._inputs(batch.parts, with_weights) if batch.parts else None

        def hear(prepared: tuple[_Batch, Any]) -> _Batch:
            batch, inputs = prepared
            if batch.parts:
                self._hear(batch.parts, inputs, with_weights, search)
            return batch

        for batch in in_parallel(prepare, hear, batches, side_by_side):
            if self.on_heard is not None:
                self.on_heard(batch.length / SAMPLING_RATE)
            if batch.completes:
                yield batch.completes

    def _hear(self, parts: list[_Part], inputs: Any, with_weights: bool, search: BatchSearch | None) -> None:
        with torch.inference_mode(), self.precision.applied():
            given = torch.tensor([part.given for part in parts], device=self.model.device)
            # The speller is left to the decoder. Alignment and n-gram models need the letters as they were heard.
            output = self.model(**inputs(), language_ids=given, output_fusion_weights=with_weights, use_speller=False)
            for row, (part, length) in enumerate(zip(parts, output.lengths.tolist(), strict=True)):
                part.logits = _array(output.logits[row, :length])
                for name in output.keys() & {"language_probabilities", "dialect_probabilities"}:
                    setattr(part, name, _array(output[name][row]))
                if with_weights:
                    part.fusion_weights = _array(output.fusion_weights[row, :length].mean(-2))
            if search is not None:
                for part, transcript in zip(parts, search(output, [part.language for part in parts]), strict=True):
                    part.logits, part.transcript = None, transcript

    def _inputs(self, parts: list[_Part], with_weights: bool) -> Callable[[], dict[str, Any]]:
        """Does what needs no device, and returns the rest of the way to the model's arguments."""
        device, store = self.model.device, self._store
        if store is None or (with_weights and self.model.config.tune != "adapters"):
            inputs = self.processor([part.samples for part in parts], sampling_rate=SAMPLING_RATE, return_tensors="pt")
            longest = max(part.length for part in parts) / SAMPLING_RATE
            return partial(_on_device, pad_for_device(inputs, longest, device.type), device)
        takes = [part.take() for part in parts]
        return lambda: {"prefix": _on_device(store.batch(takes, self.model.dtype), device)}

    def _parts(self, sources: Iterable[Source], languages: Iterable[str | None]) -> Iterator[_Part]:
        """At least one part for each source. One that fails ends with a part that holds the error."""
        longest = self.model.config.piece_seconds
        for item, (source, language) in enumerate(zip(sources, languages, strict=False)):
            try:
                if isinstance(source, IsoglossError):
                    raise source
                given = self.model.find_language(language) if language else PREDICT
                pieces = cut_at_pauses(source.blocks(), max_seconds=longest, whole_seconds=WHOLE_SECONDS)
                first = list(islice(pieces, 2))
                for piece in chain(first, pieces):
                    samples = piece.samples if piece.speech and len(piece.samples) >= _SHORTEST_SPEECH else None
                    yield _Part(item, source, given, piece.start, len(piece.samples), samples, len(first) == 1)
            except IsoglossError as error:
                yield _Part(item, source, error=error)


def _batches(parts: Iterable[_Part], device: str) -> Iterator[_Batch]:
    for window in _windows(parts, _PASSES_PER_WINDOW * pass_seconds(device)):
        spoken = [part for part in window if part.samples is not None]
        silence = _length(window) - _length(spoken)
        batches = pass_batches([part.length / SAMPLING_RATE for part in spoken], device) or [[]]
        *first, last = ([spoken[index] for index in batch] for batch in batches)
        yield from (_Batch(batch, [], _length(batch)) for batch in first)
        yield _Batch(last, window, _length(last) + silence)


def _length(parts: list[_Part]) -> int:
    return sum(part.length for part in parts)


def _windows(parts: Iterable[_Part], seconds: float) -> Iterator[list[_Part]]:
    window, held = [], 0
    for part in parts:
        window.append(part)
        held += SAMPLING_RATE // 10 if part.samples is None else len(part.samples)
        if held >= seconds * SAMPLING_RATE:
            yield window
            window, held = [], 0
    yield window


def _warn_of_mismatch(aligned: Transcript) -> None:
    logger.warning(
        f"{aligned.audio or 'The recording'}, from {aligned.start:.2f} s: the text {shorten(aligned.text, 40)!r} "
        "hardly matches the speech, so its times may mean nothing. Check that it is this recording's text, and that "
        "the model knows the language."
    )


def _tell_of_music(parts: list[_Part]) -> None:
    music = [part for part in parts if part.is_music]
    if music and isinstance(clip := music[0].source, Clip):
        seconds, first = _length(music) / SAMPLING_RATE, (clip.start or 0.0) + music[0].start / SAMPLING_RATE
        logger.info(
            f"{clip.name or 'The recording'}: {seconds:.0f} s sound like music or noise and get no text, "
            f"the first of them at {first:.0f} s."
        )


def _on_device(tensors: Mapping[str, torch.Tensor], device: torch.device) -> dict[str, Any]:
    return {name: tensor.to(device) for name, tensor in tensors.items()}


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.float().cpu().numpy().copy()


def _mean_over(parts: list[_Part], name: str) -> np.ndarray | None:
    """The mean of an attribute over the parts that have it, each weighted by its length."""
    heard = [part for part in parts if getattr(part, name) is not None]
    return np.average([getattr(part, name) for part in heard], 0, [part.length for part in heard]) if heard else None


def _by_recording(parts: Iterable[_Part]) -> Iterator[list[_Part]]:
    return (list(group) for _, group in groupby(parts, attrgetter("item")))


def _seconds(parts: list[_Part]) -> float:
    return (parts[-1].start + parts[-1].length) / SAMPLING_RATE
