"""Whether PyTorch can really use a GPU, and what its errors mean."""

import re
import warnings
from functools import cache

import torch

from onecanvas_ros.core.errors import DeviceError
from onecanvas_ros.model.driver import Gpu, find_gpu, wheel_remedy

_OUT_OF_MEMORY = re.compile(
    r"can't allocate memory|Cannot allocate memory|CUDA (driver )?error: out of memory"
    r"|_ALLOC(ATION)?_FAILED"
    # On a Jetson, the allocator fails to ask NVML for the text of its own error.
    r"|NVML_SUCCESS == .* INTERNAL ASSERT FAILED at .*CUDACachingAllocator"
)
_WRONG_BUILD = re.compile(
    r"no kernel image|driver on your system is too old|driver version is insufficient"
    r"|unsupported toolchain|_ARCH_MISMATCH|not compiled with CUDA"
)
_OF_THE_GPU = re.compile(r"CUDA (driver )?error|cuDNN error|CUBLAS_STATUS|CUDNN_STATUS")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def device_error(error: Exception, index: int = 0) -> DeviceError | None:
    """The error with its remedy, if it comes from the GPU or from PyTorch's build."""
    if _WRONG_BUILD.search(str(error)):
        return _wrong_build(gpu, error) if (gpu := find_gpu(index)) else _failed(error)
    return _failed(error) if _OF_THE_GPU.search(str(error)) else None


@cache
def fault_of(index: int) -> DeviceError | None:
    """Why PyTorch cannot use a GPU that is there. None if it can, or if there is none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the same faults, without the remedy
        try:
            if index >= torch.cuda.device_count() or not torch.cuda.is_available():
                return _wrong_build(gpu, None) if (gpu := find_gpu(index)) else None
            _multiply(index)
        except DeviceError as error:
            return error.with_traceback(None)
        except RuntimeError as error:
            if not is_out_of_memory(error):  # which the check of free memory explains
                return device_error(error, index) or _failed(error)
    return None


def _multiply(index: int) -> None:
    """`is_available` also passes for a build without kernels for this GPU."""
    ones = torch.ones(8, 8, device=f"cuda:{index}")
    (ones @ ones).sum().item()


def _failed(error: Exception) -> DeviceError:
    return DeviceError(
        f"The GPU failed ({_first_line(error)}).",
        "Restart the program, since CUDA does not recover. If it recurs, check 'nvidia-smi' and "
        "that PyTorch is the build for this machine; see docs/onboard.md.",
    )


def _wrong_build(gpu: Gpu, error: Exception | None) -> DeviceError:
    built = torch.version.cuda
    if not built:
        why = "it was built without CUDA"
    elif (major := int(built.partition(".")[0])) > gpu.cuda[0]:
        driver = {12: " (525 or newer)", 13: " (580 or newer)"}.get(major, "") * (not gpu.is_jetson)
        why = f"it needs a driver for CUDA {major}{driver}"
    elif error and "no kernel image" in str(error):
        why = "it has no kernels for that GPU"
    else:
        why = _first_line(error) if error else "it cannot start CUDA"
    return DeviceError(
        f"PyTorch {torch.__version__} cannot use the {gpu}: {why}.", wheel_remedy(gpu)
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(".")
