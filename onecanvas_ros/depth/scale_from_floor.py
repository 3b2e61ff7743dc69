"""The scale of estimated depth, from the floor in it and the camera's known height."""

import math
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.geometry import cell_normals, lift_cells, sample_cells
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.scale_cue import Evidence

_GRID_HW = 48, 64
_LEVEL = math.cos(0.3)  # of a surface's normal; estimated floors are a little warped
_MIN_SLOPE = 0.15  # of a ray; along flatter ones, a small error of pitch is a large one of height
_PITCH_RAD = 0.01  # how well TF knows the camera's pitch
_THICKNESS = 0.1  # to each side of a plane, as a share of its drop
_MIN_SHARE, _MAX_BENEATH = 0.03, 0.01  # of the image
_LOCAL_ERROR = 0.04  # by which one part of an estimate is off against the whole
_MIN_HEIGHT_M = 0.05


class Height(NamedTuple):
    """Of a camera over the floor, with its standard deviation."""

    height_m: float
    sigma_m: float = 0.01


def floor_evidence(frame: Frame, camera: Height) -> Evidence | None:
    """None unless a level surface is in view with nothing beneath it, as there is under a table."""
    cells_m = sample_cells(frame.depth_m, _GRID_HW)
    points_m = lift_cells(cells_m, frame.intrinsics, frame.rgb.shape[:2])
    up = frame.fixed_from_camera[2, :3]
    is_level = np.abs(cell_normals(points_m) @ up) > _LEVEL
    points_m = points_m[2:-2, 2:-2]
    drop_m = -points_m @ up
    slope = drop_m / np.linalg.norm(points_m, axis=-1)
    on_level = is_level & (slope > _MIN_SLOPE)

    drops = np.sort(np.log(drop_m[on_level]))
    within = np.arange(1, len(drops) + 1) - np.searchsorted(drops, drops - 2 * _THICKNESS)
    planes = drops[within >= _MIN_SHARE * drop_m.size]
    if not len(planes) or camera.height_m < _MIN_HEIGHT_M:
        return None
    floor = planes[-1] - _THICKNESS
    for _ in range(3):
        floor = np.median(drops[np.abs(drops - floor) < 1.5 * _THICKNESS])
    if (drop_m > math.exp(floor + 2 * _THICKNESS)).mean() > _MAX_BENEATH:
        return None
    sigma = math.hypot(
        _LOCAL_ERROR, _PITCH_RAD / np.median(slope[on_level]), camera.sigma_m / camera.height_m
    )
    return Evidence(math.log(camera.height_m) - float(floor), sigma)
