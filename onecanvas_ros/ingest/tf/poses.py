"""Finds the fixed frame and the robot's base in TF, and gives poses in the fixed frame."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.config import FramesConfig
from onecanvas_ros.core.errors import TransformError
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

# In order of preference; each may carry a robot's prefix. odom comes first since it never jumps.
_FIXED_NAMES = (r"odom(_combined|_frame|etry)?", "map", "world")
_BASE_NAMES = ("base_link", "base_footprint")
_UPRIGHT = 0.7  # cosine of the steepest tilt at which a base's z axis still counts as up
_GROUNDED_M = 0.05
# A step of odometry that is no jump, however short its time.
_STEP_M, _STEP_RAD, _FASTEST_RAD_S = 0.3, 0.4, 10.0


class Jump(NamedTuple):
    link: str
    moved_m: float
    turned_rad: float
    elapsed_s: float


class Poses:
    def __init__(self, config: FramesConfig) -> None:
        self.buffer = TransformBuffer(config.history_s, config.max_gap_s)
        self.fixed = frame_name(config.fixed)  # empty until found, then never changed
        self.odom = ""  # stays empty unless it is the fixed frame, or hangs directly from that
        self.fixed_from_odom = np.eye(4)  # follows the map in step with the memory
        self._carrier = ""
        self._base = frame_name(config.base)
        self._config = config
        for text in config.static:
            parent, child, *numbers = text.split()
            self.buffer.add(frame_name(parent), frame_name(child), list(map(float, numbers)), None)

    @property
    def is_in_map(self) -> bool:
        """Whether the fixed frame is the map that odom hangs from."""
        return self.odom not in ("", self.fixed)

    def add(self, packet: Packet, static: bool) -> Iterator[TransformError | Jump]:
        """Store a TF message's transforms, yielding each refusal and each jump of the odometry."""
        for each in packet.decode().transforms:
            parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
            at, turn = each.transform.translation, each.transform.rotation
            pose = at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w
            link = Link(parent, pose, None if static else nanoseconds(each.header.stamp))
            if child == self._carrier and (jump := self._jump(link)):
                self.buffer.forget(child)
                yield jump
            try:
                self.buffer.add(parent, child, pose, link.stamp_ns)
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
            pose = self._level(base, self.recent(base, stamp_ns))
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

    def check_level(self, camera_frame: str, stamp_ns: int) -> None:
        """Raise if the robot's base shows that the fixed frame's z axis is not up."""
        try:
            base = self._base_of(camera_frame)
            pose = self.at(base, stamp_ns)
        except TransformError:
            return  # without a base there is no telling
        self._level(base, pose)

    def _level(self, base: str, pose: np.ndarray) -> np.ndarray:
        if pose[2, 2] < _UPRIGHT:
            raise TransformError(
                f"The z axis of {base!r} does not point up in {self.fixed!r}.",
                "Set frames.base and frames.fixed to frames with z up (REP 103); frames.static can "
                "add one.",
                "tilted_world",
            )
        return pose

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

    def _jump(self, new: Link) -> Jump | None:
        old = self.buffer.newest_link(self._carrier)
        if not (old and old.stamp_ns and new.stamp_ns and old.parent == new.parent):
            return None
        elapsed_s = (new.stamp_ns - old.stamp_ns) / 1e9
        if elapsed_s <= 0 or not is_valid_pose(new.pose):
            return None
        moved_m = math.dist(old.pose[:3], new.pose[:3])
        alignment = abs(sum(a * b for a, b in zip(old.pose[3:], new.pose[3:], strict=True)))
        alignment /= math.hypot(*old.pose[3:]) * math.hypot(*new.pose[3:])
        turned_rad = 2 * math.acos(min(alignment, 1.0))
        too_far = moved_m > _STEP_M + self._config.max_speed_m_s * elapsed_s
        if too_far or turned_rad > _STEP_RAD + _FASTEST_RAD_S * elapsed_s:
            return Jump(f"{new.parent} > {self._carrier}", moved_m, turned_rad, elapsed_s)
        return None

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
            self.odom, self.fixed_from_odom = odom, pose_matrix(link.pose)
        if (self.odom or self.fixed) in chain[1:] and self.fixed in chain:
            self._carrier = chain[chain.index(self.odom or self.fixed) - 1]

    def _find_fixed(self, frame: str) -> str:
        found = self._named(frame, _FIXED_NAMES)
        if not found:
            # The root will not do: while odometry is missing it is the robot itself.
            raise TransformError(
                f"No odom, map or world frame is connected to {frame!r}: "
                f"{self.buffer.describe(frame)}.",
                "Publish the missing transform (a recording needs /tf and /tf_static), give a "
                "fixed one in frames.static, or name the world frame in frames.fixed.",
            )
        return found

    def _named(self, frame: str, names: tuple[str, ...]) -> str:
        """The nearest ancestor with such a name, or else the only such frame in the same tree."""
        chain = self.buffer.ancestry(frame)
        for name in names:
            pattern = re.compile(rf"(.*[/_])?{name}", re.IGNORECASE)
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
