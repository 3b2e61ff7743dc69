"""Saves a running memory in the background, on request or from time to time."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from onecanvas_ros.core.errors import StorageError
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory import archive

_log = logging.getLogger(__name__)
_EARLIER_FILES = 5


class Saver:
    """Call it from the thread that feeds ingest. The files are touched on a thread of its own."""

    def __init__(self, ingest: Ingest) -> None:
        self.failure = ""  # of the last autosave
        self._ingest = ingest
        self._settings = ingest.config.memory
        self._file = self.path("") if self._settings.file else None
        self._thread = ThreadPoolExecutor(1, "onecanvas-files")
        self._autosave: Future[int] | None = None
        self._due_s = time.monotonic() + self._settings.autosave_s
        self._saved: tuple[Keyframe, ...] = ()
        # The count of clears at which memory.file was last loaded whole or written. Until the next
        # clear, the memory is that file's successor and may replace it.
        self._owned_at: int | None = None
        # What the last run left, until it is loaded: how many times it has been set aside.
        self._inherited = 0 if self._file and self._file.exists() else None

    def path(self, given: str) -> Path:
        if not (given or self._settings.file):
            raise StorageError("No file is named.", "Give a path, or set memory.file.")
        return Path(given or self._settings.file).expanduser().resolve()

    def save(self, path: Path) -> Future[int]:
        ingest = self._ingest
        place = ingest.place(time.monotonic())
        return self._thread.submit(self._write, path, ingest.memory.keyframes, place, ingest.clears)

    def read(self, path: Path) -> Future[tuple[Path, list[Keyframe], archive.MapAnchor]]:
        """For memory.file, what the last run left there, even if an autosave has set it aside."""

        def work() -> tuple[Path, list[Keyframe], archive.MapAnchor]:
            aside = path == self._file and self._inherited
            actual = Path(f"{path}.{self._inherited}") if aside else path
            return actual, *archive.read(actual, self._ingest.memory)

        return self._thread.submit(work)

    def loaded(self, path: Path, whole: bool) -> None:
        if path == self._file:
            self._owned_at = self._ingest.clears if whole else None
            self._inherited = None

    def tick(self) -> None:
        if time.monotonic() >= self._due_s and (self._autosave is None or self._autosave.done()):
            self._start_autosave()

    def close(self) -> None:
        self._start_autosave()
        self._thread.shutdown()

    def _start_autosave(self) -> None:
        keyframes = self._ingest.memory.keyframes
        if self._settings.autosave_s and keyframes and keyframes is not self._saved:
            self._due_s = time.monotonic() + self._settings.autosave_s
            self._autosave = self.save(self.path(""))
            self._autosave.add_done_callback(self._report)

    def _report(self, autosave: Future[int]) -> None:
        self.failure = f"Autosave failed. {autosave.exception()}" if autosave.exception() else ""
        if self.failure:
            _log.error("%s", self.failure)

    def _write(
        self, path: Path, keyframes: tuple[Keyframe, ...], place: archive.MapAnchor, clears: int
    ) -> int:
        if path != self._file or not keyframes:
            return archive.save(keyframes, path, place)
        if self._owned_at != clears and archive.is_saved_memory(path):
            _set_aside(path)
            _log.info("The memory that was in %s is now in %s.1", path, path)
            if self._inherited is not None:
                self._inherited += 1
        self._owned_at = clears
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
