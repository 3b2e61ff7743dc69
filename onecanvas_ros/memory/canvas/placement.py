"""Places keyframe cells on the level panorama around an origin, as the released model expects.

Its conventions differ from ROS and from the paper: canvas axes are (right, down, forward), so
latitude is positive downward, and longitude wraps directly behind the origin.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import InvalidQueryError, NoFramesError, OutOfMemoryError
from onecanvas_ros.core.geometry import FARTHEST_M, NEAREST_M
from onecanvas_ros.core.records import Keyframe, Origin, PixelMark, TokenLayout
from onecanvas_ros.memory.canvas.token_budget import thinned
from onecanvas_ros.memory.seen import seen_by_bearing


@dataclass(frozen=True, eq=False)
class Placement:
    """Where N tokens lie on the canvas. Training and inference both get it from `place`.

    Attributes:
        frame_index: (N,) each token's frame.
        points_m: (N, 3) in the fixed frame.
        offsets_m: (N, 3) right, down and forward of the origin.
        longitude_rad, latitude_rad: (N,) to the right of straight ahead, and below the horizon.
        position_ids: (3, N) float32 time, latitude and longitude; never rounded.
    """

    origin: Origin
    frame_index: np.ndarray
    points_m: np.ndarray
    offsets_m: np.ndarray
    longitude_rad: np.ndarray
    latitude_rad: np.ndarray
    position_ids: np.ndarray

    def __len__(self) -> int:
        return len(self.frame_index)


@dataclass(frozen=True, eq=False)
class Canvas(Placement):
    """Keyframes' cells, in order of frame, row and column. `cell_index` is (N,), row-major."""

    keyframes: tuple[Keyframe, ...]
    cell_index: np.ndarray
    thinned_from: "Canvas | None" = None

    @property
    def whole(self) -> "Canvas":
        """With the tokens that a budget left out, which can still be marked."""
        return self.thinned_from or self

    @cached_property
    def seen_share(self) -> float:
        return float(seen_by_bearing(self.keyframes, self.origin).mean())


def offsets_from(origin: Origin, points_m: np.ndarray) -> np.ndarray:
    """(N, 3) fixed-frame points as right, down and forward of an origin."""
    sin, cos = math.sin(origin.yaw_rad), math.cos(origin.yaw_rad)
    canvas_from_fixed = np.array([[sin, -cos, 0], [0, 0, -1], [cos, sin, 0]])
    return (points_m - origin.position_m) @ canvas_from_fixed.T


def build_canvas(
    keyframes: tuple[Keyframe, ...], origin: Origin, layout: TokenLayout, max_tokens: int = 0
) -> Canvas:
    placement, cells = place_cells([each.points_m for each in keyframes], origin, layout)
    whole = Canvas(**vars(placement), keyframes=keyframes, cell_index=np.concatenate(cells))
    if not 0 < max_tokens < len(whole):
        return whole
    # A sensor's sighting goes before an estimate, and then the newer one.
    precedence = np.arange(len(keyframes)) - [len(keyframes) * each.estimated for each in keyframes]
    kept = thinned(whole.points_m, precedence[whole.frame_index], max_tokens)
    placement = place(whole.points_m[kept], whole.frame_index[kept], len(keyframes), origin, layout)
    return replace(whole, **vars(placement), cell_index=whole.cell_index[kept], thinned_from=whole)


def place_cells(
    frames_m: Sequence[np.ndarray], origin: Origin, layout: TokenLayout
) -> tuple[Placement, list[np.ndarray]]:
    """Place each frame's (cells, 3) points, and say which of its cells became tokens.

    Every cell with depth does; nothing is merged or tested for occlusion.
    """
    cells = [np.flatnonzero(np.isfinite(each).all(axis=1)) for each in frames_m]
    frame_index = np.repeat(np.arange(len(frames_m)), [len(each) for each in cells])
    if not len(frame_index):
        raise NoFramesError(
            f"No remembered frame has a pose and depth between {NEAREST_M} and {FARTHEST_M:g} m.",
            "Check that depth is in metres and that the camera's view is clear.",
        )
    if len(frame_index) > limits.CANVAS_TOKENS:
        raise OutOfMemoryError(
            f"The canvas has {len(frame_index):,} tokens, over {limits.CANVAS_TOKENS:,}.",
            "Lower model.image_size or memory.max_frames.",
        )
    points_m = np.concatenate([each[kept] for each, kept in zip(frames_m, cells, strict=True)])
    return place(points_m, frame_index, len(frames_m), origin, layout), cells


def place(
    points_m: np.ndarray,
    frame_index: np.ndarray,
    frame_count: int,
    origin: Origin,
    layout: TokenLayout,
) -> Placement:
    offsets_m = offsets_from(origin, points_m)
    right, down, forward = offsets_m.T
    longitude = np.arctan2(right, forward)
    latitude = np.arctan2(down, np.maximum(np.hypot(right, forward), 1e-8))
    time_step = 1 if layout.time_span is None else layout.time_span / max(frame_count - 1, 1)
    position_ids = np.stack(
        [
            time_step * frame_index,
            layout.angle_span * (latitude / math.pi + 0.5),
            layout.angle_span * (longitude / math.tau + 0.5),
        ]
    )
    return Placement(
        origin, frame_index, points_m, offsets_m, longitude, latitude, position_ids.astype("f4")
    )


def marked_token(canvas: Canvas, mark: PixelMark | Sequence[float], radius_m: float) -> int:
    """The token that stands for a marked pixel or fixed-frame point."""
    if isinstance(mark, PixelMark):
        return _token_at_pixel(canvas, mark)
    distances_m = np.linalg.norm(canvas.points_m - np.asarray(mark), axis=1)
    if distances_m.min() > radius_m:
        raise InvalidQueryError(
            f"The mark at {np.round(mark, 2).tolist()} is {distances_m.min():.2f} m from anything "
            f"remembered, over the {radius_m:g} m allowed.",
            "Mark a surface that the robot has seen, or raise query.mark_radius_m.",
        )
    return int(distances_m.argmin())


def _token_at_pixel(canvas: Canvas, mark: PixelMark) -> int:
    tokens = np.flatnonzero(canvas.frame_index == mark.frame)
    if not len(tokens) or not math.isfinite(mark.column + mark.row):
        raise InvalidQueryError(
            f"{mark} is on no frame with depth.",
            f"Mark a pixel of a frame with depth, from 0 to {len(canvas.keyframes) - 1}.",
        )
    keyframe = canvas.keyframes[mark.frame]
    grid_hw = np.array(keyframe.points_camera_m.shape[:2])
    cell = np.floor(np.array([mark.row, mark.column]) * grid_hw / keyframe.photo.source_hw)
    cells = np.column_stack(np.divmod(canvas.cell_index[tokens], grid_hw[1]))
    steps = np.abs(cells - cell.clip(0, grid_hw - 1)).max(axis=1)
    return int(tokens[steps.argmin()])
