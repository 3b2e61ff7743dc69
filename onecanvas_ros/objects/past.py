"""Joins the memory's changes with what a detector knows of them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.geometry import invert, transform
from onecanvas_ros.core.records import Change, ChangedPlace, Keyframe, Origin
from onecanvas_ros.memory.canvas.placement import offsets_from
from onecanvas_ros.memory.visibility import look_at
from onecanvas_ros.objects.association import nearness
from onecanvas_ros.objects.crops import crop_jpeg
from onecanvas_ros.objects.recognition import Recognizer
from onecanvas_ros.objects.upright import upright
from onecanvas_ros.objects.voting import Voter

_VIEWS, _NAMES = 3, 3  # that are tried for a label
_AHEAD_NS = 5 * 10**9  # by which a caller's clock may lead the newest stamp
_CONTEXT = 0.2  # of a crop's side, around the change


def since_ns(stamp_ns: int, last_s: float, now_ns: int) -> int:
    """The start of a span that is given by a stamp, or by its length; 0 if it has none."""
    if stamp_ns and last_s:
        raise InvalidQueryError("The request has two times.", "Give the one or the other.")
    if not 0 <= stamp_ns <= now_ns + _AHEAD_NS:
        raise InvalidQueryError(
            f"The time {stamp_ns / 1e9:.0f} s is not in the past: the sensors' clock is at "
            f"{now_ns / 1e9:.0f} s.",
            "Give a time on that clock, or say how far to look back.",
        )
    return round(max(now_ns - last_s * 1e9, 0)) if last_s else stamp_ns


def with_past(keyframes: Sequence[Keyframe], changes: Sequence[Change]) -> list[Keyframe]:
    """With the views of things that have gone, where the memory no longer holds them."""
    held = {(each.stamp_ns, each.camera) for each in keyframes}
    past = {
        (view.stamp_ns, view.camera): view
        for each in changes
        for view in (each.before, each.after)
        if not each.appeared and (view.stamp_ns, view.camera) not in held
    }
    if not past:
        return list(keyframes)
    return sorted([*keyframes, *past.values()], key=lambda e: (not e.restored, e.stamp_ns))


def label_of(
    change: Change,
    keyframes: Sequence[Keyframe],
    finder: Recognizer | Voter,
    floor_m: float | None,
    check: Callable[[], None],
) -> str:
    """Empty unless a thing that the detector is sure of fills the place."""
    best, centre_m = change.shown_in, np.mean(change.bounds_m, axis=0)
    reach_m = 0.2 + np.linalg.norm(np.ptp(change.points_m, axis=0)) / 2

    def shown(view: Keyframe) -> float:
        is_then = (
            view.stamp_ns >= change.noticed_ns
            if change.appeared
            else view.stamp_ns <= change.before_ns
        )
        if not is_then or view.stamp_ns == best.stamp_ns:
            return 0.0
        return float(look_at(view, change.points_m, np.array(0.0)).shown.mean())

    others = [each for each in sorted(keyframes, key=shown)[1 - _VIEWS :] if shown(each) > 0.6]
    views = [upright(each) for each in sorted([best, *others], key=lambda each: each.stamp_ns)]
    guesses = []
    for view in views:
        check()
        guesses += [e for e in finder.guesses(view) if math.dist(e.position_m, centre_m) < reach_m]
    # The nearest first, and of two names for one box the narrower, which comes second.
    guesses.reverse()
    ranked = sorted(guesses, key=lambda each: math.dist(each.position_m, centre_m))
    for name in [*dict.fromkeys(each.name for each in ranked)][:_NAMES]:
        for verdict in finder.find((name,), views, floor_m, check):
            shares = nearness(change.points_m, verdict.instance.points_m[:256], 0.15)
            if verdict.confidence > finder.unasked_confidence and min(shares) > 0.5:
                return name
    return ""


def described(change: Change, label: str, robot: Origin) -> ChangedPlace:
    x_m, y_m, z_m = np.mean(change.bounds_m, axis=0).tolist()
    across_m, along_m, up_m = np.ptp(change.points_m, axis=0).tolist()
    right_m, _, ahead_m = offsets_from(robot, np.array([x_m, y_m, z_m]))
    return ChangedPlace(
        appeared=change.appeared,
        label=label,
        position_m=(x_m, y_m, z_m),
        size_m=(across_m, along_m, up_m),
        distance_m=math.hypot(right_m, ahead_m),
        bearing_rad=math.atan2(-right_m, ahead_m),
        before_ns=change.before_ns,
        noticed_ns=change.noticed_ns,
        crop_before=_crop(change.before, change.points_m),
        crop_after=_crop(change.after, change.points_m),
    )


def _crop(view: Keyframe, points_m: np.ndarray) -> bytes:
    photo = view.photo
    pixels = photo.intrinsics.project(transform(invert(view.fixed_from_camera), points_m))
    shares = np.nan_to_num(np.transpose(pixels) / photo.source_hw[::-1], nan=0.5).clip(0, 1)
    margin = _CONTEXT * np.ptp(shares, axis=0).max()
    left, top = (shares.min(axis=0) - margin).clip(0, 1).tolist()
    right, bottom = (shares.max(axis=0) + margin).clip(0, 1).tolist()
    return crop_jpeg(photo, (left, top, right, bottom))
