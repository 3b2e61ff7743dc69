"""The view text of a scene of solids, and the counting and position questions about it."""

import math
from collections import Counter

import numpy as np

from onecanvas_ros.datasets.orthomind.solids import Solid
from onecanvas_ros.datasets.orthomind.tasks import Problem
from onecanvas_ros.views.sense import right_and_front
from onecanvas_ros.views.text import TITLES

_SECTORS = "front", "front right", "right", "back right", "back", "back left", "left", "front left"
_CHOICES = "front, back, right, left, front left, front right, back left, back right"
_LEVEL = 1.0  # smaller offsets are not visible in the image
_DROPS_COLOUR = 0.8


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _repeats(solid: Solid, scene: list[Solid]) -> bool:
    return sum(each.shape == solid.shape for each in scene) > 1


def _name(solid: Solid, scene: list[Solid]) -> str:
    return _words(solid.size if _repeats(solid, scene) else "", solid.colour, solid.shape)


def _left_to_right(scene: list[Solid]) -> list[Solid]:
    return sorted(scene, key=lambda solid: solid.centre[0])


def scene_text(scene: list[Solid]) -> str:
    ordered = _left_to_right(scene)
    back_to_front = sorted(scene, key=lambda solid: right_and_front(np.array(solid.centre))[1])
    across, along = (
        ", ".join(_name(solid, scene) for solid in order) for order in (ordered, back_to_front)
    )
    counts = Counter(_words(solid.colour, solid.shape) for solid in ordered)
    tally = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    return (
        f"{TITLES[0]}, left to right: {across}.\n"
        f"{TITLES[1]}, back to front: {along}.\n"
        f"{TITLES[2]}: {tally}; left to right: {across}; back to front: {along}."
    )


def directions(right: float, front: float) -> tuple[str, ...]:
    """Every accepted label for an offset, the best first."""
    degrees = math.degrees(math.atan2(right, front))
    sector = round(degrees / 45)
    labels, off = [_SECTORS[sector % 8]], degrees - 45 * sector
    if sector % 2 == 0 and 1 <= abs(off) <= 8:
        labels.append(_SECTORS[(sector + (1 if off > 0 else -1)) % 8])
    if min(abs(right), abs(front)) >= _LEVEL:
        labels.insert(0, _SECTORS[2 * math.floor(degrees / 90) % 8 + 1])
    return tuple(dict.fromkeys(labels))


def count_solids(scene: list[Solid], image: np.ndarray, rng: np.random.Generator) -> Problem:
    shapes = sorted({solid.shape for solid in scene})
    shape = shapes[rng.integers(len(shapes))]
    found = [solid for solid in _left_to_right(scene) if solid.shape == shape]
    colour = found[rng.integers(len(found))].colour
    if len(found) > 1 and rng.random() < _DROPS_COLOUR:
        colour = ""
    found = [solid for solid in found if colour in ("", solid.colour)]
    return Problem(
        image,
        f"How many {_words(colour, shape)}s are there in this image?",
        (str(len(found)),),
        scene_text(scene),
        [f"The {_name(solid, scene)}, total {total}." for total, solid in enumerate(found, 1)],
    )


def place_solid(scene: list[Solid], image: np.ndarray, rng: np.random.Generator) -> Problem:
    pair = [scene[at] for at in rng.choice(len(scene), 2, replace=False)]
    first, second = (_name(solid, scene) for solid in pair)
    right, front = right_and_front(np.subtract(pair[0].centre, pair[1].centre)).tolist()

    def lies(offset: float, less: str, more: str) -> str:
        relation = "level with" if abs(offset) < _LEVEL else more if offset > 0 else less
        return f"the {first} is {relation} the {second}."

    return Problem(
        image,
        f"In which direction is the {first} relative to the {second}? Choose from: {_CHOICES}.",
        directions(right, front),
        scene_text(scene),
        [
            f"From the left, {lies(front, 'behind', 'in front of')}",
            f"From the front, {lies(right, 'left of', 'right of')}",
        ],
    )
