"""Scores locating on simulated drives, with a detector that errs as real ones do."""

import dataclasses
import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np

from onecanvas_ros.bench.memory import Trial, seconds_of
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.geometry import level_matrix, pose_matrix
from onecanvas_ros.core.records import Keyframe, Origin
from onecanvas_ros.objects import Detection, LocatedObject, Locator
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, lens
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.sim.renderer import Renderer
from onecanvas_ros.sim.world import KINDS, Thing, World

_log = logging.getLogger(__name__)
EVERYTHING = ", ".join(KINDS)
_LOOKALIKES = {
    **{"sofa": "bed", "bed": "sofa", "chair": "table", "table": "bed", "shelf": "fridge"},
    **{"fridge": "shelf", "plant": "lamp", "lamp": "plant", "bin": "plant"},
}
_LEAST_PX = 300  # of 320x240, for a thing to be detected
_MATCH_M = 0.25  # from a reported position to the true outline
_SIGHT_HW, _IN_SIGHT_PX = (120, 160), 50


@dataclasses.dataclass
class NoisyDetector:
    """The true boxes, spoilt. A keyframe always gets the same errors.

    Attributes:
        missed, mislabelled: the chance of each, for a thing in a frame.
        jitter: the standard deviation of each edge, as a share of the box.
        invented: the mean number of false boxes in a frame.
    """

    drive: Drive
    missed: float = 0.25
    mislabelled: float = 0.15
    jitter: float = 0.06
    invented: float = 0.3
    vocabulary: Sequence[str] | None = tuple(KINDS)
    min_score: float = 0.5

    def detect(self, keyframe: Keyframe, names: tuple[str, ...]) -> list[Detection]:
        rng = np.random.default_rng([self.drive.scenario.seed, keyframe.stamp_ns])
        owners = self.drive.view(seconds_of(keyframe))[2]
        boxes = []
        for index, pixels in zip(*np.unique(owners[owners >= 0], return_counts=True), strict=True):
            if pixels < _LEAST_PX or rng.random() < self.missed:
                continue
            places = np.argwhere(owners == index)[:, ::-1]
            box = np.array([places.min(axis=0), places.max(axis=0) + 1]) / owners.shape[::-1]
            box += self.jitter * (box[1] - box[0]) * rng.standard_normal((2, 2))
            kind = self.drive.worlds[0][1].things[index].kind
            wrong = rng.random() < self.mislabelled
            boxes.append(
                (_LOOKALIKES[kind] if wrong else kind, rng.beta(2 if wrong else 4, 2), box)
            )
        for _ in range(rng.poisson(self.invented)):
            centre, half = rng.uniform(0.1, 0.9, 2), rng.uniform(0.05, 0.3, 2)
            box = np.array([centre - half, centre + half])
            boxes.append((str(rng.choice(list(KINDS))), rng.beta(2, 2), box))
        return [
            Detection(label, 0.5 + score / 2, tuple(box.clip(0, 1).ravel().tolist()))
            for label, score, box in boxes
        ]


def toured(config: Config, seed: int, rooms: int, **faults: Any) -> Trial:
    """A robot that has looked round each room, with noisy depth."""
    drive = Drive(Scenario(seed, 600, rooms, depth_noise=0.002, camera_hz=2, **faults))
    trial = Trial(config, drive, ["coverage"])
    trial.play(drive.route.visits[rooms - 1].at_s)
    return trial


def locator_of(trial: Trial) -> Locator:
    return Locator(trial.ingests["coverage"].memory, NoisyDetector(trial.drive))


def is_at(found: LocatedObject, thing: Thing) -> bool:
    return found.label == thing.kind and thing.distance_m(np.array(found.position_m)) < _MATCH_M


def collides(world: World, goal: Origin, config: Config) -> bool:
    """Whether the robot's cylinder would touch any true box, or stand outside the building."""
    boxes = [*world.building, *(box for thing in world.things for box in thing.parts)]
    low_m, high_m = np.array([(box.low_m, box.high_m) for box in boxes]).transpose(1, 0, 2)
    beyond_m = np.maximum(np.maximum(low_m - goal.position_m, goal.position_m - high_m), 0)
    gaps_m = np.linalg.norm(beyond_m[:, :2], axis=1)
    in_the_way = (high_m[:, 2] > 0) & (low_m[:, 2] < config.locate.robot_height_m)
    return bool(gaps_m.min() > 0 or gaps_m[in_the_way].min() < config.locate.robot_radius_m)


def score_objects(trial: Trial, located: Sequence[LocatedObject]) -> tuple[Counter, list[float]]:
    """Counts against the true world, and the error of each position along the floor."""
    world, config = trial.drive.world_at(trial.now_s), trial.ingests["coverage"].config
    camera = Renderer(world, lens(*_SIGHT_HW[::-1]), *_SIGHT_HW[::-1])
    counts = Counter(things_seen=int(np.isfinite(trial.drive.seen_s).sum()), reported=len(located))
    matched, errors_m = set(), []
    for found in located:
        own = [at for at, thing in enumerate(world.things) if is_at(found, thing)]
        apart_m = {
            at: math.dist(np.mean(world.things[at].bounds_m, axis=0)[:2], found.position_m[:2])
            for at in own
        }
        index = min(own, key=apart_m.__getitem__, default=None)
        if index is None or index in matched:
            counts["false" if index is None else "doubled"] += 1
        else:
            matched.add(index)
            errors_m.append(apart_m[index])
        if found.goal:
            base = level_matrix((*found.goal.position_m[:2], 0), found.goal.yaw_rad)
            owners = camera.render(base @ pose_matrix(BASE_FROM_CAMERA))[2]
            in_sight = index is not None and (owners == index).sum() >= _IN_SIGHT_PX
            colliding = collides(world, found.goal, config)
            counts.update(goals=1, goals_colliding=int(colliding))
            counts.update(goals_of_real_things=int(index is not None))
            counts.update(goals_free_and_in_sight=int(in_sight and not colliding))
    counts["found"] = len(matched)
    return counts, errors_m


def move_a_thing(config: Config, seed: int) -> dict[str, int]:
    """One thing is moved between two looks round a room. Counts the reports at each place."""
    trial, rng = toured(config, seed, rooms=1), np.random.default_rng(seed)
    drive, locator = trial.drive, locator_of(trial)
    world, before = drive.worlds[0][1], locator.locate(EVERYTHING)
    for index in rng.permutation(len(world.things)).tolist():
        old = world.things[index]
        if any(is_at(each, old) for each in before) and (
            moved := world.with_thing_moved(index, rng)
        ):
            drive.worlds.append((trial.now_s + 0.05, moved))
            trial.play(drive.route.visits[1].at_s)
            after, new = locator.locate(old.kind), moved.things[index]
            return {
                "at_new_place": sum(is_at(each, new) for each in after),
                "at_old_place": sum(
                    is_at(each, old) and not any(is_at(each, other) for other in moved.things)
                    for each in after
                ),
            }
    return {"at_new_place": 0, "at_old_place": 0}


def _took_ms(locator: Locator, text: str) -> float:
    started_s = time.process_time()
    locator.locate(text)
    return 1000 * (time.process_time() - started_s)


def time_locating(config: Config, seed: int) -> dict[str, float]:
    """Processor time in a memory of ten rooms, apart from the detector's own."""
    trial = toured(config, seed, rooms=10)
    locator, memory = locator_of(trial), trial.ingests["coverage"].memory
    results: dict[str, float] = {"keyframes": len(memory.keyframes)}
    for name, text in (("one_name", "sofa"), ("every_name", EVERYTHING)):
        results[f"{name}_objects"] = len(locator.locate(text))
        results[f"{name}_repeated_ms"] = median(_took_ms(locator, text) for _ in range(21))
    trial.play(trial.now_s + 1)
    results["one_name_after_new_frames_ms"] = _took_ms(locator, "sofa")
    return results


def score_locating(config: Config, seeds: range) -> dict[str, Any]:
    counts: Counter[str] = Counter(dict.fromkeys(("false", "doubled", "goals_colliding"), 0))
    errors_m, moves = [], []
    for seed in seeds:
        trial = toured(config, seed, rooms=2)
        own, own_errors_m = score_objects(trial, locator_of(trial).locate(EVERYTHING))
        counts.update(own)
        errors_m += own_errors_m
        moves.append(move_a_thing(config, seed))
        _log.info("Seed %d: %s; moved thing: %s", seed, dict(own), moves[-1])
    return {
        "seeds": list(seeds),
        **counts,
        "position_error_median_m": median(errors_m),
        "position_error_p95_m": float(np.percentile(errors_m, 95)),
        "moved": {
            "trials": len(moves),
            "once_at_new_place": moves.count({"at_new_place": 1, "at_old_place": 0}),
            "still_at_old_place": sum(each["at_old_place"] > 0 for each in moves),
        },
        "time": time_locating(config, seeds[0]),
    }
