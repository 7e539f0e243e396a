import pytest
from datasets import Audio, Dataset, IterableDataset
from planted import read_table, speak
from torch.testing import assert_close

from isogloss import IsoglossError, IsoglossProcessor, IsoglossTrainer, IsoglossTrainingArguments, pipeline
from isogloss.corpus import streams


@pytest.fixture
def stream(train_csv, monkeypatch):
    """Rows with their audio inside, of which the ninth is damaged, and a count of those that were read."""
    monkeypatch.setattr(streams, "STRETCH_ROWS", 8)
    read = []

    def rows():
        for number, row in enumerate(read_table(train_csv)):
            read.append(number)
            audio = b"damaged" if number == 8 else (train_csv.parent / row["audio"]).read_bytes()
            yield {"audio": {"bytes": audio, "path": None}, "text": row["text"]}

    return IterableDataset.from_generator(rows), read


def trainer_of(parts, rows, folder, **arguments):
    arguments = IsoglossTrainingArguments(str(folder), batch_seconds=6, bf16=False, **{"save_steps": 999} | arguments)
    return IsoglossTrainer(parts[0], arguments, train_dataset=rows, processing_class=parts[1])


def test_a_stream_is_read_only_as_far_as_training_goes(stream, new_model, checkpoint, tmp_path):
    (rows, read), parts = stream, new_model("tones", 1)
    assert IsoglossProcessor.from_corpus(rows, checkpoint("tones")).alphabet == parts[1].alphabet
    read.clear()
    trainer_of(parts, rows, tmp_path, max_steps=1).train()
    assert max(read) < 16
    with pytest.raises(IsoglossError, match="max_steps"):
        trainer_of(parts, rows, tmp_path)


def test_a_stream_trains_over_many_passes_and_names_bad_rows(stream, new_model, tmp_path, caplog):
    parts = new_model("tones", 1, context_kernel=3)
    trainer_of(parts, stream[0], tmp_path, max_steps=150, learning_rate=8e-3).train()
    assert pipeline(*parts)(speak("bon ab ko"), sampling_rate=16000)["text"] == "bon ab ko"
    assert "The stream, row 8" in caplog.text and len(parts[0].history.trained) == 31


def test_a_streamed_run_resumes_exactly(stream, new_model, tmp_path):
    whole, resumed = new_model("tones", 1), new_model("tones", 1)
    trainer_of(whole, stream[0], tmp_path, max_steps=8, save_steps=4).train()
    trainer_of(resumed, stream[0], tmp_path, max_steps=8, save_steps=4).train(str(tmp_path / "checkpoint-4"))
    assert_close(whole[0].state_dict(), resumed[0].state_dict(), atol=0, rtol=0)


def test_a_stream_with_an_audio_column_needs_no_decoder(new_model, dev_csv, checkpoint, tmp_path):
    rows = [
        row | {"audio": {"bytes": (dev_csv.parent / row["audio"]).read_bytes(), "path": None}}
        for row in read_table(dev_csv)
    ]
    stream = Dataset.from_list(rows).cast_column("audio", Audio()).to_iterable_dataset()
    assert IsoglossProcessor.from_corpus(stream, checkpoint("tones")).languages == ["qaa"]
    trainer_of(parts := new_model("tones", 1), stream, tmp_path, max_steps=1).train()
    assert len(parts[0].history.trained) == 6
