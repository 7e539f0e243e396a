"""The benchmarks of `isogloss review`, at a tiny size."""

import shutil

import pytest
import review_corrector
import review_page
from planted import write_corpus


def test_the_real_command_loses_nothing_in_a_kill(dev_csv, tmp_path, monkeypatch, capsys):
    if not (shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed.")
    options = ["--segments", "100", "--presses", "1", "--kills", "1"]
    monkeypatch.setattr("sys.argv", ["review_page", str(dev_csv), "-o", str(tmp_path), *options])
    review_page.main()
    output = capsys.readouterr().out
    assert "| From Enter to the next sound, with no model | median" in output
    assert "| Confirmed texts lost in 1 kills | 0 of" in output


def test_the_simulated_corrector_has_nothing_to_correct_in_planted_speech(trained, tmp_path, monkeypatch, capsys):
    corpus = write_corpus(tmp_path, "new", 3, seed=1234)
    options = ["-o", str(tmp_path / "field"), "--order", "doubt"]
    monkeypatch.setattr("sys.argv", ["review_corrector", str(trained), str(corpus), *options])
    review_corrector.main()
    assert "0 edits in place of 0" in capsys.readouterr().out
