"""Plays a recording through the live node's ingest code, on the recording's own time."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

from onecanvas_ros.core.errors import RecordingError, SensorError
from onecanvas_ros.core.records import Method, Origin, Query, Selection
from onecanvas_ros.ingest.bag import Recording
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory import Memory


class Replay:
    """Fills a memory, usually `engine.memory`, from a recording.

    Frames are encoded when a question first needs them, so those that the memory has dropped by
    then never are. Missing depth is estimated as it plays; only then is a depth model loaded.
    """

    def __init__(self, source: str | Path, memory: Memory) -> None:
        self.recording = Recording(source)
        self.ingest = Ingest(memory)
        self.elapsed_s = 0.0
        self.ingest.discover(self.recording.types, self.recording.encodings)
        if error := self.ingest.topic_error:
            self.recording.close()
            raise SensorError(f"In {source}: {error.cause}", error.remedy, error.reason)
        self._packets = self.recording.packets(self.ingest.topics())
        self._next = next(self._packets, None)

    def __enter__(self) -> "Replay":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._packets.close()
        self.recording.close()

    def play(
        self, until_s: float | None = None, on_progress: Callable[[float], None] | None = None
    ) -> None:
        """Go on to so many seconds from the recording's start, or to its end."""
        duration_s = self.recording.duration_s
        if until_s is not None and not self.elapsed_s <= until_s <= duration_s + 0.1:
            raise RecordingError(
                f"Cannot play {self.recording.path} to {until_s:g} s.",
                f"Give a time from {self.elapsed_s:g} to {duration_s:.1f} s.",
            )
        colour_only = not any(feed.plan.depth for feed in self.ingest.cameras.values())
        while self._next and self._next[0] <= (math.inf if until_s is None else until_s):
            self.elapsed_s, packet = self._next
            self.ingest.feed(packet, self.elapsed_s)
            self._next = next(self._packets, None)
            if self.ingest.estimation.failure and colour_only:
                self.ingest.require_frames(self.elapsed_s)  # playing on would be in vain
            if on_progress:
                on_progress(self.elapsed_s)
        self.elapsed_s = self.elapsed_s if until_s is None else until_s
        self.ingest.advance(self.elapsed_s, final=self._next is None)
        self.ingest.memory.place = self.ingest.place(self.elapsed_s)

    def robot_origin(self) -> Origin:
        """Where the robot stands at this point of the recording."""
        return self.ingest.robot_origin(self.ingest.newest_ns(), self.elapsed_s)

    def query(self, question: str | Query, origin: Origin | None = None) -> Query:
        """A query at this point of the recording; text is asked from the robot by default.

        It raises where the live node would refuse: no frames, stale frames or bad geometry.
        """
        if not isinstance(question, Query):
            question = Query(question, origin or self.robot_origin(), from_robot=origin is None)
        query = dataclasses.replace(
            question, origin=origin or question.origin, stamp_ns=self.ingest.newest_ns()
        )
        self.ingest.require_usable(self.ingest.newest_ns(), self.elapsed_s, query.max_frame_age_s)
        self.ingest.memory.select(query)
        return query

    def select(self, origin: Origin | None = None, method: Method = "canvas") -> Selection:
        """What a question at this point is shown. It raises as `query` does."""
        stamp_ns, origin = self.ingest.newest_ns(), origin or self.robot_origin()
        self.ingest.require_usable(stamp_ns, self.elapsed_s)
        return self.ingest.memory.select_from(origin, method, stamp_ns)

    def geometry_doubts(self) -> list[str]:
        return self.ingest.geometry.doubts()
