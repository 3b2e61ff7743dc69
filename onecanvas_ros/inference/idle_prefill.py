"""Notices that the robot has come to rest, which is the time to prefill its canvas."""

import math

from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import Keyframe, Origin, Selection
from onecanvas_ros.inference.prefix_cache import is_near
from onecanvas_ros.ingest.pipeline import Ingest


class IdleDetector:
    """A rest lasts while neither the robot's pose nor its memory changes."""

    def __init__(self, ingest: Ingest) -> None:
        self._ingest = ingest
        self._since_s = math.inf
        self._origin: Origin | None = None
        self._keyframes: tuple[Keyframe, ...] = ()
        self._selection: Selection | None = None

    def selection(self, stamp_ns: int, now_s: float) -> Selection | None:
        """What a question would be shown, once a rest has lasted: one object for each rest."""
        ingest, settings = self._ingest, self._ingest.config.query
        if not (settings.rest_s and ingest.memory.keyframes):
            self._origin, self._keyframes, self._selection = None, (), None
            return None
        try:
            origin = ingest.robot_origin(stamp_ns, now_s)
            still = self._origin and is_near(origin, self._origin, ingest.config)
            if not still or ingest.memory.keyframes is not self._keyframes:
                self._origin, self._keyframes = origin, ingest.memory.keyframes
                self._since_s, self._selection = now_s, None
            if not self._selection and now_s - self._since_s >= settings.rest_s:
                ingest.require_usable(stamp_ns, now_s)
                self._selection = ingest.memory.select_from(origin, stamp_ns=stamp_ns)
        except OneCanvasError:  # a real query would be refused, and told why
            self._since_s = now_s
        return self._selection
