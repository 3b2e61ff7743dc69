"""The values that pass between modules."""

from onecanvas_ros.core.records.frames import (
    BaseHeight,
    Frame,
    Keyframe,
    KeyframeImages,
    TokenLayout,
    check_image_size,
    checked_pose,
    checked_rgb,
    depth_source,
)
from onecanvas_ros.core.records.queries import (
    MARK,
    Answer,
    Method,
    Origin,
    PixelMark,
    Query,
    Request,
    Selection,
    TakeCompatible,
    Timings,
    numbered,
)

__all__ = [
    "MARK",
    "Answer",
    "BaseHeight",
    "Frame",
    "Keyframe",
    "KeyframeImages",
    "Method",
    "Origin",
    "PixelMark",
    "Query",
    "Request",
    "Selection",
    "TakeCompatible",
    "Timings",
    "TokenLayout",
    "check_image_size",
    "checked_pose",
    "checked_rgb",
    "depth_source",
    "numbered",
]
