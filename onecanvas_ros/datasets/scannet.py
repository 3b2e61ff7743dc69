"""ScanNet (Dai et al. 2017), as exported from its .sens files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from onecanvas_ros.core.geometry import Pinhole
from onecanvas_ros.datasets.scan_files import Scan, View, by_number, evenly

_PLY_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8"},
}
_PLY_HEADER_BYTES = 65_536


def files(scan: Scan, size: str) -> list[Path]:
    colours = scan.find(f"color_{size}", "color")
    return [colours, *map(scan.find, ("depth", "pose", f"{scan.name}.txt"))]


def views(scan: Scan, size: str, count: int, images: Sequence[str] = ()) -> list[View]:
    """`images` names frames, as in "200.jpg", in place of an even choice."""
    colours, depths, poses, info = files(scan, size)
    with scan.reading(info):
        lines = (line.partition("=") for line in info.read_text(encoding="utf-8").splitlines())
        facts = {key.strip(): value for key, _, value in lines}
        lens = Pinhole(*(float(facts[f"{key}_depth"]) for key in ("fx", "fy", "mx", "my")))
        colour_from_depth = np.eye(4)
        if "colorToDepthExtrinsics" in facts:
            colour_from_depth = np.linalg.inv(_matrix(facts["colorToDepthExtrinsics"]))

    def view(stem: str) -> View:
        with scan.reading(poses / f"{stem}.txt"):
            pose = _matrix((poses / f"{stem}.txt").read_text(encoding="utf-8"))
        pose = pose @ colour_from_depth if np.isfinite(pose).all() else pose
        return View(colours / f"{stem}.jpg", depths / f"{stem}.png", lens, pose)

    if images:
        return [view(Path(name).stem) for name in images]
    with_depth = by_number(depths, ".png")
    every = [view(path.stem) for at, path in by_number(poses, ".txt").items() if at in with_depth]
    tracked = [each for each in every if np.isfinite(each.fixed_from_camera).all()]
    return [tracked[index] for index in evenly(len(tracked), count)]


def mesh_file(scan: Scan) -> Path:
    return scan.find(f"{scan.name}_vh_clean_2.ply")


def mesh_centre_m(scan: Scan) -> np.ndarray:
    """The centre of the bounding box of the scene's mesh."""
    path = mesh_file(scan)
    with scan.reading(path):
        vertices = _ply_vertices(path)
        points_m = np.column_stack([vertices[axis] for axis in "xyz"]).astype(float)
        return (points_m.min(axis=0) + points_m.max(axis=0)) / 2


def _matrix(text: str) -> np.ndarray:
    # Lost tracking is "-inf", or "-1.#INF" in an export made on Windows.
    return np.array([np.nan if "#" in word else float(word) for word in text.split()]).reshape(4, 4)


def _ply_vertices(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        header = file.read(_PLY_HEADER_BYTES).partition(b"end_header")[0]
        file.seek(len(header))
        file.readline(_PLY_HEADER_BYTES)
        opening, first, *_ = header.decode("latin-1").split("\nelement ")
        (name, count), *properties = (line.split() for line in first.splitlines())
        if name != "vertex" or int(count) > path.stat().st_size:
            raise ValueError("its vertices do not come first, whole")
        order: Literal["<", ">"] = ">" if "format binary_big_endian" in opening else "<"
        layout = [
            (words[2], np.dtype(_PLY_TYPES.get(words[1], words[1])).newbyteorder(order))
            for words in properties
            if words[0] == "property"
        ]
        if "format ascii" in opening:
            vertices = np.loadtxt(file, layout, max_rows=int(count), ndmin=1)
        else:
            vertices = np.fromfile(file, layout, int(count))
    if len(vertices) != int(count):
        raise ValueError(f"it holds {len(vertices)} of {count} vertices")
    return vertices
