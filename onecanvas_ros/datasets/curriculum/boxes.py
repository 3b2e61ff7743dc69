"""Oriented boxes: their sizes, places, surfaces and gaps."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from onecanvas_ros.datasets.curriculum.host_scenes import Setting

_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
_ON_A_RAY_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Boxes:
    """`centres_m` and `sides_m` are (n, 3); the columns of each rotation are a box's own axes."""

    centres_m: np.ndarray
    sides_m: np.ndarray
    rotations: np.ndarray

    def __len__(self) -> int:
        return len(self.centres_m)

    def __getitem__(self, chosen: np.ndarray | list[int]) -> "Boxes":
        return Boxes(self.centres_m[chosen], self.sides_m[chosen], self.rotations[chosen])

    @property
    def radii_m(self) -> np.ndarray:
        return np.sqrt((self.sides_m**2).sum(axis=1)) / 2

    def points(self, unit: np.ndarray = _CORNERS) -> np.ndarray:
        """(n, m, 3) for m points of the cube from -1 to 1; by default, its corners."""
        local_m = unit * self.sides_m[:, None] / 2
        return self.centres_m[:, None] + local_m @ self.rotations.transpose(0, 2, 1)

    def surface(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(n, count, 3): the corners, then points spread evenly over the faces."""
        unit = rng.uniform(-1, 1, (len(self), count, 3))
        areas = np.cumsum(1 / self.sides_m, axis=1)[:, None]
        axis = (rng.random((len(self), count, 1)) * areas[..., 2:] > areas).sum(2, keepdims=True)
        unit = np.where(axis == np.arange(3), np.copysign(1, unit), unit)
        unit[:, :8] = _CORNERS
        return self.points(unit)

    def at(self, centres_m: np.ndarray) -> "Boxes":
        """Moved to prescribed centres, with sides capped so that no two can meet."""
        apart_m = np.sqrt(((centres_m[:, None] - centres_m) ** 2).sum(axis=2))
        np.fill_diagonal(apart_m, np.inf)
        sides_m = np.minimum(self.sides_m, 0.9 * apart_m.min() / math.sqrt(3))
        return Boxes(centres_m, sides_m, self.rotations)


def log_uniform(
    low: float, high: float | np.ndarray, size: int | tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    return low * (high / low) ** rng.random(size)


def yaw_rotations(yaw_rad: np.ndarray) -> np.ndarray:
    rotations = np.zeros((len(yaw_rad), 3, 3))
    rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(yaw_rad)
    rotations[:, 1, 0], rotations[:, 0, 1], rotations[:, 2, 2] = (
        np.sin(yaw_rad),
        -np.sin(yaw_rad),
        1,
    )
    return rotations


def random_boxes(
    count: int,
    rng: np.random.Generator,
    upright: bool = False,
    longest_m: tuple[float, float] = (0.12, 3.26),
    shortest_m: float = 0.07,
) -> Boxes:
    """All at the origin."""
    longest = log_uniform(*longest_m, (count, 1), rng)
    sides_m = np.hstack([longest, log_uniform(shortest_m, longest, (count, 2), rng)])
    if upright:
        rotations = yaw_rotations(rng.uniform(-math.pi, math.pi, count))
    else:
        rotations = Rotation.from_quat(rng.standard_normal((count, 4))).as_matrix()
    return Boxes(np.zeros((count, 3)), rng.permuted(sides_m, axis=1), rotations)


def settle(boxes: Boxes, places_m: np.ndarray, clearance_m: np.ndarray) -> Boxes:
    """Put each box at the first place where its bounding sphere fits; drop those that do not.

    `clearance_m` is each place's distance to whatever is already there.
    """
    centres_m, placed, radii_m = boxes.centres_m.copy(), [], boxes.radii_m
    for index in np.argsort(-radii_m).tolist():
        free = clearance_m > radii_m[index]
        if free[first := free.argmax()]:
            centres_m[index] = places_m[first]
            apart_m = np.sqrt(((places_m - places_m[first]) ** 2).sum(axis=1))
            clearance_m = np.minimum(clearance_m, apart_m - radii_m[index])
            placed.append(index)
    return replace(boxes, centres_m=centres_m)[sorted(placed)]


def scatter(boxes: Boxes, setting: Setting, rng: np.random.Generator) -> Boxes:
    """Place boxes in the host's middle or, sometimes, on one ray so that only range differs."""
    if rng.random() >= _ON_A_RAY_SHARE:
        return settle(boxes, setting.places(128, rng), np.full(128, np.inf))
    towards_m = setting.places(1, rng)
    ranges_m = 0.3 + np.cumsum(rng.uniform(0.3, 1.2, len(boxes)))
    return boxes.at(rng.permutation(ranges_m)[:, None] * towards_m / np.linalg.norm(towards_m))


def nearest_points(corners_m: np.ndarray, other_corners_m: np.ndarray) -> np.ndarray:
    """(2, 3): the point of each of two boxes that is nearest to the other."""
    # Each point is a corner plus fractions of three edges, so this is bounded least squares.
    # (`nnls` over the corners is faster, but in SciPy 1.15 it stops short of the minimum.)
    starts_m = corners_m[0], other_corners_m[0]
    own, other = (each[[1, 2, 4]] - each[0] for each in (corners_m, other_corners_m))
    system = np.vstack([own, -other]).T
    shares = lsq_linear(system, starts_m[1] - starts_m[0], (0, 1), "bvls", 1e-13, max_iter=50).x
    return np.array([starts_m[0] + shares[:3] @ own, starts_m[1] + shares[3:] @ other])


def segment_distances(points_m: np.ndarray, path_m: np.ndarray) -> np.ndarray:
    """Distance from each of (N, d) points to a polyline through (K, d) points."""
    legs_m = np.diff(path_m, axis=0)
    offsets_m = points_m[:, None] - path_m[:-1]
    along = ((offsets_m * legs_m).sum(axis=2) / (legs_m**2).sum(axis=1)).clip(0, 1)
    return np.sqrt(((offsets_m - along[..., None] * legs_m) ** 2).sum(axis=2).min(axis=1))
