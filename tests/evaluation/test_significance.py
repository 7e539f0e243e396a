import numpy as np
import pytest
from scipy.stats import t

from isogloss.evaluation.identification import identification_scores
from isogloss.evaluation.significance import compare_runs

LENGTHS = np.full(200, 20)


def edits(generator, rate, runs=3, luck=0.0):
    return generator.binomial(20, rate + luck * generator.normal(size=(runs, 1)), (runs, 200))


def test_the_t_test_is_on_the_differences_of_paired_runs():
    difference = compare_runs(np.array([[9, 0], [8, 0], [4, 0]]), np.array([[10, 0]] * 3), np.array([50, 50]))
    spread = np.std([-0.01, -0.02, -0.06], ddof=1)
    assert (difference.mean, difference.spread, difference.relative) == pytest.approx((-0.03, spread, -0.3))
    assert difference.t_test_p == pytest.approx(2 * t.sf(0.03 / (spread / 3**0.5), 2))


def test_clear_differences_get_a_verdict_and_one_seed_gets_none():
    generator = np.random.default_rng(0)
    better, worse = edits(generator, 0.2), edits(generator, 0.3)
    assert [compare_runs(*pair, LENGTHS).verdict for pair in [(better, worse), (worse, better)]] == ["helped", "hurt"]
    single = compare_runs(better[:1], worse[:1], LENGTHS)
    assert single.verdict == "cannot tell" and single.interval[1] < 0
    assert compare_runs(better, better, LENGTHS).verdict == "cannot tell"


def test_a_gain_on_one_utterance_is_not_a_verdict_however_steady():
    baseline = np.ones((7, 200), dtype=int)
    system = baseline.copy()
    system[:, 0] = 0
    difference = compare_runs(system, baseline, LENGTHS)
    assert difference.t_test_p < 0.05 and difference.verdict == "cannot tell"


def test_a_few_speakers_or_tied_seeds_prove_nothing():
    difference = compare_runs(np.array([[9, 9, 9]] * 2), np.array([[10, 10, 10]] * 2), np.array([500, 500, 500]))
    assert (difference.t_test_p, difference.bootstrap_p) == (0.5, 0.25)


def test_the_luck_of_seeds_is_seldom_called_a_difference():
    generator = np.random.default_rng(1)
    found = [compare_runs(*(edits(generator, 0.3, luck=0.03) for _ in "ab"), LENGTHS) for _ in range(30)]
    assert sum(one.verdict != "cannot tell" for one in found) <= 4 < sum(one.bootstrap_p < 0.05 for one in found)


def test_identification_scores():
    scores = identification_scores(
        "language",
        ["MDW", "mdw", "mdw", "lin", None],
        ["mdw", "mdw", None, "mdw", "lin"],
        ["ab"] * 5,
        ["ab", "ab", "", "a", "ab"],
    )
    assert (scores["language_accuracy"], scores["language_balanced_accuracy"]) == pytest.approx((1 / 2, 1 / 3))
    assert scores["language_confusion"] == {"lin": {"mdw": 1}, "mdw": {"mdw": 2, "": 1}}
    assert {key: own["cer"] for key, own in scores["by_language_recognised"].items()} == {"right": 0, "wrong": 0.75}
