"""From a study's results to its figures and verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from isogloss.evaluation.identification import identification_scores
from isogloss.evaluation.intervals import sum_by_group
from isogloss.evaluation.metrics import count_errors, error_rate
from isogloss.evaluation.significance import compare_runs
from isogloss.processing.columns import column
from isogloss.transcript import Transcript
from isogloss.workflows.compare.runs import Result, Runner
from isogloss.workflows.compare.study import Study
from isogloss.workflows.evaluate import IDENTIFIED, groups_of, scored_texts, was_predicted

_EQUAL_STEPS = 1.05  # Runs whose steps are within this ratio have trained about as long.


def summarise(study: Study, runner: Runner) -> list[dict[str, Any]]:
    """An entry for each system at each subset, from the runs that are finished."""
    found: dict[tuple[float | None, str], dict[int, _Scored]] = {}
    for run in study.runs:
        if (result := runner.result(run)) is not None:
            found.setdefault((run.subset, run.system), {})[run.request.seed] = _Scored(result, study, runner)
    entries, systems = [], list(study.baselines)
    for subset, system in sorted(found, key=lambda key: (key[0] or np.inf, systems.index(key[1]))):
        runs, baseline = found[subset, system], study.baselines[system]
        entry = {"system": system, "subset": subset, "seeds": list(runs)} | _describe(list(runs.values()))
        if baseline != system:
            entry |= {"baseline": baseline} | _against(runs, found.get((subset, baseline), {}), study.metric)
        entries.append(entry)
    return entries


class _Scored:
    """One run on the test set."""

    def __init__(self, result: Result, study: Study, runner: Runner) -> None:
        self.result = result
        self.heard = [Transcript(**fields) for fields in result["transcripts"]]
        self.references, self.hypotheses = scored_texts(runner.test, self.heard, study.normalizer)
        counts, groups = count_errors(self.references, self.hypotheses), groups_of(runner.test)
        self.counts = {name: sum_by_group(own, groups) for name, own in counts.items()}
        self.true = {name: column(runner.test, name) for name in IDENTIFIED}
        self.dialect_counts = None
        if was_predicted("dialect", self.heard) and any(self.true["dialect"]):
            rows = zip(self.true["dialect"], self.heard, strict=True)
            wrong = [
                [bool(true) and true.casefold() != (one.dialect or "").casefold(), bool(true)] for true, one in rows
            ]
            self.dialect_counts = sum_by_group(np.array(wrong, dtype=int), groups)

    def identification(self, name: str, others: Sequence[_Scored] = ()) -> dict[str, Any]:
        """The scores of `name` over this run and `others` together, if the model predicted it."""
        runs = [self, *others]
        if not was_predicted(name, self.heard):
            return {}
        predicted = [getattr(one, name) for run in runs for one in run.heard]
        hypotheses = [text for run in runs for text in run.hypotheses]
        return identification_scores(
            name, self.true[name] * len(runs), predicted, self.references * len(runs), hypotheses
        )


def _describe(runs: Sequence[_Scored]) -> dict[str, Any]:
    values = {name: [error_rate(*run.counts[name].sum(0)) for run in runs] for name in runs[0].counts}
    if all(run.result["plan"]["dev"] for run in runs):  # A continued model may have had no rows to hold out.
        values["dev_cer"] = [run.result["plan"]["dev"]["cer"] for run in runs]
    values["minutes"] = [run.result["minutes"] for run in runs]
    splits = {}
    for name in IDENTIFIED:
        if pooled := runs[0].identification(name, runs[1:]):
            each = [run.identification(name) for run in runs]
            for key in (f"{name}_accuracy", f"{name}_balanced_accuracy"):
                values[key] = [scores.get(key, 0.0) for scores in each]
            splits[f"by_{name}_recognised"] = pooled[f"by_{name}_recognised"]
    return {name: _spread(own) for name, own in values.items()} | splits


def _spread(values: list[float]) -> dict[str, Any]:
    return {"mean": float(np.mean(values)), "sd": float(np.std(values, ddof=1)) if values[1:] else None, "runs": values}


def _against(runs: Mapping[int, _Scored], baseline: Mapping[int, _Scored], metric: str | None) -> dict[str, Any]:
    seeds = [seed for seed in runs if seed in baseline]
    if not seeds:
        return {"differences": {}, "verdict": "cannot tell"}
    differences = {}
    for name, counts in runs[seeds[0]].counts.items():
        own, other = (np.array([side[seed].counts[name][:, 0] for seed in seeds]) for side in (runs, baseline))
        differences[name] = compare_runs(own, other, counts[:, 1])
    metric = metric if metric in differences else list(differences)[-1]
    sides = [[side[seed].dialect_counts for seed in seeds] for side in (runs, baseline)]
    if all(counts is not None for side in sides for counts in side):
        own, other = np.array(sides)
        differences["dialect_error"] = compare_runs(own[..., 0], other[..., 0], own[0, :, 1])
    plans = [side[seeds[0]].result["plan"] for side in (runs, baseline)]
    unequal = [name for name in ("encoder", "layers", "speeds", "share") if plans[0][name] != plans[1][name]]
    steps = [np.mean([side[seed].result["plan"]["steps_run"] for seed in seeds]) for side in (runs, baseline)]
    unequal += ["steps"] * bool(max(steps) > _EQUAL_STEPS * min(steps))
    described = {name: asdict(one) | {"verdict": one.verdict} for name, one in differences.items()}
    return {"differences": described, "metric": metric, "unequal": unequal, "verdict": differences[str(metric)].verdict}
