"""Canvases of simulated drives without images, on which the text tower first learns to answer.

Sparse rays give the geometry, and each cell gets its true feature plus noise like the vision
tower's. That is fifty times cheaper than rendering, so training can use many more rooms.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from onecanvas_ros.core.config import MemoryConfig
from onecanvas_ros.core.geometry import lift_cells, sample_cells
from onecanvas_ros.core.records import Keyframe, KeyframeImages, TokenLayout
from onecanvas_ros.memory import coverage
from onecanvas_ros.memory.canvas.placement import place
from onecanvas_ros.sim.camera import lens
from onecanvas_ros.sim.drive import HEIGHT, WIDTH, Drive
from onecanvas_ros.sim.renderer import Renderer
from onecanvas_ros.training import sim_questions
from onecanvas_ros.training.demo import oracle_features, vocabulary
from onecanvas_ros.training.demo.aux_losses import AuxPack, with_aux_targets
from onecanvas_ros.training.packing import Pack

_MEMORY = MemoryConfig()
_PACKS_PER_DRIVE, _DRIVES_AT_ONCE = 10, 32
_TOKENS_PER_OBJECT, _BUILDING_TOKENS = 9, 64


@dataclass(frozen=True)
class _OracleDrive:
    """`things` and `centred` are (frames, cells)."""

    drive: Drive
    keyframes: list[Keyframe]
    things: np.ndarray
    centred: np.ndarray
    moments_s: list[float]


@lru_cache(maxsize=_DRIVES_AT_ONCE)
def _oracle_drive(number: int) -> _OracleDrive:
    drive = sim_questions.training_drive(number)
    height, width = oracle_features.SAMPLED_HW
    camera = lens(WIDTH, HEIGHT).scaled(width / WIDTH, height / HEIGHT)
    renderer = Renderer(drive.world_at(0), camera, width, height)
    times_s = np.arange(0, drive.scenario.seconds, _MEMORY.min_interval_s)
    keyframes, shown = [], []
    for at_s in times_s.tolist():
        pose = drive.world_from_camera(at_s)
        rgb, depth_m, things = renderer.render(pose)
        drive.note_sightings(things, at_s)
        photo = KeyframeImages(
            rgb, b"", (1000 * depth_m).astype(np.uint16), camera, (height, width)
        )
        points_m = lift_cells(
            sample_cells(depth_m, oracle_features.GRID_HW), camera, (height, width)
        )
        keyframes.append(Keyframe(photo, points_m, pose, round(at_s * 1e9), "camera"))
        shown.append(oracle_features.shown(things))
    things, centred = map(np.array, zip(*shown, strict=True))
    return _OracleDrive(drive, keyframes, things, centred, sim_questions.moments_s(drive, times_s))


def oracle_pack(index: int, count: int, layout: TokenLayout, width: int) -> AuxPack:
    """Pack `index`, with about `count` questions. Consecutive packs use different drives."""
    group, within = divmod(index, _PACKS_PER_DRIVE * _DRIVES_AT_ONCE)
    oracle = _oracle_drive(group * _DRIVES_AT_ONCE + within % _DRIVES_AT_ONCE)
    rng = np.random.default_rng([index, 2])
    at_s = rng.choice(oracle.moments_s)
    origin, exchanges = sim_questions.lesson(oracle.drive, at_s, count, rng)
    past = [each for each in oracle.keyframes if each.stamp_ns <= at_s * 1e9 + 1]
    chosen = coverage.choose(past, origin, _MEMORY.max_frames)

    points_m = np.concatenate([past[at].points_m for at in chosen])
    frames = np.repeat(np.arange(len(chosen)), oracle.things.shape[1])
    things, centred = oracle.things[chosen].ravel(), oracle.centred[chosen].ravel()
    kept, weights = _subsample(things, np.isfinite(points_m[:, 0]), rng)
    features = oracle_features.true_features(
        oracle.drive.world_at(0), things[kept], centred[kept], width
    )
    _add_noise(features, things[kept], frames[kept], rng)
    placement = place(points_m[kept], frames[kept], len(chosen), origin, layout)
    pack = Pack(placement, torch.from_numpy(features)[None], exchanges, weights=weights)
    return with_aux_targets(pack, oracle.drive.world_at(0), things[kept])


def _subsample(
    things: np.ndarray, valid: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Subsample each object's and the building's tokens; returns indices and their weights."""
    kept, weights = [], np.ones(len(things))
    for thing in np.unique(things[valid]):
        own = np.flatnonzero(valid & (things == thing))
        count = min(len(own), _BUILDING_TOKENS if thing < 0 else _TOKENS_PER_OBJECT)
        kept.append(own[((np.arange(count) + rng.random()) * len(own) / count).astype(int)])
        weights[own] = len(own) / count
    ordered = np.sort(np.concatenate(kept))
    return ordered, weights[ordered]


def _add_noise(
    features: np.ndarray, things: np.ndarray, frames: np.ndarray, rng: np.random.Generator
) -> None:
    """Simulate vision errors: confused categories, and uncertain object boundaries."""
    sighting = np.unique(things * 1000 + frames, return_inverse=True)[1]
    kinds = features[:, vocabulary.KIND]
    doubt = rng.random(len(features))[sighting, None] ** 8
    instead = rng.dirichlet(np.full(kinds.shape[1], 0.2), len(features))[sighting]
    kinds += doubt * (instead * kinds.sum(axis=1, keepdims=True) - kinds)
    features[:, : vocabulary.COLOUR.stop] *= 1 - 0.6 * rng.random((len(features), 1)) ** 6
    centre = [vocabulary.ON_THING, vocabulary.ON_BUILDING]
    unsure = 0.6 * rng.random((len(features), 1)) ** 3 * (things >= 0)[:, None]
    features[:, centre] += unsure * (features[:, centre[::-1]] - features[:, centre])
    features[:, : vocabulary.ON_BUILDING + 1] += rng.normal(0, 0.1, (len(features), centre[1] + 1))
