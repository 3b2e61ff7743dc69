"""Scores a checkpoint on simulated drives, with geometry ablations or speed options."""

import dataclasses
import logging
import math
import operator
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Origin, Query, Selection
from onecanvas_ros.datasets.moments import walk
from onecanvas_ros.datasets.questions import Question, read_questions
from onecanvas_ros.evaluation.protocols import OWN
from onecanvas_ros.evaluation.summary import summarise
from onecanvas_ros.inference.engine import Engine
from onecanvas_ros.memory import Memory
from onecanvas_ros.model.quantization import BYTES_PER_WEIGHT, unsupported_reason
from onecanvas_ros.sim.drive import Scenario
from onecanvas_ros.sim.writer import write_drive

_log = logging.getLogger(__name__)
_ORIGIN_ERROR_M = 2.0
_Cases = dict[str, tuple[Engine, Selection]]


def _perturbed(origin: Origin, rng: np.random.Generator) -> Origin:
    towards_rad, heading_rad = rng.uniform(-math.pi, math.pi, 2)
    step_m = _ORIGIN_ERROR_M * np.array([math.cos(towards_rad), math.sin(towards_rad), 0])
    return Origin.at((step_m + origin.position_m).tolist(), heading_rad)


def score_ablations(config: Config, seeds: Sequence[int]) -> dict[str, Any]:
    baseline, no_metric = Engine.from_config(config), Engine.from_config(config)
    no_metric.model.metric.gate.data.zero_()
    rngs = {seed: np.random.default_rng(seed) for seed in seeds}

    def cases(seed: int, shown: Selection) -> _Cases:
        moved = dataclasses.replace(shown, origin=_perturbed(shown.origin, rngs[seed]))
        return {
            "as_it_is": (baseline, shown),
            "wrong_origin": (baseline, moved),
            "no_metric_embedding": (no_metric, shown),
        }

    return _score(baseline.memory, seeds, cases)


def score_options(config: Config, seeds: Sequence[int]) -> dict[str, Any]:
    """Score each supported quantization, and token budgets of 1/2, 1/4 and 1/8."""
    plain = {**config.settings(), "model.quantization": "none", "memory.max_tokens": 0}
    baseline = Engine.from_config(Config.from_settings(plain))
    engines = {"as_it_is": baseline}
    for name in BYTES_PER_WEIGHT:
        if not unsupported_reason(
            name, baseline.model.network.device, baseline.model.network.dtype
        ):
            settings = Config.from_settings(plain | {"model.quantization": name})
            engines[name] = Engine.from_config(settings)
    for parts in (2, 4, 8):
        budget = baseline.usual_tokens // parts
        settings = Config.from_settings(plain | {"memory.max_tokens": budget})
        engines[f"{budget}_tokens"] = Engine.from_config(settings)
    return _score(
        baseline.memory, seeds, lambda _, shown: {n: (e, shown) for n, e in engines.items()}
    )


def _score(
    memory: Memory, seeds: Sequence[int], cases: Callable[[int, Selection], _Cases]
) -> dict[str, Any]:
    """Every case is shown the same frames."""
    questions: list[Question] = []
    predictions: dict[str, list[str | None]] = defaultdict(list)
    for seed in seeds:
        _log.info("Seed %d", seed)
        memory.clear()
        with tempfile.TemporaryDirectory(prefix="onecanvas-") as name:
            write_drive(Scenario(seed), folder := Path(name), lambda share: None)
            asked = read_questions(folder / "questions.jsonl")
            for question, shown in walk(folder / "bag", asked, memory):
                assert isinstance(shown, Selection), shown
                questions.append(question)
                for case, (engine, selection) in cases(seed, shown).items():
                    predictions[case].append(engine.answer(Query(question.text), selection).text)
    found = {
        case: summarise(OWN, questions, own, len(questions), ()).as_json()
        | {"changed_answers": sum(map(operator.ne, own, predictions["as_it_is"]))}
        for case, own in predictions.items()
    }
    first, keys = found["as_it_is"], ("score", "interval", "by_type", "changed_answers")
    return {
        "questions": first["count_by_type"],
        "guessing": {"score": first["baseline"], "by_type": first["baseline_by_type"]},
        **{case: {key: each[key] for key in keys} for case, each in found.items()},
    }
