"""Finds the floor that the robot stands on, for locating, views and the scale of depth."""

import math
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.geometry import cell_normals, lift_cells, sample_cells
from onecanvas_ros.core.records import Keyframe, KeyframeImages

GRID_HW = 48, 64
_LEVEL = math.cos(0.3)  # of a surface's normal; estimated floors are a little warped
_RANGE_M = 4.5  # farther away, a degree of tilt is more than a layer's thickness
_THICKNESS_M, _TILE_M = 0.04, 0.1
_LEAST_M2 = 0.15
_AT_BASE_M = 0.08  # calibration and a rug, between a base on the floor and the floor as seen
_STOREY_M = 2.0  # views from a base this much higher or lower are of another floor
_MOST_KEYFRAMES = 64


class Floor(NamedTuple):
    """Its height in the fixed frame, and whether depth shows it or only the base frame does."""

    height_m: float
    is_seen: bool


def level_cells(points_m: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid of optical-frame points without its rim, and which of them lie on level surfaces."""
    return points_m[2:-2, 2:-2], np.abs(cell_normals(points_m) @ up) > _LEVEL


def lowest_layer(heights: np.ndarray, thickness: float, least: float) -> float | None:
    """The lowest height with `least` samples within `thickness` to either side."""
    heights = np.sort(heights)
    within = np.searchsorted(heights, heights + 2 * thickness) - np.arange(len(heights))
    if not (within >= least).any():
        return None
    height = heights[(within >= least).argmax()] + thickness
    for _ in range(3):
        height = np.median(heights[np.abs(heights - height) < 1.5 * thickness])
    return float(height)


def find_floor(keyframes: Sequence[Keyframe]) -> Floor | None:
    """The floor under the newest keyframe. Nothing above the robot's base is taken for it.

    It is the level surface at the base, or else the lowest one below it: a base frame may be at
    an axle or in a walking robot's body.
    """
    keyframes = [each for each in keyframes if math.isfinite(each.fixed_from_camera[0, 0])]
    if not keyframes:
        return None
    base, camera_z_m = keyframes[-1].base, keyframes[-1].fixed_from_camera[2, 3]
    if base:
        base_z_m = _base_z_m(keyframes[-1])
        keyframes = [
            each
            for each in keyframes
            if not each.base or abs(_base_z_m(each) - base_z_m) < _STOREY_M
        ]
    keyframes = [each for each in keyframes if not each.estimated] or keyframes
    keyframes = keyframes[:: -math.ceil(len(keyframes) / _MOST_KEYFRAMES)]
    points_m, level_m = map(np.concatenate, zip(*map(_surfaces, keyframes), strict=True))
    # One sample for each tile of a surface, so that area counts, and not nearness to the camera.
    tiles = np.rint(level_m / (_TILE_M, _TILE_M, 2 * _THICKNESS_M)).astype(np.int64)
    first = np.unique(np.ravel_multi_index(tiles.T, [4096] * 3, "wrap"), return_index=True)[1]
    tiles_m = level_m[first]

    def surface_m(low_m: float, high_m: float) -> float | None:
        heights_m = tiles_m[(tiles_m[:, 2] > low_m) & (tiles_m[:, 2] < high_m), 2]
        # Reflections in a glossy floor make a few false tiles beneath it.
        least = max(_LEAST_M2 / _TILE_M**2, 0.04 * len(heights_m))
        z_m = lowest_layer(heights_m, _THICKNESS_M, least)
        if z_m is None or (low_m == -math.inf and (points_m[:, 2] < z_m - 0.15).mean() > 0.03):
            return None  # a table has its legs, and the walls, beneath it
        return float(np.median(level_m[np.abs(level_m[:, 2] - z_m) < 1.5 * _THICKNESS_M, 2]))

    if base:
        for low_m in (base_z_m - _AT_BASE_M, -math.inf)[not base.on_floor :]:
            if (z_m := surface_m(low_m, base_z_m + _AT_BASE_M)) is not None:
                return Floor(z_m, True)
        return Floor(base_z_m, False) if base.on_floor else None
    if (z_m := surface_m(-math.inf, camera_z_m)) is None:
        return None
    # A fixed frame starts on or above the floor. Anything higher may be a table, unless the camera
    # has been over it.
    floor_m = tiles_m[np.abs(tiles_m[:, 2] - z_m) < 2 * _THICKNESS_M, :2]
    cameras_m = [each.fixed_from_camera[:2, 3] for each in keyframes]
    been_over = any((np.abs(floor_m - each).max(axis=1) < _TILE_M).any() for each in cameras_m)
    return Floor(z_m, True) if z_m < 0.2 or been_over else None


def _base_z_m(keyframe: Keyframe) -> float:
    assert keyframe.base
    return float(keyframe.fixed_from_camera[2, 3] - keyframe.base.below_camera_m)


_cache: weakref.WeakKeyDictionary[KeyframeImages, tuple[np.ndarray, np.ndarray]] = (
    weakref.WeakKeyDictionary()
)


def _surfaces(keyframe: Keyframe) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) near points in the fixed frame: a sample of all, and the level ones below the lens."""
    photo, pose = keyframe.photo, keyframe.fixed_from_camera
    if photo not in _cache:
        cells_m = sample_cells(photo.depth_mm / np.float32(1000), GRID_HW)
        points_m = lift_cells(cells_m, photo.intrinsics, photo.source_hw).astype(np.float32)
        # Across the edge of a table, a wall's cells may get a level normal too.
        heights_m = points_m @ pose[2, :3]
        steps_m = np.fmax(
            *(np.abs(each - heights_m[2:-2]) for each in (heights_m[4:], heights_m[:-4]))
        )
        points_m, is_level = level_cells(points_m, pose[2, :3])
        near, is_below = points_m[..., 2] < _RANGE_M, heights_m[2:-2, 2:-2] < 0
        is_level &= steps_m[:, 2:-2] < 0.02 + 0.01 * points_m[..., 2]
        _cache[photo] = points_m[near][::4], points_m[near & is_level & is_below]
    every_m, level_m = (each @ pose[:3, :3].T + pose[:3, 3] for each in _cache[photo])
    return every_m, level_m
