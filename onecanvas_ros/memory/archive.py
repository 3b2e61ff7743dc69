"""A saved memory: a zip of a JSON manifest and images, which docs/memory.md describes."""

import dataclasses
import io
import logging
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from onecanvas_ros.core import atomic_io, limits
from onecanvas_ros.core.errors import OneCanvasError, StorageError
from onecanvas_ros.core.geometry import lift_cells, sample_cells
from onecanvas_ros.core.records import (
    BaseHeight,
    Change,
    Frame,
    Keyframe,
    check_image_size,
    checked_pose,
    checked_rgb,
)
from onecanvas_ros.memory import backups
from onecanvas_ros.memory.changes import Ledger
from onecanvas_ros.memory.keyframes import moved, resized, with_images
from onecanvas_ros.memory.map_anchor import MapAnchor, Matrix
from onecanvas_ros.memory.store import Memory

_log = logging.getLogger(__name__)
VERSION = 1
_MANIFEST = "onecanvas-memory.json"
_MOST_CHANGES = limits.CHANGES + limits.DOUBTFUL_CHANGES
_PLAIN = "appeared", "before_ns", "noticed_ns", "area_m2", "held_s"  # fields of a change


class _Entry(BaseModel, allow_inf_nan=False):
    stamp_ns: int = Field(gt=-(2**63), lt=2**63)
    camera: str
    intrinsics: tuple[float, float, float, float]
    fixed_from_camera: Matrix
    cells_m: list[list[float | None]]
    estimated: bool = False
    base: BaseHeight | None = None


class _ChangeEntry(BaseModel, allow_inf_nan=False):
    """In the fixed frame. Each has two of the past frames: before, and after."""

    appeared: bool
    points_m: list[tuple[float, float, float]] = Field(min_length=1, max_length=4096)
    before_ns: int = Field(gt=-(2**63), lt=2**63)
    noticed_ns: int = Field(gt=-(2**63), lt=2**63)
    area_m2: float
    held_s: float


class _Version(BaseModel):
    version: int


class _Manifest(_Version):
    place: MapAnchor
    keyframes: list[_Entry] = Field(min_length=1, max_length=limits.STORED_KEYFRAMES)
    past: list[_Entry] = Field(default=[], max_length=2 * _MOST_CHANGES)
    changes: list[_ChangeEntry] = Field(default=[], max_length=_MOST_CHANGES)


def is_saved_memory(path: Path) -> bool:
    """Whether a file begins as a saved memory does, even if the rest of it is damaged."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(30 + len(_MANIFEST))[30:] == _MANIFEST.encode()
    return False


def save(
    keyframes: Sequence[Keyframe],
    path: Path,
    place: MapAnchor,
    back_up: Callable[[Path], None] | None = backups.back_up,
) -> int:
    """Replace the file whole or not at all, and return the number of keyframes in it.

    `back_up` moves a memory that is there out of the way. Give None only if this one continues it.
    """
    keyframes = [each for each in keyframes if np.isfinite(each.fixed_from_camera).all()]
    if not keyframes:
        raise StorageError("The memory is empty, so nothing was saved.", "Observe frames first.")
    try:
        path = path.resolve()
        back_up = back_up if path.exists() else None
        for each in [path, *backups.backup_paths(path)] if back_up else [path]:
            if each.exists() and not is_saved_memory(each):
                raise StorageError(
                    f"{each} exists and is not a saved memory.", "Move it, or choose another name."
                )
        path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in path.parent.iterdir():  # of a process that was killed while saving
            if leftover.name.startswith(atomic_io.partial_prefix(path)):
                leftover.unlink(missing_ok=True)
        with atomic_io.replacing(path) as partial:
            partial.touch(0o600, exist_ok=False)
            with partial.open("r+b") as file, zipfile.ZipFile(file, "w") as archive:
                _write(archive, keyframes, place)
            if back_up:
                back_up(path)
                _log.info("The memory that was in %s is now in %s.1", path, path)
        atomic_io.sync(path.parent)
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Cannot save to {path}: {getattr(error, 'strerror', error)}.",
            "Any earlier save is still whole. Free some space, or choose another place.",
        ) from error
    return len(keyframes)


def _write(archive: zipfile.ZipFile, keyframes: Sequence[Keyframe], place: MapAnchor) -> None:
    changes, count = Ledger(keyframes).changes, len(keyframes)
    views = [view for each in changes for view in (each.before, each.after)]
    keyframes = [*keyframes, *views]
    entries = [
        _Entry(
            stamp_ns=each.stamp_ns,
            camera=each.camera,
            intrinsics=dataclasses.astuple(each.photo.intrinsics),
            fixed_from_camera=each.fixed_from_camera.ravel().tolist(),
            cells_m=[
                [None if np.isnan(cell) else cell for cell in row]
                for row in each.points_camera_m[..., 2].tolist()
            ],
            estimated=each.estimated,
            base=each.base,
        )
        for each in keyframes
    ]
    manifest = _Manifest(
        version=VERSION,
        place=place,
        keyframes=entries[:count],
        past=entries[count:],
        changes=[
            _ChangeEntry(
                **{name: getattr(each, name) for name in _PLAIN}, points_m=each.points_m.tolist()
            )
            for each in changes
        ],
    )
    archive.writestr(_MANIFEST, manifest.model_dump_json(), zipfile.ZIP_DEFLATED)
    for index, each in enumerate(keyframes):
        photo = each.photo
        archive.writestr(f"{index}/colour.jpg", photo.jpeg)
        for name, pixels in (("depth", photo.depth_mm), ("resized", photo.image[..., ::-1])):
            archive.writestr(f"{index}/{name}.png", cv2.imencode(".png", pixels)[1].tobytes())


def load(path: Path, memory: Memory, fixed_from_saved: np.ndarray | None = None) -> None:
    """Add a saved memory: moved by a transform, or else in its own frame or in `frames.fixed`."""
    keyframes, place = read(path, memory)
    wanted = memory.config.frames.fixed.lstrip("/")
    if fixed_from_saved is None and place.fixed_frame and wanted not in ("", place.fixed_frame):
        if wanted != place.map_frame or not place.map_from_fixed:
            raise StorageError(
                f"{path} was saved in {place.fixed_frame!r}, and cannot tell where {wanted!r} is.",
                "Leave frames.fixed unset.",
            )
        fixed_from_saved = np.reshape(place.map_from_fixed, (4, 4))
    if fixed_from_saved is not None:
        keyframes = moved(keyframes, checked_placement(fixed_from_saved))
        place = place.moved(np.asarray(fixed_from_saved, float), wanted)
    if memory.keyframes:
        memory.place.geometry_checked = False
    else:
        memory.place = place
    memory.restore(keyframes)


def read(path: Path, memory: Memory) -> tuple[list[Keyframe], MapAnchor]:
    """Keyframes cut for this memory's model, still in the frame that they were saved in."""
    try:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise ValueError("it is not a regular file")
        with zipfile.ZipFile(path) as archive:
            text = _member(archive, _MANIFEST, limits.MANIFEST_BYTES)
            if (version := _Version.model_validate_json(text).version) != VERSION:
                raise StorageError(
                    f"{path} has format version {version}, and this release reads {VERSION}.",
                    "Upgrade onecanvas_ros.",
                )
            manifest = _Manifest.model_validate_json(text)
            if manifest.place.map_from_fixed:
                checked_pose(np.reshape(manifest.place.map_from_fixed, (4, 4)))
            frames = [
                _keyframe(archive, index, entry, memory)
                for index, entry in enumerate([*manifest.keyframes, *manifest.past])
            ]
            keyframes, past = frames[: len(manifest.keyframes)], frames[len(manifest.keyframes) :]
            ledger = Ledger([])
            ledger.changes = [
                Change(
                    points_m=np.array(each.points_m),
                    before=before,
                    after=after,
                    **each.model_dump(include=set(_PLAIN)),
                )
                for each, before, after in zip(manifest.changes, past[::2], past[1::2], strict=True)
            ]
            keyframes = ledger.stored_in(keyframes, limits.CHANGES)
    except StorageError:
        raise
    except (
        OSError,
        EOFError,
        KeyError,
        ValueError,
        RuntimeError,
        zlib.error,
        zipfile.BadZipFile,
        Image.DecompressionBombError,
        OneCanvasError,
    ) as error:
        detail = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise StorageError(
            f"Cannot read {path} as a saved memory: {detail[:300].rstrip('.')}.",
            "Give a whole file that 'save' wrote.",
        ) from error
    return keyframes, manifest.place


def _member(archive: zipfile.ZipFile, name: str, limit: int = limits.MESSAGE_BYTES) -> bytes:
    if archive.getinfo(name).file_size > limit:
        raise ValueError(f"{name} is over {limit:,} bytes")
    return archive.read(name)


def _opened(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=("JPEG", "PNG"))
    check_image_size(*image.size)
    return image


def _keyframe(archive: zipfile.ZipFile, index: int, entry: _Entry, memory: Memory) -> Keyframe:
    jpeg, depth, small = (
        _member(archive, f"{index}/{name}") for name in ("colour.jpg", "depth.png", "resized.png")
    )
    image, cells_m = np.array(_opened(small)), np.array(entry.cells_m, np.float32)
    if cells_m.ndim != 2 or not cells_m.size:
        raise ValueError(f"keyframe {index} has no cells")
    colour, layout, budget = _opened(jpeg), memory.layout, memory.config.model.pixel_budget
    width, height = colour.size
    rows, columns = grid_hw = layout.grid_hw(height, width, budget)
    image_shape = rows * layout.cell_px, columns * layout.cell_px, 3
    # On the grid that it was saved with, the model sees exactly what it saw then.
    same_grid = (image.shape, cells_m.shape) == (image_shape, grid_hw)
    if same_grid:
        colour.draft(colour.mode, (1, 1))  # decoded only to find damage, so at the smallest scale
    rgb = checked_rgb(np.array(colour))
    frame = Frame(
        np.broadcast_to(rgb[0, 0], (height, width, 3)),
        np.array(_opened(depth)) / np.float32(1000),
        entry.intrinsics,
        np.reshape(entry.fixed_from_camera, (4, 4)),
        entry.stamp_ns,
        entry.camera,
        entry.estimated,
        entry.base,
    )
    made = with_images(frame, image if same_grid else resized(rgb, layout, budget), jpeg, layout)
    if same_grid:
        points_m = lift_cells(cells_m, frame.intrinsics, (height, width))
    else:
        # What had gone must not return on this other grid.
        shown = np.isfinite(sample_cells(cells_m, grid_hw))
        points_m = np.where(shown[..., None], made.points_camera_m, np.nan)
    return dataclasses.replace(made, points_camera_m=points_m, restored=True)


def checked_placement(fixed_from_saved: np.ndarray) -> np.ndarray:
    pose = checked_pose(np.array(fixed_from_saved, dtype=float), "fixed_from_saved")
    if not np.isfinite(pose).all():
        raise StorageError("fixed_from_saved is not finite.", "Give a rigid 4x4 transform.")
    return pose
