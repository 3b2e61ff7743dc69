"""A stack of cartons in the middle of a large furnished room."""

import math
from dataclasses import dataclass, replace

import numpy as np

from onecanvas_ros.core.geometry import level_matrix, transform
from onecanvas_ros.sim.world import Box, World, make_world, tint
from onecanvas_ros.views.text import cubes_of

_CARDBOARD, _SHADOW = (190, 150, 105), (95, 75, 50)
_GAP_M, _RIM_M = 0.008, 0.005
_ASKEW_M, _ASKEW_RAD = 0.004, 0.015  # no one stacks perfectly


@dataclass(frozen=True, eq=False)
class Stack:
    """Attributes:
    yaw_rad: of its height map's x axis.
    reach_m: from its centre to a corner.
    """

    world: World
    centre_m: np.ndarray
    yaw_rad: float
    box_m: np.ndarray
    reach_m: float


def place_stack(
    heights: np.ndarray, rng: np.random.Generator, box_m: np.ndarray | None = None
) -> Stack:
    """Turned any way. By default the boxes are cubes of 20 to 32 cm."""
    box_m = np.full(3, rng.uniform(0.2, 0.32)) if box_m is None else box_m
    half_m = np.array([*heights.shape, 0]) * box_m / 2
    reach_m, yaw_rad = math.hypot(*half_m), rng.uniform(-math.pi, math.pi)
    world = make_world(1, rng, extra_m=2 * reach_m + 2.8)
    centre_m = world.rooms[0].centre_m
    world_from_stack = level_matrix((*centre_m, 0), yaw_rad)
    boxes = []
    for cell in cubes_of(heights):
        askew_m = np.array([*rng.uniform(-_ASKEW_M, _ASKEW_M, 2), 0])
        middle_m = transform(world_from_stack, (cell + 0.5) * box_m - half_m + askew_m)
        turned_rad = yaw_rad + rng.uniform(-_ASKEW_RAD, _ASKEW_RAD)
        colour = tint(_CARDBOARD, rng.uniform(-15, 15))
        outer_m = (box_m - (_GAP_M, _GAP_M, 0)) / 2
        # The renderer casts no shadows, so a dark core shows along the edges of three slabs.
        parts = [(outer_m - 0.001, _SHADOW)]
        parts += [(outer_m - _RIM_M * (1 - axis), colour) for axis in np.eye(3)]
        boxes += [
            Box(tuple(middle_m - part_m), tuple(middle_m + part_m), paint, turned_rad)
            for part_m, paint in parts
        ]
    world = replace(world, building=(*world.building, *boxes))
    return Stack(world, centre_m, yaw_rad, box_m, reach_m)
