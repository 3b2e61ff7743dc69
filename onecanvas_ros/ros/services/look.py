"""The services that show what the robot sees, and say whether it can answer."""

import array
import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.ingest.status import not_ready, summary
from onecanvas_ros.memory.canvas.snapshot import snapshot
from onecanvas_ros.ros.conversions import fill_pose, refusals_in
from onecanvas_ros.ros.futures import result_of
from onecanvas_ros.ros.services.goals import serve
from onecanvas_ros.ros.subscriptions import Inputs
from onecanvas_ros.srv import Look


class LookServices:
    """`active` returns the node's inputs, or raises while it cannot take a request."""

    def __init__(self, node: Node, thread: JobThread, active: Callable[[], Inputs]) -> None:
        self._node = node
        self._thread = thread
        self._active = active
        serve(node, Look, "~/look", self._on_look)
        serve(node, Trigger, "~/status", self._on_status)

    async def _on_look(self, request: Any, response: Any) -> Any:
        response.header.stamp = self._node.get_clock().now().to_msg()
        with refusals_in(response):
            inputs = self._active()
            ingest, memory, stamp_ns = inputs.ingest, inputs.ingest.memory, inputs.now_ns()
            response.header.frame_id = ingest.fixed_frame
            robot = ingest.usable_origin(stamp_ns, time.monotonic())
            selection = memory.select_from(robot, stamp_ns=stamp_ns)
            draw = partial(snapshot, selection, memory.keyframes[-1], memory.layout)
            shot = await result_of(self._thread.start(draw, memory.watch()), self._node)
            fill_pose(response.origin, shot.origin)
            response.camera, response.surroundings = (array.array("B", each) for each in shot[:2])
            response.frames_used, response.canvas_tokens, response.seen_share = shot[3:]
        return response

    def _on_status(self, request: Any, response: Any) -> Any:
        try:
            inputs = self._active()
            state = summary(inputs.ingest, inputs.now_ns(), time.monotonic())
        except OneCanvasError as error:
            state = not_ready(error)
        response.success, response.message = state["ready"], json.dumps(state)
        return response
