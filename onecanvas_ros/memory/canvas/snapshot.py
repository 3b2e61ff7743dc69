"""Two pictures of a robot's surroundings, for an agent or a person."""

from typing import NamedTuple

import cv2

from onecanvas_ros.core.records import Keyframe, Origin, Selection, TokenLayout
from onecanvas_ros.memory.canvas.placement import build_canvas
from onecanvas_ros.memory.canvas.render import draw
from onecanvas_ros.memory.keyframes import full_image, to_jpeg

_SIDE_PX = 1024


class Snapshot(NamedTuple):
    """`camera` and `surroundings` are JPEG files."""

    camera: bytes
    surroundings: bytes
    origin: Origin
    frames: int
    tokens: int
    seen_share: float


def snapshot(selection: Selection, newest: Keyframe, layout: TokenLayout) -> Snapshot:
    canvas, pictures = build_canvas(selection.keyframes, selection.origin, layout), []
    for rgb in (full_image(newest.photo), draw(canvas)):
        shrink = min(1.0, _SIDE_PX / max(rgb.shape))
        small = cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        pictures.append(to_jpeg(small, 80))
    counts = len(canvas.keyframes), len(canvas)
    return Snapshot(pictures[0], pictures[1], canvas.origin, *counts, canvas.seen_share)
