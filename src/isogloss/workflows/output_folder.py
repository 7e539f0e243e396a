"""The folder that a training run writes to. Nothing in it is replaced until the new model is complete."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from isogloss.errors import IsoglossError
from isogloss.hub import MODEL_FILES, PRIVATE_FILES
from isogloss.processing.files import write_json
from isogloss.training.card import CARD_FILE, is_our_card

WORK_FOLDER = ".isogloss-run"
_COMPLETE = "complete.json"  # lists the staged files, once they are all there


class OutputFolder:
    """Checks on creation that a run may write to `path`.

    Attributes:
        work: Holds the checkpoints while the run lasts.
        staging: Holds the new model until it is complete.
    """

    def __init__(self, path: str | os.PathLike[str], inputs: Iterable[Path], *, overwrite: bool, resume: bool) -> None:
        self.path = Path(path)
        self.work = self.path / WORK_FOLDER
        self.staging = self.work / "model"
        if self.path.exists() and not self.path.is_dir():
            raise IsoglossError(f"{self.path} is a file. Give -o a folder for the model.")
        if resume and not self.work.is_dir() and self._model_files():
            raise IsoglossError(f"The run in {self.path} is finished. To train its model further, pass it as --init.")
        if resume and self.work.is_dir():
            overwrite = True  # The run was allowed to write here when it began.
        if not overwrite and self.path.is_dir() and any(self.path.iterdir()):
            remedy = "--resume to continue its run, --overwrite to start again" if self.work.is_dir() else "--overwrite"
            raise IsoglossError(f"{self.path} already exists. Pass {remedy}, or choose another folder.")
        self._refuse_inputs({path.resolve() for path in inputs})
        if not self.is_complete:
            self._refuse_foreign_files()

    def start_afresh(self) -> None:
        """Drop any earlier, unfinished run."""
        if self.work.exists():
            shutil.rmtree(self.work)
        self.work.mkdir(parents=True)

    @property
    def is_complete(self) -> bool:
        """Whether a run has finished its model, and was stopped while putting it in place."""
        return (self.staging / _COMPLETE).exists()

    def publish(self) -> None:
        """Replace the old model's files with the staged ones. If that is cut short, calling it again finishes it."""
        listing = self.staging / _COMPLETE
        if not listing.exists():
            self._refuse_foreign_files()
            write_json(listing, sorted(path.name for path in self.staging.iterdir()))
        names = json.loads(listing.read_bytes())
        for old in self._model_files():
            if old.name not in names:
                old.unlink()
        for name in names:
            if (self.staging / name).exists():
                (self.staging / name).replace(self.path / name)
        shutil.rmtree(self.work)

    def _model_files(self) -> list[Path]:
        """The files here that have the name of a model's file, whoever wrote them."""
        return [path for pattern in (*MODEL_FILES, *PRIVATE_FILES) for path in self.path.glob(pattern)]

    def _refuse_inputs(self, inputs: set[Path]) -> None:
        replaced = [path.resolve() for path in self._model_files()]
        for path in inputs:
            if (
                path in replaced
                or path.is_relative_to(self.work.resolve())
                or (replaced and path == self.path.resolve())
            ):
                raise IsoglossError(f"{path} is an input of this run, so it cannot be overwritten. Choose another -o.")

    def _refuse_foreign_files(self) -> None:
        if foreign := [path.name for path in self._model_files() if not self._is_ours(path)]:
            raise IsoglossError(
                f"The new model would replace {', '.join(foreign)} in {self.path}, which isogloss did not write or "
                "which you have edited. Move that away, or choose another folder."
            )

    def _is_ours(self, path: Path) -> bool:
        if path.name == CARD_FILE:
            return is_our_card(path)
        if path.suffix == ".arpa" and not path.with_suffix(".json").exists():
            return False
        try:
            return json.loads((self.path / "config.json").read_bytes())["model_type"].startswith("isogloss")
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return False
