"""Gives depth to frames that have a pose and a lens."""

import dataclasses
from collections import defaultdict

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.geometry import FARTHEST_M, NEAREST_M, separation
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.estimator import Estimator
from onecanvas_ros.depth.loading import fetch_estimator, load_estimator, release_estimators
from onecanvas_ros.depth.scale import ScaleRefiner

_APART, _SAME_PLACE_M = 0.25, 8.0  # the first in metres or radians


class DepthFallback:
    """Loads the configured model when first needed, unless given one. Not thread-safe."""

    def __init__(self, config: Config, estimator: Estimator | None = None) -> None:
        self.config = config
        self.estimator = estimator
        self.factors: dict[str, float] = {}  # the newest correction of scale, by camera
        self._views: defaultdict[str, list[Frame]] = defaultdict(list)
        self._refiners: defaultdict[str, ScaleRefiner] = defaultdict(ScaleRefiner)

    def fetch(self) -> None:
        fetch_estimator(self.config)

    def unload(self) -> None:
        if self.estimator:
            self.estimator = None
            release_estimators()

    def load(self) -> Estimator:
        self.estimator = self.estimator or load_estimator(self.config)
        return self.estimator

    def forget(self) -> None:
        """Call when earlier poses no longer relate to those to come."""
        self._views.clear()
        self._refiners.clear()

    def complete(self, frame: Frame) -> Frame:
        """The frame with estimated depth. Without its `base`, only motion can refine its scale."""
        if not np.isfinite(frame.fixed_from_camera).all():  # it shows nothing, whatever its depth
            return dataclasses.replace(frame, estimated=True)
        estimator = self.load()
        views = self._with_earlier(frame, estimator.views)
        frame = dataclasses.replace(frame, depth_m=estimator.estimate(views), estimated=True)
        if self.config.depth.refine_scale:
            factor = self.factors[frame.camera] = self._refiners[frame.camera].factor(frame)
            frame = dataclasses.replace(frame, depth_m=frame.depth_m * np.float32(factor))
        if not ((frame.depth_m > NEAREST_M) & (frame.depth_m < FARTHEST_M)).any():
            raise SensorError(
                f"{estimator.label} finds no surface between {NEAREST_M} and {FARTHEST_M:g} m.",
                "Check that the camera's view is clear, and its focal length right.",
                "empty_estimate",
            )
        return frame

    def _with_earlier(self, frame: Frame, count: int) -> list[Frame]:
        """At most so many views, ending with this one, of the same place but from spots apart."""
        pose = frame.fixed_from_camera
        earlier = [
            each
            for each in self._views[frame.camera]
            if each.rgb.shape == frame.rgb.shape
            and separation(each.fixed_from_camera, pose)[0] < _SAME_PLACE_M
        ]
        views = [*earlier, frame][-count:]
        if not earlier or max(separation(earlier[-1].fixed_from_camera, pose)) > _APART:
            self._views[frame.camera] = views
        return views
