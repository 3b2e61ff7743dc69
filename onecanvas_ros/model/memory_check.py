"""Checks that a model fits in device memory, and suggests settings if it does not."""

from typing import Any

import psutil
import torch
from transformers import Qwen3VLForConditionalGeneration

from onecanvas_ros.core.errors import OutOfMemoryError
from onecanvas_ros.model.quantization import BYTES_PER_WEIGHT

_WORKING_TOKENS = 14_000  # KV cache size equal to a default query's memory, features included


def needed_bytes(hf_config: Any, dtype: torch.dtype, quantization: str) -> float:
    with torch.device("meta"):
        network = Qwen3VLForConditionalGeneration(hf_config)
    layers, text = network.model.language_model.layers, hf_config.text_config
    in_layers = sum(each.numel() for each in layers.parameters())
    cache = _WORKING_TOKENS * len(layers) * 2 * text.num_key_value_heads * text.head_dim
    others = network.num_parameters() - in_layers + cache
    return in_layers * BYTES_PER_WEIGHT.get(quantization, dtype.itemsize) + others * dtype.itemsize


def free_bytes(device: torch.device) -> int:
    # A Jetson's GPU shares the system's memory, and counts the file cache as used.
    if device.type == "cuda" and not torch.cuda.get_device_properties(device).is_integrated:
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    return psutil.virtual_memory().available


def require_free_memory(
    hf_config: Any, dtype: torch.dtype, device: torch.device, quantization: str | None = None
) -> None:
    """Refuse a model that cannot fit, since on a CPU the kernel would kill the process instead.

    `quantization` is None if the weights cannot be quantized, as in training.
    """
    needed, free = needed_bytes(hf_config, dtype, quantization or "none"), free_bytes(device)
    if needed <= free:
        return
    remedy = "Free some memory, or use a smaller model."
    for smaller in ("none", "int8", "nf4") if quantization else ("none",):
        if (then := needed_bytes(hf_config, torch.bfloat16, smaller)) <= free:
            settings = ["model.dtype=bfloat16"] * (dtype != torch.bfloat16)
            settings += [f"model.quantization={smaller}"] * (smaller != (quantization or "none"))
            remedy = f"Set {' and '.join(settings)}, which needs {then / 1e9:.1f} GB."
            break
    form = quantization if quantization in BYTES_PER_WEIGHT else str(dtype).removeprefix("torch.")
    raise OutOfMemoryError(
        f"The model needs {needed / 1e9:.1f} GB as {form}, and {device} has {free / 1e9:.1f} GB "
        "free.",
        remedy + " The model 'none' measures answers instead, and needs 3 GB." * bool(quantization),
    )
