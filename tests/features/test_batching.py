from isogloss.features.batching import pass_batches


def test_a_processor_does_not_pad_short_clips_to_a_long_one_and_a_gpu_does():
    durations = [1.0, 6.0, 1.1, 5.5, 0.9]
    assert pass_batches(durations, "cpu") == [[1, 3], [2, 0, 4]]
    assert pass_batches(durations, "cuda") == [[1, 3, 2, 0, 4]]


def test_a_pass_holds_20_seconds_and_a_longer_clip_goes_alone():
    assert pass_batches([6.0, 25.0, 6.0, 6.0, 6.0], "cpu") == [[1], [0, 2, 3], [4]]
