"""Times what training does for each sample."""

import time
from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device

from onecanvas_ros.bench.models import whole_model
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Origin
from onecanvas_ros.datasets.curriculum import draw_sample, procedural_room
from onecanvas_ros.inference.engine import Engine
from onecanvas_ros.memory.canvas.placement import build_canvas
from onecanvas_ros.sim import box_room
from onecanvas_ros.training.config import ADAPT
from onecanvas_ros.training.packing import Exchange, Pack, collate
from onecanvas_ros.training.stages import with_adapter

_SAMPLES, _QUESTIONS = 5000, 16
_ASKED = Exchange("How far is the closest point of the red table from me, in meters?", "2.5", "")


def time_training(config: Config, shape: str | None, repeats: int) -> dict[str, Any]:
    """Forward and backward passes with the second stage's adapter; the best of `repeats`."""
    rng = np.random.default_rng(0)
    hosts = [procedural_room(rng) for _ in range(100)]
    started_s = time.process_time()
    for index in range(_SAMPLES):
        draw_sample(hosts, 20_000, np.random.default_rng(index))
    samples_a_second = _SAMPLES / (time.process_time() - started_s)

    texts = _ASKED.question, _ASKED.answer
    model = whole_model(config, shape, texts)
    engine = Engine(config, model)
    for frame in box_room.lap(config.memory.max_frames, 320, 240):
        engine.observe(frame)
    canvas = build_canvas(engine.memory.keyframes, Origin.at((0, 0, 1), 0), model.layout)
    features = torch.cat([model.features(each) for each in canvas.keyframes], dim=1).clone()
    train_model, device = with_adapter(model, ADAPT).train(), features.device

    def seconds(count: int) -> float:
        started_s = time.perf_counter()
        batch = collate([Pack(canvas, features, [_ASKED] * count)], model.prompt)
        with torch.autocast(device.type, torch.bfloat16, features.dtype == torch.bfloat16):
            loss = train_model(**send_to_device(batch, device))["loss"]
        loss.backward()
        model.synchronize()
        return time.perf_counter() - started_s

    rounds = [(seconds(1), seconds(_QUESTIONS)) for _ in range(repeats)]
    alone_s, packed_s = map(min, zip(*rounds, strict=True))
    return {
        "curriculum_samples_a_second": samples_a_second,
        "model": model.label,
        "tokens": len(canvas),
        "questions_a_second": {"alone": 1 / alone_s, "packed": _QUESTIONS / packed_s},
        "ratios": {"packing": _QUESTIONS * alone_s / packed_s},
    }
