from collections import Counter
from types import SimpleNamespace

import pytest

from isogloss import IsoglossTrainingArguments
from isogloss.training.batches import Example
from isogloss.training.sampling import DurationSampler

TAKE = SimpleNamespace(seconds=2.0, speed=1.0)


def epoch(sizes, number=0, progress=0.0, **arguments):
    examples = [Example((TAKE,), "", [], "", language) for language, size in enumerate(sizes) for _ in range(size)]
    args = IsoglossTrainingArguments("unused", **{"batch_seconds": 4, "donor_fade": 0} | arguments)
    sampler = DurationSampler(examples, args, lambda _: progress)
    sampler.set_epoch(number)
    batches = list(sampler)
    assert len(batches) == len(sampler)
    rows = [row for batch in batches for row, _ in batch]
    return rows, Counter(examples[row].language for row in rows)


@pytest.mark.parametrize(
    ("sizes", "weight", "drawn"),
    [((20, 200), 1, [20, 20]), ((20, 200, 200), 3, [20, 30, 30]), ((200, 20), 1, [200, 20]), ((20, 60), 1e9, [20, 60])],
)
def test_an_epoch_has_every_target_row_and_the_donors_weight(sizes, weight, drawn):
    rows, counts = epoch(sizes, donor_weight=weight)
    assert set(range(sizes[0])) <= set(rows) and len(set(rows)) == len(rows)
    assert [counts[language] for language in range(len(sizes))] == drawn


def test_epochs_draw_different_donor_rows_and_repeat_exactly():
    assert epoch((20, 200), 1) == epoch((20, 200), 1)
    assert len({row for number in range(30) for row in epoch((20, 200), number)[0]}) > 200


def test_fading_gives_the_donors_batches_to_the_target():
    assert epoch((20, 200), progress=1, donor_weight=1, donor_fade=0.5)[1] == {0: 30, 1: 10}
