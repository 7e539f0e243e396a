import pytest
from datasets import Dataset

from isogloss.corpus import hold_out, shared_clips, shared_speakers
from isogloss.errors import IsoglossError


def rows(name, count, *, recordings=None, seconds=4.0, **labels):
    """`count` rows, spread over `recordings`. Splitting never decodes, so any bytes serve as audio."""
    return [
        {
            "audio": f"{name} {index % (recordings or count)}".encode(),
            "start": index * seconds if recordings else 0.0,
            "duration": seconds,
            "origin": f"{name} {index}",
            **labels,
        }
        for index in range(count)
    ]


def spoken(counts, **labels):
    return [row for speaker, count in counts.items() for row in rows(speaker, count, speaker=speaker, **labels)]


def split(data, **options):
    result = hold_out(Dataset.from_list(data), **options)
    assert sorted([*result.train["origin"], *result.dev["origin"]]) == sorted(row["origin"] for row in data)
    assert shared_clips(result.train, result.dev) == []
    return result


def test_dialects_are_split_by_speaker():
    result = split(spoken({"A": 10, "B": 12}, dialect="North") + spoken({"C": 12, "D": 10}, dialect="South"))
    assert (result.kind, set(result.dev["speaker"])) == ("unseen-speaker", {"A", "D"})


def test_a_dialect_with_one_speaker_stays_on_both_sides():
    result = split(spoken({"A": 10, "B": 12}, dialect="North") + spoken({"C": 20}, dialect="South"))
    assert (result.kind, shared_speakers(result.train, result.dev)) == ("seen-speaker", ["C"])
    assert result.dev["speaker"][:] == ["A"] * 10 + ["C"] * 2


@pytest.mark.parametrize("seed", range(4))
def test_a_speaker_is_held_out_where_one_fits(seed):
    result = split(spoken({"A": 73, "B": 14, "C": 11, "D": 2}), seed=seed)
    assert result.kind == "unseen-speaker"
    assert 10 <= len(result.dev) <= 15


def test_otherwise_whole_recordings_are():
    result = split(rows("A", 73, recordings=15, speaker="A") + rows("B", 27, recordings=5, speaker="B"))
    assert result.kind == "seen-speaker"
    assert 8 <= len(result.dev) <= 12
    assert not set(result.train["audio"]) & set(result.dev["audio"])


def test_one_long_recording_is_split_by_row():
    result = split(rows("A", 50, recordings=1))
    assert (result.kind, len(result.dev)) == ("unknown-speaker", 5)


def test_every_language_stays_in_train():
    result = split(rows("a", 40, language="a") + rows("b", 2, language="b") + rows("c", 1, language="c"))
    assert (set(result.train["language"]), set(result.dev["language"])) == ({"a", "b", "c"}, {"a", "b"})


@pytest.mark.parametrize("seed", range(4))
def test_identical_audio_stays_together(seed):
    data = spoken(dict.fromkeys("ABCDEFGHIJ", 4))
    split(data + [{**row, "speaker": row["speaker"].lower(), "origin": f"{row['origin']}+"} for row in data], seed=seed)


def test_only_the_seed_and_the_audio_decide():
    data = rows("A", 50)
    held = [set(split(order, seed=seed).dev["origin"]) for order, seed in [(data, 0), (data[::-1], 0), (data, 1)]]
    assert held[0] == held[1] != held[2]


def test_at_most_half_an_hour():
    assert sum(split(rows("A", 1200, seconds=30.0)).dev["duration"]) == 1800


def test_the_smallest_corpora():
    assert len(split(rows("A", 2)).dev) == 1
    with pytest.raises(IsoglossError, match="too little"):
        split(rows("A", 1) * 2)


def test_shared_clips():
    assert shared_clips(Dataset.from_list(rows("A", 2)), Dataset.from_list(rows("A", 3)[1:])) == ["A 1"]
