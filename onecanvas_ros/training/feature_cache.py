"""Keeps the frozen vision tower's features on disk, so that each image is encoded once."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from onecanvas_ros.core.atomic_io import replacing
from onecanvas_ros.core.errors import StorageError
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.datasets.curriculum import Host
from onecanvas_ros.model.canvas_model import CanvasModel


@dataclass(frozen=True, eq=False)
class View:
    """What training needs of a keyframe. `features` is the file of its features."""

    points_m: np.ndarray
    fixed_from_camera: np.ndarray
    features: Path


def write_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    """Write atomically, even if several processes write the same file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, durable=False) as partial:
            save_file({name: each.contiguous().cpu() for name, each in tensors.items()}, partial)
    except (OSError, SafetensorError) as error:
        raise StorageError(
            f"Cannot write {path}: {error}.", "Free some disk space, or choose another folder."
        ) from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise StorageError(
            f"Cannot read {path}: {error}.", "Delete the cache, and run the command again."
        ) from error


def read_features(views: Sequence[View], cells: Sequence[np.ndarray]) -> Tensor:
    """(1 + D, N, width) of some cells of each view."""
    files = (read_tensors(each.features)["features"] for each in views)
    return torch.cat([each[:, own] for each, own in zip(files, cells, strict=True)], dim=1)


def as_host(keyframes: Sequence[Keyframe]) -> Host:
    points_m = np.concatenate([each.points_m for each in keyframes])
    frame_index = np.repeat(np.arange(len(keyframes)), [len(each.points_m) for each in keyframes])
    seen = np.isfinite(points_m).all(axis=1)
    photos = [each.photo for each in keyframes]
    half_view = [
        np.divide(p.source_hw[::-1], (p.intrinsics.fx, p.intrinsics.fy)) / 2 for p in photos
    ]
    cameras = np.array([each.fixed_from_camera for each in keyframes])
    return Host(points_m[seen], frame_index[seen], cameras, np.array(half_view))


class FeatureCache:
    """Keyed by hashes of the vision weights and the image, so entries are never stale."""

    def __init__(self, folder: Path, model: CanvasModel) -> None:
        digest = hashlib.sha256(model.processor.image_processor.to_json_string().encode())
        for weight in model.network.model.visual.parameters():
            digest.update(weight.detach().cpu().flatten().view(torch.uint8).numpy())
        self._folder = folder / digest.hexdigest()[:16]
        self._model = model

    def view(self, keyframe: Keyframe) -> View:
        image = np.ascontiguousarray(keyframe.photo.image)
        name = hashlib.sha256(f"{image.shape}".encode() + image.tobytes()).hexdigest()[:32]
        path = self._path(name)
        if not path.exists():
            write_tensors({"features": self._model.features(keyframe)}, path)
        return View(keyframe.points_m, keyframe.fixed_from_camera, path)

    def has_scan(self, identity: Sequence[object]) -> bool:
        return self._scan_path(identity).exists()

    def scan(
        self, identity: Sequence[object], read: Callable[[], Sequence[Keyframe]]
    ) -> list[View]:
        """A scan's views, cached by `identity`, so that its images are also read only once."""
        path = self._scan_path(identity)
        if not path.exists():
            views = [self.view(each) for each in read()]
            arrays = {
                "points_m": np.array([each.points_m for each in views]),
                "cameras": np.array([each.fixed_from_camera for each in views]),
                "names": np.array([list(each.features.stem.encode()) for each in views], np.uint8),
            }
            write_tensors({name: torch.from_numpy(each) for name, each in arrays.items()}, path)
        stored = {name: each.numpy().copy() for name, each in read_tensors(path).items()}
        paths = (self._path(each.tobytes().decode()) for each in stored["names"])
        return list(map(View, stored["points_m"], stored["cameras"], paths))

    def require_disk_space(self, needed_bytes: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if needed_bytes > (free := shutil.disk_usage(self._folder).free):
            raise StorageError(
                f"The scenes' features need {needed_bytes / 1e9:.0f} GB more, and "
                f"{self._folder.parent} has {free / 1e9:.0f} GB free.",
                "Give --cache a folder on a larger disk.",
            )

    def _path(self, name: str) -> Path:
        return self._folder / name[:2] / f"{name}.safetensors"

    def _scan_path(self, identity: Sequence[object]) -> Path:
        name = hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:32]
        return self._folder / "scans" / f"{name}.safetensors"
