"""File layouts and shared helpers for ScanNet, ScanNet++ and ARKitScenes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.errors import DatasetError, SensorError
from onecanvas_ros.core.geometry import Pinhole


class _Dataset(NamedTuple):
    folders: tuple[str, ...]  # accepted names of the dataset's folder
    parents: tuple[str, ...]  # subfolders that may hold its scenes
    remedy: str


_DATASETS = {
    "scannet": _Dataset(
        ("scannet", "ScanNet"),
        ("scans", "scannet_preprocessed", "scannet_annotations", "scans_test"),
        "Request ScanNet at https://github.com/ScanNet/ScanNet, download each scene's .sens, .txt "
        "and _vh_clean_2.ply, and export color, depth and pose with its SensReader.",
    ),
    "scannetpp": _Dataset(
        ("scannetpp", "ScanNetpp", "ScanNet++", "scannet++"),
        ("data",),
        "Request ScanNet++ at https://kaldir.vc.in.tum.de/scannetpp, download each scene's iPhone "
        "data, and extract rgb and depth with https://github.com/scannetpp/scannetpp.",
    ),
    "arkitscenes": _Dataset(
        ("arkitscenes", "ARKitScenes"),
        ("raw/Validation", "raw/Training", "Validation", "Training"),
        "Download the raw vga_wide, lowres_depth, lowres_wide_intrinsics and lowres_wide.traj with "
        "download_data.py of https://github.com/apple/ARKitScenes.",
    ),
}


@dataclass(frozen=True, eq=False)
class View:
    """One frame of a scan, before its pixels are read.

    Attributes:
        lens: in pixels of the depth image, which covers the view of the colour image.
        quarter_turns: clockwise, that stand the images upright. Lens and pose are of the images
            as they are stored.
    """

    colour: Path
    depth: Path
    lens: Pinhole
    fixed_from_camera: np.ndarray
    quarter_turns: int = 0


@dataclass(frozen=True)
class Scan:
    """One scene under a data root, which may also be its dataset's own folder."""

    root: Path
    dataset: str
    name: str

    def __post_init__(self) -> None:
        if self.dataset not in _DATASETS:
            raise DatasetError(
                f"There is no reader for the dataset {self.dataset!r}.",
                f"Name one of: {', '.join(_DATASETS)}.",
            )
        if not re.fullmatch(r"\w[\w.-]{0,99}", self.name):
            raise DatasetError(f"{self.name!r} is not a scene's name.", "Give its folder's name.")

    def find(self, *names: str) -> Path:
        """The first of these files or folders of the scene that exists."""
        dataset = _DATASETS[self.dataset]
        folders = [
            self.root / top / parent / self.name
            for top in (*dataset.folders, "")
            for parent in (*dataset.parents, "")
        ]
        present = [folder for folder in folders if folder.is_dir()]
        for path in (folder / name for name in names for folder in present):
            if path.exists():
                return path
        raise self.error(f"{(present or folders)[0] / names[-1]} is missing.")

    def error(self, cause: str) -> DatasetError:
        return DatasetError(cause, _DATASETS[self.dataset].remedy)

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Turn read and parse errors into a `DatasetError` that names the file."""
        try:
            yield
        except FileNotFoundError as error:
            raise self.error(f"{error.filename or path} is missing.") from error
        except SensorError as error:
            raise self.error(f"{path} is unusable. {error.cause}") from error
        except (ArithmeticError, LookupError, OSError, TypeError, ValueError) as error:
            detail = f"{type(error).__name__}: {str(error)[:200].rstrip('.')}"
            raise self.error(f"{path} is damaged ({detail}).") from error


def by_number(folder: Path, suffix: str) -> dict[float, Path]:
    """A folder's files, in the order of the frame number or time that ends each name."""
    numbered = re.compile(rf"(?:\w*_)?(\d+(?:\.\d+)?){re.escape(suffix)}")
    found = ((numbered.fullmatch(path.name), path) for path in folder.iterdir())
    return dict(sorted((float(match[1]), path) for match, path in found if match))


def evenly(available: int, count: int) -> list[int]:
    """Evenly spaced indices without repeats, first and last included, as in the benchmarks."""
    return np.linspace(0, available - 1, min(count, available)).astype(int).tolist()
