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
from onecanvas_ros.objects.nav_goals import Stands, find_stands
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
    """What does not depend on where the robot is. It must not keep a keyframe alive."""

    located: LocatedObject
    stands: Stands | None  # None if it is too doubtful to report


class Locator:
    """Finds things in a memory. It needs no language model, and is not thread-safe.

    Another thread may fill the memory meanwhile. The models are those of the `locate` settings
    unless a detector is given, and are neither fetched nor loaded before they are needed.
    """

    def __init__(self, memory: Memory, detector: Detector | None = None) -> None:
        self.memory = memory
        self._detector = detector
        self._found: dict[tuple[str, ...], list[_Found]] = {}
        self._found_in: list[weakref.ref[Keyframe]] = []
        self._guesses: list[Guess] | None = None
        self._checkers: list[str] = []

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
        return " + ".join([source.label if source else "own detector", *self._checkers])

    def load(self) -> None:
        """Fetch and load the models now, and not at the first request."""
        getattr(self.detector, "load", lambda: None)()
        if isinstance(self._finder, Recognizer):
            self._finder.warm_up()

    def names(self, text: str) -> tuple[str, ...]:
        """The labels that a text asks for. It is refused here, without weights, if it is bad."""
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
        """The things named in `text`, in the order of their names and then nearest first.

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
        """As `locate`, and also the candidates that were too doubtful, which have no goals."""
        keyframes, names = self._current(keyframes), self.names(text)
        found = recall(self._found, names, lambda: self._find(names, keyframes, on_progress))
        if not (robot and robot.mode == "pose"):
            robot = self.memory.place.origin or camera_origin(keyframes[-1])
        located = [_seen_from(robot, each) for each in found if each.stands]
        located.sort(key=lambda each: (names.index(each.label), each.distance_m))
        return located, [_seen_from(robot, each) for each in found if not each.stands]

    def guesses(self, keyframes: Sequence[Keyframe], on_progress: Progress) -> list[Guess]:
        """What the detector makes of each frame when it is given no name."""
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
        """What an object needs to be reported though nobody named it."""
        return self._finder.unasked_confidence

    def _current(self, keyframes: Sequence[Keyframe]) -> list[Keyframe]:
        """Those with a pose. What was found in other keyframes is forgotten."""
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
            self._checker(CropClassifier, settings.classifier),
            self._checker(Segmenter, settings.segmenter),
        )

    def _checker(self, make: Callable[[Config], _T], name: str) -> _T | None:
        """A robot that has only the detector, and no network, goes on with that."""
        if name == "none":
            return None
        try:
            model = make(self.memory.config)
            model.load()
        except DownloadError as error:
            _log.warning("Objects are found less reliably without %s. %s", name, error)
            return None
        self._checkers.append(model.source.label)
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
        return _Found(located, find_stands(instance, keyframes, floor, self.memory.config.locate))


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
        goal=found.stands.goal(robot, position_m) if found.stands else None,
        no_goal_reason=found.stands.reason if found.stands else "",
    )


def _vector(values: np.ndarray) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
