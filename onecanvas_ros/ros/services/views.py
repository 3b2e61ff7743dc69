"""The service that measures views."""

import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node

from onecanvas_ros.core.audit import audit
from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.records import Keyframe, Origin
from onecanvas_ros.ingest.messages import nanoseconds
from onecanvas_ros.ros.conversions import fill_pose, level_origin, refusals_in, to_matrix
from onecanvas_ros.ros.futures import result_of
from onecanvas_ros.ros.services.goals import serve
from onecanvas_ros.ros.subscriptions import Inputs
from onecanvas_ros.srv import MeasureViews
from onecanvas_ros.views.measuring import MeasuredViews, checked_box, measure_views
from onecanvas_ros.views.region import Region
from onecanvas_ros.views.render import encode_views


class ViewsService:
    """`active` returns the node's inputs, or raises while it cannot take a request.

    The work has a thread of its own: it needs no model, so it need not wait behind a question.
    """

    def __init__(self, node: Node, thread: JobThread, active: Callable[[], Inputs]) -> None:
        self._node = node
        self._active = active
        self._thread = thread
        serve(node, MeasureViews, "~/views", self._on_request)

    async def _on_request(self, request: Any, response: Any) -> Any:
        response.header.stamp = self._node.get_clock().now().to_msg()
        arrived_s = time.monotonic()
        with refusals_in(response):
            inputs = self._active()
            response.header.frame_id = inputs.ingest.fixed_frame
            measure = partial(_measure, *_resolve(request, inputs))
            work = self._thread.start(measure, inputs.ingest.memory.watch())
            _fill(response, *await result_of(work, self._node))
        got = response.error_msg or response.text
        audit("views", uuid.uuid4().hex, "measured", response.error_code, arrived_s, "", got)
        return response


def _sides(vector: Any) -> tuple[float, ...] | None:
    sides = vector.x, vector.y, vector.z
    return sides if any(sides) else None


def _resolve(
    request: Any, inputs: Inputs
) -> tuple[tuple[Keyframe, ...], Origin, Region | None, tuple[float, ...] | None]:
    """The frames, the robot and the region, as they are on arrival."""
    ingest, stamp_ns, now_s = inputs.ingest, inputs.now_ns(), time.monotonic()
    size_m, box_m, header = _sides(request.size), _sides(request.box_size), request.pose.header
    checked_box(box_m)
    pose = to_matrix(request.pose.pose, "size", bool(size_m), header.frame_id)
    origin, region = ingest.robot_origin(stamp_ns, now_s), None
    if size_m and pose is not None:
        centre = level_origin(
            ingest.fixed_from(header.frame_id, nanoseconds(header.stamp) or stamp_ns) @ pose
        )
        region = Region(centre.position_m, size_m, centre.yaw_rad)
    ingest.require_usable(stamp_ns, now_s)
    return ingest.memory.keyframes, origin, region, box_m


def _measure(*arguments: Any) -> tuple[MeasuredViews, bytes]:
    views = measure_views(*arguments)
    return views, encode_views(views)


def _fill_image(image: Any, pixels: np.ndarray, encoding: str, header: Any) -> None:
    image.header, image.encoding = header, encoding
    image.height, image.width = pixels.shape
    image.step = image.width * pixels.itemsize
    image.data.frombytes(pixels.tobytes())


def _fill(response: Any, views: MeasuredViews, picture: bytes) -> None:
    fill_pose(response.pose, Origin.at(views.region.centre_m, views.region.yaw_rad))
    response.size.x, response.size.y, response.size.z = views.region.size_m
    response.cell_size, response.frames_used = views.top.cell_m, views.frames_used
    for name in ("front", "left", "top"):
        view = getattr(views, name)
        _fill_image(getattr(response, name), view.distance_m, "32FC1", response.header)
        _fill_image(getattr(response, f"{name}_state"), view.state, "mono8", response.header)
    response.picture.header, response.picture.format = response.header, "png"
    response.picture.data.frombytes(picture)
    response.text, response.note = views.text or "", views.note
    if stack := views.stack:
        response.has_stack = True
        response.count_min, response.count_max = stack.count_range
        response.box_size.x, response.box_size.y, response.box_size.z = stack.box_m
