"""A camera's recent views, and whether each new one continues them."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Flag, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.errors import TransformError
from onecanvas_ros.core.geometry import invert, separation, transform
from onecanvas_ros.core.records import BaseHeight, KeyframeImages
from onecanvas_ros.ingest.camera.correction import rotation
from onecanvas_ros.ingest.geometry.floor_fit import FloorFit
from onecanvas_ros.memory.surfaces import (
    Comparison,
    Matches,
    Surface,
    both_ways,
    turns_about,
)

GOOD_FIT, POOR_FIT = 0.7, 0.55
OFFSETS_S = np.arange(-20, 11) * 0.05  # at which a view's pose is known, around its stamp
_LENGTH = 48
_LAGS = 8, 4, 2, 1  # views back; an error of scale shows only over the longer baselines
_OLDER = 4  # further views to compare with, which look at the same place
_REACH = 8.0, 8.0  # metres driven and radians turned, beyond which drift may explain anything
_CONTRADICTED = 0.45  # share of the background that is confirmed
_UNRELATED = 0.25  # a fit
# On a ramp that odometry does not know of, walls lean by more than this, and a wrong pose or scale
# would half explain that.
_LEAN = 0.05
_APART = 0.12  # metres or radians; two views from one place agree whatever is wrong


class Motion(Flag):
    NONE = 0
    LOOK = auto()
    MOVE = auto()
    TURN = auto()
    DRIVE = auto()  # far enough towards a surface to show the scale of depth
    AIM = auto()  # far enough along one to show which way the camera faces


@dataclasses.dataclass(eq=False)
class View:
    """Poses are in odom, which stays put when a map moves.

    Attributes:
        pose: of the camera as it is mounted.
        carrier: of the frame that odometry moves.
        is_anchor: it is the first from its place, which a later look from there does not replace.
        way: metres driven and radians turned, since the trail began.
        fits: with earlier views, by their `number`.
        proves: the motions under which it agrees with those.
        track: its pose at each of `OFFSETS_S`; NaN where TF has none.
        base_up: the z axis of the robot's base frame, if it has one.
        photo: as remembered, after so many quarter `turns`; kept in case it must be corrected.
    """

    surface: Surface
    pose: np.ndarray
    carrier: np.ndarray
    stamp_ns: int
    is_anchor: bool
    base: BaseHeight | None = None
    floor: FloorFit | None = None
    number: int = 0
    way: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(2))
    fits: dict[int, float] = dataclasses.field(default_factory=dict)
    proves: Motion = Motion.NONE
    breaks: bool = False
    track: np.ndarray = dataclasses.field(
        default_factory=lambda: np.full((len(OFFSETS_S), 4, 4), np.nan)
    )
    base_up: np.ndarray | None = None
    photo: KeyframeImages | None = None
    turns: int = 0

    def pose_after(self, offset_s: float) -> np.ndarray:
        pose = poses_after([self], np.array([offset_s]))[0, 0]
        if np.isfinite(pose).all():
            left, _, right = np.linalg.svd(pose[:3, :3])
            pose[:3, :3] = left @ right
        return np.asarray(pose)


def poses_after(views: Sequence[View], offsets_s: np.ndarray) -> np.ndarray:
    """(offsets, views, 4, 4), interpolated linearly."""
    places = np.interp(offsets_s, OFFSETS_S, np.arange(len(OFFSETS_S))).round(6)
    tracks = np.array([each.track for each in views]).swapaxes(0, 1)
    before, after = tracks[places.astype(int)], tracks[np.ceil(places).astype(int)]
    return np.asarray(before + (after - before) * (places % 1)[:, None, None, None])


class Break(NamedTuple):
    """The world contradicts the views up to a stamp. Those between it and the newest are unsure.

    `motion` is what TF reported across it, and `new_from_old` what the views suggest.
    """

    until_ns: int
    motion: Motion
    new_from_old: np.ndarray


class Trail:
    def __init__(self) -> None:
        self.views: list[View] = []
        self.start = 0  # the number of the first view since the last break
        self._count = 0
        self._doubted = -1  # the number of the last view that only older ones contradicted

    @property
    def unbroken(self) -> list[View]:
        return [each for each in self.views if each.number >= self.start]

    def cut(self) -> None:
        """Compare no later view with the present ones."""
        self.start = self._count

    def clear(self) -> None:
        self.views = []

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The (older, newer) indices of views from different places, in order, and their fits."""
        places = {view.number: at for at, view in enumerate(self.views)}
        rows = sorted(
            (places[number], at, fit)
            for at, view in enumerate(self.views)
            for number, fit in view.fits.items()
            if number in places
        )
        table = np.reshape(rows, (-1, 3))
        return table[:, :2].astype(int), table[:, 2]

    def look_up_tracks(self, pose_at: Callable[[int], np.ndarray]) -> None:
        for view in self.views[-3:]:
            for at in np.flatnonzero(np.isnan(view.track[:, 0, 0])):
                with suppress(TransformError):
                    view.track[at] = pose_at(view.stamp_ns + round(OFFSETS_S[at] * 1e9))

    def add(self, view: View) -> Break | None:
        if self.views and not (view.is_anchor or self.views[-1].is_anchor):
            self.views.pop()
        if self.views:
            view.way = self.views[-1].way + separation(self.views[-1].pose, view.pose)
        view.number, self._count = self._count, self._count + 1
        earlier = [each for each in self.unbroken if (view.way - each.way < _REACH).all()]
        found = self._compare(view, earlier) if earlier else None
        if earlier and not found and _has_floor_gone(earlier[-1], view):
            found = Break(earlier[-1].stamp_ns, _motion(earlier[-1], view), np.eye(4))
        if found or not earlier:
            view.is_anchor = True
        if found:
            view.breaks, view.proves, self.start = True, Motion.NONE, view.number
        self.views = [*self.views[1 - _LENGTH :], view]
        return found

    def _compare(self, view: View, earlier: list[View]) -> Break | None:
        lagged = [earlier[-lag] for lag in _LAGS if lag <= len(earlier)]
        rest = [each for each in earlier if each not in lagged]
        rest.sort(key=lambda each: _unlikeness(each, view))
        others = sorted([*lagged, *rest[:_OLDER]], key=lambda each: each.number)
        surfaces, poses, pairs = _against(view, others)
        # As they are, and with mistakes that a pair must be able to show if it is to rule them out.
        changes = [np.diag([each, each, each, 1]) for each in (1, 1.3, 1 / 1.3)]
        changes += [rotation(each * view.surface.up) for each in (0.35, -0.35)]
        tried = poses @ np.array(changes)[:, None]
        matches = Comparison(surfaces, both_ways(pairs)).match(tried)
        fits, *wrong = matches.fit()
        shows_scale, shows_aim = (np.fmax(*two) < fits - 0.15 for two in (wrong[:2], wrong[2:]))
        for at, (other, fit) in enumerate(zip(others, fits, strict=True)):
            motion = _motion(other, view)
            is_level = max(abs(other.surface.lean), abs(view.surface.lean)) < _LEAN
            is_telling = Motion.TURN in motion or is_level
            if other in lagged and Motion.MOVE in motion and is_telling:
                view.fits[other.number] = fit
            if other in lagged and fit > GOOD_FIT:
                view.proves |= motion & ~Motion.DRIVE
                view.proves |= Motion.DRIVE if shows_scale[at] else Motion.NONE
                view.proves |= Motion.AIM if shows_aim[at] else Motion.NONE
        return self._find_break(view, others, matches, fits)

    def _find_break(
        self, view: View, others: list[View], matches: Matches, fits: np.ndarray
    ) -> Break | None:
        # The newest view that disagrees, along with nearly all before it.
        known = np.flatnonzero(np.isfinite(fits))
        usual = self._usual_fit()
        is_poor = fits[known] < max(POOR_FIT, (usual - 0.2) * (len(known) >= 3))
        counts = (is_poor | (fits[known] < usual - 0.08)).cumsum()
        lasts = is_poor & (counts >= 0.75 * np.arange(1, len(known) + 1))
        lasts[:-1] &= is_poor.cumsum()[:-1] >= 2
        if not lasts.any():
            return None
        old = known[: np.flatnonzero(lasts)[-1] + 1]
        ways = np.array([view.way - each.way for each in others]).T
        confirmed, refuted = (
            each[0, old[-2:]].sum() for each in matches.tally(*ways * [[0.05], [0.02]])
        )
        shift = None
        if np.median(fits[old]) < max(POOR_FIT, usual - 0.18):
            shift = _slip(view, [others[at] for at in old], max(usual - 0.1, 0.75))
        is_refuted = confirmed + 10 < _CONTRADICTED * (confirmed + refuted + 10)
        # From about the same place, there is no drift that could excuse a near miss.
        nearby = [at for at in old if max(ways[:, at]) < 1.2 and _leans_alike(others[at], view)]
        far_fits = matches.fit(far_only=True)[0, nearby]
        far_fits = far_fits[np.isfinite(far_fits)]
        if len(far_fits) >= 1 + (Motion.MOVE in _motion(others[old[-1]], view)):
            is_refuted |= np.median(far_fits) < _UNRELATED
        if shift is None and not is_refuted:
            return None
        last = others[old[-1]]
        # It agrees with the view before it, so there is time to see whether the next one does.
        if old[-1] != known[-1] and self._doubted != view.number - 1:
            self._doubted = view.number
            return None
        until_ns, motion = self._joined_to(last, view).stamp_ns, _motion(last, view)
        return Break(until_ns, motion, np.eye(4) if shift is None else invert(shift))

    def _usual_fit(self) -> float:
        """Of neighbouring views. It depends on the sensor, and on how far away things are."""
        fits = [each.fits.get(each.number - 1, 0) for each in self.views[-8:]]
        return float(np.median([each for each in fits if each > 0] or 0.9))

    def _joined_to(self, last: View, new: View) -> View:
        """The view before the first weak link after `last`, or `last` itself if there is none."""
        chain = [*self.views[self.views.index(last) :], new]
        for before, after in pairwise(chain):
            if not after.fits.get(before.number, 0) > GOOD_FIT:
                return before
        return last


def is_at_base(view: View, scale: float = 1.0, slack_m: float = 0.0) -> bool:
    """Whether a view's floor lies at its base frame, with its depth multiplied."""
    if not (view.floor and view.base and view.base.on_floor):
        return False
    under_m = view.floor.below_camera_m * scale - view.base.below_camera_m
    tolerance_m = max(0.04, 0.06 * view.base.below_camera_m)
    return -tolerance_m < under_m < tolerance_m + slack_m


def cells_at_base(view: View) -> int:
    """How many lie on a level surface at the height of the base frame."""
    assert view.base
    surface = view.surface
    gaps_m = np.abs(surface.points_m @ surface.up + view.base.below_camera_m)
    return int(((gaps_m < 0.05) & (surface.normals @ surface.up > 0.9)).sum())


def _has_floor_gone(before: View, view: View) -> bool:
    """Whether a wide floor at the base has turned into one at another height, all at once."""
    if not (is_at_base(before) and before.floor and view.floor and view.base):
        return False
    return bool(
        not is_at_base(view, 1.05, 0.12 * view.base.below_camera_m + 0.02)
        and min(before.floor.area_m2, view.floor.area_m2) > 1.5
        and view.floor.is_lowest
        and (view.way - before.way < 0.4).all()
        and cells_at_base(view) < 0.3 * cells_at_base(before) - 20
    )


def _against(view: View, others: list[View]) -> tuple[list[Surface], np.ndarray, np.ndarray]:
    """Surfaces and poses with the view's last, and the pairs of it and each other one."""
    every = [*others, view]
    pairs = np.array([(len(others), at) for at in range(len(others))])
    return [each.surface for each in every], np.array([each.pose for each in every]), pairs


def _unlikeness(first: View, second: View) -> float:
    moved_m, turned_rad = separation(first.pose, second.pose)
    return moved_m + 3 * turned_rad


def _leans_alike(first: View, second: View) -> bool:
    return abs(first.surface.lean - second.surface.lean) < _LEAN


def _motion(first: View, second: View) -> Motion:
    moved_m, turned_rad = separation(first.pose, second.pose)
    motion = Motion.LOOK
    if moved_m > _APART:
        motion |= Motion.MOVE | Motion.DRIVE
    if turned_rad > _APART:
        motion |= Motion.MOVE | Motion.TURN
    return motion


def _slip(view: View, others: list[View], least_fit: float) -> np.ndarray | None:
    """The shift along the floor that makes a view fit earlier ones, if that is more than drift."""
    others = [each for each in others if _leans_alike(each, view)][-6:]
    points_m = transform(view.pose, view.surface.sample_points_m)
    if not (others and len(points_m)):
        return None
    surfaces, poses, pairs = _against(view, others)
    starts = turns_about(view.pose[:2, 3], np.arange(-3, 4) * 0.3)
    shifts = Comparison(surfaces, pairs).align(poses, starts, 1.2)
    moved = np.repeat(poses[None], len(shifts) + 1, axis=0)
    moved[1:, -1] = shifts @ view.pose
    matches = Comparison(surfaces, both_ways(pairs)).match(moved)
    before, *after = matches.fit()
    fits = np.sort(np.nan_to_num(after))[:, len(others) // 2 :].mean(axis=1)
    fits[(after < before - 0.15).any(axis=1)] = 0
    # It must match more, and not merely push what disagrees out of view.
    matched = matches.closeness.sum(axis=(1, 2))
    if not ((fits > least_fit) & (matched[1:] > 1.15 * matched[0])).any():
        return None
    shifts = shifts[fits > least_fit - 0.03]
    size_m = min(
        np.linalg.norm(transform(each, points_m) - points_m, axis=1).mean() for each in shifts
    )
    moved_m, turned_rad = view.way - others[-1].way
    range_m = np.linalg.norm(points_m - view.pose[:3, 3], axis=1).mean()
    if not 0.2 + 0.15 * moved_m + 0.08 * turned_rad * range_m < size_m < range_m:
        return None
    return min(shifts, key=lambda each: sum(separation(each @ view.pose, view.pose)))
