"""Separates each keyframe's floor from its obstacles."""

import weakref
from dataclasses import dataclass

import numpy as np

from onecanvas_ros.core.geometry import sample_cells
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.memory.visibility import links, surface_of

VOXEL_M = 0.05
REACH_M = 7.0  # beyond this range, depth is too coarse for navigation


@dataclass(frozen=True)
class Ground:
    """A keyframe's surfaces, relative to its camera along the fixed frame's axes.

    Attributes:
        points_m: (N, 3), one for each voxel; without those that have since gone.
        heights_m: (H, W) of the pixels that lie level, and NaN for the others.
    """

    points_m: np.ndarray
    heights_m: np.ndarray


_cache: weakref.WeakKeyDictionary[Keyframe, Ground] = weakref.WeakKeyDictionary()


def floor_margin_m(range_m: np.ndarray) -> np.ndarray:
    """Tolerance on the floor's height: one degree of camera tilt, plus a rug."""
    return 0.03 + 0.017 * range_m


def ground_of(keyframe: Keyframe) -> Ground:
    if keyframe not in _cache:
        surface = surface_of(keyframe.photo)
        depth_m = surface.depth_m
        points_m = (surface.points_m() @ keyframe.fixed_from_camera[:3, :3].T).astype(np.float32)
        steps_m = points_m[4:] - points_m[:-4]
        level = np.zeros(depth_m.shape, bool)
        level[2:-2] = np.abs(steps_m[..., 2]) < 0.4 * np.hypot(steps_m[..., 0], steps_m[..., 1])
        level &= (points_m[..., 2] < 0) & (depth_m < REACH_M)

        below, beside = links(depth_m)
        joined = np.zeros(depth_m.shape, bool)  # isolated pixels are sensor noise
        for pixels, link in ((joined, below), (joined.T, beside.T)):
            pixels[1:] |= link
            pixels[:-1] |= link
        cells = keyframe.points_camera_m[..., 2]
        carved = np.isnan(cells) & np.isfinite(sample_cells(depth_m, cells.shape))
        solid_m = points_m[joined & (depth_m < REACH_M) & ~_spread(carved, depth_m.shape)]
        voxels = np.rint(solid_m / VOXEL_M).astype(np.int64).T
        first = np.unique(np.ravel_multi_index(voxels, [4096] * 3, "wrap"), return_index=True)[1]
        _cache[keyframe] = Ground(
            solid_m[first],
            np.where(level, points_m[..., 2], np.nan).astype(np.float16),
        )
    return _cache[keyframe]


def _spread(cells: np.ndarray, image_hw: tuple[int, ...]) -> np.ndarray:
    """Each cell's value at all its pixels."""
    rows, columns = (
        np.arange(pixels) * count // pixels
        for pixels, count in zip(image_hw, cells.shape, strict=True)
    )
    return cells[np.ix_(rows, columns)]
