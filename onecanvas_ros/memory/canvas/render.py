"""Draws a canvas for people: its panorama above a view from the top."""

import math

import cv2
import numpy as np

from onecanvas_ros.memory.canvas.placement import Canvas, offsets_from

_WIDTH, _TOP_HEIGHT = 1440, 720
_OVERHEAD_M = 1.0  # above the origin
_BACKGROUND, _GRID, _TEXT, _ACCENT = (24, 24, 28), (70, 70, 78), (235, 235, 235), (255, 150, 30)


def token_patches(canvas: Canvas) -> list[np.ndarray]:
    """Each token's square of pixels."""
    patches = []
    for frame, cell in zip(canvas.frame_index, canvas.cell_index, strict=True):
        keyframe = canvas.keyframes[frame]
        columns = keyframe.points_camera_m.shape[1]
        side = keyframe.photo.image.shape[1] // columns
        top, left = (side * each for each in divmod(int(cell), columns))
        patches.append(keyframe.photo.image[top : top + side, left : left + side])
    return patches


def token_colours(canvas: Canvas) -> np.ndarray:
    """(N, 3) uint8."""
    colours = np.empty((len(canvas), 3), np.uint8)
    for frame, keyframe in enumerate(canvas.keyframes):
        grid_wh, own = keyframe.points_camera_m.shape[1::-1], canvas.frame_index == frame
        cells = cv2.resize(keyframe.photo.image, grid_wh, interpolation=cv2.INTER_AREA)
        colours[own] = cells.reshape(-1, 3)[canvas.cell_index[own]]
    return colours


def draw(canvas: Canvas) -> np.ndarray:
    return np.vstack([panorama(canvas), top_view(canvas)])


def panorama(canvas: Canvas) -> np.ndarray:
    """Each patch at its longitude and latitude, as large as it looks from the origin."""
    height, px_per_rad = _WIDTH // 2, _WIDTH / math.tau
    image = np.full((height, _WIDTH, 3), _BACKGROUND, np.uint8)
    cv2.line(image, (0, height // 2), (_WIDTH, height // 2), _GRID)
    names = "behind", "left", "ahead", "right", "behind"
    columns = np.linspace(0, _WIDTH - 1, len(names)).astype(int).tolist()
    for x in columns:
        cv2.line(image, (x, 0), (x, height), _GRID)

    patches, ranges_m = token_patches(canvas), np.linalg.norm(canvas.offsets_m, axis=1)
    for token in np.argsort(-ranges_m):
        keyframe = canvas.keyframes[canvas.frame_index[token]]
        depth_m = keyframe.points_camera_m[..., 2]
        cell_rad = keyframe.photo.source_hw[1] / depth_m.shape[1] / keyframe.photo.intrinsics.fx
        side_m = cell_rad * depth_m.flat[canvas.cell_index[token]]
        side = int(np.clip(side_m / max(ranges_m[token], 0.01) * px_per_rad, 3, 64))
        left = int(_WIDTH / 2 + canvas.longitude_rad[token] * px_per_rad - side / 2)
        top = int(height / 2 + canvas.latitude_rad[token] * px_per_rad - side / 2)
        rows, across = np.arange(top, top + side), np.arange(left, left + side)
        patch = cv2.resize(patches[token], (side, side), interpolation=cv2.INTER_AREA)
        image[np.ix_(rows.clip(0, height - 1), across % _WIDTH)] = patch
    for name, x in zip(names, columns, strict=True):
        _label(image, name, min(x + 6, _WIDTH - 70), 22)
    return image


def top_view(canvas: Canvas, width: int = _WIDTH, height: int = _TOP_HEIGHT) -> np.ndarray:
    """Tokens and camera positions from above, with the origin facing up the page."""
    image = np.full((height, width, 3), _BACKGROUND, np.uint8)
    half = np.array([width, height]) / 2
    reach_m = np.maximum(np.percentile(np.abs(canvas.offsets_m[:, ::2]), 99, axis=0), 1)
    px_per_m = float((0.92 * half / reach_m).min())

    def pixels(offsets_m: np.ndarray) -> list[list[int]]:
        exact = half + offsets_m[:, ::2] * (1, -1) * px_per_m
        return list(exact.clip(-1e4, 1e4).astype(int).tolist())

    centre, ring_m = (width // 2, height // 2), math.ceil(height / 14.4 / px_per_m)
    for ring in range(1, int(width / 2 / px_per_m / ring_m) + 2):
        cv2.circle(image, centre, round(ring * ring_m * px_per_m), _GRID, 1, cv2.LINE_AA)
    # From the floor upwards, but over the ceiling, which would hide the rest.
    down_m = canvas.offsets_m[:, 1]
    order = np.lexsort([-down_m, down_m > -_OVERHEAD_M])
    dots = zip(pixels(canvas.offsets_m[order]), token_colours(canvas)[order].tolist(), strict=True)
    for at, colour in dots:
        cv2.circle(image, at, max(height // 180, 2), colour, -1, cv2.LINE_AA)
    cameras_m = np.array([each.fixed_from_camera[:3, 3] for each in canvas.keyframes])
    for at in pixels(offsets_from(canvas.origin, cameras_m[np.isfinite(cameras_m[:, 0])])):
        cv2.circle(image, at, 3, _ACCENT, 1, cv2.LINE_AA)
    cv2.arrowedLine(image, centre, (centre[0], centre[1] - 40), _ACCENT, 3, cv2.LINE_AA, 0, 0.35)
    legend = "; arrow: origin; circles: cameras" if width > 640 else ""
    _label(image, f"From above. Rings every {ring_m} m{legend}.", 6, 22)
    return image


def _label(image: np.ndarray, text: str, x: int, y: int) -> None:
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _TEXT, 1, cv2.LINE_AA)
