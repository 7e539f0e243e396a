import json
import shutil

import pytest
from filelock import FileLock
from planted import read_table, write_table

from isogloss.workflows import train as workflow
from isogloss.workflows.compare.runs import Runner
from isogloss.workflows.compare.study import Study


@pytest.fixture
def study(checkpoint, train_csv, dev_csv, donor_csv, quick_recipe, tmp_path):
    def write(systems, top="seeds: [0, 1]"):
        for table in (train_csv, dev_csv, donor_csv):
            write_table(tmp_path / table.name, read_table(table))
        shutil.copy(quick_recipe, tmp_path)
        shared = f"train: train.csv, dev: dev.csv, recipe: quick.yaml, encoder: {checkpoint('tones')}, greedy: true"
        path = tmp_path / "study.yaml"
        path.write_text(f"test: train.csv\n{top}\nshared: {{{shared}, max_steps: 1}}\nsystems: {systems}\n")
        return path

    return write


@pytest.fixture
def trainings(monkeypatch):
    requests, train = [], workflow.train
    monkeypatch.setattr(workflow, "train", lambda request: requests.append(request) or train(request))
    return requests


def test_it_ends_in_plain_words(run, study, checkpoint, small_recipe, trained):
    path, seeds = study("{}"), list(range(6))  # Tied seeds count only as signs, and six of those give a verdict.
    blank = f"encoder: {checkpoint('tones')}, recipe: {small_recipe}"
    path.write_text(
        f"test: train.csv\nseeds: {seeds}\nmetric: cer\n"
        "shared: {train: dev.csv, dev: dev.csv, greedy: true, max_steps: 1, arguments: {speeds: [1]}}\nsystems:\n"
        f"  blank: {{{blank}, baseline: good}}\n  once: {{{blank}, seeds: [0], baseline: blank}}\n"
        f"  good: {{init: {trained}, baseline: blank}}\n"
    )
    lines = run("compare", path).out.splitlines()
    assert [line.partition(".")[0] for line in lines[-3:]] == [
        "blank against good: hurt",
        "once against blank: cannot tell",
        "good against blank: helped",
    ]
    entry = json.loads(run("compare", path, "--json").out)[2]
    assert entry["cer"]["mean"] == pytest.approx(sum(entry["cer"]["runs"]) / 6) and entry["seeds"] == seeds
    assert entry["differences"]["cer"]["mean"] == pytest.approx(entry["cer"]["mean"] - 1)


def test_it_resumes_and_repeats_only_what_changed(run, study, trainings, tmp_path):
    path = study("{alone: , donor: {donors: no=donor.csv}}", "seeds: [3]\nsubsets: [0.5]")
    assert run("compare", path, "--only", "alone").status == 0 and len(trainings) == 1
    assert "donor" not in run("compare", path, "--so-far").out
    first = run("compare", path).out
    assert "With 0.5 minutes" in first and "Language accuracy" in first and "one seed cannot show" in first
    assert run("compare", path).out == first and [(one.seed, one.target_minutes) for one in trainings] == [(3, 0.5)] * 2
    write_table(tmp_path / "donor.csv", read_table(tmp_path / "donor.csv")[1:])
    assert run("compare", path).status == 0 and len(trainings) == 3 and len(trainings[-1].corpora) == 2
    assert not list(tmp_path.glob("study-results/**/*.safetensors"))


def test_a_kept_model_is_only_tested_again_and_unequal_plans_are_named(run, study, trainings, tmp_path):
    path = study("{one: , other: {layers: 1, donors: donor.csv, max_steps: 2}}", "seeds: [0]")
    assert "also differ in layers and steps" in run("compare", path, "--keep-models").out
    write_table(
        tmp_path / "bare.csv",
        [{"audio": row["audio"], "text": row["text"]} for row in read_table(tmp_path / "dev.csv")],
    )
    path.write_text(path.read_text().replace("test: train.csv", "test: bare.csv"))
    assert "Language accuracy" in run("compare", path).out and len(trainings) == 2
    assert len(list(tmp_path.glob("study-results/**/model.safetensors"))) == 2


def test_a_run_that_another_process_holds_is_left_for_later(study, trainings, tmp_path):
    listed = Study.read(study("{first: , second: }", "seeds: [0]"), tmp_path / "results")
    listed.runs[0].folder.mkdir(parents=True)
    with FileLock(listed.runs[0].folder / "lock"):
        assert [Runner(listed)._complete(run, 0) for run in listed.runs] == [False, True]
    assert len(trainings) == 1


def test_every_adapter_baseline_learns_a_planted_task(run, study, checkpoint):
    source = f"recipe: quick.yaml, encoder: {checkpoint('tones')}, tune: adapters, greedy: true"
    top = f"""seeds: [0]\nsources:
      a: {{train: donor.csv, max_steps: 120, {source}}}
      b: {{train: dev.csv, max_steps: 20, {source}}}"""
    new, fused = "context_from: a, tune: adapters", "fuse: [a, b]"
    systems = {
        "head": "context_from: a",
        "unshared": f"{new}, config: {{share_adapter_sites: false}}",
        "wide": f"{new}, config: {{adapter_size: 128}}",
        "untrained": f"{new}, config: {{num_adapters: 2}}",
        "frozen": f"{fused}, config: {{freeze_adapters: true}}",
        "averaged": f"{fused}, config: {{num_adapters: 1}}",
        "attention": f"{fused}, config: {{fusion: attention, freeze_adapters: true}}",
        "lora": "context_from: a, tune: lora",
        "full": "context_from: a, tune: full",
    }
    listed = ", ".join(f"{name}: {{{own}, max_steps: 70}}" for name, own in systems.items())
    entries = json.loads(run("compare", study(f"{{{listed}}}", top), "--json").out)
    assert {entry["system"]: entry["cer"]["mean"] < 0.15 for entry in entries} == dict.fromkeys(systems, True)


@pytest.mark.parametrize(
    ("systems", "top", "message"),
    [
        ("{a: , b: {layer: 2}}", "", "system b: layer is not a setting. Did you mean layers?"),
        ("{a: , b: {donors: gone.csv}}", "", "there is no corpus gone.csv"),
        ("{a: , b: {layers: 0}}", "", "b: --layers must be more than 0"),
        ("{a: , b: {recipe: gone}}", "", "There is no recipe"),
        ("{a: , b: {donors: dev.csv}}", "", "must name different languages"),
        ("{a: {decoding: {search: beam}}}", "", "search must be one of"),
        ("{a: {seed: 1}}", "", "`seeds` and `subsets`"),
        ("{a: , ../b: }", "", "'../b' cannot be a name"),
        ("{a: }", "baseline: b", "the baseline b is not one of: a"),
        ("{a: }", "sources: {s: {train: dev.csv, init: s}}", "must stand above it"),
        ("{}", "", "needs `test`"),
    ],
)
def test_a_mistake_is_named_before_any_training(run, study, trainings, systems, top, message):
    result = run("compare", study(systems, top))
    assert result.status == 1 and message in result.err and "study.yaml" in result.err and not trainings


def test_a_run_with_no_dev_set_is_reported(run, study, trained):
    path = study("{}")
    systems = f"{{again: {{train: train.csv, init: {trained}, max_steps: 1, forget: true}}}}"
    path.write_text(f"test: dev.csv\nseeds: [0]\nsystems: {systems}\n")
    result = run("compare", path)
    assert result.status == 0 and "none can be held out" in result.err and "again" in result.out


def test_a_changed_text_is_another_run(study, tmp_path):
    path = study("{plain: , written: {text: story.txt, greedy: false}}", "seeds: [0]")
    keys = set()
    for text in ("ab ko", "bon an"):
        (tmp_path / "story.txt").write_text(text)
        listed = Study.read(path, tmp_path / "results")
        keys |= {Runner(listed)._key(run) for run in listed.runs}
    assert len(keys) == 3
