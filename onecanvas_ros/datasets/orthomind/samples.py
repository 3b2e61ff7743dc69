"""Generates any sample of a dataset by its index."""

import numpy as np

from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.datasets.orthomind import blocks, heights, objects, solids
from onecanvas_ros.datasets.orthomind.tasks import SPLITS, TASKS, Problem, Sample, check_choice
from onecanvas_ros.views.render_stack import SIZE
from onecanvas_ros.views.response_parser import BOX_SUFFIX

SMALLEST_PX, LARGEST_PX = 64, 2048
_SMALLEST_GRID_ONE_IN = 32  # as in the authors' test set, since there are few 2x2 stacks


def check_request(seed: int, split: str, task: str, max_grid: int, size: tuple[int, int]) -> None:
    check_choice("task", task, TASKS)
    check_choice("split", split, SPLITS)
    if seed < 0:
        raise DatasetError(f"The seed is {seed}.", "Give 0 or more.")
    if not 2 <= max_grid <= 5:
        raise DatasetError(f"The largest grid is {max_grid}.", "Give 2 to 5.")
    if not SMALLEST_PX <= min(size) <= max(size) <= LARGEST_PX:
        raise DatasetError(
            f"The image size is {size[0]}x{size[1]}.",
            f"Give sides of {SMALLEST_PX} to {LARGEST_PX} pixels.",
        )


def draw_sample(
    seed: int, split: str, task: str, index: int, max_grid: int = 5, size: tuple[int, int] = SIZE
) -> Sample:
    """The same arguments give the same sample. `size` is (width, height)."""
    check_request(seed, split, task, max_grid, size)
    if index < 0:
        raise DatasetError(f"The index is {index}.", "Give 0 or more.")
    rng = np.random.default_rng([SPLITS.index(split), TASKS.index(task), index, seed])
    if task == "block_count":
        problem = blocks.count_blocks(draw_stack(seed, split, index, max_grid), size)
    elif task == "block_count_attribute":
        problem = blocks.count_colour(draw_stack(seed, split, index, max_grid), size, rng)
    else:
        problem = _about_solids(split, task, size, rng)
    return Sample(
        f"{task}-{split}-{seed}-{index}",
        task,
        problem.image,
        problem.question + BOX_SUFFIX,
        problem.answers,
        problem.views,
        "\n".join([problem.views, *problem.steps, f"\\boxed{{{problem.answers[0]}}}"]),
    )


def draw_stack(seed: int, split: str, index: int, max_grid: int = 5) -> np.ndarray:
    """The height map of both block tasks' samples at this index."""
    rounds, place = divmod(index + 1, _SMALLEST_GRID_ONE_IN)
    if max_grid == 2 or place == 0:
        return heights.listed_stack(2, split, seed, index if max_grid == 2 else rounds)
    position, larger = divmod(index - rounds, max_grid - 2)
    if (n := 3 + larger) <= heights.LARGEST_LISTED:
        return heights.listed_stack(n, split, seed, position)
    rng = np.random.default_rng([SPLITS.index(split), len(TASKS), index, seed])
    return heights.searched_stack(n, split, rng)


def _about_solids(
    split: str, task: str, size: tuple[int, int], rng: np.random.Generator
) -> Problem:
    image = None
    while image is None:
        scene = solids.draw_scene(task.endswith("attribute"), split, rng)
        image = solids.picture(scene, size)
    ask = objects.count_solids if "count" in task else objects.place_solid
    return ask(scene, image, rng)
