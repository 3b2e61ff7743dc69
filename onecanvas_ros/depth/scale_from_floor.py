"""The scale of estimated depth, from the floor in it and the camera's height over the base."""

import math

import numpy as np

from onecanvas_ros.core.geometry import lift_cells, sample_cells
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.scale_cue import Evidence
from onecanvas_ros.memory.floor import GRID_HW, level_cells, lowest_layer

_MIN_SLOPE = 0.15  # of a ray; on flatter rays, pitch error dominates the height estimate
_PITCH_RAD, _HEIGHT_M = 0.01, 0.01  # uncertainty of the camera's pitch and height in TF
_THICKNESS = 0.1  # half-thickness of a plane, relative to its distance below the camera
_MIN_SHARE, _MAX_BENEATH = 0.03, 0.01  # of the image
_LOCAL_ERROR = 0.04  # local scale error, relative to the whole image


def floor_evidence(frame: Frame) -> Evidence | None:
    """None unless a level surface is visible with nothing beneath it, which rules out tables."""
    if not (frame.base and frame.base.on_floor):
        return None
    up, height_m = frame.fixed_from_camera[2, :3], frame.base.below_camera_m
    cells_m = sample_cells(frame.depth_m, GRID_HW)
    points_m, is_level = level_cells(lift_cells(cells_m, frame.intrinsics, frame.rgb.shape[:2]), up)
    drop_m = -points_m @ up
    slope = drop_m / np.linalg.norm(points_m, axis=-1)
    on_level = is_level & (slope > _MIN_SLOPE)
    # In logarithms, since the scale is unknown.
    floor = lowest_layer(-np.log(drop_m[on_level]), _THICKNESS, _MIN_SHARE * drop_m.size)
    if floor is None or (drop_m > math.exp(2 * _THICKNESS - floor)).mean() > _MAX_BENEATH:
        return None
    sigma = math.hypot(_LOCAL_ERROR, _PITCH_RAD / np.median(slope[on_level]), _HEIGHT_M / height_m)
    return Evidence(math.log(height_m) + floor, sigma)
