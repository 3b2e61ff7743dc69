"""The locate service, and its objects as vision_msgs where that package is installed."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.errors import as_user_error
from onecanvas_ros.core.records import Origin
from onecanvas_ros.objects import LocatedObject, Locator
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.search import Search
from onecanvas_ros.ros.conversions import fill_pose, seconds, to_message
from onecanvas_ros.ros.futures import result_of
from onecanvas_ros.ros.rviz import LATCHED
from onecanvas_ros.ros.services.query import DEEP
from onecanvas_ros.ros.subscriptions import Inputs
from onecanvas_ros.srv import Locate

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
        group = ReentrantCallbackGroup()
        node.create_service(
            Locate, "~/locate", self._on_request, callback_group=group, qos_profile=DEEP
        )

    async def _on_request(self, request: Any, response: Any) -> Any:
        response.header.stamp = self._node.get_clock().now().to_msg()
        self.under_way += 1
        try:
            inputs, locator = self._active()
            response.header.frame_id = inputs.ingest.fixed_frame
            search = _search(request, inputs, locator)
            self._searches.submit(search)
            located = await result_of(search, self._node)
            response.objects = [to_message(each, response.header.frame_id) for each in located]
            response.frames_searched = search.frames
            self._on_located(located)
            if self._detections:
                self._detections.publish(to_detections(response))
        except Exception as error:  # noqa: BLE001 - whatever happened, the client gets a reply
            failure = as_user_error(error)
            response.error_code, response.error_msg = int(failure.code), str(failure)
        self.under_way -= 1
        return response


def _search(request: Any, inputs: Inputs, locator: Locator) -> Search[list[LocatedObject]]:
    ingest, now_ns, now_s = inputs.ingest, inputs.now_ns(), time.monotonic()
    read_names(request.text, None)
    timeout_s = seconds(request.timeout, "timeout") or ingest.config.locate.timeout_s
    robot, keyframes = ingest.robot_origin(now_ns, now_s), ingest.memory.keyframes
    ingest.require_usable(now_ns, now_s)
    return Search(
        lambda tell: locator.locate(request.text, robot, keyframes=keyframes, on_progress=tell),
        ingest.memory,
        timeout_s,
    )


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
