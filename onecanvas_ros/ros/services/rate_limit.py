"""Spaces out a burst of replies, which a client would otherwise drop."""

import math
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from rclpy.node import Node

from onecanvas_ros.ros.futures import result_of

# A client with ROS's default QoS keeps the last 10 replies that it has not yet read.
REPLIES, WITHIN_S = 8, 0.05


class Pacer:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._due_s = deque([-math.inf] * REPLIES, maxlen=REPLIES)
        self._timer = ThreadPoolExecutor(1, "onecanvas-pacing")

    async def turn(self) -> None:
        now_s = time.monotonic()
        self._due_s.append(due_s := max(now_s, self._due_s[0] + WITHIN_S))
        if due_s > now_s:
            waiting = self._timer.submit(lambda: time.sleep(max(due_s - time.monotonic(), 0)))
            await result_of(waiting, self._node)
