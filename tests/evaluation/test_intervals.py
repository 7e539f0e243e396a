import pytest

from isogloss.evaluation.intervals import bootstrap_interval


def test_the_interval_is_the_binomial_one_and_is_repeatable():
    references, hypotheses = ["ab"] * 400, ["ab", "ax"] * 200
    intervals = bootstrap_interval(references, hypotheses)
    assert intervals["wer"] == pytest.approx((0.451, 0.549), abs=0.008)
    assert intervals["cer"] == pytest.approx((0.2255, 0.2745), abs=0.004)
    assert intervals == bootstrap_interval(references, hypotheses)


def test_undefined_intervals_are_none():
    assert bootstrap_interval(["北京", "上海"], ["北京", "上海"]) == {"cer": (0, 0), "wer": None}
    assert bootstrap_interval(["a"], ["b"]) == {"cer": None, "wer": None}
