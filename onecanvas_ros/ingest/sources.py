"""What commands, evaluation and training need to know of a source of any kind."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from onecanvas_ros.core.errors import RecordingError
from onecanvas_ros.core.records import Origin
from onecanvas_ros.ingest import video
from onecanvas_ros.ingest.bag.storage_files import list_storage
from onecanvas_ros.memory import Memory, archive

_log = logging.getLogger(__name__)


def source_files(source: Path) -> Sequence[Path]:
    """Raises if it is no source, before anything is downloaded."""
    if archive.is_saved_memory(source):
        return [source]
    return video.files(source) if video.is_footage(source) else list_storage(source).files


def is_recording(source: Path) -> bool:
    """Only a recording is played, by `Replay`. Any other source goes to `take_whole`."""
    return not (archive.is_saved_memory(source) or video.is_footage(source))


def take_whole(
    source: Path, memory: Memory, until_s: float | None, on_progress: Callable[[float], None]
) -> None:
    """Fill a memory from a saved one, from a video, which `until_s` may cut short, or photos."""
    if not archive.is_saved_memory(source):
        video.observe(source, memory, until_s, on_progress)
    elif until_s is None:
        archive.load(source, memory)
    else:
        raise RecordingError(f"{source} is a saved memory, of one moment.", "Leave out --at.")


def default_origin(source: Path, memory: Memory) -> Origin:
    """Where the robot stood in a memory that was filled from `source`, or else its camera."""
    if robot := memory.place.origin:
        return robot
    _log.warning("%s does not say where the robot stood, so its camera is the origin.", source)
    return Origin.camera()
