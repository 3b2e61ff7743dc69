"""What a camera's poses alone say about its axes and about which way is up."""

import math
from collections import deque

import cv2
import numpy as np

_TILTED_RAD = math.radians(15)


class AxesCheck:
    """Attributes:
    points_up: TF has the camera facing the ceiling, and has never had it upright.
    world_up: in the fixed frame, if the camera's turns show that to be tilted.
    """

    def __init__(self, is_settled: bool) -> None:
        self.points_up = False
        self.world_up: np.ndarray | None = None
        self._is_settled = is_settled
        self._rotations: deque[np.ndarray] = deque(maxlen=32)

    def settle(self) -> None:
        self._is_settled, self.points_up = True, False

    def add(self, fixed_from_camera: np.ndarray, has_base: bool) -> None:
        _, y_up, z_up = fixed_from_camera[2, :3]
        if abs(y_up) > 0.7:
            self.settle()  # so a head may look up from now on
        self.points_up |= not self._is_settled and z_up > 0.5 and abs(y_up) < 0.35
        if not has_base:  # which would tell sooner
            self._rotations.append(fixed_from_camera[:3, :3])
            self._check_turns()

    def _check_turns(self) -> None:
        """Whatever carries a camera pans it far more than it tilts or rolls it."""
        rotations = np.array(self._rotations)
        steps = rotations[1:] @ rotations[:-1].swapaxes(1, 2)
        turns = np.reshape([cv2.Rodrigues(each)[0] for each in steps], (-1, 3))
        spreads, axes = np.linalg.eigh(turns.T @ turns)
        image_up = -rotations[:, :, 1] @ axes[:, 2]
        if np.ptp(np.cumsum([0, *turns @ axes[:, 2]])) < 0.8 or spreads[2] < 0.9 * spreads.sum():
            return
        if abs(axes[2, 2]) > math.cos(_TILTED_RAD):
            self.world_up = None
        elif np.abs(image_up).min() > 0.7:
            self.world_up = axes[:, 2] * np.sign(image_up[0])
