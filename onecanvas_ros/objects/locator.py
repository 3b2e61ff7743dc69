"""Finds named objects in a memory, each with its goal, and keeps them for the next request."""

import logging
import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import DownloadError, NoFramesError
from onecanvas_ros.core.geometry import invert, transform
from onecanvas_ros.core.records import Keyframe, LocatedObject, Origin, TokenLayout
from onecanvas_ros.core.records.objects import Vector
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.canvas.placement import offsets_from
from onecanvas_ros.memory.floor import Floor, find_floor
from onecanvas_ros.memory.keyframes import camera_origin
from onecanvas_ros.objects.box_fit import ObjectInstance
from onecanvas_ros.objects.cache import recall
from onecanvas_ros.objects.crops import crop_jpeg
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.nav_goals import GoalCandidates, find_goal_candidates
from onecanvas_ros.objects.recognition import Recognizer
from onecanvas_ros.objects.records import Detector, EmbeddingDetector
from onecanvas_ros.objects.upright import upright
from onecanvas_ros.objects.verification import Guess, Verdict
from onecanvas_ros.objects.voting import Voter

if TYPE_CHECKING:
    from onecanvas_ros.objects.classifier import CropClassifier
    from onecanvas_ros.objects.segmenter import Segmenter

_log = logging.getLogger(__name__)
_T = TypeVar("_T", "CropClassifier", "Segmenter")
_SAME_GUESS_M = 0.4
Progress = Callable[[float], None]


class _Found(NamedTuple):
    """The part of a result that is independent of the robot's pose. Must hold no keyframe."""

    located: LocatedObject
    goals: GoalCandidates | None  # None if the confidence is too low to report it


class Locator:
    """Finds objects in a memory. It needs no language model, and is not thread-safe.

    Another thread may fill the memory meanwhile. The models are those of the `locate` settings
    unless a detector is given, and are neither fetched nor loaded before they are needed.
    """

    def __init__(self, memory: Memory, detector: Detector | None = None) -> None:
        self.memory = memory
        self._detector = detector
        self._found: dict[tuple[str, ...], list[_Found]] = {}
        self._found_in: list[weakref.ref[Keyframe]] = []
        self._guesses: list[Guess] | None = None
        self._extra_labels: list[str] = []

    @classmethod
    def from_config(cls, config: Config | None = None) -> "Locator":
        """With an empty memory of its own."""
        return cls(Memory(config or Config(), TokenLayout()))

    @property
    def detector(self) -> Detector:
        if self._detector is None:
            from onecanvas_ros.objects.detectors import open_detector  # imports PyTorch

            self._detector = open_detector(self.memory.config)
        return self._detector

    @property
    def label(self) -> str:
        """The models in use."""
        source = getattr(self._detector, "source", None)
        return " + ".join([source.label if source else "own detector", *self._extra_labels])

    def load(self) -> None:
        """Fetch and load the models now, and not at the first request."""
        getattr(self.detector, "load", lambda: None)()
        if isinstance(self._finder, Recognizer):
            self._finder.warm_up()

    def names(self, text: str) -> tuple[str, ...]:
        """Parse and validate the labels in a text, without loading weights."""
        read_names(text, None)
        return read_names(text, self.detector.vocabulary)

    def locate(
        self,
        text: str,
        robot: Origin | None = None,
        *,
        keyframes: Sequence[Keyframe] | None = None,
        on_progress: Progress = lambda share: None,
    ) -> list[LocatedObject]:
        """The objects named in `text`, in the order of their names and then nearest first.

        Args:
            robot: by default where a replay or a load left it, or else the newest camera.
            keyframes: by default all that are remembered now.
            on_progress: gets the share of frames searched. It is called often, and raises to stop.
        """
        keyframes = self.memory.keyframes if keyframes is None else keyframes
        return self.search(text, robot, keyframes, on_progress)[0]

    def search(
        self, text: str, robot: Origin | None, keyframes: Sequence[Keyframe], on_progress: Progress
    ) -> tuple[list[LocatedObject], list[LocatedObject]]:
        """As `locate`, but also returns the rejected candidates, which have no goals."""
        keyframes, names = self._current(keyframes), self.names(text)
        found = recall(self._found, names, lambda: self._find(names, keyframes, on_progress))
        if not (robot and robot.mode == "pose"):
            robot = self.memory.place.origin or camera_origin(keyframes[-1])
        located = [_seen_from(robot, each) for each in found if each.goals]
        located.sort(key=lambda each: (names.index(each.label), each.distance_m))
        return located, [_seen_from(robot, each) for each in found if not each.goals]

    def guesses(self, keyframes: Sequence[Keyframe], on_progress: Progress) -> list[Guess]:
        """The detector's own labels for each frame, when no name is given."""
        keyframes = self._current(keyframes)
        if self._guesses is None:
            found = {}
            for index, keyframe in enumerate(keyframes):
                on_progress(index / len(keyframes))
                for each in self._finder.guesses(upright(keyframe)):
                    found[
                        each.name, tuple(round(at_m / _SAME_GUESS_M) for at_m in each.position_m)
                    ] = each
            self._guesses = list(found.values())
        return self._guesses

    @property
    def unasked_confidence(self) -> float:
        """The minimum confidence for reporting an object that was not asked for."""
        return self._finder.unasked_confidence

    def _current(self, keyframes: Sequence[Keyframe]) -> list[Keyframe]:
        """The keyframes that have a pose. Clears cached results if they have changed."""
        keyframes = [each for each in keyframes if math.isfinite(each.fixed_from_camera[0, 0])]
        if not keyframes:
            raise NoFramesError(
                "No frame with a pose is remembered.", "Observe at least one before locating."
            )
        if (references := [weakref.ref(each) for each in keyframes]) != self._found_in:
            self._found, self._guesses, self._found_in = {}, None, references
        return keyframes

    @cached_property
    def _finder(self) -> Recognizer | Voter:
        if not isinstance(self.detector, EmbeddingDetector):
            return Voter(self.detector)
        from onecanvas_ros.objects.classifier import CropClassifier
        from onecanvas_ros.objects.segmenter import Segmenter

        settings = self.memory.config.locate
        return Recognizer(
            self.detector,
            self._optional_model(CropClassifier, settings.classifier),
            self._optional_model(Segmenter, settings.segmenter),
        )

    def _optional_model(self, make: Callable[[Config], _T], name: str) -> _T | None:
        """Load an optional model. If it cannot be downloaded, continue with the detector alone."""
        if name == "none":
            return None
        try:
            model = make(self.memory.config)
            model.load()
        except DownloadError as error:
            _log.warning("Objects are found less reliably without %s. %s", name, error)
            return None
        self._extra_labels.append(model.source.label)
        return model

    def _find(
        self, names: tuple[str, ...], keyframes: Sequence[Keyframe], on_progress: Progress
    ) -> list[_Found]:
        floor, views, found = find_floor(keyframes), [upright(each) for each in keyframes], []
        floor_m = floor.height_m if floor else None
        for verdict in self._finder.find(names, views, floor_m, on_progress):
            on_progress(1.0)
            found.append(self._described(verdict, keyframes, floor))
        return found

    def _described(
        self, verdict: Verdict, keyframes: Sequence[Keyframe], floor: Floor | None
    ) -> _Found:
        instance, best, is_accepted = verdict.instance, verdict.instance.best, verdict.is_accepted
        located = LocatedObject(
            label=instance.label,
            confidence=verdict.confidence,
            position_m=_vector(instance.centre_m),
            size_m=_vector(instance.size_m),
            heading_rad=instance.heading_rad,
            distance_m=math.nan,
            bearing_rad=math.nan,
            last_seen_ns=instance.sightings[-1].keyframe.stamp_ns,
            sightings=len(instance.sightings),
            depth_estimated=best.keyframe.estimated,
            mark_m=_vector(instance.mark_m()),
            goal=None,
            no_goal_reason="",
            is_whole=_in_one_image(instance, keyframes, top=False),
            is_top_seen=_in_one_image(instance, keyframes, top=True),
            crop=crop_jpeg(best.keyframe.photo, best.lifted.detection.box) if is_accepted else b"",
            outline_m=tuple((x_m, y_m) for x_m, y_m in instance.outline_m().tolist()),
            seen_from_m=_vector(best.keyframe.fixed_from_camera[:3, 3]),
        )
        if not is_accepted:
            return _Found(located, None)
        return _Found(
            located, find_goal_candidates(instance, keyframes, floor, self.memory.config.locate)
        )


def _in_one_image(instance: ObjectInstance, keyframes: Sequence[Keyframe], top: bool) -> bool:
    """Whether some camera had all of its points, or all of its `top`, within the image."""
    points_m = instance.points_m[:256]
    points_m = points_m[points_m[:, 2] >= np.percentile(points_m[:, 2], 95)] if top else points_m
    for each in instance.sightings:
        keyframe = keyframes[each.index]  # not turned upright, which would move the image's edges
        pixels = keyframe.photo.intrinsics.project(
            transform(invert(keyframe.fixed_from_camera), points_m)
        )
        inside = np.abs(np.transpose(pixels) / keyframe.photo.source_hw[::-1] - 0.5) < 0.485
        is_cut = each.lifted.detection.box[1] < 0.02 if top else each.is_cut_off
        if not is_cut and inside.all(axis=1).mean() > (0.5 if top else 0.98):
            return True
    return False


def _seen_from(robot: Origin, found: _Found) -> LocatedObject:
    position_m = np.array(found.located.position_m)
    right_m, _, ahead_m = offsets_from(robot, position_m)
    return replace(
        found.located,
        distance_m=math.hypot(right_m, ahead_m),
        bearing_rad=math.atan2(-right_m, ahead_m),
        goal=found.goals.goal(robot, position_m) if found.goals else None,
        no_goal_reason=found.goals.reason if found.goals else "",
    )


def _vector(values: np.ndarray) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
