"""Predicts depth, intrinsics and poses from images alone."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.geometry import Pinhole, camera_heading, level_matrix
from onecanvas_ros.core.records import Frame, checked_rgb
from onecanvas_ros.depth.estimator import Estimator, MultiView, at_size
from onecanvas_ros.depth.loading import load_reconstructor
from onecanvas_ros.depth.multiview import metric_scale

_log = logging.getLogger(__name__)
# Focal lengths in units of the longer image side: 150° to 7° field of view, and a 64° default.
_FOCAL_RANGE, _DEFAULT_FOCAL = (0.13, 8.0), 0.8


class GeometryPredictor:
    """Loads the models once, for any number of scenes."""

    def __init__(self, config: Config, models: tuple[MultiView, Estimator] | None = None) -> None:
        self._network, self._metric = models or load_reconstructor(config)

    def __call__(
        self,
        images: Sequence[np.ndarray],
        lens: Pinhole | None = None,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> list[Frame]:
        """One frame for each upright RGB image of a scene, stamped a second apart.

        The world is level, with the first camera at its origin and facing +x. Images of another
        shape than most are cropped to that one. `lens` is theirs, if it is known.
        """
        if not 0 < len(images) <= limits.UNPOSED_IMAGES:
            raise SensorError(
                f"There are {len(images)} images to reconstruct.",
                f"Give 1 to {limits.UNPOSED_IMAGES}.",
            )
        images = _of_one_size([checked_rgb(np.asarray(each)) for each in images])
        scene = self._network.reconstruct(images)
        if not np.isfinite(scene.world_from_camera).all():
            raise SensorError(
                f"{self._network.label} finds no poses for these images.",
                "Give overlapping views of one place.",
            )
        lenses = [lens] * len(images) if lens else _plausible(scene.intrinsics, images[0].shape)
        frames, metric_m = [], []
        for index, (rgb, own) in enumerate(zip(images, lenses, strict=True)):
            frames.append(Frame(rgb, None, own, np.eye(4), (index + 1) * 10**9, estimated=True))
            metric_m.append(at_size(self._metric.estimate(frames[-1:]), scene.depth.shape[1:]))
            on_progress((index + 1) / len(images))

        scale = metric_scale(scene.depth, scene.confidence, np.stack(metric_m))
        depths_m = np.where(np.isnan(metric_m), np.nan, scene.depth * scale)
        poses = _levelled(scene.world_from_camera)
        poses[:, :3, 3] *= scale
        return [
            dataclasses.replace(
                each, depth_m=at_size(depth, each.rgb.shape), fixed_from_camera=pose
            )
            for each, depth, pose in zip(frames, depths_m, poses, strict=True)
        ]


def predict_frames(images: Sequence[np.ndarray], config: Config) -> list[Frame]:
    """For one scene. Keep a `GeometryPredictor` for several."""
    return GeometryPredictor(config)(images)


def _of_one_size(images: list[np.ndarray]) -> list[np.ndarray]:
    height, width = Counter(each.shape[:2] for each in images).most_common(1)[0][0]
    fitted, cropped = [], 0
    for rgb in images:
        zoom = min(rgb.shape[0] / height, rgb.shape[1] / width)
        top, left = (int(rgb.shape[0] - zoom * height) // 2, int(rgb.shape[1] - zoom * width) // 2)
        middle = rgb[top : rgb.shape[0] - top, left : rgb.shape[1] - left]
        cropped += middle.size < 0.98 * rgb.size
        fitted.append(cv2.resize(middle, (width, height), interpolation=cv2.INTER_AREA))
    if cropped:
        _log.warning(
            "%d images are cropped to the %dx%d shape of the rest.", cropped, width, height
        )
    return fitted


def _plausible(lenses: list[Pinhole], image_hw: tuple[int, ...]) -> list[Pinhole]:
    """The predicted intrinsics, with implausible ones replaced by a default."""
    (height, width), side = image_hw[:2], max(image_hw[:2])
    low, high = (each * side for each in _FOCAL_RANGE)
    default = Pinhole(_DEFAULT_FOCAL * side, _DEFAULT_FOCAL * side, width / 2, height / 2)
    kept = [each if low < each.fx < high and low < each.fy < high else default for each in lenses]
    if replaced := sum(each is default for each in kept):
        _log.warning(
            "The intrinsics predicted for %d images are implausible, so a default is used and "
            "lengths are unreliable. Set camera.intrinsics.",
            replaced,
        )
    return kept


def _levelled(world_from_cameras: np.ndarray) -> np.ndarray:
    """Level the poses. As in OneCanvas, gravity is the mean of the cameras' down axes."""
    down = world_from_cameras[:, :3, 1].mean(axis=0)
    if np.linalg.norm(down) < 0.2:
        raise SensorError("The images do not agree on which way is down.", "Turn them all upright.")
    # The SVD's first row is `down`, up to sign, and the other two are orthogonal to it.
    across = np.linalg.svd(down[None])[2][1]
    up = -down / np.linalg.norm(down)
    level_from_world = np.eye(4)
    level_from_world[:3, :3] = across, np.cross(up, across), up
    poses = level_from_world @ world_from_cameras
    poses[:, :3, 3] -= poses[0, :3, 3].copy()
    return level_matrix((0, 0, 0), -camera_heading(poses[0])) @ poses
