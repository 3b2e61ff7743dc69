"""What the node's actions share: their server, and the canceling of a goal's work."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile

from onecanvas_ros.core import limits
from onecanvas_ros.core.background import Task, TaskQueue
from onecanvas_ros.core.errors import CanceledError
from onecanvas_ros.ros.futures import result_of

_T = TypeVar("_T")
# With ROS's default depth of 10, DDS would discard part of a burst before it could be told BUSY.
DEEP = QoSProfile(depth=limits.BURST_QUERIES)
_RESULT_KEPT_S = 60  # each status message lists every goal that is kept


def serve(node: Node, kind: Any, name: str, callback: Callable[[Any, Any], Any]) -> None:
    """In the default group, a request that is awaited would keep every other callback out."""
    node.create_service(
        kind, name, callback, callback_group=ReentrantCallbackGroup(), qos_profile=DEEP
    )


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


class Goals:
    """`respond` gives a goal's result and its error code."""

    def __init__(
        self, node: Node, kind: Any, name: str, respond: Callable[[Any], Awaitable[tuple[Any, int]]]
    ) -> None:
        self._node = node
        self._respond = respond
        self._tasks: dict[bytes, Task[Any]] = {}
        self._server = ActionServer(
            _OnWallClock(node),
            kind,
            name,
            self._on_goal,
            callback_group=ReentrantCallbackGroup(),
            cancel_callback=self._on_cancel,
            goal_service_qos_profile=DEEP,
            result_service_qos_profile=DEEP,
            cancel_service_qos_profile=DEEP,
            result_timeout=_RESULT_KEPT_S,
        )

    async def run(self, task: Task[_T], queue: TaskQueue[Any], goal: Any) -> _T:
        """A step of a goal, or of a service call if that is None."""
        if goal:
            self._tasks[bytes(goal.goal_id.uuid)] = task
            if goal.is_cancel_requested:
                raise CanceledError
        queue.submit(task)
        return await result_of(task, self._node)

    async def _on_goal(self, goal: Any) -> Any:
        result, error_code = await self._respond(goal)
        self._tasks.pop(bytes(goal.goal_id.uuid), None)
        if not error_code:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        return result

    def _on_cancel(self, goal: Any) -> CancelResponse:
        if task := self._tasks.get(bytes(goal.goal_id.uuid)):
            task.cancel("The query was canceled.")
        return CancelResponse.ACCEPT
