"""Cuts a detection out of its keyframe."""

import cv2
import numpy as np

from onecanvas_ros.core.records import KeyframeImages
from onecanvas_ros.memory.keyframes import full_image, to_jpeg
from onecanvas_ros.objects.records import Box
from onecanvas_ros.objects.upright import BLANK

_JPEG_SIDE_PX = 192


def _cut(photo: KeyframeImages, box: Box) -> np.ndarray:
    """The box's pixels, with a small margin."""
    size_px = np.array(photo.source_hw[::-1])
    low_px, high_px = np.reshape(box, (2, 2)) * size_px
    centre_px, half_px = (low_px + high_px) / 2, np.abs(high_px - low_px) * 0.575 + 3
    left, top = np.clip(centre_px - half_px, 0, size_px - 1).astype(int)
    right, bottom = (centre_px + half_px).astype(int) + 1
    return full_image(photo)[top:bottom, left:right]


def square_crop(photo: KeyframeImages, box: Box) -> np.ndarray:
    """Pad to a square, since stretching or including neighbours hurts classification."""
    rgb = _cut(photo, box)
    down, across = max(rgb.shape[:2]) - np.array(rgb.shape[:2])
    borders = down // 2, down - down // 2, across // 2, across - across // 2
    return np.asarray(cv2.copyMakeBorder(rgb, *borders, cv2.BORDER_CONSTANT, value=BLANK))


def crop_jpeg(photo: KeyframeImages, box: Box) -> bytes:
    rgb = _cut(photo, box)
    shrink = min(1.0, _JPEG_SIDE_PX / max(rgb.shape[:2]))
    size_px = [max(round(each * shrink), 1) for each in rgb.shape[1::-1]]
    return to_jpeg(cv2.resize(rgb, size_px, interpolation=cv2.INTER_AREA), 80)
