"""Subscribes to whatever ingest chooses, with the QoS that each topic's publishers offer."""

import importlib
import logging
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest import messages
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.ingest.pipeline import Ingest

_log = logging.getLogger(__name__)

_REMAPPABLE = {
    "rgb": "camera.rgb",
    "depth": "camera.depth",
    "camera_info": "camera.camera_info",
    "/tf": "frames.tf_topic",
}
_DISCOVER_EVERY_S = 0.5
_ODD_CLOCK_GAP_S = 5.0
_RECORDING_GAP_S = 60.0  # stamps this far from the clock are taken for a recording's

_Link = tuple[str, str, bool, bool]  # topic, message type, reliable, latched


@cache
def message_class(msgtype: str) -> Any:
    """None if its package is not installed. Those of video are not part of every ROS."""
    package, _, name = msgtype.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        return None


def missing_class(topic: str, msgtype: str) -> SensorError:
    package = msgtype.split("/")[0].replace("_", "-")
    return SensorError(
        f"{topic} has the type {msgtype}, which is not installed here.",
        f"Run 'sudo apt install ros-$ROS_DISTRO-{package}', and start again.",
    )


def with_remaps(config: Config, node: Node) -> Config:
    """Treat a remapped input as a configured topic."""
    settings = config.settings()
    for name, key in _REMAPPABLE.items():
        remapped = node.resolve_topic_name(name)
        if remapped != node.resolve_topic_name(name, only_expand=True):
            settings[key] = settings.get(key) or remapped
    return Config.from_settings(settings)


def tick_steadily(node: Node, callback: Callable[[], None]) -> None:
    """At 20 Hz on a steady clock, since waits must end while simulated time stands still."""
    node.create_timer(0.05, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def qos(msgtype: str, reliable: bool, latched: bool) -> QoSProfile:
    return QoSProfile(
        depth=200
        if msgtype in (messages.TF, *messages.POSE_TYPES)
        else 30
        if msgtype in messages.VIDEO_TYPES
        else 10,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


class Inputs:
    """Messages are taken serialized, so that only keyframes are ever decoded."""

    def __init__(self, node: Node, ingest: Ingest) -> None:
        self.ingest = ingest
        self._node = node
        self._subscriptions: dict[_Link, Subscription] = {}
        self._discovered_s = -_DISCOVER_EVERY_S
        self._warned_of_clock = False
        self._newest_ns = 0
        self._clock_at_newest_ns = 0

    def tick(self) -> None:
        """Call several times a second while listening."""
        now_s = time.monotonic()
        if now_s - self._discovered_s >= _DISCOVER_EVERY_S:
            self._discovered_s = now_s
            self._discover()
        self.ingest.advance(now_s)
        self.now_ns()
        warning = self.clock_warning()
        if warning and not self._warned_of_clock:
            _log.warning("%s", warning)
        self._warned_of_clock = bool(warning)

    def close(self) -> None:
        self._subscribe(set())
        self._discovered_s = -_DISCOVER_EVERY_S

    def now_ns(self) -> int:
        """The present on the sensors' clock: their newest stamp, plus any silence since.

        A recording played without /clock stands still when it ends, as it would with /clock.
        """
        clock_ns, newest_ns = self._node.get_clock().now().nanoseconds, self.ingest.newest_ns()
        if newest_ns != self._newest_ns:
            self._newest_ns, self._clock_at_newest_ns = newest_ns, clock_ns
        if abs(self.clock_gap_s()) < _RECORDING_GAP_S:
            return newest_ns + max(clock_ns - self._clock_at_newest_ns, 0)
        return newest_ns

    def clock_gap_s(self) -> float:
        return (self._clock_at_newest_ns - self._newest_ns) / 1e9 if self._newest_ns else 0.0

    def clock_warning(self) -> str:
        if abs(self.clock_gap_s()) < _ODD_CLOCK_GAP_S:
            return ""
        return (
            f"The node's clock differs from the sensors' stamps by {self.clock_gap_s():+.1f} s; "
            "geometry follows the stamps. For a recording or a simulator, set use_sim_time and "
            "publish /clock (ros2 bag play --clock). On a robot, synchronize its computers' clocks."
        )

    def _discover(self) -> None:
        types = {
            topic: kind
            for topic, kinds in self._node.get_topic_names_and_types()
            for kind in kinds
            if kind in messages.INPUT_TYPES and self._node.count_publishers(topic)
        }
        # A node in one robot's namespace leaves the other robots' cameras alone.
        scope = self._node.get_namespace().rstrip("/") + "/"
        self.ingest.discover(types, {}, scope, live=True)

        wanted, self.ingest.unheard = set(), []
        for topic in self.ingest.tf_topics:
            wanted |= self._offered(topic, messages.TF, "auto")
        settings = dict.fromkeys([*self.ingest.probes, *self.ingest.topics()[2:]], "auto")
        for plan in self.ingest.plans:
            settings |= dict.fromkeys(plan.topics, plan.config.reliability)
        for topic in settings.keys() & types.keys():
            if message_class(types[topic]):
                wanted |= self._offered(topic, types[topic], settings[topic])
            else:
                self.ingest.unheard.append(missing_class(topic, types[topic]))
        # A topic whose publishers have gone keeps its subscription, with any messages still in it.
        unpublished = set(self.ingest.topics()) - {key[0] for key in wanted}
        idle = {key for key in self._subscriptions if key[0] in unpublished}
        self._subscribe(wanted | idle)

    def _offered(self, topic: str, msgtype: str, setting: str) -> set[_Link]:
        """The subscriptions that hear every publisher of a topic."""
        offers = [
            (
                each.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT,
                each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
            )
            for each in self._node.get_publishers_info_by_topic(topic)
        ]
        static = topic == self.ingest.tf_topics[1]
        if static:  # hearing one twice does no harm, but missing a latched one does
            return {(topic, msgtype, *offer) for offer in (*offers, (True, True))}
        if not offers:
            return {(topic, msgtype, True, False)} if msgtype == messages.TF else set()
        # Reliable wherever it is offered: best-effort transport loses most large images.
        reliable = all(each for each, _ in offers) if setting == "auto" else setting == "reliable"
        latched = msgtype == messages.CAMERA_INFO and all(each for _, each in offers)
        return {(topic, msgtype, reliable, latched)}

    def _subscribe(self, wanted: set[_Link]) -> None:
        for key in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(key))
        for key in sorted(wanted - self._subscriptions.keys()):
            topic, msgtype, reliable, latched = key
            self._subscriptions[key] = self._node.create_subscription(
                message_class(msgtype),
                topic,
                partial(self._receive, topic, msgtype),
                qos(msgtype, reliable, latched),
                raw=True,
            )

    def _receive(self, topic: str, msgtype: str, data: bytes) -> None:
        if topic in self.ingest.probes:  # its encoding may change the choice of topics
            self._discovered_s = -_DISCOVER_EVERY_S
        self.ingest.feed(Packet(topic, msgtype, data), time.monotonic())
