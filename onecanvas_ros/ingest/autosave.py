"""Saves a running memory in the background, on request or from time to time."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from onecanvas_ros.core.background import Job, JobThread
from onecanvas_ros.core.errors import CanceledError, StorageError
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory import archive
from onecanvas_ros.memory.map_anchor import MapAnchor

_log = logging.getLogger(__name__)
_EARLIER_FILES = 5


class Saver:
    """Call it from the thread that feeds ingest. The files are touched on a thread of its own."""

    def __init__(self, ingest: Ingest) -> None:
        self.failure = ""  # of the last autosave
        self._ingest = ingest
        self._settings = ingest.config.memory
        self._file = self.path("") if self._settings.file else None
        self._thread = JobThread("files")
        self._autosave: Job[int] | None = None
        self._due_s = time.monotonic() + self._settings.autosave_s
        self._saved: tuple[Keyframe, ...] = ()
        # A memory's history lasts from one clear or load to the next. Only a snapshot of the
        # history that memory.file holds may replace that file without a backup.
        self._history = ingest.memory.watch()
        self._in_file: object = None
        # What the last run left, until it is loaded: how many times it has been set aside.
        self._inherited = 0 if self._file and self._file.exists() else None

    def path(self, given: str) -> Path:
        if not (given or self._settings.file):
            raise StorageError("No file is named.", "Give a path, or set memory.file.")
        return Path(given or self._settings.file).expanduser().resolve()

    def save(self, path: Path) -> Job[int]:
        memory, place = self._ingest.memory, self._ingest.place(time.monotonic())
        if self._history():
            self._history = memory.watch()
        return self._thread.start(
            partial(self._write, path, memory.keyframes, place, self._history)
        )

    def read(self, path: Path) -> Job[tuple[Path, list[Keyframe], MapAnchor]]:
        """For memory.file, what the last run left there, even if an autosave has set it aside."""

        def work() -> tuple[Path, list[Keyframe], MapAnchor]:
            aside = path == self._file and self._inherited
            actual = Path(f"{path}.{self._inherited}") if aside else path
            return actual, *archive.read(actual, self._ingest.memory)

        return self._thread.start(work, self._ingest.memory.watch())

    def merge(
        self, keyframes: Sequence[Keyframe], place: MapAnchor, fixed_from_saved: np.ndarray | None
    ) -> Job[Callable[[], bool]]:
        """The slow step of a load. Its result is the last step, to be given to `finish_load`."""
        pending = self._ingest.mapping.begin_load(keyframes, place, fixed_from_saved)
        return self._thread.start(
            lambda: partial(pending.finish, pending.merge()), self._ingest.memory.watch()
        )

    def finish_load(self, path: Path, last_step: Callable[[], bool]) -> bool:
        """False if there was no room for all of it."""
        whole = last_step()
        if path == self._file:
            if self._autosave:
                self._autosave.cancel()  # its snapshot is from before the load
            self._history, self._inherited = self._ingest.memory.watch(), None
            self._in_file = self._history if whole else None
        return whole

    def tick(self) -> None:
        if time.monotonic() >= self._due_s and (self._autosave is None or self._autosave.done):
            self._start_autosave()

    def close(self) -> None:
        self._start_autosave()
        self._thread.join()

    def _start_autosave(self) -> None:
        keyframes = self._ingest.memory.keyframes
        if self._settings.autosave_s and keyframes and keyframes is not self._saved:
            self._due_s = time.monotonic() + self._settings.autosave_s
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
        if path != self._file or not keyframes:
            return archive.save(keyframes, path, place)
        if self._in_file is not history and archive.is_saved_memory(path):
            _set_aside(path)
            _log.info("The memory that was in %s is now in %s.1", path, path)
            if self._inherited is not None:
                self._inherited += 1
        self._in_file = history
        count = archive.save(keyframes, path, place)
        self._saved = keyframes
        return count


def _set_aside(path: Path) -> None:
    """Keep an earlier run's memory as NAME.1, and those before it as NAME.2 and so on."""
    names = [path, *(Path(f"{path}.{number}") for number in range(1, _EARLIER_FILES + 1))]
    if foreign := [each for each in names if each.exists() and not archive.is_saved_memory(each)]:
        raise StorageError(
            f"{foreign[0]} is not a saved memory.", "Move it, or change memory.file."
        )
    try:
        for older, newer in pairwise(reversed(names)):
            if newer.exists():
                newer.replace(older)
    except OSError as error:
        raise StorageError(
            f"Cannot set {path} aside: {error.strerror}.", "Check its folder."
        ) from error
