"""What a camera gives, and what is remembered of it."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.geometry import Pinhole, transform


def check_image_size(width: int, height: int) -> None:
    if not (width > 0 and height > 0 and width * height <= limits.IMAGE_PIXELS):
        raise SensorError(
            f"An image is {width}x{height}; it must have 1 to {limits.IMAGE_PIXELS:,} pixels.",
            "Change the camera's resolution.",
            "image_size",
        )


class BaseHeight(NamedTuple):
    """How far the robot's base frame lies below a camera, and whether that is on the floor."""

    below_camera_m: float
    on_floor: bool = True


@dataclass(frozen=True, eq=False, init=False)
class Frame:
    """One upright, undistorted view.

    Attributes:
        rgb: (H, W, 3) uint8.
        depth_m: (Hd, Wd) float depth along the optical axis, covering the field of view of `rgb`
            at any resolution. Zero, NaN and infinity mean unknown. Give None for a camera without
            depth; that is kept as one unknown pixel.
        intrinsics: for `rgb`. Give a `Pinhole`, a 3x3 matrix or (fx, fy, cx, cy).
        fixed_from_camera: 4x4 pose of the optical frame, in a frame with z up. A pose that is not
            finite stands for lost tracking: the frame is counted but shows nothing.
        estimated: the depth is a model's, not a sensor's.
        base: tells the floor from a table, and gives scale to estimated depth.
    """

    rgb: np.ndarray
    depth_m: np.ndarray
    intrinsics: Pinhole
    fixed_from_camera: np.ndarray
    stamp_ns: int
    camera: str
    estimated: bool
    base: BaseHeight | None

    def __init__(
        self,
        rgb: np.ndarray,
        depth_m: np.ndarray | None,
        intrinsics: Pinhole | np.ndarray | Sequence[float],
        fixed_from_camera: np.ndarray,
        stamp_ns: int,
        camera: str = "camera",
        estimated: bool = False,
        base: BaseHeight | None = None,
    ) -> None:
        vars(self).update(
            rgb=checked_rgb(np.asarray(rgb)),
            depth_m=_checked_depth(np.asarray([[np.nan]] if depth_m is None else depth_m)),
            intrinsics=_checked_intrinsics(intrinsics),
            fixed_from_camera=checked_pose(np.array(fixed_from_camera, dtype=float)),
            stamp_ns=int(stamp_ns),
            camera=camera,
            estimated=bool(estimated),
            base=_checked_base(base),
        )

    @property
    def has_depth(self) -> bool:
        return self.depth_m.size > 1 or not math.isnan(self.depth_m[0, 0])


def checked_rgb(rgb: np.ndarray) -> np.ndarray:
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise SensorError(f"rgb is {rgb.dtype} {rgb.shape}.", "Give uint8 (height, width, 3).")
    check_image_size(rgb.shape[1], rgb.shape[0])
    return rgb


def _checked_depth(depth_m: np.ndarray) -> np.ndarray:
    if depth_m.dtype.kind != "f" or depth_m.ndim != 2:
        raise SensorError(
            f"depth_m is {depth_m.dtype} {depth_m.shape}.",
            "Give float metres (height, width); divide millimetres by 1000.",
        )
    check_image_size(depth_m.shape[1], depth_m.shape[0])
    return depth_m


def _checked_base(base: BaseHeight | None) -> BaseHeight | None:
    if base is None:
        return None
    if not (isinstance(base, BaseHeight) and abs(base.below_camera_m) < limits.POSITION_M):
        raise SensorError(f"base is {base!r}.", "Give BaseHeight(metres below the camera).")
    # A base at the lens is that of a camera which is carried by hand.
    return BaseHeight(
        float(base.below_camera_m), bool(base.on_floor and base.below_camera_m > 0.05)
    )


def _checked_intrinsics(given: Pinhole | np.ndarray | Sequence[float]) -> Pinhole:
    values = given.matrix if isinstance(given, Pinhole) else np.asarray(given, dtype=float)
    if values.shape == (4,):
        values = Pinhole(*values).matrix
    if values.shape != (3, 3) or not Pinhole.from_matrix(values).is_usable:
        raise SensorError(
            f"The intrinsics {values.tolist()} are unusable.",
            "Give (fx, fy, cx, cy) or a 3x3 matrix, with positive focal lengths.",
        )
    return Pinhole.from_matrix(values)


def checked_pose(pose: np.ndarray, name: str = "fixed_from_camera") -> np.ndarray:
    if pose.shape == (4, 4):
        if not np.isfinite(pose).all():
            return np.full((4, 4), np.nan)
        rotation = pose[:3, :3]
        orthonormal = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)
        if orthonormal and np.linalg.det(rotation) > 0 and np.allclose(pose[3], (0, 0, 0, 1)):
            return pose
    raise SensorError(
        f"{name} is not a rigid 4x4 transform: {pose.round(3).tolist()}.",
        "Give a rotation with the position in the last column, and (0, 0, 0, 1) as the last row.",
    )


@dataclass(frozen=True, eq=False)
class KeyframeImages:
    """A keyframe's pixels, which stay the same when it is moved or loses tokens.

    Attributes:
        image: uint8 RGB at the size that the vision tower takes.
        jpeg: the frame's own image, of size `source_hw`, which `intrinsics` and marks refer to.
        depth_mm: uint16 over the same view, at a reduced size; 0 where unknown.
    """

    image: np.ndarray
    jpeg: bytes
    depth_mm: np.ndarray
    intrinsics: Pinhole
    source_hw: tuple[int, int]

    @property
    def depth_intrinsics(self) -> Pinhole:
        down, across = np.divide(self.depth_mm.shape, self.source_hw)
        return self.intrinsics.scaled(across, down)


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A remembered frame, cut into one cell for each vision token.

    Attributes:
        points_camera_m: (gh, gw, 3) cell centres in the optical frame; NaN for a cell that has no
            token, because it had no depth or what it showed has gone.
        restored: it comes from a saved memory, so its stamp may be of another clock.
        in_map: its place was given by the map, and follows the map rather than odometry.
        estimated: its depth is a model's, not a sensor's.
        changes: some of the memory's, in this keyframe's optical frame.
    """

    photo: KeyframeImages
    points_camera_m: np.ndarray
    fixed_from_camera: np.ndarray
    stamp_ns: int
    camera: str
    restored: bool = False
    in_map: bool = False
    estimated: bool = False
    base: BaseHeight | None = None
    changes: tuple["Change", ...] = ()

    @cached_property
    def points_m(self) -> np.ndarray:
        """(gh * gw, 3) in the fixed frame."""
        return transform(self.fixed_from_camera, self.points_camera_m.reshape(-1, 3))


@dataclass(frozen=True, eq=False)
class Change:
    """A surface that has appeared or gone.

    Attributes:
        points_m: (N, 3) on it, in the same frame as the poses of its two views.
        before, after: the pair of views that shows it best, which has `area_m2` of it.
        before_ns, noticed_ns: it happened between these two stamps.
        held_s: the longest time between two views that have the surface in this place.
    """

    appeared: bool
    points_m: np.ndarray
    before: Keyframe
    after: Keyframe
    before_ns: int
    noticed_ns: int
    area_m2: float
    held_s: float

    @property
    def is_confirmed(self) -> bool:
        """Unlike a flaw in the depth. What came or went before the camera may be a passer-by."""
        is_witnessed = 0 <= self.noticed_ns - self.before_ns < 2.5e9
        return self.held_s > (1.9 if is_witnessed else 0)

    @property
    def shown_in(self) -> Keyframe:
        return self.after if self.appeared else self.before

    @cached_property
    def bounds_m(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points_m.min(axis=0), self.points_m.max(axis=0)

    def replace(self, **fields: Any) -> "Change":
        return dataclasses.replace(self, **fields)

    def moved(self, new_from_old: np.ndarray) -> "Change":
        before, after = (
            dataclasses.replace(each, fixed_from_camera=new_from_old @ each.fixed_from_camera)
            for each in (self.before, self.after)
        )
        points_m = transform(new_from_old, self.points_m)
        return self.replace(points_m=points_m, before=before, after=after)


def depth_source(keyframes: Iterable[Keyframe]) -> str:
    """Where the tokens of these keyframes have their depth from: sensor, estimated or mixed."""
    kinds = {each.estimated for each in keyframes if np.isfinite(each.points_m).any()}
    return "mixed" if len(kinds) > 1 else "estimated" if True in kinds else "sensor"


@dataclass(frozen=True)
class TokenLayout:
    """How a checkpoint cuts images into tokens and numbers them. Defaults: the released model."""

    cell_px: int = 32
    min_pixels: int = 65_536
    max_pixels: int = 16_777_216
    angle_span: float = 100.0
    time_span: float | None = 100.0  # None: the frame's index itself
    feature_bytes: int = 4 * 4096 * 2  # of one token

    def grid_hw(self, height: int, width: int, budget_pixels: float) -> tuple[int, int]:
        """Token rows and columns for an image, which first shrinks to the pixel budget."""
        shrink = min(1.0, math.sqrt(budget_pixels / (height * width)))
        sides = np.array([height, width]) * shrink / self.cell_px
        cells = np.maximum(np.round(sides), 1)
        for bound, passed, to_whole in (
            (self.max_pixels, np.greater, np.floor),
            (self.min_pixels, np.less, np.ceil),
        ):
            if passed(cells.prod() * self.cell_px**2, bound):
                cells = to_whole(sides * math.sqrt(bound / (sides.prod() * self.cell_px**2)))
                break
        return max(int(cells[0]), 1), max(int(cells[1]), 1)
