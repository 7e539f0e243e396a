import pytest
from planted import read_table, write_table

from isogloss import IsoglossTrainer, IsoglossTrainingArguments
from isogloss.training.batches import Example
from isogloss.training.voices import with_speaker_weights


def weights(*rows):
    """Each row is (dialect, speaker)."""
    examples = [Example((), "", [], "", dialect=dialect, speaker=speaker) for dialect, speaker in rows]
    return [example.speaker_weight for example in with_speaker_weights(examples)]


def test_the_speakers_of_a_dialect_count_the_same():
    assert weights(*[(0, "a")] * 3, (0, "b"), (1, "c"), (1, "c")) == pytest.approx([2 / 3] * 3 + [2, 1, 1])


def test_one_stray_row_has_a_bounded_weight():
    assert max(weights(*[(0, "a")] * 500, (0, "b"))) == 10


def test_rows_without_a_dialect_are_left_alone():
    assert weights((-1, "a"), (-1, "a"), (-1, "b")) == [1, 1, 1]


@pytest.mark.parametrize(("speakers", "expected"), [("aaaabc", [0.625] * 4 + [1, 2.5]), ("", [])])
def test_the_trainers_batches_carry_the_weights(new_joint, dialects_csv, tmp_path, speakers, expected):
    table = read_table(dialects_csv)
    rows = [{name: row[name] for name in ("audio", "text", "dialect")} for row in (*table[:5], table[-1])]
    for row, speaker in zip(rows, speakers, strict=False):
        row["speaker"] = speaker
    model, processor = new_joint()
    args = IsoglossTrainingArguments(tmp_path, speeds=[1.0], batch_utterances=6, bf16=False)
    trainer = IsoglossTrainer(model, args, None, write_table(tmp_path / "rows.csv", rows), None, processor)
    [batch] = trainer.get_train_dataloader()
    assert sorted(map(float, batch.get("speaker_weights", []))) == expected
