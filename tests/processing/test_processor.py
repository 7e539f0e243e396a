import pickle

import numpy as np
import pytest
import torch
from datasets import Dataset
from planted import RATE, noise, save_checkpoint, write_wav

from isogloss import IsoglossCollator, IsoglossError, IsoglossProcessor


@pytest.fixture
def processor_of(checkpoint):
    return lambda *texts, **options: IsoglossProcessor.from_corpus(
        Dataset.from_dict({"text": texts}), checkpoint(), **options
    )


@pytest.mark.parametrize("text", ["kaarre", "a nga ng b", "kʰæ̃˧ k", "nan null 007", "a|b", "हिन्दी भाषा", "ha'e ʼa"])
def test_text_round_trips_through_a_saved_processor(processor_of, text, tmp_path):
    processor_of(text, units=["k", "kʰ", "ng", "æ̃", "˧"]).save_pretrained(tmp_path)
    processor = pickle.loads(pickle.dumps(IsoglossProcessor.from_pretrained(tmp_path)))
    labels = processor(text=text).labels[0]
    assert processor.decode(labels, group_tokens=False) == text
    assert processor.tokenizer(text).input_ids == labels


def test_declared_units_are_single_labels(processor_of):
    assert processor_of("a nga ng b", units=["ng"]).tokenizer.tokenize("A nga") == ["a", " ", "ng", "a"]


@pytest.mark.parametrize("skip_special_tokens", [False, True])
def test_frames_decode_with_doubled_letters(processor_of, skip_special_tokens):
    processor = processor_of("l")
    assert processor.decode([0, 2, 2, 0, 2, 1, 0, 1, 2, -100], skip_special_tokens=skip_special_tokens) == "ll l"


def test_control_tokens_in_text_are_not_control_tokens(processor_of):
    processor = processor_of("a <pad> <blank> b")
    assert processor.tokenizer("a <blank> b").input_ids == [2, 1, 3]


def test_case_follows_each_rows_language(checkpoint):
    corpus = Dataset.from_dict({"text": ["IŞIK", "INK"], "language": ["tur", "eng"]})
    processor = IsoglossProcessor.from_corpus(corpus, checkpoint())
    labels = processor(text=["IŞIK", "INK"], language=["tur", "eng"]).labels
    assert processor.batch_decode(labels, group_tokens=False) == ["ışık", "ink"]


def test_text_is_matched_to_a_stock_checkpoints_case(checkpoint):
    processor = IsoglossProcessor.from_pretrained(checkpoint())
    assert processor(text="a book").labels == [[5, 4, 6, 9, 9, 7]]


def test_a_blank_that_is_not_the_pad_token_stays_out_of_the_text(tmp_path):
    folder = save_checkpoint("wav2vec2", tmp_path, ["<s>", "<pad>", "</s>", "<unk>", "|", "a", "b"])
    assert IsoglossProcessor.from_pretrained(folder).decode([0, 5, 0, 5, 1, 4, 3, 6, 0]) == "aa b"


def test_audio_in_every_form_gives_the_same_input(processor_of, tmp_path):
    processor, samples = processor_of("a"), noise(0.5)
    path = write_wav(tmp_path / "a.wav", samples)
    expected = processor(samples, sampling_rate=RATE).input_features
    for audio in (path, path.read_bytes(), samples.tolist(), samples[None], torch.tensor(samples)):
        np.testing.assert_allclose(processor(audio, sampling_rate=RATE).input_features, expected, atol=0.05)
    with pytest.raises(IsoglossError, match="sampling rate"):
        processor(samples)


def test_the_collator_cuts_segments_and_pads_labels(processor_of, tmp_path):
    path = str(write_wav(tmp_path / "a.wav", noise(3)))
    rows = [
        {"audio": path, "text": "ab", "start": 1.0, "end": 2.0},
        {"audio": path, "text": "a", "start": None, "end": None},
    ]
    batch = IsoglossCollator(processor_of("ab"))(rows)
    assert batch.attention_mask.sum(1).tolist() == [49, 149]
    assert batch.labels.tolist() == [[2, 3], [2, -100]]
