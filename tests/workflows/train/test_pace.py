import json
import time
from dataclasses import replace

import isogloss
from isogloss.features.store import FeatureStore
from isogloss.workflows.train import pace, planner, run


def test_a_run_is_planned_again_when_encoding_falls_behind(
    checkpoint, small_recipe, train_csv, tmp_path, cache, monkeypatch, caplog
):
    """The clock is a made-up one, on which a second of audio takes 5 s to encode once the timing is over."""
    late, monotonic, fill = [0.0], time.monotonic, FeatureStore.fill
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + late[0])
    monkeypatch.setattr(run, "measure_pace", lambda nominal, *_: replace(nominal, audio=0.5))

    def slow_fill(store, takes, progress, on_batch=None):
        def note(batch):
            late[0] += 5 * sum(take.seconds for take in batch)
            on_batch(batch)

        return fill(store, takes, progress=progress, on_batch=on_batch and note)

    monkeypatch.setattr(FeatureStore, "fill", slow_fill)
    monkeypatch.setattr(planner, "_MOST_EPOCHS", 1)
    caplog.set_level("INFO", "isogloss")
    options = {"encoder": checkpoint("tones"), "max_minutes": 10, "greedy": True, "keep_unlearned": True}
    isogloss.train(train_csv, tmp_path / "model", **options, tune="head", recipe=small_recipe)
    assert "at speed 0.9, 1.0, 1.1" in caplog.text.partition("planned again")[0]
    assert json.loads((tmp_path / "model/plan.json").read_text())["speeds"] == [1.0]


def test_noise_in_the_timing_changes_no_plan_but_a_slower_computer_does(cache):
    class Plan:
        encoder_name, int8_cache = "encoder", False

    first = pace.nominal_pace("cpu", joint=False)
    assert pace._steadied(first, Plan).rate == first.rate
    assert pace._steadied(first.slowed(1.1), Plan).rate == first.rate
    assert pace._steadied(first.slowed(2), Plan).rate == first.rate / 2
