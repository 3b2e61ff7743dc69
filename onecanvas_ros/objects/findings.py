"""What a search takes and gives, and the making of its results from verified objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import LocateConfig
from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.geometry import invert, transform
from onecanvas_ros.core.records import Change, Keyframe, LocatedObject, Origin
from onecanvas_ros.core.records.objects import Vector
from onecanvas_ros.memory.canvas.placement import offsets_from
from onecanvas_ros.memory.floor import Floor
from onecanvas_ros.objects.box_fit import ObjectInstance
from onecanvas_ros.objects.crops import crop_jpeg
from onecanvas_ros.objects.nav_goals import GoalCandidates, find_goal_candidates
from onecanvas_ros.objects.verification import Verdict


@dataclass(frozen=True)
class Options:
    """What one request may set for itself. Zero means the default."""

    min_confidence: float = 0.0
    robot_radius_m: float = 0.0

    def __post_init__(self) -> None:
        for name, value, most in (
            ("min_confidence", self.min_confidence, 1),
            ("The robot's radius", self.robot_radius_m, limits.ROBOT_RADIUS_M),
        ):
            if not 0 <= value <= most:
                raise InvalidQueryError(
                    f"{name} is {value:g}.", f"Give up to {most:g}, or 0 for the default."
                )


USUAL = Options()


class Findings(NamedTuple):
    """Only `objects` have goals. `rejected` are the candidates with too little confidence."""

    objects: list[LocatedObject]
    gone: list[LocatedObject]
    rejected: list[LocatedObject]


class Found(NamedTuple):
    """The part of a result that is independent of the robot's pose. Must hold no keyframe."""

    located: LocatedObject
    goals: GoalCandidates | None  # None if the confidence is too low to report it


def sorted_out(found: Sequence[Found], names: tuple[str, ...], robot: Origin) -> Findings:
    there = [each for each in found if each.located.gone_ns is None]
    objects, gone, rejected = (
        [_seen_from(robot, each) for each in own]
        for own in (
            [each for each in there if each.goals],
            [each for each in found if each.goals and each.located.gone_ns is not None],
            [each for each in there if not each.goals],
        )
    )
    objects.sort(key=lambda each: (names.index(each.label), each.distance_m))
    gone.sort(key=lambda each: (names.index(each.label), -each.last_seen_ns))
    return Findings(objects, gone, rejected)


def goals_for(
    instance: ObjectInstance,
    keyframes: Sequence[Keyframe],
    floor: Floor | None,
    settings: LocateConfig | None,
) -> GoalCandidates:
    if instance.gone_ns is not None:
        return GoalCandidates("It has gone: its place has since been seen empty.")
    if not settings:
        return GoalCandidates("The search is still under way.")
    return find_goal_candidates(instance, keyframes, floor, settings)


def described(
    verdict: Verdict, keyframes: Sequence[Keyframe], changes: Sequence[Change], with_crop: bool
) -> LocatedObject:
    instance, best = verdict.instance, verdict.instance.best
    seen_ns, gone_ns = instance.sightings[-1].keyframe.stamp_ns, instance.gone_ns
    # A resting camera keeps one frame of all the time for which it saw the same.
    for each in changes if gone_ns is not None else ():
        is_its = not each.appeared and each.before.stamp_ns <= seen_ns <= each.before_ns
        if is_its and (instance.outside_m(each.points_m).max(axis=1) < 0.1).mean() > 0.5:
            seen_ns, gone_ns = each.before_ns, each.noticed_ns
    return LocatedObject(
        label=instance.label,
        confidence=verdict.confidence,
        position_m=_vector(instance.centre_m),
        size_m=_vector(instance.size_m),
        heading_rad=instance.heading_rad,
        distance_m=math.nan,
        bearing_rad=math.nan,
        last_seen_ns=seen_ns,
        gone_ns=gone_ns,
        sightings=len(instance.sightings),
        depth_estimated=best.keyframe.estimated,
        mark_m=_vector(instance.mark_m()),
        goal=None,
        no_goal_reason="",
        is_whole=_in_one_image(instance, keyframes, top=False),
        is_top_seen=_in_one_image(instance, keyframes, top=True),
        crop=crop_jpeg(best.keyframe.photo, best.lifted.detection.box) if with_crop else b"",
        outline_m=tuple((x_m, y_m) for x_m, y_m in instance.outline_m().tolist()),
        seen_from_m=_vector(best.keyframe.fixed_from_camera[:3, 3]),
    )


def _in_one_image(instance: ObjectInstance, keyframes: Sequence[Keyframe], top: bool) -> bool:
    """Whether some camera had all of its points, or all of its `top`, within the image."""
    points_m = instance.points_m[:256]
    points_m = points_m[points_m[:, 2] >= np.percentile(points_m[:, 2], 95)] if top else points_m
    for each in instance.sightings:
        keyframe = keyframes[each.index]  # not turned upright, which would move the image's edges
        pixels = keyframe.photo.intrinsics.project(
            transform(invert(keyframe.fixed_from_camera), points_m)
        )
        inside = np.abs(np.transpose(pixels) / keyframe.photo.source_hw[::-1] - 0.5) < 0.485
        is_cut = each.lifted.detection.box[1] < 0.02 if top else each.is_cut_off
        if not is_cut and inside.all(axis=1).mean() > (0.5 if top else 0.98):
            return True
    return False


def _seen_from(robot: Origin, found: Found) -> LocatedObject:
    position_m = np.array(found.located.position_m)
    right_m, _, ahead_m = offsets_from(robot, position_m)
    return replace(
        found.located,
        distance_m=math.hypot(right_m, ahead_m),
        bearing_rad=math.atan2(-right_m, ahead_m),
        goal=found.goals.goal(robot, position_m) if found.goals else None,
        no_goal_reason=found.goals.reason if found.goals else "",
    )


def _vector(values: np.ndarray) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
