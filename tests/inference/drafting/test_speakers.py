import numpy as np
import pytest
from planted import RATE, noise

from isogloss.inference.drafting.speakers import find_speakers
from isogloss.inference.drafting.voices import BANDS, Voices, word_spectra
from isogloss.processing.audio import Clip
from isogloss.transcript import Word

MEANS = dict(zip("ABC", np.random.default_rng(0).normal(size=(3, BANDS)), strict=True))


def speakers_of(turns, count="auto", voices=None):
    generator = np.random.default_rng(1)
    stretches = [(MEANS[turn] + generator.normal(size=(5, BANDS)), np.full(5, 10)) for turn in turns]
    return find_speakers(stretches, [True] * len(turns), count, voices)


@pytest.mark.parametrize("turns", ["A", "AA", "A" * 30, "ABBA" * 5, "ABCAAB" * 5])
def test_speakers_are_counted_and_numbered_as_they_appear(turns):
    assert speakers_of(turns) == [f"speaker-{'ABC'.index(turn) + 1}" for turn in turns]


def test_a_given_number_is_kept_to():
    assert len(set(speakers_of("ABC" * 9, 2))) == 2
    assert speakers_of("AB", 5) == ["speaker-1", "speaker-2"]


def test_only_a_known_voice_gets_a_name():
    voices = Voices({"Ana": MEANS["B"].tolist(), "Bo": MEANS["C"].tolist()}, (np.eye(BANDS) / 5).tolist())
    assert speakers_of("AB" * 20, voices=voices) == ["speaker-1", "Ana"] * 20


def test_words_have_the_same_spectra_however_far_into_a_recording():
    sound = noise(1) * np.sin(np.arange(RATE))
    clip = Clip.of(np.concatenate([noise(3), sound, noise(40, seed=1), sound]), start=2, rate=RATE)
    runs = [[Word("ab", start, start + 0.4, 1), Word("ko", start + 0.5, start + 0.9, 1)] for start in (3, 44)]
    (first, counts), (second, _) = word_spectra(clip, runs)
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert counts.tolist() == [25, 21]
