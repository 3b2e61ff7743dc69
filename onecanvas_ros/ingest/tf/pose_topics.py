"""Takes the robot's poses from a topic, where TF has only the robot's own links."""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from onecanvas_ros.core.config import FramesConfig
from onecanvas_ros.core.errors import SensorError, TransformError
from onecanvas_ros.core.geometry import is_valid_pose, pose_matrix, pose_numbers
from onecanvas_ros.ingest.messages import POSE, Packet, frame_name, nanoseconds
from onecanvas_ros.ingest.tf.buffer import Link, TransformBuffer

_log = logging.getLogger(__name__)
_BACKLOG = 2048  # messages of each topic, until one is chosen


class Choice(NamedTuple):
    """`child` is the frame whose pose the topic gives. Its tree hangs from `world` by `root`."""

    topic: str
    world: str
    child: str
    root: str


class PoseTopics:
    """Attributes:
    offered: the merit of each topic that may have the robot's poses.
    refusal: why none of those that have been heard will do.
    """

    def __init__(self, config: FramesConfig, buffer: TransformBuffer) -> None:
        self.offered: Mapping[str, tuple[int, ...]] = {}
        self.chosen: Choice | None = None
        self.refusal: TransformError | None = None
        self._config = config
        self._buffer = buffer
        self._unread: dict[str, deque[Packet]] = {}

    def hold(self, packet: Packet) -> None:
        if not self.chosen or packet.topic == self.chosen.topic:
            self._unread.setdefault(packet.topic, deque(maxlen=_BACKLOG)).append(packet)

    def choose(self, camera_frame: str, find_base: Callable[[], str]) -> None:
        """Among the topics heard so far, the best whose frame is in the camera's tree."""
        usable, self.refusal = [], None
        for topic, unread in self._unread.items():
            try:
                if unread and topic in self.offered:
                    usable.append(self._fit(unread[-1], camera_frame, find_base))
            except SensorError as error:
                self.refusal = self.refusal or TransformError(error.cause, error.remedy)
        top = max((self.offered[each.topic] for each in usable), default=None)
        best = [each for each in usable if self.offered[each.topic] == top]
        if len(best) > 1:
            self.refusal = TransformError(
                "TF has no poses of the robot, and several topics would do equally: "
                f"{', '.join(sorted(each.topic for each in best))}.",
                "Name one in frames.pose_topic.",
            )
        elif best:
            topic, world, child, _ = self.chosen = best[0]
            self._unread = {topic: self._unread[topic]}
            _log.info("TF lacks the pose of %r in %r, so it is taken from %s.", child, world, topic)

    def links(self) -> Iterator[tuple[str, Link]]:
        """The chosen topic's new poses, as those of the root of the robot's tree."""
        assert self.chosen
        topic, world, child, root = self.chosen
        while self._unread[topic]:
            pose, stamp_ns, *_ = _read(self._unread[topic].popleft())
            with suppress(TransformError):  # before the first state of a joint between the two
                if child != root and is_valid_pose(pose):
                    at_ns = min(self._buffer.latest_ns(child, root) or stamp_ns, stamp_ns)
                    pose = pose_numbers(pose_matrix(pose) @ self._buffer.lookup(child, root, at_ns))
                yield root, Link(world, pose, stamp_ns)

    def _fit(self, packet: Packet, camera_frame: str, find_base: Callable[[], str]) -> Choice:
        _, stamp_ns, world, child = _read(packet)
        if stamp_ns <= 0:
            raise TransformError(
                f"TF has no poses of the robot, and those on {packet.topic} have a zero stamp.",
                "Make its publisher stamp them, on the clock of the images.",
            )
        root = self._buffer.ancestry(camera_frame)[-1]
        child = frame_name(self._config.pose_frame) or child
        if not child and re.search(r"cam(era)?_?pose", packet.topic):
            child = camera_frame
        child = child or find_base() or (root if root != camera_frame else "")
        if not child or self._buffer.ancestry(child)[-1] != root:
            whose = f"the pose of {child!r}, which" if child else "poses of an unnamed frame, which"
            raise TransformError(
                f"{packet.topic} has {whose} TF does not connect to the camera: "
                f"{self._buffer.describe(camera_frame)}.",
                "Publish or record /tf_static, or give the camera's mounting in frames.static. If "
                "the poses are another frame's, name it in frames.pose_frame.",
            )
        if self._buffer.ancestry(world)[-1] == root:
            raise TransformError(
                f"No odom, map or world frame is connected to {camera_frame!r}. {packet.topic} has "
                f"poses in {world!r}, which is connected.",
                f"If that is the world frame, set frames.fixed={world}.",
            )
        return Choice(packet.topic, world, child, root)


def _read(packet: Packet) -> tuple[tuple[float, ...], int, str, str]:
    """The pose, its stamp, its frame, and its child frame if the message names one."""
    message = packet.decode()
    pose = message.pose if packet.msgtype == POSE else message.pose.pose
    at, turn = pose.position, pose.orientation
    return (
        (at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w),
        nanoseconds(message.header.stamp),
        frame_name(message.header.frame_id) or "odom",
        frame_name(getattr(message, "child_frame_id", "")),
    )
