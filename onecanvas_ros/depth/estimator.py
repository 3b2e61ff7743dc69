"""The interfaces of the depth models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from onecanvas_ros.core.geometry import Pinhole
from onecanvas_ros.core.records import Frame


class Estimator(Protocol):
    label: str
    views: int  # the most views that `estimate` uses

    def estimate(self, views: Sequence[Frame]) -> np.ndarray:
        """Depth of the last of one camera's views: float32 metres at its size, NaN for sky."""


@dataclass(frozen=True)
class Reconstruction:
    """N views at one scale and in one world frame, both arbitrary.

    Attributes:
        depth, confidence: (N, H, W) at the network's own size.
        world_from_camera: (N, 4, 4).
        intrinsics: for the images as they were given.
    """

    depth: np.ndarray
    confidence: np.ndarray
    world_from_camera: np.ndarray
    intrinsics: list[Pinhole]


class MultiView(Protocol):
    label: str

    def reconstruct(
        self, images: Sequence[np.ndarray], posed: Sequence[Frame] = ()
    ) -> Reconstruction:
        """From RGB images of one size and, if known, the frames that hold their cameras."""


def at_size(depth_m: np.ndarray, image_hw: tuple[int, ...]) -> np.ndarray:
    """Nearest-neighbour resize, to avoid flying pixels at edges. Invalid depth becomes NaN."""
    usable_m = np.where(np.isfinite(depth_m) & (depth_m > 0), depth_m, np.nan).astype(np.float32)
    return cv2.resize(usable_m, image_hw[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
