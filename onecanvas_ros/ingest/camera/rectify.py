"""Brings colour and depth into one upright pinhole view. Depth is moved, but never blended."""

import math
from functools import lru_cache

import cv2
import numpy as np

from onecanvas_ros.core.geometry import QUARTER_TURN, Pinhole
from onecanvas_ros.core.records import Frame
from onecanvas_ros.ingest.camera.calibration import Lens


@lru_cache(maxsize=8)
def _undistortion_maps(lens: Lens) -> tuple[np.ndarray, np.ndarray]:
    matrix, size = lens.pinhole.matrix, (lens.width, lens.height)
    make = (cv2.fisheye if lens.fisheye else cv2).initUndistortRectifyMap
    return make(matrix, np.array(lens.distortion), np.eye(3), matrix, size, cv2.CV_32FC1)


def undistort_colour(rgb: np.ndarray, lens: Lens) -> np.ndarray:
    """The view of `lens.pinhole`."""
    if not lens.distortion:
        return rgb
    return cv2.remap(rgb, *_undistortion_maps(lens), cv2.INTER_LINEAR)


def undistort_depth(depth_m: np.ndarray, lens: Lens) -> np.ndarray:
    if not lens.distortion:
        return depth_m
    return cv2.remap(depth_m, *_undistortion_maps(lens), cv2.INTER_NEAREST, borderValue=math.nan)


def register(
    depth_m: np.ndarray, source: Pinhole, colour_from_depth: np.ndarray, colour: Lens
) -> np.ndarray:
    """Depth as the colour camera sees it, at no finer a resolution than it was measured."""
    detail = min(1.0, source.fx / colour.pinhole.fx)
    width, height = (max(round(side * detail), 1) for side in (colour.width, colour.height))
    rows, columns = (np.arange(side, dtype=np.float32) for side in depth_m.shape)
    # Each row of this matrix gives one of (u * z, v * z, z) from a depth pixel's own three.
    reproject = colour.pinhole.matrix @ colour_from_depth[:3]
    reproject[:, :3] = reproject[:, :3] @ np.linalg.inv(source.matrix)
    uz, vz, z = (
        (a * columns + (b * rows + c)[:, None]) * depth_m + offset
        for a, b, c, offset in reproject.astype(np.float32)
    )
    with np.errstate(all="ignore"):
        u = (uz / z + 0.5) * (width / colour.width)
        v = (vz / z + 0.5) * (height / colour.height)
    seen = (z > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
    nearest = np.full((height, width), np.inf, np.float32)
    np.minimum.at(nearest.ravel(), v[seen].astype(int) * width + u[seen].astype(int), z[seen])

    # A stretched surface leaves one-pixel cracks, which are empty or show what lies behind.
    for image in (nearest, nearest.T):
        before, middle, after = image[:-2], image[1:-1], image[2:]
        np.copyto(
            middle, np.minimum(before, after), where=middle > 1.05 * np.maximum(before, after)
        )
    return np.where(nearest < np.inf, nearest, np.float32(np.nan))


def upright_turns(fixed_from_camera: np.ndarray, previous: int) -> int:
    """Clockwise quarter turns that bring the floor to the bottom of the image."""
    down_x, down_y = -fixed_from_camera[2, :2]
    turns = math.atan2(down_x, down_y) / (math.pi / 2)
    # Keep the earlier choice for a camera that looks nearly straight down, or is rolled near 45°.
    if math.hypot(down_x, down_y) < 0.25 or abs(math.remainder(turns - previous, 4)) < 0.6:
        return previous
    return round(turns) % 4


def turned(frame: Frame, turns: int) -> Frame:
    """Turn the images clockwise. Intrinsics and pose follow, so every pixel keeps its ray."""
    for _ in range(turns):
        camera = frame.intrinsics
        frame = Frame(
            np.rot90(frame.rgb, -1),
            np.rot90(frame.depth_m, -1),
            Pinhole(camera.fy, camera.fx, frame.rgb.shape[0] - 1 - camera.cy, camera.cx),
            frame.fixed_from_camera @ QUARTER_TURN,
            frame.stamp_ns,
            frame.camera,
            frame.estimated,
        )
    return frame
