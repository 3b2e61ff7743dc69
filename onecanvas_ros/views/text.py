"""The view text of a stack of blocks.

A stack is a height map `heights[x][y]` of solid columns. Larger x is further left and larger y
further to the front, as in 3ViewSense.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

TITLES = "Front view", "Left view", "Top view"


def trimmed(heights: np.ndarray) -> np.ndarray:
    """Without the empty rows and columns around it, which no picture shows."""
    xs, ys = np.nonzero(heights)
    return heights[xs.min() : xs.max() + 1, ys.min() : ys.max() + 1]


def cubes_of(heights: np.ndarray) -> np.ndarray:
    """(N, 3): the (x, y, z) of each."""
    return np.argwhere(heights[..., None] > np.arange(heights.max()))


def columns(heights: np.ndarray) -> Iterator[tuple[int, int, tuple[int, int]]]:
    """Each occupied cell in the top view's order: its numbers in front and left, and its (x, y)."""
    for number, x in enumerate(reversed(range(len(heights))), 1):
        for y in np.flatnonzero(heights[x])[::-1].tolist():
            yield number, y + 1, (x, y)


def stack_text(
    heights: np.ndarray, name: Callable[[int, int, int], str] = lambda *_: "cube"
) -> str:
    """Three lines for a trimmed height map. `name` describes the cube at (x, y, z)."""

    def nearest(line: np.ndarray) -> list[tuple[int, int]]:
        return [(int(np.flatnonzero(line > z)[-1]), z) for z in range(line.max())]

    xs, ys = range(len(heights))[::-1], range(heights.shape[1])
    front = ([name(x, y, z) for y, z in nearest(heights[x])] for x in xs)
    left = ([name(x, y, z) for x, z in nearest(heights[:, y])] for y in ys)
    top = (
        [name(x, y, heights[x, y] - 1) if heights[x, y] else "empty" for y in ys[::-1]]
        if heights[x].any()
        else []
        for x in xs
    )
    return (
        f"{TITLES[0]}, left to right, bottom up: {_numbered(front)}.\n"
        f"{TITLES[1]}, back to front, bottom up: {_numbered(left)}.\n"
        f"{TITLES[2]}, left to right, front to back: {_numbered(top)}."
    )


def _numbered(lines: Iterable[Sequence[str]]) -> str:
    return "; ".join(f"{at}: {', '.join(line)}" for at, line in enumerate(lines, 1) if line)
