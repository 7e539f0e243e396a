from itertools import pairwise

import numpy as np
import pytest
import torch
from planted import RATE, TONES, quiet

from isogloss.inference import timestamps
from isogloss.inference.timestamps import refine_times
from isogloss.modeling.timestamps import Stretch, TimestampEstimator
from isogloss.processing.audio import Clip
from isogloss.transcript import Transcript, Word


def recording(words, seed=0):
    """Words of two tones of uneven length, their true times, and spikes that are up to 80 ms off, as CTC's are."""
    generator = np.random.default_rng(seed)
    parts, truth, aligned, now = [], [], [], 0.0
    for _ in range(words):
        parts.append(np.zeros(round(0.4 * RATE)))
        now += 0.4
        letters = []
        for letter in generator.choice(list("abkon"), 2, replace=False):
            seconds = generator.integers(9, 16) / 50
            parts.append(0.3 * np.sin(2 * np.pi * TONES[letter] * np.arange(round(seconds * RATE)) / RATE))
            spike = now + generator.integers(-4, 5) / 50
            letters.append(Word(str(letter), spike, spike + 0.02, 0.9))
            truth.append((now, now := now + seconds))
        aligned.append(Word("W", letters[0].start, letters[1].end, 0.9, characters=tuple(letters)))
    samples = np.concatenate([*parts, np.zeros(RATE // 2)])
    samples = samples + quiet(len(samples) / RATE)
    return Clip(samples, rate=RATE), Transcript("text", tuple(aligned), end=len(samples) / RATE), np.array(truth)


def letter_times(transcript):
    return np.array([(letter.start, letter.end) for word in transcript.words for letter in word.characters])


def test_boundaries_move_to_the_sounds_in_a_long_recording():
    clip, aligned, truth = recording(75)
    (refined,) = refine_times([clip], [aligned])
    before, after = (np.abs(letter_times(one) - truth).mean(0) for one in (aligned, refined))
    assert (after < 0.025).all() and (before > 0.04).all()
    assert all(a.end <= b.start + 1e-9 for a, b in pairwise(refined.words))
    assert [word[::3] for word in refined.words] == [word[::3] for word in aligned.words]


def test_markers_unspoken_words_and_failed_rows_are_kept(monkeypatch):
    monkeypatch.setattr(timestamps, "_LEAST_SECONDS", 0)
    clip, aligned, _ = recording(4)
    words = list(aligned.words)
    words[1] = words[1]._replace(word="[laughs]", characters=())
    crushed = tuple(letter._replace(start=words[2].start, end=words[2].start + 0.01) for letter in words[2].characters)
    words[2] = words[2]._replace(end=words[2].start + 0.02, characters=crushed)
    failed = Transcript("", error="unreadable")
    segment = Transcript("text", tuple(words), start=0.3, end=words[3].end + 0.05)
    refined = refine_times([None, Clip.of(clip, segment.start, segment.end)], [failed, segment])
    assert refined[0] == failed and refined[1].words[1:3] == segment.words[1:3]
    assert refined[1].words[0] != words[0]
    times = [segment.start, *(time for word in refined[1].words for time in word[1:3]), segment.end]
    assert times == sorted(times)


def test_too_little_speech_is_reported_and_only_pauses_are_found(caplog):
    clip, aligned, truth = recording(3)
    (refined,) = refine_times([clip], [aligned])
    assert letter_times(refined)[1::2, 0] == pytest.approx(letter_times(aligned)[1::2, 0])
    assert letter_times(refined)[1::2, 1] == pytest.approx(truth[1::2, 1], abs=0.05)
    assert "needs 60 s of speech" in caplog.text


def test_the_estimator_never_hears_later_frames():
    features, rest = torch.randn(20, 80), (np.array([1, 2]), np.array([True, False]), np.array([[2, 9], [9, 15]]))
    changed = torch.cat([features[:10], torch.randn(10, 80)])
    first, second = TimestampEstimator(2)([Stretch(features, *rest), Stretch(changed, *rest)])
    assert torch.allclose(first[:10], second[:10], atol=1e-5) and not torch.allclose(first[10], second[10], atol=1e-2)
