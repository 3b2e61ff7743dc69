"""Tasks that are answered in metres: distance, nearest, floor area and bounding boxes."""

import json
import math

import numpy as np

from onecanvas_ros.datasets.curriculum.boxes import (
    Boxes,
    log_uniform,
    nearest_points,
    random_boxes,
    scatter,
    yaw_rotations,
)
from onecanvas_ros.datasets.curriculum.host_scenes import Setting
from onecanvas_ros.datasets.curriculum.problem import LETTERS, Problem

_OPENING = "Measuring from the closest point of each object,"
_MARGIN_M = 0.05


def _gaps_m(boxes: Boxes) -> list[float]:
    """From the first box to each other."""
    first, *others = boxes.points()
    return [math.dist(*nearest_points(first, each)) for each in others]


def distance(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem | None:
    boxes = scatter(random_boxes(2, rng), setting, rng)
    if len(boxes) < 2 or (gap_m := _gaps_m(boxes)[0]) <= _MARGIN_M:
        return None
    question = f"{_OPENING} what is the distance between @ and @ (in meters)?"
    return Problem(question, f"{gap_m:.1f}", boxes, [0, 1])


def nearest(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem | None:
    boxes = scatter(random_boxes(5, rng), setting, rng)
    if len(boxes) < 5 or np.diff(sorted(gaps_m := _gaps_m(boxes)))[0] < _MARGIN_M:
        return None
    question = f"{_OPENING} which of these objects is the closest to @? A. @  B. @  C. @  D. @"
    return Problem(question, LETTERS[np.argmin(gaps_m)], boxes, range(5))


def floor(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem:
    sides_m = np.hstack([log_uniform(1.5, 10, (2, 2), rng), log_uniform(2, 3.5, (2, 1), rng)])
    slide_m = rng.uniform(-1, 1) * (sides_m[:, 1].min() - 0.3) / 2
    rotations = yaw_rotations(np.full(2, rng.uniform(-math.pi, math.pi)))
    centres_m = np.array([[-sides_m[0, 0] / 2, 0, 0], [sides_m[1, 0] / 2, slide_m, 0]])
    centres_m[:, 2] = (sides_m[:, 2] - sides_m[:, 2].mean()) / 2  # on one floor
    boxes = Boxes(centres_m @ rotations[0].T + setting.places(1, rng), sides_m, rotations)
    question = (
        "What is the size of this room in square meters? If multiple rooms are shown, estimate the "
        "size of the combined space."
    )
    return Problem(question, f"{sides_m[:, 0] @ sides_m[:, 1]:.1f}", boxes, [], is_room=True)


def readout(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem | None:
    count = 1 + int(np.searchsorted([0.15, 0.6, 0.9], label_draw))
    boxes = scatter(random_boxes(count, rng, upright=True), setting, rng)
    if len(boxes) < count:
        return None
    boxes = boxes[np.argsort(np.linalg.norm(boxes.centres_m, axis=1))]  # marks are sorted too
    corners_m = boxes.points()
    low_m, high_m = corners_m.min(axis=1), corners_m.max(axis=1)
    rows = np.hstack([boxes.centres_m, high_m - low_m]).round(2) + 0.0  # never -0.0

    def clearance_m(points_m: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points_m - points_m.clip(low_m.min(0), high_m.max(0)), axis=1)

    listed = ", ".join(f"{letter}: @" for letter in LETTERS[:count])
    return Problem(
        f"Provide the 3D bounding box of each highlighted region, in the same order: {listed}.",
        json.dumps([{"bbox_3d": row} for row in rows.tolist()]),
        boxes,
        range(count),
        clearance_m=clearance_m,
    )
