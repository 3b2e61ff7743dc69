"""Loads a checkpoint's weights onto a device, merging any LoRA adapters."""

import logging
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoProcessor, Qwen3VLConfig, Qwen3VLForConditionalGeneration
from transformers.utils import logging as transformers_logging

from onecanvas_ros.core.config import Config, ModelConfig
from onecanvas_ros.core.errors import CheckpointError, ConfigError, DeviceError, OutOfMemoryError
from onecanvas_ros.model import cpu_kernels
from onecanvas_ros.model.canvas_model import CanvasModel, plain_memory_errors, release_device_memory
from onecanvas_ros.model.checkpoint import Checkpoint, EmbeddingSpec
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.gpu import fault_of
from onecanvas_ros.model.hub import Source
from onecanvas_ros.model.memory_check import model_bytes, require_free_memory, reserve
from onecanvas_ros.model.metric_embedding import MetricEmbedding
from onecanvas_ros.model.quantization import (
    BYTES_PER_WEIGHT,
    import_bitsandbytes,
    unsupported_reason,
)

_log = logging.getLogger(__name__)
# from_pretrained patches process-wide state, such as the default dtype, while it runs.
_LOADING = threading.RLock()
_TOO_SLOW_ON_A_CPU = 8e9  # bytes in bfloat16: more than the 2B size
_FETCH_AGAIN = "Copy the checkpoint again, whole, or run 'onecanvas fetch --update'."
_SMALLER = "Free some memory, set model.quantization, or use a smaller model."


def choose_device(name: str) -> torch.device:
    """`auto` takes the GPU if a product runs on it, and otherwise says why not."""
    device = torch.device("cuda" if name == "auto" else name)
    if device.type == "cpu":
        return device
    fault = _gpu_fault(device.index)
    if name == "auto":
        if fault:
            _warn_once(f"Running on the CPU. {fault}")
        return device if torch.cuda.is_available() and not fault else torch.device("cpu")
    if fault:
        raise DeviceError(fault.cause, fault.remedy)
    if (device.index or 0) >= torch.cuda.device_count():
        raise ConfigError(
            f"model.device is {name}, but PyTorch sees {torch.cuda.device_count()} CUDA devices.",
            "Install the NVIDIA driver and a CUDA build of PyTorch, or set model.device=auto.",
        )
    return device


def _gpu_fault(index: int | None = None) -> DeviceError | None:
    # Each process of a training tries its own GPU, or all would hold memory on the first.
    return fault_of(int(os.environ.get("LOCAL_RANK", 0)) if index is None else index)


@cache
def _warn_once(text: str) -> None:
    _log.warning("%s", text)


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = cpu_kernels.has_bfloat16()
    return torch.bfloat16 if native else torch.float32


def check_fits(base: Source, config: ModelConfig, engine: Config | None = None) -> float:
    """Raise, before any weights are fetched, if an engine with this model cannot run here.

    Returns the bytes that it grows to, with the other settings of `engine` or else their defaults.
    """
    device = choose_device(config.device)
    dtype = choose_dtype(config.dtype, device)
    if error := unsupported_reason(config.quantization, device, dtype):
        raise error
    with load_context(base.folder):
        shape = Qwen3VLConfig.from_pretrained(base.folder)
        fault = config.device == "auto" and _gpu_fault()
        if fault and model_bytes(shape, torch.bfloat16, "none") > _TOO_SLOW_ON_A_CPU:
            raise DeviceError(
                f"{base.name} needs the GPU, unless model.device is cpu. {fault.cause}",
                fault.remedy,
            )
        whole = engine or Config(model=config)
        return require_free_memory(shape, dtype, device, config.quantization, whole)


def load_for_engine(checkpoint: Checkpoint, config: Config) -> CanvasModel:
    """As `load_model`, but the memory that an engine grows into is checked too, and kept for it."""
    needed = check_fits(checkpoint.base, config.model, config)
    device = choose_device(config.model.device)
    before = torch.cuda.memory_allocated(device) if device.type == "cuda" else 0
    model = load_model(checkpoint, config.model)
    reserve(model, device, before + needed)
    return model


def load_network(
    base: Source,
    device: torch.device,
    dtype: torch.dtype,
    quantization: str | None = None,
    whole: bool = False,
) -> tuple[Any, Any]:
    """A Qwen3-VL and its processor.

    Given a `quantization`, even "none", it is for a `Decoder`: unless `whole`, its text layers stay
    mapped from their files, for that to take one at a time. So they never need room all at once.
    """
    is_checked = quantization or device.type != "cpu"  # any CPU can export in bfloat16
    if is_checked and (error := unsupported_reason(quantization or "none", device, dtype)):
        raise error
    with load_context(base.folder):
        require_free_memory(Qwen3VLConfig.from_pretrained(base.folder), dtype, device, quantization)
        processor = AutoProcessor.from_pretrained(base.folder, trust_remote_code=False)
    base.fetch_weights()
    form = str(dtype).split(".")[1] + f" and {quantization}" * (quantization in BYTES_PER_WEIGHT)
    _log.info("Loading %s on %s as %s", base.label, device, form)
    whole = whole or quantization is None
    with load_context(base.folder):
        network, report = Qwen3VLForConditionalGeneration.from_pretrained(
            base.folder,
            dtype=dtype if whole else "auto",
            device_map=device if whole else "cpu",
            use_safetensors=True,
            output_loading_info=True,
        )
        refuse_mismatched_keys(base, "lacks", report["missing_keys"])
        left = set(network.model.language_model.layers.parameters())
        for weight in set(network.parameters()) - left:
            weight.data = weight.data.to(device, dtype)
        for buffer in network.buffers():
            buffer.data = buffer.data.to(device)
    return network, processor


def load_model(checkpoint: Checkpoint, config: ModelConfig) -> CanvasModel:
    """Ready to answer."""
    model = load_parts(checkpoint, config, config.quantization)
    with load_context(checkpoint.base.folder):
        model.decoder = Decoder(model.network, config.quantization)
    release_device_memory()
    return model


def load_parts(
    checkpoint: Checkpoint, config: ModelConfig, quantization: str | None = None
) -> CanvasModel:
    """Without a decoder, and by default with transformers' network whole, as training takes it."""
    device, base = choose_device(config.device), checkpoint.base
    with load_context(base.folder):
        shape = Qwen3VLConfig.from_pretrained(base.folder)
    metric = load_metric_embedding(checkpoint.embedding, shape.text_config.hidden_size)
    dtype = choose_dtype(config.dtype, device)
    if checkpoint.adapters and quantization in BYTES_PER_WEIGHT:
        _require_memory_to_merge(shape)
    whole = bool(checkpoint.adapters) and quantization == "none"
    network, processor = load_network(base, device, dtype, quantization, whole)
    if checkpoint.templates:
        _log.warning("%s knows the simulator alone, and guesses at real scenes.", base.name)
    if checkpoint.adapters or "peft" in sys.modules:  # as in training
        preimport_bitsandbytes()
    for adapter in checkpoint.adapters:
        adapter.fetch_weights()
        _log.info("Merging %s", adapter.label)
        network = _merge(network, adapter)
    if checkpoint.merger_path:
        with load_context(checkpoint.merger_path):
            network.model.visual.merger.load_state_dict(_read_tensors(checkpoint.merger_path))
    network.eval().requires_grad_(False)
    with load_context(base.folder):
        return CanvasModel(
            network, processor, metric, checkpoint.layout, checkpoint.label, checkpoint.templates
        )


def _require_memory_to_merge(shape: Any) -> None:
    try:
        require_free_memory(shape, torch.bfloat16, torch.device("cpu"))
    except OutOfMemoryError as error:
        raise OutOfMemoryError(
            f"Adapters are merged before the weights are quantized. {error.cause}",
            "Merge them on a larger machine, with 'onecanvas train export'.",
        ) from None


def load_metric_embedding(spec: EmbeddingSpec, width: int) -> MetricEmbedding:
    metric = MetricEmbedding(width, spec.frequencies, spec.hidden, spec.per_channel_gate)
    if spec.path:
        with load_context(spec.path):
            metric.restore(_read_tensors(spec.path))
            metric.gate.data *= spec.scale
    return metric.requires_grad_(False)


def _read_tensors(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError as error:
        raise CheckpointError(f"{path} does not hold plain tensors.", _FETCH_AGAIN) from error


def preimport_bitsandbytes() -> None:
    """Call this before peft or trl imports it, since it would then ask the hub for code."""
    if find_spec("bitsandbytes"):
        with _LOADING:
            import_bitsandbytes()


def _merge(network: Any, adapter: Source) -> Any:
    from peft import PeftConfig, PeftModel

    if not (adapter.folder / "adapter_model.safetensors").is_file():
        raise CheckpointError(
            f"{adapter.name} has no adapter_model.safetensors.", "Save the adapter as safetensors."
        )
    with load_context(adapter.folder):
        adapted = PeftModel(network, PeftConfig.from_pretrained(adapter.folder))
        report = adapted.load_adapter(adapter.folder, "default", torch_device=str(network.device))
        # peft only warns of these, and would merge nothing in their place.
        refuse_mismatched_keys(adapter, "lacks", report.missing_keys)
        refuse_mismatched_keys(adapter, "has no place in the model for", report.unexpected_keys)
        return adapted.merge_and_unload(safe_merge=True)


def refuse_mismatched_keys(source: Source, fault: str, keys: Any) -> None:
    if keys:
        raise CheckpointError(
            f"{source.name} {fault} {len(keys)} weights, such as {min(keys)}.",
            "Check that it is whole, and that any adapters were trained on this base model.",
        )


@contextmanager
def load_context(path: Path) -> Iterator[None]:
    """Load one model at a time, without progress bars, and name the file behind an error."""
    transformers_logging.disable_progress_bar()
    try:
        with _LOADING, plain_memory_errors():
            yield
    except MemoryError as error:
        raise OutOfMemoryError(f"Memory ran out while loading {path}: {error}", _SMALLER) from error
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        SafetensorError,
    ) as error:
        detail = " ".join(str(error).split())[:400].rstrip(".")
        raise CheckpointError(
            f"Cannot load {path} ({type(error).__name__}: {detail}).", _FETCH_AGAIN
        ) from error
