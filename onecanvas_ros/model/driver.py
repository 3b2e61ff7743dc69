"""Asks NVIDIA's driver about a GPU, without PyTorch, and names the PyTorch that can use it."""

import ctypes
import sys
from dataclasses import dataclass

from onecanvas_ros.core.errors import DeviceError

_NO_GPU = 34, 100, 101  # CUresult: a stub library, no device, no such device
_INTEGRATED, _MAJOR, _MINOR = 18, 75, 76  # CUdevice_attribute
_JETPACK_6 = (
    "--no-deps torch==2.11.0 torchvision==0.26.0 "
    "--index-url https://pypi.jetson-ai-lab.io/jp6/cu126"
)


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    cuda: tuple[int, int]  # the newest that its driver supports
    is_jetson: bool = False

    def __str__(self) -> str:
        capability, cuda = ("{}.{}".format(*each) for each in (self.capability, self.cuda))
        return f"{self.name} (compute capability {capability}, driver for CUDA {cuda})"


def find_gpu(index: int = 0) -> Gpu | None:
    """None without a driver or such a GPU. Raises `DeviceError` if the driver is broken."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, number = ctypes.c_int(), ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), index)
    if status in _NO_GPU:
        return None
    if status:
        raise DeviceError(
            f"The NVIDIA driver does not start (CUDA error {status}).",
            "Reboot, as is needed after its update, and check that 'nvidia-smi' works.",
        )

    def attribute(which: int) -> int:
        driver.cuDeviceGetAttribute(ctypes.byref(number), which, device)
        return number.value

    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDriverGetVersion(ctypes.byref(number))
    cuda = number.value // 1000, number.value % 1000 // 10
    capability = attribute(_MAJOR), attribute(_MINOR)
    is_jetson = bool(attribute(_INTEGRATED)) and capability < (12, 0)  # later is a DGX Spark
    return Gpu(name.value.decode(errors="replace"), capability, cuda, is_jetson)


def wheel_remedy(gpu: Gpu) -> str:
    """PyTorch's CUDA 12.6 wheels cover compute capabilities 5 to 9, and CUDA 13's 7.5 and later.

    Any driver of the same major CUDA version runs them. Orin has its own wheels before CUDA 13.2.
    """
    if gpu.capability < ((8, 7) if gpu.is_jetson else (5, 0)):
        return "No PyTorch that this package runs on supports that GPU. Set model.device=cpu."
    if gpu.is_jetson and gpu.cuda < (13, 0):
        first = "Upgrade to JetPack 6.2. " * (gpu.cuda < (12, 6))
        return f"{first}Install cuDSS as docs/onboard.md shows, and run: {_install(_JETPACK_6)}"
    first = ""
    if gpu.is_jetson:
        build = "cu132" if gpu.capability == (8, 7) else "cu130"
    elif gpu.capability < (7, 5) or (gpu.capability < (10, 0) and gpu.cuda < (13, 0)):
        build, first = "cu126", "Update the NVIDIA driver to 525 or newer. " * (gpu.cuda < (12, 0))
    else:
        build = "cu128" if gpu.cuda < (13, 0) else "cu130"
    wheels = f"torch torchvision --index-url https://download.pytorch.org/whl/{build}"
    return f"{first}Run: {_install(wheels)}"


def _install(wheels: str) -> str:
    pip = f"{sys.executable} -m pip"
    return f"{pip} uninstall -y torch torchvision && {pip} install {wheels}"
