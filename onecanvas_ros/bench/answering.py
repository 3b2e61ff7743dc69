"""Times the engine beside the stock pipeline, on the same weights and frames, in one run."""

import logging
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from onecanvas_ros.bench import room
from onecanvas_ros.config import Config
from onecanvas_ros.engine import Engine
from onecanvas_ros.model.shapes import random_model
from onecanvas_ros.model.stock import describe_hardware, stock_answer
from onecanvas_ros.records import Origin

_log = logging.getLogger(__name__)
_FIRST, _FOLLOW_UP = "What is on my left?", "How far is the table from me, in meters?"
_NEW_TOKENS = 4


def _seconds(work: Callable[[], object]) -> float:
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


def time_answers(config: Config, shape: str | None, repeats: int) -> dict[str, Any]:
    """Medians over `repeats` rounds, each running stock, a new pose and a follow-up in turn."""
    if shape:
        engine = Engine(config, random_model(shape, config.model, (_FIRST, _FOLLOW_UP)))
    else:
        engine = Engine.from_config(config)
    model = engine.model
    model.prompt.stop_ids = set()  # both sides generate the same number of tokens
    size = (320, 240) if config.model.image_size == "320x240" else (640, 480)
    frames = room.lap(config.memory.max_frames, *size)
    images = [frame.rgb for frame in frames]
    engine.warm_up()
    stock_answer(model, images[:1], _FIRST, _NEW_TOKENS)

    ingest_s = median(_seconds(partial(engine.observe, frame)) for frame in frames)
    rounds = []
    for number in range(repeats):
        origin = Origin.at((0.5, -0.5, 1.2), yaw_rad=0.5 * number)
        ask = partial(engine.ask, origin=origin, max_new_tokens=_NEW_TOKENS)
        rounds.append(
            (
                _seconds(partial(stock_answer, model, images, _FIRST, _NEW_TOKENS)),
                _seconds(partial(ask, _FIRST)),
                _seconds(partial(ask, _FOLLOW_UP)),
            )
        )
        _log.info("Stock %.3f s, new pose %.3f s, follow-up %.3f s", *rounds[-1])
    stock_s, new_pose_s, follow_up_s = map(median, zip(*rounds, strict=True))
    return {
        "model": model.label,
        **describe_hardware(model),
        "frames": len(frames),
        "image_size": "{}x{}".format(*size),
        "tokens": len(model.canvas or ()),
        "seconds": {
            "stock": stock_s,
            "new_pose": new_pose_s,
            "follow_up": follow_up_s,
            "ingest_per_frame": ingest_s,
        },
        "ratios": {"new_pose": stock_s / new_pose_s, "follow_up": stock_s / follow_up_s},
    }
