"""Tells footage from a recording, and fills a memory from it."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import ConfigError, RecordingError
from onecanvas_ros.core.geometry import Pinhole, camera_heading
from onecanvas_ros.depth.unposed import GeometryPredictor
from onecanvas_ros.ingest.video import photos, reader
from onecanvas_ros.ingest.video.stills import Still
from onecanvas_ros.memory import Memory

_BAG_FILES = "metadata.yaml", "*/metadata.yaml", "*.mcap*", "*.db3*", "*.bag"


def is_footage(source: Path) -> bool:
    """A picture that lies beside a recording does not make that folder one of photos."""
    try:
        if not source.is_dir():
            return source.is_file() and source.suffix.lower() in photos.SUFFIXES | reader.SUFFIXES
        has_bag = any(any(source.glob(pattern)) for pattern in _BAG_FILES)
        return not has_bag and bool(photos.list_photos(source))
    except OSError as error:
        raise RecordingError(
            f"Cannot read {source}: {error.strerror}.", "Check its access."
        ) from error


def files(source: Path) -> list[Path]:
    return photos.list_photos(source) if source.is_dir() else [source]


def read(source: Path, count: int, until_s: float | None = None) -> list[Still]:
    """At most so many images, evenly spread."""
    if source.is_file() and source.suffix.lower() in reader.SUFFIXES:
        return reader.read_video(source, count, until_s)
    if until_s is not None:
        raise RecordingError(f"Photos such as {source} have no timeline.", "Leave out --at.")
    return photos.read_photos(files(source), count)


def observe(
    source: Path,
    memory: Memory,
    until_s: float | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> None:
    """Remember the footage with predicted geometry. The robot is where its last image was taken."""
    config = memory.config
    if not config.depth.fallback:
        raise ConfigError(f"{source} has no depth, and depth.fallback is off.", "Turn it on.")
    stills = read(source, config.memory.max_frames, until_s)
    lens = _given_lens(config, stills)
    frames = GeometryPredictor(config)([each.rgb for each in stills], lens, on_progress)
    for frame, still in zip(frames, stills, strict=True):
        memory.observe(dataclasses.replace(frame, stamp_ns=round(still.at_s * 1e9)))
    x_m, y_m, z_m = frames[-1].fixed_from_camera[:3, 3].tolist()
    memory.place.robot = x_m, y_m, z_m, camera_heading(frames[-1].fixed_from_camera)


def _given_lens(config: Config, stills: list[Still]) -> Pinhole | None:
    if not config.camera.intrinsics:
        return None
    if len({each.full_hw for each in stills}) > 1:
        raise ConfigError(
            "camera.intrinsics is set, but the images are of several sizes.",
            "Leave it out, or give only the images that it is for.",
        )
    (height, width), (full_height, full_width) = stills[0].rgb.shape[:2], stills[0].full_hw
    return Pinhole(*config.camera.intrinsics).scaled(width / full_width, height / full_height)
