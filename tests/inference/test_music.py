import numpy as np
import pytest
from planted import RATE, noise, speak

from isogloss import pipeline
from isogloss.inference.music import is_music_or_noise
from isogloss.transcript import Transcript, Word

TIME = np.arange(RATE) / RATE
NOTES = [sum(np.sin(2 * np.pi * pitch * n * TIME) / n for n in range(1, 9)) for pitch in (220, 330, 262, 392)]
MUSIC = (0.2 * np.concatenate([note * np.exp(-2 * TIME) for note in NOTES])).astype(np.float32)
KNOCKS = noise(4) * np.exp(-20 * (np.tile(TIME, 4) % 0.5)).astype(np.float32)


def heard(confidence):
    return Transcript("ab", (Word("ab", 0, 1, confidence),))


@pytest.mark.parametrize("samples", [MUSIC, KNOCKS])
def test_only_doubtful_words_are_taken_for_music_or_noise(samples):
    assert is_music_or_noise(samples, heard(0.3))
    assert not is_music_or_noise(samples, heard(0.9))


def test_doubtful_speech_is_kept():
    assert not is_music_or_noise(speak("bon nakk ab ko " * 3), heard(0.1))


def test_music_gets_no_text_and_is_named(new_model, caplog):
    caplog.set_level("INFO", "isogloss")
    assert pipeline(*new_model(babbling=True))(MUSIC, sampling_rate=RATE)["text"] == ""
    assert "4 s sound like music or noise" in caplog.text
