"""The usual reasons why a camera's views disagree, and a search for the one that fits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL
from onecanvas_ros.ingest.camera.correction import Correction, rotation
from onecanvas_ros.ingest.geometry.trail import (
    GOOD_FIT,
    OFFSETS_S,
    POOR_FIT,
    Trail,
    View,
    poses_after,
)
from onecanvas_ros.memory.surfaces import Comparison, both_ways, turns_about

LOOSE_FIT = 0.85  # below which a cause is worth looking for
_CLEAR_GAIN = 0.08  # in a pair's fit
_PROOF = 0.8  # the least gain of all pairs together
_RIVAL = 0.8  # share of the best cause's gain, from which another is as likely
_UNITS = 0.01, 0.0254, 0.1, 0.2, 0.25, 0.3048, 0.5, 2, 1 / 0.3048, 4, 5, 10
_BODY_TURN = cv2.Rodrigues(BODY_FROM_OPTICAL[:3, :3])[0][:, 0]

Views = Sequence[View]


@dataclass(frozen=True, eq=False)
class Cause:
    """A mistake with one parameter, which is zero for no mistake.

    Attributes:
        step: between `values`, or 0 if only those are possible.
        least: a smaller value is harmless, or is ordinary drift.
        undone: gives the (values, views, 4, 4) poses under which the views would agree.
        correction: undoes it in later frames; None for a fault of the odometry.
    """

    values: np.ndarray
    step: float
    least: float
    undone: Callable[[Views, np.ndarray], np.ndarray]
    describe: Callable[[float], str]
    correction: Callable[[Views, float], Correction] | None = None
    remedy: str = ""


def _poses(views: Views) -> np.ndarray:
    return np.array([each.pose for each in views])


def _stretched(powers: tuple[int, ...], views: Views, logs: np.ndarray) -> np.ndarray:
    return np.asarray(_poses(views) * np.exp(np.outer(logs, powers))[:, None, None])


def _oversteered(views: Views, shares: np.ndarray) -> np.ndarray:
    carriers = np.array([each.carrier for each in views])
    steps = carriers[1:, :3, :3] @ carriers[:-1, :3, :3].swapaxes(1, 2)
    angles_rad = np.outer(shares, np.arctan2(steps[:, 1, 0], steps[:, 0, 0]))
    turns = turns_about((carriers[1:, :2, 3] + carriers[:-1, :2, 3]) / 2, angles_rad)
    totals = [np.tile(np.eye(4), (len(shares), 1, 1))]
    for turn in turns.swapaxes(0, 1):
        totals.append(totals[-1] @ turn)
    return np.asarray(np.stack(totals, axis=1) @ _poses(views))


def _inverted(views: Views, _: np.ndarray) -> np.ndarray:
    inverses = np.linalg.inv([each.carrier for each in views])
    return np.asarray(inverses @ inverses @ _poses(views))[None]


def _turned(
    axis: Callable[[Views], np.ndarray], degrees: np.ndarray, describe: Callable[[float], str]
) -> Cause:
    step_rad = math.radians(6) * (len(degrees) > 3)

    def undone(views: Views, angles_rad: np.ndarray) -> np.ndarray:
        turns = np.array([rotation(each) for each in np.outer(angles_rad, axis(views))])
        return np.asarray(_poses(views) @ turns[:, None])

    return Cause(
        np.radians(degrees),
        step_rad,
        math.radians(3),
        undone,
        lambda angle_rad: describe(math.degrees(angle_rad)),
        lambda views, angle_rad: Correction(turn=rotation(axis(views) * angle_rad)),
        "Correct its mounting in TF.",
    )


def _vertical(views: Views) -> np.ndarray:
    up = np.median([each.surface.up for each in views], axis=0)
    return np.asarray(up / np.linalg.norm(up))


def usual_unit(factor: float) -> float:
    return next((each for each in _UNITS if abs(factor / each - 1) < 0.03), factor)


SCALE = Cause(
    np.arange(-18, 19) * 0.14,
    0.14,
    0.06,
    partial(_stretched, (1, 1, 1, 0)),
    lambda log: f"its depth is about {math.exp(-log):.2g} times the scale of the odometry",
    lambda _, log: Correction(depth_scale=usual_unit(math.exp(log))),
    "Check the unit of depth, and the odometry's wheel size or scale.",
)
RANGES = Cause(
    np.ones(1),
    0,
    0,
    lambda views, _: _poses(views)[None],
    lambda _: "its depth is the distance along each ray, not along the optical axis",
    lambda *_: Correction(ranges=1),
)
DEPTHS = replace(
    RANGES,
    describe=lambda _: "its depth is along the optical axis, and not the distance along each ray",
    correction=lambda *_: Correction(ranges=-1),
)
YAW = _turned(
    _vertical,
    np.arange(-174, 181, 6),
    lambda angle: (
        f"it faces {abs(angle):.0f}° to the {'left' if angle > 0 else 'right'} of "
        "where TF says, or the odometry moves the wrong way"
    ),
)
AXES = _turned(
    lambda _: _BODY_TURN / np.linalg.norm(_BODY_TURN),
    np.array([120, -120]),
    lambda angle: (
        "its images carry a body frame (x forward), not an optical one"
        if angle > 0
        else "its frame already has optical axes, and is turned a second time"
    ),
)
DELAY = Cause(
    OFFSETS_S,
    0.05,
    0.05,
    poses_after,
    lambda offset_s: (
        f"its images are stamped about {abs(offset_s):.2f} s too "
        f"{'late' if offset_s < 0 else 'early'} for the clock of TF"
    ),
    lambda _, offset_s: Correction(time_offset_s=round(offset_s, 2)),
    "Make the driver stamp images with their capture time.",
)
_TILTS = (
    _turned(
        lambda _: np.array([1.0, 0, 0]),
        np.arange(-36, 37, 6),
        lambda angle: (
            f"it looks {abs(angle):.0f}° {'higher' if angle > 0 else 'lower'} than TF says"
        ),
    ),
    *(
        _turned(
            lambda _: np.array([0, 0, 1.0]),
            degrees,
            lambda angle: f"it is rolled by {abs(angle):.0f}° from what TF says",
        )
        for degrees in (np.arange(-24, 25, 6), np.array([-90, 90, 180]))
    ),
)
CAUSES = (
    SCALE,
    RANGES,
    DEPTHS,
    YAW,
    AXES,
    *_TILTS,
    Cause(
        np.arange(-11, 12) * 0.1,
        0.1,
        0.06,
        partial(_stretched, (-1, -1, 0, 0)),
        lambda log: f"its true focal length is about {math.exp(log):.2g} times the calibrated one",
        lambda _, log: Correction(focal_scale=usual_unit(math.exp(log))),
        "Calibrate the camera at this resolution.",
    ),
    DELAY,
    Cause(
        np.array([-2, *np.arange(-0.6, 1.05, 0.1)]),
        0.1,
        0.1,
        _oversteered,
        lambda share: (
            f"the robot turns about {1 + share:.2g} times as far as its odometry says"
            if share > -1
            else "the odometry is mirrored: it turns left when the robot turns right"
        ),
        remedy="Correct the odometry's wheel separation, gyro or axes.",
    ),
    Cause(
        np.ones(1),
        0,
        0,
        _inverted,
        lambda _: "its pose is published inverted",
        remedy="Swap the parent and the child where that transform is made.",
    ),
)


@dataclass(frozen=True)
class Suspect:
    cause: Cause
    value: float

    def __str__(self) -> str:
        return self.cause.describe(self.value)

    def fits(self, views: Views, pairs: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Of some pairs, with this mistake undone."""
        return np.asarray(_fits(self.cause, views, pairs, before, np.array([self.value]))[0])


@dataclass(frozen=True)
class Explanation:
    """Attributes:
    suspects: the best, then any that explain nearly as much.
    correction: of the best, if a camera can be corrected for it.
    is_proven: separate stretches of the way show it, so it is not one slip of the odometry.
    since: the index of the first view that the mistake is surely in.
    right_until_ns: if that is not 0, the stamp after which it may have begun.
    """

    suspects: list[Suspect]
    correction: Correction | None
    is_proven: bool
    since: int
    right_until_ns: int | None

    @property
    def is_clear(self) -> bool:
        return self.is_proven and len(self.suspects) == 1


def mended(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Which pairs lose much of their misfit, and then fit well."""
    gains = _gains(before, after)
    return np.asarray((after > GOOD_FIT) & (gains > _CLEAR_GAIN) & (gains > 0.6 * (1 - after)))


def spoiled(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    losses = -_gains(before, after)
    return np.asarray((before > GOOD_FIT) & (losses > _CLEAR_GAIN) & (losses > 0.6 * (1 - before)))


def explain(trail: Trail, causes: Sequence[Cause]) -> Explanation | None:
    """None if no usual mistake explains the poor fits, or a harmless one does."""
    views, (pairs, before) = trail.views, trail.pairs()
    # Views that do not overlap may be made to by chance. They count only if few views do.
    if np.isnan(before[pairs[:, 1] - pairs[:, 0] == 1][-8:]).sum() < 6:
        pairs, before = pairs[np.isfinite(before)], before[np.isfinite(before)]
    tried = _ranked(views, pairs, before, causes) if len(pairs) else []
    suspects = [each for gain, each, _ in tried if gain.max() >= _RIVAL * tried[0][0].max()]
    if not suspects or any(abs(each.value) < each.cause.least for each in suspects):
        return None

    gains, best, after = tried[0]
    is_recent = pairs[:, 0] >= pairs[gains.argmax(), 0]
    is_mended, is_spoiled = mended(before, after) & is_recent, spoiled(before, after)
    is_left = (before < POOR_FIT) & ~(after > POOR_FIT)
    if 4 * (is_spoiled & is_recent).sum() + (is_left & is_recent).sum() >= is_mended.sum():
        return None
    is_new = is_spoiled.sum() > 0.2 * is_mended.sum()  # it would have begun on the way
    at_break = np.array([views[newer].breaks for newer in pairs[:, 1]])
    is_repeated = _stretches(pairs[is_mended]) >= 2 + is_new
    is_repeated |= is_mended.sum() >= 8 and not is_spoiled.any()
    if not (is_proven := bool(is_repeated and _gains(before, after)[is_mended].sum() > _PROOF)):
        is_stark = is_mended & (after > 0.8) & (before < (0.7 if best.cause is DELAY else 0.5))
        may_be_ramp = any(each.cause in _TILTS for each in suspects)
        if may_be_ramp or (1 + at_break)[is_stark].sum() < 2 + is_new:
            return None

    # It began after the last views that it would spoil, or with a view that it cannot join up.
    left, joined = (
        np.bincount(pairs[each, 1], minlength=len(views)) for each in (is_left, after > POOR_FIT)
    )
    is_end = (is_spoiled & is_new) | (is_left & at_break) | (left > 3 * joined + 1)[pairs[:, 1]]
    since = int(pairs[is_end, 1].max(initial=0))
    first = min(since, pairs[mended(before, after), 1].min() - 1)
    until_ns = views[first].stamp_ns - 1 if since else None
    correction = best.cause.correction(views[since:], best.value) if best.cause.correction else None
    return Explanation(suspects, correction, is_proven, since, until_ns)


def _ranked(
    views: Views, pairs: np.ndarray, before: np.ndarray, causes: Sequence[Cause]
) -> list[tuple[np.ndarray, Suspect, np.ndarray]]:
    """(`_recent_gains`, suspect, fits with it undone) for the likeliest, the best first."""
    sample = _sample(pairs, before)

    def best_of(cause: Cause, values: np.ndarray, exact: bool = False) -> tuple[float, Suspect]:
        after = _fits(cause, views, pairs[sample], before[sample], values, exact)
        totals = _recent_gains(before[sample], after).max(axis=1)
        at = int(np.argmax(totals - 1e-3 * np.abs(values)))
        return float(totals[at]), Suspect(cause, float(values[at]))

    def refined(suspect: Suspect, share: float) -> Suspect:
        nearby = suspect.value + np.linspace(-1, 1, 9) * suspect.cause.step * share
        return best_of(suspect.cause, nearby, exact=True)[1] if suspect.cause.step else suspect

    rough = sorted((best_of(each, each.values) for each in causes), key=lambda each: -each[0])
    least = max(_CLEAR_GAIN, rough[0][0] / 2)
    suspects = [refined(refined(each, 1), 0.25) for gain, each in rough[:4] if gain > least]
    # Driving towards a wall shows that a camera faces aside, but not to which side.
    suspects += [Suspect(YAW, -s.value) for s in suspects if s.cause is YAW and abs(s.value) < 3]
    tried = []
    for each in suspects:
        after = each.fits(views, pairs, before)
        rarity = min(0.1 * spoiled(before, after).sum(), 0.6)  # of a mistake that began on the way
        tried.append((_recent_gains(before, after) - rarity, each, after))
    return sorted(tried, key=lambda each: -each[0].max())


def _stretches(pairs: np.ndarray) -> int:
    """How many of these pairs can be chosen so that no two share a part of the way."""
    count, reached = 0, -1
    for older, newer in sorted(pairs.tolist(), key=lambda pair: pair[1]):
        if older > reached:
            count, reached = count + 1, newer
    return count


def _sample(pairs: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """The indices of a few recent pairs: poor ones, good ones, and those that do not overlap."""
    newest_first, chosen = np.lexsort((pairs[:, 0], -pairs[:, 1])), set()
    is_near = pairs[:, 1] - pairs[:, 0] <= 2
    for kind, count in (
        (fits < LOOSE_FIT, 8),
        (fits >= LOOSE_FIT, 4),
        (np.isnan(fits) & is_near, 2),
    ):
        found = newest_first[kind[newest_first]][: 3 * count]
        chosen.update(found[:: max(len(found) // count, 1)][:count].tolist())
    return np.array(sorted(chosen))


def _fits(
    cause: Cause,
    views: Views,
    pairs: np.ndarray,
    before: np.ndarray,
    values: np.ndarray,
    exact: bool = False,
) -> np.ndarray:
    used = set(pairs.ravel().tolist())
    surfaces = [each.surface for each in views]
    for at in used if cause in (RANGES, DEPTHS) else ():
        surfaces[at] = surfaces[at].from_ranges if cause is RANGES else surfaces[at].as_ranges
    poses = cause.undone(views, values)
    has_pose = np.isfinite(poses[..., 0, 0])
    poses = np.where(has_pose[..., None, None], poses, np.eye(4))
    after = Comparison(surfaces, both_ways(pairs)).match(poses, exact).fit()
    return np.where(has_pose[:, pairs].all(axis=2), after, before)


def _gains(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Views that do not overlap are as good as middling, but losing an overlap gains nothing."""
    before = np.nan_to_num(before, nan=0.6)
    return np.where(np.isnan(after), np.minimum(before, 0.6), after) - before


def _recent_gains(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The total gain from each pair on."""
    return _gains(before, after)[..., ::-1].cumsum(axis=-1)[..., ::-1]
