"""Paths and golden cases that several test files use."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from PIL import Image

from onecanvas_ros import Config, Frame, OneCanvasError, Origin, PixelMark, Query

ROOT = Path(__file__).resolve().parents[2]
GOLDEN = ROOT / "test" / "golden"
TINY = GOLDEN / "OneCanvas-Qwen3-VL-tiny"
DATA = Path(os.environ.get("ONECANVAS_TEST_DATA", ROOT.parent / "shared" / "data"))
MODELS = os.environ.get("ONECANVAS_TEST_MODELS", ROOT / ".venv" / "models")  # a hub cache
E2E_CASES = ["centroid_640x480", "markers_320x240", "single_camera_640x480", "situated_320x240"]


def real_weights(name):
    """The folder of a public model, or else the test is skipped."""
    weights = try_to_load_from_cache(name, "model.safetensors", MODELS)
    if not isinstance(weights, str):
        pytest.skip(f"needs the weights of {name} in {MODELS}, which 'make test' fetches")
    return str(Path(weights).parent)


def tiny_config(settings=None):
    defaults = {"name": str(TINY), "dtype": "float32", "device": "cpu", "image_size": "native"}
    return Config.from_settings({"model": defaults, **(settings or {})})


def golden_frames(inputs, images):
    depths_m = inputs["depth_mm"].astype(np.float32) / 1000
    parts = zip(images, depths_m, inputs["intrinsics"], inputs["poses"], strict=True)
    return [Frame(*each, stamp_ns=index) for index, each in enumerate(parts)]


def load_case(name):
    """An end-to-end golden case as its frames, its query and its expected values."""
    folder = GOLDEN / "e2e" / name
    case = json.loads((folder / "case.json").read_text())
    images = [np.array(Image.open(path)) for path in sorted(folder.glob("frame_*.png"))]
    if case["mode"] == "situated":
        origin = Origin.at(case["center"], case["heading"])
    else:
        origin = getattr(Origin, case["mode"])()
    marks = [PixelMark(*marker) for marker in case.get("markers", [])]
    query = Query(case["question"], origin, marks, case["max_new_tokens"])
    expected = {**np.load(folder / "expected.npz"), "answer": case["answer"]}
    return golden_frames(np.load(folder / "inputs.npz"), images), query, expected


def observe_case(engine, name):
    frames, query, expected = load_case(name)
    for frame in frames:
        engine.observe(frame)
    return query, expected


@contextmanager
def recorded_logits(model):
    """A list that gets each step's (sequences, vocabulary) logits."""
    steps, logits = [], model.decoder.logits

    def recording(states):
        steps.append(logits(states))
        return steps[-1]

    model.decoder.logits = recording
    try:
        yield steps
    finally:
        del model.decoder.logits


def step_logits(engine, query):
    """Answer a query, and return the answer with the logits that produced each token."""
    with recorded_logits(engine.model) as steps:
        return engine.ask(query), np.array([each[0].cpu().numpy() for each in steps])


def failure(call, *arguments):
    try:
        call(*arguments)
    except OneCanvasError as error:
        return error
    return None


def assert_within(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)


def onecanvas(*arguments):
    """Starts a command in a process of its own."""
    command = [sys.executable, "-m", "onecanvas_ros", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def launch_two(*arguments):
    """Runs a command in two CPU processes through accelerate, which meet on loopback."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = ["accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", port, "-m", "onecanvas_ros"]
    done = subprocess.run(
        [sys.executable, "-m", *map(str, [*launch, *arguments])],
        capture_output=True,
        text=True,
        env={
            **os.environ,
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
            "CUDA_VISIBLE_DEVICES": "",
        },
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done
