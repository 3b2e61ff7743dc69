"""Times and scores the questions of a driving robot, with and without reuse of its last canvas."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

import numpy as np

from onecanvas_ros.bench.models import load_for_comparison
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Query
from onecanvas_ros.evaluation.metrics import score_answer
from onecanvas_ros.inference.engine import Engine
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.sim.drive import TYPES, Drive, Scenario
from onecanvas_ros.sim.questions import PHRASINGS, candidates

_log = logging.getLogger(__name__)
_ANYWHERE = "size", "count", "room_area"
_EVERY_S = 2.0


def score_moving(
    config: Config, shape: str | None, seeds: Sequence[int], seconds: float
) -> dict[str, Any]:
    """Every two seconds in a room that it has looked round, it is asked a size or a count.

    Each question is answered twice, by two engines. Random weights have no score.
    """
    settings = {"reused": config.settings(), "fresh": {**config.settings(), "query.reuse_for_s": 0}}
    engines: dict[str, Engine] = {}
    for name, own in settings.items():
        model = load_for_comparison(config, shape, PHRASINGS.values()) if shape else None
        memory = engines["reused"].memory if engines else None
        engines[name] = Engine(
            Config.from_settings(own), model or Engine.from_config(config).model, memory
        )
    figures: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in engines}
    for seed in seeds:
        _log.info("Drive %d", seed)
        drive, rng = Drive(Scenario(seed, seconds, camera_hz=2)), np.random.default_rng(seed)
        engines["reused"].clear()
        ingest, due_s = Ingest(engines["reused"].memory), _EVERY_S
        ingest.discover(TYPES, {})
        for at_s, packet in drive.packets():
            ingest.feed(packet, at_s)
            if at_s <= due_s:
                continue
            due_s += _EVERY_S
            asked = [
                e for e in candidates(drive, at_s, drive.route.pose(at_s)) if e.type in _ANYWHERE
            ]
            if not asked:
                continue
            kind = rng.choice(sorted({each.type for each in asked}))
            own_kind = [each for each in asked if each.type == kind]
            question, stamp_ns = own_kind[rng.integers(len(own_kind))], ingest.newest_ns()
            origin = ingest.robot_origin(stamp_ns, at_s)
            query = Query(
                question.question, origin, (), 4 * bool(shape), stamp_ns=stamp_ns, from_robot=True
            )
            for name, engine in engines.items():
                while engine.encode_next():  # as the node does between questions
                    pass
                started_s = time.perf_counter()
                answer = engine.ask(query)
                figures[name]["seconds"].append(time.perf_counter() - started_s)
                figures[name]["hits"].append(answer.cache_hit)
                figures[name]["scores"].append(
                    score_answer(answer.text, question.answer, question.question)
                )
    results: dict[str, Any] = {
        name: {
            "questions": len(own["seconds"]),
            "from_cache": fmean(own["hits"]),
            "median_s": median(own["seconds"]),
            **({} if shape else {"score": 100 * fmean(own["scores"])}),
        }
        for name, own in figures.items()
    }
    return results | {"ratio": results["fresh"]["median_s"] / results["reused"]["median_s"]}
