import json
from dataclasses import replace

import numpy as np
import pytest
from planted_sounds import planted_matrix

from isogloss import IsoglossError, PronunciationMatrix
from isogloss.processing.normalizer import Normalizer
from isogloss.pronunciation.threshold import threshold_trials, with_default_threshold

MATRIX = planted_matrix("abcde", {"ab": 1.2, "ac": 0.9})


def test_nearest_sounds_follow_the_row():
    assert MATRIX.nearest("A", 2) == [("c", pytest.approx(0.9)), ("b", pytest.approx(1.2))]
    assert MATRIX.nearest("b", 1)[0][1] == 3
    with pytest.raises(IsoglossError, match="not in the matrix"):
        MATRIX.nearest("z")


def test_a_rare_characters_own_distance_is_trusted_less():
    distances = np.array([[0.5, 2, 2], [2, 1, 2], [2, 2, 1]])
    rare, common = (replace(MATRIX, units=tuple("abc"), distances=distances, counts=np.full(3, n)) for n in (3, 1000))
    assert rare.ratios[0, 1] < 2.5 and common.ratios[0, 1] == pytest.approx(4, abs=0.1)
    assert np.diag(rare.ratios).tolist() == [1, 1, 1]


def test_thresholds_follow_the_matrixs_own_scale():
    flat = replace(MATRIX, distances=MATRIX.distances + 1)  # as from an encoder that tells characters apart less
    for matrix in (MATRIX, flat):
        loose, strict = (with_default_threshold(replace(matrix, audio_check=check)) for check in (True, False))
        assert matrix.ratios[0, 1] < strict.threshold < loose.threshold < matrix.ratios[0, 3]
        first = threshold_trials(matrix)[0]
        assert (first.threshold, first.audio_check) == (loose.threshold, True)
    assert {trial.audio_check for trial in threshold_trials(MATRIX)} == {True, False}
    assert {trial.audio_check for trial in threshold_trials(strict)} == {False}


def test_saving_keeps_everything(tmp_path):
    saved = replace(MATRIX, normalizer=Normalizer("keep", ("ng",)), threshold=1.07, audio_check=False)
    saved.save_pretrained(tmp_path / "new")
    loaded = PronunciationMatrix.from_pretrained(tmp_path / "new")
    assert (loaded.units, loaded.normalizer) == (saved.units, saved.normalizer)
    assert (loaded.threshold, loaded.audio_check) == (1.07, False)
    assert np.array_equal(loaded.ratios, saved.ratios)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"units": ["a", "b"]}, "a row and a count for each"),
        ({"threshold": -1}, "positive"),
        ({"threshold": "high"}, "damaged"),
    ],
)
def test_bad_settings_are_refused(tmp_path, change, message):
    MATRIX.save_pretrained(tmp_path)
    settings = tmp_path / "pronunciations.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    with pytest.raises(IsoglossError, match=message):
        PronunciationMatrix.from_pretrained(tmp_path)


def test_missing_and_damaged_files_are_named(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(IsoglossError, match="not a pronunciation matrix"):
            PronunciationMatrix.from_pretrained(folder)
    MATRIX.save_pretrained(tmp_path)
    (tmp_path / "pronunciations.safetensors").write_bytes(b"cut short")
    with pytest.raises(IsoglossError, match="damaged"):
        PronunciationMatrix.from_pretrained(tmp_path)


def test_only_a_normaliser_that_spells_differently_is_refused():
    MATRIX.check_normalizer(Normalizer(language="cmn"))
    for other in (Normalizer("upper"), Normalizer(units=("ng",)), Normalizer(language="tur")):
        with pytest.raises(IsoglossError, match="another normaliser"):
            MATRIX.check_normalizer(other)


def test_a_push_is_private_and_holds_two_files(hub):
    MATRIX.push_to_hub("user/sounds")
    repo = hub.repos["user/sounds"]
    assert repo.private and sorted(repo.files) == ["pronunciations.json", "pronunciations.safetensors"]
