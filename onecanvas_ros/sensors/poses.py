"""Finds the fixed frame and the robot's base in TF, and gives poses in the fixed frame."""

import re
from collections.abc import Iterator

import numpy as np

from onecanvas_ros.config import FramesConfig
from onecanvas_ros.errors import TransformError
from onecanvas_ros.geometry import body_heading, camera_heading
from onecanvas_ros.sensors.messages import Packet, frame_name, nanoseconds
from onecanvas_ros.sensors.transforms import TransformBuffer

# In order of preference; each may carry a robot's prefix. odom comes first since it never jumps.
_FIXED_NAMES = (r"odom(_combined|_frame|etry)?", "map", "world")
_BASE_NAMES = ("base_link", "base_footprint")
_UPRIGHT = 0.7  # cosine of the steepest tilt at which a base's z axis still counts as up


class Poses:
    def __init__(self, config: FramesConfig) -> None:
        self.buffer = TransformBuffer(config.history_s, config.max_gap_s)
        self.fixed = frame_name(config.fixed)  # empty until found, then never changed
        self._config = config
        for text in config.static:
            parent, child, *numbers = text.split()
            self.buffer.add(frame_name(parent), frame_name(child), list(map(float, numbers)), None)

    def add(self, packet: Packet, static: bool) -> Iterator[TransformError]:
        """Store a TF message's transforms, yielding an error for each one that is refused."""
        for each in packet.decode().transforms:
            at, turn = each.transform.translation, each.transform.rotation
            try:
                self.buffer.add(
                    frame_name(each.header.frame_id),
                    frame_name(each.child_frame_id),
                    (at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w),
                    None if static else nanoseconds(each.header.stamp),
                )
            except TransformError as error:
                yield error

    def latest_ns(self, frame: str) -> int | None:
        """The stamp of a frame's newest pose; None if it never moves or has no pose."""
        try:
            return self.buffer.latest_ns(self.fixed, frame)
        except TransformError:
            return None

    def at(self, frame: str, stamp_ns: int) -> np.ndarray:
        """`fixed_from_frame` at exactly this stamp."""
        self.fixed = self.fixed or self._find_fixed(frame)
        return self.buffer.lookup(self.fixed, frame, stamp_ns)

    def recent(self, frame: str, stamp_ns: int) -> np.ndarray:
        """The same, or the newest pose if TF is only a little behind the stamp."""
        self.fixed = self.fixed or self._find_fixed(frame)
        latest_ns = self.buffer.latest_ns(self.fixed, frame)
        if latest_ns is None or latest_ns >= stamp_ns:
            return self.at(frame, stamp_ns)
        if stamp_ns - latest_ns > self._config.max_gap_s * 1e9:
            raise TransformError(
                f"The newest transform from {self.fixed!r} to {frame!r} is "
                f"{(stamp_ns - latest_ns) / 1e9:.2f} s old.",
                "Check that odometry is running, or ask from a given pose. For a recording, play "
                "it with --clock and set use_sim_time.",
            )
        return self.at(frame, latest_ns)

    def robot(self, camera_frame: str, stamp_ns: int) -> tuple[np.ndarray, float]:
        """The base's position and heading."""
        self.fixed = self.fixed or self._find_fixed(camera_frame)
        base = frame_name(self._config.base) or self._named(camera_frame, _BASE_NAMES)
        if base:
            pose = self.recent(base, stamp_ns)
            if pose[2, 2] < _UPRIGHT:
                raise TransformError(
                    f"The z axis of {base!r} does not point up in {self.fixed!r}.",
                    "Set frames.base and frames.fixed to frames with z up (REP 103).",
                )
            return pose[:3, 3], body_heading(pose)
        chain = self.buffer.ancestry(camera_frame)
        carrier = chain[max(chain.index(self.fixed) - 1, 0)] if self.fixed in chain else chain[0]
        pose = self.recent(carrier, stamp_ns)
        if pose[2, 2] >= _UPRIGHT:
            return pose[:3, 3], body_heading(pose)
        pose = self.recent(camera_frame, stamp_ns)  # a camera on its own, carried by hand
        return pose[:3, 3], camera_heading(pose)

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
