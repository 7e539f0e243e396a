"""Tiny copies of the layouts of published checkpoints."""

import json
import shutil

import pytest
import transformers as tf
from loopback_hub import Repo
from planted import RATE, save_checkpoint, speak
from safetensors.torch import save_file

from isogloss import IsoglossError, IsoglossProcessor, pipeline
from isogloss.decoding.ngram import NgramModel
from isogloss.inference.own_lm import own_lm

CONTROLS = ["<pad>", "<s>", "</s>", "<unk>", "|"]
LETTERS = {"eng": "et", "swh": "kwa", "cmn-script_simplified": "行"}


@pytest.fixture(scope="module")
def mms(tmp_path_factory):
    """Each language's adapter writes nothing but the last letter of its alphabet."""
    folder = save_checkpoint("xls-r", tmp_path_factory.mktemp("mms"), [*CONTROLS, *LETTERS["eng"]])
    weights = tf.AutoModelForCTC.from_pretrained(folder).state_dict()
    adapter = {name: weight for name, weight in weights.items() if "adapter_layer" in name}
    vocabularies = {code: {token: i for i, token in enumerate([*CONTROLS, *own])} for code, own in LETTERS.items()}
    for code, vocabulary in vocabularies.items():
        head = weights["lm_head.weight"].new_zeros(len(vocabulary), weights["lm_head.weight"].shape[1])
        bias = head[:, 0].clone()
        bias[-1] = 9
        save_file(adapter | {"lm_head.weight": head, "lm_head.bias": bias}, folder / f"adapter.{code}.safetensors")
    (folder / "vocab.json").write_text(json.dumps(vocabularies))
    tf.Wav2Vec2CTCTokenizer(folder / "vocab.json", target_lang="eng").save_pretrained(folder)
    return folder


@pytest.mark.parametrize("code", LETTERS)
def test_target_lang_chooses_the_alphabet(mms, code):
    processor = IsoglossProcessor.from_pretrained(mms, target_lang=code)
    assert "".join(processor.alphabet.symbols) == " " + LETTERS[code]
    assert processor.languages == [code]


@pytest.mark.parametrize("option", ["language", "target_lang"])
def test_the_language_chooses_the_adapter(mms, option):
    asr = pipeline(mms, sampling_rate=RATE, **{option: "swh"})
    assert asr(speak("ab")).items() >= {"text": "a", "language": "swh"}.items()
    with pytest.raises(IsoglossError, match="eng"):
        asr(speak("ab"), language="eng")


@pytest.mark.parametrize("load", [pipeline, IsoglossProcessor.from_pretrained])
def test_no_language_is_assumed_or_ignored(mms, checkpoint, load):
    with pytest.raises(IsoglossError, match=r"each of 3 languages.*--language"):
        load(mms)
    with pytest.raises(IsoglossError, match=r"no language cmn\..*cmn-script_simplified"):
        load(mms, target_lang="cmn")
    with pytest.raises(IsoglossError, match="only one alphabet"):
        load(checkpoint("wav2vec2"), target_lang="swh")


def test_the_blank_of_a_fairseq_vocabulary_is_not_its_pad_token(tmp_path):
    asr = pipeline(save_checkpoint("wav2vec2", tmp_path, ["<s>", "<pad>", "</s>", "<unk>", "|", "a"]))
    assert asr.processor.alphabet.blank == asr.model.config.blank == 0


@pytest.fixture
def with_lm(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("wav2vec2"), tmp_path / "model")
    (folder / "language_model").mkdir()
    (folder / "language_model/attrs.json").write_text(json.dumps({"alpha": 0.5, "beta": 1.5}))
    return folder


def test_a_checkpoints_own_arpa_model_is_used(with_lm, hub):
    NgramModel.build(["ab an"]).save(with_lm / "language_model/3gram.arpa")
    files = {path.relative_to(with_lm).as_posix(): path.read_bytes() for path in with_lm.rglob("*.*")}
    hub.repos["team/with-lm"] = Repo(private=False, files=files)
    for name in (with_lm, "team/with-lm"):
        assert pipeline(name).describe_decoding() == "beam search with a word 3-gram model"
    _, settings = own_lm(with_lm)
    assert (settings.lm_weight, settings.word_bonus) == (0.5, 3)


def test_a_checkpoints_binary_model_is_named_with_the_remedy(with_lm, caplog):
    (with_lm / "language_model/5gram.bin").write_bytes(b"mmap lm ")
    assert pipeline(with_lm).describe_decoding() == "greedy"
    assert "KenLM binary" in caplog.text
    assert "--lm" in caplog.text


def test_every_command_can_name_the_language(run, mms, dev_csv, tmp_path):
    assert run("transcribe", mms, dev_csv, "--language", "swh").out.split() == ["a"] * 6
    assert run("check", f"swh={dev_csv}", "--with", mms).status == 0
    assert run("lm", dev_csv, "--for", mms, "--language", "swh", "-o", tmp_path / "lm.arpa").status == 0
    options = ["--init", mms, "--target-lang", "swh", "--max-steps", 1, "--keep-unlearned", "--dev", dev_csv]
    assert run("train", dev_csv, *options, "-o", tmp_path / "model").status == 0
    letters = IsoglossProcessor.from_pretrained(tmp_path / "model").alphabet.symbols
    assert "w" in letters and "t" not in letters
