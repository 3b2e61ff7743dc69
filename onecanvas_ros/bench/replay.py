"""Times replay of a raw 30 Hz bag and of one ten times as long, each in a fresh process."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from onecanvas_ros.core.config import Config
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.replay import Replay
from onecanvas_ros.sim import synthetic_messages

_START_NS = 1_700_000_000 * 10**9


def time_replay(config: Config, width: int, height: int, seconds: float) -> dict[str, Any]:
    robot = synthetic_messages.Robot(width, height)
    results: dict[str, Any] = {"image_size": f"{width}x{height}"}
    for name, length_s in (("short", seconds), ("long", 10 * seconds)):
        with (
            tempfile.TemporaryDirectory(prefix="onecanvas-") as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            bag = writer.write_bag(
                Path(folder, "bag"), robot.packets(_START_NS, length_s), _START_NS
            )
            results[name] = process.submit(_replay_and_ask, bag, config).result()
    return results


def _replay_and_ask(bag: Path, config: Config) -> dict[str, float]:
    from onecanvas_ros.inference.engine import Engine

    engine = Engine.from_config(config)
    started_s = time.perf_counter()
    for path in bag.iterdir():  # measures disk speed, and warms the page cache
        with path.open("rb") as file:
            while file.read(2**22):
                pass
    reading_s, started_s = time.perf_counter() - started_s, time.perf_counter()
    with Replay(bag, engine.memory) as replay:
        replay.play()
        answer = engine.ask(replay.query("What is on my left?"), max_new_tokens=4)
    return {
        "bag_s": replay.recording.duration_s,
        "bag_mb": sum(each.stat().st_size for each in bag.iterdir()) / 1e6,
        "frames": answer.frames_used,
        "times_real_time": replay.recording.duration_s / (time.perf_counter() - started_s),
        "plain_read_times_real_time": replay.recording.duration_s / reading_s,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
    }
