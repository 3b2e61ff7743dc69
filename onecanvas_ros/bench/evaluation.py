"""Times whole benchmark runs, from the files on disk to the report."""

import json
import logging
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from onecanvas_ros.bench.models import load_for_comparison
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Frame
from onecanvas_ros.evaluation.model_under_test import ModelUnderTest
from onecanvas_ros.evaluation.protocols import VSI
from onecanvas_ros.evaluation.runner import run_task
from onecanvas_ros.evaluation.tasks import BenchmarkTask
from onecanvas_ros.inference.engine import Engine
from onecanvas_ros.model.hf_baseline import stock_answer
from onecanvas_ros.model.profiling import describe_hardware
from onecanvas_ros.sim import box_room

_log = logging.getLogger(__name__)
_OBJECTS = "table", "sofa", "shelf", "bed", "door"
_QUESTIONS = [
    f"How far is the {one} from the {other}, in meters?"
    for one in _OBJECTS
    for other in _OBJECTS
    if one != other
]
_NEW_TOKENS = 4


def time_evaluation(
    config: Config, shape: str | None, stock_questions: int, scenes: int
) -> dict[str, Any]:
    """Each scene has 20 questions at one origin.

    The stock pipeline costs the same for every question. It is timed on `stock_questions` of them,
    half before the run and half after, and the median is multiplied by 20.
    """
    own = {"memory.policy": "rolling", "query.max_new_tokens": _NEW_TOKENS}
    config = Config.from_settings({**config.settings(), **own})
    model = load_for_comparison(config, shape, _QUESTIONS)
    model_under_test = ModelUnderTest.of_canvas(model.label, "", model.layout, lambda _: model)
    size = (320, 240) if config.model.image_size == "320x240" else (640, 480)
    frames = box_room.lap(config.memory.max_frames, *size)
    images = [frame.rgb for frame in frames]

    def stock(question: str) -> float:
        started_s = time.perf_counter()
        stock_answer(model, images, question, _NEW_TOKENS)
        return time.perf_counter() - started_s

    def run(count: int) -> tuple[float, float]:
        """Wall time, and CPU time, which is less affected by other programs."""
        with tempfile.TemporaryDirectory(prefix="onecanvas-") as folder:
            root = _write_benchmark(Path(folder), frames, count)
            started_s, used_s = time.perf_counter(), time.process_time()
            run_task(BenchmarkTask(VSI, root, config), model_under_test, config, root / "run")
            took_s, used_s = time.perf_counter() - started_s, time.process_time() - used_s
        _log.info("%d questions in %.2f s", count * len(_QUESTIONS), took_s)
        return took_s, used_s

    Engine(config, model).warm_up()
    stock_answer(model, images[:1], _QUESTIONS[0], _NEW_TOKENS)
    timed = _QUESTIONS[:stock_questions]
    each_s = [stock(question) for question in timed[::2]]
    seconds = {"scene": run(1)[0]}
    each_s += [stock(question) for question in timed[1::2]]
    seconds["stock_question"] = median(each_s)
    ratios = {"scene": len(_QUESTIONS) * median(each_s) / seconds["scene"]}
    if scenes:
        few, many = (f"{len(_QUESTIONS) * count}_questions" for count in (scenes, 10 * scenes))
        (seconds[few], few_used_s), (seconds[many], many_used_s) = run(scenes), run(10 * scenes)
        ratios["ten_times_the_questions"] = seconds[many] / seconds[few]
        ratios["ten_times_in_processor_time"] = many_used_s / few_used_s
    return {
        "model": model.label,
        **describe_hardware(model),
        "frames": len(frames),
        "image_size": "{}x{}".format(*size),
        "stock_questions": len(timed),
        "seconds": seconds,
        "ratios": ratios,
    }


def _write_benchmark(root: Path, frames: Sequence[Frame], scenes: int) -> Path:
    """One scan in ScanNet's format, under as many names as there are scenes."""
    scan, lens = root / "scan", frames[0].intrinsics
    for name in ("color", "depth", "pose"):
        (scan / name).mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame.rgb).save(scan / f"color/{number}.jpg")
        Image.fromarray((1000 * frame.depth_m).astype(np.uint16)).save(scan / f"depth/{number}.png")
        np.savetxt(scan / f"pose/{number}.txt", frame.fixed_from_camera)
    facts = (
        f"fx_depth = {lens.fx}\nfy_depth = {lens.fy}\nmx_depth = {lens.cx}\nmy_depth = {lens.cy}"
    )
    rng = np.random.default_rng(0)
    with (root / "test.jsonl").open("w", encoding="utf-8") as file:
        for name in (f"scene{number:04}_00" for number in range(scenes)):
            (root / name).symlink_to(scan)
            (scan / f"{name}.txt").write_text(facts, encoding="utf-8")
            for number, question in enumerate(_QUESTIONS):
                row = {
                    "id": f"{name}-{number}",
                    "dataset": "scannet",
                    "scene_name": name,
                    "question_type": "object_abs_distance",
                    "question": question,
                    "ground_truth": f"{rng.uniform(0.5, 8):.2f}",
                }
                print(json.dumps(row), file=file)
    return root
