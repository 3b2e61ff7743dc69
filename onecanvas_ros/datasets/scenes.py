"""Makes frames of a scene of ScanNet, ScanNet++ or ARKitScenes, by the benchmarks' protocol."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from onecanvas_ros.core.geometry import QUARTER_TURN, Pinhole
from onecanvas_ros.core.records import Frame, check_image_size
from onecanvas_ros.datasets import arkitscenes, scannet, scannetpp
from onecanvas_ros.datasets.scan_files import Scan, View

_log = logging.getLogger(__name__)
_READERS = {"scannet": scannet, "scannetpp": scannetpp, "arkitscenes": arkitscenes}
_SCANNETPP_WH = 640, 480
# Counts the changes to each dataset's frames, so that no run or cache mixes old ones with new.
_REVISIONS = {"scannetpp": 1, "arkitscenes": 1}


def read_scene(
    root: str | Path,
    dataset: str,
    name: str,
    count: int = 32,
    size: str = "320x240",
    images: Sequence[str] = (),
) -> list[Frame]:
    """Upright frames, evenly spaced over the scan, in capture order.

    Args:
        size: a value of `model.image_size`. Images are resized to exactly that, never cropped.
        images: frames of a ScanNet scene by name, in place of the even choice.
    """
    scan = Scan(Path(root).expanduser(), dataset, name)
    if images and dataset != "scannet":
        raise scan.error(f"Frames of {dataset} cannot be chosen by name, only those of ScanNet.")
    if images:
        views = scannet.views(scan, size, count, images)
    else:
        views = _READERS[dataset].views(scan, size, count)
    if not views:
        raise scan.error(f"No frame of the scene {name} has an image, depth and a finite pose.")
    return [_frame(scan, view, size, stamp_ns) for stamp_ns, view in enumerate(views, 1)]


def check_scene(
    root: str | Path, dataset: str, name: str, size: str = "320x240", mesh: bool = False
) -> None:
    """Raise if one of a scene's files or folders is missing. Reads none of them."""
    scan = Scan(Path(root).expanduser(), dataset, name)
    _READERS[dataset].files(scan, size)
    if mesh:
        scannet.mesh_file(scan)


def frame_revisions(datasets: Iterable[str]) -> dict[str, int]:
    """Of those datasets whose frames have ever changed."""
    return {name: _REVISIONS[name] for name in sorted(_REVISIONS.keys() & datasets)}


def _frame(scan: Scan, view: View, size: str, stamp_ns: int) -> Frame:
    with scan.reading(view.colour), Image.open(view.colour) as image:
        check_image_size(*image.size)
        width, height = image.size if size == "native" else map(int, size.split("x"))
        if image.width < width:
            _warn_of_enlarging(scan.dataset, image.size, size)
        rgb = _resized(image.convert("RGB"), (width, height), scan.dataset)
    with scan.reading(view.depth), Image.open(view.depth) as image:
        check_image_size(*image.size)
        if not image.mode.startswith("I"):
            raise ValueError("it is not 16-bit depth")
        depth_m = np.array(image).astype(np.float32) / 1000
        lens = view.lens.scaled(width / image.width, height / image.height)
        pose = view.fixed_from_camera
        for _ in range(view.quarter_turns):
            lens = Pinhole(lens.fy, lens.fx, len(rgb) - lens.cy, lens.cx)
            rgb, depth_m = np.rot90(rgb, -1).copy(), np.rot90(depth_m, -1).copy()
            pose = pose @ QUARTER_TURN
        return Frame(rgb, depth_m, lens, pose, stamp_ns)


def _resized(image: Image.Image, size_wh: tuple[int, int], dataset: str) -> np.ndarray:
    if dataset == "scannetpp" and size_wh[0] <= _SCANNETPP_WH[0] < image.width:
        # As OneCanvas's authors do, with no antialiasing: from 1920x1440, this takes the middle
        # pixel of each nine. Smaller sizes are made from the result.
        sampled = cv2.resize(np.asarray(image), _SCANNETPP_WH, interpolation=cv2.INTER_LINEAR)
        image = Image.fromarray(sampled)
    return np.array(image.resize(size_wh, Image.Resampling.LANCZOS))


@cache
def _warn_of_enlarging(dataset: str, stored_wh: tuple[int, int], size: str) -> None:
    _log.warning(
        "Images of %s are stored at %dx%d, and are enlarged to %s. Fetch them at full size to "
        "match the published figures.",
        dataset,
        *stored_wh,
        size,
    )
