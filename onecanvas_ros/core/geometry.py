"""Poses, intrinsics and lifting.

A pose `a_from_b` is a 4x4 matrix that maps points in frame b to frame a. Cameras use optical axes
(x right, y down, z forward), and the fixed frame has z up. Quaternions are (x, y, z, w).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The released model was trained on tokens strictly between these depths.
NEAREST_M, FARTHEST_M = 0.1, 50.0

BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
# Maps the optical frame of an image rotated 90° clockwise to that of the original.
QUARTER_TURN = np.array([[0.0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


@dataclass(frozen=True)
class Pinhole:
    """Focal lengths and principal point, in pixels of one particular image size."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "Pinhole":
        return cls(*(float(matrix[index]) for index in ((0, 0), (1, 1), (0, 2), (1, 2))))

    @classmethod
    def centred(cls, focal_px: float, width: int, height: int) -> "Pinhole":
        return cls(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    @property
    def is_usable(self) -> bool:
        return bool(np.isfinite(self.matrix).all()) and self.fx > 0 and self.fy > 0

    def scaled(self, x: float, y: float) -> "Pinhole":
        return Pinhole(self.fx * x, self.fy * y, self.cx * x, self.cy * y)

    def lift(self, u: np.ndarray, v: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
        """Points (..., 3) in the optical frame; the three arguments broadcast together."""
        x, y = (u - self.cx) / self.fx, (v - self.cy) / self.fy
        return np.stack([x * depth_m, y * depth_m, depth_m], axis=-1)

    def project(self, points_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows of (..., 3) optical-frame points; NaN for those behind the camera."""
        depth_m = np.where(points_m[..., 2] > 0, points_m[..., 2], np.nan)
        return (
            points_m[..., 0] / depth_m * self.fx + self.cx,
            points_m[..., 1] / depth_m * self.fy + self.cy,
        )

    def in_view(
        self, points_m: np.ndarray, image_hw: tuple[int, ...]
    ) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The indices of the (N, 3) points that fall in an image, and their rows and columns."""
        u, v = self.project(points_m)
        inside = np.flatnonzero((u >= 0) & (u < image_hw[1]) & (v >= 0) & (v < image_hw[0]))
        return inside, (v[inside].astype(int), u[inside].astype(int))


def sample_cells(depth_m: np.ndarray, grid_hw: tuple[int, ...]) -> np.ndarray:
    """The one depth pixel at the centre of each grid cell, NaN where it is out of range."""
    # Dividing first, in float32, picks the same pixel that the released model's code picks:
    # exact arithmetic differs at some sizes, such as 424 pixels over 13 cells.
    rows, columns = (
        ((np.arange(cells, dtype=np.float32) + 0.5) * np.float32(pixels / cells)).astype(int)
        for pixels, cells in zip(depth_m.shape, grid_hw, strict=True)
    )
    cells_m = depth_m.take(rows, axis=0).take(columns, axis=1).astype(np.float32)
    in_range = (cells_m > np.float32(NEAREST_M)) & (cells_m < FARTHEST_M)
    return np.where(in_range, cells_m, np.float32(np.nan))


def lift_cells(cells_m: np.ndarray, camera: Pinhole, image_hw: tuple[int, ...]) -> np.ndarray:
    """Place (gh, gw) cell depths in the optical frame, as (gh, gw, 3)."""
    v, u = (
        (np.arange(cells) + 0.5) * pixels / cells
        for pixels, cells in zip(image_hw, cells_m.shape, strict=True)
    )
    return camera.lift(u[None, :], v[:, None], cells_m)


def cell_normals(points_m: np.ndarray) -> np.ndarray:
    """Unit normals of a (gh, gw, 3) grid of points, for all but its two outer rings of cells."""
    normals = np.cross(
        points_m[4:, 2:-2] - points_m[:-4, 2:-2], points_m[2:-2, 4:] - points_m[2:-2, :-4]
    )
    with np.errstate(invalid="ignore"):
        return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


def transform(a_from_b: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    return points_b @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def invert(a_from_b: np.ndarray) -> np.ndarray:
    b_from_a = np.eye(4)
    b_from_a[:3, :3] = a_from_b[:3, :3].T
    b_from_a[:3, 3] = -b_from_a[:3, :3] @ a_from_b[:3, 3]
    return b_from_a


def separation(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The distance in metres and the angle in radians between two poses."""
    cosine = (float((first[:3, :3] * second[:3, :3]).sum()) - 1) / 2
    return math.dist(first[:3, 3], second[:3, 3]), math.acos(min(1.0, max(-1.0, cosine)))


def camera_heading(fixed_from_camera: np.ndarray) -> float:
    """The heading of the optical axis or, if that is vertical, of the top of the image."""
    forward = fixed_from_camera[:3, 2]
    if math.hypot(forward[0], forward[1]) < 0.05:
        forward = fixed_from_camera[:3, 1] * np.sign(forward[2])
    return math.atan2(forward[1], forward[0])


def body_heading(fixed_from_body: np.ndarray) -> float:
    """The heading of a frame's x axis, counter-clockwise from the fixed frame's x axis."""
    return math.atan2(fixed_from_body[1, 0], fixed_from_body[0, 0])


def level_pose(position_m: Sequence[float], yaw_rad: float) -> tuple[float, ...]:
    """(x, y, z, qx, qy, qz, qw) of a frame with z up."""
    return *position_m, 0.0, 0.0, math.sin(yaw_rad / 2), math.cos(yaw_rad / 2)


def is_valid_pose(xyz_xyzw: Sequence[float]) -> bool:
    """Whether seven numbers are a finite position and a roughly unit quaternion."""
    return math.isfinite(sum(xyz_xyzw)) and abs(math.hypot(*xyz_xyzw[3:]) - 1) < 0.05


# This and `interpolate` run for each TF link of each image. Together they take 4.5 us, against
# 150 us with SciPy 1.17's Rotation and Slerp, whose import would also add 0.35 s to `doctor`.
def pose_matrix(xyz_xyzw: Sequence[float]) -> np.ndarray:
    tx, ty, tz, x, y, z, w = xyz_xyzw
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), tx],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), ty],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), tz],
            [0, 0, 0, 1],
        ]
    )


def pose_numbers(pose: np.ndarray) -> tuple[float, ...]:
    """(x, y, z, qx, qy, qz, qw) of a 4x4 pose."""
    from scipy.spatial.transform import Rotation  # slow to import, and seldom needed

    return *pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def level_matrix(position_m: Sequence[float], yaw_rad: float) -> np.ndarray:
    """The 4x4 pose of a frame with z up."""
    return pose_matrix(level_pose(position_m, yaw_rad))


def looking_at(position_m: np.ndarray, target_m: np.ndarray) -> np.ndarray:
    """The pose of an upright optical frame whose axis passes through the target."""
    x, y, z = (target_m - position_m) / math.dist(target_m, position_m)
    level = math.hypot(x, y)
    pose = np.eye(4)
    pose[:3] = np.transpose(
        [(y / level, -x / level, 0), (x * z / level, y * z / level, -level), (x, y, z), position_m]
    )
    return pose


def orbit(target: np.ndarray, distance: float, azimuth_deg: float, down_deg: float) -> np.ndarray:
    """The pose of a camera that stands at this azimuth from its target."""
    azimuth, down = math.radians(azimuth_deg), math.radians(down_deg)
    away = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(down)]) * math.cos(down)
    return looking_at(target + distance * away, target)


def interpolate(start: Sequence[float], end: Sequence[float], share: float) -> list[float]:
    """Lerp and slerp between two seven-number poses, as tf2 does."""
    start_norm, end_norm = math.hypot(*start[3:]), math.hypot(*end[3:])
    cosine = sum(a * b for a, b in zip(start[3:], end[3:], strict=True)) / (start_norm * end_norm)
    angle = max(math.acos(min(1.0, abs(cosine))), 1e-9)
    of_start = math.sin((1 - share) * angle) / math.sin(angle) / start_norm
    of_end = math.copysign(math.sin(share * angle) / math.sin(angle), cosine) / end_norm
    position = [a + share * (b - a) for a, b in zip(start[:3], end[:3], strict=True)]
    return position + [of_start * a + of_end * b for a, b in zip(start[3:], end[3:], strict=True)]
