"""Publishes the node's state on /diagnostics."""

import math
import time
from collections import Counter, deque
from statistics import median

import psutil
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from onecanvas_ros.core.errors import Code
from onecanvas_ros.ingest.status import Status, joined, statuses
from onecanvas_ros.ros.subscriptions import Inputs

_PERIOD_S = 1.0


class Diagnostics:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._published_s = -math.inf
        self._counts: dict[tuple[str, str], int] = {}
        self._outcomes: Counter[Code] = Counter()
        self._latencies_s: deque[float] = deque(maxlen=100)

    def count_query(self, code: Code, latency_s: float) -> None:
        self._outcomes[code] += 1
        if code is Code.NONE:
            self._latencies_s.append(latency_s)

    def tick(
        self, inputs: Inputs | None, not_active: str, queries: dict[str, object], save_failure: str
    ) -> None:
        """Publish, if it is time. `inputs` is None unless the node is active."""
        now_s = time.monotonic()
        if now_s - self._published_s < _PERIOD_S:
            return
        found = {"queries": Status(queries | self._query_figures(), warning=not_active)}
        if inputs:
            found |= statuses(inputs.ingest, inputs.now_ns(), now_s)
            memory = found["memory"]
            memory.values["process_mb"] = round(psutil.Process().memory_info().rss / 1e6)
            memory.values["clock_gap_s"] = round(inputs.clock_gap_s(), 3)
            memory.error = joined([memory.error, save_failure])
            memory.warning = joined([inputs.clock_warning(), memory.warning])
        array = DiagnosticArray(status=[self._message(*each, now_s) for each in found.items()])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
        self._published_s = now_s

    def _query_figures(self) -> dict[str, object]:
        values: dict[str, object] = {"answered": self._outcomes[Code.NONE]}
        values |= {f"failed_{code.name.lower()}": n for code, n in self._outcomes.items() if code}
        if latencies_s := self._latencies_s:
            values["latency_last_s"] = round(latencies_s[-1], 4)
            values["latency_median_s"] = round(median(latencies_s), 4)
            values["latency_max_s"] = round(max(latencies_s), 4)
        return values

    def _message(self, name: str, status: Status, now_s: float) -> DiagnosticStatus:
        values: dict[str, object] = {}
        for key, count in status.counts.items():
            before, self._counts[name, key] = self._counts.get((name, key), 0), count
            values[key] = round(max(count - before, 0) / (now_s - self._published_s), 1)
        values |= status.values
        level = "ERROR" if status.error else "WARN" if status.warning else "OK"
        return DiagnosticStatus(
            level=getattr(DiagnosticStatus, level),
            name=f"{self._node.get_name()}: {name}",
            hardware_id=self._node.get_fully_qualified_name(),
            message=status.error or status.warning or "OK",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
