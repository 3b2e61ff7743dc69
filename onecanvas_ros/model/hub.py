"""Finds a model in a folder or in the cache, and only otherwise downloads it from Hugging Face."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from onecanvas_ros.core.errors import CheckpointError, DownloadError
from onecanvas_ros.model import hub_cache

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
    revision: str = ""  # as named; the folder is named after its commit

    @property
    def label(self) -> str:
        return f"{self.repository}@{self.folder.name}" if self.repository else str(self.folder)

    @property
    def weight_bytes(self) -> int:
        return sum(each.stat().st_size for each in self.folder.glob("*.safetensors"))

    def download_weights(self) -> None:
        if self.repository and not hub_cache.has_weights(self.folder):
            _download(self.repository, self.folder.name, hub_cache.WEIGHTS)
            if not hub_cache.has_weights(self.folder):
                raise CheckpointError(
                    f"{self.label} has no whole weights in the safetensors format.",
                    "Name a model or a revision that has them.",
                )

    def pin(self) -> None:
        """Have the name stand for this copy from now on."""
        if self.repository:
            hub_cache.pin(self.repository, self.revision, self.folder)

    def fetch_weights(self) -> None:
        self.download_weights()
        if self.repository and hub_cache.in_use(self.repository, self.revision) == self.folder:
            with suppress(OSError):  # a robot's disk may be read-only
                self.pin()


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
    """Find a folder or `owner/name[@revision]`, downloading what it lacks but for the weights."""
    if name in SHIPPED:
        if Path(name, "config.json").exists():
            _log.warning(
                "The model %r ships with the package; the folder here is ./%s.", name, name
            )
        return Source(name, Path(__file__).parents[1] / "checkpoints" / name)
    if not is_folder(name):
        return _from_hub(name)
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise CheckpointError(
            f"The model {name!r} is not a folder.",
            "Give a checkpoint's folder, or a Hugging Face name of the form owner/name.",
        )
    return Source(name, folder)


def cached(name: str) -> Source | None:
    """The model, if all of it is on this machine."""
    if is_folder(name):
        with suppress(CheckpointError):
            return locate(name)
        return None
    repository, revision = _parts(name)
    folder = hub_cache.in_use(repository, revision)
    whole = folder and hub_cache.is_whole(repository, folder)
    return Source(name, folder, repository, revision) if folder and whole else None


def newest(name: str) -> Source:
    """As `locate`, but what the hub has under that name now. It is not used until pinned."""
    if is_folder(name):
        return locate(name)
    repository, revision = _parts(name)
    folder = _download(repository, revision, hub_cache.SMALL_FILES)
    return Source(name, folder, repository, revision)


def _parts(name: str) -> tuple[str, str]:
    repository, _, revision = name.partition("@")
    return repository, revision or "main"


def _from_hub(name: str) -> Source:
    repository, revision = _parts(name)
    if folder := hub_cache.in_use(repository, revision):
        if not hub_cache.has_small_files(repository, folder):
            _download(repository, folder.name, hub_cache.SMALL_FILES)
        return Source(name, folder, repository, revision)
    try:
        return newest(name)
    except DownloadError:  # some commands need no weights
        folder = hub_cache.snapshot(repository, revision)
        if not (folder and hub_cache.has_small_files(repository, folder)):
            raise
        return Source(name, folder, repository, revision)


def _download(repository: str, revision: str, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import HfApi, constants, snapshot_download

    progress = None if sys.stderr.isatty() else _LoggedProgress
    try:
        # The download itself would wait for ever on a silent hub, and hide a refusal by
        # returning whatever is cached.
        timeout_s = constants.HF_HUB_ETAG_TIMEOUT
        commit = HfApi().model_info(repository, revision=revision, timeout=timeout_s).sha
        if folder := hub_cache.snapshot(repository, str(commit)):
            for file in hub_cache.damaged(folder, patterns):
                file.resolve().unlink(missing_ok=True)
                file.unlink(missing_ok=True)
        found = snapshot_download(
            repository, revision=revision, allow_patterns=[*patterns], tqdm_class=progress
        )
        if Path(found).name != commit:
            raise ConnectionError(f"the hub did not deliver {commit}")
        return Path(found)
    except Exception as error:  # the hub lets its HTTP client's and Xet's own errors through
        detail = str(error).strip().partition("\n")[0][:300].rstrip(".")
        if isinstance(error, json.JSONDecodeError):
            detail = "a web page answered instead, as on a network that wants a login"
        raise DownloadError(
            f"{repository!r} is not a folder here, and downloading it from Hugging Face failed "
            f"({type(error).__name__}: {detail}).",
            "Check the name, the network and the free disk space, and run 'onecanvas fetch'. Or "
            "copy the checkpoint from another machine and give its folder as the model.",
        ) from error
