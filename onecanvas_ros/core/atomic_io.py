"""Replaces files whole, and keeps a second run out of a folder."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from onecanvas_ros.core.errors import RunError


def partial_prefix(path: Path) -> str:
    """Of the files beside `path` that are still being written, or whose writer was killed."""
    return f".{path.name}.partial-"


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A place to write. Whatever stops this, `path` is the old file or the new one, whole.

    Several processes may replace one file at once. Unless `durable`, a power cut may spoil it.
    """
    partial = path.with_name(partial_prefix(path) + os.urandom(4).hex())
    try:
        yield partial
        if durable:
            sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """For the files of a run, of evaluation or of training."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write to {path}: {error.strerror}.", "Make room there, or give another --out."
        ) from error


def replace_file(path: Path, pieces: Iterable[bytes], durable: bool = True) -> None:
    with writing(path), replacing(path, durable) as partial, partial.open("wb") as file:
        file.writelines(pieces)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates a run's folder, and keeps any other run out of it."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("a")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RunError(
                f"Another run is writing to {folder}.", "Wait for it, or give another --out."
            ) from None
        except OSError:
            pass  # some cluster file systems have no locks
        yield
