"""Reads a checkpoint's settings, and refuses what could not be run as it was trained."""

import importlib.util
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onecanvas_ros.core.config import RELEASED_MODEL, ModelConfig
from onecanvas_ros.core.errors import CheckpointError, ConfigError
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.model.hub import Source, locate
from onecanvas_ros.model.question_templates import QuestionTemplates

# Training options that change inference, each with the one value that is implemented.
_ONLY_VALUE = {
    "projection_mode": "equirectangular",
    "use_depth_embedding": True,
    "depth_embed_cartesian_fourier_use_rmsnorm": False,
    "depth_embed_learned_scale": False,
    "inline_patch_override_rope": False,
    "use_inline_patch_embedding": False,
    "curriculum_zero_visual": False,
    "curriculum_single_patch_canvas": False,
    "depth_downsample": 1,
}
VIEWS_SETTINGS = "three_view.json"
_PUBLISHED = {"depth_embed_num_freqs": 16, "depth_embed_mlp_hidden": 64}
_COMPLETE_COPY = (
    f"Use a complete OneCanvas checkpoint, such as {RELEASED_MODEL}. 'onecanvas fetch --update' "
    "completes a cached one."
)


@dataclass(frozen=True)
class EmbeddingSpec:
    """The metric embedding's file, and the shape that the checkpoint's settings promise."""

    path: Path | None  # None for a plain Qwen3-VL, whose embedding is yet to be trained
    frequencies: int
    hidden: int
    per_channel_gate: bool
    scale: float
    pinned_ratio: float  # of a first stage's raw output, which only training can take


@dataclass(frozen=True)
class Checkpoint:
    base: Source
    adapters: tuple[Source, ...]
    layout: TokenLayout
    embedding: EmbeddingSpec
    merger_path: Path | None  # replaces the weights of the vision tower's merger
    settings: dict[str, Any]  # the `data` of resolved_config.json
    templates: QuestionTemplates | None

    @property
    def label(self) -> str:
        return " + ".join(source.label for source in (self.base, *self.adapters))


def missing_package(quantization: str) -> ConfigError | None:
    if quantization == "nf4" and not importlib.util.find_spec("bitsandbytes"):
        return ConfigError(
            "model.quantization=nf4 needs bitsandbytes.",
            "Run 'pip install bitsandbytes'; on a Jetson, build it from source.",
        )
    return None


def read_layout(config: ModelConfig) -> TokenLayout:
    """The layout alone, which for the released model needs no download."""
    if config.is_none or (config.name == RELEASED_MODEL and not config.adapters):
        return TokenLayout()
    return read_checkpoint(config).layout


def read_shape(base: Source) -> dict[str, Any]:
    """The config.json of a whole Qwen3-VL."""
    if (base.folder / "adapter_config.json").exists():
        raise CheckpointError(
            f"{base.name} is a LoRA adapter, not a whole model.",
            "Set model.name to its base model and model.adapters to the adapters, in order.",
        )
    if (base.folder / "training.json").exists():
        raise CheckpointError(
            f"{base.name} is a training run, not a checkpoint.",
            f"Make one of it with 'onecanvas train export {base.name} --out DIR'.",
        )
    shape = _read_json(_find("config.json", base.folder))
    if (model_type := shape.get("model_type")) != "qwen3_vl":
        raise CheckpointError(f"{base.name} is a {model_type!r} model.", _COMPLETE_COPY)
    return shape


def read_views_checkpoint(name: str) -> tuple[Source, dict[str, Any]]:
    """Any Qwen3-VL, and what it says of its three-view training: nothing, if it had none."""
    if not name:
        raise CheckpointError(
            "No three-view model is named, and 3ViewSense's authors released none.",
            "Train one with 'onecanvas train oms', 'vgr' and 'grpo', and name it in --model or "
            "views.model. For generated pictures there is demo-views.",
        )
    source = locate(name)
    read_shape(source)
    settings = source.folder / VIEWS_SETTINGS
    return source, _read_json(settings) if settings.exists() else {}


def read_checkpoint(config: ModelConfig, to_train: bool = False) -> Checkpoint:
    """Check everything that can be checked before the weights are fetched.

    Training can also start from a plain Qwen3-VL, or from an embedding that is still pinned.
    """
    if config.is_none:
        raise ConfigError("This needs a model, and model.name is none.", "Name one with --model.")
    base, *adapters = (locate(name) for name in (config.name, *config.adapters))
    shape = read_shape(base)
    if (base.folder / VIEWS_SETTINGS).exists():
        raise CheckpointError(
            f"{base.name} reasons from three views of one image, and cannot read a canvas.",
            "Ask it with --method three-view, or as the node's views.model. To train it, use "
            "'onecanvas train vgr'.",
        )
    for adapter in adapters:
        _find("adapter_config.json", adapter.folder)

    # What was trained last supplies the embedding. Training runs keep their settings one folder up.
    last = (base, *adapters)[-1].folder
    names = "depth_embedding.pt", "resolved_config.json"
    plain = to_train and not any(
        (at / name).exists() for at in (last, base.folder) for name in names
    )
    embedding_path = None if plain else _find(names[0], last, base.folder)
    run = [last.parent] if adapters else []
    settings_path = base.folder if plain else _find(names[1], last, *run, base.folder)
    try:
        settings: Any = {"data": _PUBLISHED} if plain else _read_json(settings_path)
        data = settings["data"]
        _refuse_unimplemented(data, settings_path)
        pinned_ratio = float(data.get("depth_embed_fixed_ratio") or 0)
        if pinned_ratio and not to_train:
            raise CheckpointError(
                f"{settings_path} sets depth_embed_fixed_ratio to {pinned_ratio:g}: it is a first "
                "stage, not yet ready to answer.",
                "Use its second stage, or train one from it with 'onecanvas train adapt'.",
            )
        if not (base.folder / "resolved_config.json").exists():
            _refuse_short_chain(settings.get("training") or {}, adapters)
        taps = 1 + len(shape["vision_config"]["deepstack_visual_indexes"])
        number_bytes = 4 if config.dtype == "float32" else 2
        feature_bytes = taps * int(shape["text_config"]["hidden_size"]) * number_bytes
        layout = _layout(data, _image_settings(base.folder), feature_bytes)
        embedding = EmbeddingSpec(
            embedding_path,
            frequencies=int(data.get("depth_embed_num_freqs", 16)),
            hidden=int(data.get("depth_embed_mlp_hidden", 512)),
            per_channel_gate=bool(data.get("depth_embed_cartesian_fourier_per_channel_gate")),
            scale=float(data.get("curriculum_depth_scale", 1)),
            pinned_ratio=pinned_ratio,
        )
        templates = QuestionTemplates(**data["phrasebook"]) if "phrasebook" in data else None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(
            f"{settings_path} or the model's own settings are malformed ({error!r}).",
            _COMPLETE_COPY,
        ) from error
    merger_path = last / "visual_merger.pt"
    merger = merger_path if merger_path.exists() else None
    return Checkpoint(base, tuple(adapters), layout, embedding, merger, data, templates)


def _find(name: str, *folders: Path) -> Path:
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    what = " (the metric embedding)" if name == "depth_embedding.pt" else ""
    raise CheckpointError(f"{folders[0]} has no {name}{what}.", _COMPLETE_COPY)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise CheckpointError(f"Cannot read {path}: {error}.", _COMPLETE_COPY) from error


def _refuse_unimplemented(data: dict[str, Any], path: Path) -> None:
    for key, implemented in _ONLY_VALUE.items():
        if data.get(key, implemented) != implemented:
            raise CheckpointError(
                f"{path} sets {key} to {json.dumps(data[key])}, which is not implemented.",
                f"Use a checkpoint trained with {key} = {json.dumps(implemented)}.",
            )


def _refuse_short_chain(training: dict[str, Any], adapters: list[Source]) -> None:
    earlier = training.get("lora_checkpoint_path") if training.get("lora_checkpoint_merge") else ""
    if adapters and earlier and len(adapters) <= len(earlier.split(",")):
        raise CheckpointError(
            f"{adapters[-1].name} was trained on top of another adapter ({earlier}).",
            "List every adapter in model.adapters, in training order.",
        )


def _image_settings(folder: Path) -> dict[str, Any]:
    combined = folder / "processor_config.json"
    settings = _read_json(combined).get("image_processor") if combined.exists() else None
    return settings or _read_json(_find("preprocessor_config.json", folder))


def _layout(data: dict[str, Any], image: dict[str, Any], feature_bytes: int) -> TokenLayout:
    time_span = float(data.get("temporal_max_range") or 100)
    return TokenLayout(
        cell_px=int(image["patch_size"] * image["merge_size"]),
        min_pixels=int(image.get("min_pixels") or image["size"]["shortest_edge"]),
        max_pixels=int(image.get("max_pixels") or image["size"]["longest_edge"]),
        angle_span=float(data.get("rope_pos_range") or 100),
        time_span=None if data.get("temporal_raw_frame_index") else time_span,
        feature_bytes=feature_bytes,
    )
