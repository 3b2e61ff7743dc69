"""The raw scans of ARKitScenes (Baruch et al. 2021)."""

import math
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from onecanvas_ros.core.geometry import Pinhole, invert
from onecanvas_ros.datasets.scan_files import Scan, View, by_number, evenly

_POSE_WITHIN_S = 0.1
_COLOURS_KEPT = 256  # OneCanvas's authors keep this many images; depth takes the nearest of them


def files(scan: Scan, size: str) -> list[Path]:
    # The authors' preparation shrinks vga_wide in place, and keeps a full-size copy beside it.
    colours = scan.find(f"vga_wide_{size}", "vga_wide")
    others = "lowres_depth", "lowres_wide_intrinsics", "lowres_wide.traj"
    return [colours, *map(scan.find, others)]


def views(scan: Scan, size: str, count: int) -> list[View]:
    colour_folder, depth_folder, lens_folder, track = files(scan, size)
    with scan.reading(track):
        lines = (line.split() for line in track.read_text(encoding="utf-8").splitlines())
        rows = np.array([words for words in lines if len(words) == 7], float).reshape(-1, 7)
        rows = rows[np.isfinite(rows).all(axis=1)]
        if not len(rows):
            raise ValueError("it holds no pose")
    camera_from_fixed = np.tile(np.eye(4), (len(rows), 1, 1))
    camera_from_fixed[:, :3, :3] = Rotation.from_rotvec(rows[:, 1:4]).as_matrix()
    camera_from_fixed[:, :3, 3] = rows[:, 4:]
    turns = _quarter_turns(camera_from_fixed)

    depths, lenses = by_number(depth_folder, ".png"), by_number(lens_folder, ".pincam")
    colours = by_number(colour_folder, ".png") or by_number(colour_folder, ".jpg")
    if not colours:
        raise scan.error(f"{colour_folder} holds no image.")
    colours_s = np.array(list(colours))[evenly(len(colours), _COLOURS_KEPT)]
    tracked = [
        at_s
        for at_s in depths
        if at_s in lenses and np.abs(rows[:, 0] - at_s).min() <= _POSE_WITHIN_S
    ]

    def view(at_s: float) -> View:
        with scan.reading(lenses[at_s]):
            _, _, fx, fy, cx, cy = map(float, lenses[at_s].read_text(encoding="utf-8").split())
        colour = colours[colours_s[np.abs(colours_s - at_s).argmin()]]
        pose = invert(camera_from_fixed[np.abs(rows[:, 0] - at_s).argmin()])
        return View(colour, depths[at_s], Pinhole(fx, fy, cx, cy), pose, turns)

    return [view(tracked[index]) for index in evenly(len(tracked), count)]


def _quarter_turns(camera_from_fixed: np.ndarray) -> int:
    """Clockwise quarter turns that make the images upright. They are stored in landscape."""
    down = -camera_from_fixed[:, :3, 2]
    mean_rad = np.angle(np.exp(1j * np.arctan2(down[:, 0], down[:, 1])).mean())
    return round(float(mean_rad) / (math.pi / 2)) % 4
