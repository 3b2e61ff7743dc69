"""Writes a canvas to a file, in the format that the file's suffix names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.memory.canvas.placement import Canvas
from onecanvas_ros.memory.canvas.render import draw, token_colours


def _write_png(canvas: Canvas, file: BinaryIO) -> None:
    Image.fromarray(draw(canvas)).save(file, "PNG", compress_level=3)


def _write_ply(canvas: Canvas, file: BinaryIO) -> None:
    header = [
        "ply",
        "format ascii 1.0",
        f"element vertex {len(canvas)}",
        *(f"property double {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        "end_header",
    ]
    rows = np.column_stack([canvas.points_m, token_colours(canvas)])
    np.savetxt(file, rows, "%.4f %.4f %.4f %d %d %d", header="\n".join(header), comments="")


def _write_npz(canvas: Canvas, file: BinaryIO) -> None:
    stamps_s = np.array([keyframe.stamp_ns / 10**9 for keyframe in canvas.keyframes])
    np.savez_compressed(
        file,
        points=canvas.points_m,
        position_ids=canvas.position_ids,
        stamps=stamps_s[canvas.frame_index],
    )


WRITERS: dict[str, Callable[[Canvas, BinaryIO], None]] = {
    ".png": _write_png,
    ".ply": _write_ply,
    ".npz": _write_npz,
}


@contextmanager
def created(path: Path) -> Iterator[BinaryIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            yield file
    except OSError as error:
        raise OneCanvasError(
            f"Cannot write {path}: {error.strerror}.", "Choose another place."
        ) from error


def write_canvas(canvas: Canvas, path: Path) -> None:
    write = WRITERS[path.suffix.lower()]
    with created(path) as file:
        write(canvas, file)
