"""Finds a model in a folder, or downloads it from Hugging Face."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from onecanvas_ros.core.errors import CheckpointError, DownloadError

_log = logging.getLogger(__name__)
SHIPPED = "demo", "demo-views"


class _LoggedProgress(tqdm):
    """Progress as whole lines, since `ros2 launch` and log files show no redrawn bar."""

    _INTERVAL_S = 10.0
    _shown_s = -_INTERVAL_S  # shared, as one download may drive several bars

    def __init__(self, *args: Any, **options: Any) -> None:
        options.pop("name", None)
        super().__init__(*args, **{**options, "disable": False, "leave": False, "position": 0})

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        due = time.monotonic() - _LoggedProgress._shown_s > self._INTERVAL_S
        if self.unit == "B" and self.n and due:
            _LoggedProgress._shown_s = time.monotonic()
            _log.info("Downloaded %.0f of %.0f MB", self.n / 1e6, (self.total or 0) / 1e6)
        return False


@dataclass(frozen=True)
class Source:
    """A folder that holds a model's small files, and its weights after `fetch_weights`."""

    name: str
    folder: Path
    repository: str = ""

    @property
    def label(self) -> str:
        return f"{self.repository}@{self.folder.name}" if self.repository else str(self.folder)

    def fetch_weights(self) -> None:
        if self.repository:
            # A snapshot's folder is named after its commit, so both downloads are of one revision.
            _download(self.repository, self.folder.name, ["*.safetensors"])


@contextmanager
def fetching(key: str) -> Iterator[None]:
    """Add the setting's name to download errors, which would otherwise suggest model.name."""
    try:
        yield
    except CheckpointError as error:
        raise type(error)(error.cause, f"{error.remedy} The setting is {key}.") from error


def is_folder(name: str) -> bool:
    """Whether a model's name is a path: it exists, or could not be a hub name."""
    repository = name.partition("@")[0]
    return os.path.lexists(name) or name.startswith(("/", ".", "~")) or repository.count("/") != 1


def locate(name: str) -> Source:
    """Find a folder or `owner/name[@revision]`, downloading everything but the weights."""
    if name in SHIPPED:
        if Path(name, "config.json").exists():
            _log.warning(
                "The model %r ships with the package; the folder here is ./%s.", name, name
            )
        return Source(name, Path(__file__).parents[1] / "checkpoints" / name)
    if not is_folder(name):
        repository, _, revision = name.partition("@")
        patterns = [
            "*.json",
            "*.jinja",
            "merges.txt",
            "spiece.model",
            "depth_embedding.pt",
            "visual_merger.pt",
        ]
        return Source(name, _download(repository, revision or None, patterns), repository)
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise CheckpointError(
            f"The model {name!r} is not a folder.",
            "Give a checkpoint's folder, or a Hugging Face name of the form owner/name.",
        )
    return Source(name, folder)


def _download(repository: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    progress = None if sys.stderr.isatty() else _LoggedProgress
    try:
        return Path(
            snapshot_download(
                repository, revision=revision, allow_patterns=patterns, tqdm_class=progress
            )
        )
    except Exception as error:  # the hub lets its HTTP client's and Xet's own errors through
        detail = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise DownloadError(
            f"{repository!r} is not a folder here, and downloading it from Hugging Face failed "
            f"({type(error).__name__}: {detail}).",
            "Check the name, the network and the free disk space, or copy the checkpoint from "
            "another machine and give its folder as the model.",
        ) from error
