"""Times the node's display, with and without subscribers."""

import time

from onecanvas_ros.bench.locate import toured
from onecanvas_ros.core.config import Config
from onecanvas_ros.ros.rviz import TOPICS, Display
from onecanvas_ros.ros.subscriptions import Inputs
from onecanvas_ros.ros.tools.harness import private_ros
from onecanvas_ros.ros.tools.player import Player

_TICK_S = 0.05


def time_display(config: Config, seed: int, seconds: float) -> dict[str, float]:
    """The share of a core that it takes, over three rooms whose memory changes at every tick."""
    ingest = toured(config, seed, rooms=3).ingests["coverage"]
    memory = ingest.memory
    results: dict[str, float] = {"keyframes": len(memory.keyframes)}
    with private_ros():
        node = Player("onecanvas").node
        display, inputs = Display(node), Inputs(node, ingest)
        for case in ("idle", "no_subscriber", *TOPICS):
            kind = TOPICS.get(case)
            heard = kind and node.create_subscription(kind, f"~/{case}", lambda _: None, 1)
            cpu_s, started_s = time.process_time(), time.monotonic()
            while time.monotonic() < started_s + seconds:
                memory.keyframes = tuple(each for each in memory.keyframes)
                if case != "idle":
                    display.tick(inputs)
                time.sleep(_TICK_S)
            display.release()
            results[f"{case}_cores"] = (time.process_time() - cpu_s) / (
                time.monotonic() - started_s
            )
            if heard:
                node.destroy_subscription(heard)
        node.destroy_node()
    return results
