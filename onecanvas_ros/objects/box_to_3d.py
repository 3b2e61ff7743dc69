"""Separates an object from the background in a detector's box, and lifts it to 3D."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from onecanvas_ros.core.geometry import transform
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.memory.visibility import Surface, depth_error_m, links, surface_of
from onecanvas_ros.objects.ground import floor_margin_m
from onecanvas_ros.objects.records import Box, Detection

SAMPLES = 64
_MASK_SAMPLES = 384
_FARTHEST_M = 10.0
_MIN_PIXELS = 6
_MIDDLE = 0.7  # of a box's width and height
_RING = 0.2  # the width of a box's surroundings, as a share of its own


@dataclass(frozen=True, eq=False)
class Lifted:
    """A detection in its camera's optical frame, so it stays valid if the pose is corrected.

    Attributes:
        points_m: (N, 3) on the object, in random order; N is at least SAMPLES.
        extent: the bounding box of its mask, if it has one.
        is_flush: it is coplanar with its upright surroundings, like a picture on a wall.
    """

    detection: Detection
    points_m: np.ndarray
    extent: Box | None = None
    is_flush: bool = False


def overlap(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """The intersection of two boxes over their union (IoU), and over the first box."""
    width, height = (
        max(min(first[at + 2], second[at + 2]) - max(first[at], second[at]), 0) for at in (0, 1)
    )
    one, other = (max((box[2] - box[0]) * (box[3] - box[1]), 1e-9) for box in (first, second))
    return width * height / (one + other - width * height), width * height / one


def overlaps(box: Sequence[float], boxes: np.ndarray) -> np.ndarray:
    """The intersection over union with each of (N, 4) boxes."""
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    common = np.maximum(sides, 0).prod(axis=1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2] - box[0]) * (box[3] - box[1])
    return np.asarray((common + 1e-9) / (areas - common + 1e-9))


def rough_place(keyframe: Keyframe, box: Sequence[float]) -> tuple[np.ndarray, float] | None:
    """A box's centre in the optical frame, and its longer side there, by its median depth."""
    surface = surface_of(keyframe.photo)
    low_px, high_px = np.reshape(box, (2, 2)) * surface.depth_m.shape[::-1]
    (left, top), (right, bottom) = low_px.astype(int), high_px.astype(int) + 1
    depth_m = surface.depth_m[top:bottom, left:right]
    if not len(known_m := depth_m[depth_m < _FARTHEST_M]):
        return None
    range_m = np.median(known_m)
    column, row = (low_px + high_px) / 2
    centre_m = surface.camera.lift(column, row, range_m)
    return centre_m, float(range_m * (high_px - low_px).max() / surface.camera.fx)


def distinct(detections: Sequence[Detection]) -> list[Detection]:
    """Non-maximum suppression within each label, which also drops boxes nested in others."""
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
    # Black or shiny objects leave holes in the depth, so the rest of the box is background.
    middle = np.maximum(*_off_centre(detection.box, depth_m.shape)) < _MIDDLE
    if 2 * usable[middle].sum() < middle.sum():
        return None
    masks = [usable]
    if floor_m is not None:
        # The floor connects everything on it, so try without it first. Flat objects need it.
        heights_m = transform(keyframe.fixed_from_camera, points_m)[..., 2] - floor_m
        masks.insert(0, usable & (heights_m > floor_margin_m(depth_m)))
    for mask in masks:
        own = _object_pixels(np.where(mask, depth_m, np.nan), detection.box, surface)
        if own is not None:
            return Lifted(detection, _sample(points_m[own], SAMPLES))
    return None


def lift_mask(
    keyframe: Keyframe, detection: Detection, mask: np.ndarray, floor_m: float | None
) -> Lifted | None:
    """As `lift`, for the object's own pixels of the stored depth."""
    photo = keyframe.photo
    known = mask & (photo.depth_mm > 0) & (photo.depth_mm < 1000 * _FARTHEST_M)
    if known.sum() < max(_MIN_PIXELS, 0.1 * mask.sum()):
        return None
    # Depth and colour never align exactly, so drop rim pixels that have background depth.
    window = np.ones((5, 5), np.uint8)
    nearest_mm = cv2.erode(np.where(known, photo.depth_mm, np.uint16(65535)), window)
    inner = cv2.erode(mask.astype(np.uint8), window[:3, :3]) > 0
    rows, columns = (known & (inner | (photo.depth_mm < 1.03 * nearest_mm))).nonzero()
    depth_m = photo.depth_mm[rows, columns] / 1000
    points_m = photo.depth_intrinsics.lift(columns + 0.5, rows + 0.5, depth_m)
    if floor_m is not None:
        heights_m = transform(keyframe.fixed_from_camera, points_m)[:, 2] - floor_m
        above = heights_m > floor_margin_m(depth_m)
        points_m = points_m[above] if above.mean() > 0.3 else points_m  # else it is flat, as a rug
    points_m = _main_body(points_m)
    # One point for each voxel, so that the near end of a table does not outweigh the far one.
    voxel_m = max(np.ptp(points_m, axis=0).max() / 48, 0.004)
    points_m = _sample(points_m[_voxels(points_m, voxel_m)[0]], _MASK_SAMPLES)
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8)) / np.tile(
        mask.shape[::-1], 2
    )
    extent = left, top, left + width, top + height
    return Lifted(detection, points_m, extent, _is_flush(keyframe, mask, points_m))


def _is_flush(keyframe: Keyframe, mask: np.ndarray, own_m: np.ndarray) -> bool:
    photo = keyframe.photo
    grown = cv2.dilate(mask.astype(np.uint8), np.ones((11, 11), np.uint8)) > 0
    rows, columns = (grown & ~mask & (photo.depth_mm > 0)).nonzero()
    if len(rows) < _MIN_PIXELS:
        return False
    ring_m = photo.depth_intrinsics.lift(
        columns + 0.5, rows + 0.5, photo.depth_mm[rows, columns] / 1000
    )
    both_m = np.concatenate([own_m[:SAMPLES], _sample(ring_m, SAMPLES)])
    both_m -= both_m.mean(axis=0)
    normal = np.linalg.eigh(both_m.T @ both_m)[1][:, 0]
    is_upright = abs(normal @ keyframe.fixed_from_camera[2, :3]) < 0.2
    # Far away, noise hides the relief of a small object.
    within_m = min(0.01 + 0.005 * np.median(own_m[:, 2]), 0.08 * np.ptp(own_m, axis=0).max())
    return bool(is_upright and np.percentile(np.abs(both_m @ normal), 85) < within_m)


def _sample(points_m: np.ndarray, count: int) -> np.ndarray:
    return points_m[np.resize(np.random.default_rng(0).permutation(len(points_m)), count)]


def _voxels(points_m: np.ndarray, voxel_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The index of one point in each voxel, and each point's voxel."""
    cells = np.floor(points_m / voxel_m).astype(np.int64).T
    return np.unique(np.ravel_multi_index(cells, [4096] * 3, "wrap"), True, True)[1:]


def _main_body(points_m: np.ndarray) -> np.ndarray:
    """Drop background and occluders: the connected components far from the largest."""
    range_m = float(np.median(points_m[:, 2]))
    first, voxel = _voxels(points_m, 0.01 + 0.01 * range_m)
    tree = cKDTree(points_m[first])
    near = tree.sparse_distance_matrix(tree, 0.03 + 0.03 * range_m, output_type="coo_matrix")
    parts = connected_components(near, directed=False)[1][voxel]
    counts = np.bincount(parts)
    main_m = points_m[parts == counts.argmax()]
    # An occluder splits an object into components at about the same range.
    low_m, high_m = np.percentile(main_m[:, 2], (2, 98))
    slack_m = 0.05 + 0.15 * np.ptp(points_m[:, :2] / points_m[:, 2:], axis=0).max() * range_m
    ranges_m = np.bincount(parts, points_m[:, 2]) / counts
    kept = (ranges_m > low_m - slack_m) & (ranges_m < high_m + slack_m)
    return points_m[(kept & (counts > 0.01 * counts.max()))[parts]]


def _off_centre(box: Sequence[float], image_hw: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(H, 1) and (W,) distances from a box's centre, which are 1 at its edges."""
    down, across = (
        np.abs((np.arange(pixels) + 0.5) / pixels - (low + high) / 2) / max((high - low) / 2, 1e-6)
        for pixels, low, high in ((image_hw[0], *box[1::2]), (image_hw[1], *box[::2]))
    )
    return down[:, None], across


def _object_pixels(
    depth_m: np.ndarray, box: Sequence[float], surface: Surface
) -> np.ndarray | None:
    """The object fills its box's middle and ends at its edges; other surfaces continue beyond."""
    height, width = depth_m.shape
    down, across = _off_centre(box, depth_m.shape)
    off_centre = np.maximum(down, across)
    inside, near = off_centre <= 1, off_centre <= 1 + 2 * _RING
    known = inside & np.isfinite(depth_m)
    if known.sum() < max(_MIN_PIXELS, 0.05 * inside.sum()):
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
    main = before if before.sum() > max(0.12 * main.sum(), _MIN_PIXELS) else main
    if main.sum() < _MIN_PIXELS:
        return None

    # Depth edges split an object into parts. Assume it is about as deep as it is wide.
    middle_m = np.median(depth_m[main & (off_centre <= np.median(off_centre[main]))])
    sides = (
        (box[2] - box[0]) * width / surface.camera.fx,
        (box[3] - box[1]) * height / surface.camera.fy,
    )
    reach_m = 0.05 + 0.6 * middle_m * max(sides)
    own = (main | known & ((contained > 0.85) & (in_front > 0.3))[parts]) & (
        np.abs(depth_m - middle_m) < reach_m
    )
    return own if own.sum() >= _MIN_PIXELS else None


def _in_front(parts: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
    """For each part, the fraction of its edges at which it occludes another part."""
    hiding, edges = np.full(parts.max() + 1, 1.0), np.full(parts.max() + 1, 2.0)
    for numbers, depths_m in ((parts, depth_m), (parts.T, depth_m.T)):
        one, other = numbers[1:], numbers[:-1]
        edge = (one != other) & (one > 0) & (other > 0)
        np.add.at(hiding, np.where(depths_m[1:] < depths_m[:-1], one, other)[edge], 1)
        np.add.at(edges, np.concatenate([one[edge], other[edge]]), 1)
    return hiding / edges


def _backdrop(depth_m: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The pixels on a surface that continues past both sides of the box.

    This separates a wall from objects that touch it. A picture is all backdrop, and is kept whole.
    """
    columns = np.arange(len(across))
    ends = (across <= 1 + 1.5 * _RING).nonzero()[0][[0, -1]]
    if across[ends].min() <= 1:  # the image ends first
        return np.zeros(depth_m.shape, bool)
    left, right = 1 / depth_m[:, ends].T[..., None]  # on a plane, inverse depth is linear
    inverse = left + (right - left) * (columns - ends[0]) / (ends[1] - ends[0])
    return depth_m * inverse > 1 - (0.04 + 2 * depth_error_m(depth_m, False)) * inverse


def _parts(depth_m: np.ndarray) -> np.ndarray:
    """Label connected surfaces from 1, on a double-size grid that holds the pixel links."""
    grid = np.zeros(2 * np.array(depth_m.shape) - 1, np.uint8)
    grid[::2, ::2] = np.isfinite(depth_m)
    grid[1::2, ::2], grid[::2, 1::2] = links(depth_m)
    return cv2.connectedComponents(grid, connectivity=4)[1][::2, ::2]
