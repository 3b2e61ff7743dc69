"""Writes what was trained in the released layout: as an adapter, or merged into one checkpoint."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers.utils.logging import disable_progress_bar

from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.core.errors import StorageError
from onecanvas_ros.model.canvas_model import CanvasModel
from onecanvas_ros.model.checkpoint import VIEWS_SETTINGS, Checkpoint, read_checkpoint
from onecanvas_ros.model.hub import locate
from onecanvas_ros.model.loading import load_network, load_parts
from onecanvas_ros.model.metric_embedding import MetricEmbedding
from onecanvas_ros.training import runs
from onecanvas_ros.training.config import VIEWS

_METRIC = "base_model.model.metric."


def check_free(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise StorageError(f"{folder} exists already.", "Give --out a new or empty folder.")


@contextmanager
def whole(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, and rename it to `folder` once writing has succeeded."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            (partial := Path(scratch, folder.name)).mkdir()
            yield partial
            for each in partial.iterdir():  # safetensors writes owner-only files
                each.chmod(partial.stat().st_mode & 0o666)
            partial.rename(folder)
    except OSError as error:
        raise StorageError(
            f"Cannot write {folder}: {error}.", "Free some disk space, or choose another place."
        ) from error


def read_lineage(folder: Path) -> list[dict[str, Any]]:
    """The stages that made a checkpoint or an adapter, if it is one of ours."""
    try:
        return list(json.loads((folder / "lineage.json").read_bytes())["stages"])
    except (LookupError, OSError, TypeError, ValueError):
        return []


def _write_metadata(
    folder: Path, metric: MetricEmbedding, settings: dict[str, Any], lineage: dict[str, Any]
) -> None:
    # Loading folded any scale into the gate, and gate calibration replaced the fixed ratio.
    data = {**settings["data"], "depth_embed_fixed_ratio": 0.0, "curriculum_depth_scale": 1.0}
    torch.save(metric.stored(), folder / "depth_embedding.pt")
    runs.write_json(folder / "resolved_config.json", {"model": {}, **settings, "data": data})
    runs.write_json(folder / "lineage.json", lineage)


def restore_metric(metric: MetricEmbedding, saved: Path) -> None:
    """Load the metric embedding from a trainer checkpoint."""
    weights = load_file(saved / "adapter_model.safetensors")
    own = {key.removeprefix(_METRIC): each for key, each in weights.items() if _METRIC in key}
    metric.load_state_dict({**metric.state_dict(), **own})


def write_adapter(
    saved: Path, metric: MetricEmbedding, start: Checkpoint, stage: dict[str, Any], folder: Path
) -> None:
    """Convert a trainer checkpoint to an adapter for `model.adapters`."""
    earlier = ",".join(each.folder.name.replace(",", "") for each in start.adapters)
    settings = {
        "model": {"model_name_or_path": start.base.repository or start.base.folder.name},
        "data": start.settings,
        "training": {
            **stage["train"],
            "lora_checkpoint_merge": bool(earlier),
            "lora_checkpoint_path": earlier or None,
        },
    }
    with whole(folder) as partial:
        weights = load_file(saved / "adapter_model.safetensors")
        lora = {key: each for key, each in weights.items() if _METRIC not in key}
        save_file(lora, partial / "adapter_model.safetensors", {"format": "pt"})
        config = json.loads((saved / "adapter_config.json").read_bytes())
        config |= {"modules_to_save": None, "auto_mapping": None}
        runs.write_json(partial / "adapter_config.json", config)
        if start.merger_path:
            shutil.copy(start.merger_path, partial)
        before = read_lineage((start.base, *start.adapters)[-1].folder)
        _write_metadata(partial, metric, settings, {"stages": [*before, stage]})


def write_checkpoint(
    model: CanvasModel, settings: dict[str, Any], stages: list[dict[str, Any]], folder: Path
) -> None:
    disable_progress_bar()
    with whole(folder) as partial:
        model.network.save_pretrained(partial, max_shard_size="5GB")
        model.processor.save_pretrained(partial)
        _write_metadata(partial, model.metric, settings, {"stages": stages})


def export(run: Path, folder: Path, config: ModelConfig) -> list[dict[str, Any]]:
    """Merge a run's adapters into its base, in order. Returns the stages."""
    check_free(folder)
    if runs.read_record(run)["stage"] in VIEWS:
        return _export_views(run, folder, config)
    # Each adapter was trained on the earlier ones as they were merged in that run's precision.
    dtype = runs.read_record(run)["dtype"] if config.dtype == "auto" else config.dtype
    device = "cpu" if config.device == "auto" else config.device
    config = runs.trained_model(run, config.model_copy(update={"dtype": dtype, "device": device}))
    model = load_parts(read_checkpoint(config), config)
    settings = json.loads((run / runs.ADAPTER / "resolved_config.json").read_bytes())
    settings["training"] |= {"lora_checkpoint_merge": False, "lora_checkpoint_path": None}
    stages = read_lineage(run / runs.ADAPTER)
    write_checkpoint(model, settings, stages, folder)
    return stages


def _export_views(run: Path, folder: Path, config: ModelConfig) -> list[dict[str, Any]]:
    """Export a three-view run. It has no adapter to merge, so only the dtype changes."""
    source = locate(runs.trained_model(run, config).name)
    dtype = torch.float32 if config.dtype == "float32" else torch.bfloat16
    with whole(folder) as partial:
        for part in load_network(source, torch.device("cpu"), dtype):
            part.save_pretrained(partial)
        for name in (VIEWS_SETTINGS, "lineage.json"):
            shutil.copy(source.folder / name, partial)
    return read_lineage(folder)
