"""Scores the two memory policies on the same simulated drives, against the true geometry."""

import dataclasses
import logging
import time
from collections.abc import Iterable
from statistics import mean, median
from typing import Any

import numpy as np
import psutil

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.geometry import invert, transform
from onecanvas_ros.core.records import Keyframe, Origin
from onecanvas_ros.ingest.doctor import trial_ingest
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory.keyframes import depth_m
from onecanvas_ros.sim.camera import lens, pixel_rays
from onecanvas_ros.sim.drive import HEIGHT, START_NS, TYPES, WIDTH, Drive, Scenario

_log = logging.getLogger(__name__)
_POLICIES = "coverage", "rolling"


class Trial:
    """Feeds one drive to a memory of each policy."""

    def __init__(self, config: Config, drive: Drive, policies: Iterable[str] = _POLICIES) -> None:
        self.drive, self.now_s = drive, 0.0
        self.ingests: dict[str, Ingest] = {}
        for policy in policies:
            settings = {**config.settings(), "memory.policy": policy}
            self.ingests[policy] = trial_ingest(Config.from_settings(settings))
            self.ingests[policy].discover(TYPES, {})
        self._packets = drive.packets()

    def play(self, until_s: float) -> None:
        for at_s, packet in self._packets:
            self.now_s = at_s
            for ingest in self.ingests.values():
                ingest.feed(packet, self.now_s)
            if self.now_s > until_s:
                break

    def shown(self, policy: str) -> tuple[Keyframe, ...]:
        ingest = self.ingests[policy]
        origin = ingest.robot_origin(ingest.newest_ns(), self.now_s)
        return ingest.memory.select_from(origin).keyframes


def seconds_of(keyframe: Keyframe) -> float:
    return (keyframe.stamp_ns - START_NS) / 1e9


def seen_surface_m(drive: Drive, room: int, until_s: float) -> np.ndarray:
    """A point in each 10 cm cube of a room's surfaces that the robot saw while inside it."""
    bounds = drive.worlds[0][1].rooms[room]
    rays = pixel_rays(lens(WIDTH, HEIGHT), WIDTH, HEIGHT)[::4, ::4]
    seen = [
        transform(drive.world_from_camera(at_s), rays * drive.view(at_s)[1][::4, ::4, None])
        for at_s in np.arange(0, until_s, 0.5).tolist()
        if bounds.holds(drive.route.pose(at_s))
    ]
    points_m = np.reshape(seen, (-1, 3))
    points_m = points_m[bounds.holds(points_m, 0.01)]
    codes = np.ravel_multi_index(np.rint(points_m * 10).astype(int).T, [4096] * 3, "wrap")
    return points_m[np.unique(codes, return_index=True)[1]]


def covered_share(points_m: np.ndarray, keyframes: Iterable[Keyframe]) -> float:
    """Of these points, the share that is visible in a patch which is on the canvas."""
    covered = np.zeros(len(points_m), bool)
    for keyframe in keyframes:
        local_m = transform(invert(keyframe.fixed_from_camera), points_m)
        u, v = keyframe.photo.depth_intrinsics.project(local_m)
        u, v = u + 0.5, v + 0.5
        inside = np.flatnonzero((u >= 0) & (u < WIDTH) & (v >= 0) & (v < HEIGHT))
        measured_m = depth_m(keyframe, (HEIGHT, WIDTH))[
            v[inside].astype(int), u[inside].astype(int)
        ]
        covered[inside[np.abs(measured_m - local_m[inside, 2]) < 0.05 * measured_m]] = True
    return float(covered.mean())


def room_coverage(config: Config, seed: int) -> dict[str, dict[str, float]]:
    """In the first of three rooms after a tour and after parking, and in the sixth of ten."""
    tour = Drive(Scenario(seed, 3600, rooms=3, rest_s=600, camera_hz=2))
    home_s = tour.route.homecomings_s[0]
    long = Drive(Scenario(seed, 3600, rooms=10, camera_hz=2))
    third_s = [each.at_s for each in long.route.visits if each.room == 5][2]
    results = {}
    for drive, room, end_s, moments in (
        (tour, 0, home_s, {"after_a_tour": home_s, "after_parking": home_s + 599}),
        (long, 5, third_s, {"third_visit": third_s}),
    ):
        trial, surface_m = Trial(config, drive), seen_surface_m(drive, room, end_s)
        for name, at_s in moments.items():
            trial.play(at_s)
            results[name] = {
                each: covered_share(surface_m, trial.shown(each)) for each in _POLICIES
            }
    return results


def thing_of_tokens(drive: Drive, keyframe: Keyframe) -> np.ndarray:
    """What each cell showed at its centre: a thing's index, or -1 for the building."""
    return at_tokens(drive.view(seconds_of(keyframe))[2], keyframe).ravel()


def at_tokens(image: np.ndarray, keyframe: Keyframe) -> np.ndarray:
    """An image's pixel at the centre of each of a keyframe's cells."""
    rows, columns = (
        ((np.arange(cells) + 0.5) * pixels / cells).astype(int)
        for cells, pixels in zip(keyframe.points_camera_m.shape[:2], image.shape, strict=False)
    )
    return np.asarray(image[np.ix_(rows, columns)])


def removal(config: Config, seed: int) -> dict[str, dict[str, float]]:
    """With noisy depth, a thing goes between two looks round a room."""
    drive = Drive(Scenario(seed, 60, rooms=1, depth_noise=0.002, camera_hz=2))
    world, (first, second) = drive.worlds[0][1], drive.route.visits[:2]
    gone = seed % len(world.things)
    # Sunk under the floor rather than left out, so that the other things keep their numbers.
    thing = world.things[gone]
    sunk = dataclasses.replace(thing.parts[0], low_m=(0, 0, -2), high_m=(1, 1, -1))
    things = (
        *world.things[:gone],
        dataclasses.replace(thing, parts=(sunk,)),
        *world.things[gone + 1 :],
    )
    drive.worlds.append((first.at_s, dataclasses.replace(world, things=things)))
    trial = Trial(config, drive)
    trial.play(first.at_s - 0.1)
    before = sum((thing_of_tokens(drive, each) == gone).sum() for each in trial.shown("coverage"))
    trial.play(second.at_s)
    results: dict[str, dict[str, float]] = {"removed_tokens_left": {}, "static_tokens_dropped": {}}
    for policy, ingest in trial.ingests.items():
        keyframes = ingest.memory.keyframes
        of_gone = np.concatenate([thing_of_tokens(drive, each) == gone for each in keyframes])
        present = np.concatenate([np.isfinite(each.points_m[:, 0]) for each in keyframes])
        results["removed_tokens_left"][policy] = int((of_gone & present).sum())
        results["static_tokens_dropped"][policy] = float(1 - present[~of_gone].mean())
    return {**results, "removed_tokens_before": dict.fromkeys(_POLICIES, int(before))}


def loop_closure(config: Config, seed: int) -> dict[str, dict[str, float]]:
    """After a correction of 0.5 m: how well the things on the canvas hold together."""
    scenario = Scenario(seed, 600, rooms=3, drift=0.01, loop_closures=True, camera_hz=2)
    for _ in range(4):  # the drift that makes this route's first correction 0.5 m
        route = Drive(scenario).route
        home_s = route.homecomings_s[0]
        error_m = np.linalg.norm((route.pose(home_s) - route.pose(home_s, believed=True))[:2])
        scenario = dataclasses.replace(scenario, drift=float(scenario.drift * 0.5 / error_m))
    trial = Trial(config, Drive(scenario))
    results: dict[str, dict[str, float]] = {}
    for name, at_s in (("before_closure", home_s - 0.6), ("after_closure", home_s + 0.1)):
        trial.play(at_s)
        for policy in _POLICIES:
            doubling_m, misplacement_m = thing_errors_m(trial, policy)
            results.setdefault(f"doubling_{name}_m", {})[policy] = doubling_m
            results.setdefault(f"misplacement_{name}_m", {})[policy] = misplacement_m
    return results


def thing_errors_m(trial: Trial, policy: str) -> tuple[float, float]:
    """The farthest apart that the canvas puts two sightings of one thing, and the farthest that
    it puts any from the truth. An error of scale cancels over a loop, so it stays in the second.
    """
    drive, ingest = trial.drive, trial.ingests[policy]
    world_from_fixed = drive.world_from_odom(trial.now_s) @ invert(ingest.poses.fixed_from_odom)
    shown = trial.shown(policy)
    things = np.concatenate([thing_of_tokens(drive, each) for each in shown])
    true_m = [
        transform(drive.world_from_camera(seconds_of(each)), each.points_camera_m.reshape(-1, 3))
        for each in shown
    ]
    placed_m = transform(world_from_fixed, np.concatenate([each.points_m for each in shown]))
    errors_m = placed_m - np.concatenate(true_m)
    things[np.isnan(errors_m[:, 0])] = -1
    by_thing = [errors_m[things == each] for each in np.unique(things[things >= 0])]
    return (
        max(float(np.linalg.norm(each[:, None] - each, axis=2).max()) for each in by_thing),
        float(np.linalg.norm(errors_m[things >= 0], axis=1).max()),
    )


def shift(config: Config, seed: int, hours: float) -> dict[str, Any]:
    """Rounds of ten rooms with 20 minutes of parking between, sampled each minute."""
    drive = Drive(Scenario(seed, hours * 3600, rooms=10, rest_s=1200, camera_hz=2))
    trial, rng = Trial(config, drive, ["coverage"]), np.random.default_rng(seed)
    memory, rooms = trial.ingests["coverage"].memory, drive.worlds[0][1].rooms
    choosing_ms, samples = [], []
    for minute in range(1, int(hours * 60) + 1):
        trial.play(minute * 60)
        # Somewhere new each time, since the last choice is remembered.
        origin = Origin.at((*(rooms[minute % 10].centre_m + rng.uniform(-1, 1, 2)), 1.1), 0)
        started_s = time.perf_counter()
        memory.select_from(origin)
        choosing_ms.append(1000 * (time.perf_counter() - started_s))
        samples.append((memory.size_bytes / 1e6, psutil.Process().memory_info().rss / 1e6))
    quarters = np.array_split(np.array(samples), 4)
    return {
        "hours": hours,
        "keyframes_made": trial.ingests["coverage"].cameras["camera"].stats.kept,
        "keyframes_stored": len(memory.keyframes),
        "peak_stored_mb_by_quarter": [round(each[:, 0].max()) for each in quarters],
        "peak_process_mb_by_quarter": [round(each[:, 1].max()) for each in quarters],
        "choose_median_ms": median(choosing_ms),
        "choose_p99_ms": float(np.percentile(choosing_ms, 99)),
        "choose_max_ms": max(choosing_ms),
    }


def render_rate(seed: int) -> float:
    drive = Drive(Scenario(seed, rooms=10))
    drive.view(0)
    started_s = time.perf_counter()
    for tenth in range(600):
        drive.view(tenth / 10)
    return 600 / (time.perf_counter() - started_s)


def score_memory(config: Config, seeds: range, hours: float) -> dict[str, Any]:
    results: dict[str, Any] = {"seeds": list(seeds), "renders_per_s": render_rate(seeds[0])}
    if hours:
        results["shift"] = shift(config, seeds[0], hours)
    rows = []
    for seed in seeds:
        rows.append(
            {**room_coverage(config, seed), **removal(config, seed), **loop_closure(config, seed)}
        )
        _log.info("Seed %d: %s", seed, rows[-1])
    for name in rows[0]:
        values = {policy: [row[name][policy] for row in rows] for policy in _POLICIES}
        results[name] = {
            policy: {"mean": mean(each), "min": min(each), "max": max(each)}
            for policy, each in values.items()
        }
    return results
