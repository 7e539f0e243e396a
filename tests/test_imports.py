"""What only a fresh process can show: lazy imports, and loading with and without them."""

import subprocess
import sys

import pytest

import isogloss


def python(code, *arguments):
    code = f"import gc; gc.disable()\n{code}"  # Collecting garbage takes a quarter of the time of the imports.
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_help_and_check_never_import_torch(train_csv):
    code = """
import contextlib, sys
from isogloss.cli import main
for arguments in (["--help"], ["train", "--help"], ["check", sys.argv[1]]):
    with contextlib.suppress(SystemExit):
        main(arguments)
print("torch" in sys.modules, "transformers" in sys.modules)
"""
    output = python(code, train_csv)
    assert "32 of 32 rows are usable" in output and output.endswith("False False")


@pytest.mark.parametrize(
    "imports",
    [
        "import isogloss, transformers",
        "from transformers import Trainer; import isogloss",
        "from isogloss.configuration import IsoglossConfig",
        "from isogloss import *",
        "import isogloss.modeling.encoder",
    ],
)
def test_auto_classes_work_after_any_order_of_imports(trained, imports):
    code = f"""
{imports}
import sys, transformers as tf
print(*(type(auto.from_pretrained(sys.argv[1])).__name__ for auto in (tf.AutoModelForCTC, tf.AutoProcessor)))
"""
    assert python(code, trained) == "IsoglossForCTC IsoglossProcessor"


@pytest.mark.parametrize("first", ["AutoProcessor", "AutoModelForCTC"])
def test_trust_remote_code_needs_no_import_and_copies_no_source(trained, dev_csv, tmp_path, first, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    code = f"""
import sys, wave, numpy as np, transformers as tf
folder, audio, copy = sys.argv[1:]
tf.{first}.from_pretrained(folder, trust_remote_code=True).save_pretrained(copy)
asr = tf.pipeline("automatic-speech-recognition", folder, trust_remote_code=True)
print(asr(np.frombuffer(wave.open(audio).readframes(10**6), "<i2") / 32768)["text"])
asr.save_pretrained(copy)
"""
    audio, copy = dev_csv.parent / "secret-dev-0.wav", tmp_path / "copy"
    assert python(code, trained, audio, copy) == isogloss.pipeline(copy)(audio)["text"] != ""
    assert [path.name for path in copy.glob("*.py")] == ["auto_isogloss.py"]


def test_public_paths():
    from isogloss.configuration import IsoglossConfig
    from isogloss.modeling import IsoglossForCTC
    from isogloss.processing import IsoglossCollator, IsoglossProcessor

    for cls in (IsoglossConfig, IsoglossForCTC, IsoglossCollator, IsoglossProcessor):
        assert getattr(isogloss, cls.__name__) is cls
    assert all(getattr(isogloss, name) for name in isogloss.__all__)
