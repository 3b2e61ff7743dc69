"""Runs the node in a second process and plays the robot's part, for the demo and the benchmarks."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import psutil
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import GetState
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile

from onecanvas_ros.action import Ask
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.msg import Query
from onecanvas_ros.ros.main import ros_context
from onecanvas_ros.ros.services.goals import DEEP
from onecanvas_ros.ros.tools.player import Player
from onecanvas_ros.srv import SpatialQuery

_MATCH_LAG_S = 0.3


@contextmanager
def private_ros() -> Iterator[None]:
    """ROS on this machine alone and in a domain of its own, where no real robot hears our TF."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    usual = os.environ.get("ROS_DOMAIN_ID")
    free = [str(domain) for domain in range(215, 233) if str(domain) != usual]
    os.environ["ROS_DOMAIN_ID"] = free[os.getpid() % len(free)]
    with ros_context([]):
        yield


class NodeHarness(Player):
    """Needs a ROS context. It spins only while it waits."""

    def __init__(
        self,
        settings: Mapping[str, Any],
        ros_arguments: Iterable[str] = (),
        namespace: str = "",
        log: IO[Any] | None = None,
    ) -> None:
        super().__init__(f"onecanvas_rig_{os.getpid()}")
        self.name = f"{namespace}/onecanvas"
        self.diagnostics: dict[str, Any] = {}  # the newest status of each name
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self._state = self.node.create_client(GetState, f"{self.name}/get_state")
        self._query = self.node.create_client(SpatialQuery, f"{self.name}/query", qos_profile=DEEP)
        self.action = ActionClient(self.node, Ask, f"{self.name}/ask")
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self._folder = tempfile.TemporaryDirectory(prefix="onecanvas-")
        file = Path(self._folder.name, "settings.yaml")
        file.write_text(json.dumps(settings, ensure_ascii=False), encoding="utf-8")
        command = [sys.executable, "-m", "onecanvas_ros", "node", "--config", str(file)]
        ros_arguments = [*ros_arguments, "-r", f"__ns:={namespace or '/'}"]
        self.process = subprocess.Popen(
            [*command, "--ros-args", *ros_arguments], stdout=log or sys.__stderr__, stderr=log
        )

    def __enter__(self) -> "NodeHarness":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.executor.shutdown()
        self.action.destroy()
        self.node.destroy_node()
        self._folder.cleanup()

    def wait_until(self, condition: Callable[[], object], what: str, limit_s: float = 60) -> None:
        deadline_s = time.monotonic() + limit_s
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline_s:
                ending = "in vain" if self.process.poll() is None else "until the node stopped"
                raise OneCanvasError(f"Waited for {what} {ending}.", "See the node's log above.")
            self.executor.spin_once(timeout_sec=0.02)

    def pause(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while (left_s := end_s - time.monotonic()) > 0:
            self.executor.spin_once(timeout_sec=left_s)

    def result(self, future: Any, limit_s: float = 60) -> Any:
        self.wait_until(future.done, "a reply", limit_s)
        return future.result()

    def state(self) -> str:
        """The lifecycle state, or "" if the node does not reply."""
        if not self._state.service_is_ready():
            return ""
        future = self._state.call_async(GetState.Request())
        # A reply is lost if it leaves before the node has discovered this client.
        self.executor.spin_until_future_complete(future, 1.0)
        return str(future.result().current_state.label) if future.done() else ""

    def wait_for_state(self, state: str, limit_s: float = 120) -> None:
        def reached() -> bool:
            self.pause(0.1)
            return self.state() == state and self._query.service_is_ready()

        self.wait_until(reached, f"the node to be {state}", limit_s)

    def send(self, query: Query) -> Any:
        return self._query.call_async(SpatialQuery.Request(query=query))

    def send_goal(self, query: Query) -> Any:
        return self.action.send_goal_async(Ask.Goal(query=query))

    def ask(self, query: Query, limit_s: float = 60) -> Any:
        return self.result(self.send(query), limit_s).answer

    def wait_for_match(self, matched: Callable[[], object], what: str) -> None:
        """For DDS to connect two endpoints. It tells only of this side, and the other may lag."""
        self.wait_until(matched, what)
        self.pause(_MATCH_LAG_S)

    def service(self, kind: Any, name: str, qos: QoSProfile = DEEP) -> Any:
        """A connected client of one of the node's services."""
        client = self.node.create_client(kind, f"{self.name}/{name}", qos_profile=qos)
        self.wait_for_match(client.service_is_ready, name)
        return client

    def caller(self, service: Any, name: str) -> Callable[..., Any]:
        """A function from the fields of a request to the response of one of the node's services."""
        client = self.service(service, name)
        return lambda **fields: self.result(client.call_async(service.Request(**fields)), 3600)

    def advertise(self, types: Mapping[str, str], reliable: bool = True, wait: bool = True) -> None:
        """Offer these topics, and wait until the node has subscribed to them all."""
        self.offer(types, reliable)
        if wait:
            self.wait_for_subscriptions(types)

    def wait_for_subscriptions(self, topics: Collection[str]) -> None:
        self.wait_for_match(
            lambda: all(self.publishers[each].get_subscription_count() for each in topics),
            "the node to subscribe",
        )

    def advertise_recording(self, types: Mapping[str, str], start_ns: int) -> None:
        """The same, with /clock, for a node that has use_sim_time."""
        self.advertise(types)
        clock = self.offer_clock(start_ns)
        self.wait_for_match(clock.get_subscription_count, "the node to subscribe to /clock")
        self.tell_time(0)
        self.pause(0.1)

    def figures(self, status: str) -> dict[str, str]:
        """The values of a diagnostic status, from a report made after this call."""
        self.pause(0.05)
        while True:  # reports that queued up while nothing was spinning are old
            self.diagnostics.clear()
            self.pause(0.05)
            if not self.diagnostics:
                break
        self.wait_until(lambda: status in self.diagnostics, f"diagnostics on {status}")
        return {each.key: each.value for each in self.diagnostics[status].values}

    def cpu_s(self) -> float:
        """The processor time that the node has used so far."""
        return float(sum(psutil.Process(self.process.pid).cpu_times()[:2]))

    def _on_diagnostics(self, array: Any) -> None:
        self.diagnostics.update((each.name.partition(": ")[2], each) for each in array.status)
