"""Data association: groups observations by object, and tells which objects have gone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from onecanvas_ros.core.geometry import transform
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.memory.visibility import depth_error_m, look_at
from onecanvas_ros.objects.box_to_3d import SAMPLES, Lifted
from onecanvas_ros.objects.ground import REACH_M

_SAME_SHARE = 0.35  # fraction of points near another observation's, for a match
_GONE_SHARE = 0.4  # fraction of points later seen as free space, for a removal


@dataclass(frozen=True, eq=False)
class Observation:
    """A lifted detection of the keyframe with this index, in order of capture."""

    lifted: Lifted
    keyframe: Keyframe
    index: int

    @cached_property
    def all_points_m(self) -> np.ndarray:
        return transform(self.keyframe.fixed_from_camera, self.lifted.points_m)

    @property
    def points_m(self) -> np.ndarray:
        """A subsample of the points, for comparing observations."""
        return self.all_points_m[:SAMPLES]

    @cached_property
    def range_m(self) -> float:
        return float(np.median(self.lifted.points_m[:, 2]))

    @cached_property
    def error_m(self) -> float:
        return float(depth_error_m(np.array(self.range_m), self.keyframe.estimated))

    @cached_property
    def ball_m(self) -> tuple[np.ndarray, float]:
        """The centroid, and the radius that holds 90% of the points."""
        centre_m = self.points_m.mean(axis=0)
        return centre_m, float(np.percentile(np.linalg.norm(self.points_m - centre_m, axis=1), 90))

    @property
    def is_cut_off(self) -> bool:
        box = self.lifted.detection.box
        return min(box) < 0.02 or max(box) > 0.98


class Group(NamedTuple):
    """One object's observations. `gone_ns` is when its place was seen empty, if it has been."""

    sightings: list[Observation]
    gone_ns: int | None = None


def nearness(first_m: np.ndarray, second_m: np.ndarray, within_m: float) -> tuple[float, float]:
    """The share of each set's points that have one of the other near them."""
    near = cdist(first_m, second_m) < within_m
    return float(near.any(axis=1).mean()), float(near.any(axis=0).mean())


def merge(observations: Sequence[Observation], keyframes: Sequence[Keyframe]) -> list[Group]:
    """One group for each object. All observations have the same label."""
    if not observations:
        return []
    gone_at = _gone_at(observations, keyframes)
    pairs = _matching_pairs(observations)
    present, rest = [], set(np.flatnonzero(gone_at >= 0).tolist())
    for group in _grouped(set(range(len(observations))) - rest, pairs, observations):
        # Removal may be seen for only some of an object's observations, so pass it on to the rest.
        partners = {other for pair in pairs for one, other in (pair, pair[::-1]) if one in group}
        last = max(observations[at].index for at in group)
        if sum(gone_at[at] > last for at in partners) < len(group):
            present.append(Group([observations[at] for at in group]))
        else:
            rest.update(group)
    gone = [
        Group([observations[at] for at in group], keyframes[emptied].stamp_ns)
        for group in _grouped(rest, pairs, observations)
        if (emptied := gone_at[group].max()) > max(observations[at].index for at in group)
    ]
    return present + gone


def _grouped(
    members: set[int], pairs: Sequence[tuple[int, int]], observations: Sequence[Observation]
) -> list[list[int]]:
    groups = {at: [at] for at in sorted(members)}
    for first, second in pairs:
        if first in groups and second in groups:
            one, other = groups[first], groups[second]
            # Two boxes in one frame are two objects.
            if {observations[at].index for at in one}.isdisjoint(
                observations[at].index for at in other
            ):
                one += other
                groups.update(dict.fromkeys(other, one))
    return [sorted(group) for first, group in groups.items() if first == group[0]]


def _matching_pairs(observations: Sequence[Observation]) -> list[tuple[int, int]]:
    """The pairs that may be the same object, best match first."""
    centres_m = np.array([each.ball_m[0] for each in observations])
    radii_m = np.array([each.ball_m[1] for each in observations])
    errors_m = np.array([each.error_m + 0.01 * each.range_m for each in observations])
    apart_m = cdist(centres_m, centres_m)
    slack_m = 0.08 + np.hypot(errors_m[:, None], errors_m)
    scored = []
    for first, second in np.argwhere(np.triu(apart_m < radii_m[:, None] + radii_m + slack_m, 1)):
        radius_m, own_slack_m = max(radii_m[first], radii_m[second]), slack_m[first, second]
        within_m = own_slack_m + min(0.15 * radius_m, 0.1)
        shares = nearness(observations[first].points_m, observations[second].points_m, within_m)
        # Views from opposite sides have no surface in common, but nearly the same centre.
        offset = apart_m[first, second] / (0.7 * radius_m + own_slack_m)
        if max(shares) > _SAME_SHARE or offset < 1:
            scored.append((offset - sum(shares), int(first), int(second)))
    return [(first, second) for _, first, second in sorted(scored)]


def _gone_at(observations: Sequence[Observation], keyframes: Sequence[Keyframe]) -> np.ndarray:
    """For each sighting, the index of the keyframe that showed its place empty, or -1."""
    points_m = np.array([each.points_m for each in observations])
    errors_m = np.array([[each.error_m] for each in observations])
    indices = np.array([each.index for each in observations])
    measured = np.array([not each.keyframe.estimated for each in observations])
    emptied, gone_at = np.zeros(points_m.shape[:2], bool), np.full(len(observations), -1)
    for index, keyframe in enumerate(keyframes):
        near = np.linalg.norm(points_m[:, 0] - keyframe.fixed_from_camera[:3, 3], axis=1) < REACH_M
        # Estimated depth never overrides sensor depth.
        open_ = near & (indices < index) & (gone_at < 0) & ~(measured & keyframe.estimated)
        if open_.any():
            look = look_at(keyframe, points_m[open_], errors_m[open_])
            # Accumulate over frames, but only where most is empty: pose error empties just the rim.
            mostly = look.empty.sum(axis=1) > 0.7 * look.shown.sum(axis=1)
            emptied[open_] |= look.empty & mostly[:, None]
            gone_at[open_ & (emptied.mean(axis=1) > _GONE_SHARE)] = index
    return gone_at
