"""Finds, among the pixels of a detector's box, those of the thing itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from onecanvas_ros.core.geometry import transform
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.objects.depth_cache import Surface, depth_error_m, links, surface_of
from onecanvas_ros.objects.ground import floor_margin_m
from onecanvas_ros.objects.records import Detection

SAMPLES = 64
_FARTHEST_M = 10.0
_LEAST_PIXELS = 6
_MIDDLE = 0.7  # of a box's width and height
_RING = 0.2  # the width of a box's surroundings, as a share of its own


@dataclass(frozen=True, eq=False)
class Lifted:
    """A detection in its camera's optical frame, so that it holds when the keyframe is moved.

    Attributes:
        points_m: (SAMPLES, 3) on the thing.
        cells: indices of the keyframe's cells whose centres are on it.
    """

    detection: Detection
    points_m: np.ndarray
    cells: np.ndarray


def overlap(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """What two boxes have in common, as a share of their union and of the first."""
    width, height = (
        max(min(first[at + 2], second[at + 2]) - max(first[at], second[at]), 0) for at in (0, 1)
    )
    one, other = (max((box[2] - box[0]) * (box[3] - box[1]), 1e-9) for box in (first, second))
    return width * height / (one + other - width * height), width * height / one


def distinct(detections: Sequence[Detection]) -> list[Detection]:
    """Without the weaker of two boxes that give one label to one thing, or to a part of it."""
    kept: list[Detection] = []
    for new in sorted(detections, key=lambda each: -each.score):
        shares = [overlap(new.box, each.box) for each in kept if each.label == new.label]
        if all(of_union < 0.6 and of_new < 0.9 for of_union, of_new in shares):
            kept.append(new)
    return kept


def lift(keyframe: Keyframe, detection: Detection, floor_m: float | None) -> Lifted | None:
    """None if the box holds too little depth."""
    surface = surface_of(keyframe.photo)
    points_m, depth_m = surface.points_m(), surface.depth_m
    usable = depth_m < _FARTHEST_M
    # A black or shiny thing leaves a hole in the depth, and what is left of its box is not it.
    middle = np.maximum(*_off_centre(detection.box, depth_m.shape)) < _MIDDLE
    if 2 * usable[middle].sum() < middle.sum():
        return None
    masks = [usable]
    if floor_m is not None:
        # The floor joins everything that stands on it. Only a flat thing is sought with it.
        heights_m = transform(keyframe.fixed_from_camera, points_m)[..., 2] - floor_m
        masks.insert(0, usable & (heights_m > floor_margin_m(depth_m)))
    for mask in masks:
        own = _own_pixels(np.where(mask, depth_m, np.nan), detection.box, surface)
        if own is not None:
            rows, columns = (
                ((np.arange(cells) + 0.5) * pixels / cells).astype(int)
                for cells, pixels in zip(keyframe.points_camera_m.shape, own.shape, strict=False)
            )
            cells = own[np.ix_(rows, columns)].ravel().nonzero()[0]
            chosen = np.random.default_rng(0).permutation(int(own.sum()))
            return Lifted(detection, points_m[own][np.resize(chosen, SAMPLES)], cells)
    return None


def _off_centre(box: Sequence[float], image_hw: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(H, 1) and (W,) distances from a box's centre, which are 1 at its edges."""
    down, across = (
        np.abs((np.arange(pixels) + 0.5) / pixels - (low + high) / 2) / max((high - low) / 2, 1e-6)
        for pixels, low, high in ((image_hw[0], *box[1::2]), (image_hw[1], *box[::2]))
    )
    return down[:, None], across


def _own_pixels(depth_m: np.ndarray, box: Sequence[float], surface: Surface) -> np.ndarray | None:
    """A thing fills the middle of its box and ends there; what is behind or before it goes on."""
    height, width = depth_m.shape
    down, across = _off_centre(box, depth_m.shape)
    off_centre = np.maximum(down, across)
    inside, near = off_centre <= 1, off_centre <= 1 + 2 * _RING
    known = inside & np.isfinite(depth_m)
    if known.sum() < max(_LEAST_PIXELS, 0.05 * inside.sum()):
        return None
    parts = _parts(np.where(near, depth_m, np.nan))
    ring = near & (off_centre > 1.1) & np.isfinite(depth_m)  # a box may be a little too tight
    count = parts.max() + 1
    weights = 1.2 - off_centre[known]
    within = np.bincount(parts[known], weights, count) / weights.sum()
    beyond = np.bincount(parts[ring], minlength=count) / max(near.sum() - inside.sum(), 1)
    contained = within / np.maximum(within + 3 * beyond, 1e-9)
    in_front = _in_front(parts, depth_m)
    joined = parts == (within * contained * in_front).argmax()
    main = known & joined
    before = main & ~_backdrop(np.where(joined & near, depth_m, np.nan), across)
    main = before if before.sum() > max(0.12 * main.sum(), _LEAST_PIXELS) else main
    if main.sum() < _LEAST_PIXELS:
        return None

    # Edges cut a thing into parts, and it is about as deep as it is large.
    middle_m = np.median(depth_m[main & (off_centre <= np.median(off_centre[main]))])
    sides = (
        (box[2] - box[0]) * width / surface.camera.fx,
        (box[3] - box[1]) * height / surface.camera.fy,
    )
    reach_m = 0.05 + 0.6 * middle_m * max(sides)
    own = (main | known & ((contained > 0.85) & (in_front > 0.3))[parts]) & (
        np.abs(depth_m - middle_m) < reach_m
    )
    return own if own.sum() >= _LEAST_PIXELS else None


def _in_front(parts: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
    """For each part, the share of its edges that hide another. A wall under a table hides none."""
    hiding, edges = np.full(parts.max() + 1, 1.0), np.full(parts.max() + 1, 2.0)
    for numbers, depths_m in ((parts, depth_m), (parts.T, depth_m.T)):
        one, other = numbers[1:], numbers[:-1]
        edge = (one != other) & (one > 0) & (other > 0)
        np.add.at(hiding, np.where(depths_m[1:] < depths_m[:-1], one, other)[edge], 1)
        np.add.at(edges, np.concatenate([one[edge], other[edge]]), 1)
    return hiding / edges


def _backdrop(depth_m: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The pixels that do not stand out from a surface which goes on to both sides of the box.

    A wall is joined to whatever touches it. A picture on it is all backdrop, and so stays whole.
    """
    columns = np.arange(len(across))
    ends = (across <= 1 + 1.5 * _RING).nonzero()[0][[0, -1]]
    if across[ends].min() <= 1:  # the image ends first
        return np.zeros(depth_m.shape, bool)
    left, right = 1 / depth_m[:, ends].T[..., None]  # on a plane, inverse depth is linear
    inverse = left + (right - left) * (columns - ends[0]) / (ends[1] - ends[0])
    return depth_m * inverse > 1 - (0.04 + 2 * depth_error_m(depth_m, False)) * inverse


def _parts(depth_m: np.ndarray) -> np.ndarray:
    """Numbers the unbroken surfaces from 1, on a grid with room for the links between pixels."""
    grid = np.zeros(2 * np.array(depth_m.shape) - 1, np.uint8)
    grid[::2, ::2] = np.isfinite(depth_m)
    grid[1::2, ::2], grid[::2, 1::2] = links(depth_m)
    return cv2.connectedComponents(grid, connectivity=4)[1][::2, ::2]
