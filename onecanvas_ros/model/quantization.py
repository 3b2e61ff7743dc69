"""Linear layers with plain, prepacked or quantized weights.

The 8-bit layers call PyTorch's kernels directly: torchao's wrappers are fast only when compiled,
and bitsandbytes' wheels do not run on a Jetson, where 8 bits matter most.
"""

import logging
import math
import sys
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn
from torch.nn import functional

from onecanvas_ros.core.errors import ConfigError
from onecanvas_ros.model import cpu_kernels
from onecanvas_ros.model.checkpoint import missing_package

BYTES_PER_WEIGHT = {"int8": 1.0, "fp8": 1.0, "nf4": 0.5 + 4 / 64}  # nf4: one scale per 64
_ROTATED = 64  # the channels that int8 rotates together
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
        if form == "bfloat16" and device.type == "cpu":  # emulated, at a quarter of float32's speed
            return not cpu_kernels.has_bfloat16()
        return has is not None and has < _LEAST_CAPABILITY.get(form, (0, 0))

    causes, settings = [], []
    if dtype == torch.bfloat16 and lacks("bfloat16"):
        needs = "a GPU of compute capability 8.0 or later" if has else "a CPU with its instructions"
        causes.append(f"model.dtype=bfloat16 needs {needs}.")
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


def matrix(weight: Tensor, quantization: str) -> nn.Module:
    """A linear layer without bias for the (outputs, inputs) weight."""
    if quantization == "int8" and weight.is_cpu:
        return CpuInt8(weight)
    if quantization != "none":
        return {"int8": Int8, "fp8": Fp8, "nf4": Nf4}[quantization](weight)
    packs = weight.is_cpu and weight.dtype == torch.bfloat16 and cpu_kernels.packs_bfloat16()
    return Packed(weight) if packs else Plain(weight)


def is_cpu_int8(quantization: str, device: torch.device) -> bool:
    return quantization == "int8" and device.type == "cpu"


def output_head(stock: nn.Linear, quantization: str) -> nn.Module:
    """The layer that gives the logits."""
    is_int8 = is_cpu_int8(quantization, stock.weight.device) and stock.bias is None
    return Int8Head(stock) if is_int8 else stock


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
        self._multiply = cpu_kernels.onednn_bfloat16(weight)

    def forward(self, rows: Tensor) -> Tensor:
        return self._multiply(rows)


def _scaled(rows: Tensor, largest: float) -> tuple[Tensor, Tensor]:
    """Rows scaled to an absolute maximum of `largest`, in float32, and their (L, 1) scales."""
    scale = rows.abs().amax(dim=1, keepdim=True).float().clamp_min(1e-12) / largest
    return rows.to(torch.float32, copy=True).mul_(1 / scale), scale


@cache
def _rotation(size: int) -> np.ndarray:
    return scipy.linalg.hadamard(size, np.float32)


def _hadamard(weight: Tensor) -> Tensor:
    return torch.from_numpy(_rotation(math.gcd(weight.shape[1], _ROTATED))).to(weight)


def _rotated(rows: Tensor, rotation: Tensor) -> Tensor:
    return (rows.reshape(-1, len(rotation)) @ rotation).view(rows.shape)


class Int8(nn.Module):
    """W8A8 quantization, with per-channel weight scales and per-token activation scales.

    Outlier activation channels would leave the others no precision, so a Hadamard rotation of both
    weights and activations first spreads each channel over 64.
    """

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.rotation = _constant(_hadamard(weight))
        codes, scale = self._quantize(weight)
        self.weight, self.scale = _constant(codes), _constant(scale.T / len(self.rotation))

    def _quantize(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        scaled, scale = _scaled(_rotated(rows, self.rotation), 127)
        return scaled.round_().to(torch.int8), scale

    def forward(self, rows: Tensor) -> Tensor:
        codes, scale = self._quantize(rows)
        if codes.is_cuda:  # the CUDA kernel needs at least 17 rows
            codes = functional.pad(codes, (0, 0, 0, 16))
        sums = torch._int_mm(codes, self.weight.T)[: len(rows)]
        return sums.float().mul_(scale).mul_(self.scale).to(rows.dtype)


class CpuInt8(nn.Module):
    """The quantization of `Int8`, on the kernel that suits this CPU."""

    def __init__(self, weight: Tensor, prefills: bool = True) -> None:
        super().__init__()
        kernels = cpu_kernels.int8_kernels()
        self._rotation = _hadamard(weight)
        codes, scales = torch.empty_like(weight, dtype=torch.int8), torch.empty(len(weight))
        for rows in (slice(first, first + 256) for first in range(0, len(weight), 256)):
            rotated = _rotated(weight[rows].float(), self._rotation.float())
            largest = _largest(rotated)
            if kernels.saturates:  # costs half a bit, where 7-bit weights would cost one
                largest = largest.maximum(_largest(rotated[:, ::2] + rotated[:, 1::2]))
            codes[rows] = rotated.mul_(127 / largest).round_()
            scales[rows] = largest[:, 0] / (127 * len(self._rotation))
        self._few = self._many = kernels.usual(codes, scales)
        if prefills and kernels.for_prefill:
            self._many = kernels.for_prefill(codes, scales)

    def forward(self, rows: Tensor) -> Tensor:
        rotated = _rotated(rows, self._rotation).float()
        scale, multiply = _largest(rotated) / 127, self._few if len(rows) < 32 else self._many
        return multiply(rotated.div_(scale)).mul_(scale).to(rows.dtype)

    def one_row(self, row: np.ndarray) -> np.ndarray:
        """As `forward`, for one float32 row of any shape."""
        size = math.gcd(row.size, _ROTATED)
        # In small blocks, since a larger product would start BLAS threads that fight PyTorch's.
        blocks = row.reshape(-1, math.gcd(row.size // size, 32), size)
        rotated = (blocks @ _rotation(size)).reshape(1, -1)
        scale = max(float(np.abs(rotated).max()), 1e-12) / 127
        return self._few(torch.from_numpy(rotated / scale)).numpy() * scale


def _largest(rows: Tensor) -> Tensor:
    return rows.amax(1, keepdim=True).maximum(-rows.amin(1, keepdim=True)).clamp_min_(1e-12)


class Int8Head(nn.Module):
    """Finds the likeliest tokens in 8 bits, and gives those their unquantized logits.

    Reading the whole unquantized matrix would take a third of a token's time at the 2B size.
    """

    def __init__(self, stock: nn.Linear) -> None:
        super().__init__()
        self.weight, self.rough = stock.weight, CpuInt8(stock.weight.data, prefills=False)

    def forward(self, states: Tensor) -> Tensor:
        rows = states.reshape(-1, states.shape[-1])
        logits = self.rough(rows)
        likeliest = logits.topk(min(32, len(self.weight)), sorted=False).indices
        exact = torch.linalg.vecdot(self.weight[likeliest].float(), rows[:, None].float())
        return logits.scatter_(1, likeliest, exact.to(logits)).view(*states.shape[:-1], -1)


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
