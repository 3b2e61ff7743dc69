"""Makes a keyframe of a frame."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from onecanvas_ros.core.geometry import camera_heading, lift_cells, sample_cells
from onecanvas_ros.core.records import Frame, Keyframe, KeyframeImages, Origin, TokenLayout

_DEPTH_SIDE_PX = 320


def make_keyframe(frame: Frame, layout: TokenLayout, budget_pixels: float) -> Keyframe:
    image = resized(frame.rgb, layout, budget_pixels)
    return with_images(frame, image, to_jpeg(frame.rgb), layout)


def to_jpeg(rgb: np.ndarray, quality: int = 95) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1])


def resized(rgb: np.ndarray, layout: TokenLayout, budget_pixels: float) -> np.ndarray:
    """At the size that the vision tower takes."""
    rows, columns = layout.grid_hw(rgb.shape[0], rgb.shape[1], budget_pixels)
    # Pillow's antialiased bicubic matches the resize used in training; OpenCV's does not.
    size = columns * layout.cell_px, rows * layout.cell_px
    return np.array(Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC))


def with_images(frame: Frame, image: np.ndarray, jpeg: bytes, layout: TokenLayout) -> Keyframe:
    """The keyframe of a frame already resized and encoded. Of `frame.rgb`, only the size counts."""
    height, width = frame.rgb.shape[:2]
    grid_hw = image.shape[0] // layout.cell_px, image.shape[1] // layout.cell_px
    shrink = min(1.0, _DEPTH_SIDE_PX / max(height, width))
    depth_hw = max(round(height * shrink), 1), max(round(width * shrink), 1)
    photo = KeyframeImages(
        image=image,
        jpeg=jpeg,
        depth_mm=np.rint(np.nan_to_num(sample_cells(frame.depth_m, depth_hw)) * 1000).astype("u2"),
        intrinsics=frame.intrinsics,
        source_hw=(height, width),
    )
    points_m = lift_cells(sample_cells(frame.depth_m, grid_hw), frame.intrinsics, (height, width))
    return Keyframe(
        photo,
        points_m,
        frame.fixed_from_camera,
        frame.stamp_ns,
        frame.camera,
        estimated=frame.estimated,
        base=frame.base,
    )


def moved(keyframes: Sequence[Keyframe], new_from_old: np.ndarray) -> list[Keyframe]:
    return [
        dataclasses.replace(each, fixed_from_camera=new_from_old @ each.fixed_from_camera)
        for each in keyframes
    ]


def size_bytes(keyframe: Keyframe, layout: TokenLayout) -> int:
    """With its features, whether or not they have been computed yet."""
    photo, cells = keyframe.photo, keyframe.points_camera_m[..., 0].size
    return (
        photo.image.nbytes + len(photo.jpeg) + photo.depth_mm.nbytes + cells * layout.feature_bytes
    )


def depth_m(keyframe: Keyframe, grid_hw: tuple[int, int]) -> np.ndarray:
    """Stored depth on a grid, NaN in the cells that have no token."""
    millimetres = cv2.resize(
        keyframe.photo.depth_mm, grid_hw[::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    shown = np.isfinite(sample_cells(keyframe.points_camera_m[..., 2], grid_hw)) & (millimetres > 0)
    return np.where(shown, millimetres / np.float32(1000), np.float32(np.nan))


def surface_m(keyframe: Keyframe, grid_hw: tuple[int, int]) -> np.ndarray:
    """(N, 3) optical-frame points on the surfaces that a keyframe's tokens show."""
    photo = keyframe.photo
    points_m = lift_cells(depth_m(keyframe, grid_hw), photo.intrinsics, photo.source_hw)
    return points_m[np.isfinite(points_m[..., 2])]


def full_image(photo: KeyframeImages) -> np.ndarray:
    """uint8 RGB at the camera's own size."""
    bgr = cv2.imdecode(np.frombuffer(photo.jpeg, np.uint8), cv2.IMREAD_COLOR)
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))


def camera_origin(keyframe: Keyframe) -> Origin:
    """At its camera, facing along the optical axis."""
    pose = keyframe.fixed_from_camera
    return Origin.at(pose[:3, 3].tolist(), camera_heading(pose))
