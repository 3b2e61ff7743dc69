"""Lets a callback wait for another thread without holding up the executor."""

import concurrent.futures
from typing import TypeVar

from rclpy.node import Node
from rclpy.task import Future

from onecanvas_ros.core.errors import CanceledError
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.objects.request_queue import Search, Searches

_T = TypeVar("_T")


async def result_of(work: concurrent.futures.Future[_T], node: Node) -> _T:
    """The callback must be in a reentrant group, or it keeps every other one out meanwhile."""
    executor = node.executor
    settled = Future(executor=executor)

    def wake(_: object) -> None:
        settled.set_result(None)
        executor.wake()  # an idle executor would not look at the waiting callback again

    work.add_done_callback(wake)
    await settled
    return work.result()


async def searched(search: Search[_T], searches: Searches, ingest: Ingest, node: Node) -> _T:
    clears = ingest.clears
    searches.submit(search)
    result = await result_of(search.result, node)
    if ingest.clears != clears:  # as after a jump of the odometry
        raise CanceledError("The memory was cleared meanwhile, so its places are void.")
    return result
