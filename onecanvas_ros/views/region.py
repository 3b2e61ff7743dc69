"""The part of space that views show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.geometry import level_matrix, transform
from onecanvas_ros.core.records import Origin

SMALLEST_M, LARGEST_M = 0.05, 100.0


@dataclass(frozen=True)
class Region:
    """An upright box in the fixed frame. Its own axes start at its centre, with x at `yaw_rad`."""

    centre_m: Sequence[float]
    size_m: Sequence[float]
    yaw_rad: float = 0.0

    def __post_init__(self) -> None:
        numbers = *self.centre_m, self.yaw_rad
        if len(numbers) != 4 or not all(abs(each) < limits.POSITION_M for each in numbers):
            raise InvalidQueryError(
                f"The region is at {tuple(self.centre_m)}, with heading {self.yaw_rad}.",
                f"Give finite metres and radians, each under {limits.POSITION_M:g}.",
            )
        if len(self.size_m) != 3 or not all(SMALLEST_M <= at <= LARGEST_M for at in self.size_m):
            raise InvalidQueryError(
                f"The region's size is {tuple(self.size_m)}.",
                f"Give three sides of {SMALLEST_M:g} to {LARGEST_M:g} metres.",
            )

    @classmethod
    def between(cls, frame: "Region", low_m: np.ndarray, high_m: np.ndarray) -> "Region":
        """From two corners in another region's axes."""
        centre_m = transform(frame.fixed_from_own, (low_m + high_m) / 2)
        size_m = np.clip(high_m - low_m, SMALLEST_M, LARGEST_M)
        return cls(tuple(centre_m.tolist()), tuple(size_m.tolist()), frame.yaw_rad)

    @property
    def fixed_from_own(self) -> np.ndarray:
        return level_matrix(self.centre_m, self.yaw_rad)

    @property
    def half_m(self) -> np.ndarray:
        return np.array(self.size_m) / 2

    def samples_m(self, count: int) -> np.ndarray:
        """(count ** 3, 3) in its own axes, evenly from corner to corner."""
        return np.array(list(product(np.linspace(-1, 1, count), repeat=3))) * self.half_m

    def holds(self, own_m: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(own_m, -1, 0)
        half_x, half_y, half_z = self.half_m.tolist()
        return (abs(x) <= half_x) & (abs(y) <= half_y) & (abs(z) <= half_z)

    def facing(self, origin: Origin) -> "Region":
        """The same space, with x pointing away from the origin or, from inside, along with it."""
        x_m, y_m = np.subtract(self.centre_m, origin.position_m)[:2]
        inside = self.holds(np.array([x_m, y_m, 0]) @ self.fixed_from_own[:3, :3])
        ahead_rad = origin.yaw_rad if inside else math.atan2(y_m, x_m)
        quarters = round((ahead_rad - self.yaw_rad) / (math.pi / 2))
        size_m = self.size_m[quarters % 2], self.size_m[1 - quarters % 2], self.size_m[2]
        yaw_rad = math.remainder(self.yaw_rad + quarters * math.pi / 2, math.tau)
        return Region(self.centre_m, size_m, yaw_rad)
