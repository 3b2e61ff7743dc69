"""The locate service, and its objects as vision_msgs where that package is installed."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.time import Time

import onecanvas_ros.msg as msg
from onecanvas_ros.core.errors import CanceledError
from onecanvas_ros.core.records import Origin, Query
from onecanvas_ros.inference.worker import as_user_error
from onecanvas_ros.objects import LocatedObject, Locator
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.request_queue import Search, Searches
from onecanvas_ros.ros.conversions import fill_pose, seconds
from onecanvas_ros.ros.futures import result_of
from onecanvas_ros.ros.rviz import LATCHED
from onecanvas_ros.ros.rviz_messages import to_point, to_vector
from onecanvas_ros.ros.services.query import DEEP
from onecanvas_ros.ros.subscriptions import Inputs
from onecanvas_ros.srv import Locate

try:
    import vision_msgs.msg as vision
except ImportError:
    vision = None


class Locating:
    """`active` returns the node's inputs, or raises while it cannot take a request."""

    def __init__(
        self,
        node: Node,
        active: Callable[[], Inputs],
        on_located: Callable[[Sequence[LocatedObject]], None],
    ) -> None:
        self.under_way = 0
        self.searches = Searches()
        self._node = node
        self._active = active
        self._on_located = on_located
        self._locator: Locator | None = None
        self._detections = vision and node.create_publisher(
            vision.Detection3DArray, "~/detections", LATCHED
        )
        group = ReentrantCallbackGroup()
        node.create_service(
            Locate, "~/locate", self._on_request, callback_group=group, qos_profile=DEEP
        )

    def release(self) -> None:
        """Let go of the memory and the detector."""
        self._locator = None

    async def _on_request(self, request: Any, response: Any) -> Any:
        response.header.stamp = self._node.get_clock().now().to_msg()
        self.under_way += 1
        try:
            inputs = self._active()
            response.header.frame_id, clears = inputs.ingest.poses.fixed, inputs.ingest.clears
            search = self._search(request, inputs)
            self.searches.submit(search)
            located = await result_of(search.result, self._node)
            if inputs.ingest.clears != clears:  # as after a jump of the odometry
                raise CanceledError("The memory was cleared meanwhile, so its places are void.")
            response.objects = [to_message(each, response.header.frame_id) for each in located]
            response.frames_searched = len(search.keyframes)
            self._on_located(located)
            if self._detections:
                self._detections.publish(to_detections(response))
        except Exception as error:  # noqa: BLE001 - whatever happened, the client gets a reply
            failure = as_user_error(error)
            response.error_code, response.error_msg = int(failure.code), str(failure)
        self.under_way -= 1
        return response

    def _search(self, request: Any, inputs: Inputs) -> Search:
        ingest, now_ns, now_s = inputs.ingest, inputs.now_ns(), time.monotonic()
        read_names(request.text, None)
        timeout_s = seconds(request.timeout, "timeout") or ingest.config.locate.timeout_s
        robot = ingest.robot_origin(now_ns, now_s)
        ingest.select(Query("?", robot, stamp_ns=now_ns), now_s)  # refuses stale or bad input
        self._locator = self._locator or Locator(ingest.memory)
        return Search(self._locator, request.text, robot, ingest.memory.keyframes, timeout_s)


def to_message(located: LocatedObject, frame: str) -> Any:
    message = msg.LocatedObject(
        label=located.label,
        confidence=located.confidence,
        position=to_point(located.position_m),
        size=to_vector(located.size_m),
        heading=located.heading_rad,
        distance=located.distance_m,
        bearing=located.bearing_rad,
        last_seen=Time(nanoseconds=max(located.last_seen_ns, 0)).to_msg(),
        sightings=located.sightings,
        depth_estimated=located.depth_estimated,
        no_goal_reason=located.no_goal_reason,
    )
    message.mark.header.frame_id, message.mark.point = frame, to_point(located.mark_m)
    if located.goal:
        message.has_goal, message.goal.header.frame_id = True, frame
        fill_pose(message.goal.pose, located.goal)
    return message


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
