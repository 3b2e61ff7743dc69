"""Works out how a correction from the map applies to keyframes that odometry placed.

A jump of map to odom says that the robot is not where it thought. If odometry drifted, the error
grew along the way, and older keyframes are off against the robot by more than recent ones. If the
robot was merely localized anew, they are all still right against it. Only the frames can tell.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.geometry import body_heading, separation, transform
from onecanvas_ros.core.records import Keyframe, KeyframeImages
from onecanvas_ros.memory.keyframes import surface_m

_METRES_PER_RAD = 0.3, 0.05, 1.5  # of driving that drifts as much as turning; the usual first
_WORTH_REFINING_M = 0.25
_WORST_DRIFT = 0.15  # as a share of the way; a larger correction is no drift
_SCALES = 1.0, 0.94, 0.96, 0.98, 1.02, 1.04, 1.06  # of true distance to odometry's
_MISFIT_M = 0.3  # two surfaces farther apart than this are simply different
_MIN_SHARED = 200  # points, for the frames to have a say


@dataclasses.dataclass(frozen=True)
class _Reading:
    """One account of how odometry drifted, starting at the keyframe `anchor`."""

    anchor: int
    scale: float = 1.0
    metres_per_rad: float = _METRES_PER_RAD[0]


class _Overlap(NamedTuple):
    """Points that the keyframe `source` shows, and the photo of `target` to test them against."""

    source: int
    target: int
    points_m: np.ndarray
    photo: KeyframeImages


def corrected_poses(
    keyframes: Sequence[Keyframe], correction: np.ndarray, since_ns: int
) -> list[np.ndarray]:
    """Each keyframe's new pose.

    Args:
        correction: what keeps a pose at its old place in the map. The robot's own pose gets none.
        since_ns: when the map last corrected the odometry.
    """
    rigid = [
        correction @ each.fixed_from_camera if each.in_map else each.fixed_from_camera
        for each in keyframes
    ]
    live = [index for index, each in enumerate(keyframes) if not each.restored]
    if not live:
        return rigid
    recent = [index for index in live if keyframes[index].stamp_ns <= since_ns] or live[:1]
    poses = [each.fixed_from_camera for each in keyframes]
    steps = np.array([(0, 0), *(separation(*pair) for pair in pairwise(poses[::-1]))])
    ahead = steps.cumsum(axis=0)[::-1]  # metres and radians from each keyframe to the newest
    usual = np.array([1, _METRES_PER_RAD[0]])
    error_m = usual @ separation(correction @ poses[-1], poses[-1])
    # A loop closure reaches back past the smaller corrections on the way.
    readings = [
        _Reading(anchor)
        for anchor in dict.fromkeys([recent[-1], live[len(live) // 2], live[0]])
        if error_m < _WORST_DRIFT * (usual @ ahead[anchor])
    ]
    if not readings:
        return rigid
    spread = partial(_spread, np.array(poses), correction, ahead)
    best_of = partial(_best, _overlaps(keyframes))
    best = best_of([*map(spread, readings), np.array(rigid)])
    if best == len(readings):
        return rigid
    reading = readings[best]
    if error_m > _WORTH_REFINING_M:
        # The correction does not say how the drift came about, and an error of scale even cancels
        # over a loop. The frames show both.
        readings = [dataclasses.replace(reading, scale=each) for each in _SCALES]
        reading = readings[best_of(list(map(spread, readings)))]
        readings = [dataclasses.replace(reading, metres_per_rad=each) for each in _METRES_PER_RAD]
        reading = readings[best_of(list(map(spread, readings)))]
    return list(spread(reading))


def _best(overlaps: list[_Overlap], candidates: list[np.ndarray]) -> int:
    """The first, which takes the map at its word, unless another fits the frames clearly better."""
    misfits = _misfits(overlaps, np.array(candidates))
    best = int(np.argmin(misfits))
    return best if misfits[best] < 0.97 * misfits[0] else 0


def _spread(
    poses: np.ndarray, correction: np.ndarray, ahead: np.ndarray, reading: _Reading
) -> np.ndarray:
    """The whole correction up to the anchor, then less and less of it along the way."""
    anchor = reading.anchor
    path, way_m = poses[anchor:], ahead[anchor:] @ (1, reading.metres_per_rad)
    shares = way_m / way_m[0]
    turns, angles_rad = np.tile(np.eye(4), (len(path), 1, 1)), body_heading(correction) * shares
    turns[:, 0, 0] = turns[:, 1, 1] = np.cos(angles_rad)
    turns[:, 0, 1], turns[:, 1, 0] = -np.sin(angles_rad), np.sin(angles_rad)
    # Retrace the path backwards from the robot with the heading mended, then close the remainder.
    bent = turns @ path
    steps_m = reading.scale * (turns[:-1] @ (path[:-1] - path[1:]))[:, :3, 3]
    bent[:-1, :3, 3] = path[-1, :3, 3] + steps_m[::-1].cumsum(axis=0)[::-1]
    bent[:, :3, 3] += np.outer(shares, (correction @ path[0] - bent[0])[:3, 3])
    return np.concatenate([correction @ poses[:anchor], bent])


def _misfits(overlaps: list[_Overlap], candidates: np.ndarray) -> np.ndarray:
    """For each set of poses, the mean disagreement in depth where keyframes overlap."""
    totals, shared = np.zeros(len(candidates)), 0
    for source, target, points_m, photo in overlaps:
        between = np.linalg.solve(candidates[:, target], candidates[:, source])
        local_m = np.concatenate([transform(each, points_m) for each in between])
        inside, pixels = photo.depth_intrinsics.in_view(local_m, photo.depth_mm.shape)
        measured_m = photo.depth_mm[pixels] / 1000
        errors_m = np.full((len(candidates), len(points_m)), np.nan)
        errors_m.flat[inside] = np.where(
            measured_m > 0, abs(measured_m - local_m[inside, 2]), np.nan
        )
        # Points that some set of poses explains, and that every one can be tested on.
        usable = errors_m[:, errors_m.min(axis=0) < _MISFIT_M]
        totals += np.minimum(usable, _MISFIT_M).sum(axis=1)
        shared += usable.shape[1]
    return totals / shared if shared >= _MIN_SHARED else np.ones(len(candidates))


def _overlaps(keyframes: Sequence[Keyframe]) -> list[_Overlap]:
    """For up to 40 keyframes, mostly recent ones, the earliest two that look at the same place."""
    poses = np.array([each.fixed_from_camera for each in keyframes])
    ahead = poses[:, :3, 2]
    focus_m = poses[:, :3, 3] + 2 * ahead
    measured = np.array([not each.estimated for each in keyframes])  # estimates are too rough
    newest = len(keyframes) - 1
    sources = {*range(max(newest - 19, 0), newest + 1), *np.linspace(0, newest, 20).astype(int)}
    overlaps = []
    for source in sorted(sources):
        near = np.linalg.norm(focus_m[:source] - focus_m[source], axis=1) < 1.8
        alike = np.flatnonzero(near & measured[:source] & (ahead[:source] @ ahead[source] > 0.6))
        if measured[source] and len(alike):
            points_m = surface_m(keyframes[source], (12, 16))
            overlaps += [_Overlap(source, at, points_m, keyframes[at].photo) for at in alike[:2]]
    return overlaps
