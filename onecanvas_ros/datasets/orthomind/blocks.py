"""Pictures of block stacks, and the two questions about them."""

import numpy as np

from onecanvas_ros.datasets.orthomind.cameras import photograph
from onecanvas_ros.datasets.orthomind.tasks import Problem
from onecanvas_ros.sim.renderer import box_triangles
from onecanvas_ros.views.render_stack import BACKGROUND, EDGE, PLAIN, frame_stack
from onecanvas_ros.views.text import columns, cubes_of, stack_text

COLOURS = {
    "white": (255, 255, 255),
    "red": (255, 0, 0),
    "yellow": (255, 255, 0),
    "blue": (0, 0, 255),
    "green": (0, 255, 0),
}
_SLIVER = 0.04  # fraction of a face seen head on


def _render(heights: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
    """Returns the (N, 3) cubes, each pixel's cube (-1: none, -2: edge), and pixels per face."""
    low, pose, focal_px, side_px = frame_stack(heights, size)
    faces = photograph(list(box_triangles(low, low + 1)), pose, focal_px, size) // 2
    shown = faces // 6
    for step in range(1, max(round(min(size) / 400), 1) + 1):
        shown[:, :-step][faces[:, :-step] != faces[:, step:]] = -2
        shown[:-step][faces[:-step] != faces[step:]] = -2
    return cubes_of(heights), shown, side_px**2


def _paint(shown: np.ndarray, colours: list[tuple[int, int, int]]) -> np.ndarray:
    return np.array([*colours, EDGE, BACKGROUND], np.uint8).take(shown, axis=0)


def count_blocks(heights: np.ndarray, size: tuple[int, int]) -> Problem:
    cubes, shown, _ = _render(heights, size)
    front, left = heights.max(axis=1).tolist(), heights.max(axis=0).tolist()
    steps, total = [], 0
    for in_front, in_left, (x, y) in columns(heights):
        total += (height := min(front[x], left[y]))
        steps.append(
            f"Front {in_front}, left {in_left}: "
            f"min({front[x]}, {left[y]}) = {height}, total {total}."
        )
    return Problem(
        _paint(shown, [PLAIN] * len(cubes)),
        "How many blocks are there in the picture?",
        (str(len(cubes)),),
        stack_text(heights),
        steps,
    )


def count_colour(heights: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> Problem:
    """Count visible cubes of one colour, avoiding colours that have a barely visible cube."""
    cubes, shown, face_px = _render(heights, size)
    pixels = np.bincount(shown.ravel() + 2, minlength=len(cubes) + 2)[2:]
    visible, clear = pixels > 0, pixels >= _SLIVER * face_px
    choices: list[str] = []
    while not choices:
        colours = rng.choice(list(COLOURS), len(cubes))
        choices = sorted(set(colours[clear].tolist()) - set(colours[visible & ~clear].tolist()))
    asked = choices[rng.integers(len(choices))]
    words = np.full((*heights.shape, heights.max()), "", object)
    words[tuple(cubes.T)] = np.where(visible, colours, "hidden")
    steps, total = [], 0
    for in_front, in_left, cell in columns(heights):
        total += (found := int((words[cell] == asked).sum()))
        steps.append(f"Front {in_front}, left {in_left}: {found} {asked}, total {total}.")
    return Problem(
        _paint(shown, [COLOURS[each] for each in colours]),
        f"How many {asked} blocks are there in the picture?",
        (str(total),),
        stack_text(heights, lambda *cube: f"{words[cube]} cube"),
        steps,
    )
