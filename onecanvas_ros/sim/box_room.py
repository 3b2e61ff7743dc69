"""A furnished box of a room, ray cast with exact depth, and a lap around it.

The speed benchmarks use this rather than the simulator, whose ray caster has no build for a Jetson.
"""

import math
from collections.abc import Sequence

import numpy as np

from onecanvas_ros.core.geometry import level_pose, pose_matrix
from onecanvas_ros.core.records import Frame
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, lens, pixel_rays

Box = tuple[Sequence[float], Sequence[float], Sequence[int]]  # low corner, high corner, colour

WALLS: Box = ((-4.0, -3.0, 0.0), (4.5, 3.5, 2.7), (200, 195, 180))
FURNITURE: list[Box] = [
    ((2.9, -1.0, 0.0), (3.8, 1.1, 0.8), (190, 50, 40)),
    ((-3.9, 1.2, 0.0), (-3.2, 3.0, 1.9), (40, 140, 70)),
    ((-1.2, -2.9, 0.0), (0.9, -2.3, 1.1), (50, 70, 190)),
    ((0.6, 2.6, 0.0), (1.3, 3.3, 1.4), (210, 180, 40)),
    ((-0.3, -0.3, 0.0), (0.3, 0.3, 0.7), (130, 60, 160)),
]


def base_pose(lap_share: float) -> tuple[float, ...]:
    """(x, y, z, qx, qy, qz, qw) of a robot on a circle, facing along it."""
    angle = math.tau * lap_share
    return level_pose((1.5 * math.cos(angle), 1.5 * math.sin(angle), 0.0), angle + math.pi / 2)


def render(
    fixed_from_camera: np.ndarray, rays: np.ndarray, furniture: Sequence[Box] = FURNITURE
) -> tuple[np.ndarray, np.ndarray]:
    """RGB, and depth in metres."""
    start = fixed_from_camera[:3, 3, None, None].astype(np.float32)
    directions = np.einsum("ij,hwj->ihw", fixed_from_camera[:3, :3], rays).astype(np.float32)
    per_metre = 1 / np.where(directions == 0, np.float32(1e-9), directions)

    def span(box: Box) -> tuple[np.ndarray, np.ndarray]:
        low, high = (
            (np.array(each, np.float32)[:, None, None] - start) * per_metre for each in box[:2]
        )
        return np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)

    depth_m = span(WALLS)[1]
    rgb = np.full((*depth_m.shape, 3), WALLS[2], np.float32)
    for box in furniture:
        enters, leaves = span(box)
        hit = (enters > 0) & (enters < leaves) & (enters < depth_m)
        depth_m[hit], rgb[hit] = enters[hit], box[2]
    squares = np.floor((start + directions * depth_m) * 2 + 0.25).sum(axis=0) % 2
    return (rgb * (1 - 0.25 * squares[..., None])).astype(np.uint8), depth_m


def lap(count: int, width: int, height: int) -> list[Frame]:
    """Frames evenly around the lap, one a second."""
    camera = lens(width, height)
    rays = pixel_rays(camera, width, height)
    poses = [
        pose_matrix(base_pose(step / count)) @ pose_matrix(BASE_FROM_CAMERA)
        for step in range(count)
    ]
    return [
        Frame(*render(pose, rays), camera, pose, (step + 1) * 10**9)
        for step, pose in enumerate(poses)
    ]
