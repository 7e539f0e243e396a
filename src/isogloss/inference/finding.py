"""Searching recordings for words by their sound. What the model hears is cached, so only the first search is slow."""

import logging
from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import attrgetter
from typing import Any, NamedTuple

import torch
import xxhash

from isogloss.decoding.spotting import SoundIndex, likeness
from isogloss.errors import IsoglossError
from isogloss.features.cache import TensorCache, digest_tensors
from isogloss.inference.recognizer import Recognizer, Source
from isogloss.processing.audio import Clip
from isogloss.processing.normalizer import is_unspaced

logger = logging.getLogger(__name__)

_LAYOUT = "sound index 1"


class Hit(NamedTuple):
    """A place where a word or phrase is probably spoken.

    Attributes:
        word: As it was asked for.
        audio: The recording's path, if it has one.
        input: The recording's place among those that were searched, from 0.
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        score: From 0 to 1. It is 1 where the model's likeliest letters are the word's.
        heard: Those letters.
    """

    word: str
    audio: str | None
    input: int
    start: float
    end: float
    score: float
    heard: str

    def to_dict(self) -> dict[str, Any]:
        """Its fields, rounded."""
        return {name: round(value, 3) if isinstance(value, float) else value for name, value in self._asdict().items()}


class Findings(NamedTuple):
    """The hits of each word in turn, best first, and why any recordings could not be searched."""

    hits: list[Hit]
    errors: list[str]


def find_words(
    recognizer: Recognizer, sources: Sequence[Source], words: Sequence[str], limit: int, language: str | None = None
) -> Findings:
    """At most `limit` hits for each of `words`, in all of `sources` together."""
    if not (isinstance(limit, int) and limit >= 1):
        raise IsoglossError(f"The limit must be a whole number of at least 1, not {limit!r}.")
    if language is not None:
        recognizer.model.find_language(language)
    alphabet = recognizer.processor.alphabet
    spellings = {word: _spell(recognizer, word, language) for word in words}
    best: dict[str, list[Hit]] = {word: [] for word in spellings}
    errors = []
    for place, index in _indexes(recognizer, sources, language):
        clip = sources[place]
        if isinstance(index, IsoglossError) or not isinstance(clip, Clip):
            errors.append(str(index))
            continue
        offset = clip.start or 0.0
        for word, labels in spellings.items():
            hits = [
                Hit(word, clip.name, place, offset + spot.start, offset + spot.end, likeness(spot, labels), spot.heard)
                for spot in index.find(labels, alphabet, limit, is_spaced=not is_unspaced(word))
            ]
            in_order = sorted([*best[word], *hits], key=attrgetter("input"))  # Ties must not depend on the cache.
            best[word] = nlargest(limit, in_order, key=attrgetter("score"))
    return Findings([hit for hits in best.values() for hit in hits], errors)


def _spell(recognizer: Recognizer, word: str, language: str | None) -> list[int]:
    alphabet, text = recognizer.processor.alphabet, recognizer.processor.normalizer(word, language)
    labels = alphabet.encode(text)
    if not labels:
        raise IsoglossError(f"The model has no letter of {word!r}. Spell it as the training text would.")
    if missing := alphabet.missing(text):
        logger.warning(f"The model lacks {' '.join(missing)}, so {word!r} is searched as {alphabet.decode(labels)!r}.")
    return labels


def _indexes(
    recognizer: Recognizer, sources: Sequence[Source], language: str | None
) -> Iterator[tuple[int, SoundIndex | IsoglossError]]:
    """Each source's place with its index or its fault. Those that are in the cache come first."""
    cache, model = TensorCache(), recognizer.model
    identity = f"{_LAYOUT} {digest_tensors(model.state_dict().items()).hex()} {language}"
    unheard: dict[int, str] = {}
    for place, source in enumerate(sources):
        try:
            if isinstance(source, IsoglossError):
                raise source
            key = xxhash.xxh3_128_hexdigest(f"{identity} {source.fingerprint()}".encode())
        except IsoglossError as error:
            yield place, error
            continue
        cache.claim([key])
        if entry := cache.get(key):
            yield place, SoundIndex(**{name: tensor.numpy() for name, tensor in entry.items()})
        else:
            unheard[place] = key

    recordings = recognizer.logits_by_piece([sources[place] for place in unheard], [language] * len(unheard))
    for (place, key), pieces in zip(unheard.items(), recordings, strict=True):
        try:
            index = SoundIndex.of(pieces, recognizer.processor.alphabet, recognizer.frame_seconds)
        except IsoglossError as error:
            yield place, error
            continue
        cache.put(key, {name: torch.from_numpy(array) for name, array in index._asdict().items()})
        yield place, index
