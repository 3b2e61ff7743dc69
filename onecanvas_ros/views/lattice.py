"""Fits a grid of equal boxes to a stack's points, given in its own axes with its base at z = 0.

Depth alone cannot tell one box from eight of half its size. Steps in the shape give the largest
box that is possible, and seams in the colour images divide it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from onecanvas_ros.views.occupancy import FACING, Cloud
from onecanvas_ros.views.seams import Seams

SMALLEST_BOX_M, LARGEST_BOX_M = 0.1, 2.0
GIVE_SIZE = "Giving the size of one box may settle it."
_BIN_M, _PATCH_M = 0.01, 0.04
_STEPPED = 0.8  # without seams, this fraction of grid planes must be steps in the shape


class NotAStackError(Exception):
    """The reason why there is no count. The views are still valid."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """A grid of boxes. `doubt` is the number of cells that one real box may fill."""

    corner_m: np.ndarray
    box_m: np.ndarray
    doubt: int = 1

    def faces(self, cloud: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's place in boxes, the axis that it faces along, and if it lies on a plane."""
        places, axes = (
            (cloud.points_m - self.corner_m) / self.box_m,
            np.abs(cloud.normals).argmax(1),
        )
        own = np.arange(len(cloud)), axes
        off_m = np.abs(places[own] - np.rint(places[own])) * self.box_m[axes]
        on_plane = (np.abs(cloud.normals[own]) > FACING) & (off_m < _slack_m(self.box_m)[axes])
        return places, axes, on_plane

    def share_explained(self, cloud: Cloud) -> float:
        return float(self.faces(cloud)[2].sum() / max(cloud.normals.any(axis=1).sum(), 1))


def _slack_m(pitch_m: np.ndarray | float) -> np.ndarray:
    return np.asarray(np.clip(0.13 * pitch_m, 0.02, 0.045))


def _peaks(values_m: np.ndarray) -> np.ndarray:
    from scipy import signal  # imported late, since it takes 0.3 s

    if not len(values_m):
        return values_m
    start_m = values_m.min() - 8 * _BIN_M
    bins = np.rint((values_m - start_m) / _BIN_M).astype(int)
    density = ndimage.gaussian_filter1d(np.bincount(bins, minlength=bins.max() + 9) * 1.0, 1.3)
    peaks, found = signal.find_peaks(density, distance=6, prominence=0)
    return np.asarray(start_m + _BIN_M * peaks[found["prominences"] > 0.6 * density[peaks]])


def _walls_m(body: Cloud, axis: int) -> np.ndarray:
    """Where along x or y there are surfaces that face that way."""
    points_m = body.points_m[np.abs(body.normals[:, axis]) > FACING]
    walls_m = []
    for peak_m in _peaks(points_m[:, axis]):
        near_m = points_m[np.abs(points_m[:, axis] - peak_m) < 0.02]
        patches = np.floor(near_m[:, [1 - axis, 2]] / _PATCH_M) @ (1, 4096)
        if (np.unique(patches, return_counts=True)[1] >= 4).sum() >= 6:
            walls_m.append(np.median(near_m[:, axis]))
    return np.array(walls_m)


def _tops_m(body: Cloud) -> np.ndarray:
    """The heights of column tops, commonest first, also from side faces if tops are unseen."""
    cells = ((body.points_m[:, :2] - body.points_m[:, :2].min(axis=0)) / _PATCH_M).astype(int)
    tops_m = np.zeros(cells.max(axis=0) + 1, np.float32)
    np.maximum.at(tops_m, (cells[:, 0], cells[:, 1]), body.points_m[:, 2])
    tops_m = ndimage.maximum_filter(tops_m, 3)[tops_m > 0]
    near = [tops_m[np.abs(tops_m - peak_m) < 0.02] for peak_m in _peaks(tops_m)]
    return np.array([np.median(each) for each in sorted(near, key=len)[::-1] if len(each) >= 8])


def extent_m(body: Cloud) -> np.ndarray:
    """(2, 3): its corners, without stray points."""
    return np.asarray(np.percentile(body.points_m, (0.2, 99.8), axis=0))


def _planes_m(body: Cloud, axis: int, ends_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The planes along an axis, with and without those that may be mere limits of visibility."""
    if axis == 2:
        tops_m = _tops_m(body)
        return np.sort([0, *tops_m]), np.sort([0, *tops_m[: max(len(tops_m) - 1, 1)]])
    walls_m = _walls_m(body, axis)
    unseen_m = [each for each in ends_m if not (np.abs(walls_m - each) < 0.06).any()]
    planes_m = np.sort([*walls_m, *unseen_m])
    return planes_m, walls_m if len(walls_m) > 1 else planes_m


def _coarsest(planes_m: np.ndarray) -> tuple[float, float, int] | None:
    """The start, pitch and number of the longest equal steps that land on every plane."""
    span_m = planes_m[-1] - planes_m[0]
    for count in range(1, int(span_m / (0.9 * SMALLEST_BOX_M)) + 1):
        steps = np.rint((planes_m - planes_m[0]) / span_m * count)
        pitch_m, start_m = np.polyfit(steps, planes_m, 1)
        if (np.abs(start_m + steps * pitch_m - planes_m) < 0.7 * _slack_m(pitch_m)).all():
            return start_m, pitch_m, count
    return None


def _division(
    start_m: float, pitch_m: float, count: int, seams: Callable[[np.ndarray], np.ndarray]
) -> int:
    """The most parts into which seams cut every step."""
    for parts in range(int(pitch_m / (0.9 * SMALLEST_BOX_M)), 1, -1):
        lines = np.flatnonzero(np.arange(count * parts) % parts)
        seen = set((lines % parts)[seams(start_m + lines * pitch_m / parts)].tolist())
        # A seam at 1/3 also lies at 2/6 and near 2/5, so it is no evidence for six or five parts.
        if math.gcd(parts, *seen) == 1 and 2 * len(seen) >= parts - 1:
            return parts
    return 1


def infer_lattice(body: Cloud) -> Lattice:
    """Infer the box size. Needs seams between all boxes, or steps that show they are cubes."""
    ends_m = extent_m(body)
    seams = [Seams(body, axis) for axis in range(3)]
    for planes_m in product(*(_planes_m(body, axis, ends_m[:, axis]) for axis in range(3))):
        if found := _divided(planes_m, seams):
            return found
    raise NotAStackError(f"Neither steps nor seams show equal boxes. {GIVE_SIZE}")


def _divided(planes_m: Sequence[np.ndarray], all_seams: Sequence[Seams]) -> Lattice | None:
    corner_m, box_m = np.zeros(3), np.zeros(3)
    counts, doubts = np.ones(3, int), np.ones(3, int)
    proven, denied = np.zeros(3, bool), np.zeros(3, bool)
    for axis, seams in enumerate(all_seams):
        if not (steps := _coarsest(planes_m[axis])):
            return None
        start_m, pitch_m, count = steps
        parts = _division(start_m, pitch_m, count, seams.proven)
        pitch_m, count = pitch_m / parts, count * parts
        corner_m[axis], box_m[axis], counts[axis] = start_m, pitch_m, count
        doubts[axis] = _division(start_m, pitch_m, count, seams.suggested)
        lines_m = start_m + np.arange(1, count) * pitch_m
        is_step = np.abs(lines_m[:, None] - planes_m[axis]).min(axis=1) < pitch_m / 4
        proven[axis], denied[axis] = seams.proven(lines_m).any(), seams.deny(lines_m[~is_step])
    # Small enough cubes fit any furniture, but then few of their planes are steps.
    stepped = sum(map(len, planes_m)) >= _STEPPED * (counts + 1).sum()
    cubes = box_m.max() < 1.1 * box_m.min() and (stepped or (proven.any() and not denied.any()))
    if counts.max() == 1 or not (cubes or proven[counts > 1].all()):
        return None
    # A long side with no seam across it may be two boxes that meet unseen.
    unproven = np.where(proven, 1, (box_m / box_m.min() + 0.2).astype(int))
    doubts = np.maximum(doubts, unproven)
    return Lattice(corner_m, box_m / doubts, int(doubts.prod()))


def place_lattice(body: Cloud, box_m: np.ndarray) -> Lattice:
    """Boxes of a known size stand upright, all turned the same way, with small gaps or none."""
    ends_m = extent_m(body)
    planes_m = [_walls_m(body, axis) for axis in (0, 1)]
    planes_m = [each if len(each) else ends_m[:, at] for at, each in enumerate(planes_m)]

    def placed(size_m: np.ndarray) -> tuple[float, Lattice]:
        corner_m, pitch_m, misfit = np.zeros(3), size_m.copy(), 0.0
        for axis, own_m in enumerate(planes_m):
            steps = np.cumsum([0, *np.rint(np.diff(own_m) / size_m[axis])])
            if steps[-1]:
                fitted = np.polyfit(steps, own_m, 1)[0] / size_m[axis]
                pitch_m[axis] *= np.clip(fitted, 0.96, 1.08)
            corner_m[axis] = np.median(own_m - steps * pitch_m[axis])
            places = (np.append(own_m, ends_m[:, axis]) - corner_m[axis]) / pitch_m[axis]
            misfit += np.abs(places - np.rint(places)).max()
        return misfit, Lattice(corner_m, pitch_m)

    (best, lattice), (other, turned) = sorted(
        (placed(box_m), placed(box_m[[1, 0, 2]])), key=lambda each: each[0]
    )
    if other - best < 0.1 and abs(box_m[0] / box_m[1] - 1) > 0.15:
        # Both ways fit the shape, and give the same count; seams say which is true.
        def is_seamed(each: Lattice) -> bool:
            axis = int(each.box_m[:2].argmin())
            lines_m = np.arange(ends_m[0, axis], ends_m[1, axis] - 0.06, each.box_m[axis])[1:]
            return bool(Seams(body, axis).proven(lines_m).any())

        return max(lattice, turned, key=is_seamed)
    return lattice
