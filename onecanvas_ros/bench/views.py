"""Times the OrthoMind-3D generators, and scores measured counts on simulated drives."""

import dataclasses
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

from onecanvas_ros.bench.memory import Trial
from onecanvas_ros.core.config import Config
from onecanvas_ros.datasets.orthomind import DatasetSpec, generate_folder
from onecanvas_ros.datasets.orthomind.samples import draw_stack
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.views.measuring import measure_views

_PARTS = {"quarter_round": 0.25, "whole_round": 1.0}


def time_generation(count: int = 50_000, workers: int = 2) -> dict[str, Any]:
    """All six tasks at 400x300 and up to 5x5, written as PNG files with their rows."""

    def cpu_s() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory(prefix="onecanvas-") as folder:
        started_s, used_s = time.perf_counter(), cpu_s()
        generate_folder(DatasetSpec(count, split="train"), Path(folder), workers)
        wall_s, used_s = time.perf_counter() - started_s, cpu_s() - used_s
        sizes = [each.stat().st_size for each in Path(folder).rglob("*.png")]
    return {
        "samples": len(sizes),
        "workers": workers,
        "wall_s": wall_s,
        "cpu_s": used_s,
        "images_mb": sum(sizes) / 1e6,
    }


def score_counts(
    config: Config, seeds: Iterable[int], depth_noise: float = 0.002, drift: float = 0.0
) -> dict[str, Any]:
    """A robot goes once round a stack of up to 5x5, and counts with no region or box size given.

    An answer is `exact`, a `range` that holds the true count, `wrong`, or `refused`.
    """
    outcomes = {part: Counter(exact=0, range=0, refused=0, wrong=0) for part in _PARTS}
    times_s = []
    for seed in seeds:
        heights = draw_stack(seed, "train", seed)
        stack, true = tuple(map(tuple, heights.tolist())), int(heights.sum())
        # The memory takes two frames a second at most.
        drive = Drive(
            Scenario(seed, 1, depth_noise=depth_noise, drift=drift, camera_hz=2, stack=stack)
        )
        round_s = drive.route.homecomings_s[0]
        trial = Trial(
            config, Drive(dataclasses.replace(drive.scenario, seconds=round_s)), ["coverage"]
        )
        ingest = trial.ingests["coverage"]
        for part, share in _PARTS.items():
            trial.play(share * round_s)
            origin = ingest.robot_origin(ingest.newest_ns(), trial.now_s)
            started_s = time.process_time()
            counts = measure_views(ingest.memory.keyframes, origin).count_range
            outcomes[part][_outcome(counts, true)] += 1
        times_s.append(time.process_time() - started_s)
    return {
        "drives": len(times_s),
        **{part: dict(counts) for part, counts in outcomes.items()},
        "median_cpu_s": median(times_s),
    }


def _outcome(counts: tuple[int, int] | None, true: int) -> str:
    if not counts:
        return "refused"
    if not counts[0] <= true <= counts[1]:
        return "wrong"
    return "exact" if counts[0] == counts[1] else "range"
