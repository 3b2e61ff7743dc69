"""Tasks that count boxes which look alike."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from onecanvas_ros.datasets.curriculum.boxes import Boxes, random_boxes, scatter
from onecanvas_ros.datasets.curriculum.host_scenes import Setting
from onecanvas_ros.datasets.curriculum.problem import Problem

Wording = tuple[str, Callable[[int], str]]
COUNT: Wording = "How many @ are in the room?", str
PARITY: Wording = (
    "Is the number of @ in the room odd or even?",
    lambda count: "odd" if count % 2 else "even",
)
THIRDS: Wording = (
    "Is the number of @ in the room a multiple of three?",
    lambda count: "no" if count % 3 else "yes",
)
_SIDES = "in front of me", "on my left", "behind me", "on my right"


def _alike(count: int, rng: np.random.Generator, upright: bool) -> Boxes:
    boxes = random_boxes(count, rng, upright, longest_m=(0.25, 1.8 / math.sqrt(count)))
    return replace(boxes, sides_m=np.tile(boxes.sides_m[0], (count, 1)))


def count(
    wording: Wording, setting: Setting, rng: np.random.Generator, label_draw: float
) -> Problem:
    boxes = scatter(_alike(int(16**label_draw), rng, upright=False), setting, rng)
    return Problem(wording[0], wording[1](len(boxes)), boxes, [0], counted=0)


def side(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem | None:
    total = 3 + int(np.searchsorted([0.3, 0.65, 0.9], label_draw))
    asked, sectors = rng.integers(4), rng.integers(4, size=total)
    answer = int((sectors == asked).sum())
    if answer in (0, total):
        return None
    degrees = rng.uniform(0, 360) + np.array([0, *(90 * sectors + rng.uniform(-30, 30, total))])
    rays = np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0 * degrees])
    offsets_m = np.vstack([np.zeros(3), rays * rng.uniform(0.8, 2.8, (total + 1, 1))])
    pose, alike = random_boxes(2, rng, upright=True), _alike(total, rng, upright=True)
    boxes = Boxes(*map(np.concatenate, zip(vars(pose).values(), vars(alike).values(), strict=True)))
    boxes = boxes.at(setting.places(1, rng) + offsets_m)
    if boxes.sides_m.max() < 0.15:
        return None  # two boxes nearly coincide
    question = (
        f"I am standing at @ and facing @. How many @ are {_SIDES[asked]}? Answer with a single "
        "integer."
    )
    return Problem(question, str(answer), boxes, [0, 1, 2], centred=[0, 1], counted=2)
