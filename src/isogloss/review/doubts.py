"""Other readings of a draft's words."""

from isogloss.corpus.drafts.segments import covering
from isogloss.corpus.writers.phrases import as_noted
from isogloss.transcript import Transcript

_MOST_ALTERNATIVES = 4


def alternatives_by_word(transcript: Transcript) -> dict[str, list[str]]:
    """For each word as its draft shows it, what the next best transcripts have in its place, best first.

    A reading that joins the word to its neighbour is left out, since it could not replace the word alone.
    """
    best = [(word.start, word.end, word.word) for word in transcript.words]
    as_shown = [as_noted(word.written or word.word) for word in transcript.words]
    found: dict[str, dict[str, None]] = {}
    for other in transcript.alternatives:
        words = [(word.start, word.end, word.word) for word in other.words]
        for word, shown in zip(best, as_shown, strict=True):
            rivals = covering(words, word)
            reading = " ".join(text for *_, text in rivals)
            if rivals and reading != word[2] and all(covering(best, rival) == [word] for rival in rivals):
                if shown != word[2] and shown[0].isupper():
                    reading = reading[0].title() + reading[1:]
                found.setdefault(shown, {})[reading] = None
    return {word: list(readings)[:_MOST_ALTERNATIVES] for word, readings in found.items()}
