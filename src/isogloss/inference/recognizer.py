"""Running a model over any number of recordings of any length, in flat memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

import numpy as np
import torch

from isogloss.decoding.decoder import Decoder
from isogloss.errors import IsoglossError
from isogloss.features.batching import length_batches, pass_seconds
from isogloss.inference.joining import join_logits, join_transcripts
from isogloss.inference.pieces import cut_at_pauses
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.processor import IsoglossProcessor
from isogloss.transcript import Transcript

WHOLE_SECONDS = 30.0  # A clip up to this long is heard in one piece, as a stock pipeline would hear it.
_SHORTEST_SPEECH = SAMPLING_RATE // 20  # samples; no syllable fits in less
_PASSES_PER_WINDOW = 6  # Pieces are sorted by length within a window of this many passes.

Source = Clip | IsoglossError
"""A recording, or the reason why a row has none."""


@dataclass
class _Part:
    """A piece of the `item`th recording. Only one that may hold speech has samples, and later logits."""

    item: int
    source: Source
    start: int = 0
    length: int = 0
    samples: np.ndarray | None = None
    logits: np.ndarray | None = None
    transcript: Transcript | None = None
    error: IsoglossError | None = None


class Recognizer:
    """A model and its processor at work. Results come back lazily, one for each recording, in order."""

    def __init__(self, model: IsoglossForCTC, processor: IsoglossProcessor) -> None:
        processor.check_fits(model.config)
        self.model, self.processor = model, processor

    @property
    def frame_seconds(self) -> float:
        """The time from one frame of logits to the next."""
        return self.model.config.inputs_to_logits_ratio / SAMPLING_RATE

    def transcribe(self, sources: Iterable[Source], decoder: Decoder, n_best: int = 1) -> Iterator[Transcript]:
        """Transcripts with word times. A recording that cannot be read gives one with an `error`."""

        def decoded() -> Iterator[_Part]:
            for window in self._heard(sources):
                logits = [part.logits for part in window if part.logits is not None]
                transcripts = iter(decoder.decode(logits, self.frame_seconds, n_best=n_best))
                for part in window:
                    yield replace(part, logits=None, transcript=None if part.logits is None else next(transcripts))

        for parts in _by_recording(decoded()):
            pieces = [(part.start / SAMPLING_RATE, part.transcript) for part in parts if part.transcript is not None]
            yield self._placed(join_transcripts(pieces, n_best), parts)

    def align(
        self, sources: Iterable[Source], texts: Iterable[str], languages: Iterable[str | None]
    ) -> Iterator[Transcript]:
        """Word and character times for known texts. A row that cannot be aligned gives an `error`."""
        from isogloss.decoding.alignment import align

        spelling = self.processor.alphabet, self.processor.normalizer
        for parts, text, language in zip(self._recordings(sources), texts, languages, strict=True):
            try:
                logits, seconds = self._joined(parts), _seconds(parts)
                aligned = align(logits, text, *spelling, self.frame_seconds, language=language, duration=seconds)
            except IsoglossError as error:
                aligned = Transcript("", error=str(error))
            yield self._placed(aligned, parts)

    def logits(self, sources: Iterable[Source]) -> Iterator[np.ndarray]:
        """(frames, symbols) for each recording. Stretches without speech are blanks."""
        return map(self._joined, self._recordings(sources))

    def _recordings(self, sources: Iterable[Source]) -> Iterator[list[_Part]]:
        return _by_recording(part for window in self._heard(sources) for part in window)

    def _joined(self, parts: list[_Part]) -> np.ndarray:
        if parts[-1].error is not None:
            raise parts[-1].error
        config = self.model.config
        pieces = [
            (part.start // config.inputs_to_logits_ratio, part.logits) for part in parts if part.logits is not None
        ]
        return join_logits(pieces, config.frames(parts[-1].start + parts[-1].length), self.processor.alphabet)

    def _placed(self, transcript: Transcript, parts: list[_Part]) -> Transcript:
        """`transcript` with its recording, and with times that count from that recording's start."""
        clip, languages = parts[0].source, self.model.config.languages or []
        if not isinstance(clip, Clip):
            return Transcript("", error=str(clip))
        start = clip.start or 0.0
        if parts[-1].error is not None:
            return Transcript("", audio=clip.name, start=start, end=clip.end, error=str(parts[-1].error))
        return replace(
            transcript.shifted(start),
            audio=clip.name,
            start=start,
            end=start + _seconds(parts),
            language=languages[0] if len(languages) == 1 else None,
        )

    def _heard(self, sources: Iterable[Source]) -> Iterator[list[_Part]]:
        """The parts of all recordings with their logits, a few minutes at a time."""
        seconds = pass_seconds(self.model.device.type)
        window, held = [], 0
        for part in _parts(sources, self.model.config.piece_seconds):
            window.append(part)
            held += SAMPLING_RATE // 10 if part.samples is None else len(part.samples)
            if held >= _PASSES_PER_WINDOW * seconds * SAMPLING_RATE:
                yield self._hear(window, seconds)
                window, held = [], 0
        yield self._hear(window, seconds)

    @torch.inference_mode()
    def _hear(self, window: list[_Part], seconds: float) -> list[_Part]:
        spoken = [part for part in window if part.samples is not None]
        for batch in length_batches([part.length / SAMPLING_RATE for part in spoken], seconds):
            parts = [spoken[index] for index in batch]
            inputs = self.processor([part.samples for part in parts], sampling_rate=SAMPLING_RATE, return_tensors="pt")
            output = self.model(**inputs.to(self.model.device))
            for part, logits, length in zip(parts, output.logits.float().cpu(), output.lengths.tolist(), strict=True):
                part.samples, part.logits = None, logits[:length].numpy().copy()
        return window


def _parts(sources: Iterable[Source], piece_seconds: float) -> Iterator[_Part]:
    """At least one part for each source. One that fails ends with a part that holds the error."""
    for item, source in enumerate(sources):
        try:
            if isinstance(source, IsoglossError):
                raise source
            for piece in cut_at_pauses(source.blocks(), max_seconds=piece_seconds, whole_seconds=WHOLE_SECONDS):
                spoken = piece.speech and len(piece.samples) >= _SHORTEST_SPEECH
                yield _Part(item, source, piece.start, len(piece.samples), piece.samples if spoken else None)
        except IsoglossError as error:
            yield _Part(item, source, error=error)


def _by_recording(parts: Iterable[_Part]) -> Iterator[list[_Part]]:
    return (list(group) for _, group in groupby(parts, attrgetter("item")))


def _seconds(parts: list[_Part]) -> float:
    return (parts[-1].start + parts[-1].length) / SAMPLING_RATE
