"""Drops the tokens that newer depth sees through, since what they showed has gone."""

import dataclasses
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from onecanvas_ros.core.geometry import invert, separation, transform
from onecanvas_ros.core.records import Keyframe

_REACH_M = 7.0  # farther from the new camera, depth is too coarse to refute anything
_WINDOW_RAD = 0.03  # room for errors of pose, to each side of a token's ray
_SAME_THING_M = 0.5
_ESTIMATE_ERROR = 1.35  # the factor by which an estimated depth may be off
_SAME_VIEW = 0.4, 0.3  # metres and radians, within which a sensor's view replaces an estimated one

# For each of the last few frames, the (N, 3) places that it clearly found empty. A thing comes
# into view piece by piece, so its last piece may show no clear gap of its own.
Vacated = deque[np.ndarray]


def nothing_vacated() -> Vacated:
    return deque(maxlen=12)


def carve(older: Sequence[Keyframe], newest: Keyframe, vacated: Vacated) -> list[Keyframe]:
    """The older keyframes without those tokens; one that loses all of them is left out."""
    if not newest.estimated:
        older = [each for each in older if not _is_retaken(each, newest)]
    if not older:
        return []
    points_m = np.concatenate([each.points_m for each in older])
    seen_from_m = np.concatenate([each.points_camera_m[..., 2].ravel() for each in older])
    estimated = np.repeat(
        [each.estimated for each in older], [len(each.points_m) for each in older]
    )
    gone = np.zeros(len(points_m), bool)
    if estimated.any():
        gone[estimated] = _outdated_estimates(points_m[estimated], newest)
    if not newest.estimated:  # an estimate never refutes what a sensor measured
        measured_m = np.where(estimated[:, None], np.nan, points_m) if estimated.any() else points_m
        gone |= _seen_through(measured_m, seen_from_m, newest, vacated)
    if not gone.any():
        return list(older)
    kept, start = [], 0
    for keyframe in older:
        own = gone[start : start + len(keyframe.points_m)]
        start += len(own)
        if own.any():
            left_m = keyframe.points_camera_m.copy()
            left_m.reshape(-1, 3)[own] = np.nan
            if not np.isfinite(left_m).any():
                continue
            keyframe = dataclasses.replace(keyframe, points_camera_m=left_m)
        kept.append(keyframe)
    return kept


def _is_retaken(older: Keyframe, measured: Keyframe) -> bool:
    return older.estimated and bool(
        np.less(separation(older.fixed_from_camera, measured.fixed_from_camera), _SAME_VIEW).all()
    )


def _look_at(
    points_m: np.ndarray, newest: Keyframe
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The indices of the points in view, and for each three depths in metres.

    They are its own, the one seen along its ray, and the nearest seen around that ray. The last
    two are 0 where they are unknown.
    """
    depth_mm, camera = newest.photo.depth_mm, newest.photo.depth_intrinsics
    local_m = transform(invert(newest.fixed_from_camera), points_m)
    near = np.flatnonzero((local_m[:, 2] > 0.3) & (local_m[:, 2] < _REACH_M))
    inside, pixels = camera.in_view(local_m[near], depth_mm.shape)
    tokens = near[inside]

    side = 2 * int(min(_WINDOW_RAD * camera.fx, 32)) + 1
    known = depth_mm > 0
    nearest_mm = cv2.erode(np.where(known, depth_mm, np.uint16(65535)), np.ones((side, side), "u1"))
    mostly_known = cv2.blur(known.astype(np.float32), (side, side))[pixels] > 0.5
    nearest_m = mostly_known * nearest_mm[pixels] / 1000
    return tokens, local_m[tokens, 2], depth_mm[pixels] / 1000, nearest_m


def _outdated_estimates(points_m: np.ndarray, newest: Keyframe) -> np.ndarray:
    """A sensor replaces all that it is not hidden from; an estimate, what it sees far beyond."""
    tokens, expected_m, seen_m, nearest_m = _look_at(points_m, newest)
    gone = np.zeros(len(points_m), bool)
    if newest.estimated:
        gone[tokens] = nearest_m > _ESTIMATE_ERROR * expected_m + 0.1
    else:
        gone[tokens] = _ESTIMATE_ERROR * seen_m > expected_m
    return gone


def _seen_through(
    points_m: np.ndarray, seen_from_m: np.ndarray, newest: Keyframe, vacated: Vacated
) -> np.ndarray:
    tokens, expected_m, seen_m, nearest_m = _look_at(points_m, newest)
    # Depth noise grows with the square of range, in the old sighting and in the new.
    noise_m = 0.004 * (seen_from_m[tokens] ** 2 + expected_m**2)
    clearly = nearest_m > expected_m + 0.08 + noise_m
    gone = np.zeros(len(points_m), bool)
    vacated.append(np.unique(np.round(points_m[tokens[clearly]] * 4) / 4, axis=0))

    # The rest of a thing that has clearly gone needs less proof: it stood too near the floor, a
    # wall or its neighbour to be seen through with room to spare.
    faintly = tokens[seen_m > expected_m + 0.02 + 0.5 * noise_m]
    faintly_m = points_m[faintly]
    for place_m in np.concatenate(vacated):
        # Measured along the floor, since a thing stands on its feet.
        gone[faintly[((faintly_m - place_m)[:, :2] ** 2).sum(axis=1) < _SAME_THING_M**2]] = True
    gone[tokens[clearly]] = True
    return gone
