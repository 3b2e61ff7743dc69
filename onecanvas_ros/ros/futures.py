"""Lets a callback wait for another thread without holding up the executor."""

from typing import TypeVar

from rclpy.node import Node
from rclpy.task import Future

from onecanvas_ros.core.background import Task

_T = TypeVar("_T")


async def result_of(task: Task[_T], node: Node) -> _T:
    """The callback must be in a reentrant group, or it keeps every other one out meanwhile."""
    executor = node.executor
    settled = Future(executor=executor)

    def wake(_: object) -> None:
        settled.set_result(None)
        executor.wake()  # an idle executor would not look at the waiting callback again

    task.future.add_done_callback(wake)
    await settled
    return task.result()
