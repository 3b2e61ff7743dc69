"""Height maps that three views determine and one picture shows, by 3ViewSense's rules.

The rules take (n, n, ...) maps: the batch comes last, where NumPy is quick on tiny grids.
"""

from functools import cache, lru_cache

import numpy as np

from onecanvas_ros.datasets.orthomind.splits import split_of
from onecanvas_ros.views.text import trimmed

LARGEST_LISTED = 3
_CHAINS, _STEPS, _RANDOM_SHARE = 192, 1000, 0.05


def violations(maps: np.ndarray) -> np.ndarray:
    """The occupied cells whose height the three views do not determine."""
    settled = maps == 0
    for axis in (0, 1):
        tallest = maps.max(axis=axis, keepdims=True)
        reaches = maps == tallest
        alone = reaches.sum(axis=axis, keepdims=True, dtype=np.int8) == 1
        settled |= reaches & (alone | (tallest == 1))
    return ~settled


def is_unique(maps: np.ndarray) -> np.ndarray:
    return np.asarray(~violations(maps).any(axis=(0, 1)))


def fills_grid(maps: np.ndarray) -> np.ndarray:
    """Whether the stack spans the grid along x, y or z."""
    along_x = maps[0].any(axis=0) & maps[-1].any(axis=0)
    along_y = maps[:, 0].any(axis=0) & maps[:, -1].any(axis=0)
    return along_x | along_y | (maps.max(axis=(0, 1)) == len(maps))


def is_readable(maps: np.ndarray) -> np.ndarray:
    """Whether the camera, which stands towards (+x, +y), sees the top of every cell."""
    inner = maps[:-1, :-1]
    covered = ((inner > 0) & (inner < maps[1:, :-1]) & (inner < maps[:-1, 1:])).any(axis=(0, 1))
    for d in range(1, len(maps)):
        covered |= (maps[d:, d:] - d >= np.maximum(maps[:-d, :-d], 1)).any(axis=(0, 1))
    return np.asarray(~covered)


def every_map(n: int) -> np.ndarray:
    """(n, n, (n + 1) ** (n * n))."""
    return np.indices((n + 1,) * (n * n), np.int8).reshape(n, n, -1)


def _kept(maps: np.ndarray) -> list[np.ndarray]:
    passing = maps[..., is_unique(maps) & fills_grid(maps) & is_readable(maps)]
    return [trimmed(each) for each in np.moveaxis(passing, -1, 0)]


@cache
def listed(n: int) -> dict[str, list[np.ndarray]]:
    """Every stack of a small grid, by split. Shifted copies look alike, and count as one."""
    stacks: dict[str, list[np.ndarray]] = {"train": [], "test": []}
    for stack in {repr(each.tolist()): each for each in _kept(every_map(n))}.values():
        stacks[split_of(stack.tolist())].append(stack)
    return stacks


@lru_cache(maxsize=64)
def _order(seed: int, count: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def listed_stack(n: int, split: str, seed: int, position: int) -> np.ndarray:
    """Sample without replacement, until every stack has been used."""
    stacks = listed(n)[split]
    return stacks[_order(seed, len(stacks))[position % len(stacks)]]


def searched_stack(n: int, split: str, rng: np.random.Generator) -> np.ndarray:
    """Local search from many random maps at once; returns the first valid one."""
    options = np.arange(n + 1, dtype=np.int8)
    chains = np.arange(_CHAINS)
    maps = rng.integers(n + 1, size=(n, n, _CHAINS), dtype=np.int8)
    ages = np.zeros(_CHAINS, int)
    while True:
        wrong = violations(maps).reshape(n * n, -1)
        done = ~wrong.any(axis=0)
        if done.any():
            for stack in _kept(maps[..., done]):
                if split_of(stack.tolist()) == split:
                    return stack.astype(np.int8)
        x, y = np.divmod((wrong * rng.random(wrong.shape, np.float32)).argmax(axis=0), n)
        tried = np.repeat(maps[:, :, None], n + 1, axis=2)
        tried[x, y, :, chains] = options
        # The random fraction breaks ties.
        left = violations(tried).sum(axis=(0, 1), dtype=np.int8) + rng.random((n + 1, _CHAINS))
        left[:, rng.random(_CHAINS) < _RANDOM_SHARE] %= 1
        left[maps[x, y, chains], chains] = np.inf
        maps[x, y, chains] = left.argmin(axis=0)
        ages += 1
        fresh = done | (ages > _STEPS)
        maps[..., fresh] = rng.integers(n + 1, size=(n, n, fresh.sum()), dtype=np.int8)
        ages[fresh] = 0
