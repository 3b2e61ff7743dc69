"""The two stages. Each trains a fresh LoRA adapter and the metric embedding."""

import copy
import gc
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from peft import LoraConfig, get_peft_model
from torch import Tensor

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import DatasetError, InvalidQueryError
from onecanvas_ros.model.canvas_model import CanvasModel, release_device_memory
from onecanvas_ros.model.checkpoint import Checkpoint, read_checkpoint
from onecanvas_ros.model.loading import choose_device, choose_dtype, load_parts
from onecanvas_ros.training import curriculum, episodes, export, runs, trainer
from onecanvas_ros.training.config import CanvasTrainConfig
from onecanvas_ros.training.data import Data
from onecanvas_ros.training.feature_cache import FeatureCache
from onecanvas_ros.training.gate_calibration import hand_off
from onecanvas_ros.training.mixture import Mix, hold_out
from onecanvas_ros.training.packing import Exchange, Pack, collate
from onecanvas_ros.training.train_model import TrainModel
from onecanvas_ros.training.validation import score_exchange, validate

_log = logging.getLogger(__name__)
_PROJECTIONS = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]


@dataclass(frozen=True)
class _Run:
    folder: Path
    record: dict[str, Any]
    recipe: CanvasTrainConfig
    start: Checkpoint
    model: CanvasModel


def train_curriculum(
    data: Data, config: Config, recipe: CanvasTrainConfig, folder: Path
) -> dict[str, Any]:
    """Stage 1. Returns the stage's entry in the lineage, which has its validation scores."""
    with _started("curriculum", data, config, recipe, folder) as run:
        if run:
            run.model.prompt.templates = None  # the curriculum has phrasings of its own
            path = folder / runs.POOL
            sampler = curriculum.prepare(data, run.model, config, recipe, path)
            val_set = trainer.Samples(
                partial(sampler.draw, to_validate=True), recipe.validation_samples
            )
            _train(run, sampler.draw, val_set, curriculum.score, sampler.pool)
    return export.read_lineage(folder / runs.ADAPTER)[-1]


def train_adapt(
    data: Data, config: Config, recipe: CanvasTrainConfig, folder: Path, cache: Path | None = None
) -> dict[str, Any]:
    """Stage 2. Keeps the best checkpoint on held-out scenes, and returns its lineage entry."""
    with _started("adapt", data, config, recipe, folder) as run:
        if run:
            model, layout = run.model, run.model.layout
            _check_wording(data, model)
            features = FeatureCache(cache or folder / runs.FEATURES, model)
            found = episodes.read_episodes(data, features, config, layout)
            weights = {each.name: each.weight for each in data.public}
            weights |= dict.fromkeys((episodes.OWN, episodes.SIMULATED), recipe.own_weight)
            train_episodes, held_out = hold_out(found, recipe.held_out_share)
            draw = Mix(train_episodes, weights, recipe.pack, layout, recipe.seed).draw
            val_set = trainer.Samples(draw, 0)
            if held_out:
                count = math.ceil(recipe.validation_samples / recipe.pack)
                val_set = trainer.Samples(
                    Mix(held_out, weights, recipe.pack, layout, 0).draw, count
                )
            elif recipe.held_out_share:
                _log.warning("Too few scenes to hold one out; score the result on another drive.")
            real = torch.cat([draw(at).features[:1] for at in range(8)], dim=1)
            if (ratio := run.start.embedding.pinned_ratio) and not model.metric.handoff:
                hand_off(model.metric, ratio, real)
            _train(run, draw, val_set, score_exchange, real, keep_best=True)
    return export.read_lineage(folder / runs.ADAPTER)[-1]


def _check_wording(data: Data, model: CanvasModel) -> None:
    """Fail now, and not during training, if a small vocabulary cannot encode a text."""
    for _, questions in data.bags:
        for each in questions:
            try:
                model.prompt.after_canvas(each.text, marked=False)
                model.prompt.answer(each.answers[0])
            except InvalidQueryError as error:
                raise DatasetError(f"{each.where}: {error.cause}", error.remedy) from None


@contextmanager
def _started(
    stage: str, data: Data, config: Config, recipe: CanvasTrainConfig, folder: Path
) -> Iterator[_Run | None]:
    """None for a run that has finished already."""
    settings = runs.resolve_start(config.model)
    device, state = trainer.join(choose_device(settings.device)), PartialState()
    trainer.check_processes(recipe, state.num_processes)
    dtype = str(choose_dtype(settings.dtype, device)).removeprefix("torch.")
    settings = settings.model_copy(update={"device": str(device)})
    start = read_checkpoint(settings, to_train=True)
    record = {
        "stage": stage,
        "start": [each.label for each in (start.base, *start.adapters)],
        "dtype": dtype,
        "data": data.describe(),
        "train": recipe.model_dump(),
        "settings": config.model_dump(
            mode="json", exclude_defaults=True, exclude={"model": {"name", "adapters", "device"}}
        ),
    }
    with runs.opened(folder, record, state.is_main_process):
        if (folder / runs.ADAPTER).exists():
            _log.info("%s has finished already.", folder)
            yield None
            return
        torch.manual_seed(recipe.seed)
        with trainer.out_of_memory_errors():
            yield _Run(folder, record, recipe, start, load_parts(start, settings))
        state.wait_for_everyone()


def with_adapter(model: CanvasModel, recipe: CanvasTrainConfig) -> Any:
    """Wrap the model with a new LoRA adapter. `model` can then no longer encode or answer."""
    model.network.model.visual = None  # its features are on disk
    gc.collect()
    release_device_memory()
    if recipe.recompute:
        text = model.network.model.language_model
        getattr(text, f"{trainer.GRADIENT_CHECKPOINTING}_enable")({"use_reentrant": False})
    lora = LoraConfig(
        r=recipe.rank,
        lora_alpha=recipe.alpha,
        lora_dropout=recipe.dropout,
        target_modules=_PROJECTIONS,
        modules_to_save=["metric"],
    )
    torch.manual_seed(recipe.seed)
    return get_peft_model(TrainModel(model, recipe.pinned_ratio), lora)


def _train(
    run: _Run,
    draw: Callable[[int], Pack],
    val_set: Sequence[Pack] | trainer.Samples,
    score: Callable[[str, Exchange], float],
    real_features: Tensor,
    keep_best: bool = False,
) -> None:
    model, recipe, prompt = run.model, run.recipe, run.model.prompt
    metric = copy.deepcopy(model.metric)
    outcome = trainer.fit(
        with_adapter(model, recipe),
        recipe,
        draw,
        partial(collate, prompt=prompt),
        run.folder,
        bfloat16=run.record["dtype"] == "bfloat16",
        validation=partial(validate, packs=val_set, prompt=prompt, score=score)
        if val_set
        else None,
        keep_best=keep_best,
    )
    if PartialState().is_main_process:
        export.restore_metric(metric, outcome.checkpoint)
        if recipe.pinned_ratio:
            hand_off(metric, recipe.pinned_ratio, real_features)
        stage = {
            **{key: run.record[key] for key in ("stage", "data", "train")},
            "start": [
                each.repository or each.folder.name
                for each in (run.start.base, *run.start.adapters)
            ],
            "step": outcome.step,
            "validation": outcome.scores,
        }
        export.write_adapter(
            outcome.checkpoint, metric, run.start, stage, run.folder / runs.ADAPTER
        )
