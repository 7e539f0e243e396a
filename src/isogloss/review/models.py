"""The model that a review drafts with: the one that it was given, until it has trained a better one."""

import json
import os
from contextlib import suppress
from pathlib import Path

import xxhash

from isogloss.saving import discard, write_json

_ORIGIN_FILE = "started-from.json"


class Models:
    """Keeps the newest model in the folder `work`. The given model is never changed.

    Attributes:
        current: The folder or Hub name of the model to use, if there is one.
        next: Where a new model is to be trained.
    """

    def __init__(self, work: Path, given: str | None) -> None:
        self._newest, self.next = work / "model", work / "next-model"
        if (self.next / _ORIGIN_FILE).exists():  # A kill came between training and the change of models.
            self._move_in()
        self._origin = _identify(given) if given else self._saved_origin()
        has_own = self._newest.is_dir() and self._saved_origin() == self._origin
        self.current = str(self._newest) if has_own else given

    def clear_next(self) -> None:
        """Drop what an unfinished training has left."""
        discard(self.next)

    def adopt_next(self) -> None:
        """Use the model that has just been trained."""
        write_json(self.next / _ORIGIN_FILE, self._origin)
        self._move_in()
        self.current = str(self._newest)

    def _move_in(self) -> None:
        discard(self._newest)
        self.next.rename(self._newest)

    def _saved_origin(self) -> object:
        with suppress(OSError, ValueError):
            return json.loads((self._newest / _ORIGIN_FILE).read_bytes())
        return None


def _identify(model: str) -> str:
    """Changes when a folder comes to hold another model, but not when it is moved. It holds no path."""
    settings = [path.read_bytes() for path in sorted(Path(model).glob("*.json"))]  # The history is among them.
    return xxhash.xxh3_64_hexdigest(b"".join(settings) or os.fsencode(model))
