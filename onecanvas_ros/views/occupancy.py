"""Surfaces and free space in a region, from keyframe depth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from onecanvas_ros.core.geometry import Pinhole, invert, transform
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.memory.keyframes import depth_m
from onecanvas_ros.views.region import Region

RANGE_M = 6.0  # farther from a camera, depth is too coarse to draw
FACING = 0.85  # the cosine within which a normal lies along an axis
_EDGE_LEVELS = 20  # grey-level difference, of 255, between pixels two apart


@dataclass(frozen=True, eq=False)
class Cloud:
    """N points on surfaces, in some region's axes.

    Attributes:
        normals: towards the camera; zero where the surface is not flat.
        rays: from the camera to each point.
        area_m2: of each point's pixel, seen head on.
        scan: the index of the scan that shows it.
        on_edge: the colour changes sharply there.
    """

    points_m: np.ndarray
    normals: np.ndarray
    rays: np.ndarray
    area_m2: np.ndarray
    scan: np.ndarray
    rgb: np.ndarray
    on_edge: np.ndarray

    def __len__(self) -> int:
        return len(self.scan)

    def where(self, chosen: np.ndarray) -> "Cloud":
        indices = np.flatnonzero(chosen)
        return Cloud(*(each.take(indices, axis=0) for each in vars(self).values()))

    def moved(self, old: Region, new: Region) -> "Cloud":
        new_from_old = (invert(new.fixed_from_own) @ old.fixed_from_own).astype(np.float32)
        turn = new_from_old[:3, :3].T
        points_m = transform(new_from_old, self.points_m)
        return replace(self, points_m=points_m, normals=self.normals @ turn, rays=self.rays @ turn)


class Scan:
    """One keyframe's depth, denoised and without surfaces that have since been removed."""

    def __init__(self, keyframe: Keyframe) -> None:
        self.keyframe = keyframe
        photo = keyframe.photo
        self._hw = photo.depth_mm.shape[0], photo.depth_mm.shape[1]
        # Whole numbers are pixel centres, at either size.
        full = replace(photo.intrinsics, cx=photo.intrinsics.cx + 0.5, cy=photo.intrinsics.cy + 0.5)
        self._corners = full.scaled(*np.divide(self._hw, photo.source_hw)[::-1].tolist())
        self._centres: Pinhole = replace(
            self._corners, cx=self._corners.cx - 0.5, cy=self._corners.cy - 0.5
        )

    @cached_property
    def _depth_m(self) -> np.ndarray:
        """Zero where unknown."""
        raw_m = np.nan_to_num(depth_m(self.keyframe, self._hw))
        smooth_m = np.where(raw_m > 0, cv2.medianBlur(raw_m, 5), np.float32(0))
        # Remove flying pixels, which sensors put between the near and far surfaces at an edge.
        for view in (smooth_m, smooth_m.T):
            steps_m = np.abs(view[1:] - view[:-1])
            view[1:-1][np.minimum(steps_m[1:], steps_m[:-1]) > 0.04 * view[1:-1]] = 0
        return smooth_m

    @cached_property
    def _free_to_m(self) -> np.ndarray:
        nearest_m = cv2.erode(self._depth_m, np.ones((3, 3), np.uint8))
        near_m = np.minimum(nearest_m, RANGE_M)
        return np.minimum(nearest_m - 0.015 - 0.003 * near_m**2, RANGE_M)

    def _camera_from(self, region: Region) -> np.ndarray:
        return (invert(self.keyframe.fixed_from_camera) @ region.fixed_from_own).astype(np.float32)

    def may_show(self, region: Region) -> bool:
        """False if the region lies wholly beyond one side of the field of view."""
        x, y, z = transform(self._camera_from(region), region.samples_m(2)).T
        lens, (height, width) = self._corners, self._hw
        u, v = x * lens.fx + z * lens.cx, y * lens.fy + z * lens.cy
        sides = u, v, z * width - u, z * height - v, z, RANGE_M - z
        return all((each > 0).any() for each in sides)

    def sees_through(self, region: Region, own_m: np.ndarray) -> np.ndarray:
        """The indices of the (N, 3) points that lie clearly in front of the observed surface."""
        local_m = transform(self._camera_from(region), own_m)
        inside, pixels = self._corners.in_view(local_m, self._hw)
        return inside[local_m[inside, 2] < self._free_to_m[pixels]]

    def surfaces(self, region: Region, stride: int, index: int) -> Cloud:
        camera_from_own, reach = self._camera_from(region), 2 if stride == 1 else 1
        u, v = self._centres.project(transform(camera_from_own, region.samples_m(2)))
        rows, columns = (
            np.arange(0, count, stride)
            if np.isnan(at).any()
            else np.arange(count)[int(max(at.min() - 3, 0)) : int(max(at.max() + 4, 0)) : stride]
            for at, count in zip((v, u), self._hw, strict=True)
        )
        z_m = self._depth_m[rows][:, columns]
        local_m = self._centres.lift(columns.astype("f4"), rows.astype("f4")[:, None], z_m)
        own_from_camera = invert(camera_from_own).astype(np.float32)
        rays = local_m @ own_from_camera[:3, :3].T
        points_m = rays + own_from_camera[:3, 3]
        down, across = np.nonzero((z_m > 0) & (z_m < RANGE_M) & region.holds(points_m))
        at, depths_m = down * len(columns) + across, z_m[down, across]

        flat_m, spans = points_m.reshape(-1, 3), []
        here_m = flat_m.take(at, axis=0)
        flat = np.ones(len(at), bool)
        for place, count, step in ((down, len(rows), len(columns)), (across, len(columns), 1)):
            before_m, after_m = (
                flat_m.take(at + side * reach * step, axis=0, mode="clip") for side in (-1, 1)
            )
            spans.append(after_m - before_m)
            bend_m = after_m + before_m - 2 * here_m
            flat &= (place >= reach) & (place < count - reach)
            flat &= _squares(bend_m) < 0.3 * _squares(spans[-1])
        normals = np.cross(*spans)
        normals *= (flat / np.sqrt(_squares(normals) + 1e-20))[:, None]

        image = cv2.resize(
            self.keyframe.photo.image, self._hw[::-1], interpolation=cv2.INTER_LINEAR
        )
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        pixels = rows[down], columns[across]
        return Cloud(
            here_m,
            normals,
            rays.reshape(-1, 3).take(at, axis=0),
            (depths_m * stride) ** 2 / (self._centres.fx * self._centres.fy),
            np.full(len(at), index),
            image[pixels],
            contrast[pixels] > _EDGE_LEVELS,
        )


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))


def showing(scans: Sequence[Scan], region: Region, most: int) -> list[Scan]:
    """The scans that may show the region, in order; if too many, a subsample and the newest."""
    near = [each for each in scans if each.may_show(region)]
    if len(near) <= most:
        return near
    spread = np.linspace(0, len(near) - 4, most - 3).round().astype(int)
    return [*(near[at] for at in spread), *near[-3:]]


def surfaces(scans: Sequence[Scan], region: Region, stride: int) -> Cloud:
    """From every `stride`th pixel of one scan or more."""
    parts = [vars(each.surfaces(region, stride, at)).values() for at, each in enumerate(scans)]
    return Cloud(*(np.concatenate(each) for each in zip(*parts, strict=True)))
