"""Cached low-resolution depth of keyframes, and visibility tests against it."""

import weakref
from dataclasses import dataclass

import cv2
import numpy as np

from onecanvas_ros.core.geometry import Pinhole, invert, lift_cells, sample_cells, transform
from onecanvas_ros.core.records import Keyframe, KeyframeImages

_SIDE_PX = 160
_WINDOW_RAD = 0.02  # tolerance for pose error, on each side of a point's ray
_ESTIMATE_ERROR = 0.3  # as a share of the range


@dataclass(frozen=True)
class Surface:
    """Attributes:
    depth_m: (H, W), NaN where unknown.
    nearest_m: (H, W), the minimum depth near each pixel; NaN where that is mostly unknown.
    """

    depth_m: np.ndarray
    nearest_m: np.ndarray
    camera: Pinhole

    def points_m(self) -> np.ndarray:
        """(H, W, 3) in the optical frame."""
        return lift_cells(self.depth_m, self.camera, self.depth_m.shape)


_cache: weakref.WeakKeyDictionary[KeyframeImages, Surface] = weakref.WeakKeyDictionary()


def surface_of(photo: KeyframeImages) -> Surface:
    if photo not in _cache:
        shrink = min(1.0, _SIDE_PX / max(photo.depth_mm.shape))
        height, width = (max(round(each * shrink), 1) for each in photo.depth_mm.shape)
        depth_m = sample_cells(photo.depth_mm / np.float32(1000), (height, width))
        camera = photo.intrinsics.scaled(width / photo.source_hw[1], height / photo.source_hw[0])
        side, known = 2 * int(min(_WINDOW_RAD * camera.fx, 16)) + 1, np.isfinite(depth_m)
        nearest_m = cv2.erode(np.nan_to_num(depth_m, nan=1e6), np.ones((side, side), "u1"))
        nearest_m[cv2.blur(known.astype(np.float32), (side, side)) < 0.5] = np.nan
        _cache[photo] = Surface(depth_m, nearest_m, camera)
    return _cache[photo]


def links(depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pixel is on one surface with the next below, and with the next to its right."""
    step_m = 0.03 + 0.03 * depth_m
    down_m = np.diff(depth_m, axis=0)
    below = np.abs(down_m) < step_m[1:]
    # A table top is seen at a glancing angle, so its steps are long, but they are even.
    even = np.abs(np.diff(down_m, axis=0)) < np.minimum(-0.6 * down_m[1:], step_m[2:])
    even &= -down_m[1:] < 4 * step_m[2:]
    below[1:] |= even
    below[:-1] |= even
    return below, np.abs(np.diff(depth_m, axis=1)) < step_m[:, 1:]


def depth_error_m(range_m: np.ndarray, estimated: bool) -> np.ndarray:
    """The expected depth error: quadratic in range for a sensor, linear for an estimate."""
    return _ESTIMATE_ERROR * range_m if estimated else 0.003 * range_m**2


@dataclass(frozen=True)
class Look:
    """The visibility of (..., 3) points in one keyframe. Each array has shape (...).

    Attributes:
        across, down: their place, as shares of the image; NaN behind the camera.
        shown: the frame has a surface there.
        empty: the frame sees free space there.
    """

    across: np.ndarray
    down: np.ndarray
    shown: np.ndarray
    empty: np.ndarray

    def box(self, at: int) -> list[float]:
        """The image bounding box of the visible points of object `at`."""
        places = np.array([self.across[at], self.down[at]])[:, self.shown[at]]
        return [*places.min(axis=1), *places.max(axis=1)]


def look_at(keyframe: Keyframe, points_m: np.ndarray, errors_m: np.ndarray) -> Look:
    surface = surface_of(keyframe.photo)
    local_m = transform(invert(keyframe.fixed_from_camera), points_m)
    inside, pixels = surface.camera.in_view(local_m.reshape(-1, 3), surface.depth_m.shape)
    seen_m, nearest_m = np.full((2, *points_m.shape[:-1]), np.nan)
    seen_m.flat[inside], nearest_m.flat[inside] = surface.depth_m[pixels], surface.nearest_m[pixels]
    expected_m = local_m[..., 2]
    margin_m = 0.06 + errors_m + depth_error_m(expected_m, keyframe.estimated)
    empty = nearest_m > expected_m + margin_m
    u, v = surface.camera.project(local_m)
    height, width = surface.depth_m.shape
    return Look(u / width, v / height, ~empty & (seen_m > expected_m - margin_m - 0.1), empty)
