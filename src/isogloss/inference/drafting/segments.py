"""Giving a transcript its segments."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import regex

from isogloss.processing.scripts import spaces_before
from isogloss.transcript import Segment, Transcript

_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…]\p{P}*$")
_INITIAL = regex.compile(r"\p{P}*\p{Lu}\p{M}*\.")
_LOWER_START = regex.compile(r"\p{P}*\p{Ll}")
_MARKS_ONLY = regex.compile(r"[\p{Terminal_Punctuation}\p{Pe}\p{Pf}]+")


def with_segments(transcript: Transcript, firsts: Iterable[int], margin: float = 0.0) -> Transcript:
    """`transcript` with `written`, and with a segment from each of the words `firsts`, which are in order from 0.

    Each takes up to `margin` seconds of the pause on either side.
    """
    words = transcript.words
    middles = ((before.end + after.start) / 2 for before, after in pairwise(words))
    limits = [transcript.start, *middles, max(transcript.end or 0.0, words[-1].end)]
    spaces = spaces_before([word.word for word in words], " ".join(transcript.text.split()))
    heard = [space + word.word for space, word in zip(spaces, words, strict=True)]
    written = [space + (word.written or word.word) for space, word in zip(spaces, words, strict=True)]
    segments = tuple(
        Segment(
            start=max(words[first].start - margin, limits[first]),
            end=min(words[stop - 1].end + margin, limits[stop]),
            text="".join(heard[first:stop]).strip(),
            confidence=fmean(word.confidence for word in words[first:stop]),
            written="".join(written[first:stop]).strip(),
            speaker=words[first].speaker,
            word_count=stop - first,
        )
        for first, stop in pairwise([*firsts, len(words)])
    )
    return replace(transcript, segments=segments, written="".join(written).strip())


def with_own_sentences(aligned: Transcript) -> Transcript:
    """An aligned transcript with a segment for each line and each sentence of its text."""
    if not aligned.words:
        return aligned if aligned.error else replace(aligned, written=aligned.text)
    texts = [word.word for word in aligned.words]
    has_capitals = aligned.text != aligned.text.lower()
    firsts, position = [0], 0
    for place, (before, word) in enumerate(pairwise(texts), 1):
        position = aligned.text.find(before, position) + len(before)
        gap = aligned.text[position : aligned.text.find(word, position)]
        # After an abbreviation or a quoted question, the sentence goes on without a capital.
        goes_on = (
            _INITIAL.fullmatch(before) or _MARKS_ONLY.fullmatch(word) or (has_capitals and _LOWER_START.match(word))
        )
        if "\n" in gap or (_SENTENCE_END.search(before) and not goes_on):
            firsts.append(place)
    return with_segments(aligned, firsts)
