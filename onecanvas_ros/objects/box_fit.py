"""Fits an upright bounding box to an object's observations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from onecanvas_ros.core.geometry import level_matrix
from onecanvas_ros.memory.visibility import look_at
from onecanvas_ros.objects.association import Group, Observation
from onecanvas_ros.objects.vocabulary import Category

_MAX_SIGHTINGS = 24
_HEADINGS_RAD = np.radians(np.arange(-42, 46, 3))
_TRIM_PERCENT = 1.5
_ON_THE_FLOOR_M = 0.2
_WEAK = 0.5  # of the best view's score
_ROUND = 1.17  # of the half sides; the corners of a rectangle lie at 1.41


@dataclass(frozen=True, eq=False)
class ObjectInstance:
    """Attributes:
    points_m: (N, 3) on its surface, in no order.
    centre_m, size_m, heading_rad: its upright box.
    """

    label: str
    sightings: Sequence[Observation]
    best: Observation
    points_m: np.ndarray
    centre_m: np.ndarray
    size_m: np.ndarray
    heading_rad: float
    gone_ns: int | None = None

    def outside_m(self, points_m: np.ndarray) -> np.ndarray:
        """How far (..., 2) or (..., 3) points lie beyond the box, along each of its axes."""
        axes = points_m.shape[-1]
        local_m = (points_m - self.centre_m[:axes]) @ _rotation(self.heading_rad)[:axes, :axes]
        return np.maximum(np.abs(local_m) - self.size_m[:axes] / 2, 0)

    def outline_m(self) -> np.ndarray:
        """(N, 2) corners of its footprint: the box's or, if it is round, an ellipse's."""
        turn, half_m = _rotation(self.heading_rad)[:2, :2], self.size_m[:2] / 2
        radii = np.linalg.norm((self.points_m - self.centre_m)[:, :2] @ turn / half_m, axis=1)
        if np.percentile(radii, 99) < _ROUND and half_m.min() > 0.7 * half_m.max():
            angles_rad = np.arange(24) * np.pi / 12
            corners = np.column_stack([np.cos(angles_rad), np.sin(angles_rad)])
        else:
            corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
        return np.asarray((corners * half_m) @ turn.T + self.centre_m[:2])

    def mark_m(self) -> np.ndarray:
        """The object's most central token, for a mark; failing that, its most central point."""
        tokens_m = np.concatenate([each.keyframe.points_m for each in self.sightings])
        tokens_m = tokens_m[self.outside_m(tokens_m).max(axis=1) < 0.05]
        near_m = cKDTree(self.points_m).query(tokens_m)[0]
        tokens_m = tokens_m[near_m < 0.02 + 0.03 * self.size_m.max()]
        choices_m = tokens_m if len(tokens_m) else self.points_m
        return choices_m[np.linalg.norm(choices_m - self.centre_m, axis=1).argmin()]


def measure(
    group: Group, floor_m: float | None, category: Category | None = None
) -> ObjectInstance:
    """With a `category`, its usual size guards against a few views that include background."""
    sightings = group.sightings
    measured = [each for each in sightings if not each.keyframe.estimated] or sightings
    ranked = sorted(measured, key=_quality, reverse=True)[:_MAX_SIGHTINGS]
    points_m = _consensus_points(_consistent(ranked, category) if category else ranked)
    points_m = points_m[np.random.default_rng(0).permutation(len(points_m))]
    turns = np.array([_rotation(each) for each in _HEADINGS_RAD])
    turned_m = points_m @ turns
    lows_m, highs_m = np.percentile(turned_m, [_TRIM_PERCENT, 100 - _TRIM_PERCENT], axis=1)
    # Pick the box whose sides are closest to the points. A minimum-area box would be diagonal if
    # only one corner was seen.
    inset_m = np.minimum(turned_m - lows_m[:, None], highs_m[:, None] - turned_m)[..., :2]
    at = int(np.abs(inset_m).min(axis=2).mean(axis=1).argmin())
    low_m, high_m = lows_m[at], highs_m[at]
    if floor_m is not None:
        # Extend it to the floor: legs may be removed with the floor, occluded or too thin.
        stands = category and category.top_m and high_m[2] - floor_m < 1.2 * category.top_m[1]
        if stands or low_m[2] < floor_m + _ON_THE_FLOOR_M:
            low_m[2] = min(floor_m, high_m[2])
    return ObjectInstance(
        ranked[0].lifted.detection.label,
        sightings,
        ranked[0],
        points_m,
        turns[at] @ (low_m + high_m) / 2,
        np.maximum(high_m - low_m, 0.01),
        float(_HEADINGS_RAD[at]),
        group.gone_ns,
    )


def _quality(sighting: Observation) -> float:
    whole = 0.5 if sighting.is_cut_off else 1
    return whole * sighting.lifted.detection.score / max(sighting.range_m, 2)


def _consistent(ranked: Sequence[Observation], category: Category) -> list[Observation]:
    """The best view, and the others that score well and agree with it in size."""
    least = _WEAK * ranked[0].lifted.detection.score
    kept = [ranked[0]]
    for each in ranked[1:]:
        now_m, then_m = (
            np.ptp(
                np.percentile(np.concatenate([o.points_m for o in own]), (2, 98), axis=0), axis=0
            ).max()
            for own in (kept, [*kept, each])
        )
        if each.lifted.detection.score > least and then_m < max(category.size_m[1], 1.1 * now_m):
            kept.append(each)
    return kept


def _consensus_points(sightings: Sequence[Observation]) -> np.ndarray:
    """Drop points that most views exclude, since each loose box includes some background."""
    points_m = np.concatenate([each.all_points_m for each in sightings])
    within_m = 0.05 + 0.25 * np.median([each.ball_m[1] for each in sightings])
    votes, voters = np.zeros((2, len(points_m)))
    for each in sightings:
        near = cKDTree(each.all_points_m).query(points_m)[0] < within_m
        votes += near
        voters += near | look_at(each.keyframe, points_m, np.array(each.error_m)).shown
    agreed = votes >= 0.35 * voters
    return points_m[agreed] if agreed.mean() > 0.3 else points_m


def _rotation(heading_rad: float) -> np.ndarray:
    return level_matrix((0, 0, 0), heading_rad)[:3, :3]
