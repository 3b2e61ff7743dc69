"""Scores the report of changes, on simulated drives where things are moved, added and removed."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from onecanvas_ros.bench.memory import Trial
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.geometry import transform
from onecanvas_ros.memory.changes import Ledger
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.sim.world import Thing

_log = logging.getLogger(__name__)
_MATCH_M = 0.3  # from a reported centre to the true outline


def rearranged(seed: int, drift: float = 0.0) -> tuple[Drive, list[tuple[bool, Thing]]]:
    """Two rooms. While the robot is in the second, a thing in the first is moved, one is added and
    one is removed. Each true change is whether the thing appeared, and the thing in that place.
    """
    scenario = Scenario(seed, 600, 2, 0.002, drift, loop_closures=bool(drift), camera_hz=2)
    drive, rng = Drive(scenario), np.random.default_rng([seed, 4])
    full = drive.worlds[0][1]
    own = [at for at, thing in enumerate(full.things) if thing.room == 0]
    added, removed, *others = rng.permutation(own).tolist()
    truth, later = [(True, full.things[added]), (False, full.things[removed])], full
    for index in others:
        if moved := full.with_thing_moved(index, rng):
            truth += [(False, full.things[index]), (True, moved.things[index])]
            later = moved
            break
    drive.worlds = [
        (at_s, dataclasses.replace(world, things=world.things[:lacks] + world.things[lacks + 1 :]))
        for at_s, world, lacks in (
            (0.0, full, added),
            (drive.route.visits[1].at_s - 4, later, removed),
        )
    ]
    return drive, truth


def run_drive(config: Config, seed: int, drift: float = 0.0) -> Counter[str]:
    drive, truth = rearranged(seed, drift)
    trial = Trial(config, drive, ["coverage"])
    trial.play(drive.route.visits[2].at_s + 0.5)
    memory, world_from_odom = trial.ingests["coverage"].memory, drive.world_from_odom(trial.now_s)
    reports: Counter[int | None] = Counter()
    for change in Ledger(memory.keyframes).reported():
        centre_m = transform(world_from_odom, np.mean(change.bounds_m, axis=0))
        gaps_m = {
            at: thing.distance_m(centre_m)
            for at, (appeared, thing) in enumerate(truth)
            if appeared == change.appeared
        }
        nearest = min(gaps_m, key=gaps_m.__getitem__)
        reports[nearest if gaps_m[nearest] < _MATCH_M else None] += 1
    false = reports.pop(None, 0)
    doubled = reports.total() - len(reports)
    return Counter(
        drives=1, changes=len(truth), reported=len(reports), doubled=doubled, false=false
    )


def score_changes(config: Config, seeds: Sequence[int]) -> dict[str, Any]:
    """Every other drive has odometry that drifts by 2%, and a loop closure."""
    totals = {"exact": Counter[str](), "drifting": Counter[str]()}
    for seed in seeds:
        _log.info("Drive %d", seed)
        totals["drifting" if seed % 2 else "exact"].update(
            run_drive(config, seed, 0.02 * (seed % 2))
        )
    return {name: dict(each) for name, each in totals.items()}
