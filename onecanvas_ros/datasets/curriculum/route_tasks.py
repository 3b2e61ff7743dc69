"""The task of filling in the turns of a walk from box to box."""

import math
from itertools import product

import numpy as np

from onecanvas_ros.datasets.curriculum.boxes import random_boxes, segment_distances
from onecanvas_ros.datasets.curriculum.host_scenes import Setting
from onecanvas_ros.datasets.curriculum.problem import Problem, multiple_choice

_DEGREES = {"Turn Left": (60, 120), "Turn Right": (-120, -60), "Turn Back": (150, 210)}
_OPENING = (
    "You are a robot beginning at @ and facing @. You want to navigate to @. You will perform the "
    "following actions (Note: for each [please fill in], choose either 'turn back,' 'turn left,' "
    "or 'turn right.'): "
)


def route(
    turns: int, setting: Setting, rng: np.random.Generator, label_draw: float
) -> Problem | None:
    """Half start facing a box off the path, which adds a first turn that may be a turn back."""
    facing_away, share = divmod(2 * label_draw, 1)
    choices = [list(_DEGREES)] * int(facing_away) + [list(_DEGREES)[:2]] * turns
    sequences = list(product(*choices))
    taken = sequences.pop(int(share * len(sequences)))

    # A heading for what is faced, if that is off the path, and one for each leg.
    turned = [rng.uniform(0, 360), *(rng.uniform(*_DEGREES[each]) for each in taken)]
    headings = np.radians(np.cumsum(turned))
    count = len(headings) + 1
    steps_m = np.column_stack([np.cos(headings), np.sin(headings), np.zeros(count - 1)])
    steps_m *= rng.uniform(0.6, min(3, 6 / (count - 1)), (count - 1, 1))
    path_m = np.cumsum([np.zeros(3), *steps_m[int(facing_away) :]], axis=0)
    centres_m = np.vstack([path_m, steps_m[: int(facing_away)]])
    shift_m = setting.places(1, rng) - centres_m.mean(axis=0)
    boxes = random_boxes(count, rng, upright=True).at(centres_m + shift_m)
    if boxes.sides_m.max() < 0.9 * 0.2 / math.sqrt(3):
        return None  # the walk came back to where it had been

    actions = ["[please fill in].", "Go forward until @."] * (turns + 1)
    actions = actions if facing_away else actions[1:]
    numbered = " ".join(f"{number}. {each}" for number, each in enumerate(actions, 1))
    others = [sequences[at] for at in rng.permutation(len(sequences))[:3]]
    options = [", ".join(each) for each in (taken, *others)]
    question = f"{_OPENING}{numbered} You have reached the final destination."
    return Problem(
        *multiple_choice(question, options, options[0], rng),
        boxes,
        [0, count - 1 if facing_away else 1, turns + 1, *range(1, turns + 2)],
        clearance_m=lambda points_m: segment_distances(points_m[:, :2], (path_m + shift_m)[:, :2]),
    )
