"""Keeps the memory consistent with a map: through loop closures, and across restarts."""

import logging

import numpy as np

from onecanvas_ros.core.errors import StorageError
from onecanvas_ros.core.geometry import invert, pose_matrix, separation
from onecanvas_ros.core.records import Origin
from onecanvas_ros.ingest.tf.poses import Poses
from onecanvas_ros.memory import Memory, archive
from onecanvas_ros.memory.loop_closure import corrected_poses

_log = logging.getLogger(__name__)
# Metres and radians at the robot. Smaller changes wait until they add up, since each one costs
# the cached canvas.
_WORTH_MENDING, _WORTH_SHOWING = (0.1, 0.03), (0.02, 0.005)


class MapFollower:
    def __init__(self, poses: Poses, memory: Memory) -> None:
        self.corrections = 0
        self._poses = poses
        self._memory = memory
        self._seen: object = None
        self._settled: np.ndarray | None = None  # the map_from_odom that memory agrees with
        self._settled_ns = 0

    def follow(self) -> None:
        """Call after TF has changed."""
        poses = self._poses
        link = poses.buffer.newest_link(poses.odom)
        if link is None or link.pose == self._seen:
            return
        self._seen = link.pose
        map_from_odom, keyframes = pose_matrix(link.pose), self._memory.keyframes
        if self._settled is None:
            self._settled = poses.fixed_from_odom if poses.is_in_map else map_from_odom
        if not keyframes:
            self._settled = map_from_odom
            poses.fixed_from_odom = map_from_odom if poses.is_in_map else np.eye(4)
            return
        odom_from_camera = invert(poses.fixed_from_odom) @ keyframes[-1].fixed_from_camera

        def differs(other: np.ndarray, limits: tuple[float, float]) -> bool:
            apart = separation(map_from_odom @ odom_from_camera, other @ odom_from_camera)
            return bool(np.greater(apart, limits).any())

        mend = differs(self._settled, _WORTH_MENDING)
        if poses.is_in_map and (mend or differs(poses.fixed_from_odom, _WORTH_SHOWING)):
            shift, poses.fixed_from_odom = (
                map_from_odom @ invert(poses.fixed_from_odom),
                map_from_odom,
            )
            self._memory.move([shift @ each.fixed_from_camera for each in keyframes])
        if mend:
            self._mend(map_from_odom)

    def _mend(self, map_from_odom: np.ndarray) -> None:
        assert self._settled is not None
        keyframes, fixed_from_odom = self._memory.keyframes, self._poses.fixed_from_odom
        correction = (
            fixed_from_odom @ invert(map_from_odom) @ self._settled @ invert(fixed_from_odom)
        )
        self._memory.move(corrected_poses(keyframes, correction, self._settled_ns))
        self._settled, self._settled_ns = map_from_odom, keyframes[-1].stamp_ns
        self.corrections += 1
        newest = keyframes[-1].fixed_from_camera
        moved_m, turned_rad = separation(correction @ newest, newest)
        if moved_m > 0.25 or turned_rad > 0.1:
            _log.info(
                "The map moved the robot by %.2f m and %.2f rad; memory follows.",
                moved_m,
                turned_rad,
            )

    def place(self, robot: Origin | None) -> archive.MapAnchor:
        """What a save records of where it was made."""
        place = archive.MapAnchor(fixed_frame=self._poses.fixed)
        place.robot = (*robot.position_m, robot.yaw_rad) if robot else None
        if found := self._map_from_fixed():
            place.map_frame, place.map_from_fixed = found[0], found[1].ravel().tolist()
        return place

    def fixed_from_saved(self, place: archive.MapAnchor) -> np.ndarray:
        """Where the map puts a saved memory."""
        found = self._map_from_fixed()
        if not (place.map_from_fixed and found and found[0] == place.map_frame):
            why = (
                f"was made in the map {place.map_frame!r}, and this robot's camera is not in it yet"
                if place.map_from_fixed
                else "was made without a map, and odometry starts anew at each boot"
            )
            raise StorageError(
                f"The saved memory cannot be placed: it {why}.",
                "Start localization and the camera, or give the pose of the saved fixed frame in "
                "the present one (--pose).",
            )
        return invert(found[1]) @ np.reshape(place.map_from_fixed, (4, 4))

    def _map_from_fixed(self) -> tuple[str, np.ndarray] | None:
        poses = self._poses
        self.follow()
        if (link := poses.buffer.newest_link(poses.odom)) and self._settled is not None:
            return link.parent, self._settled @ invert(poses.fixed_from_odom)
        return (poses.fixed, np.eye(4)) if poses.fixed.endswith(("map", "world")) else None
