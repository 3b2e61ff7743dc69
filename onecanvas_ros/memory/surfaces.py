"""Coarse depth images, and how well they agree under given poses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from onecanvas_ros.core.geometry import Pinhole, cell_normals, lift_cells, sample_cells

GRID_HW = 36, 48
MIN_SHARED = 20  # samples, below which two views say nothing about each other
_SAMPLES = 128
_NOISE = 0.02  # as a share of depth, so that shrinking a scene does not make it agree better
_DRIFT = 0.07  # the share by which odometry may misjudge a distance
_PEOPLE_WITHIN_M, _WIDEST_PERSON_M = 1.5, 0.9


class Surface:
    """One view's depth, on a grid of cells in its optical frame.

    Attributes:
        up: the fixed frame's z axis, in the optical frame.
        normals: (gh, gw, 3), facing the camera; NaN where the surface is not flat.
    """

    def __init__(self, cells_m: np.ndarray, pinhole: Pinhole, up: np.ndarray) -> None:
        self.cells_m, self.pinhole, self.up = cells_m, pinhole, up
        self.points_m = lift_cells(cells_m, pinhole, GRID_HW).astype(np.float32)
        across, down = bends(cells_m, 2)
        is_flat = np.maximum(np.abs(across), np.abs(down)) < 0.025
        self.normals = np.full_like(self.points_m, np.nan)
        self.normals[2:-2, 2:-2][is_flat] = cell_normals(self.points_m)[is_flat]

    @classmethod
    def of(
        cls, depth_m: np.ndarray, camera: Pinhole, image_hw: tuple[int, ...], pose: np.ndarray
    ) -> "Surface":
        rows, columns = GRID_HW
        fine_m = sample_cells(depth_m, (3 * rows, 3 * columns)).reshape(rows, 3, columns, 3)
        fine_m = np.sort(fine_m.swapaxes(1, 2).reshape(rows, columns, 9))
        middle = np.maximum(np.isfinite(fine_m).sum(axis=2, keepdims=True) - 1, 0) // 2
        pinhole = camera.scaled(columns / image_hw[1], rows / image_hw[0])
        return cls(np.take_along_axis(fine_m, middle, 2)[..., 0], pinhole, pose[2, :3])

    @cached_property
    def from_ranges(self) -> "Surface":
        """The same, if its depth was the distance along each ray."""
        cells_m = self.cells_m**2 / np.linalg.norm(self.points_m, axis=2)
        return Surface(cells_m, self.pinhole, self.up)

    @cached_property
    def as_ranges(self) -> "Surface":
        return Surface(np.linalg.norm(self.points_m, axis=2), self.pinhole, self.up)

    @cached_property
    def samples(self) -> np.ndarray:
        """The flat indices of cells on upright surfaces, more densely on far ones.

        Floors and table tops agree under any motion along the ground, right or wrong.
        """
        upright = np.flatnonzero(np.abs(self.normals @ self.up) < 0.55)
        if len(upright) <= _SAMPLES:
            return upright
        ends = self.cells_m.ravel()[upright].cumsum()
        # Steps of the golden ratio do not line up with the grid's columns, as even steps do.
        shares = np.arange(_SAMPLES) * 0.618034 % 1
        return np.unique(upright[np.searchsorted(ends, shares * ends[-1])])

    @cached_property
    def sample_points_m(self) -> np.ndarray:
        return np.asarray(self.points_m.reshape(-1, 3)[self.samples])

    @cached_property
    def sample_normals(self) -> np.ndarray:
        return np.asarray(self.normals.reshape(-1, 3)[self.samples])

    @cached_property
    def lean(self) -> float:
        """The sine of the angle by which most upright surfaces lean back."""
        sines = self.sample_normals @ self.up
        return float(np.median(sines)) if len(sines) else 0.0

    @cached_property
    def as_source(self) -> np.ndarray:
        """(6, N): x, y, z and 1 of each sample, and if it is wide, and far. NaN pads it."""
        source = np.full((6, _SAMPLES), np.nan, np.float32)
        if count := len(self.samples):
            x_m, y_m, z_m = self.sample_points_m.T
            is_wide = self._widths_m().ravel()[self.samples] > _WIDEST_PERSON_M
            source[:, :count] = x_m, y_m, z_m, np.ones(count), is_wide, z_m > _PEOPLE_WITHIN_M
        return source

    def _widths_m(self) -> np.ndarray:
        """Of each cell's surface, between the steps in depth to its left and right."""
        is_rolled = abs(self.up[0]) > max(abs(self.up[1]), 0.5)
        cells_m = self.cells_m.T if is_rolled else self.cells_m
        last_known = np.where(np.isfinite(cells_m), np.arange(cells_m.shape[1]), 0)
        filled_m = np.take_along_axis(cells_m, np.maximum.accumulate(last_known, axis=1), 1)
        starts = np.ones(cells_m.shape, bool)
        starts[:, 1:] = np.abs(np.log(filled_m[:, 1:] / filled_m[:, :-1])) > 0.1
        runs = starts.cumsum().reshape(starts.shape)
        cells = np.bincount(runs.ravel())[runs]
        widths_m = cells * cells_m / (self.pinhole.fy if is_rolled else self.pinhole.fx)
        widths_m[cells > 0.75 * cells_m.shape[1]] = np.inf  # whatever the scale of its depth is
        return np.asarray(widths_m.T if is_rolled else widths_m)

    @cached_property
    def as_target(self) -> np.ndarray:
        """(7, cells): each one's plane, the least and most depth around it, and if it is flat."""
        is_flat = np.isfinite(self.normals[..., :1])
        normals = np.where(is_flat, self.normals, np.array([0, 0, -1], np.float32))
        near_m, far_m = (np.nan_to_num(self.cells_m, nan=fill) for fill in (1e3, 0.0))
        rest = (normals * self.points_m).sum(2), cv2.erode(near_m, None), cv2.dilate(far_m, None)
        return np.dstack([normals, *rest, is_flat]).reshape(-1, 7).T


def bends(cells_m: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """How much farther each inner cell is than a plane would be, as a share: across, and down."""
    near, inner, step = 1 / cells_m, slice(reach, -reach), 2 * reach
    across = near[inner, step:] + near[inner, :-step]
    down = near[step:, inner] + near[:-step, inner]
    return across / 2 * cells_m[inner, inner] - 1, down / 2 * cells_m[inner, inner] - 1


@dataclass(frozen=True)
class Matches:
    """Each source sample, in the target's view. Arrays are (candidates, pairs, samples)."""

    points_m: np.ndarray  # with an axis of 3 before the samples
    cells: np.ndarray  # flat, in the target's grid
    plane: np.ndarray  # as `Surface.as_target` has it, along a first axis of 7
    is_known: np.ndarray
    is_used: np.ndarray
    is_far: np.ndarray
    moves_m: np.ndarray | None  # (candidates, pairs, 3) between the cameras, if they may drift

    @cached_property
    def gaps_m(self) -> np.ndarray:
        x_m, y_m, z_m = np.moveaxis(self.points_m, -2, 0)
        return self.plane[0] * x_m + self.plane[1] * y_m + self.plane[2] * z_m - self.plane[3]

    @cached_property
    def is_visible(self) -> np.ndarray:
        depth_m, (near_m, far_m, is_flat) = self.points_m[..., 2, :], self.plane[4:]
        is_hidden = depth_m * (1 - 3 * _NOISE) > far_m
        # At the edge of a nearer thing, a cell does not tell which side a sample is on.
        is_hidden |= (
            (is_flat == 0) & (far_m > 1.15 * near_m) & (depth_m * (1 + 3 * _NOISE) > near_m)
        )
        return np.asarray(self.is_known & self.is_used & ~is_hidden)

    @cached_property
    def closeness(self) -> np.ndarray:
        """1 for a visible sample on the target's surface, and towards 0 beyond its noise."""
        gaps_m = self.gaps_m
        if self.moves_m is not None:
            towards_m = np.abs(np.einsum("icpn,cpi->cpn", self.plane[:3], self.moves_m))
            gaps_m = np.maximum(np.abs(gaps_m) - np.float32(_DRIFT) * towards_m, 0)
        errors = gaps_m / (_NOISE * self.plane[5] + np.float32(1e-9))
        return np.where(self.is_visible, np.exp(-0.5 * np.minimum(errors**2, 50)), np.float32(0))

    def fit(self, far_only: bool = False) -> np.ndarray:
        """(candidates, pairs / 2) from 0 to 1, for pairs that `both_ways` gave; NaN if unknown."""
        counts = self.is_far | (not far_only)
        close, visible = (_summed(each * counts) for each in (self.closeness, self.is_visible))
        return np.where(visible >= MIN_SHARED, close / (visible + 2), np.nan)

    def tally(self, slack_m: np.ndarray, slack_rad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Likewise: how many far samples are confirmed, and how many wide ones are seen through.

        The slack is for each pair's error of pose.
        """
        depth_m = self.points_m[..., 2, :]
        room_m = np.tile(slack_m, 2)[:, None] + (0.05 + np.tile(slack_rad, 2)[:, None]) * depth_m
        counted = self.is_known & self.is_far & (depth_m < self.plane[5] + room_m)
        refuted = counted & (depth_m < self.plane[4] - room_m)
        return _summed(counted & ~refuted), _summed(refuted & self.is_used)


def _summed(each: np.ndarray) -> np.ndarray:
    return np.asarray(each.reshape(len(each), 2, -1, each.shape[-1]).sum(axis=(1, 3)))


def both_ways(pairs: np.ndarray) -> np.ndarray:
    return np.concatenate([pairs, pairs[:, ::-1]])


class Comparison:
    """Pairs of (source, target) among some surfaces, to be tried under many sets of poses.

    Narrow things are left out unless `whole`: beside a bare wall, a wrong pose could explain how
    a person has moved.
    """

    def __init__(self, surfaces: Sequence[Surface], pairs: np.ndarray, whole: bool = False) -> None:
        self._used, inverse = np.unique(pairs, return_inverse=True)
        self.pairs, (self._sources, self._targets) = pairs, inverse.reshape(-1, 2).T
        used = [surfaces[at] for at in self._used]
        self._samples = np.stack([each.as_source for each in used])[self._sources]
        self._is_used = self._samples[:, 4] > -whole
        self._planes = np.concatenate([each.as_target for each in used], axis=1)
        lenses = np.stack([each.pinhole.matrix for each in used])
        self._lenses = lenses[self._targets].astype(np.float32)

    def match(self, poses: np.ndarray, exact: bool = False) -> Matches:
        """`poses` is (candidates, surfaces, 4, 4). They may stretch a view as well as move it.

        Unless `exact`, the drift of odometry counts as no error.
        """
        poses = poses[:, self._used]
        between = np.linalg.inv(poses)[:, self._targets] @ poses[:, self._sources]
        points_m = between[:, :, :3].astype(np.float32) @ self._samples[:, :4]
        uz, vz, z_m = np.moveaxis(self._lenses @ points_m, -2, 0)
        rows, columns = GRID_HW
        inside = (uz >= 0) & (uz < columns * z_m) & (vz >= 0) & (vz < rows * z_m)
        with np.errstate(all="ignore"):
            cells = (vz / z_m).astype(np.int32) * columns + (uz / z_m).astype(np.int32)
        cells = np.minimum(cells * inside, rows * columns - 1)
        plane = self._planes.take(cells + self._targets[:, None] * (rows * columns), axis=1)
        known = inside & np.isfinite(plane[3])
        moves_m = None if exact else between[:, :, :3, 3].astype(np.float32)
        return Matches(
            points_m, cells, plane, known, self._is_used, self._samples[:, 5] > 0, moves_m
        )

    def align(self, poses: np.ndarray, starts: np.ndarray, reach_m: float) -> np.ndarray:
        """Point-to-plane ICP along the floor: the (candidates, 4, 4) shifts of all the sources.

        A direction that no surface constrains stays as it is in `starts`. At first, surfaces
        within about `reach_m` of each other are taken for the same.
        """
        shifts, sources = starts.copy(), np.unique(self.pairs[:, 0])
        targets = poses[self.pairs[:, 1]].copy()
        for within_m in np.geomspace(reach_m, 0.05, 8).tolist():
            moved = np.repeat(poses[None], len(shifts), axis=0)
            moved[:, sources] = shifts[:, None] @ poses[sources]
            matches, pivots_m = self.match(moved), moved[..., :2, 3][:, sources].mean(axis=1)
            normals = targets[:, :2, :3] @ np.moveaxis(matches.plane[:3], 0, -2)
            arms_m = targets[:, :2, :3] @ matches.points_m + targets[:, :2, 3:]
            arms_m -= pivots_m[:, None, :, None]
            (nx, ny), (x_m, y_m) = np.moveaxis(normals, -2, 0), np.moveaxis(arms_m, -2, 0)
            rows = np.stack([nx, ny, x_m * ny - y_m * nx, matches.gaps_m], axis=1)
            weights = 1 / (1 + (matches.gaps_m / within_m) ** 2)
            usable = matches.is_known & matches.is_used & (matches.plane[6] > 0)
            rows = np.where(usable[:, None], rows * weights[:, None], 0).reshape(len(rows), 4, -1)
            system = rows[:, :3] @ rows.swapaxes(1, 2)
            damping = 1 + 0.01 * (system[:, 0, 0] + system[:, 1, 1])
            normal = system[..., :3] + damping[:, None, None] * np.eye(3)
            steps = -np.linalg.solve(normal, system[..., 3:])[..., 0]
            shifts = turns_about(pivots_m, steps[:, 2], steps[:, :2]) @ shifts
        return shifts


def turns_about(
    pivots_m: np.ndarray, angles_rad: np.ndarray, moves_m: np.ndarray | float = 0.0
) -> np.ndarray:
    """(..., 4, 4) turns about vertical axes through (..., 2) points, each followed by a move."""
    turns = np.tile(np.eye(4), (*angles_rad.shape, 1, 1))
    turns[..., 0, 0] = turns[..., 1, 1] = np.cos(angles_rad)
    turns[..., 0, 1], turns[..., 1, 0] = -np.sin(angles_rad), np.sin(angles_rad)
    turns[..., :2, 3] = pivots_m + moves_m - (turns[..., :2, :2] @ pivots_m[..., None])[..., 0]
    return turns
