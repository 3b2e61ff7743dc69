"""Chooses a depth model and reads what kind it is, without PyTorch and before its weights."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.core.extras import PIP
from onecanvas_ros.model.hub import Source, cached, fetching, is_folder, locate

# The defaults all allow commercial use.
DA3_METRIC = "depth-anything/DA3METRIC-LARGE"
DA3_MULTI_VIEW = "depth-anything/DA3-BASE"
V2_METRIC = "depth-anything/Depth-Anything-V2-Metric-Indoor-Small-hf"

INSTALL_DA3 = (
    f"In the onecanvas_ros folder, run: {PIP} install '.[da3]' && "
    f"{PIP} install --no-deps --ignore-requires-python -r requirements-da3.txt"
)
_A_METRIC_ONE = f"Use a metric model, such as {DA3_METRIC} or {V2_METRIC}."

Kind = Literal["v2", "metric", "multi_view", "nested"]
_DA3_KINDS: dict[str, Kind] = {
    "da3metric-large": "metric",
    "da3-small": "multi_view",
    "da3-base": "multi_view",
    "da3-large": "multi_view",
    "da3-giant": "multi_view",
    "da3nested-giant-large": "nested",
}
_NON_COMMERCIAL = "da3-large", "da3-giant", "da3nested-giant-large"
_V2_SMALL_WIDTH, _DINOV2_WIDTH = 384, 768


@dataclass(frozen=True)
class DepthCheckpoint:
    source: Source
    kind: Kind
    non_commercial: bool
    preset: str = ""  # DA3's name for the architecture

    @property
    def is_monocular(self) -> bool:
        return self.kind in ("v2", "metric")


def has_da3() -> bool:
    return all(find_spec(each) for each in ("depth_anything_3", "addict", "einops", "omegaconf"))


def chosen(name: str) -> str:
    """The model that a setting names, `auto` being the best metric one that can run here."""
    return name if name != "auto" else DA3_METRIC if has_da3() else V2_METRIC


def is_hub_offline() -> bool:
    from huggingface_hub import constants

    return constants.HF_HUB_OFFLINE


def is_unavailable_offline(name: str) -> bool:
    """Whether the hub is offline and its cache lacks this model or its weights."""
    return not is_folder(name) and is_hub_offline() and not cached(name)


def read_depth_checkpoint(name: str, key: str = "depth.model") -> DepthCheckpoint:
    with fetching(key):
        source = locate(chosen(name))
    file = source.folder / "config.json"
    try:
        settings = dict(json.loads(file.read_bytes()))
        # A saved config leaves out what equals its class's default, as Base's width does.
        backbone = settings.get("backbone_config") or {
            "hidden_size": settings.get("reassemble_hidden_size", _V2_SMALL_WIDTH)
        }
        width = int(backbone.get("hidden_size", _DINOV2_WIDTH))
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CheckpointError(
            f"Cannot read {file}: {getattr(error, 'strerror', error)}.",
            f"Set {key} to a complete Depth Anything checkpoint.",
        ) from error

    preset, is_v2 = str(settings.get("model_name")), settings.get("model_type") == "depth_anything"
    if preset == "da3mono-large" or (is_v2 and settings.get("depth_estimation_type") != "metric"):
        raise CheckpointError(f"{source.name} gives relative depth, not metres.", _A_METRIC_ONE)
    if is_v2:
        return DepthCheckpoint(source, "v2", width > _V2_SMALL_WIDTH)
    if preset not in _DA3_KINDS:
        raise CheckpointError(
            f"{source.name}, given as {key}, is neither Depth Anything 3 nor V2.", _A_METRIC_ONE
        )
    if not has_da3():
        raise CheckpointError(
            f"{source.name} needs Depth Anything 3, which is not installed.", INSTALL_DA3
        )
    return DepthCheckpoint(source, _DA3_KINDS[preset], preset in _NON_COMMERCIAL, preset)
