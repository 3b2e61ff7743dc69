"""Saves a running memory in the background, on request or from time to time."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from onecanvas_ros.errors import StorageError
from onecanvas_ros.memory import archive
from onecanvas_ros.records import Keyframe
from onecanvas_ros.sensors.ingest import Ingest

_log = logging.getLogger(__name__)
_EARLIER_FILES = 5


class Saver:
    """Call it from the thread that feeds ingest."""

    def __init__(self, ingest: Ingest) -> None:
        self.failure = ""  # of the last autosave
        self._ingest = ingest
        self._settings = ingest.config.memory
        self._thread = ThreadPoolExecutor(1, "onecanvas-files")
        self._autosave: Future[int] | None = None
        self._due_s = time.monotonic() + self._settings.autosave_s
        self._saved: tuple[Keyframe, ...] = ()
        # The count of clears at which memory.file was last loaded or autosaved. Until the next
        # clear, the memory is that file's successor and may replace it.
        self._owned_at: int | None = None

    def path(self, given: str) -> Path:
        if not (given or self._settings.file):
            raise StorageError("No file is named.", "Give a path, or set memory.file.")
        return Path(given or self._settings.file).expanduser().absolute()

    def save(self, path: Path) -> Future[int]:
        place = self._ingest.place(time.monotonic())
        return self._thread.submit(archive.save, self._ingest.memory.keyframes, path, place)

    def read(self, path: Path) -> Future[tuple[list[Keyframe], archive.Place]]:
        return self._thread.submit(archive.read, path, self._ingest.memory)

    def loaded(self, path: Path) -> None:
        if self._settings.file and path == self.path(""):
            self._owned_at = self._ingest.clears

    def tick(self) -> None:
        if time.monotonic() >= self._due_s and (self._autosave is None or self._autosave.done()):
            self._start_autosave()

    def close(self) -> None:
        self._start_autosave()
        self._thread.shutdown()

    def _start_autosave(self) -> None:
        ingest, keyframes = self._ingest, self._ingest.memory.keyframes
        if self._settings.autosave_s and keyframes and keyframes is not self._saved:
            self._due_s = time.monotonic() + self._settings.autosave_s
            place = ingest.place(time.monotonic())
            self._autosave = self._thread.submit(self._write, keyframes, place, ingest.clears)

    def _write(self, keyframes: tuple[Keyframe, ...], place: archive.Place, clears: int) -> int:
        path = self.path("")
        try:
            if self._owned_at != clears:
                _set_aside(path)
                self._owned_at = clears
            count = archive.save(keyframes, path, place)
        except (OSError, StorageError) as error:
            self.failure = f"Autosave failed. {error}"
            _log.error("%s", self.failure)
            return 0
        self._saved, self.failure = keyframes, ""
        return count


def _set_aside(path: Path) -> None:
    """Keep an earlier run's memory as NAME.1, and those before it as NAME.2 and so on."""
    names = [path, *(Path(f"{path}.{number}") for number in range(1, _EARLIER_FILES + 1))]
    if not archive.is_saved_memory(path):
        return
    if foreign := [each for each in names if each.exists() and not archive.is_saved_memory(each)]:
        raise StorageError(
            f"{foreign[0]} is not a saved memory.", "Move it, or change memory.file."
        )
    for older, newer in zip(names[::-1], names[-2::-1], strict=False):
        if newer.exists():
            newer.replace(older)
