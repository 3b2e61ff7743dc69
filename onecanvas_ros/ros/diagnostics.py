"""Publishes the node's state on /diagnostics."""

import math
import time
from collections import Counter, deque
from collections.abc import Mapping
from statistics import median

import psutil
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from onecanvas_ros.core.errors import Code, OneCanvasError
from onecanvas_ros.ingest.camera.health import camera_figures, camera_problem
from onecanvas_ros.ingest.pipeline import Ingest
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
        self, inputs: Inputs | None, not_active: str, under_way: int, save_failure: str
    ) -> None:
        """Publish, if it is time. `inputs` is None unless the node is active."""
        now_s = time.monotonic()
        if now_s - self._published_s < _PERIOD_S:
            return
        array = DiagnosticArray()
        array.header.stamp = self._node.get_clock().now().to_msg()
        array.status = [self._queries(not_active, under_way)]
        if inputs:
            array.status += [
                self._memory(inputs, now_s, save_failure),
                self._depth(inputs.ingest),
                *self._cameras(inputs, now_s),
            ]
        self._publisher.publish(array)
        self._published_s = now_s

    def _queries(self, not_active: str, under_way: int) -> DiagnosticStatus:
        values: dict[str, object] = {"under_way": under_way, "answered": self._outcomes[Code.NONE]}
        values |= {f"failed_{code.name.lower()}": n for code, n in self._outcomes.items() if code}
        if latencies_s := self._latencies_s:
            values["latency_last_s"] = round(latencies_s[-1], 4)
            values["latency_median_s"] = round(median(latencies_s), 4)
            values["latency_max_s"] = round(max(latencies_s), 4)
        return self._status("queries", values, warning=not_active)

    def _memory(self, inputs: Inputs, now_s: float, save_failure: str) -> DiagnosticStatus:
        ingest = inputs.ingest
        values = {
            "keyframes": len(ingest.memory.keyframes),
            "estimated_keyframes": sum(each.estimated for each in ingest.memory.keyframes),
            "stored_mb": round(ingest.memory.size_bytes / 1e6),
            "budget_mb": ingest.config.memory.budget_mb,
            "process_mb": round(psutil.Process().memory_info().rss / 1e6),
            "fixed_frame": ingest.poses.fixed,
            "tf_hz": self._rate("", "tf", ingest.tf_tally.received[ingest.tf_topic], now_s),
            "tf_refused": ingest.tf_tally.drops.total(),
            "clock_gap_s": round(inputs.clock_gap_s(), 3),
            "time_rewinds": ingest.rewinds,
            "odometry_jumps": ingest.jumps,
            "map_corrections": ingest.mapping.corrections,
        }
        errors: list[object] = [ingest.geometry_fault(), *ingest.problems(now_s), save_failure]
        try:
            if ingest.memory.keyframes:
                ingest.robot_origin(inputs.now_ns(), now_s)
        except OneCanvasError as lost:
            errors.append(lost)
        error = " ".join(str(each) for each in errors if each)
        warning = " ".join(
            [inputs.clock_warning(), *ingest.notices, *ingest.geometry_doubts(unchecked=False)]
        ).strip()
        return self._status("memory", values, error, warning)

    def _depth(self, ingest: Ingest) -> DiagnosticStatus:
        estimation, state, warning = ingest.estimation, "ready", ""
        estimator = estimation.fallback.estimator
        if not ingest.config.depth.fallback:
            state = "off"
        elif estimation.failure:
            state, warning = "unavailable", f"Depth cannot be estimated. {estimation.failure}"
        elif not estimation.ready:
            state, warning = "loading", "The depth model is being fetched and loaded."
        values = {
            "fallback": state,
            "model": estimator.label if estimator else "",
            "waiting": estimation.waiting(),
            "estimate_s": round(estimation.took_s, 3),
        }
        return self._status("depth", values, warning=warning)

    def _cameras(self, inputs: Inputs, now_s: float) -> list[DiagnosticStatus]:
        statuses = []
        for name, feed in inputs.ingest.cameras.items():
            plan, tally = feed.plan, feed.tally
            counts = {
                "rgb_hz": tally.received[plan.rgb],
                "depth_hz": tally.received[plan.depth],
                "camera_info_hz": tally.received[plan.camera_info],
                "paired_hz": tally.paired,
            }
            values = {key: self._rate(name, key, count, now_s) for key, count in counts.items()}
            figures = camera_figures(feed, inputs.ingest.agreement(name))
            problem = str(camera_problem(plan, tally, now_s) or "")
            warning = ""
            if tally.estimating:
                factor = inputs.ingest.estimation.fallback.factors.get(name, 1.0)
                figures["scale_factor"] = round(factor, 3)
                warning = f"{feed.missing_depth()}, so depth is estimated." if plan.depth else ""
            statuses.append(self._status(f"camera {name}", {**values, **figures}, problem, warning))
        return statuses

    def _rate(self, camera: str, key: str, count: int, now_s: float) -> float:
        before, self._counts[camera, key] = self._counts.get((camera, key), 0), count
        return round(max(count - before, 0) / (now_s - self._published_s), 1)

    def _status(
        self, name: str, values: Mapping[str, object], error: str = "", warning: str = ""
    ) -> DiagnosticStatus:
        level = "ERROR" if error else "WARN" if warning else "OK"
        return DiagnosticStatus(
            level=getattr(DiagnosticStatus, level),
            name=f"{self._node.get_name()}: {name}",
            hardware_id=self._node.get_fully_qualified_name(),
            message=error or warning or "OK",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
