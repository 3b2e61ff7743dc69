"""Renders a few solids with the simulator's ray caster."""

from functools import lru_cache

import numpy as np

from onecanvas_ros.core.geometry import Pinhole, invert, transform
from onecanvas_ros.sim.camera import pixel_rays
from onecanvas_ros.sim.renderer import Mesh


@lru_cache(maxsize=8)
def _rays(camera: Pinhole, size: tuple[int, int]) -> np.ndarray:
    return pixel_rays(camera, *size).astype(np.float32).reshape(-1, 3)


def photograph(
    solids: list[np.ndarray], world_from_camera: np.ndarray, focal_px: float, size: tuple[int, int]
) -> np.ndarray:
    """(H, W): each pixel's triangle, counted through the (T, 3, 3) solids; -1 for none."""
    width, height = size
    camera = Pinhole.centred(focal_px, width, height)
    triangles = np.concatenate(solids)
    u, v = camera.project(transform(invert(world_from_camera), triangles.reshape(-1, 3)))
    corners = np.column_stack([u, v]).clip(0).astype(int)
    starts = 3 * np.cumsum([0, *map(len, solids[:-1])])
    # Rays are most of the cost, so none is cast where no solid can be.
    near = np.zeros((height, width), bool)
    for (left, top), (right, bottom) in zip(
        np.minimum.reduceat(corners, starts).tolist(),
        np.maximum.reduceat(corners, starts).tolist(),
        strict=True,
    ):
        near[top : bottom + 1, left : right + 1] = True
    pixels = np.flatnonzero(near)
    hit = np.full(height * width, -1, np.int32)
    hit[pixels] = Mesh(triangles).cast(world_from_camera, _rays(camera, size).take(pixels, 0))[0]
    return hit.reshape(height, width)
