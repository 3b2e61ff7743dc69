"""Finds the fixed frame and the robot's base in TF, and gives poses in the fixed frame."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from onecanvas_ros.core.config import FramesConfig
from onecanvas_ros.core.errors import GeometryError, TransformError
from onecanvas_ros.core.geometry import (
    body_heading,
    camera_heading,
    invert,
    is_valid_pose,
    pose_matrix,
)
from onecanvas_ros.core.records import BaseHeight, Frame
from onecanvas_ros.ingest.messages import Packet, frame_name, nanoseconds
from onecanvas_ros.ingest.tf.buffer import Link, TransformBuffer
from onecanvas_ros.ingest.tf.level import tilted_world
from onecanvas_ros.ingest.tf.link_watch import Jump, LinkWatch
from onecanvas_ros.ingest.tf.pose_topics import PoseTopics

# In order of preference; each may carry a robot's prefix. odom comes first since it never jumps.
_FIXED_NAMES = (r"odom(_combined|_frame|etry)?", "map", "world")
_BASE_NAMES = ("base_link", "base_footprint")
# Cosines of the steepest tilt of a base: ever, as on stairs, and when it is first seen.
_UPRIGHT, _LEVEL = 0.7, 0.94
_GROUNDED_M = 0.05


class Poses:
    def __init__(self, config: FramesConfig) -> None:
        self.buffer = TransformBuffer(config.history_s, config.max_gap_s)
        self.topics = PoseTopics(config, self.buffer)
        self._config = config
        self._forget_frames()
        for text in config.static:
            parent, child, *numbers = text.split()
            self.buffer.add(frame_name(parent), frame_name(child), list(map(float, numbers)), None)

    def _forget_frames(self) -> None:
        config = self._config
        self.fixed = frame_name(config.fixed)  # empty until found
        self.odom = ""  # stays empty unless it is the fixed frame, or hangs directly from that
        self.fixed_from_odom = np.eye(4)  # follows the map in step with the memory
        self._carrier = ""
        self._base = frame_name(config.base)
        self._own_odom = ""  # the one that the first camera hangs from
        self._watches = defaultdict[str, LinkWatch](lambda: LinkWatch(config.max_speed_m_s))
        self._was_level = False
        self._first_up: np.ndarray | None = None
        self._tilt: GeometryError | None = None
        self._fault: GeometryError | None = None

    @property
    def wanted_topics(self) -> list[str]:
        """Those with poses, for as long as TF has not shown that it has them."""
        if self.topics.chosen:
            return [self.topics.chosen.topic]
        return [] if self._carrier else list(self.topics.offered)

    @property
    def is_in_map(self) -> bool:
        """Whether the fixed frame is the map that odom hangs from."""
        return self.odom not in ("", self.fixed)

    @property
    def fault(self) -> GeometryError | None:
        for child, watch in self._watches.items():
            if watch.is_zigzagging:
                return GeometryError(
                    f"The pose of {child!r} in TF flips back and forth, as when it has two "
                    "publishers.",
                    "Let only one node publish it: turn TF off in the base driver, the filter, the "
                    "camera driver or the second localizer.",
                )
            if watch.keeps_jumping and child == self._carrier:
                return GeometryError(
                    f"The pose of {child!r} in TF keeps jumping.",
                    "Check that odometry is in metres, and that only one node publishes it. If "
                    "the robot is that fast, raise frames.max_speed_m_s.",
                )
        return self._fault or self._tilt

    def add(self, packet: Packet, static: bool) -> Iterator[TransformError | Jump]:
        """Store a TF message's transforms, yielding each refusal and each jump of the odometry."""
        for each in packet.decode().transforms:
            parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
            at, turn = each.transform.translation, each.transform.rotation
            pose = at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w
            link = Link(parent, pose, None if static else nanoseconds(each.header.stamp))
            if (chosen := self.topics.chosen) and child == chosen.root:
                self.topics.chosen = None
                if parent != chosen.world or static:
                    self._forget_frames()
                    yield Jump(
                        f"TF now links {child!r} to {parent!r}, unlike {chosen.topic}.", None
                    )
            yield from self._add_link(child, link)

    def add_pose(self, packet: Packet) -> Iterator[TransformError | Jump]:
        """The same for a message on a pose topic."""
        self.topics.hold(packet)
        yield from self._add_topic_links()

    def take_from_topic(self, camera_frame: str) -> Iterator[TransformError | Jump]:
        """Call when a camera has waited long enough for TF to place it."""
        if self._carrier or self.topics.chosen or self._has_world(camera_frame):
            return
        self.topics.choose(
            camera_frame, lambda: self._base or self._named(camera_frame, _BASE_NAMES)
        )
        yield from self._add_topic_links()

    def _add_topic_links(self) -> Iterator[TransformError | Jump]:
        for child, link in self.topics.links() if self.topics.chosen else ():
            yield from self._add_link(child, link)

    def _add_link(self, child: str, link: Link) -> Iterator[TransformError | Jump]:
        is_watched = child and child in (self._carrier, self.odom) and link.stamp_ns is not None
        if is_watched and is_valid_pose(link.pose) and (jump := self._watch(child, link)):
            self.buffer.forget(child)
            yield jump
        try:
            self.buffer.add(link.parent, child, link.pose, link.stamp_ns)
        except TransformError as error:
            yield error

    def latest_ns(self, frame: str) -> int | None:
        """The stamp of a frame's newest pose; None if it never moves or has no pose."""
        try:
            return self.buffer.latest_ns(self._root_of(frame), frame)
        except TransformError:
            return None

    def at(self, frame: str, stamp_ns: int) -> np.ndarray:
        """`fixed_from_frame` at exactly this stamp."""
        self._find_frames(frame)
        root = self._root_of(frame)
        pose = self.buffer.lookup(root, frame, stamp_ns)
        return pose if root == self.fixed else self.fixed_from_odom @ pose

    def recent(self, frame: str, stamp_ns: int) -> np.ndarray:
        """The same, or the newest pose if TF is only a little behind the stamp."""
        link = self.buffer.newest_link(self.odom)
        if link and link.parent == frame != self.fixed:
            # The map's newest word is what counts, however long ago localization gave it.
            return invert(pose_matrix(link.pose))
        latest_ns = self.buffer.latest_ns(self._root_of(frame), frame)
        if latest_ns is None or latest_ns >= stamp_ns:
            return self.at(frame, stamp_ns)
        if stamp_ns - latest_ns > self._config.max_gap_s * 1e9:
            raise TransformError(
                f"The newest transform from {self._root_of(frame)!r} to {frame!r} is "
                f"{(stamp_ns - latest_ns) / 1e9:.2f} s old.",
                "Check that odometry is running, or ask from a given pose. For a recording, play "
                "it with --clock and set use_sim_time.",
            )
        return self.at(frame, latest_ns)

    def robot(self, camera_frame: str, stamp_ns: int) -> tuple[np.ndarray, float]:
        """The base's position and heading."""
        self._find_frames(camera_frame)
        if base := self._base_of(camera_frame):
            pose = self.recent(base, stamp_ns)
            if pose[2, 2] < _UPRIGHT:
                raise tilted_world(self.buffer, self.fixed, pose[:3, 2], f"{base!r} shows")
            return pose[:3, 3], body_heading(pose)
        pose = self.recent(self._carrier or camera_frame, stamp_ns)
        if pose[2, 2] >= _UPRIGHT:
            return pose[:3, 3], body_heading(pose)
        pose = self.recent(camera_frame, stamp_ns)  # a camera on its own, carried by hand
        return pose[:3, 3], camera_heading(pose)

    def base_below(self, camera_frame: str, frame: Frame, height_m: float) -> BaseHeight | None:
        """If TF has a base. `height_m` is the base's over the floor, and negative if unknown."""
        try:
            footprint = self._named(camera_frame, _BASE_NAMES[1:]) if height_m < 0 else ""
            z_m = float(self.at(footprint or self._base_of(camera_frame), frame.stamp_ns)[2, 3])
        except TransformError:
            return None
        # A base that odometry has off the ground is the body of a walking or flying robot.
        grounded = abs(z_m - self.fixed_from_odom[2, 3]) < _GROUNDED_M
        below_m = frame.fixed_from_camera[2, 3] - z_m + max(height_m, 0)
        return BaseHeight(below_m, bool(footprint or height_m >= 0 or grounded))

    def mounts(self, camera_frame: str, stamp_ns: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The poses in odom of the frame that it carries, and of the base if there is one."""
        odom_from_fixed, poses = invert(self.fixed_from_odom), []
        for frame in (self._carrier or camera_frame, self._base):
            try:
                poses.append(odom_from_fixed @ self.recent(frame, stamp_ns) if frame else None)
            except TransformError:
                poses.append(None)
        return np.eye(4) if poses[0] is None else poses[0], poses[1]

    def has_base(self, camera_frame: str) -> bool:
        return bool(self._base or self._named(camera_frame, _BASE_NAMES))

    def has_footprint(self, camera_frame: str) -> bool:
        return bool(self._named(camera_frame, _BASE_NAMES[1:]))

    def check_usable(self, camera_frame: str, stamp_ns: int) -> None:
        """Raise if TF itself shows that its poses of this camera are wrong."""
        chain = self.buffer.ancestry(camera_frame)
        is_foreign = self._own_odom and self._own_odom not in chain
        if is_foreign and (other := next(filter(_pattern(_FIXED_NAMES[0]).fullmatch, chain), "")):
            self._fault = GeometryError(
                f"The cameras are of two robots, in {self._own_odom!r} and in {other!r}.",
                "Choose one robot's with camera.namespace.",
            )
        with suppress(TransformError):  # without a base there is no telling
            self._check_level(self.at(self._base_of(camera_frame), stamp_ns))
        if fault := self.fault:
            raise TransformError(fault.cause, fault.remedy, "bad_transform")

    def _check_level(self, base: np.ndarray) -> None:
        if self._first_up is None:
            self._first_up = base[:3, 2]
        self._was_level |= base[2, 2] > _LEVEL
        self._tilt = None
        if base[2, 2] < (_UPRIGHT if self._was_level else _LEVEL):
            by = f"{self._base!r} shows, unless frames.base should name another frame"
            self._tilt = tilted_world(self.buffer, self.fixed, base[:3, 2], by)
            if base[:3, 2] @ self._first_up < _LEVEL:  # so no fixed turn would level it
                self._tilt = GeometryError(
                    f"The z axis of {self._base!r} does not point up, and does not keep its tilt.",
                    "Unless the robot has tipped over, check the orientation in its odometry: "
                    "the order of a quaternion is x, y, z, w.",
                )

    def _base_of(self, camera_frame: str) -> str:
        self._base = self._base or self._named(camera_frame, _BASE_NAMES)
        self._check_named("frames.base", self._base)
        return self._base

    def _check_named(self, key: str, frame: str) -> None:
        if frame and not self.buffer.knows(frame):
            raise TransformError(
                f"{key} is {frame!r}, but {self.buffer.describe(frame)}.",
                f"Correct {key}, or publish that frame.",
            )

    def _root_of(self, frame: str) -> str:
        """What odometry carries is looked up in odom, which does not jump when the map does."""
        return (
            self.odom if self.is_in_map and self.odom in self.buffer.ancestry(frame) else self.fixed
        )

    def _watch(self, child: str, link: Link) -> Jump | None:
        watch = self._watches[child]
        jump = watch.add(link, child)
        if child == self.odom:
            return self._follow_map_instead() if watch.has_travelled else None
        return None if jump and watch.is_zigzagging else jump

    def _follow_map_instead(self) -> Jump | None:
        """Without wheel odometry, odom is often a stub, and SLAM moves that through the map."""
        link = self.buffer.newest_link(self.odom)
        if not link or self._watches[self._carrier].has_moved:
            return None
        if self.fixed == frame_name(self._config.fixed) == self.odom:
            self._fault = GeometryError(
                f"The robot never moves in {self.odom!r}, which moves in {link.parent!r} instead.",
                f"Set frames.fixed={link.parent}, or leave it unset.",
            )
            return None
        stub, self.fixed, self.odom = self.odom, link.parent, ""
        self._carrier, self.fixed_from_odom = stub, np.eye(4)
        return Jump(
            f"The robot never moves in {stub!r}, so {self.fixed!r} is the fixed frame.", None
        )

    def _find_frames(self, frame: str) -> None:
        """Settle the fixed frame, odom and the frame that odom carries, from a camera's frame."""
        if self._carrier:
            return
        self._check_named("frames.fixed", self.fixed)
        self.fixed = self.fixed or self._find_fixed(frame)
        odom, chain = self._named(frame, _FIXED_NAMES[:1]), self.buffer.ancestry(frame)
        link = self.buffer.newest_link(odom)
        if odom == self.fixed:
            self.odom = odom
        elif link and link.parent == self.fixed and not self.odom:
            pose = pose_matrix(link.pose)
            if pose[2, 2] > _LEVEL:
                self.odom, self.fixed_from_odom = odom, pose
        if (self.odom or self.fixed) in chain[1:] and self.fixed in chain:
            below = chain[: chain.index(self.odom or self.fixed)]
            moving = [each for each in below if self.buffer.is_moving(each)]
            self._carrier = (below if self.odom else moving or below)[-1]
            self._own_odom = odom if odom in chain else ""
            if self.buffer.is_moving(self.odom) and not self.buffer.is_moving(self._carrier):
                self._follow_map_instead()

    def _has_world(self, frame: str) -> bool:
        if self.fixed:
            return self.buffer.ancestry(self.fixed)[-1] == self.buffer.ancestry(frame)[-1]
        return bool(self._named(frame, _FIXED_NAMES))

    def _find_fixed(self, frame: str) -> str:
        found, chosen = self._named(frame, _FIXED_NAMES), self.topics.chosen
        if not found and chosen and chosen.world in self.buffer.ancestry(frame):
            return chosen.world
        if not found:
            # The root will not do: while odometry is missing it is the robot itself.
            raise self.topics.refusal or TransformError(
                f"No odom, map or world frame is connected to {frame!r}: "
                f"{self.buffer.describe(frame)}.",
                "Publish the missing transform or an Odometry topic (a recording needs /tf and "
                "/tf_static), give a fixed one in frames.static, or name the world frame in "
                "frames.fixed.",
            )
        return found

    def _named(self, frame: str, names: tuple[str, ...]) -> str:
        """The nearest ancestor with such a name, or else the only such frame in the same tree."""
        chain = self.buffer.ancestry(frame)
        for name in names:
            pattern = _pattern(name)
            related = [
                each
                for each in self.buffer.frames()
                if pattern.fullmatch(each) and self.buffer.ancestry(each)[-1] == chain[-1]
            ]
            above = [each for each in chain if each in related]
            if above or len(related) == 1:
                # "base_link" itself wins over a nearer "arm_base_link".
                return next(
                    (each for each in above if each.split("/")[-1] == name), (above or related)[0]
                )
        return ""


def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"(.*[/_])?{name}", re.IGNORECASE)
