import numpy as np
import pytest
from planted import FAMILIES, noise, speak

from isogloss import pipeline


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_is_near_the_exact_result_whatever_the_batch(new_model, family):
    parts, clips = new_model(family, babbling=True), [speak("ab ko"), 9 * noise(3)]
    exact, fast = pipeline(*parts), pipeline(*parts, int8=True)
    before, found, alone = exact.logits(clips, 16000)[0], fast.logits(clips, 16000)[0], fast.logits(clips[0], 16000)[0]
    assert 0 < np.abs(found - before).mean() < 0.05 * before.std()
    assert np.abs(found - alone).mean() < np.abs(found - before).mean() / 2
    assert np.array_equal(exact.logits(clips, 16000)[0], before)


def test_the_command_converts_once_and_survives_a_damaged_cache(run, trained, dev_csv, cache):
    exact = run("transcribe", trained, dev_csv).out
    assert not cache.exists() and run("transcribe", trained, dev_csv, "--int8").out == exact
    entries = {path: path.stat().st_ino for path in cache.iterdir()}
    (damaged := min(entries)).write_bytes(damaged.read_bytes()[:-9] + bytes(range(9)))
    assert run("transcribe", trained, dev_csv, "--int8").out == exact
    assert [path for path in entries if path.stat().st_ino != entries[path]] == [damaged]
    assert "CER 0.0%" in run("evaluate", trained, dev_csv, "--int8").out
