"""The demo checkpoint's recipe: a base, then the two ordinary stages, then the export."""

import logging
import math
from pathlib import Path
from typing import Any

from onecanvas_ros.core.config import Config, ModelConfig
from onecanvas_ros.model.checkpoint import read_checkpoint
from onecanvas_ros.model.loading import load_metric_embedding
from onecanvas_ros.training import export, runs
from onecanvas_ros.training.config import ADAPT_DEMO, CanvasTrainConfig
from onecanvas_ros.training.data import Data
from onecanvas_ros.training.demo import network, vocabulary
from onecanvas_ros.training.demo.pretrain import train_base
from onecanvas_ros.training.gate_calibration import mean_norm
from onecanvas_ros.training.stages import train_adapt, train_curriculum

_log = logging.getLogger(__name__)
_SMALL: dict[str, Any] = {"recompute": False, "dropout": 0, "embedding_rate_factor": 1}
RECIPES = {
    "vision": CanvasTrainConfig(steps=2500, batch=16, device_batch=16, rate=3e-3, optimizer="muon"),
    "text": CanvasTrainConfig(
        steps=4000,
        batch=4,
        device_batch=2,
        rate=3e-3,
        weight_decay=0.2,
        optimizer="muon",
        validation_samples=3600,
        validation_steps=500,
        **_SMALL,
    ),
    "curriculum": CanvasTrainConfig(
        steps=100, batch=16, device_batch=8, rank=8, alpha=16, rate=1e-4, **_SMALL
    ),
    "adapt": ADAPT_DEMO.changed(
        {"steps": 600, "held_out_share": 0.1, "validation_samples": 2400, "validation_steps": 200}
    ),
}
DRIVES = {"curriculum": 12, "adapt": 80}


def train_demo(folder: Path, share: float) -> tuple[Path, list[dict[str, Any]]]:
    """The checkpoint's folder, and its stages. `share` scales the steps and the data."""
    recipes = {
        name: each.model_copy(
            update={
                key: math.ceil(share * getattr(each, key))
                for key in ("steps", "validation_samples")
            }
        )
        for name, each in RECIPES.items()
    }
    data = {name: Data(drives=math.ceil(share * count)) for name, count in DRIVES.items()}
    base, model = folder / "base", folder / "model"
    with runs.opened(folder, {"stage": "demo", "share": share}, is_main=True):
        if not base.exists():
            _log.info("1 of 3: the vision and text towers, side by side")
            train_base({name: recipes[name] for name in ("vision", "text")}, folder, base)
        if not model.exists():
            _log.info("2 of 3: the curriculum")
            first = recipes["curriculum"].changed({"pinned_ratio": _present_ratio(base)})
            train_curriculum(data["curriculum"], _from(base), first, folder / "curriculum")
            _log.info("3 of 3: simulated drives")
            train_adapt(
                data["adapt"], _from(folder / "curriculum"), recipes["adapt"], folder / "adapt"
            )
            export.export(folder / "adapt", model, ModelConfig())
    return model, export.read_lineage(model)


def _from(start: Path) -> Config:
    return Config(model={"name": str(start.resolve()), "device": "cpu"})


def _present_ratio(base: Path) -> float:
    """The base has found a scale for its metric embedding, and pinning should keep it."""
    spec = read_checkpoint(_from(base).model).embedding
    return round(mean_norm(load_metric_embedding(spec, network.WIDTH)) / vocabulary.STRENGTH, 3)
