"""Host scenes, whose geometry guides box placement. Their own patches are never shown."""

import math
from dataclasses import dataclass

import numpy as np

from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL, camera_heading
from onecanvas_ros.core.records import Origin
from onecanvas_ros.memory.canvas.placement import offsets_from

_POINTS = 256  # host points used per sample


@dataclass(frozen=True, eq=False)
class Host:
    """N points seen in F frames, in any frame with z up.

    Attributes:
        frame_index: (N,) the frame that saw each point.
        cameras: (F, 4, 4) poses of the optical frames.
        half_view: (F, 2) tangents of half the horizontal and vertical fields of view.
    """

    points_m: np.ndarray
    frame_index: np.ndarray
    cameras: np.ndarray
    half_view: np.ndarray


def augmented_origin(cameras: np.ndarray, rng: np.random.Generator, turn: bool = True) -> Origin:
    """A random one of (F, 4, 4) cameras, with a random heading if `turn`, else the camera's."""
    posed = np.flatnonzero(np.isfinite(cameras[:, 0, 0]))
    pose = cameras[posed[rng.integers(len(posed))]]
    heading_rad = rng.uniform(-math.pi, math.pi) if turn else camera_heading(pose)
    return Origin.at(pose[:3, 3].tolist(), heading_rad)


class Setting:
    """Some of a host's points, in the axes of a canvas that is centred on one of its cameras."""

    def __init__(self, host: Host, rng: np.random.Generator, turn: bool) -> None:
        self.frame_count = len(host.cameras)
        self._host = host
        self._origin = augmented_origin(host.cameras, rng, turn)
        some = rng.integers(len(host.points_m), size=_POINTS)
        self.points_m = self._local(host.points_m[some])
        self.frame_index = host.frame_index[some]
        self.low_m, self.high_m = np.sort(self.points_m, axis=0)[[_POINTS // 4, _POINTS * 3 // 4]]

    def places(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, 3) uniform between the quartiles of the host's points."""
        return self.low_m + (self.high_m - self.low_m) * rng.random((count, 3))

    def in_view(self, points_m: np.ndarray) -> np.ndarray:
        """(F, N): whether each point lies in each camera's frustum."""
        cameras = self._host.cameras
        axes = self._local(cameras[:, :3, :3].transpose(0, 2, 1) + self._origin.position_m)
        seen = (points_m - self._local(cameras[:, None, :3, 3])) @ axes.transpose(0, 2, 1)
        inside = np.abs(seen[..., :2]) < seen[..., 2:] * self._host.half_view[:, None]
        return np.asarray(inside[..., 0] & inside[..., 1])

    def _local(self, points_m: np.ndarray) -> np.ndarray:
        return offsets_from(self._origin, points_m)[..., [0, 2, 1]] * (1, 1, -1)


def procedural_room(rng: np.random.Generator, frames: int = 32) -> Host:
    """An empty room, scanned by a handheld camera that wanders and turns."""
    size_m = np.array([*rng.uniform(3, 9, 2), rng.uniform(2.3, 3.2)])
    wander = 0.5 + 0.3 * np.sin(np.cumsum(rng.normal(0, 0.4, (frames, 2)), axis=0))
    places_m = np.column_stack([wander * size_m[:2], rng.uniform(1.1, 1.6, frames)])
    yaw = rng.uniform(0, math.tau) + np.cumsum(rng.normal(0.35, 0.3, frames))
    pitch = rng.uniform(0, 0.5, frames)
    forward = np.column_stack([np.cos(yaw), np.sin(yaw), -np.tan(pitch)]) * np.cos(pitch)[:, None]
    left = np.column_stack([-np.sin(yaw), np.cos(yaw), np.zeros(frames)])
    bodies = np.tile(np.eye(4), (frames, 1, 1))
    bodies[:, :3] = np.stack([forward, left, np.cross(forward, left), places_m], axis=2)
    cameras = bodies @ BODY_FROM_OPTICAL

    half_view = np.tile([0.55, 0.42], (frames, 1))
    frame_index = np.repeat(np.arange(frames), 40)
    slopes = rng.uniform(-1, 1, (len(frame_index), 2)) * half_view[frame_index]
    rays = np.column_stack([slopes, np.ones(len(slopes))])
    rays = np.einsum("nij,nj->ni", cameras[frame_index, :3, :3], rays)
    starts_m = places_m[frame_index]
    reach = (((rays > 0) * size_m - starts_m) / rays).min(axis=1, keepdims=True)
    return Host(starts_m + reach * rays, frame_index, cameras, half_view)
