"""Builds a frame from a colour image, its depth, their calibration and TF."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from onecanvas_ros.core.errors import SensorError, TransformError
from onecanvas_ros.core.geometry import (
    BODY_FROM_OPTICAL,
    FARTHEST_M,
    NEAREST_M,
    Pinhole,
    invert,
    separation,
)
from onecanvas_ros.core.records import Frame
from onecanvas_ros.ingest.camera import rectify, sparse_depth
from onecanvas_ros.ingest.camera.calibration import Lens, read_lens
from onecanvas_ros.ingest.camera.cloud_depth import CloudDepth
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.camera.decode import decode_colour, decode_depth
from onecanvas_ros.ingest.camera.sync import StampedPacket
from onecanvas_ros.ingest.camera_plan import CameraPlan
from onecanvas_ros.ingest.messages import Packet, frame_name
from onecanvas_ros.ingest.tf.poses import Poses

_ALIGN = (
    "Enable alignment in the driver (RealSense align_depth.enable, Orbbec depth_registration), "
    "or publish the depth camera's CameraInfo and its transform."
)


class FrameBuilder:
    """One camera's calibration and mounting. Only `build` decodes images."""

    def __init__(
        self, plan: CameraPlan, poses: Poses, notice: Callable[[str], None], may_estimate: bool
    ) -> None:
        self.infos: dict[str, Packet] = {}  # the newest on each topic, whatever its stamp
        self.correction = Correction.of(plan.config)
        self._plan = plan
        self._poses = poses
        self._notice = notice
        self.clouds = CloudDepth(plan, poses, notice, may_estimate)
        self._turns = 0

    def check_calibrated(self, patient: bool) -> None:
        """Raise while calibration is missing; that of the depth camera only if `patient`."""
        plan = self._plan
        if not plan.config.intrinsics and plan.camera_info not in self.infos:
            raise SensorError(
                f"No calibration has arrived on {plan.camera_info}."
                if plan.camera_info
                else f"There is no CameraInfo topic beside {plan.rgb}.",
                "Publish or record it, name its topic in camera.camera_info, or set "
                "camera.intrinsics to [fx, fy, cx, cy].",
                "no_calibration",
            )
        if patient and plan.depth_info and plan.depth_info not in self.infos:
            raise SensorError(f"Nothing has arrived on {plan.depth_info}.", _ALIGN)

    def named_frame(self, colour: StampedPacket) -> str:
        """The image's frame, else its calibration's; empty if neither names one."""
        info = self.infos.get(self._plan.camera_info)
        with suppress(SensorError):
            return colour.frame or (info.header().frame if info else "")
        return ""

    def frame_of(self, colour: StampedPacket) -> str:
        frame = self.named_frame(colour)
        if not frame:
            raise TransformError(
                f"Images on {self._plan.rgb} have an empty frame_id.",
                "Set the camera's optical frame in its driver.",
            )
        return frame

    def camera_pose(self, frame: str, stamp_ns: int) -> np.ndarray:
        """`fixed_from_camera` in optical axes, when an image with this stamp was taken."""
        # The configured part of the offset is in the stamp already.
        offset_s = self.correction.time_offset_s - self._plan.config.time_offset_s
        pose = self._poses.at(frame, stamp_ns + round(offset_s * 1e9))
        return np.asarray(pose @ self.correction.turn)

    def colour_from_depths(
        self, colour: StampedPacket, depths: list[StampedPacket], patient: bool
    ) -> list[np.ndarray]:
        frame = self.frame_of(colour)
        if self._plan.clouds:
            return self.clouds.poses(frame, colour, depths, self.correction.has_body_axes, patient)
        return [self._colour_from_image(frame, colour, each) for each in depths]

    def _colour_from_image(
        self, frame: str, colour: StampedPacket, depth: StampedPacket
    ) -> np.ndarray:
        depth_frame = frame_name(self._plan.config.depth_frame) or depth.frame
        if depth_frame in ("", frame):
            return np.eye(4)
        try:
            pose = self._poses.buffer.lookup(frame, depth_frame, colour.stamp_ns)
        except TransformError as error:
            raise SensorError(
                f"Depth on {self._plan.depth} is not aligned with the colour image. {error.cause}",
                _ALIGN,
                "unaligned_depth",
            ) from error
        if self.correction.has_body_axes:
            pose = invert(BODY_FROM_OPTICAL) @ pose @ BODY_FROM_OPTICAL
        if pose[2, 2] < 0.5:
            raise SensorError(
                f"In TF, the depth frame {depth_frame!r} and the colour frame {frame!r} face "
                "different ways, as when only one of them has optical axes.",
                "Name the depth's optical frame in camera.depth_frame; if aligned, the colour's.",
                "unaligned_depth",
            )
        return pose

    def build(
        self,
        colour: StampedPacket,
        depths: list[StampedPacket],
        fixed_from_camera: np.ndarray,
        colour_from_depths: list[np.ndarray],
    ) -> Frame:
        picture = colour.picture
        rgb = picture.to_ndarray(format="rgb24") if picture else decode_colour(colour.packet)
        depth_m = self._metres(depths[0]) if depths and not self._plan.clouds else None
        lens, up = self._colour_lens(rgb), fixed_from_camera[2, :3]
        if depth_m is not None:
            is_sparse = sparse_depth.is_sparse(depth_m)
            depth_m = self._aligned(depth_m, lens, colour_from_depths[0])
            if is_sparse:
                points_m = sparse_depth.points_of(depth_m, lens)
                depth_m = sparse_depth.depth_from_points(points_m, lens, up)
        elif depths:
            scale = self.correction.depth_scale
            depth_m = self.clouds.depth_m(depths, colour_from_depths, lens, up, scale)
        frame = Frame(
            rectify.undistort_colour(rgb, lens),
            depth_m,
            lens.pinhole,
            fixed_from_camera,
            colour.stamp_ns,
            self._plan.name,
        )
        return self.correction.with_lens(frame)

    def upright(self, frame: Frame) -> Frame:
        self._turns = rectify.upright_turns(frame.fixed_from_camera, self._turns)
        return rectify.turned(frame, self._turns)

    def _metres(self, depth: StampedPacket) -> np.ndarray:
        depth_m = decode_depth(depth.packet)
        depth_m *= self.correction.depth_scale
        self._check_range(depth_m)
        depth_m[depth_m >= self._limit_m(depth_m)] = np.nan
        return depth_m

    def _check_range(self, depth_m: np.ndarray) -> None:
        known_m = _known(depth_m)
        if not len(known_m):
            raise SensorError(
                f"Under 1% of the depth on {self._plan.depth} is valid.",
                "Check that the camera is uncovered and that the scene is within its range.",
                "empty_depth",
            )
        # Not the median, which a distant backdrop or a simulator's far plane may own.
        near_m, far_m = np.percentile(known_m, [10, 90])
        if near_m >= FARTHEST_M or far_m <= NEAREST_M:
            # Millimetres, centimetres, tenths of a millimetre, or metres taken for millimetres.
            scales = np.array([1, 0.001, 0.01, 0.0001, 1000])
            middles_m = np.median(known_m) / self.correction.depth_scale * scales
            usable = scales[(middles_m > 0.5) & (middles_m < 10)]
            example = f": {usable[0]:g} brings it into range" if len(usable) else ""
            raise SensorError(
                f"Depth on {self._plan.depth} reads {near_m:.3g} to {far_m:.3g} m, outside the "
                f"usable {NEAREST_M} to {FARTHEST_M:g} m.",
                f"If its unit is wrong, set camera.depth_scale{example}.",
                "depth_range",
            )

    def _limit_m(self, depth_m: np.ndarray) -> float:
        """Some drivers write their range limit, not zero, where nothing returned."""
        farthest_m, limit_m = float(_known(depth_m).max()), self._plan.config.max_depth_m
        saturated = farthest_m >= 8 and (depth_m[::4, ::4] == farthest_m).mean() > 0.01
        return min(farthest_m, limit_m) if saturated else limit_m

    def _lens(self, info_topic: str, image_topic: str, image: np.ndarray) -> Lens:
        setting = self._plan.config.lens
        named = bool(re.search(r"[/_]rect(ified)?([/_]|$)", image_topic))
        rectified = named if setting == "auto" else setting == "rectified"
        height, width = image.shape[:2]
        return read_lens(self.infos[info_topic], width, height, rectified, self._notice)

    def _colour_lens(self, rgb: np.ndarray) -> Lens:
        if self._plan.config.intrinsics:
            return Lens(Pinhole(*self._plan.config.intrinsics), rgb.shape[1], rgb.shape[0])
        return self._lens(self._plan.camera_info, self._plan.rgb, rgb)

    def _aligned(
        self, depth_m: np.ndarray, colour: Lens, colour_from_depth: np.ndarray
    ) -> np.ndarray:
        plan = self._plan
        height, width = depth_m.shape
        same_place = max(separation(colour_from_depth, np.eye(4))) < 1e-3
        # Intrinsics are overridden when a driver's are wrong, for its aligned depth as well.
        if plan.depth_info in self.infos and not (same_place and plan.config.intrinsics):
            lens = self._lens(plan.depth_info, plan.depth, depth_m)
        elif same_place and colour.has_aspect(width, height):
            lens = colour.resized(width, height)
            if width != colour.width:
                self._notice(
                    f"Depth on {plan.depth} has another size than colour and no calibration of its "
                    "own. It is taken as aligned, since it is in the colour image's frame."
                )
        else:
            raise SensorError(
                f"The {width}x{height} depth on {plan.depth} is not aligned with the "
                f"{colour.width}x{colour.height} colour image, and has no calibration of its own.",
                _ALIGN,
                "unaligned_depth",
            )
        depth_m = rectify.undistort_depth(depth_m, lens)
        if same_place and lens.sees_like(colour):
            return depth_m
        return rectify.register(depth_m, lens.pinhole, colour_from_depth, colour)


def _known(depth_m: np.ndarray) -> np.ndarray:
    """A sample of the valid depths; none if there are hardly any, unless they are a lidar's."""
    sample_m = depth_m[::4, ::4]
    if np.isfinite(sample_m).mean() >= 0.01:
        return sample_m[np.isfinite(sample_m)]
    known_m = depth_m[np.isfinite(depth_m)]
    return known_m if len(known_m) > 300 and sparse_depth.is_sparse(depth_m) else known_m[:0]
