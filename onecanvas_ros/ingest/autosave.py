"""Saves a running memory in the background, on request or from time to time."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import numpy as np

from onecanvas_ros.core.background import Job, JobThread
from onecanvas_ros.core.errors import CanceledError, StorageError
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory import archive, backups
from onecanvas_ros.memory.map_anchor import MapAnchor

_log = logging.getLogger(__name__)
_FEW_FRAMES = 16


class Saver:
    """Call it from the thread that feeds ingest. The files are touched on a thread of its own."""

    def __init__(self, ingest: Ingest) -> None:
        self.failure = ""  # of the last autosave
        self._ingest = ingest
        self._settings = ingest.config.memory
        self._thread = JobThread("files")
        self._autosave: Job[int] | None = None
        self._started_s = time.monotonic()  # the last autosave, or this saver
        self._read: object = None  # the identity of the file that was read last
        self._saved: tuple[Keyframe, ...] = ()
        # A memory's history lasts until it is cleared, set aside or loaded. Only a snapshot of the
        # history that a file holds may replace that file without a backup.
        self._history = ingest.memory.watch()
        self._written: dict[
            Path, tuple[object, object]
        ] = {}  # the history, and the file's identity
        self._inherited = backups.identity(self._file) if self._file else None  # until it is loaded
        self._protected = 0

    @property
    def _file(self) -> Path | None:
        return self.path("") if self._settings.file else None

    @property
    def has_inheritance(self) -> bool:
        """Whether the last run left a file that has yet to be loaded."""
        return bool(self._inherited and self._file)

    def protect(self, frames: int) -> None:
        """Until it is loaded, no autosave of a robot that has hardly moved displaces that file."""
        self._protected = min(frames, _FEW_FRAMES)

    def path(self, given: str) -> Path:
        if not (given or self._settings.file):
            raise StorageError("No file is named.", "Give a path, or set memory.file.")
        return Path(given or self._settings.file).expanduser().resolve()

    def save(self, path: Path) -> Job[int]:
        if fault := self._ingest.geometry.fault:
            raise StorageError(f"The memory is not fit to be saved. {fault.cause}", fault.remedy)
        memory, place = self._ingest.memory, self._ingest.place(time.monotonic())
        if self._history():
            self._history = memory.watch()
        return self._thread.start(
            partial(self._write, path, memory.keyframes, place, self._history)
        )

    def read(self, path: Path) -> Job[tuple[Path, list[Keyframe], MapAnchor]]:
        """For memory.file, what the last run left there, even if an autosave has set it aside."""

        def work() -> tuple[Path, list[Keyframe], MapAnchor]:
            actual = path
            if path == self._file and self._inherited:
                paths = backups.backup_paths(path)
                actual = next((e for e in paths if backups.identity(e) == self._inherited), path)
            self._read = backups.identity(actual)
            return actual, *archive.read(actual, self._ingest.memory)

        return self._thread.start(work, self._ingest.memory.watch())

    def merge(
        self,
        keyframes: Sequence[Keyframe],
        place: MapAnchor,
        fixed_from_saved: np.ndarray | None,
        patient: bool = False,
    ) -> Job[Callable[[], bool | None]]:
        """The slow step of a load. Its result is the last step, to be given to `finish_load`."""
        pending = self._ingest.begin_load(keyframes, place, fixed_from_saved)
        return self._thread.start(
            lambda: partial(pending.finish, pending.merge(patient)), self._ingest.memory.watch()
        )

    def finish_load(self, path: Path, last_step: Callable[[], bool | None]) -> bool | None:
        """Whether there was room for all of it; None if it waits to be verified."""
        whole = last_step()
        if path == self._file and whole is not None:
            if self._autosave:
                self._autosave.cancel()  # its snapshot is from before the load
            self._history, self._inherited = self._ingest.memory.watch(), None
        if whole:
            self._written[path] = self._history, self._read
        return whole

    def tick(self) -> None:
        is_due = time.monotonic() - self._started_s >= self._settings.autosave_s
        if is_due and (self._autosave is None or self._autosave.done):
            self._start_autosave()

    def close(self) -> None:
        self._start_autosave()
        self._thread.join()

    def _start_autosave(self) -> None:
        keyframes = self._ingest.memory.keyframes
        is_new = self._settings.autosave_s and keyframes and keyframes is not self._saved
        is_slight = self._inherited and len(keyframes) < self._protected
        if is_new and not (is_slight or self._ingest.geometry.fault):
            self._started_s = time.monotonic()
            self._autosave = self.save(self.path(""))
            self._autosave.future.add_done_callback(self._report)

    def _report(self, autosave: Future[int]) -> None:
        error = autosave.exception()
        failed = error and not isinstance(error, CanceledError)
        self.failure = f"Autosave failed. {error}" if failed else ""
        if self.failure:
            _log.error("%s", self.failure)

    def _write(
        self, path: Path, keyframes: tuple[Keyframe, ...], place: MapAnchor, history: object
    ) -> int:
        continues = self._written.get(path) == (history, backups.identity(path))
        back_up = None if continues else partial(backups.back_up, spared=self._inherited)
        count = archive.save(keyframes, path, place, back_up)
        self._written[path] = history, backups.identity(path)
        if path == self._file:
            self._saved = keyframes
        return count
