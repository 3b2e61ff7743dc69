"""The simulated robot's camera."""

import math

import numpy as np

from onecanvas_ros.core.geometry import Pinhole

OPTICAL = "camera_color_optical_frame"
# 1.1 m up, with optical axes, looking ahead and 0.2 rad down.
_DOWN = (math.cos(0.1) + math.sin(0.1)) / 2, (math.cos(0.1) - math.sin(0.1)) / 2
BASE_FROM_CAMERA = (0.1, 0.0, 1.1, -_DOWN[0], _DOWN[0], -_DOWN[1], _DOWN[1])


def lens(width: int, height: int) -> Pinhole:
    return Pinhole.centred(0.8 * width, width, height)


def pixel_rays(camera: Pinhole, width: int, height: int) -> np.ndarray:
    """(H, W, 3) optical-frame rays, each with z = 1."""
    rows, columns = np.mgrid[:height, :width]
    return camera.lift(columns, rows, np.ones((height, width)))
