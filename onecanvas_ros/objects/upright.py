"""Turns a rolled camera's keyframe upright, since detectors miss tilted objects."""

import dataclasses
import math
import weakref

import cv2
import numpy as np

from onecanvas_ros.core.geometry import Pinhole, level_matrix
from onecanvas_ros.core.records import Keyframe, KeyframeImages
from onecanvas_ros.memory.keyframes import full_image, to_jpeg

_LEAST_ROLL_RAD = 0.2
_STEEPEST = 0.9  # sine of the pitch beyond which an image has no up
BLANK = 128, 128, 128

_cache: weakref.WeakKeyDictionary[KeyframeImages, tuple[KeyframeImages, np.ndarray]] = (
    weakref.WeakKeyDictionary()
)


def upright(keyframe: Keyframe) -> Keyframe:
    """As a camera without roll would have seen it. Its tokens keep their places in the world."""
    photo, (right, down, ahead) = keyframe.photo, keyframe.fixed_from_camera[2, :3]
    if photo not in _cache:
        roll_rad = math.atan2(right, -down)
        if abs(roll_rad) < _LEAST_ROLL_RAD or abs(ahead) > _STEEPEST:
            return keyframe
        camera_from_upright = level_matrix((0, 0, 0), roll_rad)
        _cache[photo] = _turned(photo, camera_from_upright[:3, :3].T), camera_from_upright
    turned, camera_from_upright = _cache[photo]
    return dataclasses.replace(
        keyframe,
        photo=turned,
        points_camera_m=keyframe.points_camera_m @ camera_from_upright[:3, :3],
        fixed_from_camera=keyframe.fixed_from_camera @ camera_from_upright,
    )


def _turned(photo: KeyframeImages, upright_from_camera: np.ndarray) -> KeyframeImages:
    (height, width), lens = photo.source_hw, photo.intrinsics
    to_rays = upright_from_camera @ np.linalg.inv(lens.matrix)
    corners_px = lens.fx * (to_rays @ [[0, width, 0, width], [0, 0, height, height], [1] * 4])[:2]
    new_lens = Pinhole(lens.fx, lens.fx, *-corners_px.min(axis=1))
    new_wh = np.ceil(np.ptp(corners_px, axis=1)).astype(int)
    warp = new_lens.matrix @ to_rays
    rgb = cv2.warpAffine(full_image(photo), warp[:2], new_wh.tolist(), borderValue=BLANK)
    shrink = np.diag([*np.divide(photo.depth_mm.shape, photo.source_hw)[::-1], 1])
    depth_mm = cv2.warpAffine(
        photo.depth_mm,
        (shrink @ warp @ np.linalg.inv(shrink))[:2],
        np.maximum(np.rint(new_wh * shrink.diagonal()[:2]), 1).astype(int).tolist(),
        flags=cv2.INTER_NEAREST,
    )
    return KeyframeImages(
        photo.image, to_jpeg(rgb), depth_mm, new_lens, (rgb.shape[0], rgb.shape[1])
    )
