"""Matrix products on a CPU with prepacked weights, by the FBGEMM and oneDNN inside PyTorch.

PyTorch has no public call for these. So each is tried once on a known product, and is passed over
if it is missing or wrong.
"""

import logging
import os
import platform
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import linear

# Rounds float32 (L, inputs) rows that lie within ±127, and multiplies them.
Int8Product = Callable[[Tensor], Tensor]
# Packs int8 (outputs, inputs) weights, with their float32 (outputs,) scales.
Int8Kernel = Callable[[Tensor, Tensor], Int8Product]

_log = logging.getLogger(__name__)
_FLOAT_OUTPUT: tuple[object, ...] = 1.0, 0, torch.float32, "none", [], ""  # and no fused activation
_CACHED_WEIGHTS = 2**19  # so many stay in a core's cache as float32


def limit_cpu_kernels() -> None:
    """Limit oneDNN's kernel caches. Call this before the first CPU matmul.

    oneDNN builds a kernel per shape, and canvas lengths vary. By default PyTorch and oneDNN each
    cache 1,024 kernels, which takes a gigabyte.
    """
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, "256")  # enough for a prefill of 9,600 tokens


def _has_flag(pattern: str) -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.exists() and bool(re.search(pattern, flags.read_text()))


def _has(instructions: str) -> bool:
    """Whether PyTorch uses them, which ATEN_CPU_CAPABILITY can forbid."""
    return torch.backends.cpu.get_cpu_capability().startswith(instructions)


@cache
def has_bfloat16() -> bool:
    """Whether bfloat16 runs natively. PyTorch's own check also accepts slow emulation."""
    allowed = getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    capped = platform.machine() == "x86_64" and not (_has("AVX512") and allowed())
    return _has_flag(r"bf16\b") and not capped


def _gives(exact: Tensor, product: Callable[[], Tensor], tolerance: float) -> bool:
    try:
        found = product()
        return found.shape == exact.shape and bool(
            (found - exact).abs().max() <= tolerance * exact.abs().max()
        )
    except (AttributeError, RuntimeError, TypeError) as error:
        _log.debug("A CPU kernel is unavailable: %s", error)
        return False


def onednn_bfloat16(weight: Tensor) -> Callable[[Tensor], Tensor]:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 512)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, None, "none", [], "")


@cache
def packs_bfloat16() -> bool:
    """Whether `onednn_bfloat16` works here."""
    if not (_has("AVX512") and has_bfloat16()):
        return False
    weight = torch.randn(64, 128, generator=torch.Generator().manual_seed(0)).bfloat16()
    rows = weight[:5].flip(1)
    return _gives(linear(rows.float(), weight.float()), lambda: onednn_bfloat16(weight)(rows), 0.01)


def fbgemm_int8(codes: Tensor, scales: Tensor) -> Int8Product:
    offsets = torch.zeros(len(codes), dtype=torch.long)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*quantized tensor creation.*deprecated")
        weight = torch._make_per_channel_quantized_tensor(codes, scales.double(), offsets, 0)
    packed = torch.ops.quantized.linear_prepack(weight, None)
    # `op` skips a search of the arguments in Python, which is 2% of a token's time.
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.op
    return lambda rows: multiply(rows, 1.0, 128, packed)


def _unsigned(rows: Tensor) -> Tensor:
    return (rows + 128.5).to(torch.uint8)


def onednn_int8(codes: Tensor, scales: Tensor) -> Int8Product:
    offsets = torch.zeros(len(codes), dtype=torch.long)
    weights = torch.ops.onednn.qlinear_prepack(codes, None), scales, offsets, None
    return lambda rows: torch.ops.onednn.qlinear_pointwise(
        _unsigned(rows), 1.0, 128, *weights, *_FLOAT_OUTPUT
    )


def convolved_int8(codes: Tensor, scales: Tensor) -> Int8Product:
    """As a 1x1 convolution, since without VNNI oneDNN prepacks only those."""
    offsets = torch.zeros(len(codes), dtype=torch.long)
    window = [1, 1], [0, 0], [1, 1], 1  # stride, padding, dilation, groups
    packed = torch.ops.onednn.qconv_prepack(
        codes[:, :, None, None], scales, 1.0, 128, *window, [1, codes.shape[1], 1, 512]
    )

    def multiply(rows: Tensor) -> Tensor:
        image = _unsigned(rows)[None, None].permute(0, 3, 1, 2)
        return torch.ops.onednn.qconv_pointwise(
            image, 1.0, 128, packed, scales, offsets, None, *window, *_FLOAT_OUTPUT
        )[0, :, 0].T

    return multiply


def widened_int8(codes: Tensor, scales: Tensor) -> Int8Product:
    """The same product in float32, by public calls."""
    blocks = codes.split(max(_CACHED_WEIGHTS // codes.shape[1], 1))

    def multiply(rows: Tensor) -> Tensor:
        rounded = rows.round()
        return torch.cat([linear(rounded, each.float()) for each in blocks], dim=1).mul_(scales)

    return multiply


@dataclass(frozen=True)
class Int8Kernels:
    """Without VNNI, a kernel `saturates`: it adds the products of inputs 2i and 2i + 1 in 16 bits.

    It is then exact only while the sum of those two weights stays within ±128.
    """

    usual: Int8Kernel
    saturates: bool = False
    for_prefill: Int8Kernel | None = None  # faster on many rows, with a copy of the weights


def _is_exact(kernel: Int8Kernel, saturates: bool) -> bool:
    """On random codes, and on the largest that it is to take."""
    generator = torch.Generator().manual_seed(0)
    codes, rows = (torch.randint(-127, 128, (n, 256), generator=generator) for n in (64, 20))
    codes[0], codes[1], rows[0] = 127, -127, 127
    if saturates:
        codes[:, 1::2] //= 127
        codes[:2, 2::4], codes[:2, 3::4] = codes[:2, 3::4].clone(), codes[:2, 2::4].clone()
    scales = torch.linspace(1, 2, len(codes))
    exact = (rows @ codes.T) * scales

    def product() -> Tensor:
        multiply = kernel(codes.to(torch.int8), scales)
        return torch.cat([multiply(each.float()) for each in rows.split([1, 19])])

    return _gives(exact, product, 1e-5)


@cache
def int8_kernels() -> Int8Kernels:
    """The fastest that work here."""
    # FBGEMM reads the weights for one row 1.7 to 4 times as fast, but only oneDNN uses AMX.
    kernels = [fbgemm_int8, onednn_int8] if _has("AVX") else []
    for kernel in kernels[::-1] if _has("AVX512") and _has_flag("amx_int8") else kernels:
        if _is_exact(kernel, saturates=False):
            return Int8Kernels(kernel)
        if _is_exact(kernel, saturates=True):
            # There, the convolution is a fifth faster on many rows, and a third slower on one.
            convolves = _is_exact(convolved_int8, saturates=True)
            return Int8Kernels(kernel, True, convolved_int8 if convolves else None)
    _log.warning("int8 saves memory but no time, as PyTorch has no 8-bit kernel for this CPU.")
    return Int8Kernels(widened_int8)
