import subprocess
import sys

import numpy as np
import pytest
from datasets import Audio, Dataset, DatasetDict
from scipy.io import wavfile

from isogloss.corpus import load_corpus
from isogloss.errors import IsoglossError
from isogloss.processing.audio import Clip

SAMPLES = np.linspace(-0.5, 0.5, 1600, dtype=np.float32)


@pytest.fixture
def wav(tmp_path):
    wavfile.write(tmp_path / "a.wav", 16000, SAMPLES)
    return tmp_path / "a.wav"


def test_sources_of_every_kind_pool(wav, tmp_path):
    (tmp_path / "a.csv").write_text("audio,text,speaker\na.wav,table,A\n")
    embedded = Dataset.from_dict(
        {"audio": [{"bytes": wav.read_bytes(), "path": "gone.wav"}], "sentence": ["bytes"], "dialect": ["North"]}
    )
    embedded = embedded.cast_column("audio", Audio(sampling_rate=8000)).class_encode_column("dialect")
    embedded.save_to_disk(tmp_path / "saved")
    arrays = Dataset.from_dict({"audio": [{"array": SAMPLES, "sampling_rate": 16000}], "text": ["array"]})
    paths = Dataset.from_dict({"file": ["other.wav", str(wav)], "text": ["dropped", "path"]}).select([1])
    corpus = load_corpus([tmp_path / "a.csv", embedded, tmp_path / "saved", arrays.with_format("numpy"), paths])
    assert corpus["text"][:] == ["table", "bytes", "bytes", "array", "path"]
    assert corpus["dialect"][:] == [None, "North", "North", None, None]
    assert corpus["name"][:2] == ["a.wav", "gone.wav"]
    for row in corpus:
        np.testing.assert_array_equal(Clip.from_row(row).load(), SAMPLES)
    assert load_corpus(corpus) is corpus


def test_refusals():
    dataset = Dataset.from_dict({"audio": ["a.wav"], "text": ["a"]})
    with pytest.raises(IsoglossError, match="splits train, test"):
        load_corpus(DatasetDict(train=dataset, test=dataset))
    with pytest.raises(IsoglossError, match="no 'text' column"):
        load_corpus(load_corpus(dataset.remove_columns("text"), need_text=False))
    with pytest.raises(IsoglossError, match="sampling_rate"):
        load_corpus(Dataset.from_dict({"audio": [[0.0, 0.1]], "text": ["a"]}))


def test_checking_a_corpus_does_not_import_torch(wav, tmp_path):
    (tmp_path / "a.csv").write_text("audio,text\na.wav,a\n")
    program = (
        "import sys; from isogloss.corpus import check_corpus; from isogloss.processing.normalizer import Normalizer;"
        "print(check_corpus('a.csv', Normalizer()).utterances, {'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "1 set()\n"
