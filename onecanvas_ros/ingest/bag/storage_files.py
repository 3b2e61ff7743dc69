"""Finds a recording's storage files, in order."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePath

from ruamel.yaml import YAML, YAMLError

from onecanvas_ros.core.errors import RecordingError

_STORAGE = re.compile(r"(?P<run>.*?)(_(?P<split>\d+))?\.(mcap|db3|bag)(\.zstd)?")
_KINDS = (
    "Give a ROS 2 bag folder, a .mcap, .db3 or ROS 1 .bag file, a saved memory, a video or a "
    "folder of photos."
)


@dataclass(frozen=True)
class Listing:
    """The files that are there, and what metadata.yaml, where it can be read, adds to that."""

    files: list[Path]
    missing: list[str]
    promised_messages: int = 0


def list_storage(source: Path) -> Listing:
    folder = source.parent if source.name == "metadata.yaml" else source
    if not source.exists():
        raise RecordingError(f"{source} does not exist.", _KINDS)
    if not folder.is_dir():
        if not _STORAGE.fullmatch(source.name):
            raise RecordingError(f"{source} is not a recording.", _KINDS)
        return Listing([source], [])

    # A file that was being compressed when the power went exists twice; the plain one is whole.
    present = {
        path.name.removesuffix(".zstd"): path
        for path in sorted(folder.iterdir(), reverse=True)
        if _STORAGE.fullmatch(path.name) and not path.name.startswith(".") and path.is_file()
    }
    listed, promised = _read_metadata(folder / "metadata.yaml")
    runs = {_place(name)[0] for name in present if name in listed}
    runs = runs or {_place(name)[0] for name in present}
    if not runs:
        inner = sorted(str(path.parent) for path in folder.glob("*/metadata.yaml"))
        hint = f"Did you mean {' or '.join(inner[:8])}?" if inner else _KINDS
        raise RecordingError(f"{folder} holds no .mcap, .db3 or .bag file.", hint)
    if len(runs) > 1 and not present.keys() & listed:
        raise RecordingError(
            f"{folder} holds several recordings: {', '.join(sorted(present)[:12])}.",
            "Give one file, or a folder with the splits of one recording.",
        )
    names = sorted((name for name in present if _place(name)[0] in runs), key=_place)
    # If none of the listed names is there, the files were renamed rather than lost.
    missing = [name for name in listed if name not in present] if present.keys() & listed else []
    return Listing([present[name] for name in names], missing or _gaps(names), promised)


def _gaps(names: list[str]) -> list[str]:
    """The first file of each gap in the numbering of sorted splits."""
    gaps = []
    for before, after in pairwise(names):
        (run, split), (next_run, next_split) = _place(before), _place(after)
        if run == next_run and 0 <= split < next_split - 1:
            gaps.append(f"{run}_{split + 1}{PurePath(before).suffix}")
    return gaps


def _place(name: str) -> tuple[str, int]:
    match = _STORAGE.fullmatch(name)
    assert match
    return match["run"], int(match["split"] or -1)


def _read_metadata(path: Path) -> tuple[list[str], int]:
    """The storage files alone are read for messages, so metadata that is unusable is no loss."""
    try:
        bag = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
        names = [PurePath(name).name.removesuffix(".zstd") for name in bag["relative_file_paths"]]
        return names, int(bag["message_count"])
    except (OSError, YAMLError, KeyError, TypeError, ValueError):
        return [], 0
