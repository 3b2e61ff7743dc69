"""Times each service of a node whose memory is full, and counts the frames lost meanwhile."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from geometry_msgs.msg import PointStamped
from std_srvs.srv import Trigger

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import MARK
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.msg import Answer, Query
from onecanvas_ros.ros.conversions import engine_s
from onecanvas_ros.ros.rviz_messages import to_point
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros
from onecanvas_ros.sim import synthetic_messages
from onecanvas_ros.srv import LoadMemory, MeasureViews, SaveMemory

_FILLING_RATE = 6.0
_RESEND_S = 3.5  # DDS resends a stream's last messages only at its next heartbeat


def time_services(config: Config, width: int, height: int, seconds: float) -> dict[str, Any]:
    """Each is called back to back for `seconds`, under a 30 Hz camera on a driving robot."""
    robot = synthetic_messages.Robot(width, height)
    results: dict[str, Any] = {"image_size": f"{width}x{height}", "seconds": seconds}
    with (
        tempfile.TemporaryDirectory(prefix="onecanvas-") as folder,
        private_ros(),
        NodeHarness({**config.settings(), "depth.fallback": False}) as harness,
    ):
        harness.wait_for_state("active", limit_s=3600)
        earlier = str(Path(folder, "earlier"))
        save, load = harness.caller(SaveMemory, "save"), harness.caller(LoadMemory, "load")
        views, clear = harness.caller(MeasureViews, "views"), harness.caller(Trigger, "clear")
        harness.advertise(synthetic_messages.TYPES)

        def fill() -> None:
            clear()
            drive_s = config.memory.max_stored / 2
            start_ns = time.time_ns() - round(drive_s * 1e9)
            harness.play(robot.packets(start_ns, drive_s, sparse=True), _FILLING_RATE)

        # Fill it twice, so that a load merges one full memory into another.
        fill()
        _checked(save(path=earlier))
        fill()
        results["keyframes"] = int(harness.figures("memory")["keyframes"])
        plain = partial(Query, question="What is on my left?", max_new_tokens=4)
        marks = [PointStamped(point=to_point((2.9, at / 100, 0.5))) for at in range(limits.MARKS)]

        def goal() -> Any:
            handle = harness.result(harness.send_goal(plain()))
            return harness.result(handle.get_result_async(), 3600).result.answer

        calls: dict[str, Callable[[], Any]] = {
            "query": lambda: harness.ask(plain(), 3600),
            "query_one_mark": lambda: harness.ask(plain(question=MARK, marks=marks[:1]), 3600),
            "query_most_marks": lambda: harness.ask(
                plain(question=MARK * len(marks), marks=marks), 3600
            ),
            "ask": goal,
            "views": views,
            "save": partial(save, path=str(Path(folder, "now"))),
            "load": partial(load, path=earlier, use_pose=True),
            "clear": clear,
        }
        # Waits until the keyframes are encoded. TF has stopped, so there is no robot to ask from.
        _checked(harness.ask(plain(origin_mode=Query.ORIGIN_CENTROID), 3600))
        paired = _paired(harness)
        for name, call in calls.items():
            results[name], sent = _under_camera(harness, robot, call, seconds)
            expected, end_s = paired + sent, time.monotonic() + _RESEND_S
            while (paired := _paired(harness)) < expected and time.monotonic() < end_s:
                pass
            results[name]["frames_lost"] = expected - paired
    return results


def _under_camera(
    harness: NodeHarness, robot: synthetic_messages.Robot, call: Callable[[], Any], seconds: float
) -> tuple[dict[str, float], int]:
    """The call's times, and the number of frames sent."""
    stop, sent = threading.Event(), 0

    def packets() -> Iterator[tuple[float, Packet]]:
        nonlocal sent
        for at_s, packet in robot.packets(time.time_ns(), 86400, resume=True):
            if packet.topic == synthetic_messages.INFO:  # the first message of a frame
                if stop.is_set():
                    return
                sent += 1
            yield at_s, packet

    player = threading.Thread(target=harness.play, args=(packets(),), daemon=True)
    player.start()
    harness.pause(1.1)  # until the last phase's TF is outdated, so that only this one's will do
    probe = Query(question="?", max_new_tokens=1)
    harness.wait_until(lambda: not harness.ask(probe, 3600).error_code, "the robot's pose")
    took_s: list[float] = []
    added_s, end_s = [], time.monotonic() + seconds
    try:
        while time.monotonic() < end_s:
            asked_s = time.perf_counter()
            reply = _checked(call())
            took_s.append(time.perf_counter() - asked_s)
            if isinstance(reply, Answer):
                added_s.append(took_s[-1] - engine_s(reply))
    finally:
        stop.set()
        player.join()
    results = {"calls": len(took_s), "median_s": median(took_s)}
    if added_s:
        results["call_overhead_s"] = median(added_s)
    return results, sent


def _paired(harness: NodeHarness) -> int:
    return int(harness.figures("camera camera")["paired"])


def _checked(reply: Any) -> Any:
    if getattr(reply, "error_code", 0) or not getattr(reply, "success", True):
        raise OneCanvasError(
            "The node refused a call.", getattr(reply, "error_msg", "") or reply.message
        )
    return reply
