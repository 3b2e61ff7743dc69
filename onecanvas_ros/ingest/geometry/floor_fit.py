"""What a single view says without any motion: which way is up, and how far down the floor is."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from onecanvas_ros.memory.floor import lowest_layer
from onecanvas_ros.memory.surfaces import Surface, bends

_LEAST_CELLS = 60
_CONE_RAD = 0.7, 0.35, 0.2  # ever narrower, about the normal of the level surfaces


class FloorFit(NamedTuple):
    """The lowest level surface of a view, which may be a table. Vectors are in its optical frame.

    Attributes:
        is_lowest: nothing is seen beneath it.
        walls: (N, 3) normals of the surfaces that stand on it, or nearly so.
    """

    up: np.ndarray
    below_camera_m: float
    area_m2: float
    is_lowest: bool
    walls: np.ndarray

    def tilt(self, up: np.ndarray) -> np.ndarray:
        """The rotation vector that turns the floor's up into another."""
        axis = np.cross(self.up, up)
        sine = float(np.linalg.norm(axis))
        return np.asarray(axis * math.atan2(sine, self.up @ up) / max(sine, 1e-9))

    def walls_agree(self, up: np.ndarray) -> bool | None:
        """Whether walls stand square on this surface, unlike on a ramp; None if none tells."""
        lean = up - self.up
        telling = self.walls[np.abs(self.walls @ lean) > 0.5 * np.linalg.norm(lean)]
        if len(telling) < _LEAST_CELLS:
            return None
        telling = telling * np.sign(telling @ lean)[:, None]
        return bool(abs(np.median(telling @ self.up)) < 0.4 * abs(np.median(telling @ up)))


def fit_floor(surface: Surface, up: np.ndarray) -> FloorFit | None:
    """`up` is a guess, good to about 40 degrees."""
    is_flat = np.isfinite(surface.normals[..., 0])
    points_m, normals = surface.points_m[is_flat].astype(float), surface.normals[is_flat]
    for cone_rad in _CONE_RAD:
        is_level = normals @ up > math.cos(cone_rad)
        if is_level.sum() < _LEAST_CELLS:
            return None
        up = np.median(normals[is_level], axis=0)
        up = up / np.linalg.norm(up)
    level_m = points_m[normals @ up > math.cos(0.3)]
    thickness_m = 0.04 * abs(float(np.median(level_m @ up)))
    z_m = lowest_layer(level_m @ up, thickness_m, _LEAST_CELLS)
    if z_m is None:
        return None
    for _ in range(2):
        floor_m = level_m[np.abs(level_m @ up - z_m) < 1.5 * thickness_m]
        if len(floor_m) < _LEAST_CELLS or z_m >= 0:
            return None
        axes = np.linalg.eigh(np.cov(floor_m.T))[1]
        up = axes[:, 0] * np.sign(axes[:, 0] @ up)
        z_m = float(floor_m.mean(axis=0) @ up)
    area_m2 = cv2.contourArea(cv2.convexHull((floor_m @ axes[:, 1:]).astype(np.float32)))
    heights_m = surface.points_m[np.isfinite(surface.cells_m)] @ up
    is_lowest = bool((heights_m < 1.15 * z_m).mean() < 0.01)
    walls = normals[np.abs(normals @ up) < 0.6]
    return FloorFit(up, -z_m, area_m2, is_lowest, walls)


def shows_ranges(surface: Surface) -> bool:
    """Whether its surfaces bulge, and would be flat if its depth was the distance along rays."""
    bulge = (8 / surface.pinhole.fx) ** 2 / 2

    def flat_share(each: Surface) -> float:
        bend = np.maximum(*map(np.abs, bends(each.cells_m, 8)))
        return float((bend < bulge / 3).mean())

    return flat_share(surface.from_ranges) > max(0.2, 4 * flat_share(surface))
