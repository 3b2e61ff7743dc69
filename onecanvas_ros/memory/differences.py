"""Finds what a new keyframe shows where earlier ones saw free space, and the reverse."""

import math
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from onecanvas_ros.core.geometry import invert, lift_cells, sample_cells, transform
from onecanvas_ros.core.records import Change, Keyframe, KeyframeImages
from onecanvas_ros.memory.keyframes import moved
from onecanvas_ros.memory.registration import Registration, without_drift
from onecanvas_ros.memory.visibility import Look, depth_error_m, look_at, surface_of

_GRID_HW = 48, 64
_REACH_M, _SHARP_M = 6.0, 4.5
_NEWEST, _EARLIER = 3, 8  # keyframes that a new one is compared with
_LEAST_CELLS = 6
_LEAST_M2, _LEAST_IN_PLACE_M2 = 0.04, 0.005  # the second is for a camera that has not moved
_IN_PLACE_M = 0.02
# Odometry may be off by this much, and by this share of the way, between two views.
_SLACK_M, _DRIFT, _MOST_SLACK_M, _METRES_PER_RAD = 0.1, 0.03, 1.0, 0.3
_NEAR_M = 2.5  # of way, over which it is taken as right; once round on the spot is less
_RESTART_M = 5.0  # the way that a loaded memory's error of place stands for
_LEFT_M = 0.55  # of that error, once two visits have been aligned
_SHIFTS_M = np.array([(x, y, 0) for x in range(-5, 6) for y in range(-5, 6)]) / 10
_ALIGNED, _BEYOND_DOUBT = 0.6, 0.8  # fits of two visits
_AROUND_M, _TESTED, _LEAST_FITTING = 1.5, 64, 12
_LEAST_FIT, _AS_GOOD, _LEAST_VOID = 0.4, 0.85, 0.4
_RECOLOURED = 20  # of 255
_STEP_S = 1.05  # a keyframe that is followed later than this has stood for a rest


class _Samples(NamedTuple):
    """A keyframe's cells, flattened. Points are NaN at the edges of things, where depth errs."""

    points_m: np.ndarray
    colours: np.ndarray
    is_upright: np.ndarray


class _Patch(NamedTuple):
    """Some `cells` of a view, with the fixed-frame points of all its cells."""

    points_m: np.ndarray
    cells: np.ndarray
    area_m2: float


_cache: weakref.WeakKeyDictionary[KeyframeImages, _Samples] = weakref.WeakKeyDictionary()


def differences(
    older: Sequence[Keyframe], new: Keyframe, rested_ns: int
) -> Iterator[Change | Keyframe]:
    """One for each patch and pair of views. `rested_ns` is when a view last showed nothing new.

    It also gives each earlier view that it has aligned beyond doubt, before that view's changes.
    """
    if new.estimated or not np.isfinite(new.fixed_from_camera).all():
        return
    older = [each for each in older if not each.estimated]
    own = [each for each in older if each.camera == new.camera]
    ways_m, views = _ways_m(older, new), _comparable(older, new)
    shifts: dict[Keyframe, Registration] = {}
    for index, at in enumerate(views):
        old, slack_m = older[at], min(_SLACK_M + _DRIFT * ways_m[at], _MOST_SLACK_M)
        until_ns = old.stamp_ns
        if own and old is own[-1] and not old.restored and rested_ns < new.stamp_ns:
            until_ns = max(until_ns, rested_ns)
        rested_s = abs((*older, new)[at + 1].stamp_ns - old.stamp_ns) / 1e9
        if ways_m[at] > _NEAR_M:
            if not any(next(_patches(*pair), None) for pair in ((new, old), (old, new))):
                continue
            if old not in shifts:
                shifts |= _drift(older, new, ways_m, at, slack_m)
            if not (fit := shifts[old].fit) > _ALIGNED:
                continue
            old = _shifted(old, shifts)
            if fit > _BEYOND_DOUBT:
                yield old
        between = [_shifted(older[each], shifts) for each in views[index + 1 :]]
        for appeared, shows, lacks in ((True, new, old), (False, old, new)):
            for patch in _patches(shows, lacks):
                if _is_in_place(shows, lacks) or _survives(patch, shows, lacks, slack_m):
                    change = Change(
                        appeared, patch.points_m[patch.cells], old, new, until_ns, new.stamp_ns,
                        patch.area_m2, held_s=0 if appeared else max(rested_s - _STEP_S, 0),
                    )  # fmt: skip
                    yield _narrowed(change, between)


def _ways_m(older: Sequence[Keyframe], new: Keyframe) -> np.ndarray:
    """How far the robot has come since each, with turning counted as driving."""
    ways_m: list[float] = []
    last = {new.camera: (new, 0.0)}
    for each in reversed(older):
        later, way_m = last.get(each.camera, (each, ways_m[-1] if ways_m else 0.0))
        step = (later.fixed_from_camera - each.fixed_from_camera)[:3, 2:]
        way_m += np.nansum(np.linalg.norm(step, axis=0) * (_METRES_PER_RAD, 1))
        ways_m.append(way_m + (_RESTART_M if each.restored != later.restored else 0))
        last[each.camera] = each, ways_m[-1]
    return np.array(ways_m[::-1])


def _drift(
    older: Sequence[Keyframe], new: Keyframe, ways_m: np.ndarray, at: int, slack_m: float
) -> dict[Keyframe, Registration]:
    """For the views of one earlier visit, their shift onto this one."""
    is_now = ways_m <= _NEAR_M
    now = [new, *(older[each] for each in np.flatnonzero(is_now).tolist()[-2:-12:-2])]
    is_then = (np.abs(ways_m - ways_m[at]) < _NEAR_M) & ~is_now
    visit = [older[each] for each in np.flatnonzero(is_then).tolist()]
    return dict.fromkeys(visit, without_drift(now, visit, slack_m))


def _shifted(view: Keyframe, shifts: dict[Keyframe, Registration]) -> Keyframe:
    found = shifts.get(view)
    return moved([view], found.pose)[0] if found and found.pose is not None else view


def _is_in_place(one: Keyframe, other: Keyframe) -> bool:
    return bool(np.abs(one.fixed_from_camera - other.fixed_from_camera).max() < _IN_PLACE_M)


def _narrowed(change: Change, between: Sequence[Keyframe]) -> Change:
    """With the times of the last view that was as before, and of the first one after that."""
    before_ns, noticed_ns = change.before_ns, change.noticed_ns
    for view in between:
        look = look_at(view, change.points_m, np.array(0.02))
        # From afar, the wall behind a thing is within the depth's error of it.
        is_near = math.dist(view.fixed_from_camera[:3, 3], change.points_m.mean(axis=0)) < _SHARP_M
        is_there = is_near and look.shown.mean() > 0.7 and look.empty.mean() < 0.05
        is_away = look.empty.mean() > 0.3
        if is_there != is_away and is_there == change.appeared:
            noticed_ns = min(noticed_ns, view.stamp_ns) if not view.restored else noticed_ns
        elif is_there != is_away:
            before_ns, noticed_ns = view.stamp_ns, change.noticed_ns
    return change.replace(before_ns=before_ns, noticed_ns=noticed_ns)


def _comparable(older: Sequence[Keyframe], new: Keyframe) -> list[int]:
    """Sorted indices: of the newest that overlap it, and of the rest those that do most."""
    if not older:
        return []
    points_m = np.concatenate([each.points_m for each in older])
    look = look_at(new, points_m, np.array(0.3))
    starts = np.cumsum([0, *(len(each.points_m) for each in older[:-1])])
    shared = np.add.reduceat((look.shown | look.empty).astype(int), starts)
    overlapping = np.flatnonzero(shared >= 4)
    earlier = overlapping[:-_NEWEST]
    best = earlier[np.argsort(-shared[earlier], kind="stable")[:_EARLIER]]
    return sorted({*best, *overlapping[-_NEWEST:], len(older) - 1})


def _patches(shows: Keyframe, lacks: Keyframe) -> Iterator[_Patch]:
    """Each surface that one view has where the other sees free space."""
    samples = _samples(shows)
    points_m, ranges_m = (
        transform(shows.fixed_from_camera, samples.points_m),
        samples.points_m[:, 2],
    )
    look = look_at(lacks, points_m, depth_error_m(ranges_m, False))
    if np.count_nonzero(look.empty) < _LEAST_CELLS:
        return
    count, labels = cv2.connectedComponents(look.empty.reshape(_GRID_HW).astype(np.uint8))
    labels = labels.ravel()
    cell = shows.photo.intrinsics.scaled(*np.divide(_GRID_HW, shows.photo.source_hw)[::-1])
    areas_m2 = np.bincount(labels, np.nan_to_num(ranges_m) ** 2 / (cell.fx * cell.fy), count)
    is_large = areas_m2 >= (_LEAST_IN_PLACE_M2 if _is_in_place(shows, lacks) else _LEAST_M2)
    large = 1 + np.flatnonzero((is_large & (np.bincount(labels) >= _LEAST_CELLS))[1:])
    if not len(large):
        return
    gaps = _colour_gaps(samples, lacks, look)
    for label in large:
        own = labels == label
        if np.median(gaps[own]) > _RECOLOURED:  # else it is a surface that is merely misplaced
            yield _Patch(points_m, own, float(areas_m2[label]))


def _colour_gaps(samples: _Samples, other: Keyframe, look: Look) -> np.ndarray:
    """Between each cell and the other view's pixel on it, under the same exposure."""
    rows, columns = (
        (np.nan_to_num(shares) * cells).clip(0, cells - 1).astype(int)
        for shares, cells in zip((look.down, look.across), _GRID_HW, strict=True)
    )
    theirs, ours = _samples(other).colours[rows * _GRID_HW[1] + columns], samples.colours
    gain = (
        np.median((ours[look.shown] + 8) / (theirs[look.shown] + 8), 0) if look.shown.any() else 1
    )
    return np.asarray(np.abs(ours - theirs * gain).max(axis=1))


def _survives(patch: _Patch, shows: Keyframe, other: Keyframe, slack_m: float) -> bool:
    """Whether the other view lacks a patch under every error of pose that its surroundings allow.

    A bare wall allows any slide along it. The floor tells nothing, since it fits any.
    """
    points_m, own_m = patch.points_m, patch.points_m[patch.cells]
    around = np.flatnonzero(_samples(shows).is_upright & ~patch.cells)
    apart_m = np.linalg.norm((points_m[around] - own_m.mean(axis=0))[:, :2], axis=1)
    around_m = points_m[around[apart_m < _AROUND_M + np.ptp(own_m[:, :2], axis=0).max() / 2]]
    own_m, around_m = (each[:: len(each) // _TESTED + 1] for each in (own_m, around_m))
    shifts_m = _SHIFTS_M[np.linalg.norm(_SHIFTS_M, axis=1) <= min(slack_m, _LEFT_M)]
    moved_m = np.concatenate([own_m, around_m]) + shifts_m[:, None]
    local_m = transform(invert(other.fixed_from_camera), moved_m.reshape(-1, 3))
    surface, gaps_m = surface_of(other.photo), np.full(len(local_m), np.nan)
    inside, pixels = surface.camera.in_view(local_m, surface.depth_m.shape)
    gaps_m[inside] = surface.depth_m[pixels] - local_m[inside, 2]
    gaps = (gaps_m / (0.1 + depth_error_m(local_m[:, 2], False))).reshape(len(shifts_m), -1)
    is_void, rest = gaps[:, : len(own_m)] > 1, gaps[:, len(own_m) :]
    fitting = (np.abs(rest) < 1).sum(axis=1)
    fits = fitting / np.maximum(np.isfinite(rest).sum(axis=1), 1) * (fitting >= _LEAST_FITTING)
    allowed = fits >= _AS_GOOD * fits.max()
    return bool(fits.max() > _LEAST_FIT and is_void[allowed].mean(axis=1).min() > _LEAST_VOID)


def _samples(keyframe: Keyframe) -> _Samples:
    photo = keyframe.photo
    if photo not in _cache:
        depth_m = surface_of(photo).depth_m
        square = np.ones((3, 3), np.uint8)
        far_m = cv2.dilate(np.nan_to_num(depth_m, nan=99), square)
        near_m = cv2.erode(np.nan_to_num(depth_m, nan=0), square)
        # A pixel between a near and a far surface is on neither.
        is_flying = np.minimum(far_m - depth_m, depth_m - near_m) > 0.03 * depth_m + 0.02
        cells_m = sample_cells(
            np.where(is_flying | (depth_m > _REACH_M), np.nan, depth_m), _GRID_HW
        )
        points_m = lift_cells(cells_m, photo.intrinsics, photo.source_hw).astype(np.float32)
        steps_m = np.diff(points_m, axis=0, append=np.float32(np.nan))
        rises_m = np.abs(steps_m @ keyframe.fixed_from_camera[2, :3])
        colours = cv2.resize(photo.image, _GRID_HW[::-1], interpolation=cv2.INTER_AREA)
        _cache[photo] = _Samples(
            points_m.reshape(-1, 3),
            colours.reshape(-1, 3).astype(np.float32),
            (rises_m > 0.5 * np.linalg.norm(steps_m, axis=2)).ravel(),
        )
    return _cache[photo]
