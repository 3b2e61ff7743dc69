"""Groups the sightings of each thing, and leaves out those of things that have gone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from onecanvas_ros.core.geometry import transform
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.objects.box_to_3d import SAMPLES, Lifted
from onecanvas_ros.objects.depth_cache import depth_error_m, look_at
from onecanvas_ros.objects.ground import REACH_M

_SAME_SHARE = 0.35  # of one sighting's points, near those of another
_GONE_SHARE = 0.4  # of a sighting's points, seen through since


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
        """Enough of them to compare it with another."""
        return self.all_points_m[:SAMPLES]

    @cached_property
    def range_m(self) -> float:
        return float(np.median(self.lifted.points_m[:, 2]))

    @cached_property
    def error_m(self) -> float:
        return float(depth_error_m(np.array(self.range_m), self.keyframe.estimated))

    @cached_property
    def ball_m(self) -> tuple[np.ndarray, float]:
        """Its centre, and the radius that holds most of it."""
        centre_m = self.points_m.mean(axis=0)
        return centre_m, float(np.percentile(np.linalg.norm(self.points_m - centre_m, axis=1), 90))

    @property
    def is_cut_off(self) -> bool:
        box = self.lifted.detection.box
        return min(box) < 0.02 or max(box) > 0.98


def nearness(first_m: np.ndarray, second_m: np.ndarray, within_m: float) -> tuple[float, float]:
    """The share of each set's points that have one of the other near them."""
    near = cdist(first_m, second_m) < within_m
    return float(near.any(axis=1).mean()), float(near.any(axis=0).mean())


def merge(
    sightings: Sequence[Observation], keyframes: Sequence[Keyframe]
) -> list[list[Observation]]:
    """One group for each thing that is still there. The sightings are of one label."""
    if not sightings:
        return []
    gone_at = _gone_at(sightings, keyframes)
    pairs = _alike(sightings)
    groups = {at: [at] for at in range(len(sightings)) if gone_at[at] < 0}
    for first, second in pairs:
        if first in groups and second in groups:
            one, other = groups[first], groups[second]
            # Two boxes in one frame are two things.
            if {sightings[at].index for at in one}.isdisjoint(sightings[at].index for at in other):
                one += other
                groups.update(dict.fromkeys(other, one))

    # A sighting of a thing's back or feet may not be seen through when the rest of it is.
    refuted: dict[int, set[int]] = {}
    for pair in pairs:
        for present, gone in (pair, pair[::-1]):
            if present in groups and gone_at[gone] >= 0:
                refuted.setdefault(groups[present][0], set()).add(gone)
    kept = []
    for first, group in groups.items():
        if first == group[0]:
            last = max(sightings[at].index for at in group)
            if sum(gone_at[at] > last for at in refuted.get(first, ())) < len(group):
                kept.append([sightings[at] for at in sorted(group)])
    return kept


def _alike(sightings: Sequence[Observation]) -> list[tuple[int, int]]:
    """The pairs that may be of one thing, from the most alike."""
    centres_m = np.array([each.ball_m[0] for each in sightings])
    radii_m = np.array([each.ball_m[1] for each in sightings])
    errors_m = np.array([each.error_m + 0.01 * each.range_m for each in sightings])
    apart_m = cdist(centres_m, centres_m)
    slack_m = 0.08 + np.hypot(errors_m[:, None], errors_m)
    scored = []
    for first, second in np.argwhere(np.triu(apart_m < radii_m[:, None] + radii_m + slack_m, 1)):
        radius_m, own_slack_m = max(radii_m[first], radii_m[second]), slack_m[first, second]
        within_m = own_slack_m + min(0.15 * radius_m, 0.1)
        shares = nearness(sightings[first].points_m, sightings[second].points_m, within_m)
        # Views from opposite sides have no surface in common, but nearly the same centre.
        offset = apart_m[first, second] / (0.7 * radius_m + own_slack_m)
        if max(shares) > _SAME_SHARE or offset < 1:
            scored.append((offset - sum(shares), int(first), int(second)))
    return [(first, second) for _, first, second in sorted(scored)]


def _gone_at(sightings: Sequence[Observation], keyframes: Sequence[Keyframe]) -> np.ndarray:
    """For each sighting, the index of the keyframe that showed its place empty, or -1."""
    points_m = np.array([each.points_m for each in sightings])
    errors_m = np.array([[each.error_m] for each in sightings])
    indices = np.array([each.index for each in sightings])
    measured = np.array([not each.keyframe.estimated for each in sightings])
    emptied, gone_at = np.zeros(points_m.shape[:2], bool), np.full(len(sightings), -1)
    for index, keyframe in enumerate(keyframes):
        near = np.linalg.norm(points_m[:, 0] - keyframe.fixed_from_camera[:3, 3], axis=1) < REACH_M
        # An estimate never refutes what a sensor measured.
        open_ = near & (indices < index) & (gone_at < 0) & ~(measured & keyframe.estimated)
        if open_.any():
            look = look_at(keyframe, points_m[open_], errors_m[open_])
            # A thing comes into view piece by piece. Errors of pose empty only its rim.
            mostly = look.empty.sum(axis=1) > 0.7 * look.shown.sum(axis=1)
            emptied[open_] |= look.empty & mostly[:, None]
            gone_at[open_ & (emptied.mean(axis=1) > _GONE_SHARE)] = index
    return gone_at
