"""Times the live node under a 30 Hz camera and 200 Hz TF, sent from this process over DDS."""

import threading
import time
from statistics import median
from typing import Any

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.msg import Query
from onecanvas_ros.ros.conversions import engine_s
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros
from onecanvas_ros.sim import synthetic_messages


def time_ingest(
    config: Config, width: int, height: int, seconds: float, depth: bool = True
) -> dict[str, Any]:
    """With `depth=False`, the camera sends no depth and the node estimates it."""
    robot = synthetic_messages.Robot(width, height)
    results: dict[str, Any] = {"image_size": f"{width}x{height}", "seconds": seconds}
    with private_ros(), NodeHarness({**config.settings(), "depth.fallback": not depth}) as harness:
        harness.wait_for_state("active", limit_s=3600)
        harness.wait_until(lambda: harness.figures("depth")["fallback"] != "loading", "depth", 3600)
        if not depth and harness.figures("depth")["fallback"] != "ready":
            raise CheckpointError("The depth model cannot be loaded.", "See the node's log above.")
        types = {
            name: each
            for name, each in synthetic_messages.TYPES.items()
            if depth or name != synthetic_messages.DEPTH
        }
        harness.advertise(types)
        rate, counter = ("paired_hz", "paired") if depth else ("received_hz", "received")
        counted = kept = 0
        for phase in ("parked", "driving", "driving_with_queries"):
            packets = robot.packets(time.time_ns(), seconds, driving=phase != "parked")
            packets = (each for each in packets if each[1].topic in types)
            player = threading.Thread(target=harness.play, args=(packets,), daemon=True)
            cpu_s, started_s = harness.cpu_s(), time.monotonic()
            player.start()
            harness.pause(0.2)  # TF has been silent since the last phase
            overheads_s, failed = [], 0
            while phase.endswith("queries") and time.monotonic() < started_s + seconds:
                asked_s = time.perf_counter()
                answer = harness.ask(Query(question="What is on my left?", max_new_tokens=4), 3600)
                overheads_s.append(time.perf_counter() - asked_s - engine_s(answer))
                failed += bool(answer.error_code)
            player.join()
            took_s, cpu_s = time.monotonic() - started_s, harness.cpu_s() - cpu_s
            figures = harness.figures("camera camera")
            results[phase] = {
                "sent_hz": round(seconds * 30) / took_s,
                rate: (int(figures[counter]) - counted) / took_s,
                "keyframes": int(figures["kept"]) - kept,
                "cores": cpu_s / took_s,
            }
            counted, kept = int(figures[counter]), int(figures["kept"])
            if not depth:
                results[phase]["estimate_s"] = float(harness.figures("depth")["estimate_s"])
            if overheads_s:
                results[phase].update(
                    queries=len(overheads_s), failed=failed, call_overhead_s=median(overheads_s)
                )
    return results
