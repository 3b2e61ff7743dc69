"""Counts a stack: each cell of its lattice was seen full, seen free, or not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from onecanvas_ros.core.geometry import invert, transform
from onecanvas_ros.core.records import Origin
from onecanvas_ros.views import lattice, scene_layout
from onecanvas_ros.views.lattice import Lattice, NotAStackError
from onecanvas_ros.views.occupancy import FACING, Cloud, Scan, showing, surfaces
from onecanvas_ros.views.region import Region
from onecanvas_ros.views.sense import height_map
from onecanvas_ros.views.text import stack_text, trimmed

LONGEST_M = 6.0  # of a region that is searched for a stack
_SCANS, _CELLS = 32, 40_000
_RINGS = 3  # of cells around a found stack, in which more boxes may hide
_TALLEST_M = 2.5  # of a column whose top was not seen
_CORE = np.array(list(product((0.2, 0.5, 0.8), repeat=3)))  # leaves room for errors of pose
_STRAY = 0.15  # the fraction of opposing votes that can be outvoted
_MIN_EXPLAINED, _MAX_DISPUTED = 0.7, 0.2
_MIN_POINTS = 100  # fewer do not count as a surface


@dataclass(frozen=True, eq=False)
class Stack:
    """Solid columns of equal boxes.

    Attributes:
        region: holds the boxes that were seen, and every column in which more may be.
        box_m: from one box to the next, along the region's axes.
        lowest, highest: each column's bounds, indexed [leftwards][frontwards].
        doubt: how many of those may really be one box, where their size is unsure.
    """

    region: Region
    box_m: tuple[float, ...]
    lowest: np.ndarray
    highest: np.ndarray
    doubt: int

    @property
    def count_range(self) -> tuple[int, int]:
        return math.ceil(self.lowest.sum() / self.doubt), int(self.highest.sum())

    @property
    def count(self) -> int | None:
        least, most = self.count_range
        return least if least == most else None

    @property
    def text(self) -> str | None:
        """The view text, unless what was not seen could change it."""
        texts = {stack_text(trimmed(each)) for each in (self.lowest, self.highest)}
        return texts.pop() if len(texts) == self.doubt == 1 else None

    @property
    def text_gives_count(self) -> bool:
        """Whether the text's minimum rule reaches the count. It overstates one with a dip."""
        front, left = self.lowest.max(axis=1), self.lowest.max(axis=0)
        return bool(self.count == np.minimum.outer(front, left)[self.lowest > 0].sum())


def count_stack(
    scans: Sequence[Scan],
    search: Region,
    base_z_m: float,
    origin: Origin,
    box_m: np.ndarray | None,
    bounded: bool,
) -> Stack:
    """`base_z_m` is about where it stands, in the fixed frame. Unless `bounded`, it may reach out
    of `search` where that was not seen."""
    if max(search.size_m) > LONGEST_M:
        raise NotAStackError(f"To count boxes, give a region of at most {LONGEST_M:g} m.")
    scans = showing(scans, search, _SCANS)
    frame, body = _squared_up(scans, search, base_z_m, origin)
    grid = lattice.infer_lattice(body) if box_m is None else lattice.place_lattice(body, box_m)
    if grid.share_explained(body) < _MIN_EXPLAINED:
        raise NotAStackError("Its surfaces do not fit a grid of equal boxes.")

    own_from_search = invert(frame.fixed_from_own) @ search.fixed_from_own
    ends_m = transform(own_from_search, search.samples_m(2)) if bounded else lattice.extent_m(body)
    ends = np.rint((ends_m - grid.corner_m) / grid.box_m).astype(int)
    first, last = ends.min(axis=0), ends.max(axis=0)
    if not bounded:
        first, last = first - _RINGS, last + _RINGS
        last[2] = max(last[2], _TALLEST_M / grid.box_m[2])
    first[2] = 0
    if not 0 < (last - first).prod() <= _CELLS:
        raise NotAStackError(f"The region must have room for 1 to {_CELLS:,} boxes.")
    grid = replace(grid, corner_m=grid.corner_m + first * grid.box_m)
    cells = np.moveaxis(np.indices(last - first), 0, -1)

    lowest, highest = _columns(*_votes(scans, frame, body, grid, cells))
    if bounded:
        centres_m = grid.corner_m + (cells[:, :, 0] + 0.5) * grid.box_m
        centres_m = transform(invert(own_from_search), centres_m) * (1, 1, 0)
        counted = search.holds(centres_m)
    else:
        counted = _enclosed(highest)
    lowest, highest = lowest * counted, highest * counted
    if not lowest.any():
        raise NotAStackError("No whole box was seen there.")
    filled = np.argwhere(highest)
    start, stop = filled.min(axis=0), filled.max(axis=0) + 1
    corners = np.array([(*start, 0), (*stop, highest.max())])
    spans = slice(start[0], stop[0]), slice(start[1], stop[1])
    if bounded and highest.max() == last[2]:
        lid = np.array([(*(start - 0.1), last[2] + 0.2), (*(stop + 0.1), last[2] + 0.7)])
        above = surfaces(scans, Region.between(frame, *(grid.corner_m + lid * grid.box_m)), 1)
        if (np.abs(above.normals[:, 2]) < FACING).sum() >= _MIN_POINTS:
            raise NotAStackError(
                "The boxes go on above the region. Make it taller; its Z is that of its centre."
            )
    return Stack(
        Region.between(frame, *(grid.corner_m + corners * grid.box_m)),
        tuple(grid.box_m.tolist()),
        height_map(lowest[spans]),
        height_map(highest[spans]),
        grid.doubt,
    )


def _squared_up(
    scans: Sequence[Scan], search: Region, base_z_m: float, origin: Origin
) -> tuple[Region, Cloud]:
    """Axes along the stack's sides, from the middle of its base, and its surfaces in them."""
    if scans:
        cloud = surfaces(scans, search, 1)
        base_m = scene_layout.level_near(cloud, base_z_m - search.centre_m[2], 0.06)
        clearance_m = np.where(np.abs(cloud.normals[:, 2]) > FACING, 0.07, 0.04)
        body = cloud.where(cloud.points_m[:, 2] > base_m + clearance_m)
    if not scans or len(body) < _MIN_POINTS:
        raise NotAStackError("No depth sensor has seen anything standing there.")
    middle_m = *lattice.extent_m(body).mean(axis=0)[:2], base_m
    centre_m = transform(search.fixed_from_own, np.array(middle_m)).tolist()
    frame = Region(centre_m, (0.1, 0.1, 0.1), search.yaw_rad + scene_layout.wall_yaw(body)).facing(
        origin
    )
    return frame, body.moved(search, frame)


def _votes(
    scans: Sequence[Scan], frame: Region, body: Cloud, grid: Lattice, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two (scans, X, Y, Z) masks: which scans saw each cell occupied, and which saw it free."""
    shape = len(scans), *cells.shape[:3]
    places, axes, on_plane = grid.faces(body)
    across = np.eye(3)[axes]
    # Near its rim, a face might be its neighbour's.
    on_plane &= (np.abs(places % 1 - 0.5) * (1 - across) < 0.4).all(axis=1)
    outward = (np.sign(body.normals) * across / 2)[on_plane]
    share = (body.area_m2 * grid.box_m[axes] / grid.box_m.prod())[on_plane]

    def beside(side: int) -> np.ndarray:
        at = np.floor(places[on_plane] + side * outward).astype(int)
        inside = ((at >= 0) & (at < shape[1:])).all(axis=1)
        flat = np.ravel_multi_index((body.scan[on_plane][inside], *at[inside].T), shape)
        points, shares = (np.bincount(flat, each, np.prod(shape)) for each in (None, share[inside]))
        return np.asarray((points >= 5) & (shares >= 0.015)).reshape(shape)

    full, free = beside(-1), beside(1)
    cores_m = grid.corner_m + (cells.reshape(-1, 1, 3) + _CORE).reshape(-1, 3) * grid.box_m
    cores_m = cores_m.astype(np.float32)
    for scan, own in zip(scans, free, strict=True):
        through = np.bincount(scan.sees_through(frame, cores_m) // len(_CORE), minlength=own.size)
        own |= through.reshape(own.shape) >= 2
    return full, free


def _columns(full_votes: np.ndarray, free_votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest height of each column."""

    def wins(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        count, against = own.sum(axis=0), other.sum(axis=0)
        # If all of one side's votes are newer, a box was added or removed.
        own_start, other_start = own.argmax(axis=0), other.argmax(axis=0)
        own_end, other_end = (len(own) - each[::-1].argmax(axis=0) for each in (own, other))
        newer = (count >= 2) & (own_start >= other_end)
        outdated = (against > 0) & (other_start >= own_end)
        return np.asarray(newer | ((count > 0) & (against <= _STRAY * count) & ~outdated))

    full, free = wins(full_votes, free_votes), wins(free_votes, full_votes)
    levels = np.arange(full.shape[2])
    tops = np.where(full, levels + 1, 0).max(axis=2)
    gaps = np.where(free, levels, len(levels)).min(axis=2)
    seen = full_votes.any(axis=0)
    disputed = (seen & ~full & ~free) | (full & (levels > gaps[..., None]))
    if disputed.sum() > _MAX_DISPUTED * seen.sum():
        raise NotAStackError("It is not solid columns of equal boxes: the camera saw through some.")
    # A disputed box may be there, and then so may those beneath it.
    perhaps = np.where(disputed, levels + 1, 0).max(axis=2)
    return np.minimum(tops, gaps), np.maximum(gaps, perhaps)


def _enclosed(highest: np.ndarray) -> np.ndarray:
    """The columns inside the first ring around the stack that was seen to be empty, or all."""
    x, y = (np.minimum(np.arange(count), np.arange(count)[::-1]) for count in highest.shape)
    rings = np.minimum.outer(x, y)
    empty = [ring for ring in range(_RINGS) if not highest[rings == ring].any()]
    return np.asarray(rings > max(empty, default=-1))
