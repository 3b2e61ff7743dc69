"""Pretrains all weights, in place of a pretrained Qwen3-VL. Each tower gets one core."""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.loading import choose_dtype
from onecanvas_ros.training import export, trainer
from onecanvas_ros.training.config import CanvasTrainConfig
from onecanvas_ros.training.demo import network, oracle_canvases, vision_pretrain, vocabulary
from onecanvas_ros.training.demo.aux_losses import AuxLossModel, collate_aux
from onecanvas_ros.training.feature_cache import read_tensors
from onecanvas_ros.training.validation import score_exchange, validate

_QUESTIONS_PER_PACK = 38
_FIRST_HELD_OUT_PACK = 320_000_000


def _tower(name: str, model: CanvasModel) -> nn.Module:
    if name == "vision":
        return vision_pretrain.VisionRegressor(model.network.model.visual)
    for codes in (model.network.get_input_embeddings(), model.network.lm_head):
        codes.requires_grad_(False)
    return AuxLossModel(model)


def _train_tower(name: str, recipe: CanvasTrainConfig, folder: Path) -> trainer.Outcome:
    logging.basicConfig(format=f"{name}: %(message)s")
    logging.getLogger("onecanvas_ros").setLevel(logging.INFO)
    torch.set_num_threads(max(torch.get_num_threads() // 2, 1))
    model = network.untrained_model()
    bfloat16 = choose_dtype("auto", model.network.device) == torch.bfloat16
    fit = partial(trainer.fit, _tower(name, model), recipe, folder=folder / name, bfloat16=bfloat16)
    if name == "vision":
        views = partial(vision_pretrain.draw_view, layout=model.layout)
        return fit(
            views, partial(vision_pretrain.collate_views, processor=model.processor), quiet=True
        )
    draw = partial(
        oracle_canvases.oracle_pack,
        count=_QUESTIONS_PER_PACK,
        layout=model.layout,
        width=network.WIDTH,
    )
    count = 1 + recipe.validation_samples // _QUESTIONS_PER_PACK
    packs = [draw(_FIRST_HELD_OUT_PACK + at) for at in range(count)]
    validation = partial(validate, packs=packs, prompt=model.prompt, score=score_exchange)
    return fit(draw, partial(collate_aux, prompt=model.prompt), validation=validation)


def train_base(recipes: dict[str, CanvasTrainConfig], folder: Path, checkpoint: Path) -> None:
    """`recipes` has one for "vision" and one for "text"."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        jobs = {
            name: pool.submit(_train_tower, name, each, folder) for name, each in recipes.items()
        }
        outcomes = {name: job.result() for name, job in jobs.items()}
    model = network.untrained_model()
    stages: list[dict[str, Any]] = []
    for name, outcome in outcomes.items():
        _tower(name, model).load_state_dict(read_tensors(outcome.checkpoint / "model.safetensors"))
        train = recipes[name].model_dump(exclude_unset=True)
        stages.append({"stage": name, "train": train, "validation": outcome.scores})
    settings = {"data": {**network.SETTINGS, "phrasebook": vocabulary.PHRASEBOOK}, "training": {}}
    export.write_checkpoint(model, settings, stages, checkpoint)
