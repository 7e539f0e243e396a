"""A bounded store of tensors on disk, readable by its owner alone."""

import contextlib
import logging
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import safetensors.torch
import torch
import xxhash
from safetensors import SafetensorError

from isogloss.errors import IsoglossError
from isogloss.processing.folders import cache_folder

logger = logging.getLogger(__name__)

DEFAULT_GIGABYTES = 20.0
_SUFFIX = ".features"
_PARTIAL = ".partial"
_CHECKSUM = "checksum"


def cache_limit() -> float:
    """The most bytes that the cache may hold."""
    setting = os.environ.get("ISOGLOSS_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(setting) * 1e9
    except ValueError:
        raise IsoglossError(f"ISOGLOSS_CACHE_GB must be a number of gigabytes, not {setting!r}.") from None


class TensorCache:
    """Entries by key. One that is missing or damaged reads as `None`, and one that does not fit is not kept.

    To make room it deletes the entries that were used longest ago, but never one that this object has claimed.
    """

    def __init__(self) -> None:
        self._folder = cache_folder("features")
        self._verified: set[str] = set()
        self._claimed: set[str] = set()
        self._sizes: dict[str, int] = {}  # of the unclaimed entries, oldest first
        self._limit, self._lock = cache_limit(), threading.Lock()
        self._room: float | None = None  # A large cache is slow to measure, so that waits until it is written to.
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._folder.chmod(0o700)
        except OSError as error:
            logger.warning(f"Cannot use the cache in {self._folder} ({error.strerror}). ISOGLOSS_CACHE moves it.")
            self._room = 0.0

    def _measure(self) -> float:
        """Find the sizes of the entries, and return the bytes that may still be added."""
        entries = []
        for path in self._folder.iterdir():
            with contextlib.suppress(FileNotFoundError):  # Another run may be evicting.
                status = path.stat()
                if path.suffix == _SUFFIX:
                    entries.append((status.st_mtime, path.stem, status.st_size))
                elif path.suffix == _PARTIAL and time.time() - status.st_mtime > 3600:
                    path.unlink()  # left by a run that was killed
        self._sizes = {key: size for _, key, size in sorted(entries) if key not in self._claimed}
        held = sum(size for _, _, size in entries)
        return min(self._limit, (held + shutil.disk_usage(self._folder).free) / 2) - held

    def claim(self, keys: Iterable[str]) -> None:
        """Protect these entries from eviction, and mark them as used now."""
        for key in keys:
            with self._lock:
                self._claimed.add(key)
                self._sizes.pop(key, None)
            with contextlib.suppress(OSError):
                os.utime(self._path(key))

    def __contains__(self, key: str) -> bool:
        return os.path.exists(self._path(key))  # noqa: PTH110 (never raises)

    def get(self, key: str) -> dict[str, torch.Tensor] | None:
        """The tensors of an entry. Its checksum is tested the first time it is read."""
        try:
            tensors = safetensors.torch.load_file(self._path(key))
        except OSError, SafetensorError:
            return None
        stored = tensors.pop(_CHECKSUM, None)
        if key not in self._verified and (stored is None or not torch.equal(stored, _checksum(tensors))):
            return None
        self._verified.add(key)
        return tensors

    def put(self, key: str, tensors: Mapping[str, torch.Tensor]) -> bool:
        """Store contiguous CPU tensors, and say whether there was room. No reader ever sees half an entry."""
        content = safetensors.torch.save({**tensors, _CHECKSUM: _checksum(tensors)})
        self.claim([key])
        try:
            if not self._reserve(len(content)):
                return False
            with contextlib.ExitStack() as cleanup:
                handle, partial = tempfile.mkstemp(_PARTIAL, dir=self._folder)
                cleanup.callback(Path(partial).unlink, missing_ok=True)
                with os.fdopen(handle, "wb") as file:
                    file.write(content)
                Path(partial).replace(self._path(key))
        except OSError:  # A full disk or a deleted folder only makes the run slower.
            return False
        return True

    def _reserve(self, size: int) -> bool:
        with self._lock:
            if self._room is None:
                self._room = self._measure()
            while self._room < size and self._sizes:
                oldest = next(iter(self._sizes))
                self._room += self._sizes.pop(oldest)
                self._path(oldest).unlink(missing_ok=True)
            if fits := self._room >= size:
                self._room -= size
            return fits

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}{_SUFFIX}"


class NoCache:
    """Stands in for a `TensorCache`. It holds nothing, and is never full."""

    def claim(self, keys: Iterable[str]) -> None:
        pass

    def __contains__(self, key: str) -> bool:
        return False

    def get(self, key: str) -> None:
        return None

    def put(self, key: str, tensors: Mapping[str, torch.Tensor]) -> bool:
        return True


def digest_tensors(tensors: Iterable[tuple[str, torch.Tensor]]) -> bytes:
    """A hash of named tensors' shapes, types and values."""
    digest = xxhash.xxh3_128()
    for name, tensor in tensors:
        digest.update(f"{name} {tuple(tensor.shape)} {tensor.dtype}".encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.digest()


def _checksum(tensors: Mapping[str, torch.Tensor]) -> torch.Tensor:
    return torch.tensor(list(digest_tensors(sorted(tensors.items()))), dtype=torch.uint8)
