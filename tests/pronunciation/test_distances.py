import numpy as np
import pytest

from isogloss import IsoglossError
from isogloss.pronunciation import distances, dtw
from isogloss.pronunciation.distances import Segments, mean_distances
from isogloss.pronunciation.dtw import PairwiseDtw


def spoken(counts, voice=0.0):
    """A capital sounds like its small letter. Each segment has a voice, which is an offset in the last channels."""
    generator = np.random.default_rng(0)
    sounds = {unit: generator.normal(size=16) for unit in sorted({unit.lower() for unit in counts})}
    units = [unit for unit, count in counts.items() for _ in range(count)]
    frames = []
    for unit in units:
        own = sounds[unit.lower()] + generator.normal(0, 0.5, (generator.integers(2, 7), 16))
        own[:, 12:] += generator.normal(0, voice, 4)
        frames.append(own.astype(np.float16).astype(np.float32))
    lengths = np.array(list(map(len, frames)))
    return Segments(units, lengths, 16, lambda wanted: ((index, frames[index]) for index in sorted(wanted))), frames


def test_means_leave_out_self_pairs_and_rare_characters():
    segments, frames = spoken({"b": 4, "a": 3, "z": 2})
    found, table = mean_distances(segments, samples=9, project=False), PairwiseDtw(frames).table()
    assert found.units == ["a", "b"] and found.counts.tolist() == [3, 4]
    across = table[:4, 4:7].mean()
    assert found.means == pytest.approx(
        np.array([[table[4:7, 4:7].sum() / 6, across], [across, table[:4, :4].sum() / 12]])
    )


def test_the_projection_finds_homophones_through_loud_differences_of_voice():
    segments, _ = spoken(dict.fromkeys("aAbcde", 20), voice=10)

    def contrast(project):
        means = mean_distances(segments, samples=20, project=project).means  # in the order A, a, b
        return means[0, 2:].min() / means[0, 1]

    assert contrast(False) < 1.2 and contrast(True) > 3


def test_the_sample_follows_the_time_and_the_memory(monkeypatch):
    segments, _ = spoken({"a": 120, "b": 120, "c": 3})
    assert mean_distances(segments, minutes=1e-12).counts.tolist() == [5, 5, 3]
    assert mean_distances(segments, minutes=10).counts.tolist() == [100, 100, 3]
    monkeypatch.setattr(distances, "_MOST_VALUES", 16 * 4 * 2 * 30)
    assert 20 < mean_distances(segments, minutes=10).samples < 40


def test_a_stopped_run_goes_on_with_its_own_sample_size(tmp_path, monkeypatch):
    monkeypatch.setattr(distances, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(dtw, "_CPU_FRAMES", 20)
    segments, _ = spoken(dict.fromkeys("abc", 12))
    firsts = []

    class Stopping(PairwiseDtw):
        def strips(self, first=0):
            firsts.append(first)
            for number, strip in enumerate(super().strips(first), first):
                if number == 2 and not first:
                    raise KeyboardInterrupt
                yield strip

    with pytest.raises(KeyboardInterrupt):
        mean_distances(segments, Stopping, samples=8, checkpoint=tmp_path / "sums")
    resumed = mean_distances(segments, Stopping, checkpoint=tmp_path / "sums")
    assert firsts == [0, 2] and resumed.samples == 8
    assert resumed.means == pytest.approx(mean_distances(segments, samples=8).means)


def test_too_few_characters_are_refused():
    with pytest.raises(IsoglossError, match="larger corpus"):
        mean_distances(spoken({"a": 5, "b": 2})[0])
