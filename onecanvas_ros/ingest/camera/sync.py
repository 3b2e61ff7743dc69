"""Pairs each colour image with the depth image, or the point clouds, nearest in time.

The choice depends on stamps alone, not on which topic's message comes first, so that a live run
and a replay pair alike.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import SyncConfig
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.camera_plan import CameraPlan
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.ingest.tf.buffer import REWIND_NS

_CLOUD_GAP_S = 0.12  # a lidar keeps its own time, and TF makes up for the robot's motion


@dataclass(frozen=True, eq=False)
class StampedPacket:
    """An undecoded message, with its header and the time when it came."""

    packet: Packet
    stamp_ns: int
    frame: str
    arrived_s: float
    picture: Any = None  # of a video, which is decoded as it comes


class Pairing:
    def __init__(self, config: SyncConfig, plan: CameraPlan) -> None:
        self._config = config
        self._least_gap_s = _CLOUD_GAP_S * bool(plan.clouds)
        self._depth_topic = plan.depth
        self._queues: dict[str, deque[StampedPacket]] = {}  # by topic; none is empty

    @property
    def _max_gap_ns(self) -> int:
        return round(max(self._config.max_gap_s, self._least_gap_s) * 1e9)

    def add_depth(self, depth: StampedPacket) -> None:
        topic = depth.packet.topic
        if topic not in self._queues or depth.stamp_ns < self._queues[topic][-1].stamp_ns:
            self._queues[topic] = deque(maxlen=limits.WAITING_MESSAGES)
        self._queues[topic].append(depth)

    def forget_later_than(self, stamp_ns: int) -> None:
        self._queues = {
            topic: each for topic, each in self._queues.items() if each[-1].stamp_ns <= stamp_ns
        }

    def is_decided(self, colour: StampedPacket) -> bool:
        """Whether no later depth could be nearer. One of several sensors may have fallen silent."""
        alive = [
            queue
            for queue in self._queues.values()
            if queue[-1].stamp_ns >= colour.stamp_ns - REWIND_NS
        ]
        # A depth image that is far ahead and alone there has a wrong stamp, and settles nothing.
        return bool(alive) and all(
            queue[-1].stamp_ns >= colour.stamp_ns
            and any(
                -self._max_gap_ns <= each.stamp_ns - colour.stamp_ns <= REWIND_NS for each in queue
            )
            for queue in alive
        )

    def match(self, colour: StampedPacket) -> list[StampedPacket]:
        """The nearest depth so far on each topic. Colour images must come here in order."""
        if not self._queues:
            raise SensorError(
                f"No depth has arrived on {self._depth_topic}.",
                "Enable the camera's depth stream, or set camera.depth.",
                "no_depth",
            )

        def gap_ns(depth: StampedPacket) -> int:
            return abs(depth.stamp_ns - colour.stamp_ns)

        for queue in self._queues.values():
            depth = min(queue, key=gap_ns)
            while queue[0] is not depth:
                queue.popleft()
        nearest = sorted((queue[0] for queue in self._queues.values()), key=gap_ns)
        if gap_ns(nearest[0]) > self._max_gap_ns:
            raise SensorError(
                f"The nearest depth on {nearest[0].packet.topic} is stamped "
                f"{gap_ns(nearest[0]) / 1e9:.3f} s from the colour image, over the "
                f"{self._max_gap_ns / 1e9:g} s allowed.",
                "Check that depth still arrives, synchronize the streams in the driver, or raise "
                "sync.max_gap_s.",
                "unpaired",
            )
        return [each for each in nearest if gap_ns(each) <= self._max_gap_ns]
