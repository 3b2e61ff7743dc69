"""Picks up the memory that the last run left in memory.file, once the robot is in the same map."""

import logging
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from onecanvas_ros.core.background import Job
from onecanvas_ros.core.errors import CanceledError, OneCanvasError, StorageError
from onecanvas_ros.ingest.autosave import Saver
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory.map_anchor import MapAnchor

_log = logging.getLogger(__name__)


class Resume:
    """Call it from the thread that feeds ingest."""

    def __init__(self, ingest: Ingest, saver: Saver) -> None:
        self._ingest = ingest
        self._saver = saver
        self._steps = self._run()

    def tick(self) -> None:
        try:
            next(self._steps, None)
        except OneCanvasError as error:
            _log.warning("The memory of the last run is not picked up. %s", error)

    def cancel(self) -> None:
        self._steps.close()

    def _run(self) -> Generator[None, None, None]:
        saver = self._saver
        while saver.has_inheritance:
            with suppress(CanceledError):  # by a break in the odometry, as is usual at a start
                path = saver.path("")
                _, keyframes, place = yield from _result(saver.read(path))
                if not place.map_from_fixed:
                    raise StorageError(
                        f"{path} was made without a map.",
                        "Load it with its pose: 'onecanvas load'.",
                    )
                _log.info(
                    "The %d frames in %s wait for the map %r.",
                    len(keyframes),
                    path,
                    place.map_frame,
                )
                saver.protect(len(keyframes))
                while not self._can_place(place):
                    yield
                if not saver.has_inheritance:  # a user has loaded it meanwhile
                    return
                # Localization may start out wrong, so a contradiction is no reason to give up.
                step = yield from _result(saver.merge(keyframes, place, None, patient=True))
                if saver.finish_load(path, step) is not None:
                    _log.info("Picked up %d frames from %s.", len(keyframes), path)
                return

    def _can_place(self, place: MapAnchor) -> bool:
        """Estimated depth cannot verify it."""
        ingest = self._ingest
        measured = any(not each.estimated for each in ingest.memory.keyframes)
        if ingest.geometry.fault or not (measured or not ingest.config.memory.check_geometry):
            return False
        try:
            ingest.mapping.fixed_from_saved(place)
        except StorageError:
            return False
        return True


def _result(job: Job[Any]) -> Generator[None, None, Any]:
    while not job.done:
        yield
    return job.result()
