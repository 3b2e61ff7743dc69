"""Device name, matmul throughput and peak memory, for the benchmarks."""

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
        else f"{torch.get_num_threads()} CPU threads, {torch.backends.cpu.get_cpu_capability()}",
        "dtype": str(model.network.dtype).removeprefix("torch."),
        "torch": torch.__version__,
    }


def matrix_flops_s(model: CanvasModel) -> float:
    """Peak FLOP/s of a large square matmul in the model's dtype."""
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
    """Minimum FLOPs of a prefill: causal attention, and only K and V in the last layer."""
    text = model.network.config.text_config
    heads = text.num_attention_heads * text.head_dim
    cached = 2 * text.num_key_value_heads * text.head_dim * text.hidden_size
    others = (2 * heads + 3 * text.intermediate_size) * text.hidden_size + tokens * heads
    return 2 * tokens * (text.num_hidden_layers * (cached + others) - others)


def watch_memory(model: CanvasModel) -> Callable[[], int]:
    """Returns a function for peak bytes above current use (reserved bytes on a GPU)."""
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
