"""Tells which objects are in the same room as a place, from the remembered walls."""

from collections.abc import Sequence

import cv2
import numpy as np

from onecanvas_ros.core.records import Keyframe, LocatedObject
from onecanvas_ros.objects.ground import ground_of

_CELL_M = 0.1
_WALL_M = 1.0, 1.9  # above the floor: over most furniture, and under the tops of doorways
_MIN_RISE_M = 0.35  # vertical extent of a wall cell; excludes cabinet tops
_MIN_WALL_M = 1.6  # length; excludes plants and people
_WIDEST_DOOR_M = 1.3


class Room:
    """The open space around a position, bounded by walls and doorways but not by unseen space."""

    def __init__(
        self,
        keyframes: Sequence[Keyframe],
        at_m: Sequence[float],
        floor_m: float,
        reach_m: float = 20.0,
    ) -> None:
        self._half = round(reach_m / _CELL_M)
        self._centre_m = np.array(at_m[:2])
        walls = self._walls(keyframes, floor_m)
        clear_m = cv2.distanceTransform((~walls).astype(np.uint8), cv2.DIST_L2, 5) * _CELL_M
        rooms = cv2.connectedComponents((clear_m > _WIDEST_DOOR_M / 2).astype(np.uint8))[1]
        rooms = rooms.astype(np.uint16)
        # Each room grows back to its walls, and to the middle of its doorways.
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        for _ in range(round(1.5 * _WIDEST_DOOR_M / _CELL_M)):
            rooms = np.where((rooms == 0) & ~walls, cv2.dilate(rooms, cross), rooms)
        middle = slice(self._half - 2, self._half + 3)
        self._inside = (
            rooms
            == np.bincount(rooms[middle, middle][rooms[middle, middle] > 0], minlength=1).argmax()
        )
        self._outside = ~self._inside & (rooms > 0)

    def holds(self, found: LocatedObject) -> bool:
        """Whether an object is in this room. One on a wall counts by its visible side."""
        corners_m = np.array(found.outline_m)
        towards_m = np.subtract(found.seen_from_m[:2], found.position_m[:2])
        corners_m += 0.25 * towards_m / (np.linalg.norm(towards_m) + 1e-6)
        cells = self._cells(np.vstack([corners_m, corners_m.mean(axis=0)]))
        own = tuple(cells.clip(0, 2 * self._half).T)
        return bool(self._inside[own].sum() >= self._outside[own].sum())

    def has(self, points_m: np.ndarray) -> np.ndarray:
        """Which of (N, 3) points lie in it, walls apart."""
        return np.asarray(self._inside[tuple(self._cells(points_m).clip(0, 2 * self._half).T)])

    def _cells(self, points_m: np.ndarray) -> np.ndarray:
        return np.rint((points_m[:, :2] - self._centre_m) / _CELL_M).astype(int) + self._half

    def _walls(self, keyframes: Sequence[Keyframe], floor_m: float) -> np.ndarray:
        side = 2 * self._half + 1
        low_m, high_m = np.full(side * side, np.inf), np.full(side * side, -np.inf)
        for keyframe in keyframes:
            camera_m, seen_m = keyframe.fixed_from_camera[:3, 3], ground_of(keyframe).points_m
            heights_m = seen_m[:, 2] + (camera_m[2] - floor_m)
            tall = (heights_m > _WALL_M[0]) & (heights_m < _WALL_M[1])
            cells = self._cells(seen_m[tall] + camera_m)
            within = ((cells >= 0) & (cells < side)).all(axis=1)
            cells = cells[within] @ (side, 1)
            np.minimum.at(low_m, cells, heights_m[tall][within])
            np.maximum.at(high_m, cells, heights_m[tall][within])
        upright = (high_m - low_m > _MIN_RISE_M).reshape(side, side).astype(np.uint8)
        upright = cv2.morphologyEx(upright, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        _, parts, stats, _ = cv2.connectedComponentsWithStats(upright)
        is_long = np.hypot(stats[:, 2], stats[:, 3]) * _CELL_M > _MIN_WALL_M
        return np.asarray((parts > 0) & is_long[parts])
