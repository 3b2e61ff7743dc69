"""The node's replies, as the package's own records."""

import dataclasses
import math
from typing import Any

from onecanvas_ros.core.records import Answer, ChangedPlace, LocatedObject, Origin, Timings
from onecanvas_ros.ingest.messages import nanoseconds
from onecanvas_ros.ros.conversions import METHODS, PLAIN_ANSWER_FIELDS


def _xyz(point: Any) -> tuple[float, float, float]:
    return point.x, point.y, point.z


def origin(pose: Any) -> Origin:
    """Of a level pose."""
    turn = pose.orientation
    return Origin.at(_xyz(pose.position), math.remainder(2 * math.atan2(turn.z, turn.w), math.tau))


def located(message: Any) -> LocatedObject:
    return LocatedObject(
        label=message.label,
        confidence=message.confidence,
        position_m=_xyz(message.position),
        size_m=_xyz(message.size),
        heading_rad=message.heading,
        distance_m=message.distance,
        bearing_rad=message.bearing,
        last_seen_ns=nanoseconds(message.last_seen),
        sightings=message.sightings,
        depth_estimated=message.depth_estimated,
        mark_m=_xyz(message.mark.point),
        goal=origin(message.goal.pose) if message.has_goal else None,
        no_goal_reason=message.no_goal_reason,
        is_whole=message.is_whole,
        crop=bytes(message.crop),
    )


def change(message: Any) -> ChangedPlace:
    return ChangedPlace(
        appeared=message.appeared,
        label=message.label,
        position_m=_xyz(message.position),
        size_m=_xyz(message.size),
        distance_m=message.distance,
        bearing_rad=message.bearing,
        before_ns=nanoseconds(message.last_unchanged),
        noticed_ns=nanoseconds(message.noticed),
        crop_before=bytes(message.crop_before),
        crop_after=bytes(message.crop_after),
    )


def answer(message: Any) -> Answer:
    return Answer(
        question=message.question,
        origin=origin(message.origin),
        newest_frame_age_s=nanoseconds(message.newest_frame_age) / 1e9,
        oldest_frame_age_s=nanoseconds(message.oldest_frame_age) / 1e9,
        depth_source=("", "sensor", "estimated", "mixed")[message.depth_source],
        timings=Timings(*(getattr(message, each.name) for each in dataclasses.fields(Timings))),
        reasoning=message.reasoning,
        method=METHODS[message.method],
        evidence=tuple(map(located, message.evidence)),
        **{name: getattr(message, name) for name in PLAIN_ANSWER_FIELDS},
    )
