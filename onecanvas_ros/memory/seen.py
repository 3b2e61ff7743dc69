"""How much of an origin's surroundings the cameras have looked at."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from onecanvas_ros.core.errors import NoFramesError
from onecanvas_ros.core.records import Keyframe, Origin
from onecanvas_ros.memory import coverage

SECTORS = 36
_RANGES_M = np.arange(0.75, 4.1, 0.5)  # nearer than this is the robot itself
_CELL_M = 0.125
# An origin may lie this far from a camera, along the floor and in height. Or it may lie this far
# outside the outline of all that has been seen within so many metres of it.
_NEAR_M, _STOREY_M, _EDGE_M, _AROUND_M = 1.5, 2.0, 1.0, 6.0
_HALF_CELLS = 40
_WALL_BELOW_M, _WALL_ABOVE_M = 0.25, 0.7  # of the origin's height; lower things hide little


def seen_by_bearing(keyframes: Sequence[Keyframe], origin: Origin) -> np.ndarray:
    """(SECTORS,) shares, from straight ahead and turning left.

    Each is of the floor plan out to 4 m, or to a wall before that, which some camera's view
    has covered.
    """
    seen = np.zeros((2 * _HALF_CELLS + 1,) * 2, np.uint8)
    to_robot = np.exp(-1j * origin.yaw_rad)
    tall = [np.empty(0, complex)]
    for keyframe in keyframes:
        camera_m = keyframe.fixed_from_camera[:3, 3] - origin.position_m
        if not abs(camera_m[:2]).max() < 12:  # also if it has no pose
            continue
        x_m, y_m, z_m = coverage.voxels(keyframe).centres_m + camera_m[:, None]
        places = (x_m + 1j * y_m) * to_robot
        tall.append(places[(z_m > -_WALL_BELOW_M) & (z_m < _WALL_ABOVE_M)])
        view = np.append(places, complex(*camera_m[:2]) * to_robot)
        cv2.fillConvexPoly(seen, cv2.convexHull(_cells(view).astype(np.int32)), 1)

    walls = np.concatenate(tall)
    wall_m = np.full(SECTORS, np.inf)
    sectors = np.rint(np.angle(walls) * SECTORS / math.tau).astype(int)
    np.minimum.at(wall_m, sectors, np.abs(walls))
    # A near wall has fewer voxels than sectors.
    wall_m = np.minimum(wall_m, np.maximum(np.roll(wall_m, 1), np.roll(wall_m, -1)))
    probes = np.exp(1j * np.arange(SECTORS)[:, None] * math.tau / SECTORS) * _RANGES_M
    columns, rows = np.moveaxis(_cells(probes), -1, 0)
    open_ = wall_m[:, None] - 0.25 > _RANGES_M
    unseen = (open_ & (seen[rows, columns] == 0)).sum(axis=1)
    return np.asarray(1 - unseen / np.maximum(open_.sum(axis=1), 1))


def require_surrounded(keyframes: Sequence[Keyframe], origin: Origin) -> None:
    """Raise unless an origin is near where a camera has been, or amid what has been seen."""
    posed = [each for each in keyframes if np.isfinite(each.fixed_from_camera).all()]
    offsets_m = [each.fixed_from_camera[:3, 3] - origin.position_m for each in posed]
    if not posed or any(math.hypot(x, y) < _NEAR_M and abs(z) < _STOREY_M for x, y, z in offsets_m):
        return
    seen_m = [
        coverage.voxels(each).centres_m.T + at for each, at in zip(posed, offsets_m, strict=True)
    ]
    points_m = np.vstack([*seen_m, *offsets_m])
    ranges_m = np.linalg.norm(points_m, axis=1)
    if len(near_m := points_m[ranges_m < _AROUND_M]):
        outline = cv2.convexHull(near_m[:, :2].astype(np.float32))
        is_level = near_m[:, 2].min() < _EDGE_M and near_m[:, 2].max() > -_STOREY_M
        if is_level and cv2.pointPolygonTest(outline, (0, 0), True) > -_EDGE_M:
            return
    raise NoFramesError(
        f"The origin lies outside all that has been seen, {ranges_m.min():.1f} m from any of it.",
        "Check the frame and the unit of its pose, or let the robot look there first.",
    )


def _cells(places: np.ndarray) -> np.ndarray:
    return np.rint(np.stack([places.real, places.imag], -1) / _CELL_M).astype(int) + _HALF_CELLS
