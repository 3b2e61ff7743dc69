"""Draws a task, and turns its boxes into tokens, with distractors and the anchors of its marks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from onecanvas_ros.core.records import MARK, Origin
from onecanvas_ros.datasets.curriculum import (
    count_tasks,
    direction_tasks,
    metric_tasks,
    route_tasks,
    visibility_tasks,
)
from onecanvas_ros.datasets.curriculum.boxes import Boxes, nearest_points, random_boxes, settle
from onecanvas_ros.datasets.curriculum.host_scenes import Host, Setting, procedural_room
from onecanvas_ros.datasets.curriculum.problem import Problem

ORIGIN = Origin.at((0, 0, 0), math.pi / 2)
_TRIES_ON_GIVEN_HOSTS = 30
_BOX_TOKENS, _DISTRACTOR_TOKENS = 200, 16
_NEAREST_M = 0.1

# A task returns None to be retried. `label_draw`, from 0 to 1, is fixed across retries and picks
# whatever must stay balanced, so that failed placements cannot bias the answers.
Task = Callable[[Setting, np.random.Generator, float], Problem | None]
FAMILIES: dict[str, dict[str, Task]] = {
    "metric": {
        "distance": metric_tasks.distance,
        "nearest": metric_tasks.nearest,
        "floor": metric_tasks.floor,
    },
    "direction": {
        "direction_easy": partial(direction_tasks.direction, direction_tasks.EASY),
        "direction_medium": partial(direction_tasks.direction, direction_tasks.MEDIUM),
        "direction_hard": partial(direction_tasks.direction, direction_tasks.HARD),
        "direction_four_way": partial(direction_tasks.direction, direction_tasks.FOUR_WAY),
        "camera_easy": partial(direction_tasks.from_camera, direction_tasks.CAMERA_EASY),
        "camera_medium": partial(direction_tasks.from_camera, direction_tasks.CAMERA_MEDIUM),
        "camera_hard": partial(direction_tasks.from_camera, direction_tasks.HARD),
        "clock": direction_tasks.clock,
    },
    "route": {f"route_{turns}": partial(route_tasks.route, turns) for turns in range(1, 5)},
    "observability": {"order": visibility_tasks.order, "sight": visibility_tasks.sight},
    "counting": {
        "count": partial(count_tasks.count, count_tasks.COUNT),
        "parity": partial(count_tasks.count, count_tasks.PARITY),
        "thirds": partial(count_tasks.count, count_tasks.THIRDS),
        "side": count_tasks.side,
    },
    "readout": {"readout": metric_tasks.readout},
}
_TASKS = {name: task for family in FAMILIES.values() for name, task in family.items()}


@dataclass(frozen=True, eq=False)
class Sample:
    """N tokens around `ORIGIN`, in order of frame.

    Attributes:
        rows: (N,) each token's row in the pool of features.
        marks: the anchor token that each mark of the question copies.
        blank: anchors that have their features zeroed, so that they are not counted.
    """

    task: str
    question: str
    answer: str
    points_m: np.ndarray
    frame_index: np.ndarray
    frame_count: int
    rows: np.ndarray
    marks: list[int]
    blank: list[int]


def draw_sample(
    hosts: Sequence[Host], pool_size: int, rng: np.random.Generator, task: str = ""
) -> Sample:
    """Sample the named task, or else a random family and then one of its tasks."""
    if not task:
        family = list(list(FAMILIES.values())[rng.integers(len(FAMILIES))])
        task = family[rng.integers(len(family))]
    label_draw, tries = rng.random(), 0
    while True:
        # A short or straight drive may have no room for a task at all.
        given = hosts and tries < _TRIES_ON_GIVEN_HOSTS
        host = hosts[int(rng.integers(len(hosts)))] if given else procedural_room(rng)
        setting = Setting(host, rng, turn=not task.startswith("camera"))
        if problem := _TASKS[task](setting, rng, label_draw):
            return _tokens(task, problem, setting, pool_size, rng)
        tries += 1


def _distractors(problem: Problem, setting: Setting, rng: np.random.Generator) -> Boxes:
    places_m = setting.places(96, rng)
    # Later places lie farther out, and are used only when the host's middle is full.
    places_m[48:] += rng.uniform(-1, 1, (48, 3)) * np.linspace(0.5, 6, 48)[:, None] * (1, 1, 0.2)
    boxes = problem.boxes
    apart_m = np.sqrt(((places_m[:, None] - boxes.centres_m) ** 2).sum(axis=2))
    clearance_m = (apart_m - boxes.radii_m).min(axis=1)
    if problem.clearance_m:
        clearance_m = np.minimum(clearance_m, problem.clearance_m(places_m))
    drawn = random_boxes(int(rng.integers(6, 13)), rng, True, longest_m=(0.2, 1), shortest_m=0.1)
    return settle(drawn, places_m, clearance_m)


def _surfaces(problem: Problem, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points on the problem's boxes, and the box of each."""
    boxes = problem.boxes
    if not problem.solid:
        return np.zeros((0, 3)), np.zeros(0, int)
    each = max(8, _BOX_TOKENS // len(boxes))
    points_m, owners = [*boxes.surface(each, rng)], np.repeat(np.arange(len(boxes)), each)
    if problem.counted is None and not problem.is_room:
        corners_m, pairs = boxes.points(), list(combinations(range(len(boxes)), 2))
        points_m += [nearest_points(corners_m[one], corners_m[other]) for one, other in pairs]
        owners = np.concatenate([owners, np.array(pairs, int).ravel()])
    return np.concatenate(points_m), owners


def _tokens(
    task: str, problem: Problem, setting: Setting, pool_size: int, rng: np.random.Generator
) -> Sample:
    count = len(problem.boxes)
    points_m, owners = _surfaces(problem, rng)
    if not problem.is_room:
        others = _distractors(problem, setting, rng)
        points_m = np.concatenate([points_m, *others.surface(_DISTRACTOR_TOKENS, rng)])
        owners = np.append(owners, count + np.repeat(np.arange(len(others)), _DISTRACTOR_TOKENS))
        count += len(others)
    far_enough = (points_m**2).sum(axis=1) >= _NEAREST_M**2
    points_m, owners = points_m[far_enough], owners[far_enough]

    anchored = list(dict.fromkeys(problem.marked))
    anchors_m = setting.points_m[rng.integers(len(setting.points_m), size=len(anchored))]
    for at, box in enumerate(anchored):
        if box in problem.centred:
            anchors_m[at] = problem.boxes.centres_m[box]
    first_anchor = len(owners)
    points_m, owners = (
        np.concatenate([points_m, anchors_m]),
        np.append(owners, anchored).astype(int),
    )

    # Frames are random. The authors put the task's boxes in frame 0, which leaks which they are.
    frame_index = rng.integers(setting.frame_count, size=count)[owners]
    for box, frames in enumerate(problem.frames):
        own = np.flatnonzero(owners == box)
        frame_index[own] = rng.choice(frames, len(own))
        frame_index[own[0]] = frames[0]

    if problem.is_room:
        rows = rng.integers(pool_size, size=len(owners))
    else:
        looks = rng.choice(pool_size, count, replace=False)
        if problem.counted is not None:
            looks[problem.counted : len(problem.boxes)] = looks[problem.counted]
        rows = looks[owners]

    # Shuffle within each frame, so that token order does not leak a box's role either.
    order = np.argsort(frame_index + rng.random(len(owners)))
    token_of = dict(zip(anchored, np.argsort(order)[first_anchor:].tolist(), strict=True))
    return Sample(
        task,
        problem.question.replace("@", MARK),
        problem.answer,
        points_m[order],
        frame_index[order],
        setting.frame_count,
        rows[order],
        [token_of[box] for box in problem.marked],
        [] if problem.counted is None else [token_of[problem.counted]],
    )
