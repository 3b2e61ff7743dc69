"""Scores the geometry check: on drives with random faults, and on drives with none."""

import logging
import math
import multiprocessing
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from onecanvas_ros.bench.memory import at_tokens, seconds_of
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.geometry import invert, level_matrix, transform
from onecanvas_ros.core.records import Selection
from onecanvas_ros.ingest.doctor import trial_ingest
from onecanvas_ros.sim.conditions import Condition, ConditionedDrive, random_fault, random_nuisances
from onecanvas_ros.sim.synthetic_messages import TYPES

_OFF_M, _OFF_SHARE = 0.25, 0.1  # an answer is wrong if this share of its tokens is that far off


@dataclass
class Outcome:
    """`asked` has, for each second: its time, and right, wrong, or the text of the refusal."""

    asked: list[tuple[float, str]] = field(default_factory=list)
    checked: set[float] = field(default_factory=set)  # the times with `geometry_checked`
    corrected: str = ""
    breaks: int = 0
    oldest_s: float = math.inf  # when the oldest frame in the memory at the end was taken

    def count(self, verdict: str) -> int:
        return sum(each == verdict for _, each in self.asked)

    @property
    def refusals(self) -> list[str]:
        return [each for _, each in self.asked if each not in ("right", "wrong")]


def off_share(drive: ConditionedDrive, selection: Selection, at_s: float) -> float:
    """Of a selection's tokens, the share that is misplaced against the robot."""
    x_m, y_m, _ = selection.origin.position_m
    true_from_fixed = drive.ground(at_s) @ invert(
        level_matrix((x_m, y_m, 0), selection.origin.yaw_rad)
    )
    errors_m = []
    for keyframe in selection.keyframes:
        truth = drive.truths[keyframe.stamp_ns]
        true_m = at_tokens(truth.points_m, keyframe).reshape(-1, 3)
        own_m = np.linalg.norm(transform(true_from_fixed, keyframe.points_m) - true_m, axis=1)
        errors_m.append(own_m[np.isfinite(own_m)] + 100 * (truth.storey != drive.storey(at_s)))
    return float((np.concatenate(errors_m) > _OFF_M).mean())


def run_drive(config: Config, condition: Condition) -> Outcome:
    """Ask once a second, as the node would be asked."""
    drive, outcome, due_s = ConditionedDrive(condition), Outcome(), 1.25
    ingest = trial_ingest(config)
    ingest.discover(TYPES, {})
    newest_ns, newest_s = 0, 0.0
    for at_s, packet in drive.packets():
        while at_s > due_s + 0.01:
            stamp_ns = newest_ns + round((due_s - newest_s) * 1e9)
            try:
                ingest.require_usable(stamp_ns, due_s)
                origin = ingest.robot_origin(stamp_ns, due_s)
                selection = ingest.memory.select_from(origin, stamp_ns=stamp_ns)
                verdict = "wrong" if off_share(drive, selection, due_s) > _OFF_SHARE else "right"
                outcome.checked |= {due_s} if selection.geometry_checked else set()
            except OneCanvasError as error:
                verdict = f"{error.code.name}: {error}"
            outcome.asked.append((due_s, verdict))
            due_s += 1
        ingest.feed(packet, at_s)
        if packet.topic == "/tf":
            newest_ns, newest_s = ingest.newest_ns(), at_s
    outcome.corrected = " ".join(map(str, ingest.geometry.corrected.values()))
    outcome.breaks = ingest.geometry.break_count
    outcome.oldest_s = min(map(seconds_of, ingest.memory.keyframes), default=math.inf)
    return outcome


def _quietly(config: Config, condition: Condition) -> Outcome:
    logging.getLogger("onecanvas_ros").setLevel(logging.ERROR)
    return run_drive(config, condition)


def score_geometry(
    config: Config, seeds: Sequence[int], on_progress: Callable[[float], None]
) -> dict[str, Any]:
    """A faulty drive for each seed, and a clean one for every third."""
    conditions = [*map(random_fault, seeds), *map(random_nuisances, seeds[::3])]
    faults: defaultdict[str, Counter[str]] = defaultdict(Counter)
    clean = Counter[str]()
    with multiprocessing.get_context("spawn").Pool() as pool:
        outcomes = pool.imap(partial(_quietly, config), conditions)
        for at, (condition, each) in enumerate(zip(conditions, outcomes, strict=True)):
            on_progress(at / len(conditions))
            if not condition.fault:
                clean.update(drives=1, refused=bool(each.refusals), set_aside=bool(each.breaks))
                clean.update(corrected=bool(each.corrected))
                continue
            for name in ("all", condition.fault):
                faults[name].update(drives=1, right=each.count("right"), wrong=each.count("wrong"))
                faults[name].update(refused=len(each.refusals), corrected=bool(each.corrected))
                checked = [verdict for at_s, verdict in each.asked if at_s in each.checked]
                faults[name].update(checked=len(checked), checked_wrong=checked.count("wrong"))
    wrong_share = faults["all"]["wrong"] / (faults["all"]["wrong"] + faults["all"]["right"])
    return {"wrong_share": wrong_share, "faults": dict(faults), "false_alarms": dict(clean)}
