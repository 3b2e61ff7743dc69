"""What is changed in a camera's frames: by its settings, and by the geometry check."""

import dataclasses
import math

import cv2
import numpy as np

from onecanvas_ros.core.config import CameraConfig
from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL, Pinhole, invert, separation
from onecanvas_ros.core.records import Frame


@dataclasses.dataclass(frozen=True, eq=False)
class Correction:
    """Attributes:
    ranges: 1 turns ranges along rays into depths, and -1 undoes that.
    turn: the pose of the true optical frame in the one that TF gives.
    """

    depth_scale: float = 1.0
    focal_scale: float = 1.0
    time_offset_s: float = 0.0
    ranges: int = 0
    turn: np.ndarray = dataclasses.field(default_factory=lambda: np.eye(4))

    @classmethod
    def of(cls, config: CameraConfig) -> "Correction":
        roll, pitch, yaw = config.rotation or (0, 0, 0)
        in_body = rotation((0, 0, yaw)) @ rotation((0, pitch, 0)) @ rotation((roll, 0, 0))
        turn = _axes(config) @ invert(BODY_FROM_OPTICAL) @ in_body @ BODY_FROM_OPTICAL
        return cls(
            config.depth_scale,
            config.focal_scale,
            config.time_offset_s,
            int(config.depth_is_range),
            turn,
        )

    @property
    def has_body_axes(self) -> bool:
        return separation(self.turn, BODY_FROM_OPTICAL)[1] < math.pi / 4

    def then(self, other: "Correction") -> "Correction":
        return Correction(
            self.depth_scale * other.depth_scale,
            self.focal_scale * other.focal_scale,
            round(self.time_offset_s + other.time_offset_s, 6),
            self.ranges + other.ranges,
            self.turn @ other.turn,
        )

    def inverse(self) -> "Correction":
        scales = 1 / self.depth_scale, 1 / self.focal_scale
        return Correction(*scales, -self.time_offset_s, -self.ranges, invert(self.turn))

    def rounded(self) -> "Correction":
        """Without the parts that are too small to have been measured."""
        axes = BODY_FROM_OPTICAL if self.has_body_axes else np.eye(4)
        return Correction(
            1.0 if abs(self.depth_scale - 1) < 0.025 else self.depth_scale,
            1.0 if abs(self.focal_scale - 1) < 0.025 else self.focal_scale,
            0.0 if abs(self.time_offset_s) < 0.035 else self.time_offset_s,
            self.ranges,
            axes if separation(self.turn, axes)[1] < 0.035 else self.turn,
        )

    def with_lens(self, frame: Frame) -> Frame:
        """The frame with its focal length corrected, and ranges made depths."""
        if self.focal_scale == 1 and not self.ranges:
            return frame
        lens, depth_m = frame.intrinsics, frame.depth_m
        lens = Pinhole(lens.fx * self.focal_scale, lens.fy * self.focal_scale, lens.cx, lens.cy)
        if self.ranges:
            v, u = (
                (np.arange(cells, dtype=np.float32) + 0.5) * pixels / cells - 0.5
                for pixels, cells in zip(frame.rgb.shape, depth_m.shape, strict=False)
            )
            x, y = (u - lens.cx) / lens.fx, (v[:, None] - lens.cy) / lens.fy
            depth_m = depth_m / np.sqrt(1 + x**2 + y**2) ** self.ranges
        return dataclasses.replace(frame, depth_m=depth_m, intrinsics=lens)

    def as_settings(self, config: CameraConfig) -> str:
        """What to change in `config` to get this correction."""
        given = Correction.of(config)
        changes = [
            f"camera.{name}={getattr(self, name):.4g}"
            for name in ("depth_scale", "focal_scale", "time_offset_s")
            if not math.isclose(getattr(self, name), getattr(given, name), rel_tol=1e-4)
        ]
        if self.ranges != given.ranges:
            changes.append(f"camera.depth_is_range={'true' if self.ranges else 'false'}")
        axes = BODY_FROM_OPTICAL if self.has_body_axes else np.eye(4)
        if not np.array_equal(axes, _axes(config)):
            changes.append(f"camera.axes={'body' if self.has_body_axes else 'optical'}")
        turn = BODY_FROM_OPTICAL @ invert(axes) @ self.turn @ invert(BODY_FROM_OPTICAL)
        roll, yaw = math.atan2(turn[2, 1], turn[2, 2]), math.atan2(turn[1, 0], turn[0, 0])
        angles = np.round([roll, -math.asin(np.clip(turn[2, 0], -1, 1)), yaw], 3) + 0.0
        if abs(turn[2, 0]) > 0.99999:  # pitched by a quarter turn, where roll and yaw are one
            angles[::2] = 0, round(math.atan2(-turn[0, 1], turn[1, 1]), 3)
        if not np.allclose(angles, config.rotation or 0, atol=2e-3):
            changes.append(f"camera.rotation=[{','.join(f'{each:g}' for each in angles)}]")
        return " and ".join(changes)


def rotation(vector: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """The 4x4 turn about a vector, by its length in radians."""
    pose = np.eye(4)
    pose[:3, :3] = cv2.Rodrigues(np.array(vector, float))[0]
    return pose


def _axes(config: CameraConfig) -> np.ndarray:
    return BODY_FROM_OPTICAL if config.axes == "body" else np.eye(4)
