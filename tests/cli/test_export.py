import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest
import transformers as tf
from planted import read_table, speak, write_wav

from isogloss import pipeline
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.inference.options import save_default_lm
from isogloss.workflows.export import job
from isogloss.workflows.export.transcribe import pieces, read


def saved(parts, folder):
    for part in parts:
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def recorded_graph(trained, tmp_path_factory):
    asr, path = pipeline(trained), tmp_path_factory.mktemp("graph") / "model.onnx"
    job.write_graph(asr.model, asr.processor.feature_extractor, path)
    return path


@pytest.fixture
def recorded_once(recorded_graph, monkeypatch):
    """For tests that export the trained model."""
    monkeypatch.setattr(job, "write_graph", lambda *arguments: shutil.copyfile(recorded_graph, arguments[-1]))


@pytest.mark.usefixtures("recorded_once")
def test_the_onnx_script_gives_the_same_text_without_torch(run, trained, dev_csv, tmp_path):
    assert run("export", trained, "-o", tmp_path / "out", "--format", "onnx").status == 0
    rows = read_table(dev_csv)
    long = write_wav(tmp_path / "long.wav", np.concatenate([speak("bon ab ko ")] * 30))
    blocked = "import runpy, sys; sys.modules.update(torch=None, isogloss=None); sys.argv.pop(0); "
    command = [sys.executable, "-c", blocked + "runpy.run_path(sys.argv[0], run_name='__main__')"]
    command += [tmp_path / "out/transcribe.py", "gone.wav", *(row["audio"] for row in rows), long]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    first, *lines, last = result.stdout.splitlines()
    assert result.returncode == 1 and "Cannot read gone.wav" in result.stderr and first == ""
    assert lines == [row["text"] for row in rows]
    # The model has not learned from pieces this long, so it may slip. The script must slip alike, and lose no word.
    heard = pipeline(trained, exact=True)(list(pieces(read(str(long)))), sampling_rate=16000, greedy=True)
    assert last.replace(" ", "") == "".join(one["text"] for one in heard).replace(" ", "")
    assert len(heard) > 1 and last.count("ab") == last.count("ko") == 30


# Recording a graph takes seconds, so one family stands for each kind of features, attention and positions.
@pytest.mark.parametrize("family", ["wavlm", "conformer", "w2v-bert", "whisper"])
def test_a_family_exports_to_onnx_in_silence_and_with_no_local_path(run, new_model, tmp_path, family, recwarn):
    result = run("export", saved(new_model(family, 1, babbling=True), tmp_path / "model"), "-o", tmp_path / "out")
    assert result.status == 0
    assert re.fullmatch(r"Saved .* differ from the original's by at most .*\n", result.out + result.err)
    assert not recwarn
    assert b"site-packages" not in (tmp_path / "out/model.onnx").read_bytes()


@pytest.mark.parametrize("settings", [{}, {"system": "asr-did", "front": "conv2d"}])
def test_the_joint_model_exports_to_onnx(run, new_joint, tmp_path, settings):
    settings = settings | {"conformer_layers": 1, "context_layers": 1, "dialect_layers": 1}
    assert run("export", saved(new_joint(**settings), tmp_path / "model"), "-o", tmp_path / "out").status == 0


def test_a_bilingual_adapter_exports_with_its_backbone(run, new_model, train_csv, donor_csv, tmp_path):
    model, processor = new_model("tones", babbling=True, corpus=[train_csv, donor_csv], tune="adapters", num_adapters=2)
    for weight in model.parameters():
        weight.data += 0.1 * weight.requires_grad * weight.data.clone().normal_()
    assert run("export", saved((model, processor), tmp_path / "model"), "-o", tmp_path / "out").status == 0
    exported = runpy.run_path(str(tmp_path / "out/transcribe.py"))["Model"](tmp_path / "out")
    asr, audio = pipeline(tmp_path / "model"), speak("ab ko")
    for index, language in ((0, "qaa"), (1, "qab"), (-1, None)):
        assert exported.hear(audio, index).split() == asr(audio, sampling_rate=16000, language=language)["text"].split()


@pytest.mark.parametrize("family", ["wav2vec2", "w2v-bert"])
def test_a_continued_stock_model_exports_to_transformers(run, checkpoint, donor_csv, tmp_path, family):
    options = ["--init", checkpoint(family), "--max-steps", 1, "--greedy", "--keep-unlearned"]
    assert run("train", donor_csv, *options, "-o", tmp_path / "model").status == 0
    assert run("export", tmp_path / "model", "-o", tmp_path / "out", "--format", "transformers").status == 0
    assert not any(b"isogloss" in path.read_bytes().lower() for path in (tmp_path / "out").iterdir())
    assert type(tf.AutoModelForCTC.from_pretrained(tmp_path / "out")).__module__.startswith("transformers.")
    assert pipeline(tmp_path / "out").processor.alphabet == pipeline(tmp_path / "model").processor.alphabet


@pytest.mark.usefixtures("recorded_once")
def test_the_n_gram_model_goes_only_if_asked_and_nothing_is_replaced_unasked(run, trained, tmp_path):
    folder, out = shutil.copytree(trained, tmp_path / "model"), tmp_path / "out"
    save_default_lm(folder, NgramModel.build(["ab taboo"] * 9), SearchSettings())
    assert "context layers" in run("export", folder, "-o", out, "--format", "transformers").err and not out.exists()
    assert run("export", folder, "-o", out, "--include-lm").status == 0 and "taboo" in (out / "lm.arpa").read_text()
    assert "--overwrite" in run("export", folder, "-o", out).err
    assert "holds a model" in run("export", folder, "-o", folder, "--overwrite").err
    assert "Move it away" in run("export", folder, "-o", out, "--overwrite").err
    (out / "lm.arpa").rename(out / "lm-mine.arpa")
    assert run("export", folder, "-o", out, "--overwrite").status == 0
    assert {path.name for path in out.iterdir()} == {"alphabet.json", "lm-mine.arpa", "model.onnx", "transcribe.py"}


def test_without_onnxruntime_an_export_says_so(run, trained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result = run("export", trained, "-o", tmp_path / "out")
    assert result.status == 1
    assert "needs the onnxruntime library" in result.err


@pytest.mark.usefixtures("recorded_once")
def test_an_export_that_differs_is_not_kept(run, trained, tmp_path, monkeypatch):
    def spoil(model, *arguments, write=job.write_graph):
        write(model, *arguments)
        model.lm_head.bias.data[1] += 9

    monkeypatch.setattr(job, "write_graph", spoil)
    result = run("export", trained, "-o", tmp_path / "out")
    assert result.status == 1 and "nothing was exported" in result.err and not (tmp_path / "out").exists()
