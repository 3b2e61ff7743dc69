"""The refusal of a fixed frame whose z axis is not up."""

import math

import numpy as np

from onecanvas_ros.core.errors import GeometryError
from onecanvas_ros.ingest.tf.buffer import TransformBuffer


def tilted_world(buffer: TransformBuffer, fixed: str, up: np.ndarray, by: str) -> GeometryError:
    """`up` is the true one in the fixed frame, and `by` says what shows it."""
    # The shortest turn from up to z, unless that is half a turn and so has no single axis.
    turn = np.array([up[1], -up[0], 0, 1 + up[2]] if up[2] > -0.999 else [1.0, 0, 0, 0])
    turn /= np.linalg.norm(turn)
    link = f"level {fixed}"
    if buffer.newest_link(fixed):  # a frame can have only one parent
        link, turn[:3] = f"{fixed} level", -turn[:3]
    numbers = " ".join(f"{each + 0.0:g}" for each in turn.round(4))
    return GeometryError(
        f"The z axis of {fixed!r} does not point up: it is tilted by "
        f"{math.degrees(math.acos(np.clip(up[2], -1, 1))):.0f}°, as {by}.",
        f"Name a level frame in frames.fixed (REP 103). To make one, set "
        f'frames.static=["{link} 0 0 0 {numbers}"] and frames.fixed=level.',
    )
