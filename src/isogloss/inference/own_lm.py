"""The n-gram model that is saved with a speech model, whether by isogloss or by `Wav2Vec2ProcessorWithLM`."""

import json
import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from huggingface_hub import snapshot_download

from isogloss.configuration.checkpoints import reading
from isogloss.decoding.settings import SearchSettings
from isogloss.hub import LSTM_SUFFIX, lm_files, optional_file
from isogloss.saving import replacing, write_json

if TYPE_CHECKING:
    from isogloss.decoding.ngram import NgramModel

logger = logging.getLogger(__name__)

_STOCK_FOLDER = "language_model"
_ARPA_PATTERNS = ("*.arpa", "*.arpa.gz")


class SavedLm(NamedTuple):
    """An ARPA file on this computer, the weights that were tuned for it, and the file of any LSTM."""

    file: str
    settings: SearchSettings
    lstm_file: str | None = None

    def load(self) -> NgramModel:
        """The n-gram model, with its LSTM."""
        from isogloss.decoding.letter_lstm import LetterLstm
        from isogloss.decoding.ngram import NgramModel

        lm = NgramModel.load(self.file)
        if self.lstm_file is not None:
            with reading(self.lstm_file, "LSTM"):
                lm.lstm = LetterLstm.load(self.lstm_file)
        return lm


def save_default_lm(folder: Path, lm: NgramModel, settings: SearchSettings, language: int = 0) -> None:
    """Make `lm` the default decoding of one language of the model in `folder`."""
    lm_file, settings_file = lm_files(language)
    with replacing(folder / lm_file) as partial:
        lm.save(partial)
    lstm_path = (folder / lm_file).with_suffix(LSTM_SUFFIX)
    if lm.lstm is None:
        lstm_path.unlink(missing_ok=True)
    else:
        with replacing(lstm_path) as partial:
            lm.lstm.save(partial)
    write_json(folder / settings_file, asdict(settings))


def own_lm(
    name: str | os.PathLike[str], language: int = 0, **hub_options: Any
) -> tuple[NgramModel, SearchSettings] | None:
    """The n-gram model and weights that a folder or Hub repository has for the language with this id, if any."""
    saved = find_own_lm(name, language, **hub_options)
    return None if saved is None else (saved.load(), saved.settings)


def find_own_lm(name: str | os.PathLike[str], language: int = 0, **hub_options: Any) -> SavedLm | None:
    """The same without reading the model, which is slow."""
    lm_file, settings_file = lm_files(language)
    with reading(name, "n-gram model"):
        settings = optional_file(name, settings_file, **hub_options)
        if settings is None:
            return _find_stock_lm(name, hub_options) if language == 0 else None
        file = optional_file(name, lm_file, **hub_options)
        if file is None:
            return None
        weights = SearchSettings(**json.loads(Path(settings).read_bytes()))
        lstm_name = Path(lm_file).with_suffix(LSTM_SUFFIX).name
        return SavedLm(file, weights, optional_file(name, lstm_name, **hub_options) if weights.lstm_weight else None)


def _find_stock_lm(name: str | os.PathLike[str], hub_options: dict[str, Any]) -> SavedLm | None:
    attributes = optional_file(name, f"{_STOCK_FOLDER}/attrs.json", **hub_options)
    if attributes is None:
        return None
    if not Path(name).is_dir():  # The file may have any name. This puts it beside `attributes` in the cache.
        options = {key: value for key, value in hub_options.items() if key != "subfolder"}
        patterns = [f"*{_STOCK_FOLDER}/{pattern}" for pattern in _ARPA_PATTERNS]
        snapshot_download(os.fspath(name), allow_patterns=patterns, **options)
    files = [file for pattern in _ARPA_PATTERNS for file in sorted(Path(attributes).parent.glob(pattern))]
    if not files:
        logger.warning(
            f"The n-gram model in {name}/{_STOCK_FOLDER} is not used: it is a KenLM binary, and only ARPA files can be "
            "read. Expect more errors than its authors report. Give --lm (in Python, lm=) the ARPA file that it was "
            "built from, or one that `isogloss lm` builds from text."
        )
        return None
    # pyctcdecode adds `alpha` times the log-probability, and `beta` for each word.
    weights = json.loads(Path(attributes).read_bytes())
    alpha, beta = weights["alpha"], weights["beta"]
    settings = SearchSettings(lm_weight=alpha, word_bonus=beta / alpha if alpha else 0.0, letter_bonus=0.0)
    return SavedLm(str(files[0]), settings)
