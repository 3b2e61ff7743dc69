"""Paints a measured stack as the generated pictures show one.

A three-view model reads its picture as well as its text, so the picture must be of the same stack,
from the side that the text calls its front. This needs no ray caster, which a Jetson lacks.
"""

from typing import NamedTuple

import cv2
import numpy as np

from onecanvas_ros.core.geometry import Pinhole, invert, orbit, transform
from onecanvas_ros.views.text import cubes_of

PLAIN, EDGE, BACKGROUND = (102, 153, 230), (0, 0, 0), (240, 240, 240)
SIZE = 400, 300
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_FACES = np.array([np.insert(_SQUARE, axis, 1, axis=1) for axis in range(3)])  # towards +x, +y, +z


class Framing(NamedTuple):
    """How a picture shows a stack, in lengths of a cube's side.

    Attributes:
        corners: (N, 3), the lowest of each cube, in the order of `cubes_of`.
        side_px: of a cube at the picture's centre.
    """

    corners: np.ndarray
    world_from_camera: np.ndarray
    focal_px: float
    side_px: float


def frame_stack(heights: np.ndarray, size: tuple[int, int]) -> Framing:
    # Stacks up to 3x3 share one camera. The corner nearest to it stays put.
    n = max(*heights.shape, int(heights.max()), 3)
    corners = cubes_of(heights) + np.array([n - heights.shape[0], n - heights.shape[1], 0])
    distance, side_px = 6.0 * n, 0.6 * min(size) / n
    pose = orbit(np.array([0.5, 0.5, 0.47]) * n, distance, 45, 30)
    return Framing(corners, pose, side_px * distance, side_px)


def sketch_stack(heights: np.ndarray) -> np.ndarray:
    """uint8 RGB of a trimmed height map."""
    corners, pose, focal_px, _ = frame_stack(heights, SIZE)
    corners = corners[np.argsort(corners.sum(axis=1), kind="stable")]  # the farthest first
    faces = transform(invert(pose), corners[:, None, None] + _FACES)
    pixels = np.stack(Pinhole.centred(focal_px, *SIZE).project(faces), axis=-1)
    image = np.full((*SIZE[::-1], 3), BACKGROUND, np.uint8)
    for face in np.rint(16 * (pixels - 0.5)).astype(np.int32).reshape(-1, 4, 2):
        cv2.fillConvexPoly(image, face, PLAIN, shift=4)
        cv2.polylines(image, [face], True, EDGE, shift=4)
    return image
