"""Soak test: runs the node under a looping bag and mixed clients, to find losses and leaks."""

import itertools
import math
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import psutil

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import Code
from onecanvas_ros.ingest.bag import Recording
from onecanvas_ros.ingest.bag.writer import write_bag
from onecanvas_ros.msg import Query
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros
from onecanvas_ros.sim.drive import START_NS, TYPES, Drive, Scenario
from onecanvas_ros.sim.route import Route

_LAPS, _SHORTEST_LAP_S, _LONGEST_LAP_S = 8, 2.0, 150.0
_SAMPLE_S = 0.25
_GRACE_S = 10.0  # past a query's own timeout, before its reply counts as lost
_CANCEL_WITHIN_S = 0.03
# Each client's mean pause between a reply and its next request.
_PAUSES_S = {"service": 0.5, "burst": 2.0, "goal": 1.0, "cancel": 1.0, "other_origin": 1.0}
_QUESTIONS = (  # phrasings that the demo checkpoint accepts
    "Where is the green fridge from me: front, behind, left or right?",
    "How far is the closest point of the red table from me, in meters?",
    "Which is closer to me, the purple fridge or the blue chair?",
    "What is the size of this room, in square meters?",
)

Exchange = Generator[None, None, Any]  # yields while it waits, and returns the Answer


class _Request(NamedTuple):
    kind: str
    id: str
    exchange: Exchange
    sent_s: float


class Ledger:
    """Tracks each request's outcome. It is lost if no answer arrives within `patience_s`."""

    def __init__(self, patience_s: float) -> None:
        self.sent: Counter[str] = Counter()
        self.open: list[_Request] = []
        self._patience_s = patience_s
        self._ended: Counter[Code | None] = Counter()
        self._latencies_s: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, kind: str, query_id: str, exchange: Exchange, now_s: float) -> None:
        self.sent[kind] += 1
        self.open.append(_Request(kind, query_id, exchange, now_s))

    def poll(self, now_s: float) -> None:
        self.open = [each for each in self.open if not self._settle(each, now_s - each.sent_s)]

    def report(self) -> dict[str, Any]:
        every_s = list(itertools.chain(*self._latencies_s.values()))
        return {
            "sent": {"all": self.sent.total(), **self.sent},
            "answered": self._ended[Code.NONE],
            "canceled": self._ended[Code.CANCELED],
            "refused": {
                code.name: count
                for code, count in self._ended.items()
                if code and code is not Code.CANCELED
            },
            "lost": self._ended[None],
            "latency_s": {
                kind: {f"p{each}": float(np.percentile(took_s, each)) for each in (50, 95, 99, 100)}
                for kind, took_s in {"all": every_s, **self._latencies_s}.items()
                if took_s
            },
        }

    def _settle(self, request: _Request, took_s: float) -> bool:
        code = None
        try:
            next(request.exchange)
            if took_s <= self._patience_s:
                return False
        except StopIteration as end:
            # ROS returns an empty result for a rejected or expired goal.
            code = Code(end.value.error_code) if end.value.id == request.id else None
        self._ended[code] += 1
        if code is Code.NONE:
            self._latencies_s[request.kind].append(took_s)
        return True


def _reply(future: Any) -> Exchange:
    while not future.done():
        yield
    return future.result()


def _by_service(harness: NodeHarness, query: Query) -> Exchange:
    return (yield from _reply(harness.send(query))).answer


def _by_action(harness: NodeHarness, query: Query, cancel_s: float) -> Exchange:
    goal = yield from _reply(harness.send_goal(query))
    result = goal.get_result_async()
    while not result.done() and time.monotonic() < cancel_s:
        yield
    if not result.done():
        yield from _reply(goal.cancel_goal_async())
    return (yield from _reply(result)).result.answer


class _Clients:
    """One client of each kind. Each waits for its replies, pauses, then asks again."""

    def __init__(self, harness: NodeHarness, config: Config, seed: int) -> None:
        self.ledger = Ledger(config.query.timeout_s + _GRACE_S)
        self._harness = harness
        self._largest_burst = config.query.queue_depth + 1
        self._random = random.Random(seed)
        self._due_s = dict.fromkeys(_PAUSES_S, 0.0)

    def ask(self, now_s: float) -> None:
        for kind, pause_s in _PAUSES_S.items():
            if any(each.kind == kind for each in self.ledger.open):
                self._due_s[kind] = now_s + self._random.uniform(0, 2 * pause_s)
            elif now_s >= self._due_s[kind]:
                count = self._random.randint(2, self._largest_burst) if kind == "burst" else 1
                for _ in range(count):
                    self._send(kind, now_s)

    def _send(self, kind: str, now_s: float) -> None:
        rng = self._random
        query = Query(id=str(self.ledger.sent.total() + 1), question=rng.choice(_QUESTIONS))
        if kind == "other_origin":
            modes = Query.ORIGIN_POSE, Query.ORIGIN_CAMERA, Query.ORIGIN_CENTROID
            query.origin_mode = rng.choice(modes)
        if query.origin_mode == Query.ORIGIN_POSE:
            query.pose.header.frame_id, at = "base_link", query.pose.pose.position
            at.x, at.y, at.z = rng.uniform(-1, 1), rng.uniform(-1, 1), 1.2
        if kind in ("goal", "cancel"):
            wait_s = rng.uniform(0, _CANCEL_WITHIN_S) if kind == "cancel" else math.inf
            exchange = _by_action(self._harness, query, now_s + wait_s)
        else:
            exchange = _by_service(self._harness, query)
        self.ledger.add(kind, query.id, exchange, now_s)


class _StopAndGo(Route):
    """Stands still for the last third of each half of the lap."""

    def __init__(self, drive: Drive) -> None:
        scenario = drive.scenario
        rng = np.random.default_rng(scenario.seed)
        super().__init__(drive.world_at(0), scenario.seconds, 0, 0, rng)
        self._half_s = scenario.seconds / 2

    def pose(self, at_s: float, believed: bool = False) -> np.ndarray:
        halves, into_s = divmod(at_s, self._half_s)
        driving_s = self._half_s * 2 / 3
        return super().pose(halves * driving_s + min(into_s, driving_s), believed)


def growth(samples: list[list[tuple[float, int, int]]], lap_s: float) -> dict[str, Any]:
    """Resource growth, from the (megabytes, threads, files) sampled in each lap.

    The memory fills and is cleared in every lap, so only whole laps are compared. The first
    quarter of them is the warm-up.
    """
    medians = np.array([np.median(each, axis=0) for each in samples])
    warm = medians[len(medians) // 4 :]
    results: dict[str, Any] = {
        name: {"early": float(column[0]), "late": float(column[-1])}
        for name, column in zip(("resident_mb", "threads", "open_files"), warm.T, strict=True)
    }
    if len(warm) > 1:
        hours = np.arange(len(warm)) * lap_s / 3600
        results["resident_mb"]["slope_per_hour"] = float(np.polyfit(hours, warm[:, 0], 1)[0])
    results["resident_mb"]["by_lap"] = medians[:, 0].round(1).tolist()
    return results


def soak(
    config: Config, seed: int, seconds: float, on_progress: Callable[[float], None]
) -> dict[str, Any]:
    laps = max(min(_LAPS, int(seconds / _SHORTEST_LAP_S)), math.ceil(seconds / _LONGEST_LAP_S))
    lap_s = seconds / laps
    drive = Drive(Scenario(seed, lap_s))
    drive.route = _StopAndGo(drive)
    settings = {"depth.fallback": False, **config.settings(), "use_sim_time": True}
    samples: list[list[tuple[float, int, int]]] = []
    with (
        tempfile.TemporaryDirectory(prefix="onecanvas-") as folder,
        private_ros(),
        NodeHarness({**settings, "autostart": True}) as harness,
        Recording(write_bag(Path(folder, "bag"), drive.packets(), START_NS)) as bag,
        ThreadPoolExecutor(1) as player,
    ):
        harness.wait_for_state("active", limit_s=3600)
        harness.advertise_recording(TYPES, bag.start_ns)
        harness.wait_until(harness.action.server_is_ready, "the action")
        node = psutil.Process(harness.process.pid)
        clients, stop = _Clients(harness, config, seed), Event()
        started_s = sample_s = time.monotonic()

        def play() -> None:
            for _ in range(laps):
                samples.append([_usage(node)])
                harness.play(itertools.takewhile(lambda _: not stop.is_set(), bag.packets(TYPES)))

        def step() -> bool:
            nonlocal sample_s
            now_s = time.monotonic()
            if not playing.done():
                clients.ask(now_s)
                if samples and now_s >= sample_s:
                    sample_s = now_s + _SAMPLE_S
                    samples[-1].append(_usage(node))
                    on_progress((now_s - started_s) / seconds)
            clients.ledger.poll(now_s)
            return playing.done() and not clients.ledger.open

        playing = player.submit(play)
        try:
            harness.wait_until(step, "the last replies", math.inf)
        finally:
            stop.set()
        playing.result()
        took_s, queries = time.monotonic() - started_s, harness.figures("queries")
        counts = "under_way", "answered", "failed_"
        return {
            "seconds": took_s,
            "lap_s": lap_s,
            "bag_loops": len(samples) - 1,
            **clients.ledger.report(),
            **growth(samples, lap_s),
            "counted_by_node": {
                "time_rewinds": int(harness.figures("memory")["time_rewinds"]),
                **{key: int(each) for key, each in queries.items() if key.startswith(counts)},
            },
        }


def _usage(node: psutil.Process) -> tuple[float, int, int]:
    return node.memory_info().rss / 1e6, node.num_threads(), node.num_fds()
