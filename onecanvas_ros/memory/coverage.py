"""Judges keyframes by the surface voxels that they show: which to give a query, which to evict."""

import heapq
import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onecanvas_ros.core.geometry import transform
from onecanvas_ros.core.records import Keyframe, Origin
from onecanvas_ros.memory.keyframes import surface_m

_VOXEL_M = 0.25
_SAMPLE_HW = 24, 32
_SHARP_WITHIN_M = 4.0  # farther away, a sighting counts for less
_OUTDATED_AFTER_S, _OUTDATED_WORTH = 30.0, 0.6  # a sighting from before the voxel's latest visit
_ESTIMATED_WORTH = 0.5  # of a sighting without a sensor; less than that of an outdated one
_SECTORS = 72
_HIDDEN_WORTH = 0.02  # of a surface beyond the walls, against one within them
_REPEAT_WORTH = 0.01  # of seeing a surface again; it orders the frames that add nothing new


@dataclass(frozen=True)
class _Voxels:
    """The M voxels that one keyframe shows."""

    codes: np.ndarray  # int64, unique over 500 km
    slots: np.ndarray  # places in a table that wraps around every 64 m, and every 8 m of height
    centres_m: np.ndarray  # (3, M) float32, relative to the camera so that they stay precise
    sharpness: np.ndarray


_SPAN = 2**21 - 1
_TABLE = 256, 256, 32
_cache: weakref.WeakKeyDictionary[Keyframe, _Voxels] = weakref.WeakKeyDictionary()


def _trust(keyframe: Keyframe) -> float:
    return _ESTIMATED_WORTH if keyframe.estimated else 1.0


def voxels(keyframe: Keyframe) -> _Voxels:
    if keyframe not in _cache:
        pose, seen_m = keyframe.fixed_from_camera, surface_m(keyframe, _SAMPLE_HW)
        seen_m = seen_m if np.isfinite(pose).all() else seen_m[:0]
        # Rounded, so that a floor at z = 0 lies within one layer.
        cells = np.rint(transform(pose, seen_m) / _VOXEL_M).astype(np.int64).T
        codes, first = np.unique(np.ravel_multi_index(cells, [_SPAN] * 3, "wrap"), True)
        _cache[keyframe] = _Voxels(
            codes,
            np.ravel_multi_index(cells[:, first], _TABLE, "wrap"),
            (cells[:, first] * _VOXEL_M - pose[:3, 3:]).astype(np.float32),
            (_trust(keyframe) * np.minimum(1, _SHARP_WITHIN_M / seen_m[first, 2])).astype(
                np.float32
            ),
        )
    return _cache[keyframe]


def unshown_m(keyframes: Sequence[Keyframe], others: Sequence[Keyframe]) -> np.ndarray:
    """The (N, 3) centres of the keyframes' voxels that touch none of the others'."""
    known = np.unique(np.concatenate([voxels(each).codes for each in others]))
    codes, first = np.unique(np.concatenate([voxels(each).codes for each in keyframes]), True)
    new = np.flatnonzero(~np.isin(codes, known, assume_unique=True))
    steps = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ (_SPAN**2, _SPAN, 1)
    is_alone = ~np.isin(codes[new, None] + steps, known).any(axis=1)
    centres_m = [voxels(each).centres_m.T + each.fixed_from_camera[:3, 3] for each in keyframes]
    return np.asarray(np.concatenate(centres_m)[first[new[is_alone]]])


def least_useful(keyframes: Sequence[Keyframe]) -> list[int]:
    """Indices from the first to evict. A voxel belongs to its newest observer, sensors first."""
    order = sorted(range(len(keyframes)), key=lambda index: (keyframes[index].estimated, -index))
    codes = [voxels(keyframes[index]).codes for index in order]
    observers = np.repeat(order, [len(each) for each in codes])
    owners = observers[np.unique(np.concatenate(codes), return_index=True)[1]]
    owned = np.bincount(owners, minlength=len(keyframes)) * [_trust(each) for each in keyframes]
    return [int(each) for each in np.argsort(owned[:-1], kind="stable")]  # never the newest


def choose(keyframes: Sequence[Keyframe], origin: Origin | None, count: int) -> list[int]:
    """Sorted indices of those that best cover an origin's surroundings or, without one, all."""
    if len(keyframes) <= count:
        return list(range(len(keyframes)))
    shown = [voxels(each) for each in keyframes]
    lengths = [len(each.slots) for each in shown]
    slots = np.concatenate([each.slots for each in shown])
    cameras_m = np.array([each.fixed_from_camera[:3, 3] for each in keyframes])

    # An earlier visit may lack what has been put there since.
    # Saved frames may be of another clock, and count as older than any others.
    last_ns = {each.restored: each.stamp_ns for each in keyframes}
    before_s = {False: 0, True: 1e5 * (False in last_ns)}
    ages_s = [
        before_s[each.restored] + (last_ns[each.restored] - each.stamp_ns) / 1e9
        for each in keyframes
    ]
    age_s = np.repeat(np.array(ages_s, np.float32), lengths)
    table = np.empty(math.prod(_TABLE), np.float32)
    table[slots] = age_s  # the last write, from the newest observer, stays
    quality = np.concatenate([each.sharpness for each in shown])
    quality[age_s > table[slots] + _OUTDATED_AFTER_S] *= _OUTDATED_WORTH

    worth, chosen = np.ones_like(quality), []
    if origin:
        offsets_m = (cameras_m - origin.position_m).astype(np.float32)
        centres_m = np.concatenate([each.centres_m for each in shown], axis=1)
        worth = _worth(centres_m + np.repeat(offsets_m.T, lengths, axis=1))
        # Whatever the robot is looking at now is always shown.
        chosen = [len(keyframes) - 1] if np.linalg.norm(offsets_m[-1, :2]) < 1 else []

    ends = np.cumsum(lengths).tolist()
    parts = [slice(end - length, end) for end, length in zip(ends, lengths, strict=True)]
    alone = [float(worth[part] @ quality[part]) for part in parts]
    table[slots] = 0  # from here on, the best quality at which each voxel is covered

    def gain(index: int) -> float:
        part = parts[index]
        better = np.maximum(quality[part] - table[slots[part]], 0)
        return float(worth[part] @ better) + _REPEAT_WORTH * alone[index]

    def take(index: int) -> None:
        own = slots[parts[index]]
        table[own] = np.maximum(table[own], quality[parts[index]])

    for index in chosen:
        take(index)
    # Gains only fall, so one that still leads when recomputed is the best. Newer frames win ties.
    heap = [(-(1 + _REPEAT_WORTH) * each, -at) for at, each in enumerate(alone) if at not in chosen]
    heapq.heapify(heap)
    while len(chosen) < count:
        index = -heapq.heappop(heap)[1]
        entry = -gain(index), -index
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            chosen.append(index)
            take(index)
    return sorted(chosen)


def _worth(offsets_m: np.ndarray) -> np.ndarray:
    """How much each of (3, N) voxels matters to an origin at zero: most, those in its own room.

    The room ends, in each direction, at the nearest surface from eye level up. Furniture lower
    than that hides nothing, and what an open door reveals counts too.
    """
    x, y, z = offsets_m
    range_m = np.sqrt(x * x + y * y)
    sector = (np.arctan2(y, x) * (_SECTORS / math.tau) + _SECTORS).astype(np.int32) % _SECTORS
    tall = (z > 0) & (z < 0.7)
    wall_m = np.full(_SECTORS, np.inf, np.float32)
    np.minimum.at(wall_m, sector[tall], range_m[tall])
    for _ in range(2):  # a near wall has fewer voxels than sectors
        wall_m = np.minimum(wall_m, np.maximum(np.roll(wall_m, 1), np.roll(wall_m, -1)))
    within = range_m < wall_m[sector] + 1.0
    return np.where(within, np.float32(1), np.float32(_HIDDEN_WORTH)) / (1 + (range_m / 6) ** 2)
