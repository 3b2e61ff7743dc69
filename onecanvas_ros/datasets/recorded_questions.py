"""The questions that a node was asked, from its answers topic in a recording."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rosbags.typesys import get_types_from_msg

from onecanvas_ros.core.errors import DatasetError, SensorError
from onecanvas_ros.core.geometry import body_heading, is_valid_pose, pose_matrix
from onecanvas_ros.core.records import MARK, Origin
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.ingest.bag import Recording
from onecanvas_ros.ingest.camera_plan import absolute
from onecanvas_ros.ingest.messages import nanoseconds, typestore

_log = logging.getLogger(__name__)

ANSWER = "onecanvas_ros/msg/Answer"
# The leading fields of Answer.msg, which is not installed without ROS, nor stored in every
# recording. Later releases only add fields after these, and those are not read.
ANSWER_FIELDS = """\
std_msgs/Header header
string id
string question
string text
float64 value
string unit
string reasoning
uint16 error_code
string error_msg
geometry_msgs/Pose origin
uint32 frames_used
uint32 canvas_tokens
uint32 generated_tokens
builtin_interfaces/Duration newest_frame_age
builtin_interfaces/Duration oldest_frame_age
uint8 depth_source
float32 queue_s
float32 canvas_s
float32 prefill_s
float32 decode_s
bool cache_hit
bool truncated
string model
"""
_GIVE_A_FILE = "Give a file of QUESTIONS, or record the node's answers topic with the camera."


def recorded_questions(source: str | Path, topic: str = "") -> list[Question]:
    """Each question has its original time and origin, and the recorded answer as ground truth."""
    questions: dict[str, Question] = {}
    number = 0
    with Recording(source) as recording:
        topic = _answers_topic(recording, topic)
        for number, (logged_s, packet) in enumerate(recording.packets([topic]), 1):
            where = f"{source}, message {number} on {topic}"
            if ANSWER not in typestore(packet.ros1).fielddefs:
                typestore(packet.ros1).register(get_types_from_msg(ANSWER_FIELDS, ANSWER))
            try:
                answer = packet.decode(leading=True)
            except SensorError as error:
                raise DatasetError(f"{where}: {error.cause}", _GIVE_A_FILE) from error
            # Marks are not part of an answer, so such a question cannot be asked again.
            if answer.text.strip() and not answer.error_code and MARK not in answer.question:
                question = _question(answer, logged_s, recording.start_ns, where)
                if not question.id or question.id in questions:  # clients may repeat an id
                    question = dataclasses.replace(question, id=f"{question.id}#{number}")
                questions[question.id] = question
    if not questions:
        raise DatasetError(f"{topic} in {source} holds no successful answer.", _GIVE_A_FILE)
    if len(questions) < number:
        _log.warning(
            "%d of the %d recorded answers are left out: they failed, are empty or had marks.",
            number - len(questions),
            number,
        )
    return list(questions.values())


def as_lines(questions: Sequence[Question]) -> str:
    """Recorded questions as a JSON Lines file, in which to correct the answers."""
    rows = (
        {
            "id": each.id,
            "question": each.text,
            "answer": each.answers[0],
            "at": each.at_s,
            "pose": each.origin and [*each.origin.position_m, each.origin.yaw_rad],
        }
        for each in questions
    )
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def _answers_topic(recording: Recording, given: str) -> str:
    topics = sorted(topic for topic, kind in recording.types.items() if kind == ANSWER)
    if given and absolute(given) in topics:
        return absolute(given)
    if not given and len(topics) == 1:
        return topics[0]
    cause = f"{recording.path} holds {'several answers topics' if topics else 'no answers topic'}."
    if given:
        cause = f"{given} is neither a file nor an answers topic of {recording.path}."
    raise DatasetError(cause, f"Give one of: {', '.join(topics)}." if topics else _GIVE_A_FILE)


def _question(answer: Any, logged_s: float, start_ns: int, where: str) -> Question:
    asked_s = (nanoseconds(answer.header.stamp) - start_ns) / 1e9
    if not 0 <= asked_s <= logged_s:  # the node's clock was not the recorder's
        took_s = answer.queue_s + answer.canvas_s + answer.prefill_s + answer.decode_s
        asked_s = max(0.0, logged_s - took_s)
    at, turn = answer.origin.position, answer.origin.orientation
    pose = at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w
    if not is_valid_pose(pose):
        raise DatasetError(f"{where}: its origin is {pose}.", _GIVE_A_FILE)
    return Question(
        id=answer.id.strip(),
        text=answer.question,
        answers=(answer.text.strip(),),
        at_s=round(asked_s, 4),
        origin=Origin.at(pose[:3], body_heading(pose_matrix(pose))),
        where=where,
    )
