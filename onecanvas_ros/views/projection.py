"""Projects a region's surfaces, free space and unseen space into three orthographic views."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage

from onecanvas_ros.views.occupancy import Scan, surfaces
from onecanvas_ros.views.region import Region

_VOXELS, _SIDE, _FINEST_M = 160_000, 160, 0.015


class State(IntEnum):
    EMPTY = 0  # seen to be free, right through the region
    SURFACE = 1
    DOUBTFUL = 2  # a surface, behind space that was never seen
    UNKNOWN = 3  # no surface, but part of the ray was never seen


@dataclass(frozen=True, eq=False)
class View:
    """(H, W) square cells, as someone outside the region sees them.

    Attributes:
        distance_m: from the region's near side; infinite if EMPTY, and NaN if UNKNOWN.
        rgb: of the surface.
    """

    state: np.ndarray
    distance_m: np.ndarray
    rgb: np.ndarray
    cell_m: float


def project(scans: Sequence[Scan], region: Region, cut_away: bool) -> tuple[View, View, View]:
    """Front (along x), left (along -y) and top (with the front at the bottom of the page).

    With `cut_away`, a side view looks past surfaces that were seen from the other side only, as a
    room's near walls are.
    """
    size_m = np.array(region.size_m)
    cell_m = float(max(np.cbrt(size_m.prod() / _VOXELS), size_m.max() / _SIDE, _FINEST_M))
    shape = tuple(np.maximum(np.rint(size_m / cell_m), 1).astype(int).tolist())
    corner_m, total = -cell_m * np.array(shape) / 2, int(np.prod(shape))

    cloud = surfaces(scans, region, 1 if cell_m < 0.03 else 2)
    cells = np.floor((cloud.points_m - corner_m) / cell_m).astype(int)
    at = np.ravel_multi_index(tuple(cells.T), shape, "clip")
    points, area_m2, *sums = (
        np.bincount(at, each, total).reshape(shape)
        for each in (None, cloud.area_m2, *cloud.rgb.T, *cloud.rays.T[:2])
    )
    rgb = (np.stack(sums[:3], axis=-1) / np.maximum(points, 1)[..., None]).astype(np.uint8)

    centres_m = (corner_m + (np.indices(shape).reshape(3, -1).T + 0.5) * cell_m).astype(np.float32)
    # Beside a surface that was often seen, a few points are its noise.
    least_m2 = np.maximum(min(0.2 * cell_m**2, 0.002), 0.08 * ndimage.maximum_filter(area_m2, 3))
    solid = area_m2 >= least_m2
    free = np.zeros(total, bool)
    for scan in scans:
        left = np.flatnonzero(~free)
        free[left[scan.sees_through(region, centres_m.take(left, axis=0))]] = True
    free = free.reshape(shape)
    # Noise leaves a thin layer over each surface that is never seen as free. Ignore it.
    unseen = ~free & ~ndimage.maximum_filter(solid, 2 * int(np.ceil(0.05 / cell_m)) + 1)

    def view(axis: int, step: int, order: tuple[int, int], towards: np.ndarray) -> View:
        def turned(grid: np.ndarray) -> np.ndarray:
            return np.moveaxis(grid, (axis, *order), (0, 1, 2))[::step, ::-1, ::-1]

        surface, preferred = turned(solid), turned(solid & towards if cut_away else solid)
        hit = np.asarray(surface.any(axis=0))
        first = np.where(preferred.any(axis=0), preferred.argmax(axis=0), surface.argmax(axis=0))
        before = np.arange(len(surface))[:, None, None] < first
        hidden = np.where(hit, (turned(unseen) & before).any(axis=0), ~turned(free).all(axis=0))
        state = np.select(
            [hit & hidden, hit, hidden], [State.DOUBTFUL, State.SURFACE, State.UNKNOWN], State.EMPTY
        )
        distance_m = np.select([hit, hidden], [(first + 0.5) * cell_m, np.nan], np.inf)
        colours = np.take_along_axis(turned(rgb), first[None, ..., None], axis=0)[0]
        return View(state.astype("u1"), distance_m.astype("f4"), colours * hit[..., None], cell_m)

    return (
        view(0, 1, (2, 1), sums[3] > 0),
        view(1, -1, (2, 0), sums[4] < 0),
        view(2, -1, (0, 1), solid),
    )
