"""Runs the model's kinds of kernel on the GPU, in the configured precision, for `doctor`."""

from collections.abc import Iterator

import torch
from torch import Tensor

from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.core.errors import DeviceError
from onecanvas_ros.model import attention
from onecanvas_ros.model.canvas_model import plain_memory_errors
from onecanvas_ros.model.loading import choose_device, choose_dtype
from onecanvas_ros.model.memory_check import free_bytes
from onecanvas_ros.model.quantization import matrix, unsupported_reason

_TOLERANCE = 0.2  # relative; nf4's own rounding is 0.1


def try_gpu(config: ModelConfig) -> str:
    """A sentence on what worked. Raises what loading a model would, or if a result is wrong."""
    device = choose_device("cuda" if config.device == "auto" else config.device)
    dtype = choose_dtype(config.dtype, device)
    quantization = "none" if config.is_none else config.quantization
    if not config.is_none and (error := unsupported_reason(quantization, device, dtype)):
        raise error
    try:
        with plain_memory_errors(), torch.inference_mode():
            exact = _products(torch.device("cpu"), torch.float32, "none")
            for (kind, found), (_, wanted) in zip(
                _products(device, dtype, quantization), exact, strict=True
            ):
                if not (found.cpu().float() - wanted).norm() < _TOLERANCE * wanted.norm():
                    raise DeviceError(
                        f"The GPU's {kind} differs from the CPU's.",
                        "Install the NVIDIA driver and PyTorch again, as docs/onboard.md shows.",
                    )
            free = free_bytes(device)
    except MemoryError:
        return "The GPU is too full to be tested, as it may be while the node runs."
    form = str(dtype).removeprefix("torch.") + f" and {quantization}" * (quantization != "none")
    return f"PyTorch {torch.__version__} computes on it in {form}. It has {free / 1e9:.1f} GB free."


def _products(
    device: torch.device, dtype: torch.dtype, quantization: str
) -> Iterator[tuple[str, Tensor]]:
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(device, dtype)

    yield "matrix product", matrix(noise(128, 128), quantization)(noise(32, 128))
    yield "convolution", torch.conv2d(noise(1, 8, 32, 32), noise(8, 8, 3, 3))
    yield "attention", attention.masked(noise(4, 4, 64), noise(2, 2, 64, 64), noise(4, 64))
