"""The service, the action and the answers topic. Every query gets exactly one answer."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile

from onecanvas_ros.action import Ask
from onecanvas_ros.core import limits, records
from onecanvas_ros.core.errors import CanceledError, Code
from onecanvas_ros.inference.measured.measurer import Measurer
from onecanvas_ros.inference.worker import Job, Stage, Worker, as_user_error
from onecanvas_ros.msg import Answer
from onecanvas_ros.objects.request_queue import Search, Searches
from onecanvas_ros.ros import conversions
from onecanvas_ros.ros.futures import result_of, searched
from onecanvas_ros.ros.services.rate_limit import Pacer
from onecanvas_ros.ros.subscriptions import Inputs
from onecanvas_ros.srv import SpatialQuery

# With ROS's default depth of 10, DDS would discard part of a burst before it could be told BUSY.
DEEP = QoSProfile(depth=limits.BURST_QUERIES)
_RESULT_KEPT_S = 60  # each status message lists every goal that is kept


class _OnWallClock:
    """The node, for an action server whose goals expire by the wall clock.

    In simulated time, a jump forward would drop a result before it is fetched, and a recording
    that loops would keep every goal for ever.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._clock = node, Clock(clock_type=ClockType.SYSTEM_TIME)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._node, name)

    def get_clock(self) -> Clock:
        return self._clock


class Queries:
    """`active` returns what a query needs, or raises while the node cannot take one."""

    def __init__(
        self,
        node: Node,
        searches: Searches,
        active: Callable[[], tuple[Inputs, Worker, Measurer]],
        on_answered: Callable[[Code, float], None],
        on_success: Callable[[records.Selection, records.Answer], None],
    ) -> None:
        self.under_way = 0
        self._node = node
        self._searches = searches
        self._active = active
        self._on_answered = on_answered
        self._on_success = on_success
        self._pacer = Pacer(node)
        self._cancels: dict[bytes, Callable[[], None]] = {}
        # In the default group, a query that is awaited would keep every other callback out.
        group = ReentrantCallbackGroup()
        self._answers = node.create_publisher(Answer, "~/answers", DEEP)
        node.create_service(
            SpatialQuery, "~/query", self._on_request, callback_group=group, qos_profile=DEEP
        )
        self._action = ActionServer(
            _OnWallClock(node),
            Ask,
            "~/ask",
            self._on_goal,
            callback_group=group,
            cancel_callback=self._on_cancel,
            goal_service_qos_profile=DEEP,
            result_service_qos_profile=DEEP,
            cancel_service_qos_profile=DEEP,
            result_timeout=_RESULT_KEPT_S,
        )

    async def _on_request(self, request: Any, response: Any) -> Any:
        response.answer = await self._answer(request.query, None)
        return response

    async def _on_goal(self, goal: Any) -> Any:
        answer = await self._answer(goal.request.query, goal)
        self._cancels.pop(bytes(goal.goal_id.uuid), None)
        if answer.error_code == Code.NONE:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        return Ask.Result(answer=answer)

    def _on_cancel(self, goal: Any) -> CancelResponse:
        if cancel := self._cancels.get(bytes(goal.goal_id.uuid)):
            cancel()
        return CancelResponse.ACCEPT

    async def _answer(self, query: Any, goal: Any) -> Any:
        arrived_s = time.monotonic()
        answer = conversions.blank_answer(query)
        answer.header.stamp = self._node.get_clock().now().to_msg()
        self.under_way += 1
        try:
            selection, result = await self._respond(query, answer, goal)
            conversions.fill_success(answer, result)
            self._on_success(selection, result)
        except Exception as error:  # noqa: BLE001 - whatever happened, the client gets an answer
            conversions.fill_failure(answer, as_user_error(error))
        await self._pacer.turn()
        self.under_way -= 1
        self._answers.publish(answer)
        self._on_answered(Code(answer.error_code), time.monotonic() - arrived_s)
        return answer

    async def _respond(
        self, message: Any, answer: Any, goal: Any
    ) -> tuple[records.Selection, records.Answer]:
        inputs, worker, measurer = self._active()
        ingest, now_s = inputs.ingest, time.monotonic()
        answer.header.frame_id = ingest.poses.fixed

        def report(stage: Stage, text: str) -> None:
            if goal:
                goal.publish_feedback(Ask.Feedback(stage=int(stage), text_so_far=text))

        def on_cancel(cancel: Callable[[], None]) -> None:
            if goal:
                self._cancels[bytes(goal.goal_id.uuid)] = cancel
                if goal.is_cancel_requested:
                    raise CanceledError

        config, timeout_s = ingest.config, conversions.seconds(message.timeout, "timeout")
        # Origin and frames are fixed on arrival: "my left" must not drift while the query waits.
        query = conversions.to_query(message, ingest, inputs.now_ns(), now_s)
        selection = ingest.select(query, now_s)
        if selection.remembered:
            work = partial(measurer.answer, query, selection)
            search = Search(work, len(selection.remembered), timeout_s or config.locate.timeout_s)
            on_cancel(partial(self._searches.cancel, search))
            report(Stage.MEASURE, "")
            if measured := await searched(search, self._searches, ingest, self._node):
                queue_s = time.monotonic() - now_s - measured.timings.canvas_s
                return selection, replace(
                    measured, timings=replace(measured.timings, queue_s=queue_s)
                )
            query, worker = replace(query, method="canvas"), self._active()[1]
        job = Job(query, selection, timeout_s or config.query.timeout_s, report)
        if timeout_s:  # the caller's own covers measuring too
            job.arrived_s = now_s
        on_cancel(job.cancel)
        worker.submit(job)
        return selection, await result_of(job.result, self._node)
