"""The six tasks, and one question of any of them."""

from dataclasses import dataclass

import numpy as np

from onecanvas_ros.core.errors import DatasetError

TASKS = (
    "block_count",
    "block_count_attribute",
    "object_count",
    "object_position",
    "object_count_attribute",
    "object_position_attribute",
)
SPLITS = "train", "test"
VIEWS_REQUEST = "Describe the front, left and top views of the picture."


@dataclass(frozen=True, eq=False)
class Sample:
    """Attributes:
    image: (H, W, 3) uint8 RGB.
    answers: each is right; the trace gives the first.
    views, trace: the trace starts with the views. Both are empty if a folder holds none.
    """

    id: str
    task: str
    image: np.ndarray
    question: str
    answers: tuple[str, ...]
    views: str
    trace: str


@dataclass(frozen=True, eq=False)
class Problem:
    """A generated question, before the wording that all tasks share is added."""

    image: np.ndarray
    question: str
    answers: tuple[str, ...]
    views: str
    steps: list[str]


def check_choice(what: str, given: str, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise DatasetError(f"There is no {what} {given!r}.", f"Choose among {', '.join(choices)}.")
