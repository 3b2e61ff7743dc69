"""The node's side of a bond, without which Nav2's lifecycle manager aborts its bringup.

It only sends: a node has no reason to stop when its manager does. bondpy would also listen, at
the cost of a thread for each heartbeat, and would declare a parameter that the node refuses.
"""

import logging
import time
import uuid

from rclpy.node import Node

try:
    from bond.msg import Status
except ImportError:  # the ROS wheels lack it, and only a managed node needs it
    Status = None

_log = logging.getLogger(__name__)
_PERIOD_S, _TIMEOUT_S = 0.1, 4.0  # Nav2's own


class Heartbeat:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = Status and node.create_publisher(Status, "bond", 10)
        self._instance = ""  # of the bond under way
        self._due_s = 0.0
        if not (Status or node.get_parameter("autostart").value):
            _log.warning(
                "The 'bond' package is missing, so Nav2's lifecycle manager cannot manage this "
                "node. Run: sudo apt install ros-$ROS_DISTRO-bond"
            )

    def tick(self) -> None:
        """Call often while the node is active."""
        if time.monotonic() >= self._due_s:
            self._due_s = time.monotonic() + _PERIOD_S
            self._instance = self._instance or str(uuid.uuid4())
            self._send(active=True)

    def stop(self) -> None:
        if self._instance:
            self._send(active=False)
        self._instance = ""

    def _send(self, active: bool) -> None:
        if self._publisher and self._publisher.get_subscription_count():
            status = Status(
                id=self._node.get_name(),
                instance_id=self._instance,
                active=active,
                heartbeat_timeout=_TIMEOUT_S,
                heartbeat_period=_PERIOD_S,
            )
            status.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(status)
