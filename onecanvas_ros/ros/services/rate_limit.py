"""Spaces out a burst of replies, which a client would otherwise drop."""

import math
import time
from collections import deque

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from onecanvas_ros.core.background import Task
from onecanvas_ros.ros.futures import result_of

# A client with ROS's default QoS keeps the last 10 replies that it has not yet read.
REPLIES, WITHIN_S = 8, 0.05


class RateLimit:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._sent_s = deque([-math.inf] * REPLIES, maxlen=REPLIES)
        self._waiting: deque[Task[None]] = deque()
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(WITHIN_S / 5, self._release, clock=steady)

    async def turn(self) -> None:
        self._waiting.append(turn := Task[None]())
        self._release()
        if not turn.done:
            await result_of(turn, self._node)

    def _release(self) -> None:
        while self._waiting and time.monotonic() - self._sent_s[0] >= WITHIN_S:
            self._sent_s.append(time.monotonic())
            self._waiting.popleft().settle(None)
        if not self._waiting:
            self._timer.cancel()
        elif self._timer.is_canceled():
            self._timer.reset()
