"""Stage 1 samples: synthetic boxes with the vision features of real patches."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor
from tqdm import tqdm

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.core.records import Keyframe, TokenLayout
from onecanvas_ros.datasets.curriculum import ORIGIN, Host, draw_sample
from onecanvas_ros.evaluation.metrics import score_answer
from onecanvas_ros.memory.canvas.placement import place
from onecanvas_ros.memory.keyframes import make_keyframe
from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.training import scenes
from onecanvas_ros.training.config import CanvasTrainConfig
from onecanvas_ros.training.data import Data
from onecanvas_ros.training.feature_cache import as_host, read_tensors, write_tensors
from onecanvas_ros.training.packing import Exchange, Pack
from onecanvas_ros.training.sim_questions import training_drive
from onecanvas_ros.training.validation import box_f1

_log = logging.getLogger(__name__)
_FRAMES_PER_SCENE, _MAX_ENCODED, _POOL_SIZE, _MIN_PATCHES = 8, 60_000, 20_000, 64


@dataclass(frozen=True)
class Curriculum:
    """`pool` is (1 + D, rows, width)."""

    hosts: Sequence[Host]
    pool: Tensor
    layout: TokenLayout
    seed: int

    def draw(self, index: int, to_validate: bool = False) -> Pack:
        rng = np.random.default_rng([self.seed, to_validate, index])
        sample = draw_sample(self.hosts, self.pool.shape[1], rng)
        return Pack(
            place(sample.points_m, sample.frame_index, sample.frame_count, ORIGIN, self.layout),
            self.pool[:, torch.from_numpy(sample.rows)],
            [Exchange(sample.question, sample.answer, sample.task, sample.marks)],
            sample.blank,
        )


def score(prediction: str, exchange: Exchange) -> float:
    if exchange.type == "readout":
        return box_f1(prediction, exchange.answer)
    said, true = (each.partition(" ")[0].rstrip(".") for each in (prediction, exchange.answer))
    if exchange.type in ("distance", "floor", "count", "side"):
        return score_answer(said, true)
    return float(said.lower() == true.lower())


def prepare(
    data: Data, model: CanvasModel, config: Config, recipe: CanvasTrainConfig, path: Path
) -> Curriculum:
    """The main process writes the feature pool and host scenes to a file, which all then read."""
    with PartialState().main_process_first():
        if not path.exists():
            write_tensors(_gather(data, model, config, recipe), path)
    stored = read_tensors(path)
    names = [each.name for each in fields(Host)]
    hosts = [
        Host(*(stored[f"{number}.{name}"].numpy() for name in names))
        for number in range(len(stored) // len(names))
    ]
    return Curriculum(hosts, stored["pool"], model.layout, recipe.seed)


def _gather(
    data: Data, model: CanvasModel, config: Config, recipe: CanvasTrainConfig
) -> dict[str, Tensor]:
    rng = np.random.default_rng(recipe.seed)
    stored: dict[str, Tensor] = {}
    encoded, patches, count = [], 0, 0
    found = _scenes(data, config, model.layout, recipe.hosts, rng)
    for keyframes in tqdm(found, "Reading scenes", unit=" scenes", disable=None, leave=False):
        host = as_host(keyframes)
        if not len(host.points_m):
            continue
        stored |= {f"{count}.{name}": torch.from_numpy(each) for name, each in vars(host).items()}
        count += 1
        # With few scenes, take more frames from each.
        frames = _FRAMES_PER_SCENE if len(data.scans) + data.drives >= 100 else len(keyframes)
        for at in rng.permutation(len(keyframes))[:frames] if patches < _MAX_ENCODED else ():
            encoded.append(model.features(keyframes[at]).cpu())
            patches += encoded[-1].shape[1]
    if patches < _MIN_PATCHES:
        raise DatasetError(
            f"The scenes have {patches} patches, too few to tell boxes apart.",
            "Give a longer recording, or add --sim 20.",
        )
    _log.info("Pool of %d patches; %d host scenes", min(patches, _POOL_SIZE), count)
    return {**stored, "pool": torch.cat(encoded, dim=1)[:, rng.permutation(patches)[:_POOL_SIZE]]}


def _scenes(
    data: Data, config: Config, layout: TokenLayout, most: int, rng: np.random.Generator
) -> Iterator[Sequence[Keyframe]]:
    length, scans = config.memory.max_frames, data.scans
    for bag, _ in data.bags:
        keyframes = scenes.bag_keyframes(bag, config, layout)
        for part in np.array_split(np.arange(len(keyframes)), math.ceil(len(keyframes) / length)):
            yield [keyframes[at] for at in part]
    for at in rng.permutation(len(scans))[:most]:
        assert data.root
        dataset, scene = scans[at]
        yield scenes.scan_keyframes(data.root, dataset, scene, config, layout)
    for number in range(min(data.drives, most)):
        drive = training_drive(number)
        frames = scenes.drive_frames(drive, drive.scenario.seconds / length)
        yield [make_keyframe(frame, layout, config.model.pixel_budget) for _, frame in frames]
