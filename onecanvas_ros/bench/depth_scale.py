"""Scores scale refinement on true depth with simulated monocular errors."""

import dataclasses
import time
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np

from onecanvas_ros.core.geometry import level_matrix, pose_matrix, transform
from onecanvas_ros.core.records import BaseHeight, Frame
from onecanvas_ros.depth.scale import ScaleRefiner
from onecanvas_ros.sim import box_room
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, lens, pixel_rays

FACTORS = 0.6, 1.6


def _textured(fixed_from_camera: np.ndarray, width: int, height: int) -> Frame:
    """A view of the room whose every surface has a pattern that does not repeat."""
    camera = lens(width, height)
    rays = pixel_rays(camera, width, height)
    depth_m = box_room.render(fixed_from_camera, rays)[1]
    cells = np.floor(transform(fixed_from_camera, rays * depth_m[..., None]) * 7 + 0.37).astype(int)
    shades = np.random.default_rng(0).integers(0, 256, (64, 64, 32, 3), np.uint8)
    rgb = shades[cells[..., 0] % 64, cells[..., 1] % 64, cells[..., 2] % 32]
    return Frame(cv2.GaussianBlur(rgb, (3, 3), 0), depth_m, camera, fixed_from_camera, 0)


def drives(width: int = 320, height: int = 240, count: int = 12) -> dict[str, list[Frame]]:
    """An ordinary curve, and cases in which the floor cue, the motion cue or both fail."""

    def seen_from(x_m: float, y_m: float, yaw_rad: float) -> Frame:
        base = level_matrix((x_m, y_m, 0), yaw_rad)
        return _textured(base @ pose_matrix(BASE_FROM_CAMERA), width, height)

    steps = np.arange(count) / count
    noise = np.random.default_rng(0)
    wall = [seen_from(3.6, 1.5 + each, 0) for each in steps]
    return {
        "curve": [
            seen_from(1.5 * np.cos(at), 1.5 * np.sin(at), at + np.pi / 2) for at in 1.6 * steps
        ],
        "turning_on_the_spot": [seen_from(1.5, -1.2, 3 * each) for each in steps],
        "driving_straight": [seen_from(2.4 * each - 2, 1.0, 0) for each in steps],
        "blank_wall": [
            dataclasses.replace(each, rgb=noise.normal(180, 4, each.rgb.shape).astype(np.uint8))
            for each in wall
        ],
    }


def spoilt(frame: Frame, factor: float, warp: float, rng: np.random.Generator) -> Frame:
    """Scale the depth by `factor`, and by a smooth random field within 1 ± `warp`."""
    field = cv2.resize(
        rng.normal(size=(3, 4)), frame.depth_m.shape[::-1], None, 0, 0, cv2.INTER_CUBIC
    )
    field -= field.mean()
    depth_m = frame.depth_m * factor * (1 + warp * field / np.abs(field).max())
    return dataclasses.replace(frame, depth_m=depth_m.astype(np.float32), estimated=True)


def scale_errors(
    frames: Sequence[Frame], factors: Iterable[float], warp: float, rng: np.random.Generator
) -> np.ndarray:
    """Per frame: scale error before and after refinement, wall time and CPU time in seconds.

    The floor must be at z = 0. A frame's scale is the median ratio of its depth to the truth.
    """
    refiner, rows = ScaleRefiner(), []
    for true, factor in zip(frames, factors, strict=False):
        frame, known = spoilt(true, factor, warp, rng), true.depth_m > 0
        frame = dataclasses.replace(frame, base=BaseHeight(frame.fixed_from_camera[2, 3]))
        started_s = np.array([time.perf_counter(), time.process_time()])
        correction = refiner.factor(frame)
        took_s = np.array([time.perf_counter(), time.process_time()]) - started_s
        scale = float(np.median(frame.depth_m[known] / true.depth_m[known]))
        rows.append((abs(scale - 1), abs(scale * correction - 1), *took_s))
    return np.array(rows)


def score_refinement(
    frames: Sequence[Frame], seeds: Sequence[int], warp: float = 0.1
) -> dict[str, Any]:
    """With one unknown factor for a run, with 5% of jitter on it, and with one for each frame."""
    results, times_s = {}, []
    for case in ("one_factor", "jittering_factor", "factor_for_each_frame"):
        runs = []
        for rng in map(np.random.default_rng, seeds):
            factors = rng.uniform(*FACTORS, len(frames))
            if case != "factor_for_each_frame":
                jitter = 0.05 * (case == "jittering_factor")
                factors = factors[0] * np.exp(rng.normal(0, jitter, len(frames)))
            runs.append(scale_errors(frames, factors, warp, rng))
        rows = np.concatenate(runs)
        before, after = rows[:, :2].T
        times_s.append(rows[:, 2:])
        results[case] = {
            "median_error_before": float(np.median(before)),
            "median_error": float(np.median(after)),
            "p90_error": float(np.percentile(after, 90)),
            "left_alone": float((after == before).mean()),
            "made_worse": float((after > before + 1e-3).mean()),
            "most_made_worse_by": float((after - before).max()),
        }
    wall_ms, processor_ms = 1000 * np.concatenate(times_s).T
    return {
        **results,
        "median_ms": float(np.median(wall_ms)),
        "p95_ms": float(np.percentile(wall_ms, 95)),
        "median_processor_ms": float(np.median(processor_ms)),
    }
