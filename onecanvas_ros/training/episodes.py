"""Turns the second stage's data into episodes: one set of frames, and what is asked about it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import DatasetError, OneCanvasError
from onecanvas_ros.core.records import Keyframe, Origin, Selection, TokenLayout
from onecanvas_ros.datasets.benchmarks import scene_origin
from onecanvas_ros.datasets.curriculum.host_scenes import augmented_origin
from onecanvas_ros.datasets.moments import walk
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.datasets.scenes import frame_revisions
from onecanvas_ros.memory import Memory
from onecanvas_ros.sim.drive import Drive
from onecanvas_ros.training import scenes, sim_questions
from onecanvas_ros.training.data import Data
from onecanvas_ros.training.feature_cache import FeatureCache, View
from onecanvas_ros.training.packing import Exchange

_log = logging.getLogger(__name__)
OWN, SIMULATED = "bags", "sim"
_MOMENTS_A_DRIVE = 12


class Episode(Protocol):
    @property
    def scene(self) -> str:
        """What is held out together."""

    @property
    def views(self) -> Sequence[View]: ...

    def __len__(self) -> int:
        """Its number of questions."""

    def ask(self, count: int, rng: np.random.Generator) -> tuple[Origin, Sequence[Exchange]]: ...


@dataclass(frozen=True)
class Written:
    """Without an origin, each canvas is centred on a random camera and faces anywhere."""

    scene: str
    views: Sequence[View]
    origin: Origin | None
    questions: Sequence[Question]

    def __len__(self) -> int:
        return len(self.questions)

    def ask(self, count: int, rng: np.random.Generator) -> tuple[Origin, Sequence[Exchange]]:
        cameras = np.array([each.fixed_from_camera for each in self.views])
        chosen = [self.questions[at] for at in rng.permutation(len(self))[:count]]
        exchanges = [Exchange(each.text, each.answers[0], each.type) for each in chosen]
        return self.origin or augmented_origin(cameras, rng), exchanges


@dataclass(frozen=True)
class Simulated:
    scene: str
    views: Sequence[View]
    drive: Drive
    at_s: float

    def __len__(self) -> int:
        return 30

    def ask(self, count: int, rng: np.random.Generator) -> tuple[Origin, Sequence[Exchange]]:
        shown_m = np.concatenate([each.points_m for each in self.views])
        return sim_questions.lesson(self.drive, self.at_s, count, rng, shown_m)


def read_episodes(
    data: Data, cache: FeatureCache, config: Config, layout: TokenLayout
) -> dict[str, list[Episode]]:
    """By source. The processes share the encoding, and each ends up with every episode."""
    jobs: dict[str, list[Callable[[], list[Episode]]]] = {
        OWN: [partial(_of_bag, *each, cache, config, layout) for each in data.bags],
        SIMULATED: [
            partial(_of_drive, at, data.furniture_scale, cache, config, layout)
            for at in range(data.drives)
        ],
    }
    episodes = dict(_of_scans(data, cache, config, layout))
    for name, own in jobs.items():
        done = sorted(gather_object([(at, own[at]()) for at in _share(len(own), name)]))
        if own:
            episodes[name] = [each for _, some in done for each in some]
    return episodes


def _share(count: int, what: str) -> Iterator[int]:
    state = PartialState()
    mine = range(state.process_index, count, state.num_processes)
    if count and state.is_main_process:
        _log.info("Encoding %s: %d", what, count)
    yield from tqdm(mine, disable=None if state.is_main_process else True, leave=False, delay=1)


def _of_scans(
    data: Data, cache: FeatureCache, config: Config, layout: TokenLayout
) -> Iterator[tuple[str, list[Episode]]]:
    if not data.root:
        return
    root, scans, frames = data.root, data.scans, config.memory.max_frames

    def identity(scan: tuple[str, str]) -> list[object]:
        revision = frame_revisions(scan[:1]).values()
        return [root, scan, frames, config.model.image_size, *revision]

    def views(scan: tuple[str, str]) -> list[View]:
        return cache.scan(
            identity(scan), partial(scenes.scan_keyframes, root, *scan, config, layout)
        )

    cells = int(np.prod(layout.grid_hw(480, 640, config.model.pixel_budget)))
    waiting = sum(not cache.has_scan(identity(each)) for each in scans)
    cache.require_disk_space(waiting * frames * cells * layout.feature_bytes)
    for at in _share(len(scans), "scans"):
        views(scans[at])
    PartialState().wait_for_everyone()
    known = {each: views(each) for each in scans}
    known = {k: v for k, v in known.items() if any(np.isfinite(each.points_m).any() for each in v)}
    for source in data.public:
        groups = defaultdict(list)
        for each in source.questions:
            if (each.dataset, each.scene) in known:
                groups[(each.dataset, each.scene), each.origin and scene_origin(root, each)].append(
                    each
                )
        # ScanNet's scene0001_00 and scene0001_01 are the same room.
        yield (
            source.name,
            [
                Written(scan[1].partition("_")[0], known[scan], origin, questions)
                for (scan, origin), questions in groups.items()
            ],
        )


def _of_bag(
    bag: Path,
    questions: Sequence[Question],
    cache: FeatureCache,
    config: Config,
    layout: TokenLayout,
) -> list[Episode]:
    groups: dict[tuple[tuple[View, ...], Origin | None], list[Question]] = defaultdict(list)
    viewer = _Viewer(cache)
    for question, shown in walk(bag, questions, Memory(config, layout)):
        if isinstance(shown, OneCanvasError):
            raise DatasetError(f"{question.where} cannot be asked. {shown.cause}", shown.remedy)
        assert isinstance(shown, Selection)
        is_situated = question.origin != Origin.centroid()
        groups[viewer.views(shown.keyframes), shown.origin if is_situated else None].append(
            question
        )
    return [Written(str(bag), *key, own) for key, own in groups.items()]


def _of_drive(
    number: int, furniture_scale: float, cache: FeatureCache, config: Config, layout: TokenLayout
) -> list[Episode]:
    drive, memory, viewer = (
        sim_questions.training_drive(number, furniture_scale),
        Memory(config, layout),
        _Viewer(cache),
    )
    interval_s = max(config.memory.min_interval_s, 0.1)
    stored = {}
    for at_s, frame in scenes.drive_frames(drive, interval_s):
        memory.observe(frame)
        stored[at_s] = memory.keyframes
    episodes: list[Episode] = []
    moments_s = sim_questions.moments_s(drive, np.array(list(stored)))
    for at_s in np.random.default_rng(number).permutation(moments_s)[:_MOMENTS_A_DRIVE].tolist():
        then = Memory(config, layout)
        then.restore(stored[at_s])
        shown = then.select_from(sim_questions.origin_at(drive.route.pose(at_s)))
        episodes.append(Simulated(f"drive {number}", viewer.views(shown.keyframes), drive, at_s))
    drive.drop_renderer()
    return episodes


class _Viewer:
    """Successive selections share most of their keyframes, and so should their views."""

    def __init__(self, cache: FeatureCache) -> None:
        self._cache = cache
        self._recent: dict[Keyframe, View] = {}

    def views(self, keyframes: Sequence[Keyframe]) -> tuple[View, ...]:
        self._recent = {
            each: self._recent.get(each) or self._cache.view(each) for each in keyframes
        }
        return tuple(self._recent.values())
