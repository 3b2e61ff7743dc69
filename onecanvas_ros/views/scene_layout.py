"""Finds the direction of walls, and free-standing objects."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from onecanvas_ros.views.occupancy import FACING, Cloud
from onecanvas_ros.views.region import Region

HEADROOM_M = 2.2  # higher up are ceilings and lamps
_CELL_M = 0.05
_TOUCHING_M = 0.3  # nearer than this to a wall, an object is part of it
_TOGETHER_M = 1.3  # a stack may have gaps, so objects this close are grouped
_WIDEST_M, _LEAST_M2 = 3.0, 0.05


def level_near(cloud: Cloud, z_m: float, within_m: float) -> float:
    """The height of the upward surfaces about `z_m`, or that itself if few were seen."""
    heights_m = cloud.points_m[cloud.normals[:, 2] > FACING, 2]
    heights_m = heights_m[np.abs(heights_m - z_m) < within_m]
    return float(np.median(heights_m)) if len(heights_m) >= 30 else z_m


def wall_yaw(cloud: Cloud) -> float:
    """The heading, within 45 degrees, along which most upright surfaces run."""
    upright = np.flatnonzero(np.hypot(cloud.normals[:, 0], cloud.normals[:, 1]) > 0.9)
    if not len(upright):
        return 0.0
    upright = upright[:: 1 + len(upright) // 8000]
    normals, points_m = (each[upright, :2] @ (1, 1j) for each in (cloud.normals, cloud.points_m))

    def sharpness(yaw_rad: float) -> float:
        turned = points_m * np.exp(-1j * yaw_rad)
        counts = (
            np.bincount(((at - at.min()) * 100).astype(int)) for at in (turned.real, turned.imag)
        )
        return sum(float(each @ np.convolve(each, (1, 2, 1))[1:-1]) for each in counts)

    rough_rad = np.angle((normals**4).sum()) / 4
    return float(max(rough_rad + np.radians(np.arange(-4, 4.1, 0.5)), key=sharpness))


def free_standing(cloud: Cloud, frame: Region, floor_m: float) -> list[Region]:
    """A region around each group of objects that touch no wall, in a robot-centred frame.

    The nearest come first, and what is behind counts as twice as far.
    """
    above_m = cloud.points_m[:, 2] - floor_m
    body = cloud.where((above_m > 0.1) & (above_m < HEADROOM_M))
    if not len(body):
        return []
    cells = ((body.points_m[:, :2] - body.points_m[:, :2].min(axis=0)) / _CELL_M).astype(int)
    at = cells[:, 0], cells[:, 1]
    counts = np.zeros(cells.max(axis=0) + 1, int)
    np.add.at(counts, at, 1)

    def groups(filled: np.ndarray, gap_m: float) -> np.ndarray:
        near = ndimage.distance_transform_edt(~filled) * _CELL_M <= gap_m / 2
        return np.asarray(ndimage.label(near)[0] * filled)

    objects = groups(counts > 1, _TOUCHING_M)
    areas_m2 = np.bincount(objects[at], body.area_m2)
    # What reaches up to the ceiling is a piece of wall.
    areas_m2[objects[at][body.points_m[:, 2] - floor_m > HEADROOM_M - 0.1]] = 0
    small = [
        label
        for label, spans in enumerate(ndimage.find_objects(objects), 1)
        if spans
        and areas_m2[label] >= _LEAST_M2
        and max(each.stop - each.start for each in spans) * _CELL_M <= _WIDEST_M
    ]
    labels, found = groups(np.isin(objects, small), _TOGETHER_M)[at], []
    for label in np.unique(labels[labels > 0]):
        own = body.where(labels == label)
        x_m, y_m = own.points_m[:, :2].mean(axis=0).tolist()
        turned = replace(frame, yaw_rad=frame.yaw_rad + wall_yaw(own))
        points_m = own.moved(frame, turned).points_m
        low_m, high_m = points_m.min(axis=0) - 0.12, points_m.max(axis=0) + 0.12
        low_m[2] = floor_m - 0.1
        if (high_m - low_m).max() <= _WIDEST_M + 0.5:
            rank = math.hypot(x_m, y_m) * (1 if x_m > 0 else 2)
            found.append((rank, Region.between(turned, low_m, high_m)))
    return [region for _, region in sorted(found, key=lambda each: each[0])]


def surroundings(cloud: Cloud, frame: Region, floor_m: float | None) -> Region:
    """Nearly all of a cloud, square to its walls and without its ceiling."""
    turned = replace(frame, yaw_rad=frame.yaw_rad + wall_yaw(cloud))
    low_m, high_m = np.percentile(cloud.moved(frame, turned).points_m, (0.5, 99.5), axis=0)
    low_m, high_m = low_m - 0.15, high_m + 0.15
    if floor_m is not None:
        low_m[2], high_m[2] = floor_m - 0.05, min(high_m[2], floor_m + HEADROOM_M)
    return Region.between(turned, low_m, high_m)
