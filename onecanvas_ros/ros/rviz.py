"""Publishes the canvas, the panorama and the markers, each only while someone subscribes."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import Answer, Keyframe, Origin, Selection
from onecanvas_ros.memory import Memory, coverage
from onecanvas_ros.memory.canvas.placement import Canvas, build_canvas
from onecanvas_ros.objects import LocatedObject
from onecanvas_ros.ros import rviz_messages
from onecanvas_ros.ros.subscriptions import Inputs

_log = logging.getLogger(__name__)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TOPICS = {"canvas": PointCloud2, "panorama": Image, "markers": MarkerArray}
_EVERY_S = 0.5
_BUSY_SHARE = 0.25  # of the time, at most, is spent drawing
_HOLD_S = 10.0  # a query's canvas stays this long, and then until the memory changes


class _Asked(NamedTuple):
    """The last query's canvas, with the memory and the time at its answer."""

    keyframes: tuple[Keyframe, ...]
    origin: Origin
    memory: tuple[Keyframe, ...]
    at_s: float


class _Scene(NamedTuple):
    """All that a drawing needs, so that another thread can make it."""

    memory: Memory
    keyframes: tuple[Keyframe, ...]
    chosen: tuple[Keyframe, ...] | None  # None: as a query from the origin would choose
    origin: Origin | None
    located: Sequence[LocatedObject]
    answer: Answer | None
    header: Header


class Display:
    def __init__(self, node: Node) -> None:
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", LATCHED) for name, kind in TOPICS.items()
        }
        self._listeners = dict.fromkeys(TOPICS, 0)
        self._outdated = set(TOPICS)
        self._due_s = 0.0
        self._thread = JobThread("display")
        self._keyframes: tuple[Keyframe, ...] = ()
        self._was_cleared: Callable[[], bool] = lambda: True
        self._asked: _Asked | None = None
        self._answer: Answer | None = None
        self._located: Sequence[LocatedObject] = ()

    def show_answer(self, selection: Selection, answer: Answer) -> None:
        self._asked = _Asked(selection.keyframes, answer.origin, self._keyframes, time.monotonic())
        self._answer, self._located = answer, answer.evidence or self._located
        self._outdated.update(self._publishers)

    def show_objects(self, located: Sequence[LocatedObject]) -> None:
        self._located = located
        self._outdated.add("markers")

    def release(self) -> None:
        """Wait for the drawing, and let go of every frame."""
        self._thread.join()
        self._forget()
        self._keyframes, self._was_cleared = (), lambda: True

    def tick(self, inputs: Inputs) -> None:
        """Call several times a second while listening."""
        ingest, now_s = inputs.ingest, time.monotonic()
        if self._was_cleared():
            self._was_cleared = ingest.memory.watch()
            self._forget()
        if ingest.memory.keyframes is not self._keyframes:
            self._keyframes = ingest.memory.keyframes
            self._outdated.update(["markers"] if self._asked else self._publishers)
        asked = self._asked
        if asked and asked.memory is not self._keyframes and now_s > asked.at_s + _HOLD_S:
            self._asked = None
            self._outdated.update(self._publishers)
        if now_s < self._due_s or self._thread.running or self._thread.waiting:
            return
        self._due_s = now_s + _EVERY_S
        if ingest.fixed_frame and (names := self._wanted()):
            self._outdated -= names
            self._thread.start(partial(self._draw, names, self._scene(inputs)))

    def _forget(self) -> None:
        self._asked, self._answer, self._located = None, None, ()
        self._outdated.update(self._publishers)

    def _wanted(self) -> set[str]:
        for name, publisher in self._publishers.items():
            count = publisher.get_subscription_count()
            if count > self._listeners[name]:  # a volatile newcomer gets nothing that is latched
                self._outdated.add(name)
            self._listeners[name] = count
        return {name for name in self._outdated if self._listeners[name]}

    def _scene(self, inputs: Inputs) -> _Scene:
        ingest, chosen, origin = inputs.ingest, None, None
        if self._asked:
            chosen, origin = self._asked[:2]
        elif self._keyframes:
            origin = ingest.place(time.monotonic()).origin
        stamp = Time(nanoseconds=ingest.newest_ns()).to_msg()
        header = Header(frame_id=ingest.fixed_frame, stamp=stamp)
        return _Scene(
            ingest.memory, self._keyframes, chosen, origin, self._located, self._answer, header
        )

    def _draw(self, names: set[str], scene: _Scene) -> None:
        started_s = time.monotonic()
        try:
            canvas = _canvas(scene)
            for name in sorted(names):
                self._publishers[name].publish(_message(name, scene, canvas))
        except Exception:  # noqa: BLE001 - a picture is not worth stopping for
            _log.exception("Drawing failed; the node carries on")
        self._due_s = max(self._due_s, started_s + (time.monotonic() - started_s) / _BUSY_SHARE)


def _canvas(scene: _Scene) -> Canvas | None:
    if not scene.origin:
        return None
    memory, chosen = scene.memory, scene.chosen
    if chosen is None:
        # Not through the memory, whose last choice belongs to the queries and their cache.
        indices = coverage.choose(scene.keyframes, scene.origin, memory.config.memory.max_frames)
        chosen = tuple(scene.keyframes[at] for at in indices)
    try:
        return build_canvas(chosen, scene.origin, memory.layout, memory.config.memory.max_tokens)
    except OneCanvasError:
        return None  # a query would be told why


def _message(name: str, scene: _Scene, canvas: Canvas | None) -> Any:
    if name == "markers":
        return rviz_messages.markers(
            scene.keyframes, canvas, scene.located, scene.answer, scene.header
        )
    return (rviz_messages.cloud if name == "canvas" else rviz_messages.image)(canvas, scene.header)
