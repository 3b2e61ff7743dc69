"""Checks on candidate objects, shared by `recognition` and `voting`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.geometry import transform
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.memory.visibility import look_at
from onecanvas_ros.objects.association import nearness
from onecanvas_ros.objects.box_fit import ObjectInstance
from onecanvas_ros.objects.box_to_3d import overlap, rough_place

_BEFORE_NS = 60 * 10**9  # earlier frames may predate a flat object, which depth cannot reveal


class Verdict(NamedTuple):
    instance: ObjectInstance
    confidence: float
    is_accepted: bool


class Guess(NamedTuple):
    """One box's best label, and roughly where and how large that is."""

    name: str
    position_m: tuple[float, float, float]
    size_m: float


def guess(view: Keyframe, name: str, box: Sequence[float]) -> Guess | None:
    if not (place := rough_place(view, box)):
        return None
    x_m, y_m, z_m = transform(view.fixed_from_camera, place[0]).tolist()
    return Guess(name, (x_m, y_m, z_m), place[1])


def should_show(instance: ObjectInstance, keyframe: Keyframe) -> bool:
    """Whether a detection is expected in this frame: it is near enough, and not too early."""
    range_m, *sighted_m = (
        math.dist(each.fixed_from_camera[:3, 3], instance.centre_m)
        for each in (keyframe, *(sighting.keyframe for sighting in instance.sightings))
    )
    too_early = keyframe.stamp_ns < instance.sightings[0].keyframe.stamp_ns - _BEFORE_NS
    return range_m < 1.5 * max(sighted_m) and not too_early


def is_in(weaker: ObjectInstance, stronger: ObjectInstance) -> bool:
    """Whether `weaker` is a part of `stronger`, or the same object under another label."""
    within_m = 0.04 + 0.08 * float(np.linalg.norm(weaker.size_m))
    if np.linalg.norm(stronger.outside_m(weaker.centre_m)) > within_m:
        return False
    if weaker.label == stronger.label:
        return bool((stronger.outside_m(weaker.points_m).max(axis=1) < within_m).mean() > 0.6)
    return min(nearness(weaker.points_m[:256], stronger.points_m[:256], within_m)) > 0.7


def is_duplicate(weaker: ObjectInstance, stronger: ObjectInstance) -> bool:
    """Whether two with one label are one object: they overlap, or one view misplaced it."""
    sizes_m = np.linalg.norm([weaker.size_m, stronger.size_m], axis=1)
    if math.dist(weaker.centre_m, stronger.centre_m) > sizes_m.sum():
        return False
    for part, whole in ((weaker, stronger), (stronger, weaker)):
        if (whole.outside_m(part.points_m).max(axis=1) < 0.03).mean() > 0.4:
            return True
    if {each.index for each in weaker.sightings} & {each.index for each in stronger.sightings}:
        return False
    look = look_at(weaker.best.keyframe, stronger.points_m[:128], np.array(0.0))
    places = np.array([look.across, look.down])[:, np.isfinite(look.across)].clip(0, 1)
    box = [*places.min(axis=1, initial=1), *places.max(axis=1, initial=0)]
    return overlap(weaker.best.lifted.detection.box, box)[0] > 0.4
