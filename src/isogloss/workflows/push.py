"""Sharing a saved model, adapter or pronunciation matrix on the Hub."""

import json
import logging
from pathlib import Path

from isogloss.errors import IsoglossError
from isogloss.hub import MATRIX_FILES, STYLE_FILE, files_of, lm_files_of, model_files, prepare_repository, push_files
from isogloss.training.card import CARD_FILE, card_for

logger = logging.getLogger(__name__)


def is_model_folder(folder: Path) -> bool:
    """Whether `folder` has the config of an isogloss model or adapter."""
    try:
        return json.loads((folder / "config.json").read_bytes())["model_type"].startswith("isogloss")
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return False


def push(folder: Path, repo_id: str, *, public: bool = False, include_lm: bool = False) -> None:
    """Upload the listed files of the model and of the matrix that `folder` holds, and no others."""
    matrix = files_of(folder, MATRIX_FILES)
    model = model_files(folder, include_lm) if is_model_folder(folder) else {}
    has_model = any(name.endswith(".safetensors") for name in model)
    if not has_model and len(matrix) < len(MATRIX_FILES):
        raise IsoglossError(
            f"{folder} holds no isogloss model, adapter or matrix. Name a folder that `isogloss train` or "
            "`isogloss pronunciations` has finished."
        )
    repo_id = prepare_repository(repo_id, public=public)
    files: dict[str, Path | bytes] = {**matrix, **model}
    if CARD_FILE in model:
        files[CARD_FILE] = card_for(model[CARD_FILE], repo_id)
    commit = push_files(files, repo_id, public=public)
    logger.info(f"Pushed to {commit.repo_url}: {', '.join(files)}.")
    if not include_lm and lm_files_of(folder):
        logger.info("The n-gram model spells out the training text, so it stays here. --include-lm shares it too.")
    if not include_lm and (folder / STYLE_FILE).exists():
        logger.info("Capitals and punctuation need words of the training text, so only --include-lm shares them.")
