"""Times the engine beside the stock pipeline, on the same weights and frames, in one run."""

import copy
import itertools
import logging
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from onecanvas_ros.bench.models import load_for_comparison
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Origin, Query
from onecanvas_ros.inference.engine import Engine
from onecanvas_ros.inference.request import Request
from onecanvas_ros.inference.worker import Worker
from onecanvas_ros.model import profiling
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.hf_baseline import stock_answer
from onecanvas_ros.model.loading import choose_device
from onecanvas_ros.model.quantization import unsupported_reason
from onecanvas_ros.sim import box_room

_log = logging.getLogger(__name__)
_FIRST, _FOLLOW_UP = "What is on my left?", "How far is the table from me, in meters?"
_MANY = [
    wording.format(thing)
    for wording in ("How far is the {} from me, in meters?", "In which direction is the {}?")
    for thing in ("table", "chair", "sofa", "bed", "shelf", "lamp", "plant", "box")
]
_NEW_TOKENS, _FURTHER_TOKENS = 4, 32
_REST_S = 600  # the longest wait for a resting robot's prefill


def _seconds(work: Callable[[], object]) -> float:
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


def _token_s(engine: Engine, origin: Origin) -> float:
    """The mean seconds from one token of an answer to the next."""
    answer = engine.ask(_FIRST, origin, max_new_tokens=1 + _FURTHER_TOKENS)
    return answer.timings.decode_s / _FURTHER_TOKENS


def _time_quantized(engine: Engine, name: str, origin: Origin) -> dict[str, float]:
    ask = partial(engine.ask, origin=origin, max_new_tokens=_NEW_TOKENS)
    return {
        f"new_pose_{name}": _seconds(partial(ask, _FIRST)),
        f"follow_up_{name}": _seconds(partial(ask, _FOLLOW_UP)),
        f"token_{name}": _token_s(engine, origin),
    }


def _medians(one_round: Callable[[], dict[str, float]], repeats: int) -> dict[str, float]:
    rounds = []
    for _ in range(repeats):
        rounds.append(took := one_round())
        _log.info("%s", ", ".join(f"{case} {each:.4g} s" for case, each in took.items()))
    return {case: median(each[case] for each in rounds) for case in rounds[0]}


def _parked(engine: Engine, origin: Origin) -> float:
    """The seconds to a first answer, through the node's model thread, after a rest."""
    query = Query(_FIRST, origin, max_new_tokens=_NEW_TOKENS)
    selection, worker = engine.memory.select(query), Worker(engine)
    started_s = time.perf_counter()
    worker.notice_rest(selection)
    while not ((canvas := engine.model.canvas) and canvas.origin == origin):
        if time.perf_counter() - started_s > _REST_S:
            break
        time.sleep(0.02)
    asked_s = time.perf_counter()
    worker.queue.submit(request := Request(query, selection))
    request.result()
    answered_s = time.perf_counter()
    worker.close()
    return answered_s - asked_s


def _quantized(engine: Engine) -> dict[str, Engine]:
    """The configured quantization, or else each 8-bit one that this machine can run."""
    network, wanted = engine.model.network, engine.config.model.quantization
    runs = partial(unsupported_reason, device=network.device, dtype=network.dtype)
    if error := runs(wanted):
        raise error
    engines: dict[str, Engine] = {}
    for name in [wanted] if wanted != "none" else [n for n in ("int8", "fp8") if not runs(n)]:
        model = copy.copy(engine.model)
        model.decoder = Decoder(network, name, keep=True)
        engines[name] = Engine(engine.config, model, engine.memory)
        engines[name].warm_up()
    return engines


def time_answers(config: Config, shape: str | None, repeats: int) -> dict[str, Any]:
    """Medians over `repeats` rounds, each running stock and every case in turn.

    On a CPU, where stock takes minutes, a configured quantization is timed alone.
    """
    on_cpu = choose_device(config.model.device).type == "cpu"
    alone = config.model.quantization if on_cpu else "none"
    model = load_for_comparison(config, shape, (_FIRST, _FOLLOW_UP, *_MANY), alone)
    engine = Engine(config, model)
    size = (320, 240) if config.model.image_size == "320x240" else (640, 480)
    frames = box_room.lap(config.memory.max_frames, *size)
    images = [frame.rgb for frame in frames]
    origins = (Origin.at((0.5, -0.5, 1.2), 0.5 * turn) for turn in itertools.count())

    memory_added = profiling.watch_memory(model)
    warm_up_s = _seconds(engine.warm_up)
    ingest_s = median(_seconds(partial(engine.observe, frame)) for frame in frames)

    def report(seconds: dict[str, float]) -> dict[str, Any]:
        return {
            "model": model.label,
            **profiling.describe_hardware(model),
            "frames": len(frames),
            "image_size": "{}x{}".format(*size),
            "tokens": len(model.canvas or ()),
            "seconds": {**seconds, "ingest_per_frame": ingest_s, "warm_up": warm_up_s},
        }

    if alone != "none":
        return report(_medians(lambda: _time_quantized(engine, alone, next(origins)), repeats))
    engine.ask_many(_MANY, next(origins), max_new_tokens=_NEW_TOKENS)
    working_bytes = memory_added()
    quantized = _quantized(engine)
    # A GPU plans anew for each length, which stock would have met before in a running program.
    stock_answer(model, images[:1] if on_cpu else images, _FIRST, _NEW_TOKENS)

    def one_round() -> dict[str, float]:
        asked: dict[str, Any] = {"origin": next(origins), "max_new_tokens": _NEW_TOKENS}
        took = {
            "stock": _seconds(partial(stock_answer, model, images, _FIRST, _NEW_TOKENS)),
            "new_pose": _seconds(partial(engine.ask, _FIRST, **asked)),
            "follow_up": _seconds(partial(engine.ask, _FOLLOW_UP, **asked)),
            "token": _token_s(engine, asked["origin"]),
            "batched": _seconds(partial(engine.ask_many, _MANY, **asked)) / len(_MANY),
            "prefill": _seconds(partial(engine.prepare, next(origins))),
            "parked": _parked(engine, next(origins)),
        }
        for name, other in quantized.items():
            took |= _time_quantized(other, name, asked["origin"])
        return took

    seconds = _medians(one_round, repeats)
    tokens, flops_s = len(model.canvas or ()), profiling.matrix_flops_s(model)
    cases = [each for each in seconds if not each.startswith(("stock", "prefill", "token"))]
    return {
        **report(seconds),
        "ratios": {case: seconds["stock"] / seconds[case] for case in cases},
        "gigabytes": {
            "weights": model.network.get_memory_footprint() / 1e9,
            "peak_above_weights": working_bytes / 1e9,
        },
        "matrix_teraflops": flops_s / 1e12,
        "prefill_share": profiling.prefill_flops(model, tokens) / seconds["prefill"] / flops_s,
    }
