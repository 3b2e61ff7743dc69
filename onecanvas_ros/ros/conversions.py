"""Query, Answer and LocatedObject messages to and from the package's own records."""

import array
import dataclasses
import math
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Vector3
from rclpy.duration import Duration
from rclpy.time import Time

import onecanvas_ros.msg as msg
from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import InvalidQueryError, as_user_error
from onecanvas_ros.core.geometry import (
    body_heading,
    is_valid_pose,
    level_pose,
    pose_matrix,
    transform,
)
from onecanvas_ros.core.records import Answer, ChangedPlace, LocatedObject, Method, Origin, Query
from onecanvas_ros.ingest.messages import nanoseconds
from onecanvas_ros.ingest.pipeline import Ingest

METHODS: tuple[Method, ...] = ("canvas", "three_view", "measured", "auto")  # as in Query.msg
PLAIN_ANSWER_FIELDS = (
    *("text", "value", "unit", "frames_used", "canvas_tokens", "generated_tokens"),
    *("cache_hit", "truncated", "model", "confidence", "seen_share", "geometry_checked"),
)


def seconds(duration: Any, name: str) -> float:
    value_s = nanoseconds(duration) / 1e9
    if value_s < 0:
        raise InvalidQueryError(f"{name} is {value_s:g} s.", "Give more, or 0 for the default.")
    return value_s


def to_matrix(pose: Any, switch: str, used: bool, frame_id: str = "") -> np.ndarray | None:
    """A Pose message that `switch` turns on; one that is filled in but not turned on is refused."""
    at, turn = pose.position, pose.orientation
    numbers = at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w
    if not used and (frame_id or any(numbers[:6])):
        raise InvalidQueryError(
            "The request has a pose, which it would ignore.",
            f"Set {switch}, or leave the pose empty.",
        )
    if used and not is_valid_pose(numbers):
        raise InvalidQueryError(
            f"The pose {numbers} is invalid.", "Give a finite position and a unit quaternion."
        )
    return pose_matrix(numbers) if used else None


def to_point(xyz: Iterable[float]) -> Point:
    x, y, z = map(float, xyz)
    return Point(x=x, y=y, z=z)


def to_vector(xyz: Iterable[float]) -> Vector3:
    x, y, z = map(float, xyz)
    return Vector3(x=x, y=y, z=z)


def to_stamp(stamp_ns: int) -> Any:
    return Time(nanoseconds=max(stamp_ns, 0)).to_msg()


def fill_pose(pose: Any, origin: Origin) -> None:
    at, turn = pose.position, pose.orientation
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = level_pose(origin.position_m, origin.yaw_rad)


def to_query(message: Any, ingest: Ingest, stamp_ns: int, now_s: float) -> Query:
    """Resolve a Query message's origin and marks, as they are on its arrival."""
    if message.method >= len(METHODS):
        raise InvalidQueryError(
            f"Method {message.method} is unknown.",
            "Use 0 (canvas), 1 (three views), 2 (measured) or 3 (auto).",
        )
    three_view = message.method == msg.Query.METHOD_THREE_VIEW
    if three_view and not ingest.config.views.model:
        raise InvalidQueryError(
            "METHOD_THREE_VIEW has no model.", "Name its checkpoint in the parameter views.model."
        )
    if three_view and message.origin_mode in (msg.Query.ORIGIN_POSE, msg.Query.ORIGIN_CENTROID):
        raise InvalidQueryError(
            "METHOD_THREE_VIEW looks from a camera, and would ignore that origin_mode.",
            "Leave origin_mode at 0.",
        )
    if message.origin_mode > msg.Query.ORIGIN_CENTROID:
        raise InvalidQueryError(
            f"origin_mode {message.origin_mode} is unknown.",
            "Use 0 (robot), 1 (pose), 2 (camera) or 3 (centroid).",
        )
    by_pose = message.origin_mode == msg.Query.ORIGIN_POSE
    pose = to_matrix(
        message.pose.pose, "origin_mode to ORIGIN_POSE (1)", by_pose, message.pose.header.frame_id
    )
    # Checked whole before anything is looked up, so that a bad query is always named as such.
    query = Query(
        message.question,
        marks=[(each.point.x, each.point.y, each.point.z) for each in message.marks],
        max_new_tokens=message.max_new_tokens,
        max_frame_age_s=seconds(message.max_frame_age, "max_frame_age"),
        stamp_ns=stamp_ns,
        method=METHODS[message.method],
        from_robot=message.origin_mode == msg.Query.ORIGIN_ROBOT,
    )
    ingest.require_frames(now_s)

    def fixed_from(header: Any) -> np.ndarray:
        return ingest.fixed_from(header.frame_id, nanoseconds(header.stamp) or stamp_ns)

    if three_view or message.origin_mode == msg.Query.ORIGIN_CAMERA:
        origin = Origin.camera(message.camera)
    elif message.origin_mode == msg.Query.ORIGIN_ROBOT:
        origin = ingest.robot_origin(stamp_ns, now_s)
    elif pose is not None:
        origin = level_origin(fixed_from(message.pose.header) @ pose)
    else:
        origin = Origin.centroid()
    marks = [
        transform(fixed_from(each.header), np.array(point_m)).tolist()
        for each, point_m in zip(message.marks, query.marks, strict=True)
    ]
    return dataclasses.replace(query, origin=origin, marks=marks)


def level_origin(fixed_from_pose: np.ndarray) -> Origin:
    if math.hypot(*fixed_from_pose[:2, 0]) < 0.1:
        raise InvalidQueryError(
            "The pose's x axis is vertical, so it has no heading.", "Point its x axis forward."
        )
    return Origin.at(fixed_from_pose[:3, 3].tolist(), body_heading(fixed_from_pose))


def blank_answer(query: Any) -> Any:
    # An overlong question is refused, and is not worth sending back whole.
    question = query.question[: limits.QUESTION_CHARACTERS]
    return msg.Answer(id=query.id or uuid.uuid4().hex, question=question, value=math.nan)


def engine_s(message: Any) -> float:
    """The part of an Answer's latency that is not the call's own."""
    return float(message.queue_s + message.canvas_s + message.prefill_s + message.decode_s)


@contextmanager
def refusals_in(reply: Any) -> Iterator[None]:
    """Whatever happens, the client gets a reply, with an error code and a message."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        failure = as_user_error(error)
        reply.error_code, reply.error_msg = int(failure.code), str(failure)
        if failure.partial_text:
            reply.text = failure.partial_text


def fill_success(message: Any, answer: Answer) -> None:
    for name in PLAIN_ANSWER_FIELDS:
        setattr(message, name, getattr(answer, name))
    for name, value_s in dataclasses.asdict(answer.timings).items():
        setattr(message, name, value_s)
    message.reasoning = f"{answer.views}\n{answer.reasoning}".strip()
    message.method = METHODS.index(answer.method)
    message.evidence = [to_message(each, message.header.frame_id) for each in answer.evidence]
    fill_pose(message.origin, answer.origin)
    message.newest_frame_age = Duration(seconds=answer.newest_frame_age_s).to_msg()
    message.oldest_frame_age = Duration(seconds=answer.oldest_frame_age_s).to_msg()
    message.depth_source = getattr(msg.Answer, f"DEPTH_{answer.depth_source.upper()}")


def to_message(located: LocatedObject, frame: str) -> Any:
    message = msg.LocatedObject(
        label=located.label,
        confidence=located.confidence,
        position=to_point(located.position_m),
        size=to_vector(located.size_m),
        heading=located.heading_rad,
        distance=located.distance_m,
        bearing=located.bearing_rad,
        last_seen=to_stamp(located.last_seen_ns),
        sightings=located.sightings,
        depth_estimated=located.depth_estimated,
        no_goal_reason=located.no_goal_reason,
        is_whole=located.is_whole,
        crop=array.array("B", located.crop),
    )
    message.mark.header.frame_id, message.mark.point = frame, to_point(located.mark_m)
    if located.goal:
        message.has_goal, message.goal.header.frame_id = True, frame
        fill_pose(message.goal.pose, located.goal)
    return message


def change_message(place: ChangedPlace) -> Any:
    return msg.Change(
        appeared=place.appeared,
        label=place.label,
        position=to_point(place.position_m),
        size=to_vector(place.size_m),
        distance=place.distance_m,
        bearing=place.bearing_rad,
        last_unchanged=to_stamp(place.before_ns),
        noticed=to_stamp(place.noticed_ns),
        crop_before=array.array("B", place.crop_before),
        crop_after=array.array("B", place.crop_after),
    )
