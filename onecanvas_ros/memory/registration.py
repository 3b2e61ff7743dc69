"""Finds where earlier keyframes lie among the present ones, or that the frames cannot tell."""

import math
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from onecanvas_ros.core.geometry import camera_heading, transform
from onecanvas_ros.core.records import Keyframe, KeyframeImages
from onecanvas_ros.memory.surfaces import (
    GRID_HW,
    Comparison,
    Surface,
    both_ways,
    turns_about,
)

_VIEWS, _RECENT = 8, 48  # of the present keyframes, how many are used, and among how many
_PARTNERS = 3  # earlier keyframes for each of those
_LEAST_SHARED = 60  # samples
_CONTRADICTED, _CLOSE, _EXACT = 0.3, 0.85, 0.9  # fits
_REFUTED, _MOVED = 0.025, 0.1  # shares of samples that may be seen through
_HINT_M, _ELSEWHERE_M, _SAME_M = 1.0, 0.3, 0.08
_HEADINGS, _PLACES = 4, 6  # that a search without a guess tries


class Registration(NamedTuple):
    """`pose` is None unless the frames show it. `fit` is at the first guess; NaN if unknown."""

    pose: np.ndarray | None
    fit: float = math.nan

    @property
    def is_contradicted(self) -> bool:
        return self.pose is None and self.fit < _CONTRADICTED


class _Trial(NamedTuple):
    pose: np.ndarray
    fit: float
    refuted: float  # the share of the samples that the other side sees through
    shared: float  # samples that match
    covered: float  # the share of the present samples that do
    loosest: np.ndarray  # the direction along the floor that the surfaces constrain least


def register(
    present: Sequence[Keyframe],
    earlier: Sequence[Keyframe],
    guesses: Sequence[np.ndarray],
    hints: Sequence[np.ndarray] = (),
    is_old: bool = False,
) -> Registration:
    """Poses here are `fixed_from_earlier`. Both sets need a sensor's depth.

    Guesses come from odometry, a map or a user. Hints come from the frames, so need more proof.
    With `is_old`, some furniture may have moved since.
    """
    recent = present[-_RECENT:]
    scene = _Scene(recent[:: -math.ceil(len(recent) / _VIEWS)], earlier)
    if not len(scene.points_m):
        return Registration(None)
    given = [scene.tried(each) for each in guesses]
    aligned = [scene.tried(each, _ELSEWHERE_M) for each in guesses]
    aligned += [scene.tried(each, _HINT_M) for each in hints]
    aligned += [scene.tried(each, _ELSEWHERE_M) for each in scene.places(guesses[0])]
    # One view of a corner fits many rooms, and a room's walls fit it when turned right round.
    has_looked_round = (
        len({round(camera_heading(each.fixed_from_camera) / 0.7) for each in recent}) > 3
    )

    def stands_out(trial: _Trial, margin: float) -> bool:
        """The poorer its fit is, as in a real and cluttered room, the more it must lead by."""
        doubt = 0.3 * max(_CLOSE - trial.fit, 0)
        steps = turns_about(np.zeros(2), np.zeros(2), np.outer([1, -1], trial.loosest))
        if any(scene.tried(each @ trial.pose).fit > trial.fit - 0.02 - doubt for each in steps):
            return False
        return not any(
            each.fit > trial.fit - margin - doubt
            and each.shared > 0.4 * trial.shared
            and scene.apart_m(each.pose, trial.pose) > _ELSEWHERE_M
            for each in aligned
        )

    least, margin = (0.45, -0.02) if has_looked_round else (0.6, 0.03)
    for exact, near in zip(given, aligned, strict=False):
        off_m = scene.apart_m(exact.pose, near.pose)
        trial = exact if off_m < _SAME_M or exact.fit > near.fit else near
        most_refuted = _MOVED if is_old and has_looked_round and trial is exact else _REFUTED
        fits = trial.fit > least + 0.2 * (trial is near) and trial.refuted < most_refuted
        if fits and (trial is exact or off_m < 2 * _ELSEWHERE_M) and stands_out(trial, margin):
            return Registration(trial.pose, given[0].fit)
    # Where the guess overlaps nothing, the robot may well be somewhere new that looks alike.
    covered = 0.5 if given[0].fit >= 0 else 0.75
    fitting = [
        each
        for each in aligned
        if each.fit > 0.65 and each.refuted < _REFUTED and each.covered > covered
    ]
    if not has_looked_round:
        hinted = aligned[len(guesses) :][: len(hints)] if len(recent) >= 4 else []
        fitting = [each for each in hinted if each.fit > _EXACT and each.refuted < _REFUTED]
    if fitting:
        best = max(fitting, key=lambda each: each.fit)
        if stands_out(best, 0.07):
            return Registration(best.pose, given[0].fit)
    return Registration(None, float(np.fmax(given[0].fit, aligned[0].fit)))


def without_drift(
    present: Sequence[Keyframe], earlier: Sequence[Keyframe], reach_m: float
) -> Registration:
    """The small shift of the earlier keyframes under which they fit best, and that fit."""
    scene = _Scene(present, earlier)
    if not len(scene.points_m):
        return Registration(None)
    best = scene.tried(np.eye(4))
    if not best.fit > _CLOSE:
        aligned = scene.tried(scene.tried(np.eye(4), reach_m).pose, 2 * _SAME_M)
        # What has been moved can pull the views a little apart, and fit a little better so.
        best = best if aligned.fit < best.fit + 0.1 else aligned
    return Registration(best.pose, best.fit)


def looks_the_same(present: Keyframe, earlier: Keyframe, guess: np.ndarray) -> bool:
    return _Scene([present], [earlier]).tried(guess).fit > _CLOSE


_cache: weakref.WeakKeyDictionary[KeyframeImages, tuple[Surface, np.ndarray]] = (
    weakref.WeakKeyDictionary()
)


def _view(keyframe: Keyframe) -> tuple[Surface, np.ndarray]:
    """Its surface, and the (cells, 3) logarithms of its colours."""
    photo = keyframe.photo
    if photo not in _cache:
        depth_m = photo.depth_mm / np.float32(1000)
        colours = cv2.resize(photo.image, GRID_HW[::-1], interpolation=cv2.INTER_AREA)
        _cache[photo] = (
            Surface.of(depth_m, photo.intrinsics, photo.source_hw, keyframe.fixed_from_camera),
            np.log(colours.reshape(-1, 3) + np.float32(25)),
        )
    return _cache[photo]


class _Scene:
    """The present keyframes, followed by the earlier ones."""

    def __init__(self, present: Sequence[Keyframe], earlier: Sequence[Keyframe]) -> None:
        keyframes, self._count = (*present, *earlier), len(present)
        self._surfaces, self._colours = zip(*map(_view, keyframes), strict=True)
        self._poses = np.array([each.fixed_from_camera for each in keyframes])
        self._walls = [
            (
                transform(pose, each.sample_points_m),
                each.sample_normals @ pose[:2, :3].T,
            )
            for each, pose in zip(self._surfaces, self._poses, strict=True)
        ]
        self._lenses = np.array([each.pinhole.matrix for each in self._surfaces[self._count :]])
        self.points_m = np.concatenate([points_m for points_m, _ in self._walls[: self._count]])

    def apart_m(self, first: np.ndarray, second: np.ndarray) -> float:
        moved_m = transform(first @ np.linalg.inv(second), self.points_m) - self.points_m
        return float(np.linalg.norm(moved_m, axis=1).mean())

    def tried(self, pose: np.ndarray, reach_m: float = 0.0) -> _Trial:
        """With a reach, the pose is first refined."""
        pairs = self._pairs(pose)
        if reach_m and len(pairs):
            comparison = Comparison(self._surfaces, pairs, whole=True)
            pose = (
                np.linalg.inv(comparison.align(self._placed(pose), np.eye(4)[None], reach_m)[0])
                @ pose
            )
        if not len(pairs):
            return _Trial(pose, math.nan, 1, 0, 0, np.zeros(2))
        comparison = Comparison(self._surfaces, both_ways(pairs), whole=True)
        matches = comparison.match(self._placed(pose)[None], exact=True)
        close = matches.closeness[0].copy()
        best = np.zeros((self._count, close.shape[1]))
        normals, counts = np.zeros((2, 2)), [len(each.samples) for each in self._surfaces]
        for at, (source, target) in enumerate(both_ways(pairs)):
            own, count = close[at, : counts[source]], counts[source]
            changes = self._colours[target][matches.cells[0, at, :count]]
            changes = changes - self._colours[source][self._surfaces[source].samples]
            # Exposure and white balance differ between any two frames.
            changes -= own @ changes / (own.sum() + 1)
            own *= np.abs(changes).max(axis=1) < 0.45
            if source < self._count:
                best[source] = np.maximum(best[source], close[at])
                normals += (self._walls[source][1].T * own) @ self._walls[source][1]
        visible = matches.is_visible.sum()
        confirmed, refuted = map(np.sum, matches.tally(*np.zeros((2, len(pairs)))))
        return _Trial(
            pose,
            float(close.sum() / visible) if visible >= _LEAST_SHARED else math.nan,
            float(refuted / max(confirmed + refuted, 1)),
            float(close.sum()),
            float(best.sum() / max(len(self.points_m), 1)),
            np.linalg.eigh(normals)[1][:, 0] * _ELSEWHERE_M,
        )

    def places(self, guess: np.ndarray) -> list[np.ndarray]:
        """Poses under which the floor plans of the upright surfaces match best."""
        here_m, here = map(np.concatenate, zip(*self._walls[: self._count], strict=True))
        there_m, there = map(np.concatenate, zip(*self._walls[self._count :], strict=True))
        if not len(there_m):
            return []
        there_m, there = transform(guess, there_m)[:, :2], there @ guess[:2, :2].T
        spectra = [
            np.fft.rfft(np.histogram(np.arctan2(y, x), 120, (-math.pi, math.pi))[0])
            for x, y in (here.T, there.T)
        ]
        votes = np.fft.irfft(spectra[0] * spectra[1].conj() * np.exp(-((np.arange(61) / 20) ** 2)))
        peaks = np.flatnonzero((votes > np.roll(votes, 1)) & (votes >= np.roll(votes, -1)))
        cell_m = max(0.2, float(np.ptp(there_m, axis=0).max()) / 300)
        template, corner_m = _plan(here_m[:, :2], here, cell_m, np.zeros(2, int))
        found = []
        for peak in peaks[np.argsort(-votes[peaks])][:_HEADINGS]:
            turn = turns_about(np.zeros(2), np.array(peak * math.tau / 120))
            flat = turn[:2, :2].T
            plan, low_m = _plan(there_m @ flat, there @ flat, cell_m, np.array(template.shape[:2]))
            scores = cv2.matchTemplate(cv2.GaussianBlur(plan, (3, 3), 0), template, cv2.TM_CCORR)
            is_peak = scores == cv2.dilate(scores, np.ones((5, 5), np.uint8))
            cells = np.argwhere(is_peak & (scores > 0.5 * scores.max()))
            for cell in cells[np.argsort(-scores[tuple(cells.T)])][:3]:
                move = turns_about(np.zeros(2), np.array(0.0), corner_m - low_m - cell * cell_m)
                found.append((float(scores[tuple(cell)]), move @ turn @ guess))
        return [pose for _, pose in sorted(found, key=lambda each: -each[0])[:_PLACES]]

    def _placed(self, pose: np.ndarray) -> np.ndarray:
        return np.concatenate([self._poses[: self._count], pose @ self._poses[self._count :]])

    def _pairs(self, pose: np.ndarray) -> np.ndarray:
        """(present, earlier): for each of the first, the nearby ones that have it most in view."""
        earlier = self._placed(pose)[self._count :]
        cameras, pairs = self._lenses @ np.linalg.inv(earlier)[:, :3], []
        for at, (points_m, normals) in enumerate(self._walls[: self._count]):
            uz, vz, z_m = (cameras[..., :3] @ points_m[::6].T + cameras[..., 3:]).swapaxes(0, 1)
            inside = (uz > 0) & (uz < GRID_HW[1] * z_m) & (vz > 0) & (vz < GRID_HW[0] * z_m)
            # From the next room, a wall is in view too, but that is its other side.
            inside &= ((earlier[:, None, :2, 3] - points_m[::6, :2]) * normals[::6]).sum(axis=2) > 0
            shares = inside.sum(axis=1) / max(inside.shape[1], 1)
            apart_m = np.linalg.norm(earlier[:, :3, 3] - self._poses[at, :3, 3], axis=1)
            best = np.argsort(-shares / (1 + apart_m))[:_PARTNERS]
            pairs += [(at, self._count + each) for each in best if shares[each] > 0.1]
        return np.array(pairs)


def _plan(
    points_m: np.ndarray, normals: np.ndarray, cell_m: float, margin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A grid over x and y of the normals of the walls in each cell, and its low corner."""
    low_m = points_m.min(axis=0) - margin * cell_m
    cells = ((points_m - low_m) / cell_m).astype(int)
    plan = np.zeros((*(cells.max(axis=0) + 1 + margin), 2), np.float32)
    np.add.at(plan, tuple(cells.T), normals)
    return plan / np.maximum(np.linalg.norm(plan, axis=2, keepdims=True), 1), low_m
