"""Makes a depth image of scattered returns, as a lidar gives. It never bridges an object's edge."""

import cv2
import numpy as np

from onecanvas_ros.ingest.camera.calibration import Lens

_SIDE_PX = 320  # as fine as depth is remembered
_WIDEST_GAP_RAD = 0.09
_NOISE_M = 0.03
_STEEPEST = 2.0  # the tangent of the most slanted view of a surface that is not level


def is_sparse(depth_m: np.ndarray) -> bool:
    """Whether most known pixels stand alone or in thin lines, unlike those around a hole."""
    known = np.isfinite(depth_m[: len(depth_m) // 2 * 2, : depth_m.shape[1] // 2 * 2])
    corners = known[::2, ::2], known[1::2, ::2], known[::2, 1::2], known[1::2, 1::2]
    in_blocks = 4 * np.count_nonzero(np.logical_and.reduce(corners))
    return bool(in_blocks < 0.2 * np.count_nonzero(known))


def points_of(depth_m: np.ndarray, lens: Lens) -> np.ndarray:
    """(N, 3) in the optical frame, from an undistorted image with this lens's field of view."""
    rows, columns = np.nonzero(np.isfinite(depth_m))
    return lens.resized(*depth_m.shape[::-1]).pinhole.lift(columns, rows, depth_m[rows, columns])


def depth_from_points(points_m: np.ndarray, lens: Lens, up: np.ndarray) -> np.ndarray:
    """Depth over the lens's field of view. The points and `up` are in its optical frame."""
    shrink = min(1.0, _SIDE_PX / max(lens.width, lens.height))
    lens = lens.resized(*(max(round(side * shrink), 1) for side in (lens.width, lens.height)))
    depth_m = _nearest(points_m, lens)
    _drop_hidden(depth_m)
    camera = lens.pinhole
    rows, columns = np.arange(lens.height)[:, None], np.arange(lens.width)
    rises = (camera.lift(columns, rows, np.ones(depth_m.shape)) @ up).astype(np.float32)
    # Narrow gaps go first, so that each pixel comes from the returns nearest to it.
    for share in (0.125, 0.25, 0.5, 1):
        _bridge(depth_m, rises, camera.fx, share * _WIDEST_GAP_RAD)
        _bridge(depth_m.T, rises.T, camera.fy, share * _WIDEST_GAP_RAD)
    return depth_m


def _nearest(points_m: np.ndarray, lens: Lens) -> np.ndarray:
    x_m, y_m, z_m = points_m[points_m[:, 2] > 0].T
    camera = lens.pinhole
    with np.errstate(all="ignore"):
        u, v = camera.fx * x_m / z_m + camera.cx + 0.5, camera.fy * y_m / z_m + camera.cy + 0.5
    seen = (u >= 0) & (u < lens.width) & (v >= 0) & (v < lens.height)
    nearest = np.full((lens.height, lens.width), np.inf, np.float32)
    pixels = v[seen].astype(int) * lens.width + u[seen].astype(int)
    np.minimum.at(nearest.ravel(), pixels, z_m[seen].astype(np.float32))
    return np.where(nearest < np.inf, nearest, np.float32(np.nan))


def _drop_hidden(depth_m: np.ndarray) -> None:
    """A sensor beside the lens sees past things. Those returns fall among the things' own."""
    spread_m = cv2.erode(np.nan_to_num(depth_m, nan=np.inf), np.ones((1, 3), np.uint8))
    gaps = np.diff(np.flatnonzero(spread_m.T < 1e9))
    if not (gaps > 1).any():
        return
    reach = min(round(np.median(gaps[gaps > 1])) + 1, 32) if (gaps > 1).mean() > 0.2 else 1
    column = np.ones((reach + 1, 1), np.uint8)
    above_m, below_m = (cv2.erode(spread_m, column, anchor=(0, row)) for row in (reach, 0))
    depth_m[np.maximum(above_m, below_m) < 0.8 * depth_m - 0.1] = np.nan


def _bridge(depth_m: np.ndarray, rises: np.ndarray, focal_px: float, widest_rad: float) -> None:
    """Fill the gaps in each row whose two ends lie on one surface. `rises` is height per depth."""
    rows, columns = np.nonzero(np.isfinite(depth_m))
    known_m, widths = depth_m[rows, columns], np.diff(columns)
    at = np.flatnonzero((np.diff(rows) == 0) & (widths > 1) & (widths <= widest_rad * focal_px))
    rows, widths, first_m, last_m = rows[at], widths[at], known_m[at], known_m[at + 1]
    first_rise, last_rise = rises[rows, columns[at]], rises[rows, columns[at + 1]]
    step_m, near_m = np.abs(last_m - first_m), np.minimum(first_m, last_m)
    is_level = (np.abs(first_rise) > 0.05) & (
        np.abs(first_m * first_rise - last_m * last_rise) < 0.015 + 0.03 * step_m
    )
    joined = is_level | (step_m < _NOISE_M + _STEEPEST * near_m * widths / focal_px)
    gaps = np.repeat(np.flatnonzero(joined), widths[joined] - 1)
    offsets = np.arange(len(gaps)) - np.searchsorted(gaps, gaps) + 1
    share = offsets / widths[gaps]
    # On a plane, it is the inverse of depth that changes evenly across an image.
    between_m = 1 / ((1 - share) / first_m[gaps] + share / last_m[gaps])
    depth_m[rows[gaps], columns[at[gaps]] + offsets] = between_m
