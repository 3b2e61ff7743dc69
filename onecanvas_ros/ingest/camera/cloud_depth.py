"""Gives a colour image its depth from point clouds, which may come from elsewhere on the robot."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from onecanvas_ros.core.errors import SensorError, TransformError
from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL, invert
from onecanvas_ros.ingest.camera.calibration import Lens
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.camera.point_cloud import decode_cloud
from onecanvas_ros.ingest.camera.sparse_depth import depth_from_points
from onecanvas_ros.ingest.camera.sync import StampedPacket
from onecanvas_ros.ingest.camera_plan import CameraPlan
from onecanvas_ros.ingest.messages import frame_name
from onecanvas_ros.ingest.tf.poses import Poses

_LEAST_COVER = 0.2  # of the view, below which estimated depth serves better


class CloudDepth:
    """Where the clouds will not do, it gives no depth if that may be estimated, and else raises."""

    def __init__(
        self, plan: CameraPlan, poses: Poses, notice: Callable[[str], None], may_estimate: bool
    ) -> None:
        self.failure: SensorError | None = None  # the newest
        self._plan = plan
        self._poses = poses
        self._notice = notice
        self._may_estimate = may_estimate
        self._turn = Correction.of(plan.config).turn

    def poses(
        self,
        frame: str,
        colour: StampedPacket,
        clouds: list[StampedPacket],
        has_body_axes: bool,
        patient: bool,
    ) -> list[np.ndarray]:
        """`colour_from_cloud` of each, across the time between them; NaN where TF has none."""
        camera_from_fixed, poses = invert(self._poses.at(frame, colour.stamp_ns)), []
        for cloud in clouds:
            # A camera that is turned from its mounting takes its own cloud along, but no lidar.
            is_own = self._plan.is_on_camera(cloud.packet.topic)
            turn = (BODY_FROM_OPTICAL if has_body_axes else np.eye(4)) if is_own else self._turn
            try:
                fixed_from_cloud = self._poses.at(self._frame(cloud), cloud.stamp_ns)
            except TransformError as error:
                if patient:
                    raise
                cause = f"The clouds on {cloud.packet.topic} cannot be placed. {error.cause}"
                self._fail(TransformError(cause, error.remedy))
                fixed_from_cloud = np.full((4, 4), np.nan)
            poses.append(invert(turn) @ camera_from_fixed @ fixed_from_cloud)
        return poses

    def depth_m(
        self,
        clouds: list[StampedPacket],
        colour_from_clouds: list[np.ndarray],
        lens: Lens,
        up: np.ndarray,
        scale: float,
    ) -> np.ndarray | None:
        points_m = [
            self._points_m(cloud, pose, scale)
            for cloud, pose in zip(clouds, colour_from_clouds, strict=True)
        ]
        depth_m = depth_from_points(np.concatenate(points_m), lens, up)
        depth_m[depth_m >= self._plan.config.max_depth_m] = np.nan
        if np.isfinite(depth_m).mean() >= _LEAST_COVER:
            return depth_m
        if all(np.isfinite(each).all() for each in colour_from_clouds):
            self._fail(
                SensorError(
                    f"{' with '.join(self._plan.clouds)} covers under {_LEAST_COVER:.0%} of a view "
                    f"of {self._plan.rgb}.",
                    "Check its axes and both mountings in TF, and set camera.depth_scale if it is "
                    "not in metres. Or set camera.depth to another cloud, or to none.",
                    "empty_depth",
                )
            )
        return None

    def _fail(self, error: SensorError) -> None:
        if not self._may_estimate:
            raise error
        if not self.failure:
            self._notice(f"{error} Meanwhile, depth is estimated where it is missing.")
        self.failure = error

    def _frame(self, cloud: StampedPacket) -> str:
        return frame_name(self._plan.config.depth_frame) or cloud.frame

    def _points_m(self, cloud: StampedPacket, pose: np.ndarray, scale: float) -> np.ndarray:
        """In the colour's optical frame, each from where the sensor was when it returned."""
        points_m, times_s = decode_cloud(cloud.packet)
        points_m *= np.float32(scale)

        def seen_from(sensor: np.ndarray) -> np.ndarray:
            rows = sensor[:3].astype(np.float32)
            return np.asarray(points_m @ rows[:, :3].T + rows[:, 3])

        if times_s is not None:
            with suppress(TransformError):
                ends_s = 0.0, times_s.min(), times_s.max()
                stamped, first, last = (
                    self._poses.recent(self._frame(cloud), cloud.stamp_ns + round(each * 1e9))
                    for each in ends_s
                )
                early_m, late_m = (
                    seen_from(pose @ invert(stamped) @ each) for each in (first, last)
                )
                share = ((times_s - ends_s[1]) / (ends_s[2] - ends_s[1])).astype(np.float32)
                return np.asarray(early_m + (late_m - early_m) * share[:, None])
        return seen_from(pose)
