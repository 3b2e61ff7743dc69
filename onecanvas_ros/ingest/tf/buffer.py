"""The TF buffer. It interpolates as tf2 does, and never extrapolates."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import TransformError
from onecanvas_ros.core.geometry import interpolate, invert, is_valid_pose, pose_matrix

REWIND_NS = 10**9  # a stamp this far behind its predecessor starts a new timeline


@dataclass
class _Edge:
    """A frame's pose in its parent: sorted samples, or one pose for all time."""

    parent: str
    static: np.ndarray | None = None
    stamps_ns: list[int] = field(default_factory=list)
    poses: list[Sequence[float]] = field(default_factory=list)
    note: str = ""  # a fault of its publishers, quoted when a lookup fails here


class Link(NamedTuple):
    parent: str
    pose: Sequence[float]
    stamp_ns: int | None  # None if static


class TransformBuffer:
    def __init__(self, history_s: float, max_gap_s: float) -> None:
        self._history_ns = round(history_s * 1e9)
        self._max_gap_ns = round(max_gap_s * 1e9)
        self._edges: dict[str, _Edge] = {}

    def add(self, parent: str, child: str, pose: Sequence[float], stamp_ns: int | None) -> None:
        """Store (x, y, z, qx, qy, qz, qw) at a stamp, or as static. Raises for a bad one."""
        if not (parent and child and parent != child and is_valid_pose(pose)):
            raise TransformError(
                f"The transform from {parent!r} to {child!r} is invalid: {list(pose)}.",
                "Its publisher must send two frame names, finite numbers and a unit quaternion.",
                "invalid_transform",
            )
        edge = self._edges.get(child)
        if edge is None or edge.parent != parent:
            edge = self._attach(parent, child)
        if stamp_ns is None:
            edge.static, edge.stamps_ns, edge.poses = pose_matrix(pose), [], [pose]
            return
        if edge.static is not None:
            edge.static, edge.poses = None, []
        stamps_ns, poses = edge.stamps_ns, edge.poses
        if stamps_ns and stamp_ns < stamps_ns[-1] - REWIND_NS:
            del stamps_ns[:], poses[:]
        place = bisect_left(stamps_ns, stamp_ns)
        if stamps_ns[place : place + 1] != [stamp_ns]:
            stamps_ns.insert(place, stamp_ns)
            poses.insert(place, pose)
        if len(poses) > limits.TF_SAMPLES or (
            stamps_ns[1:2] and (stamp_ns - stamps_ns[1] > self._history_ns)
        ):
            old = max(bisect_left(stamps_ns, stamp_ns - self._history_ns) - 1, 1)
            del stamps_ns[:old], poses[:old]

    def forget_later_than(self, stamp_ns: int) -> None:
        """After time ran backwards, drop the samples of edges still on the old timeline."""
        for edge in self._edges.values():
            if edge.stamps_ns and edge.stamps_ns[-1] > stamp_ns:
                edge.stamps_ns, edge.poses = [], []

    def forget(self, child: str) -> None:
        """Drop a moving link's samples, so that nothing is interpolated across a jump."""
        self._edges[child].stamps_ns, self._edges[child].poses = [], []

    def newest_link(self, child: str) -> Link | None:
        edge = self._edges.get(child)
        if edge is None or not edge.poses:
            return None
        return Link(edge.parent, edge.poses[-1], edge.stamps_ns[-1] if edge.stamps_ns else None)

    def is_moving(self, child: str) -> bool:
        return child in self._edges and self._edges[child].static is None

    def knows(self, frame: str) -> bool:
        return frame in self._edges or frame in self.frames()

    def frames(self) -> set[str]:
        return {*self._edges, *(edge.parent for edge in self._edges.values())}

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame]
        while chain[-1] in self._edges:
            chain.append(self._edges[chain[-1]].parent)
        return chain

    def latest_ns(self, target: str, source: str) -> int | None:
        """The newest time at which both frames are known; None if nothing between them moves."""
        moving = [
            self._edges[child]
            for branch in self._branches(target, source)
            for child in branch
            if self._edges[child].static is None
        ]
        return min((edge.stamps_ns[-1] if edge.stamps_ns else 0 for edge in moving), default=None)

    def lookup(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        """`target_from_source` at a stamp."""
        top_from = []
        for branch in self._branches(target, source):
            pose = np.eye(4)
            for child in branch:
                pose = self._parent_from(child, stamp_ns, target, source) @ pose
            top_from.append(pose)
        return invert(top_from[0]) @ top_from[1]

    def _attach(self, parent: str, child: str) -> _Edge:
        if child in self.ancestry(parent):
            raise TransformError(
                f"The transform from {parent!r} to {child!r} would close a loop in TF.",
                "Stop its publisher, or the one that links these frames the other way round.",
                "invalid_transform",
            )
        old = self._edges.get(child)
        if old is None and len(self._edges) >= limits.TF_FRAMES:
            raise TransformError(
                f"TF has over {limits.TF_FRAMES} frames, so {child!r} is ignored.",
                "Stop the publisher that keeps making up frame names.",
                "invalid_transform",
            )
        note = f" Its parent has changed between {old.parent!r} and {parent!r}." if old else ""
        self._edges[child] = _Edge(parent, note=note)
        return self._edges[child]

    def _branches(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """For each of the two frames, the children on its way up to their common ancestor."""
        up_target, up_source = self.ancestry(target), self.ancestry(source)
        if up_target[-1] != up_source[-1]:
            raise TransformError(
                f"TF does not connect {target!r} to {source!r}: {self.describe(target)}, and "
                f"{self.describe(source)}.",
                "Publish the missing transform, or give a fixed one in frames.static. "
                "A recording needs /tf and /tf_static.",
            )
        shared = len(set(up_target) & set(up_source))
        return up_target[:-shared], up_source[:-shared]

    def describe(self, frame: str) -> str:
        known = sorted(self.frames())
        if frame not in known:
            listed = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
            return f"{frame!r} is not in TF (which has {listed or 'no frames'})"
        chain = self.ancestry(frame)
        return f"{frame!r} has no parent" if len(chain) == 1 else " > ".join(reversed(chain))

    def _parent_from(self, child: str, stamp_ns: int, target: str, source: str) -> np.ndarray:
        edge = self._edges[child]
        if edge.static is not None:
            return edge.static
        stamps_ns, poses = edge.stamps_ns, edge.poses
        after = bisect_left(stamps_ns, stamp_ns)
        remedy = "Check that it is published without pause, on the same clock as the images."
        if stamps_ns[after : after + 1] == [stamp_ns]:
            return pose_matrix(poses[after])
        if not stamps_ns:
            fault = "has not been published since time ran backwards"
        elif after == len(stamps_ns):
            fault = f"ends {(stamp_ns - stamps_ns[-1]) / 1e9:.3f} s earlier"
            if stamp_ns - stamps_ns[-1] < 60 * 10**9:
                remedy += " If it is merely late, raise sync.wait_s."
            remedy += " For a camera with a clock of its own, there is camera.time_offset_s."
        elif after == 0:
            fault = f"begins {(stamps_ns[0] - stamp_ns) / 1e9:.3f} s later"
            if stamps_ns[0] - stamp_ns < 60 * 10**9:
                remedy += " If the images are that late, raise frames.history_s."
            remedy += " For a camera with a clock of its own, there is camera.time_offset_s."
        else:
            gap_ns = stamps_ns[after] - stamps_ns[after - 1]
            if gap_ns <= self._max_gap_ns or math.dist(poses[after - 1], poses[after]) < 1e-3:
                share = (stamp_ns - stamps_ns[after - 1]) / gap_ns
                return pose_matrix(interpolate(poses[after - 1], poses[after], share))
            fault = f"moved during a silence of {gap_ns / 1e9:.2f} s"
            remedy += " If it is always that slow, raise frames.max_gap_s."
        raise TransformError(
            f"There is no transform from {target!r} to {source!r} at {stamp_ns / 1e9:.3f}: the "
            f"link {edge.parent} > {child} {fault}.{edge.note}",
            remedy,
        )
