import itertools
import tracemalloc

import numpy as np
import pytest

from isogloss.errors import IsoglossError
from isogloss.inference.pieces import cut_at_pauses

RATE = 16_000


def times(seconds):
    return np.arange(round(seconds * RATE)) / RATE


def voice(seconds, depth=0.45):
    """Harmonics of a gliding pitch, swelling four times a second and never falling silent."""
    t = times(seconds)
    phase = 2 * np.pi * (140 * t + 3 * np.sin(2 * np.pi * t))
    swell = 0.55 - depth * np.cos(2 * np.pi * 4 * t)
    return (0.1 * swell * sum(np.sin(k * phase) / k for k in range(1, 20))).astype(np.float32)


def white(seconds, level=1e-3):
    return (level * np.random.default_rng(0).standard_normal(len(times(seconds)))).astype(np.float32)


def hum(seconds, hertz):
    return (0.1 * sum(np.sin(2 * np.pi * k * hertz * times(seconds)) / k for k in range(1, 8))).astype(np.float32)


def layout(samples, block=RATE, **options):
    blocks = (samples[start : start + block] for start in range(0, len(samples), block))
    pieces = list(cut_at_pauses(blocks, **options))
    assert np.array_equal(np.concatenate([piece.samples for piece in pieces]), samples)
    assert [piece.start for piece in pieces] == [0, *itertools.accumulate(len(p.samples) for p in pieces[:-1])]
    assert all(p.start % 320 == 0 and len(p.samples) <= options.get("max_seconds", 20) * RATE for p in pieces)
    return [(piece.start / RATE, (piece.start + len(piece.samples)) / RATE, piece.speech) for piece in pieces]


def test_a_stream_that_fits_is_one_piece_whatever_its_pauses():
    assert layout(np.concatenate([white(8), voice(1), white(11)])) == [(0, 20, True)]


@pytest.mark.parametrize("length", [0, 1, 399, 400])
def test_scraps_of_silence(length):
    assert layout(np.zeros(length, dtype=np.float32)) == [(0, length / RATE, False)]


@pytest.mark.parametrize("seconds", [3, 20.3, 45])
@pytest.mark.parametrize(
    "noise",
    [
        lambda seconds: white(seconds, 0),
        lambda seconds: white(seconds, 1e-4),
        lambda seconds: white(seconds, 0.3),
        lambda seconds: np.cumsum(white(seconds)),
        lambda seconds: hum(seconds, 50.1),
        lambda seconds: hum(seconds, 60) + white(seconds),
    ],
    ids=["zeros", "faint", "loud", "brown", "hum", "hum and hiss"],
)
def test_steady_noise_is_not_speech(noise, seconds):
    assert not any(speech for _, _, speech in layout(noise(seconds)))


def test_faint_noisy_and_level_speech_is_kept():
    for samples in (voice(2) * 0.01, voice(2) + white(2, voice(2).std()), voice(0.5, depth=0)):
        assert layout(samples)[0][2]


def test_the_longest_pause_is_chosen():
    samples = np.concatenate([voice(8), white(0.2), voice(4), white(0.8), voice(5), white(0.3), voice(8)])
    first, _ = layout(samples)
    assert 12.4 <= first[1] <= 12.8


def test_without_a_pause_the_cut_is_at_the_quietest_point():
    samples = voice(30) * (1 - 0.8 * np.exp(-((times(30) - 14) ** 2) / 0.1)).astype(np.float32)
    assert layout(samples)[0][1] == pytest.approx(14, abs=0.04)


def test_long_quiet_is_set_apart_with_a_margin_and_a_faint_speaker_survives():
    samples = np.concatenate([voice(5), np.zeros(30 * RATE), voice(3) * 0.01, np.zeros(4 * RATE)]) + white(42, 1e-4)
    spoken = [(start, end) for start, end, speech in layout(samples.astype(np.float32)) if speech]
    assert np.ravel(spoken) == pytest.approx([0, 5.5, 34.5, 38.5], abs=0.15)


@pytest.mark.parametrize("max_seconds", [1, 2.51, 20])
def test_block_sizes_do_not_matter(max_seconds):
    samples = np.concatenate([voice(23), white(6), voice(2.0131)])
    first, *others = (layout(samples, block, max_seconds=max_seconds) for block in (137, 50_000, len(samples)))
    assert others == [first, first]


def test_memory_does_not_grow_with_the_stream():
    block = np.concatenate([voice(9), white(1)])

    def peak(blocks):
        tracemalloc.start()
        assert sum(len(p.samples) for p in cut_at_pauses(itertools.repeat(block, blocks))) == blocks * len(block)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(30) < 1.2 * peak(6)


def test_an_impossible_length_is_refused():
    with pytest.raises(IsoglossError, match="at least 1 second"):
        list(cut_at_pauses([voice(1)], max_seconds=0))
