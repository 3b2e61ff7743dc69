"""The service, the action and the answers topic. Every query gets exactly one answer."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from rclpy.node import Node

from onecanvas_ros.action import Ask
from onecanvas_ros.core import records
from onecanvas_ros.core.audit import audit
from onecanvas_ros.core.background import Job, JobThread, Task, TaskQueue
from onecanvas_ros.core.errors import Code
from onecanvas_ros.inference.request import Request, Stage
from onecanvas_ros.inference.worker import Worker
from onecanvas_ros.msg import Answer
from onecanvas_ros.objects.search import Search
from onecanvas_ros.ros import conversions
from onecanvas_ros.ros.services.goals import DEEP, Goals, serve
from onecanvas_ros.ros.services.rate_limit import RateLimit
from onecanvas_ros.ros.subscriptions import Inputs
from onecanvas_ros.srv import SpatialQuery

if TYPE_CHECKING:
    from onecanvas_ros.inference.engine import Engine

_T = TypeVar("_T")


class QueryService:
    """`active` returns what a query needs, or raises while the node cannot take one."""

    def __init__(
        self,
        node: Node,
        searches: JobThread,
        loads: JobThread,
        active: Callable[[], tuple[Inputs, "Engine", Worker]],
        on_answered: Callable[[Code, float], None],
        on_success: Callable[[records.Selection, records.Answer], None],
    ) -> None:
        self.under_way = 0
        self._node = node
        self._searches, self._loads = searches, loads
        self._active = active
        self._on_answered = on_answered
        self._on_success = on_success
        self._rate_limit = RateLimit(node)
        self._answers = node.create_publisher(Answer, "~/answers", DEEP)
        serve(node, SpatialQuery, "~/query", self._on_request)
        self._goals = Goals(node, Ask, "~/ask", self._on_goal)

    async def _on_request(self, request: Any, response: Any) -> Any:
        response.answer = await self._answer(request.query, None)
        return response

    async def _on_goal(self, goal: Any) -> tuple[Any, int]:
        answer = await self._answer(goal.request.query, goal)
        return Ask.Result(answer=answer), answer.error_code

    async def _answer(self, query: Any, goal: Any) -> Any:
        arrived_s = time.monotonic()
        answer = conversions.blank_answer(query)
        answer.header.stamp = self._node.get_clock().now().to_msg()
        self.under_way += 1
        with conversions.refusals_in(answer):
            selection, result = await self._respond(query, answer, goal)
            conversions.fill_success(answer, result)
            self._on_success(selection, result)
        method = query.method if answer.error_code else answer.method
        name = conversions.METHODS[method] if method < len(conversions.METHODS) else str(method)
        got = answer.error_msg or answer.text
        audit("query", answer.id, name, answer.error_code, arrived_s, answer.question, got)
        await self._rate_limit.turn()
        self.under_way -= 1
        self._answers.publish(answer)
        self._on_answered(Code(answer.error_code), time.monotonic() - arrived_s)
        return answer

    async def _respond(
        self, message: Any, answer: Any, goal: Any
    ) -> tuple[records.Selection, records.Answer]:
        inputs, engine, worker = self._active()
        ingest, stamp_ns, now_s = inputs.ingest, inputs.now_ns(), time.monotonic()
        answer.header.frame_id = ingest.fixed_frame
        config, timeout_s = ingest.config, conversions.seconds(message.timeout, "timeout")

        def report(stage: Stage, text: str, share: float = 0.0) -> None:
            if goal:
                goal.publish_feedback(
                    Ask.Feedback(stage=int(stage), text_so_far=text, progress=float(share))
                )

        async def run(task: Task[_T], queue: TaskQueue[Any], stage: Stage) -> _T:
            if timeout_s:  # the caller's own covers every step
                task.arrived_s, task.timeout_s = now_s, timeout_s
            report(stage, "")
            return await self._goals.run(task, queue, goal)

        # Origin and frames are fixed on arrival: "my left" must not drift while the query waits.
        query = conversions.to_query(message, ingest, stamp_ns, now_s)
        ingest.require_usable(stamp_ns, now_s, query.max_frame_age_s)
        selection = ingest.memory.select(query)
        if config.method(query.method) in ("measured", "auto"):
            measure = partial(engine.measurer.answer, query, selection)
            search = Search(
                measure, ingest.memory, config.locate.timeout_s, partial(report, Stage.MEASURE, "")
            )
            if measured := await run(search, self._searches, Stage.MEASURE):
                timings = replace(measured.timings, queue_s=search.started_s - now_s)
                return selection, replace(measured, timings=timings)
            query = replace(query, method="canvas")
        elif query.method == "three_view" and not engine.reasoner.is_loaded:
            # Not on the model's thread, where a download would hold up every other query.
            load = Job(lambda: engine.reasoner.model, config.query.timeout_s)
            await run(load, self._loads, Stage.QUEUED)
        worker = self._active()[2]  # the node may have been deactivated meanwhile
        request = Request(query, selection, config.query.timeout_s, on_progress=report)
        return selection, await run(request, worker.queue, Stage.QUEUED)
