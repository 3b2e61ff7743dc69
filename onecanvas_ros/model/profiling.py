"""What the benchmarks measure of the device: its name, its matrix throughput and its memory."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import torch

from onecanvas_ros.model.canvas_model import CanvasModel


def describe_hardware(model: CanvasModel) -> dict[str, str]:
    device = model.network.device
    on_gpu = device.type == "cuda"
    return {
        "device": torch.cuda.get_device_name(device)
        if on_gpu
        else f"{torch.get_num_threads()} CPU threads",
        "dtype": str(model.network.dtype).removeprefix("torch."),
        "torch": torch.__version__,
    }


def matrix_flops_s(model: CanvasModel) -> float:
    """The best rate of a large square product of random numbers, in the model's precision."""
    device = model.network.device
    side, count = (8192, 10) if device.type == "cuda" else (2048, 3)
    square = torch.randn(side, side, device=device, dtype=model.network.dtype)
    seconds = []
    for _ in range(8):
        started_s = time.perf_counter()
        for _ in range(count):
            torch.nn.functional.linear(square, square)
        model.synchronize()
        seconds.append(time.perf_counter() - started_s)
    return 2 * side**3 * count / min(seconds)


def prefill_flops(model: CanvasModel, tokens: int) -> float:
    """The least that it needs: causal attention, and only keys and values of the last layer."""
    text = model.network.config.text_config
    heads = text.num_attention_heads * text.head_dim
    cached = 2 * text.num_key_value_heads * text.head_dim * text.hidden_size
    others = (2 * heads + 3 * text.intermediate_size) * text.hidden_size + tokens * heads
    return 2 * tokens * (text.num_hidden_layers * (cached + others) - others)


def watch_memory(model: CanvasModel) -> Callable[[], int]:
    """Gives the most bytes held since, above those held now. On a GPU, as PyTorch reserves them."""
    device = model.network.device
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    else:
        Path("/proc/self/clear_refs").write_text("5")

    def peak() -> int:
        if device.type == "cuda":
            return torch.cuda.max_memory_reserved(device)
        return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    before = peak()
    return lambda: peak() - before
