"""Keeps what a model has computed on the disk, so that a later command need not compute it."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from huggingface_hub import cached_assets_path

from onecanvas_ros.core.atomic_io import replacing

Arrays = tuple[np.ndarray, ...]


class DiskCache:
    """One folder, which only its owner may read. Past `limit_mb`, the least recently used go.

    A file that cannot be read or written is as if there were no cache: a disk may be read-only.
    """

    def __init__(self, name: str, limit_mb: float) -> None:
        self._name = name
        self._limit = limit_mb * 1e6
        self._unswept = self._limit  # bytes written since its size was last checked

    def recall(self, key: bytes, compute: Callable[[], Arrays]) -> Arrays:
        if not self._limit:
            return compute()
        name = f"{hashlib.sha256(key).hexdigest()[:32]}.npz"
        with suppress(OSError, EOFError, ValueError, zipfile.BadZipFile):
            with np.load(self._folder() / name) as file:
                arrays = tuple(file.values())
            with suppress(OSError):
                os.utime(self._folder() / name)
            return arrays
        arrays = compute()
        with suppress(OSError):
            self._folder().chmod(0o700)
            with replacing(self._folder() / name) as partial, partial.open("wb") as stream:
                np.savez(stream, *arrays)
            self._sweep(sum(each.nbytes for each in arrays))
        return arrays

    def _folder(self) -> Path:
        return Path(cached_assets_path("onecanvas_ros", subfolder=self._name))

    def _sweep(self, written: int) -> None:
        self._unswept += written
        if self._unswept < self._limit / 20:
            return
        self._unswept, room = 0, self._limit
        files = [(each.stat(), each) for each in self._folder().glob("*.npz")]
        for status, file in sorted(files, key=lambda each: -each[0].st_mtime_ns):
            if (room := room - status.st_size) < 0:
                file.unlink()
