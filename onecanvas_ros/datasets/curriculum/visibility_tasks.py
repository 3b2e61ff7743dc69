"""Tasks about what can be seen: the order of first appearance, and a line of sight."""

import math
from dataclasses import replace
from itertools import permutations

import numpy as np

from onecanvas_ros.datasets.curriculum.boxes import Boxes, random_boxes, segment_distances
from onecanvas_ros.datasets.curriculum.host_scenes import Setting
from onecanvas_ros.datasets.curriculum.problem import Problem, multiple_choice

_ORDERS = [", ".join(each) for each in permutations(("p1", "p2", "p3", "p4"))]
_RAYS, _OFFSETS = 60, 24
_PASSING = (0, 0.049), (0, 0.049), (0.1, 0.8), (0.95, 1)  # a quarter of the samples each


def order(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem | None:
    places_m = setting.places(48, rng)
    seen = setting.in_view(places_m)
    usable = np.flatnonzero(seen.sum(axis=0) >= 2)
    distinct = usable[np.unique(seen.argmax(axis=0)[usable], return_index=True)[1]]
    if len(distinct) < 4:
        return None
    chosen = rng.permutation(distinct)[:4]
    frames = [np.flatnonzero(seen[:, each]) for each in chosen]
    right = ", ".join(f"p{at + 1}" for at in np.argsort([each[0] for each in frames]))
    others = [_ORDERS[at] for at in rng.permutation(len(_ORDERS))[:4] if _ORDERS[at] != right]
    question = (
        "What is the first-time appearance order of the following patches in the video: "
        "p1=@, p2=@, p3=@, p4=@?"
    )
    return Problem(
        *multiple_choice(question, [right, *others[:3]], right, rng),
        random_boxes(4, rng).at(places_m[chosen]),
        range(4),
        frames=frames,
    )


def sight(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem | None:
    bearing = rng.uniform(-math.pi, math.pi)
    ahead = np.array([math.cos(bearing), math.sin(bearing), 0])
    aside = rng.choice([-1, 1]) * np.array([-ahead[1], ahead[0], 0])
    shares = np.array([[0], [1], [rng.uniform(0.25, 0.75)]])
    centres_m = setting.places(1, rng) + shares * rng.uniform(2.5, 5) * ahead
    sides_m = np.repeat([[0.1], [0.3], [rng.uniform(0.3, 0.7)]], 3, axis=1)
    boxes = Boxes(centres_m, sides_m, np.tile(np.eye(3), (3, 1, 1)))

    # Of rays from the observer's centre to points in the target, the share that pass the blocker.
    offsets_m = ((np.arange(_OFFSETS) + rng.random()) * 0.9 / _OFFSETS)[:, None] * aside
    rays_m = boxes[[1]].points(rng.uniform(-1, 1, (_RAYS, 3)))[0] - centres_m[0]
    middles = (centres_m[2] + offsets_m - centres_m[0])[:, :, None] / rays_m.T
    halves = np.abs(sides_m[2, 0] / 2 / rays_m.T)
    passing = ((middles - halves).max(axis=1) > (middles + halves).min(axis=1)).mean(axis=1)
    fitting = [np.flatnonzero((passing >= low) & (passing <= high)) for low, high in _PASSING]
    if not all(map(len, fitting)):
        return None  # for any label, so that only the offset depends on the label
    quarter = int(4 * label_draw)
    moved_m = centres_m + np.outer([0, 0, 1], offsets_m[rng.choice(fitting[quarter])])
    return Problem(
        "You are standing at @. Can you see @ from this position? Answer yes or no.",
        "no" if quarter < 2 else "yes",
        replace(boxes, centres_m=moved_m),
        [0, 1],
        clearance_m=lambda points_m: segment_distances(points_m, centres_m[:2]) - boxes.radii_m[1],
    )
