import random

import pytest

from isogloss.errors import IsoglossError
from isogloss.evaluation.metrics import score


def test_counts_are_pooled_and_spaces_count():
    scores = score(["the cat sat", "a"], ["the catsat", "b"])
    assert scores == {"cer": 2 / 12, "wer": 3 / 4, "utterances": 2, "characters": 12, "words": 4}


def test_an_empty_reference_counts_insertions():
    scores = score(["ab cd", ""], ["ab cd", "x y"])
    assert (scores["cer"], scores["wer"]) == (3 / 5, 1.0)
    assert score([""], ["x y"])["wer"] == 2
    assert score([], [])["cer"] == 0


def test_a_script_without_spaces_has_no_wer_and_its_spaces_are_free():
    scores = score(["渐渐行动不便"], ["渐渐 行动 不片"])
    assert (scores["cer"], scores["wer"], scores["characters"]) == (1 / 6, None, 6)


def test_unequal_lists_are_refused():
    with pytest.raises(IsoglossError, match="2 references but 1 hypotheses"):
        score(["a", "b"], ["a"])


def test_errors_are_biased_by_the_reference_word_or_the_inserted_word():
    scores = score(["we saw oyo and ngo", "it is far"], ["we saw oyo and go", "oyo it is fat"], ["oyo", "ngo"])
    assert (scores["b_wer"], scores["u_wer"]) == (2 / 2, 1 / 6)
    assert (scores["b_cer"], scores["u_cer"]) == (4 / 6, 2 / 21)
    assert scores["hotword_precision"] == scores["hotword_recall"] == scores["hotword_f1"] == 0.5


def test_a_phrase_counts_only_whole_and_at_word_boundaries():
    scores = score(["new york is new", "renew yorkers"], ["new fork is new", "renew yorkers"], ["new york"])
    assert (scores["b_wer"], scores["u_wer"]) == (1 / 2, 0)
    assert (scores["hotword_recall"], scores["hotword_precision"], scores["hotword_f1"]) == (0, None, 0)


def test_one_hotword_for_another_is_a_miss_and_a_false_alarm():
    scores = score(["oyo then oyo"], ["oyo then ngo"], ["oyo", "ngo"])
    assert (scores["hotword_recall"], scores["hotword_precision"]) == (0.5, 0.5)


def test_hotwords_in_a_script_without_spaces():
    scores = score(["我去北京和上海"], ["我去北京和伤海"], ["北京", "上海", "南京"])
    assert (scores["b_cer"], scores["u_cer"], scores["b_wer"], scores["u_wer"]) == (1 / 4, 0, None, None)
    assert (scores["hotword_recall"], scores["hotword_precision"]) == (0.5, 1)


def test_hotwords_that_never_occur_leave_their_scores_undefined():
    scores = score(["a b"], ["a c"], [f"name{number}" for number in range(5000)])
    assert [scores[key] for key in ("b_wer", "b_cer", "hotword_f1", "u_wer")] == [None, None, None, 0.5]


def test_biased_and_unbiased_errors_add_up_to_wer():
    generator = random.Random(0)
    texts = [" ".join(generator.choices(["ab", "cd", "ef", "gh"], k=generator.randrange(8))) for _ in range(100)]
    scores = score(texts[:50], texts[50:], ["ab"])
    biased = " ".join(texts[:50]).count("ab")
    errors = biased * scores["b_wer"] + (scores["words"] - biased) * scores["u_wer"]
    assert errors / scores["words"] == pytest.approx(scores["wer"])
