"""Keyframes of scans, recordings and simulated drives, made as the node would make them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import Frame, Keyframe, TokenLayout
from onecanvas_ros.datasets.moments import walk
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.datasets.scenes import read_scene
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.keyframes import make_keyframe
from onecanvas_ros.sim.camera import lens
from onecanvas_ros.sim.drive import HEIGHT, WIDTH, Drive


def scan_keyframes(
    root: Path, dataset: str, scene: str, config: Config, layout: TokenLayout
) -> list[Keyframe]:
    frames = read_scene(root, dataset, scene, config.memory.max_frames, config.model.image_size)
    return [make_keyframe(each, layout, config.model.pixel_budget) for each in frames]


def bag_keyframes(bag: Path, config: Config, layout: TokenLayout) -> tuple[Keyframe, ...]:
    """All that is remembered at its end."""
    memory = Memory(config, layout)
    for _, shown in walk(bag, [Question(id="", text="?", answers=())], memory):
        if isinstance(shown, OneCanvasError):
            raise type(shown)(f"In {bag}: {shown.cause}", shown.remedy)
    return memory.keyframes


def drive_frames(drive: Drive, interval_s: float) -> Iterator[tuple[float, Frame]]:
    for at_s in np.arange(0, drive.scenario.seconds, interval_s).tolist():
        rgb, depth_m, things = drive.view(at_s)
        drive.note_sightings(things, at_s)
        pose = drive.world_from_camera(at_s)
        yield at_s, Frame(rgb, depth_m, lens(WIDTH, HEIGHT), pose, round(at_s * 1e9))
