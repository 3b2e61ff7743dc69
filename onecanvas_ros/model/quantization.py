"""Linear layers with plain, prepacked or quantized weights.

The 8-bit layers call PyTorch's kernels directly: torchao's wrappers are fast only when compiled,
and bitsandbytes' wheels do not run on a Jetson, where 8 bits matter most.
"""

import logging
import math
import os
import sys
from types import ModuleType
from typing import Any

import scipy.linalg
import torch
from torch import Tensor, nn
from torch.nn import functional

from onecanvas_ros.core.errors import ConfigError
from onecanvas_ros.model.checkpoint import missing_package

BYTES_PER_WEIGHT = {"int8": 1.0, "fp8": 1.0, "nf4": 0.5 + 4 / 64}  # nf4: one scale per 64
# Earlier GPUs emulate some bfloat16 operations, but not attention's product into float32.
_LEAST_CAPABILITY = {"nf4": (6, 0), "int8": (7, 0), "bfloat16": (8, 0), "fp8": (8, 9)}


def unsupported_reason(
    quantization: str, device: torch.device, dtype: torch.dtype
) -> ConfigError | None:
    """Why this machine cannot run the model in this form, if it cannot."""
    return hardware_lack(quantization, device, dtype) or missing_package(quantization)


def hardware_lack(
    quantization: str, device: torch.device, dtype: torch.dtype
) -> ConfigError | None:
    """As `unsupported_reason`, for what no package can mend. The remedy is a form that runs."""
    has = torch.cuda.get_device_capability(device) if device.type == "cuda" else None

    def lacks(form: str) -> bool:
        if form == "fp8" and (not has or dtype != torch.bfloat16):
            return True
        return has is not None and has < _LEAST_CAPABILITY.get(form, (0, 0))

    causes, settings = [], []
    if dtype == torch.bfloat16 and lacks("bfloat16"):
        causes.append("model.dtype=bfloat16 needs a GPU of compute capability 8.0 or later.")
        settings.append("model.dtype=auto")
    if lacks(quantization):
        gpu = "a GPU of compute capability {}.{} or later".format(*_LEAST_CAPABILITY[quantization])
        needs = "bfloat16 on " * (quantization == "fp8") + gpu
        causes.append(f"model.quantization={quantization} needs {needs}.")
        settings.append(f"model.quantization={'none' if lacks('int8') else 'int8'}")
    return ConfigError(" ".join(causes), f"Set {' and '.join(settings)}.") if causes else None


def import_bitsandbytes() -> Any:
    """Hide `kernels` from it, through which it would ask the hub for code, with no timeout."""
    if loaded := sys.modules.get("bitsandbytes"):
        return loaded
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = ModuleType("kernels")
    try:
        import bitsandbytes
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels
    return bitsandbytes


def limit_cpu_kernels() -> None:
    """Limit oneDNN's kernel caches. Call this before the first CPU matmul.

    oneDNN builds a kernel per shape, and canvas lengths vary. By default PyTorch and oneDNN each
    cache 1,024 kernels, which takes a gigabyte.
    """
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, "256")  # enough for a prefill of 9,600 tokens


def matrix(weight: Tensor, quantization: str) -> nn.Module:
    """A linear layer without bias for the (outputs, inputs) weight."""
    if quantization == "int8" and weight.is_cpu and torch.cpu._is_vnni_supported():
        return PackedInt8(weight)
    if quantization != "none":
        return {"int8": Int8, "fp8": Fp8, "nf4": Nf4}[quantization](weight)
    packs = weight.is_cpu and weight.dtype == torch.bfloat16 and _has_bfloat16_kernels()
    return Packed(weight) if packs else Plain(weight)


def _has_bfloat16_kernels() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and bool(
        torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _constant(tensor: Tensor) -> nn.Parameter:
    return nn.Parameter(tensor, requires_grad=False)


class Plain(nn.Module):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = _constant(weight)

    def forward(self, rows: Tensor) -> Tensor:
        return functional.linear(rows, self.weight)


class Packed(nn.Module):
    """Weights prepacked in oneDNN's layout, to avoid reordering them for every matmul."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, 512)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, self._packed, None, "none", [], "")


def _scaled(rows: Tensor, largest: float) -> tuple[Tensor, Tensor]:
    """Rows scaled to an absolute maximum of `largest`, in float32, and their (L, 1) scales."""
    scale = rows.abs().amax(dim=1, keepdim=True).float().clamp_min(1e-12) / largest
    return rows.to(torch.float32, copy=True).mul_(1 / scale), scale


class Int8(nn.Module):
    """W8A8 quantization, with per-channel weight scales and per-token activation scales.

    Outlier activation channels would leave the others no precision, so a Hadamard rotation of both
    weights and activations first spreads each channel over 64.
    """

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        size = math.gcd(weight.shape[1], 64)
        self.rotation = _constant(torch.from_numpy(scipy.linalg.hadamard(size)).to(weight))
        codes, scale = self._quantize(weight)
        self.weight, self.scale = _constant(codes), _constant(scale.T / size)

    def _quantize(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        rotated = rows.reshape(-1, len(self.rotation)) @ self.rotation
        scaled, scale = _scaled(rotated.view(rows.shape), 127)
        return scaled.round_().to(torch.int8), scale

    def forward(self, rows: Tensor) -> Tensor:
        codes, scale = self._quantize(rows)
        if codes.is_cuda:  # the CUDA kernel needs at least 17 rows
            codes = functional.pad(codes, (0, 0, 0, 16))
        sums = torch._int_mm(codes, self.weight.T)[: len(rows)]
        return sums.float().mul_(scale).mul_(self.scale).to(rows.dtype)


class PackedInt8(Int8):
    """For CPUs with VNNI, where oneDNN also applies the weight scales."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__(weight)
        self._packed = torch.ops.onednn.qlinear_prepack(self.weight.data, None)
        self._offsets = torch.zeros(len(weight), dtype=torch.long)
        del self.weight

    def forward(self, rows: Tensor) -> Tensor:
        codes, scale = self._quantize(rows)
        unsigned = codes.view(torch.uint8).bitwise_xor_(128)  # adds 128
        weights = self._packed, self.scale[0], self._offsets, None
        return torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weights, 1.0, 0, rows.dtype, "none", [], ""
        ).mul_(scale.to(rows.dtype))


class Fp8(nn.Module):
    """FP8 weights and activations, with per-channel and per-token scales."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        codes, scale = self._quantize(weight)
        self.weight, self.scale = _constant(codes), _constant(scale.view(1, -1))

    @staticmethod
    def _quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
        scaled, scale = _scaled(rows, torch.finfo(torch.float8_e4m3fn).max)
        return scaled.to(torch.float8_e4m3fn), scale

    def forward(self, rows: Tensor) -> Tensor:
        codes, scale = self._quantize(rows)
        return torch._scaled_mm(
            codes, self.weight.T, scale, self.scale, out_dtype=rows.dtype, use_fast_accum=True
        )


class Nf4(nn.Module):
    """Weights in bitsandbytes' 4-bit NormalFloat. Saves memory but not compute."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        bitsandbytes = import_bitsandbytes()
        codes, self._state = bitsandbytes.functional.quantize_4bit(weight, quant_type="nf4")
        self.weight, self._multiply = _constant(codes), bitsandbytes.matmul_4bit

    def forward(self, rows: Tensor) -> Tensor:
        return self._multiply(rows, self.weight, self._state)
