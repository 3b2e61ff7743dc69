"""Draws a top view of the remembered room with its objects, and their crops."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from onecanvas_ros.core.geometry import lift_cells, transform
from onecanvas_ros.core.records import ChangedPlace, Keyframe, LocatedObject, Origin
from onecanvas_ros.memory.canvas.placement import offsets_from
from onecanvas_ros.memory.keyframes import depth_m
from onecanvas_ros.objects.formatting import describe_change

_BACKGROUND, _TEXT, _ROBOT, _OBJECT = (24, 24, 28), (245, 245, 245), (255, 150, 30), (60, 230, 255)
_POINTS_A_PIXEL = 2
_OVERHEAD_M = 0.3  # above the origin; what is higher would hide the rest
_LEAST_SPAN_M = 4.0


def top_view(
    keyframes: Sequence[Keyframe], origin: Origin, objects: Sequence[LocatedObject], side_px: int
) -> np.ndarray:
    """A square that holds the objects and the origin, which faces up the page."""
    offsets_m, colours = _cloud(keyframes, origin, _POINTS_A_PIXEL * side_px**2)
    outlines_m = [
        offsets_from(origin, np.pad(each.outline_m, ((0, 0), (0, 1)))) for each in objects
    ]
    shown_m = np.concatenate([np.zeros((1, 3)), *outlines_m])[:, ::2]
    if not objects and len(offsets_m):
        shown_m = np.percentile(offsets_m[:, ::2], (2, 98), axis=0)
    centre_m = (shown_m.min(axis=0) + shown_m.max(axis=0)) / 2
    px_per_m = side_px / max(1.15 * np.ptp(shown_m, axis=0).max() + 1, _LEAST_SPAN_M)

    def pixels(places_m: np.ndarray) -> np.ndarray:
        exact = side_px / 2 + (places_m[:, ::2] - centre_m) * (1, -1) * px_per_m
        return np.asarray(exact.clip(-1e4, 1e4).astype(np.int32))

    image = np.full((side_px + 1, side_px + 1, 3), _BACKGROUND, np.uint8)
    at = pixels(offsets_m)
    inside = ((at >= 0) & (at < side_px)).all(axis=1) & (offsets_m[:, 1] > -_OVERHEAD_M)
    order = inside.nonzero()[0][np.argsort(-offsets_m[inside, 1])]  # from the floor upwards
    dots = at[order, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    image[dots[..., 1], dots[..., 0]] = colours[order, None]
    image = image[:-1, :-1].copy()
    for outline_m in outlines_m:
        cv2.polylines(image, [pixels(outline_m)], True, _OBJECT, 2, cv2.LINE_AA)
    for found, outline_m in zip(objects, outlines_m, strict=True):
        x, y = pixels(outline_m).mean(axis=0).astype(int).tolist()
        _write(image, found.label, max(x - 4 * len(found.label), 2), y + 4)
    x, y = pixels(np.zeros((1, 3)))[0].tolist()
    cv2.arrowedLine(image, (x, y), (x, y - 30), _ROBOT, 3, cv2.LINE_AA, 0, 0.4)
    cv2.line(image, (10, side_px - 10), (10 + round(px_per_m), side_px - 10), _TEXT, 2)
    _write(image, "1 m", 10, side_px - 18)
    return image


def with_crops(
    view: np.ndarray, rows: Sequence[tuple[Sequence[str], Sequence[LocatedObject]]]
) -> np.ndarray:
    """A top view and, to its right, a row for each answer: its lines of text and its crops."""
    panel = _panel([(lines, [each.crop for each in objects]) for lines, objects in rows], len(view))
    below = np.full((len(panel) - len(view), *view.shape[1:]), _BACKGROUND, np.uint8)
    return np.hstack([np.vstack([view, below]), panel])


def changes_png(places: Sequence[ChangedPlace]) -> bytes:
    """A row for each, with its crops from before and after."""
    rows = [
        (describe_change(each).split(": "), [each.crop_before, each.crop_after]) for each in places
    ]
    return bytes(
        cv2.imencode(".png", _panel(rows or [(["No change was seen."], [])], 0)[..., ::-1])[1]
    )


def _panel(rows: Sequence[tuple[Sequence[str], Sequence[bytes]]], least_px: int) -> np.ndarray:
    row_px, crop_px, width_px = 104, 96, 760
    panel = np.full((max(least_px, row_px * len(rows)), width_px, 3), _BACKGROUND, np.uint8)
    for row, (lines, crops) in enumerate(rows):
        top = row * row_px + 4
        for number, line in enumerate(lines):
            _write(panel, line[:58], 14, top + 26 + 24 * number)
        for number, crop in enumerate(crops[:2]):
            rgb = crop_image(crop)
            rgb = cv2.resize(rgb, None, fx=(by := crop_px / max(rgb.shape[:2])), fy=by)
            left = width_px - (crop_px + 6) * (2 - number)
            panel[top : top + rgb.shape[0], left : left + rgb.shape[1]] = rgb
    return panel


def crop_image(jpeg: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1])


def _cloud(
    keyframes: Sequence[Keyframe], origin: Origin, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` remembered points, as offsets from the origin, and their colours."""
    rows = max(round(math.sqrt(0.75 * count / len(keyframes))), 6)
    grid_hw = min(rows, 240), min(rows * 4 // 3, 320)
    points_m, colours = [], []
    for each in keyframes:
        local_m = lift_cells(depth_m(each, grid_hw), each.photo.intrinsics, each.photo.source_hw)
        fixed_m = transform(each.fixed_from_camera, local_m)
        known = np.isfinite(fixed_m[..., 0])
        points_m.append(fixed_m[known])
        colours.append(cv2.resize(each.photo.image, grid_hw[::-1])[known])
    return offsets_from(origin, np.concatenate(points_m)), np.concatenate(colours)


def _write(image: np.ndarray, text: str, x: int, y: int) -> None:
    text = text.encode("ascii", "replace").decode()
    for dx, dy, colour in ((1, 1, (0, 0, 0)), (-1, -1, (0, 0, 0)), (0, 0, _TEXT)):
        cv2.putText(
            image, text, (x + dx, y + dy), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA
        )
