"""The iPhone scans of ScanNet++ (Yeshwanth et al. 2023), with their frames extracted."""

import json
from pathlib import Path

import numpy as np

from onecanvas_ros.core.geometry import Pinhole
from onecanvas_ros.datasets.scan_files import Scan, View, by_number, evenly

# OneCanvas's authors found these scenes' poses broken, and estimated them instead.
BROKEN_TRACKS = frozenset(
    "7dab70c8c8 d755b3d9d8 120acffd90 cc0aa81452 46001f434d ab4f373966 02a980c994".split()  # noqa: SIM905
)
_Z_UP_FROM_ARKIT = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_DEPTH_WIDTH, _DEPTH_HEIGHT = 256, 192
_EXTRACTED = 500  # the published figures choose among this many frames of each video


def files(scan: Scan, size: str) -> list[Path]:
    colours = scan.find(f"iphone/rgb_{size}", "iphone/rgb")
    return [colours, *map(scan.find, ("iphone/depth", "iphone/pose_intrinsic_imu.json"))]


def views(scan: Scan, size: str, count: int) -> list[View]:
    colours, depths, track = files(scan, size)
    images = list(by_number(colours, ".jpg").values())
    with_depth = {path.stem: path for path in by_number(depths, ".png").values()}
    tracked = []
    with scan.reading(track):
        entries = dict(json.loads(track.read_bytes()))
        for image in (images[index] for index in evenly(len(images), max(count, _EXTRACTED))):
            entry = dict(entries.get(image.stem, {}))
            pose = np.array(entry.get("pose"), float)
            if image.stem in with_depth and np.isfinite(pose).all():
                lens = Pinhole.from_matrix(np.array(entry["intrinsic"], float))
                # As in training, the principal point is taken for the middle of the image.
                lens = lens.scaled(_DEPTH_WIDTH / (2 * lens.cx), _DEPTH_HEIGHT / (2 * lens.cy))
                tracked.append(View(image, with_depth[image.stem], lens, _Z_UP_FROM_ARKIT @ pose))
    return [tracked[index] for index in evenly(len(tracked), count)]
