"""How often a checkpoint says "not seen" on simulated drives, rightly and wrongly, and the cost."""

import logging
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import NOT_SEEN, Query, Selection
from onecanvas_ros.datasets.moments import walk
from onecanvas_ros.datasets.questions import Question, read_questions
from onecanvas_ros.inference.engine import Engine
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.sim.questions import PHRASINGS, plural
from onecanvas_ros.sim.world import COLOURS, KINDS
from onecanvas_ros.sim.writer import write_drive

_log = logging.getLogger(__name__)
_NAMING = "direction", "distance", "nearest", "size", "appearance_order", "count"


def _about_absent(drive: Drive, asked: Question, rng: np.random.Generator) -> str | None:
    """A question of the same type, about a thing that is not in the building, or the room."""
    assert asked.at_s is not None
    world = drive.world_at(asked.at_s)
    room = world.room_at(drive.route.pose(asked.at_s))
    here = [each for each in world.things if each.room == room]
    if asked.type == "count":
        kinds = sorted(KINDS.keys() - {each.kind for each in here})
        return PHRASINGS["count"].format(things=plural(rng.choice(kinds))) if kinds else None
    names = {f"{colour} {kind}" for colour in COLOURS for kind in KINDS}
    absent = rng.choice(sorted(names - {each.name for each in world.things}))
    thing, other = rng.permutation([absent, rng.choice([each.name for each in here])])
    text = PHRASINGS[asked.type]
    return text.format(thing=thing, other=other) if "{other}" in text else text.format(thing=absent)


def score_presence(config: Config, seeds: Sequence[int]) -> dict[str, Any]:
    checked = Engine.from_config(config)
    off = Config.from_settings({**config.settings(), "query.check_presence": False})
    plain = Engine(off, checked.model, checked.memory)
    refused: dict[str, list[bool]] = defaultdict(list)
    seconds: dict[Engine, list[float]] = defaultdict(list)
    for seed in seeds:
        _log.info("Seed %d", seed)
        checked.clear()
        drive, rng = Drive(Scenario(seed)), np.random.default_rng(seed)
        with tempfile.TemporaryDirectory(prefix="onecanvas-") as name:
            write_drive(drive.scenario, folder := Path(name), lambda share: None)
            asked = [q for q in read_questions(folder / "questions.jsonl") if q.type in _NAMING]
            for question, shown in walk(folder / "bag", asked, checked.memory):
                assert isinstance(shown, Selection), shown
                checked.prefill(shown)
                plain.answer(Query(question.text), shown)  # so that neither is timed cold
                for engine in (plain, checked):
                    started_s = time.perf_counter()
                    text = engine.answer(Query(question.text), shown).text
                    seconds[engine].append(time.perf_counter() - started_s)
                refused["present"].append(text in (NOT_SEEN, "0"))
                if absent := _about_absent(drive, question, rng):
                    text = checked.answer(Query(absent), shown).text
                    refused["absent"].append(text in (NOT_SEEN, "0"))
    return {
        **{
            name: {"questions": len(own), "not_seen_or_0": fmean(own)}
            for name, own in refused.items()
        },
        "follow_up_ms": {
            "unchecked": 1000 * median(seconds[plain]),
            "checked": 1000 * median(seconds[checked]),
            "ratio_of_means": fmean(seconds[checked]) / fmean(seconds[plain]),
        },
    }
