"""Pretrains the vision tower to predict each cell's ground-truth feature."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from onecanvas_ros.core.records import Frame, TokenLayout
from onecanvas_ros.memory.keyframes import make_keyframe
from onecanvas_ros.model.canvas_model import patches
from onecanvas_ros.sim.camera import lens
from onecanvas_ros.sim.drive import HEIGHT, WIDTH
from onecanvas_ros.training import sim_questions
from onecanvas_ros.training.demo import network, oracle_features

_VIEWS_PER_DRIVE, _DRIVES_AT_ONCE, _REPEATS = 24, 128, 4
_FIRST_DRIVE = 10**7

View = tuple[np.ndarray, np.ndarray]  # an image, and its cells' true features


@lru_cache(maxsize=_DRIVES_AT_ONCE)
def _views(number: int, layout: TokenLayout) -> list[View]:
    drive = sim_questions.training_drive(_FIRST_DRIVE + number)
    views = []
    for at_s in np.random.default_rng(number).uniform(0, drive.scenario.seconds, _VIEWS_PER_DRIVE):
        rgb, depth_m, things = drive.view(at_s)
        frame = Frame(rgb, depth_m, lens(WIDTH, HEIGHT), np.eye(4), 0)
        features = oracle_features.true_features(
            drive.world_at(0), *oracle_features.shown(things), network.WIDTH
        )
        views.append((make_keyframe(frame, layout, WIDTH * HEIGHT).photo.image, features))
    return views


def draw_view(index: int, layout: TokenLayout) -> View:
    """Rendering costs as much as a training step, so views are reused, alternately mirrored."""
    repeat, within = divmod(index, _VIEWS_PER_DRIVE * _DRIVES_AT_ONCE)
    view, drive = divmod(within, _DRIVES_AT_ONCE)
    drive = (drive + view * repeat) % _DRIVES_AT_ONCE
    image, features = _views(repeat // _REPEATS * _DRIVES_AT_ONCE + drive, layout)[view]
    if repeat % 2:
        mirrored = features.reshape(*oracle_features.GRID_HW, -1)[:, ::-1]
        return image[:, ::-1].copy(), mirrored.reshape(features.shape)
    return image, features


def collate_views(views: Sequence[View], processor: Any) -> dict[str, Any]:
    images, features = zip(*views, strict=True)
    return {**patches(processor, images), "wanted": torch.from_numpy(np.concatenate(features))}


class VisionRegressor(nn.Module):
    """Trains with an MSE loss, so an ambiguous cell's feature is the mean of its candidates."""

    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.visual = visual

    def forward(
        self, pixel_values: Tensor, image_grid_thw: Tensor, wanted: Tensor
    ) -> dict[str, Tensor]:
        features = self.visual(pixel_values, grid_thw=image_grid_thw).pooler_output
        return {"loss": (features.float() - wanted).square().sum(dim=1).mean()}
