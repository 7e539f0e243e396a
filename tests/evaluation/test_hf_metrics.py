import evaluate

from isogloss.evaluation.hf_metrics import CER, WER


def test_metrics_combine_and_pool_their_batches():
    metrics = evaluate.combine([CER(keep_in_memory=True), WER(keep_in_memory=True)])
    metrics.add_batch(references=["the cat"], predictions=["the bat"])
    metrics.add_batch(references=["nan", ""], predictions=["nan", "a"])
    assert metrics.compute() == {"cer": 2 / 10, "wer": 2 / 3}


def test_a_metric_computes_in_one_call(tmp_path):
    assert WER(cache_dir=str(tmp_path)).compute(references=["a b"], predictions=["a c"]) == {"wer": 0.5}
