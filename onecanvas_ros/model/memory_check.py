"""Checks that the models fit in device memory, and suggests settings if they do not."""

import logging
import math
import weakref
from typing import Any

import psutil
import torch
from transformers import Qwen3VLForConditionalGeneration

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import OutOfMemoryError
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.model import hub
from onecanvas_ros.model.checkpoint import missing_package
from onecanvas_ros.model.cpu_kernels import int8_kernels
from onecanvas_ros.model.quantization import BYTES_PER_WEIGHT, hardware_lack, is_cpu_int8

_log = logging.getLogger(__name__)
# A query's peak memory, as a KV cache of this many tokens. It was measured at 2,560 and 9,600.
_WORKING_TOKENS, _USUAL_TOKENS, _PER_FURTHER_TOKEN = 14_000, 2560, 2.1
_ACTIVATIONS = 0.5e9  # an allowance for running a detector or a depth model on one frame
# For each loaded model, what the process will hold on its GPU once all that was counted is there.
_PLANNED: weakref.WeakKeyDictionary[Any, tuple[torch.device, float]] = weakref.WeakKeyDictionary()
# The networks that find objects and are in memory already, each with its setting.
LOADED: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def model_bytes(hf_config: Any, dtype: torch.dtype, quantization: str) -> float:
    """The weights, and a default query."""
    with torch.device("meta"):
        network = Qwen3VLForConditionalGeneration(hf_config)
    in_layers = sum(each.numel() for each in network.model.language_model.layers.parameters())
    others = network.num_parameters() - in_layers + _WORKING_TOKENS * _cached_per_token(hf_config)
    return in_layers * BYTES_PER_WEIGHT.get(quantization, dtype.itemsize) + others * dtype.itemsize


def _cpu_int8_copies(hf_config: Any) -> int:
    """The bytes of the 8-bit output head, and of any second packing of the layers."""
    text = hf_config.text_config
    attention = 2 * (text.num_attention_heads + text.num_key_value_heads) * text.head_dim
    in_layers = text.num_hidden_layers * (attention + 3 * text.intermediate_size)
    return int(text.hidden_size * (text.vocab_size + bool(int8_kernels().for_prefill) * in_layers))


def _cached_per_token(hf_config: Any) -> int:
    text = hf_config.text_config
    return int(text.num_hidden_layers * 2 * text.num_key_value_heads * text.head_dim)


def growth_bytes(hf_config: Any, dtype: torch.dtype, config: Config) -> float:
    """What an engine adds to its model in use: stored features, a larger canvas, and detection."""
    memory = config.memory
    cells = math.prod(TokenLayout().grid_hw(480, 640, config.model.pixel_budget))
    taps = 1 + len(hf_config.vision_config.deepstack_visual_indexes)
    per_frame = cells * taps * hf_config.text_config.hidden_size * dtype.itemsize
    frames = memory.max_frames if memory.policy == "rolling" else memory.max_stored
    features = min(frames * per_frame, memory.budget_mb * 1e6)
    further = max(min(memory.max_frames * cells, memory.max_tokens or math.inf) - _USUAL_TOKENS, 0)
    canvas = further * _PER_FURTHER_TOKEN * _cached_per_token(hf_config) * dtype.itemsize
    return features + canvas + _detection_bytes(config)


def _detection_bytes(config: Config) -> float:
    """Of those yet to be loaded. One that is not downloaded counts as the default's size."""
    usual = {"model": 0.62e9, "classifier": 0.81e9, "segmenter": 0.16e9}
    total = _ACTIVATIONS
    for key, size in usual.items():
        name = getattr(config.locate, key)
        if name.lower() != "none" and f"locate.{key}" not in LOADED.values():
            total += source.weight_bytes if (source := hub.cached(name)) else size
    return total


def _shares_system_memory(device: torch.device) -> bool:
    return device.type != "cuda" or bool(torch.cuda.get_device_properties(device).is_integrated)


def free_bytes(device: torch.device) -> float:
    """Without what a loaded model has yet to grow into."""
    if device.type != "cuda":
        return psutil.virtual_memory().available
    used = torch.cuda.memory_allocated(device)
    planned = max((size for where, size in _PLANNED.values() if where == device), default=0)
    if _shares_system_memory(device):  # as a Jetson does, where CUDA counts the file cache as used
        free = psutil.virtual_memory().available
    else:
        free = torch.cuda.mem_get_info(device)[0]
    return max(free + torch.cuda.memory_reserved(device) - max(used, planned), 0)


def reserve(owner: object, device: torch.device, size: float) -> None:
    """Keep models that load later out of the first `size` bytes, for as long as `owner` lives."""
    _PLANNED[owner] = device, size


def place_depth_model(source: hub.Source, device: torch.device) -> torch.device:
    """The device if it has room, or else the CPU if that has memory of its own."""
    needed, free = source.weight_bytes + _ACTIVATIONS, free_bytes(device)
    if needed <= free:
        return device
    error = OutOfMemoryError(
        f"The depth model needs {needed / 1e9:.1f} GB, and {device} has {free / 1e9:.1f} GB left.",
        "Free some memory, set model.quantization, or use a smaller depth.model.",
    )
    if _shares_system_memory(device):
        raise error
    _log.warning("Depth is estimated on the CPU, slowly. %s", error)
    return place_depth_model(source, torch.device("cpu"))


def require_free_memory(
    hf_config: Any,
    dtype: torch.dtype,
    device: torch.device,
    quantization: str | None = None,
    engine: Config | None = None,
) -> float:
    """Refuse a model that cannot fit, since on a CPU the kernel would kill the process instead.

    `quantization` is None if the weights cannot be quantized, as in training. With the settings of
    an `engine`, all that it grows to is counted. Returns the bytes needed.
    """

    def size(dtype: torch.dtype, form: str) -> float:
        growth = growth_bytes(hf_config, dtype, engine) if engine else 0
        copies = _cpu_int8_copies(hf_config) if is_cpu_int8(form, device) else 0
        return model_bytes(hf_config, dtype, form) + copies + growth

    now = quantization or "none"
    needed, free = size(dtype, now), free_bytes(device)
    if needed <= free:
        return needed
    remedy = "Free some memory, or use a smaller model."
    narrow = dtype if hardware_lack("none", device, torch.bfloat16) else torch.bfloat16
    for form in ("none", "int8", "nf4") if quantization else ("none",):  # the most exact first
        if not hardware_lack(form, device, narrow) and (then := size(narrow, form)) <= free:
            settings = ["model.dtype=bfloat16"] * (dtype != narrow)
            settings += [f"model.quantization={form}"] * (form != now)
            remedy = f"Set {' and '.join(settings)}, which needs {then / 1e9:.1f} GB."
            if form == "nf4":
                remedy += " It is less exact."
            if missing := missing_package(form):
                remedy += f" {missing.remedy}"
            break
    if quantization and free >= 3e9:
        remedy += " The model 'none' measures answers instead, and needs 3 GB."
    form = now if now in BYTES_PER_WEIGHT else str(dtype).removeprefix("torch.")
    counted = ", with a full memory and the models that find objects" * bool(engine)
    raise OutOfMemoryError(
        f"The model needs {needed / 1e9:.1f} GB as {form}{counted}, and {device} has "
        f"{free / 1e9:.1f} GB free.",
        remedy,
    )
