"""Searches: locating as a service and an action, with its topics, and the list of changes."""

import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node

import onecanvas_ros.action as action
import onecanvas_ros.srv as srv
from onecanvas_ros.core import limits
from onecanvas_ros.core.audit import audit
from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.records import Origin
from onecanvas_ros.ingest.messages import nanoseconds
from onecanvas_ros.memory.seen import seen_by_bearing
from onecanvas_ros.msg import LocateResult
from onecanvas_ros.objects import LocatedObject, Locator
from onecanvas_ros.objects.findings import Findings, Options
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.past import since_ns
from onecanvas_ros.objects.search import Search
from onecanvas_ros.ros.conversions import (
    change_message,
    fill_pose,
    refusals_in,
    seconds,
    to_message,
    to_stamp,
)
from onecanvas_ros.ros.rviz import LATCHED
from onecanvas_ros.ros.services.goals import DEEP, Goals, serve
from onecanvas_ros.ros.subscriptions import Inputs

try:
    import vision_msgs.msg as vision
except ImportError:
    vision = None


class LocateService:
    """`active` returns the node's inputs and locator, or raises while it cannot take a request."""

    def __init__(
        self,
        node: Node,
        searches: JobThread,
        active: Callable[[], tuple[Inputs, Locator]],
        on_located: Callable[[Sequence[LocatedObject]], None],
    ) -> None:
        self.under_way = 0
        self._searches = searches
        self._node = node
        self._active = active
        self._on_located = on_located
        self._detections = vision and node.create_publisher(
            vision.Detection3DArray, "~/detections", LATCHED
        )
        self._results = node.create_publisher(LocateResult, "~/located", DEEP)
        serve(node, srv.Locate, "~/locate", self._on_request)
        serve(node, srv.Changes, "~/changes", self._on_changes)
        self._goals = Goals(node, action.Locate, "~/locate", self._on_goal)

    async def _on_request(self, request: Any, response: Any) -> Any:
        result = await self._locate(request, None)
        for name in result.get_fields_and_field_types():
            setattr(response, name, getattr(result, name))
        return response

    async def _on_goal(self, goal: Any) -> tuple[Any, int]:
        result = await self._locate(goal.request, goal)
        return action.Locate.Result(result=result), result.error_code

    async def _locate(self, request: Any, goal: Any) -> Any:
        arrived_s, text = time.monotonic(), request.text[: limits.QUESTION_CHARACTERS]
        result = LocateResult(id=request.id or uuid.uuid4().hex, text=text)
        result.header.stamp = self._node.get_clock().now().to_msg()
        self.under_way += 1
        with refusals_in(result):
            inputs, locator = self._active()
            frame = result.header.frame_id = inputs.ingest.fixed_frame
            search = _search(request, inputs, locator, goal)
            found, result.seen_share = await self._goals.run(search, self._searches, goal)
            result.objects = [to_message(each, frame) for each in found.objects]
            result.gone = [to_message(each, frame) for each in found.gone]
            result.frames_searched = search.frames
            self._on_located(found.objects)
            if self._detections:
                self._detections.publish(to_detections(result))
        self.under_way -= 1
        got = result.error_msg or f"{len(result.objects)} found, {len(result.gone)} gone"
        audit("locate", result.id, "measured", result.error_code, arrived_s, text, got)
        self._results.publish(result)
        return result

    async def _on_changes(self, request: Any, response: Any) -> Any:
        arrived_s, response.id = time.monotonic(), request.id or uuid.uuid4().hex
        self.under_way += 1
        with refusals_in(response):
            inputs, locator = self._active()
            ingest, now_ns, keyframes = (
                inputs.ingest,
                inputs.now_ns(),
                inputs.ingest.memory.keyframes,
            )
            response.header.frame_id, response.header.stamp = ingest.fixed_frame, to_stamp(now_ns)
            robot = ingest.usable_origin(now_ns, arrived_s)
            from_ns = since_ns(nanoseconds(request.since), seconds(request.last, "last"), now_ns)
            search = Search(
                lambda tell: locator.changes(from_ns, robot, keyframes, tell),
                ingest.memory,
                ingest.config.locate.timeout_s,
            )
            response.changes = [
                *map(change_message, await self._goals.run(search, self._searches, None))
            ]
        self.under_way -= 1
        asked = f"since {request.since.sec} s, last {request.last.sec} s"
        got = response.error_msg or f"{len(response.changes)} changes"
        audit("changes", response.id, "measured", response.error_code, arrived_s, asked, got)
        return response


def _search(
    request: Any, inputs: Inputs, locator: Locator, goal: Any
) -> Search[tuple[Findings, float]]:
    """Its result comes with the share of the surroundings that has been seen."""
    ingest, feedback = inputs.ingest, action.Locate.Feedback()
    read_names(request.text, None)
    options = Options(request.min_confidence, request.robot_radius)
    timeout_s = seconds(request.timeout, "timeout") or ingest.config.locate.timeout_s
    robot = ingest.usable_origin(inputs.now_ns(), time.monotonic())
    keyframes, frame = ingest.memory.keyframes, ingest.fixed_frame

    def report(share: float) -> None:
        feedback.progress = float(share)
        if goal:
            goal.publish_feedback(feedback)

    def show(objects: list[LocatedObject]) -> None:
        feedback.objects = [to_message(each, frame) for each in objects]

    def work(tell: Callable[[float], None]) -> tuple[Findings, float]:
        found = locator.search(request.text, robot, keyframes, tell, options, goal and show)
        return found, float(seen_by_bearing(keyframes, robot).mean())

    return Search(work, ingest.memory, timeout_s, report)


def to_detections(response: Any) -> Any:
    array = vision.Detection3DArray(header=response.header)
    for each in response.objects:
        detection, result = vision.Detection3D(), vision.ObjectHypothesisWithPose()
        detection.header.frame_id, detection.header.stamp = response.header.frame_id, each.last_seen
        at = each.position
        fill_pose(detection.bbox.center, Origin.at((at.x, at.y, at.z), each.heading))
        result.hypothesis.class_id, result.hypothesis.score = each.label, each.confidence
        result.pose.pose = detection.bbox.center
        detection.bbox.size, detection.results = each.size, [result]
        array.detections.append(detection)
    return array
