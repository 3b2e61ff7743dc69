"""Ray casts triangles, and worlds made of them, with Embree, which needs no display."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.geometry import Pinhole, level_matrix, transform
from onecanvas_ros.sim.camera import pixel_rays
from onecanvas_ros.sim.world import World

_CORNERS = np.array(list(product((False, True), repeat=3)))
_SIDES = (0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)
_TRIANGLES = np.array([each for a, b, c, d in _SIDES for each in ((a, b, c), (a, c, d))])
_LIGHT = np.repeat([0.88, 0.8, 0.72, 0.94, 0.85, 1.0], 2)  # on the sides facing -x, +x, ... +z


@cache
def _device() -> Any:
    """One for the process, since making it takes longer than a small picture does."""
    try:
        from embreex import rtcore
    except ImportError as error:
        raise OneCanvasError(
            "The simulator needs the embreex package, which has no build for some processors.",
            "Install it, or simulate on an x86_64 machine and copy the result.",
        ) from error
    return rtcore.EmbreeDevice()


def box_triangles(low_m: np.ndarray, high_m: np.ndarray) -> np.ndarray:
    """(N, 12, 3, 3) for (N, 3) corners: two triangles for each side, facing -x, +x, ... +z."""
    return np.where(_CORNERS, high_m[:, None], low_m[:, None])[:, _TRIANGLES]


class Mesh:
    def __init__(self, triangles_m: np.ndarray) -> None:
        device = _device()
        from embreex import mesh_construction, rtcore_scene

        # Robust, so that no ray slips through the edge between two triangles.
        self._scene = rtcore_scene.EmbreeScene(device, robust=True)
        mesh_construction.TriangleMesh(self._scene, triangles_m.reshape(-1, 3, 3).astype("f4"))

    def cast(
        self, world_from_camera: np.ndarray, rays: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The triangle (or -1) that each (N, 3) float32 optical-frame ray hits, and its depth."""
        pose = world_from_camera.astype(np.float32)
        starts_m = np.broadcast_to(pose[:3, 3], rays.shape)
        # Each ray has z = 1 in the optical frame, so its length to the hit is the depth.
        hits = self._scene.run(starts_m, rays @ pose[:3, :3].T, output=1)
        return hits["primID"], np.where(hits["primID"] < 0, np.float32(0), hits["tfar"])


class Renderer:
    def __init__(self, world: World, camera: Pinhole, width: int, height: int) -> None:
        owned = [(-1, box) for box in world.building]
        owned += [(index, box) for index, thing in enumerate(world.things) for box in thing.parts]
        corners_m = np.array([(box.low_m, box.high_m) for _, box in owned])
        triangles_m = box_triangles(corners_m[:, 0], corners_m[:, 1])
        for own_m, centre_m, (_, box) in zip(triangles_m, corners_m.mean(1), owned, strict=True):
            if box.yaw_rad:
                own_m[:] = transform(level_matrix(centre_m, box.yaw_rad), own_m - centre_m)
        self._mesh = Mesh(triangles_m)
        colours = np.array([box.colour for _, box in owned])[:, None] * _LIGHT[:, None]
        self._colours = colours.reshape(-1, 3).astype(np.uint8)
        self._owners = np.repeat([owner for owner, _ in owned], len(_TRIANGLES))
        self._rays = pixel_rays(camera, width, height).reshape(-1, 3).astype(np.float32)
        self._shape = height, width

    def render(self, world_from_camera: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """RGB, depth in metres, and each pixel's thing (-1 for the building)."""
        triangles, depth_m = (
            each.reshape(self._shape) for each in self._mesh.cast(world_from_camera, self._rays)
        )
        return self._colours.take(triangles, axis=0), depth_m, self._owners.take(triangles)
