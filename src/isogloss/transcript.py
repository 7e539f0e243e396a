"""The result type: what recognition and alignment return, and what every writer reads."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

UNNAMED_SPEAKER = "speaker-"
"""With a number after it, a speaker whose voice the model does not know."""


class Word(NamedTuple):  # An hour has 50,000 letters, and a tuple is several times quicker to make than a dataclass.
    """A stretch of text with its place in the recording.

    Attributes:
        word: The text. In a script without spaces, a character or a hotword.
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        confidence: From 0 to 1.
        guessed: The alphabet cannot spell the word, so alignment inferred its times from its neighbours.
        characters: The times of its letters, filled in by alignment.
        speaker: Who says it, if speakers were asked for.
        written: The word with its capital and the mark after it, if the model has a style.
    """

    word: str
    start: float
    end: float
    confidence: float
    guessed: bool = False
    characters: tuple[Word, ...] = ()
    speaker: str | None = None
    written: str | None = None

    def shifted(self, seconds: float) -> Word:
        """The same word, `seconds` later."""
        characters = tuple(character.shifted(seconds) for character in self.characters)
        return self._replace(start=self.start + seconds, end=self.end + seconds, characters=characters)


class Segment(NamedTuple):
    """An utterance: a run of a transcript's words.

    Attributes:
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        text: Its words.
        confidence: The mean of theirs, which is the share of them that is expected to be right.
        written: The text with capitals and punctuation.
        speaker: Who says it, if speakers were asked for.
        word_count: How many of the transcript's words it has.
    """

    start: float
    end: float
    text: str
    confidence: float
    written: str
    speaker: str | None
    word_count: int

    def to_dict(self) -> dict[str, str | float]:
        """The fields that results show."""
        return {name: value for name, value in self._asdict().items() if value is not None and name != "word_count"}


class Replacement(NamedTuple):
    """A hotword that pronunciation correction put in place of recognised text.

    Attributes:
        heard: What the model wrote.
        hotword: As the user spelled it.
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        distance: How unlike they sound, on the scale of the matrix's threshold. The same sounds are at about 1.
    """

    heard: str
    hotword: str
    start: float
    end: float
    distance: float


@dataclass(frozen=True, slots=True)
class Transcript:
    """The text of a recording, or of a segment of one.

    Attributes:
        text: The whole text.
        words: Its words in order. Times count from the start of the recording, not of the segment.
        score: The search's log score, for ranking alternatives.
        alternatives: The next best transcripts, best first.
        audio: The recording, as the user named it.
        start: Where the segment starts in the recording, in seconds.
        end: Where it ends, where that is known.
        language: Spelled as in training, for models that have one.
        language_probability: How sure the model is of it, if the model chose it.
        dialect: Spelled as in training, for models that have one.
        dialect_probabilities: Each dialect's, for the same models.
        error: Why the recording could not be transcribed.
        replacements: What pronunciation correction changed, in order.
        fusion_weights: (frames, adapted layers, adapters), if asked for. They are zero where there is no speech.
        draft: The text is a model's, not a person's. ELAN and Praat files say so.
        precision: What the encoder computed in, such as "int8" or "float32".
        segments: Its utterances, which hold all its words in order.
        written: The text with the capitals and punctuation of the model's corpus.
        unfamiliar: The speech is unlike that which the model was trained on.
    """

    text: str
    words: tuple[Word, ...] = ()
    score: float | None = None
    alternatives: tuple[Transcript, ...] = ()
    audio: str | None = None
    start: float = 0.0
    end: float | None = None
    language: str | None = None
    language_probability: float | None = None
    dialect: str | None = None
    dialect_probabilities: dict[str, float] | None = field(default=None, hash=False)
    error: str | None = None
    replacements: tuple[Replacement, ...] = ()
    fusion_weights: np.ndarray | None = field(default=None, compare=False)
    draft: bool = field(default=False, compare=False)
    precision: str | None = field(default=None, compare=False)
    segments: tuple[Segment, ...] = ()
    written: str | None = None
    unfamiliar: bool = False

    def shifted(self, seconds: float) -> Transcript:
        """The same transcript with its times, and those of its alternatives, `seconds` later."""
        if not seconds:
            return self
        words = tuple(word.shifted(seconds) for word in self.words)
        moved = tuple(one._replace(start=one.start + seconds, end=one.end + seconds) for one in self.replacements)
        alternatives = tuple(other.shifted(seconds) for other in self.alternatives)
        segments = tuple(one._replace(start=one.start + seconds, end=one.end + seconds) for one in self.segments)
        return replace(self, words=words, replacements=moved, alternatives=alternatives, segments=segments)
