"""Reads CameraInfo as the lens of the pixels that were actually delivered."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.geometry import Pinhole
from onecanvas_ros.ingest.messages import Packet

_FISHEYE = ("equidistant", "fisheye", "kannala_brandt")
_POLYNOMIAL = ("plumb_bob", "rational_polynomial", "radtan", "brown_conrady")
_OVERRIDE = "Calibrate the camera, or set camera.intrinsics to [fx, fy, cx, cy]."

# How far the principal point lies from the image's centre, as a share of the image's side.
# A simulator's 320x240 default on a 640x480 image gives 0.25.
_ODD_CENTRE, _WRONG_CENTRE = 0.1, 0.2


@dataclasses.dataclass(frozen=True)
class Lens:
    pinhole: Pinhole
    width: int
    height: int
    distortion: tuple[float, ...] = ()  # empty if there is none
    fisheye: bool = False

    def has_aspect(self, width: int, height: int) -> bool:
        return abs(width * self.height / (height * self.width) - 1) < 0.02

    def resized(self, width: int, height: int) -> "Lens":
        pinhole = self.pinhole.scaled(width / self.width, height / self.height)
        return dataclasses.replace(self, pinhole=pinhole, width=width, height=height)

    def sees_like(self, other: "Lens") -> bool:
        """Whether both show the same rays at the same places, whatever their resolutions."""
        mine = self.resized(other.width, other.height)
        return (
            np.allclose(mine.pinhole.matrix, other.pinhole.matrix, rtol=0, atol=other.width / 400)
            and (self.fisheye, len(self.distortion)) == (other.fisheye, len(other.distortion))
            and np.allclose(self.distortion, other.distortion)
        )


def read_lens(
    packet: Packet, width: int, height: int, rectified: bool, notice: Callable[[str], None]
) -> Lens:
    """The lens of a `width` x `height` image that this CameraInfo accompanies."""
    info, topic = packet.decode(), packet.topic
    k, p, d = (getattr(info, name.upper() if packet.ros1 else name) for name in "kpd")
    raw, corrected = Pinhole.from_matrix(k.reshape(3, 3)), Pinhole.from_matrix(p.reshape(3, 4))
    if not (raw.is_usable or corrected.is_usable):
        raise SensorError(f"{topic} has no usable intrinsics in K or P.", _OVERRIDE, "calibration")
    if not raw.is_usable:
        notice(f"K on {topic} is unusable, so P is used and the images are taken as undistorted.")
        rectified = True
    pinhole = corrected if rectified and corrected.is_usable else raw
    lens = Lens(pinhole, info.width or width, info.height or height)
    _check_centre(lens, topic, notice)
    if not rectified:
        lens = _with_distortion(lens, info.distortion_model, d, topic)

    lens = _delivered(lens, info)
    if (lens.width, lens.height) == (width, height):
        return lens
    mismatch = f"{topic} describes {lens.width}x{lens.height} images, but they are {width}x{height}"
    if not lens.has_aspect(width, height):
        raise SensorError(f"{mismatch}.", _OVERRIDE, "calibration")
    notice(f"{mismatch}, so its intrinsics are scaled to match.")
    return lens.resized(width, height)


def _check_centre(lens: Lens, topic: str, notice: Callable[[str], None]) -> None:
    cx, cy = lens.pinhole.cx, lens.pinhole.cy
    off_centre = max(abs(cx / lens.width - 0.5), abs(cy / lens.height - 0.5))
    cause = (
        f"{topic} puts the principal point at ({cx:g}, {cy:g}), far from the centre of a "
        f"{lens.width}x{lens.height} image, with focal length {lens.pinhole.fx:g}."
    )
    if off_centre > _WRONG_CENTRE:
        raise SensorError(f"{cause} A simulator's defaults look so.", _OVERRIDE, "calibration")
    if off_centre > _ODD_CENTRE:
        notice(f"{cause} If that is wrong: {_OVERRIDE}")


def _with_distortion(lens: Lens, model: str, values: np.ndarray, topic: str) -> Lens:
    fisheye = model.lower() in _FISHEYE  # bends rays even when every coefficient is zero
    if not fisheye and not values.any():
        return lens
    length = 4 if fisheye else 14  # OpenCV's longest polynomial model
    known = fisheye or model.lower() in _POLYNOMIAL
    if not known or values[length:].any() or not np.isfinite(values).all():
        raise SensorError(
            f"{topic} has the unusable distortion model {model!r} with D = {values[:14].tolist()}.",
            "Calibrate with plumb_bob, rational_polynomial or equidistant, or use rectified images "
            "with camera.lens=rectified.",
            "calibration",
        )
    padded = (*values.tolist(), *[0.0] * length)[:length]
    return dataclasses.replace(lens, distortion=padded, fisheye=fisheye)


def _delivered(lens: Lens, info: Any) -> Lens:
    """Apply the region of interest, which is in unbinned pixels, and then the binning."""
    roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    cropped = dataclasses.replace(
        lens.pinhole, cx=lens.pinhole.cx - roi.x_offset, cy=lens.pinhole.cy - roi.y_offset
    )
    return dataclasses.replace(
        lens,
        pinhole=cropped.scaled(1 / across, 1 / down),
        width=max((roi.width or lens.width) // across, 1),
        height=max((roi.height or lens.height) // down, 1),
    )
