"""Pairs each colour image with the depth image nearest in time.

The choice depends on stamps alone, not on which topic's message comes first, so that a live run
and a replay pair alike.
"""

from collections import deque
from dataclasses import dataclass

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import SyncConfig
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.ingest.tf.buffer import REWIND_NS


@dataclass(frozen=True, eq=False)
class StampedPacket:
    """An undecoded image, with its header and the time when it came."""

    packet: Packet
    stamp_ns: int
    frame: str
    arrived_s: float


class Pairing:
    def __init__(self, config: SyncConfig, depth_topic: str) -> None:
        self._max_gap_ns = round(config.max_gap_s * 1e9)
        self._depth_topic = depth_topic
        self._depths: deque[StampedPacket] = deque(maxlen=limits.WAITING_MESSAGES)

    def add_depth(self, depth: StampedPacket) -> None:
        if self._depths and depth.stamp_ns < self._depths[-1].stamp_ns:
            self._depths.clear()
        self._depths.append(depth)

    def forget_later_than(self, stamp_ns: int) -> None:
        if self._depths and self._depths[-1].stamp_ns > stamp_ns:
            self._depths.clear()

    def is_decided(self, colour: StampedPacket) -> bool:
        """Whether no later depth image could be nearer."""
        if not self._depths or self._depths[-1].stamp_ns < colour.stamp_ns:
            return False
        # A depth image that is far ahead and alone there has a wrong stamp, and settles nothing.
        gaps_ns = (each.stamp_ns - colour.stamp_ns for each in self._depths)
        return any(-self._max_gap_ns <= each <= REWIND_NS for each in gaps_ns)

    def match(self, colour: StampedPacket) -> StampedPacket:
        """The nearest depth so far. Colour images must come here in order."""
        if not self._depths:
            raise SensorError(
                f"No depth has arrived on {self._depth_topic}.",
                "Enable the camera's depth stream, or set camera.depth.",
                "no_depth",
            )
        depth = min(self._depths, key=lambda each: abs(each.stamp_ns - colour.stamp_ns))
        while self._depths[0] is not depth:
            self._depths.popleft()
        gap_ns = abs(depth.stamp_ns - colour.stamp_ns)
        if gap_ns > self._max_gap_ns:
            raise SensorError(
                f"The nearest depth on {self._depth_topic} is stamped {gap_ns / 1e9:.3f} s from "
                f"the colour image, over the {self._max_gap_ns / 1e9:g} s allowed.",
                "Check that depth still arrives, synchronize the streams in the driver, or raise "
                "sync.max_gap_s.",
                "unpaired",
            )
        return depth
