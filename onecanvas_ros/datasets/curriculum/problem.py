"""A sampled task, before it is turned into tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onecanvas_ros.datasets.curriculum.boxes import Boxes

LETTERS = "ABCD"


@dataclass(frozen=True, eq=False)
class Problem:
    """Each `@` in the question marks the box that `marked` lists in its place.

    Attributes:
        centred: boxes whose mark is at their centre. Others must be found by appearance.
        counted: boxes from this index on look alike.
        solid: False if a box is no more than one token at its centre.
        is_room: every token looks different, and there are no distractors.
        frames: for each box, the frames in which it shows, if they matter.
        clearance_m: the distance from (N, 3) points to what distractors must stay clear of.
    """

    question: str
    answer: str
    boxes: Boxes
    marked: Sequence[int]
    centred: Sequence[int] = ()
    counted: int | None = None
    solid: bool = True
    is_room: bool = False
    frames: Sequence[np.ndarray] = ()
    clearance_m: Callable[[np.ndarray], np.ndarray] | None = None


def multiple_choice(
    question: str, options: Sequence[str], right: str, rng: np.random.Generator
) -> tuple[str, str]:
    """The question with its options in a random order, and the letter of the right one."""
    shuffled = [options[at] for at in rng.permutation(len(options))]
    listed = "  ".join(f"{LETTERS[at]}. {each}" for at, each in enumerate(shuffled))
    return f"{question} {listed}", LETTERS[shuffled.index(right)]
