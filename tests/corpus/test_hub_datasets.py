import datasets
import pytest
from loopback_hub import Repo
from planted import read_table

from isogloss import IsoglossError, load_corpus
from isogloss.corpus import is_corpus
from isogloss.processing.audio import Clip


@pytest.fixture
def parquet(dev_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # That service is not on the Hub's own address.
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    rows = read_table(dev_csv)
    audio = [{"bytes": (dev_csv.parent / row["audio"]).read_bytes(), "path": "a.wav"} for row in rows]
    dataset = datasets.Dataset.from_dict({"audio": audio, "sentence": [row["text"] for row in rows]})
    dataset.cast_column("audio", datasets.Audio(decode=False)).to_parquet(tmp_path / "dev.parquet")
    return tmp_path / "dev.parquet"


def content(corpus):
    return [(row["text"], Clip.from_row(row).fingerprint()) for row in corpus]


def test_parquet_and_hub_datasets_read_as_the_table_does(hub, parquet, dev_csv):
    files = {f"data/{split}-00000-of-00001.parquet": parquet.read_bytes() for split in ("train", "test")}
    hub.repos["datasets/team/speech"] = Repo(True, files)
    assert content(load_corpus("team/speech:test")) == content(load_corpus(parquet)) == content(load_corpus(dev_csv))
    with pytest.raises(IsoglossError, match="Name one, as in team/speech:test"):
        load_corpus("team/speech")
    with pytest.raises(IsoglossError, match="no file or folder 'team/other'"):
        load_corpus("team/other")


def test_a_mistyped_path_is_not_sought_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "field").mkdir()
    assert not is_corpus("field/story") and not is_corpus("tapes/story.wav") and is_corpus("team/speech-1.0")
