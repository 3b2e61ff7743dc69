"""What is said of GPUs, drivers and memory. The driver and PyTorch's view of it are stand-ins."""

import ctypes
import gc
import json
import re
import sys
from types import SimpleNamespace

import pytest
import scenes
import torch
from support import TINY, tiny_config
from transformers import Qwen3VLConfig

from onecanvas_ros import Config, Engine, OneCanvasError
from onecanvas_ros.core.errors import Code, DeviceError, as_user_error
from onecanvas_ros.model import driver, gpu, gpu_trial, loading, memory_check
from onecanvas_ros.model.hub import Source, locate
from onecanvas_ros.model.quantization import hardware_lack

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
BF16, F32 = torch.bfloat16, torch.float32
EIGHT_B = Qwen3VLConfig(
    text_config={
        "hidden_size": 4096,
        "intermediate_size": 12288,
        "num_hidden_layers": 36,
        "num_key_value_heads": 8,
    },
    vision_config={"out_hidden_size": 4096},
    tie_word_embeddings=False,
)
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
JETSON_FULL = (
    'NVML_SUCCESS == r INTERNAL ASSERT FAILED at "/opt/pytorch/c10/cuda/CUDACachingAllocator.cpp"'
    ":995, please report a bug to PyTorch."
)


@pytest.fixture
def machine(monkeypatch):
    """Installs a GPU, beside a PyTorch for CUDA 13 that sees it if the driver is new enough."""

    def install(capability, cuda=13000, jetson=False, fails="", status=0, free_gb=24):
        def put(pointer, value):
            pointer._obj.value = value

        def multiply(index):
            if fails:
                raise RuntimeError(fails)

        attributes = {18: jetson, 75: capability[0], 76: capability[1]}
        library = SimpleNamespace(
            cuInit=lambda flags: status,
            cuDeviceGet=lambda device, index: 101 * bool(index),
            cuDeviceGetName=lambda name, *_: setattr(name, "value", b"Board"),
            cuDriverGetVersion=lambda number: put(number, cuda),
            cuDeviceGetAttribute=lambda number, which, _: put(number, attributes[which]),
        )
        stand_in = SimpleNamespace(**{**vars(ctypes), "CDLL": lambda name: library})
        monkeypatch.setattr(driver, "ctypes", stand_in)
        monkeypatch.setattr(gpu, "_multiply", multiply)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        for name, value in {
            "is_available": cuda >= 13000 and not status,
            "device_count": 1,
            "get_device_capability": capability,
            "get_device_properties": SimpleNamespace(is_integrated=jetson),
            "mem_get_info": (free_gb * 1e9, 0),
            "memory_allocated": 0,
            "memory_reserved": 0,
        }.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
        gpu.fault_of.cache_clear()
        loading._warn_once.cache_clear()

    yield install
    gpu.fault_of.cache_clear()


@pytest.mark.parametrize(
    ("board", "said"),
    [
        (((8, 9), 12020), r"driver for CUDA 12\.2.*580 or newer.*whl/cu126"),
        (((8, 6), 11040), r"Update the NVIDIA driver to 525.*whl/cu126"),
        (((12, 0), 12080), r"580 or newer.*whl/cu128"),
        (((6, 1), 13000, False, NO_KERNEL), r"no kernels for that GPU.*whl/cu126"),
        (((3, 5), 11040), r"Set model\.device=cpu"),
        (((8, 7), 12060, True), r"CUDA 13\. Install cuDSS.*jetson-ai-lab\.io/jp6/cu126"),
        (((8, 7), 11040, True), r"Upgrade to JetPack 6\.2"),
        (((8, 7), 13020, True, NO_KERNEL), r"no kernels for that GPU.*whl/cu132"),
        (((8, 9), 13000, False, "", 803), r"does not start \(CUDA error 803\)\. Reboot"),
    ],
)
def test_a_gpu_that_pytorch_cannot_use_is_named_with_its_wheel(machine, caplog, board, said):
    machine(*board)

    with pytest.raises(DeviceError, match=said):
        loading.choose_device("cuda")
    assert [loading.choose_device("auto") for _ in range(2)] == [CPU, CPU]
    assert len(re.findall(said, caplog.text)) == 1


@pytest.mark.parametrize(
    ("board", "device"),
    [
        (((8, 9),), CUDA),
        (((8, 9), 13000, False, "CUDA error: out of memory"), CUDA),
        (((8, 9), 12020, False, "", 100), CPU),  # hidden by CUDA_VISIBLE_DEVICES
    ],
)
def test_a_working_full_or_hidden_gpu_is_no_fault(machine, caplog, board, device):
    machine(*board)

    assert (loading.choose_device("auto"), caplog.text) == (device, "")


def test_only_a_small_model_goes_on_without_the_gpu(machine, tmp_path, monkeypatch):
    machine((8, 9), 12020)
    monkeypatch.setattr(memory_check, "free_bytes", lambda device: 64e9)
    EIGHT_B.save_pretrained(tmp_path)
    large, auto = Source("large", tmp_path), Config().model

    with pytest.raises(DeviceError, match=r"large needs the GPU.*whl/cu126"):
        loading.check_fits(large, auto)
    assert loading.check_fits(large, Config(model={"device": "cpu"}).model) > 17e9
    assert loading.check_fits(locate(str(TINY)), auto) < 3e9


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        (JETSON_FULL, Code.OUT_OF_MEMORY, "could not allocate more. Free some memory"),
        ("CUDA error: out of memory", Code.OUT_OF_MEMORY, "Free some memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", Code.OUT_OF_MEMORY, "Free some"),
        (NO_KERNEL, Code.INTERNAL, "no kernels for that GPU.*jp6/cu126"),
        ("CUDA error: an illegal memory access was encountered", Code.INTERNAL, "Restart"),
        ("size mismatch", Code.NO_MODEL, "Copy the checkpoint again"),
    ],
)
def test_a_gpus_errors_are_not_blamed_on_the_checkpoint(machine, monkeypatch, text, code, said):
    machine((8, 7), 12060, jetson=True)
    monkeypatch.setattr(torch.version, "cuda", "12.6")

    with pytest.raises(OneCanvasError, match=said) as raised, loading.load_context(TINY):
        raise RuntimeError(text)
    assert raised.value.code is code


def test_a_missing_cudss_is_named():
    error = ImportError("libcudss.so.0: cannot open shared object file: No such file or directory")

    assert "cuDSS" in as_user_error(error).remedy


class TestTheDoctor:
    @pytest.fixture
    def doctor(self, run, tmp_path):
        bag = scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames()[:3]))

        def examine(*arguments):
            report = json.loads(run("doctor", bag, "--json", *arguments)[1])
            return str(report["problems"]), str(report["notes"])

        return examine

    def test_it_finds_a_build_without_kernels_and_a_form_that_cannot_run(self, machine, doctor):
        machine((6, 1), fails=NO_KERNEL)
        assert "whl/cu126" in doctor()[0]
        assert doctor("--set", "model.device=cpu")[0] == "[]"

        machine((7, 5))
        assert "model.dtype=auto" in doctor("--set", "model.dtype=bfloat16")[0]

    def test_it_compares_real_products(self, machine, doctor, monkeypatch):
        machine((8, 9))
        monkeypatch.setattr(gpu_trial, "choose_device", lambda name: CPU)
        problems, notes = doctor("--set", "model.quantization=int8")
        assert (problems, "and int8" in notes) == ("[]", True)

        monkeypatch.setattr("onecanvas_ros.model.quantization.CpuInt8.forward", lambda _, x: 0 * x)
        assert "matrix product differs" in doctor("--set", "model.quantization=int8")[0]


@pytest.mark.parametrize(
    ("capability", "free_gb", "dtype", "quantization", "remedy"),
    [
        ((8, 9), 24, F32, "none", "Set model.dtype=bfloat16, which needs 22.4 GB"),
        ((8, 9), 21, BF16, "none", "needs 22.4 GB.*=int8, which needs 15.4 GB"),
        ((8, 9), 13, BF16, "int8", "Set model.quantization=nf4, which needs 12.4 GB"),
        ((8, 9), 16, F32, "none", "Set model.dtype=bfloat16 and model.quantization=int8"),
        ((8, 9), 16, BF16, None, "smaller model"),
        ((8, 9), 11, BF16, "none", "smaller model.*'none' measures"),
        ((7, 5), 15.5, F32, "none", "smaller model.*'none' measures"),  # a T4
        ((7, 5), 24, F32, "none", "free. Set model.quantization=int8, which"),
        ((6, 1), 24, F32, "none", "free. Set model.quantization=nf4, which"),
    ],
)
def test_a_model_that_does_not_fit_is_told_which_setting_would(
    machine, capability, free_gb, dtype, quantization, remedy
):
    machine(capability, free_gb=free_gb)

    with pytest.raises(OneCanvasError, match=remedy):
        memory_check.require_free_memory(EIGHT_B, dtype, CUDA, quantization, Config())


def test_advice_of_nf4_says_how_to_get_it(machine, monkeypatch):
    machine((8, 9), free_gb=13)
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)

    with pytest.raises(OneCanvasError, match=r"=nf4.*pip install bitsandbytes"):
        memory_check.require_free_memory(EIGHT_B, BF16, CUDA, "none", Config())


@pytest.mark.parametrize("capability", [(5, 2), (6, 1), (7, 5), (8, 7), (8, 9)])
def test_the_remedy_for_a_form_that_cannot_run_is_one_that_can(machine, capability):
    machine(capability)
    assert bool(hardware_lack("int8", CUDA, BF16)) == (capability < (8, 0))
    for form in ("none", "int8", "fp8", "nf4"):
        for dtype in ("bfloat16", "float32"):
            error = hardware_lack(form, CUDA, loading.choose_dtype(dtype, CUDA))
            told = dict(re.findall(r"model\.(\w+)=(\w+)", error.remedy if error else ""))

            then = loading.choose_dtype(told.get("dtype", dtype), CUDA)
            assert not hardware_lack(told.get("quantization", form), CUDA, then)


def test_all_that_an_engine_grows_to_is_counted():
    def growth_gb(**settings):
        return memory_check.growth_bytes(EIGHT_B, BF16, Config(**settings)) / 1e9

    features_gb, detection_gb = 256 * 80 * 4 * 4096 * 2 / 1e9, 0.62 + 0.81 + 0.16 + 0.5
    assert growth_gb() == pytest.approx(features_gb + detection_gb)
    assert growth_gb() - growth_gb(locate={"classifier": "none"}) == pytest.approx(0.81)
    # On an H100, a query at this size took 2.1 GB more.
    larger_gb = growth_gb(model={"image_size": "640x480"}) - 1.0 - detection_gb
    assert larger_gb == pytest.approx(2.1, abs=0.1)


def test_an_engine_is_refused_for_what_it_would_grow_to(monkeypatch):
    monkeypatch.setattr(memory_check, "free_bytes", lambda device: 1e9)

    with pytest.raises(OneCanvasError, match="models that find objects"):
        Engine.from_config(tiny_config())


@pytest.mark.parametrize("jetson", [False, True])
def test_a_depth_model_keeps_out_of_what_the_engine_needs(machine, monkeypatch, jetson):
    machine((8, 7), jetson=jetson, free_gb=23)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=23e9))
    depth, model = SimpleNamespace(weight_bytes=1.3e9), torch.nn.Module()
    memory_check.reserve(model, CUDA, 22.4e9)

    if jetson:
        with pytest.raises(OneCanvasError, match=r"needs 1\.8 GB, and cuda has 0\.6 GB"):
            memory_check.place_depth_model(depth, CUDA)
    else:
        assert memory_check.place_depth_model(depth, CUDA) == CPU
    del model
    gc.collect()
    assert memory_check.place_depth_model(depth, CUDA) == CUDA
