"""The values that pass between modules."""

from onecanvas_ros.core.records.frames import (
    BaseHeight,
    Change,
    Frame,
    Keyframe,
    KeyframeImages,
    TokenLayout,
    check_image_size,
    checked_pose,
    checked_rgb,
    depth_source,
)
from onecanvas_ros.core.records.objects import ChangedPlace, LocatedObject
from onecanvas_ros.core.records.origin import Origin
from onecanvas_ros.core.records.queries import (
    MARK,
    NOT_SEEN,
    Answer,
    Method,
    PixelMark,
    Query,
    Selection,
    Timings,
    checked_origin,
    numbered,
)

__all__ = [
    "MARK",
    "NOT_SEEN",
    "Answer",
    "BaseHeight",
    "Change",
    "ChangedPlace",
    "Frame",
    "Keyframe",
    "KeyframeImages",
    "LocatedObject",
    "Method",
    "Origin",
    "PixelMark",
    "Query",
    "Selection",
    "Timings",
    "TokenLayout",
    "check_image_size",
    "checked_origin",
    "checked_pose",
    "checked_rgb",
    "depth_source",
    "numbered",
]
