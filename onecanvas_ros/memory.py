"""Keeps keyframes, and chooses the ones that a query is shown. It knows nothing of features."""

import math

import numpy as np
from PIL import Image

from onecanvas_ros.config import Config
from onecanvas_ros.errors import InvalidQueryError, NoFramesError, StaleFramesError
from onecanvas_ros.geometry import camera_heading, lift_cells, sample_cells
from onecanvas_ros.records import Frame, Keyframe, Layout, Origin, Query, Selection


def make_keyframe(frame: Frame, grid_hw: tuple[int, int], cell_px: int) -> Keyframe:
    source_hw = frame.rgb.shape[0], frame.rgb.shape[1]
    # Pillow's antialiased bicubic matches the resize used in training; OpenCV's does not.
    size = grid_hw[1] * cell_px, grid_hw[0] * cell_px
    image = Image.fromarray(frame.rgb).resize(size, Image.Resampling.BICUBIC)
    cells_m = sample_cells(frame.depth_m, grid_hw)
    return Keyframe(
        image=np.array(image),
        points_camera_m=lift_cells(cells_m, frame.intrinsics, source_hw),
        intrinsics=frame.intrinsics,
        source_hw=source_hw,
        fixed_from_camera=frame.fixed_from_camera,
        stamp_ns=frame.stamp_ns,
        camera=frame.camera,
    )


def resolve_origin(origin: Origin, keyframes: tuple[Keyframe, ...]) -> Origin:
    """Turn a camera or centroid origin into a pose."""
    if origin.mode == "pose":
        return origin
    posed = [each for each in keyframes if np.isfinite(each.fixed_from_camera).all()]
    if not posed:
        raise NoFramesError("No remembered frame has a finite pose.", "Check the pose source.")
    if origin.mode == "centroid":
        centre_m = np.mean([each.fixed_from_camera[:3, 3] for each in posed], axis=0)
        return Origin.at(centre_m.tolist(), math.pi / 2)
    own = [each for each in posed if origin.camera_name in ("", each.camera)]
    if not own:
        raise InvalidQueryError(
            f"No remembered frame is from the camera {origin.camera_name!r}.",
            f"Name one of: {', '.join(sorted({each.camera for each in posed}))}.",
        )
    pose = own[-1].fixed_from_camera
    return Origin.at(pose[:3, 3].tolist(), camera_heading(pose))


class Memory:
    """A rolling buffer of the newest keyframes.

    `keyframes` is replaced, never changed in place, so another thread may read it.
    """

    def __init__(self, config: Config, layout: Layout) -> None:
        self.layout = layout
        self.keyframes: tuple[Keyframe, ...] = ()
        self.config = config
        self._confirmed_ns = 0

    def observe(self, frame: Frame, replace: bool = False) -> None:
        """Remember a frame; with `replace`, in place of its camera's newest keyframe."""
        height, width = frame.rgb.shape[:2]
        grid_hw = self.layout.grid_hw(height, width, self.config.model.pixel_budget)
        keyframe = make_keyframe(frame, grid_hw, self.layout.cell_px)
        own = [each for each in self.keyframes if each.camera == frame.camera]
        outdated = own[-1] if replace and own else None
        kept = [each for each in self.keyframes if each is not outdated]
        self.keyframes = (*kept, keyframe)[-self.config.memory.max_frames :]

    def confirm(self, stamp_ns: int) -> None:
        """Record that a camera looked again and saw what is already remembered."""
        self._confirmed_ns = max(self._confirmed_ns, stamp_ns)

    def clear(self) -> None:
        self.keyframes = ()
        self._confirmed_ns = 0

    def select(self, query: Query) -> Selection:
        keyframes = tuple(sorted(self.keyframes, key=lambda each: each.stamp_ns))
        if not keyframes:
            raise NoFramesError("No frame is remembered.", "Observe at least one before asking.")
        seen_ns = max(keyframes[-1].stamp_ns, self._confirmed_ns)
        now_ns = max(seen_ns, query.stamp_ns or 0)
        age_s = (now_ns - seen_ns) / 1e9
        allowed_s = query.max_frame_age_s or self.config.query.max_frame_age_s
        if age_s > allowed_s:
            raise StaleFramesError(
                f"The newest usable frame is {age_s:.2f} s old, over the {allowed_s:g} s allowed.",
                "Check the camera, or raise the query's max_frame_age or query.max_frame_age_s.",
            )
        origin = resolve_origin(query.origin, keyframes)
        return Selection(keyframes, origin, age_s, (now_ns - keyframes[0].stamp_ns) / 1e9)
