"""Publishes serialized messages on DDS, in place of a robot."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import rclpy
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from onecanvas_ros.ingest.messages import Packet, typestore
from onecanvas_ros.ros.subscriptions import message_class, missing_class, qos


class Player:
    """Needs a ROS context."""

    def __init__(self, name: str) -> None:
        self.node = rclpy.create_node(name)
        self.publishers: dict[str, Any] = {}
        self._clock: Any = None
        self._start_ns = 0

    def offer_clock(self, start_ns: int) -> Any:
        """The publisher of /clock, on which `play` will tell the time of each packet."""
        self._clock, self._start_ns = self.node.create_publisher(Clock, "/clock", 1), start_ns
        return self._clock

    def offer(self, types: Mapping[str, str], reliable: bool = True) -> None:
        for topic, msgtype in types.items():
            if not message_class(msgtype):
                raise missing_class(topic, msgtype)
            latched = topic.endswith("_static")
            self.publishers[topic] = self.node.create_publisher(
                message_class(msgtype), topic, qos(msgtype, reliable or latched, latched)
            )

    def tell_time(self, elapsed_s: float) -> None:
        if self._clock:
            now = Time(nanoseconds=self._start_ns + round(elapsed_s * 1e9))
            self._clock.publish(Clock(clock=now.to_msg()))

    def publish(self, packet: Packet) -> None:
        data = packet.data
        if packet.ros1:
            data = bytes(typestore(ros1=True).ros1_to_cdr(data, packet.msgtype))
        self.publishers[packet.topic].publish(data)

    def play(
        self, packets: Iterable[tuple[float, Packet]], rate: float = 1.0, from_s: float = 0.0
    ) -> None:
        """Publish each packet at its time, sped up by `rate`. The present is `from_s`."""
        started_s = time.monotonic()
        for elapsed_s, packet in packets:
            time.sleep(max(started_s + (elapsed_s - from_s) / rate - time.monotonic(), 0))
            self.tell_time(elapsed_s)
            self.publish(packet)
