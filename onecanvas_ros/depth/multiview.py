"""Recovers the metric scale of a multi-view reconstruction."""

from collections.abc import Sequence

import numpy as np

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.estimator import Estimator, MultiView, Reconstruction, at_size

_MIN_PIXELS = 11
_MIN_SPREAD_M = 0.25


def metric_scale(depth: np.ndarray, confidence: np.ndarray, metric_m: np.ndarray) -> float:
    """Metres per unit of `depth`: least squares over the more confident half. Sky is NaN."""
    usable = np.isfinite(metric_m) & np.isfinite(depth)
    if usable.any():
        usable &= (confidence >= np.median(confidence[usable])) & (depth > 1e-3) & (metric_m > 0.01)
    if usable.sum() < _MIN_PIXELS:
        raise SensorError(
            "The depth models find nothing but sky.",
            "Point the camera at a lit scene with surfaces in it.",
            "no_scale",
        )
    own = depth[usable].astype(float)
    return float(metric_m[usable] @ own / (own @ own))


def _spread(poses: Sequence[np.ndarray] | np.ndarray) -> float:
    """The root mean square of the cameras' distances from their centre."""
    return float(np.sqrt(np.var([each[:3, 3] for each in poses], axis=0).sum()))


def _motion_scale(scene: Reconstruction, views: Sequence[Frame]) -> float:
    """The ratio of the trajectories' spreads. Unlike alignment, it works on a straight line."""
    spread_m = _spread([each.fixed_from_camera for each in views])
    if spread_m < _MIN_SPREAD_M or not _spread(scene.world_from_camera) > 0:
        raise SensorError(
            f"The last {len(views)} keyframes are spread over {spread_m:.2f} m, too little to give "
            "the depth a scale.",
            "Drive on, raise depth.views, or give a depth.metric_model.",
            "no_scale",
        )
    return spread_m / _spread(scene.world_from_camera)


class PoseConditioned:
    """Depth that agrees with the last few keyframes. The robot's poses and intrinsics are kept."""

    def __init__(self, network: MultiView, metric: Estimator | None, views: int) -> None:
        self.label = f"{network.label}, scaled by {metric.label if metric else 'odometry'}"
        self.views = views
        self._network = network
        self._metric = metric

    def estimate(self, views: Sequence[Frame]) -> np.ndarray:
        scene = self._network.reconstruct([each.rgb for each in views], views)
        image_hw = views[-1].rgb.shape
        depth = at_size(scene.depth[-1], image_hw)
        if not self._metric:
            return depth * np.float32(_motion_scale(scene, views))
        metric_m = self._metric.estimate(views)
        scale = metric_scale(depth, at_size(scene.confidence[-1], image_hw), metric_m)
        return np.where(np.isnan(metric_m), metric_m, depth * np.float32(scale))
