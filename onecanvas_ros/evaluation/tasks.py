"""Evaluation tasks: questions with their frames, from a recording or a benchmark."""

import logging
import math
import typing
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.config.loader import flatten
from onecanvas_ros.core.errors import DatasetError, NoFramesError, SensorError
from onecanvas_ros.core.geometry import body_heading, level_matrix, transform
from onecanvas_ros.core.records import Frame, Method, Origin, Query
from onecanvas_ros.datasets.benchmarks import SceneQuestion, scene_origin
from onecanvas_ros.datasets.moments import Moment, in_order_of_time, walk
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.datasets.scannetpp import BROKEN_TRACKS
from onecanvas_ros.datasets.scenes import check_scene, read_scene
from onecanvas_ros.depth.unposed import GeometryPredictor
from onecanvas_ros.evaluation import fingerprints
from onecanvas_ros.evaluation.protocols import OWN, Benchmark, Protocol
from onecanvas_ros.ingest.sources import source_files
from onecanvas_ros.memory import Memory

_log = logging.getLogger(__name__)


class Task(typing.Protocol):
    """The constructor validates everything that needs no model.

    Attributes:
        total: the number of questions in a whole run.
        notes: what a reader of the score must know. `moments` may add to them.
    """

    protocol: Protocol
    source: Path
    fingerprint: str
    questions: Sequence[Question]
    total: int
    notes: list[str]

    def batches(self, wanted: Sequence[Question]) -> list[list[Question]]:
        """The answerable questions, in order, grouped by the frames that they share."""

    def moments(
        self, batches: Sequence[Sequence[Question]], memory: Memory, show: Callable[[float], None]
    ) -> Iterator[Moment]:
        """`memory` is empty, and `show` takes the share of a recording that has been played."""


class RecordingTask:
    def __init__(
        self, source: str | Path, questions: Sequence[Question], method: Method = "canvas"
    ) -> None:
        self.protocol = OWN
        self._method = method
        self.source = Path(source).expanduser()
        self.fingerprint = fingerprints.of_files(source_files(self.source))
        self.questions = questions
        self.total = len(questions)
        self.notes: list[str] = []

    def batches(self, wanted: Sequence[Question]) -> list[list[Question]]:
        ordered = in_order_of_time(wanted)
        return [list(own) for _, own in groupby(ordered, lambda each: (each.at_s, each.origin))]

    def moments(
        self, batches: Sequence[Sequence[Question]], memory: Memory, show: Callable[[float], None]
    ) -> Iterator[Moment]:
        left = {each.id for batch in batches for each in batch}
        # Replay stops at every question, even those of another process or already answered, since
        # each frame selection depends on the previous one.
        for moment in walk(
            self.source, self.questions, memory, show, self.notes.extend, self._method
        ):
            if moment.question.id in left:
                yield moment


class BenchmarkTask:
    """A scene that is missing or damaged is skipped, which makes the run partial.

    With `predicted`, a scene's depth, intrinsics and poses are estimated from its images alone.
    """

    def __init__(
        self,
        benchmark: Benchmark,
        root: Path,
        config: Config,
        questions: Path | None = None,
        predicted: bool = False,
        method: Method = "canvas",
    ) -> None:
        self.protocol: Protocol = benchmark
        self.source = root.expanduser()
        self.fingerprint = fingerprints.digest(bytes(self.source.resolve()) + b"\0" * predicted)
        self._predicted, self._method = predicted, method
        self._predictor: GeometryPredictor | None = None
        self._asked = {each.id: each for each in benchmark.read(questions or self.source)}
        self.questions: Sequence[Question] = list(self._asked.values())
        self.total = max(benchmark.count, len(self.questions))
        self.notes = benchmark.doubts(len(self.questions))
        settings = dict(flatten(config.model_dump()))
        self.notes += [
            f"{key} is {settings[key]}, where the published figures have {value}."
            for key, value in benchmark.settings.items()
            if settings[key] != value
        ]
        if method != "canvas":
            self.notes.append(f"The method is {method}, where the published figures ask the model.")
        self._present = self._find_scenes(config.model.image_size)
        self.notes += [
            f"The poses of the ScanNet++ scene {name} are known to be broken. They are used as "
            "they are, where the published figures use estimated ones."
            for dataset, name in sorted(self._present)
            if dataset == "scannetpp" and name in BROKEN_TRACKS and not predicted
        ]
        if predicted:
            self.notes.append(
                "Geometry is predicted from the images alone. The paper's figures for that (SQA3D "
                "64.9, VSI-Bench 70.0, SPBench 71.3) are of the non-commercial nested DA3 model."
            )

    def batches(self, wanted: Sequence[Question]) -> list[list[Question]]:
        scenes = defaultdict(list)
        for each in (self._asked[each.id] for each in in_order_of_time(wanted)):
            if (each.dataset, each.scene) in self._present:
                scenes[each.dataset, each.scene, each.images].append(each)
        return [list(scenes[key]) for key in sorted(scenes)]

    def moments(
        self, batches: Sequence[Sequence[Question]], memory: Memory, show: Callable[[float], None]
    ) -> Iterator[Moment]:
        for batch in batches:
            questions = [self._asked[each.id] for each in batch]
            try:
                shown_from_scan = self._observe(questions[0], memory)
                origins = [
                    _moved(scene_origin(self.source, each), shown_from_scan) for each in questions
                ]
            except (DatasetError, SensorError) as error:
                self.notes.append(f"The scene {questions[0].scene} is skipped. {error}")
                _log.warning("%s", self.notes[-1])
                continue
            for each, origin in zip(questions, origins, strict=True):
                try:
                    moment = Moment(
                        each, memory.select(Query(each.text, origin, method=self._method))
                    )
                except NoFramesError as error:
                    moment = Moment(each, error)
                yield moment

    def _observe(self, question: SceneQuestion, memory: Memory) -> np.ndarray | None:
        """Returns the transform from the scan's own world to a predicted one."""
        count, size = memory.config.memory.max_frames, memory.config.model.image_size
        memory.clear()
        frames = true = read_scene(
            self.source, question.dataset, question.scene, count, size, question.images
        )
        if self._predicted:
            self._predictor = self._predictor or GeometryPredictor(memory.config)
            frames = self._predictor([each.rgb for each in true])
        for frame in frames:
            memory.observe(frame)
        return _aligning(true, frames) if self._predicted else None

    def _find_scenes(self, size: str) -> set[tuple[str, str]]:
        scenes = {(each.dataset, each.scene): each for each in self._asked.values()}
        missing = defaultdict(list)
        for (dataset, name), question in list(scenes.items()):
            try:
                check_scene(self.source, dataset, name, size, mesh=question.from_mesh_centre)
            except DatasetError as error:
                missing[dataset].append(error)
                del scenes[dataset, name]
        notes = [
            f"Absent or incomplete scenes of {dataset}: {len(errors)}. For example: {errors[0]}"
            for dataset, errors in missing.items()
        ]
        if not scenes:
            raise DatasetError(f"No scene of {self.protocol.title} was found.", " ".join(notes))
        for note in notes:
            _log.warning("%s", note)
        self.notes += notes
        return set(scenes)


def _aligning(true: Sequence[Frame], predicted: Sequence[Frame]) -> np.ndarray:
    """The yaw and translation that best align the true cameras with the predicted ones.

    It serves only to place SQA3D's agent, whose pose is given in the scan's world.
    """
    ours, theirs = (np.array([f.fixed_from_camera for f in each]) for each in (predicted, true))
    turn = (ours[:, :2, :3] @ theirs[:, :2, :3].transpose(0, 2, 1)).sum(axis=0)
    yaw_rad = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
    aligning = level_matrix((0, 0, 0), yaw_rad)
    aligning[:3, 3] = (ours[:, :3, 3] - transform(aligning, theirs[:, :3, 3])).mean(axis=0)
    return aligning


def _moved(origin: Origin, new_from_old: np.ndarray | None) -> Origin:
    if new_from_old is None or origin.mode != "pose":
        return origin
    position_m = transform(new_from_old, np.array(origin.position_m)).tolist()
    return Origin.at(position_m, origin.yaw_rad + body_heading(new_from_old))
