"""A run's folder: what it was started with, and the adapter that it leaves."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from onecanvas_ros.core.atomic_io import locked, replacing, writing
from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.core.config.loader import flatten
from onecanvas_ros.core.errors import RunError
from onecanvas_ros.model.checkpoint import read_views_checkpoint
from onecanvas_ros.model.hub import Source
from onecanvas_ros.training.config import INCIDENTAL

FORMAT = 1
RECORD = "training.json"
ADAPTER, WHOLE = "adapter", "model"  # where a finished run has what it trained
POOL, FEATURES = "pool.safetensors", "features"
_BEFORE_A_STEP = {RECORD, POOL, FEATURES, "tensorboard"}


def write_json(path: Path, value: object) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise RunError(
            f"{folder} is not a training run ({error}).", "Give the --out of 'onecanvas train'."
        ) from error
    if record.get("format") != FORMAT:
        raise RunError(f"{folder} was written by a later release.", "Upgrade onecanvas_ros.")
    return record


def trained_model(folder: Path, config: ModelConfig) -> ModelConfig:
    """A finished run's base, with all of its adapters in order."""
    record = read_record(folder)
    if record["stage"].startswith("demo"):
        raise RunError(f"{folder} holds several runs.", f"Its checkpoint is {folder / WHOLE}.")
    if (folder / WHOLE).is_dir():
        return config.model_copy(update={"name": str(folder.resolve() / WHOLE)})
    if not (folder / ADAPTER).is_dir():
        raise RunError(f"The run {folder} has not finished.", "Run its command again to resume it.")
    name, *earlier = record["start"]
    adapters = *earlier, str(folder.resolve() / ADAPTER), *config.adapters
    return config.model_copy(update={"name": name, "adapters": adapters})


def resolve_start(config: ModelConfig) -> ModelConfig:
    """The model to train on, which may be named by an earlier run's folder."""
    folder = Path(config.name).expanduser()
    return trained_model(folder, config) if (folder / RECORD).is_file() else config


def views_start(config: ModelConfig) -> tuple[Source, dict[str, Any]]:
    """`resolve_start` for a three-view stage; also returns the checkpoint's settings."""
    start = resolve_start(config)
    if start.adapters:
        raise RunError(
            f"{config.name} has adapters of the canvas method, which this stage would drop.",
            "Start from a plain Qwen3-VL, or from a run of 'train oms' or 'train vgr'.",
        )
    return read_views_checkpoint(start.name)


@contextmanager
def opened(folder: Path, record: dict[str, Any], is_main: bool) -> Iterator[None]:
    """Start a run in an empty folder, or check that the run in it has the same settings."""
    record = json.loads(json.dumps({"format": FORMAT, **record}))
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        visible = [each.name for each in folder.iterdir() if not each.name.startswith(".")]
        # A run that failed before its first checkpoint may restart with other settings.
        is_fresh = set(visible) <= _BEFORE_A_STEP
        if RECORD in visible and not is_fresh:
            _check_same(folder, read_record(folder), record)
        elif visible and RECORD not in visible:
            raise RunError(f"{folder} holds other files.", "Give --out a new or empty folder.")
    with locked(folder) if is_main else nullcontext():
        if is_main:
            if is_fresh and RECORD in visible and read_record(folder) != record:
                (folder / POOL).unlink(missing_ok=True)
            write_json(folder / RECORD, record)
        yield


def _check_same(folder: Path, earlier: dict[str, Any], now: dict[str, Any]) -> None:
    before, after = dict(flatten(earlier)), dict(flatten(now))
    for key in {**before, **after}:
        if before.get(key) != after.get(key) and key.removeprefix("train.") not in INCIDENTAL:
            values = f"{key} = {before.get(key)!r}, not {after.get(key)!r}"
            raise RunError(
                f"The run in {folder} has {'other questions' if 'sha256' in key else values}.",
                "Repeat its command to resume it, or give another --out.",
            )
