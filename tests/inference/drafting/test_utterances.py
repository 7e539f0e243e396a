import numpy as np
import pytest

from isogloss.inference.drafting.segments import with_own_sentences
from isogloss.inference.drafting.utterances import Utterances
from isogloss.transcript import Transcript, Word


def timed(pauses):
    """A word of 0.3 s after each pause."""
    ends = np.cumsum(np.add(pauses, 0.3))
    return [Word("ab", end - 0.3, end, 1.0) for end in ends]


def cut(utterances, pauses, opening=None):
    return utterances.cut(timed(pauses), np.zeros(len(pauses)) if opening is None else np.array(opening))


def test_utterances_end_at_pauses():
    assert cut(Utterances(), [1, *[0.05] * 7] * 3) == [0, 8, 16]


def test_the_corpus_decides_whether_a_pause_ends_an_utterance():
    clause, hesitation = [0, *[0.05] * 5], [0.6, *[0.05] * 5]
    speech = [2, *clause[1:], *hesitation] * 2
    assert cut(Utterances.learn([timed(clause)] * 9), speech) == [0, 6, 12, 18]
    assert cut(Utterances.learn([timed(clause + hesitation)] * 9), speech) == [0, 12]


def test_too_few_utterances_teach_nothing():
    assert Utterances.learn([timed([0, 0.1])] * 2 + [[]] * 9) is None


def test_speech_without_pauses_is_cut_where_the_text_suggests():
    assert cut(Utterances(), [0.05] * 60, [6 if place == 25 else 0 for place in range(60)]) == [0, 25]


@pytest.mark.parametrize("seconds", [1.5, 6, 25])
def test_a_length_that_is_asked_for_is_kept_to(seconds):
    pauses = [0.6, *[0.05] * 7] * 50
    usual = timed(pauses)[-1].end / len(cut(Utterances().lasting(seconds), pauses))
    assert usual == pytest.approx(seconds, rel=0.35)


def test_no_segment_spans_a_long_silence():
    assert cut(Utterances().lasting(30), [0, 0.1, 5, 0.1]) == [0, 2]


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("ab ko\nbon  nakk", ["ab ko", "bon nakk"]),
        ("ab ko. bon? nakk", ["ab ko.", "bon?", "nakk"]),
        ("“Ab?” oka J. Bon. Nakk, an.", ["“Ab?” oka J. Bon.", "Nakk, an."]),
    ],
)
def test_an_aligned_text_keeps_its_lines_and_sentences(text, segments):
    words = tuple(Word(word, place, place + 0.1, 1.0) for place, word in enumerate(text.split()))
    assert [segment.text for segment in with_own_sentences(Transcript(text, words)).segments] == segments


def test_a_brief_pause_ends_no_utterance_in_a_recording_of_long_ones():
    utterances, pauses = Utterances(seconds=1.5, spread=0.5, pause=0.2), [2, 0.05, 0.05, 0.25, 0.05, 0.05] * 4
    assert len(cut(utterances, pauses)) == 8
    assert cut(utterances.at_pace_of(timed(pauses), np.zeros(24)), pauses) == [0, 6, 12, 18]
