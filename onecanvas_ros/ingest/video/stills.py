"""The images that are taken from footage."""

from dataclasses import dataclass

import cv2
import numpy as np

SIDE_PX = 1280  # more than either the depth models or the vision tower use


@dataclass(frozen=True)
class Still:
    """An upright RGB image, with the (height, width) that it had before it was shrunk."""

    rgb: np.ndarray
    full_hw: tuple[int, int]
    at_s: float


def shrunk(rgb: np.ndarray) -> np.ndarray:
    factor = min(1.0, SIDE_PX / max(rgb.shape[:2]))
    size = [max(round(side * factor), 1) for side in rgb.shape[1::-1]]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)


def evenly(total: int, count: int) -> list[int]:
    """At most `count` indices, from the first to the last."""
    return sorted(np.linspace(total - 1, 0, min(count, total)).round().astype(int).tolist())
