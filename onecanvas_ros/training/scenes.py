"""Keyframes of scans, recordings and simulated drives, made as the node would make them."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import Frame, Keyframe, TokenLayout
from onecanvas_ros.datasets.scenes import read_scene
from onecanvas_ros.ingest.replay import Replay
from onecanvas_ros.ingest.sources import is_recording, take_whole
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.keyframes import make_keyframe
from onecanvas_ros.sim.camera import lens
from onecanvas_ros.sim.drive import HEIGHT, WIDTH, Drive

_log = logging.getLogger(__name__)


def scan_keyframes(
    root: Path, dataset: str, scene: str, config: Config, layout: TokenLayout
) -> list[Keyframe]:
    frames = read_scene(root, dataset, scene, config.memory.max_frames, config.model.image_size)
    return [make_keyframe(each, layout, config.model.pixel_budget) for each in frames]


def bag_keyframes(bag: Path, config: Config, layout: TokenLayout) -> tuple[Keyframe, ...]:
    """All that is remembered at its end."""
    bag, memory = bag.expanduser(), Memory(config, layout)
    if not is_recording(bag):
        take_whole(bag, memory, None, lambda share: None)
        return memory.keyframes
    with Replay(bag, memory) as replay:
        replay.play()
        try:
            replay.select()
        except OneCanvasError as error:
            raise type(error)(f"In {bag}: {error.cause}", error.remedy) from None
        for doubt in replay.geometry_doubts():
            _log.warning("%s", doubt)
    return memory.keyframes


def drive_frames(drive: Drive, interval_s: float) -> Iterator[tuple[float, Frame]]:
    for at_s in np.arange(0, drive.scenario.seconds, interval_s).tolist():
        rgb, depth_m, things = drive.view(at_s)
        drive.note_sightings(things, at_s)
        pose = drive.world_from_camera(at_s)
        yield at_s, Frame(rgb, depth_m, lens(WIDTH, HEIGHT), pose, round(at_s * 1e9))
