"""Detects, lifts, merges and votes, and keeps each step's results for the next request."""

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import NoFramesError
from onecanvas_ros.core.records import Keyframe, KeyframeImages, Origin, TokenLayout
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.canvas.placement import offsets_from
from onecanvas_ros.memory.floor import find_floor
from onecanvas_ros.memory.keyframes import camera_origin
from onecanvas_ros.objects.association import Observation, merge
from onecanvas_ros.objects.box_fit import measure
from onecanvas_ros.objects.box_to_3d import Lifted, distinct, lift
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.nav_goals import Stands, find_stands
from onecanvas_ros.objects.records import Detection, Detector, LocatedObject, Vector
from onecanvas_ros.objects.verification import verify

_KEPT_TEXTS = 16  # whose detections and objects stay cached
_SAME_FLOOR_M = 0.02
_T = TypeVar("_T")


@dataclass
class _Searched:
    """One photo's detections, and those that have been lifted, by the floor's height then."""

    detections: list[Detection]
    floor_m: float | None = None
    lifted: dict[Detection, Lifted | None] = field(default_factory=dict)


class _Found(NamedTuple):
    """What does not depend on where the robot is. It must not keep a keyframe alive."""

    fields: dict[str, Any]
    stands: Stands


class Locator:
    """Finds things in a memory. It needs no language model, and is not thread-safe.

    Another thread may fill the memory meanwhile. The detector is `locate.model` unless one is
    given, and is neither fetched nor loaded before it is needed.
    """

    def __init__(self, memory: Memory, detector: Detector | None = None) -> None:
        self.memory = memory
        self._detector = detector
        self._searched: weakref.WeakKeyDictionary[
            KeyframeImages, dict[tuple[str, ...], _Searched]
        ] = weakref.WeakKeyDictionary()
        self._found: dict[tuple[str, ...], list[_Found]] = {}
        self._found_in: list[weakref.ref[Keyframe]] = []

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
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> list[LocatedObject]:
        """The things named in `text`, in the order of their names and then nearest first.

        Args:
            robot: by default where a replay or a load left it, or else the newest camera.
            keyframes: by default all that are remembered now.
            on_progress: gets the share of frames searched. It is called often, and raises to stop.
        """
        keyframes = self.memory.keyframes if keyframes is None else keyframes
        keyframes = [each for each in keyframes if math.isfinite(each.fixed_from_camera[0, 0])]
        if not keyframes:
            raise NoFramesError(
                "No frame with a pose is remembered.", "Observe at least one before locating."
            )
        names, references = self.names(text), [weakref.ref(each) for each in keyframes]
        if references != self._found_in:
            self._found, self._found_in = {}, references
        found = _recall(self._found, names, lambda: self._find(names, keyframes, on_progress))
        if not (robot and robot.mode == "pose"):
            robot = self.memory.place.origin or camera_origin(keyframes[-1])
        located = [_seen_from(robot, each) for each in found]
        return sorted(located, key=lambda each: (names.index(each.label), each.distance_m))

    def _find(
        self,
        names: tuple[str, ...],
        keyframes: Sequence[Keyframe],
        on_progress: Callable[[float], None],
    ) -> list[_Found]:
        floor, sightings, detections = find_floor(keyframes), [], []
        floor_m = floor and floor.height_m
        for index, keyframe in enumerate(keyframes):
            on_progress(index / len(keyframes))
            searched = self._search(keyframe, names, floor_m)
            detections.append(searched.detections)
            sightings += [
                Observation(lifted, keyframe, index)
                for each in searched.detections
                if each.label in names and (lifted := searched.lifted[each])
            ]
        things = []
        for name in names:
            on_progress(1.0)
            own = [each for each in sightings if each.lifted.detection.label == name]
            things += [measure(group, floor_m) for group in merge(own, keyframes)]
        found = []
        for ballot in verify(things, keyframes, detections, self.detector.min_score):
            on_progress(1.0)
            thing = ballot.thing
            fields = {
                "label": thing.label,
                "confidence": ballot.confidence,
                "position_m": _vector(thing.centre_m),
                "size_m": _vector(thing.size_m),
                "heading_rad": thing.heading_rad,
                "last_seen_ns": thing.sightings[-1].keyframe.stamp_ns,
                "sightings": len(thing.sightings),
                "depth_estimated": thing.best.keyframe.estimated,
                "mark_m": _vector(thing.mark_m()),
            }
            stands = find_stands(thing, keyframes, floor, self.memory.config.locate)
            found.append(_Found(fields, stands))
        return found

    def _search(
        self, keyframe: Keyframe, names: tuple[str, ...], floor_m: float | None
    ) -> _Searched:
        asked = tuple(sorted(names)) if self.detector.vocabulary is None else ()
        searched = _recall(
            self._searched.setdefault(keyframe.photo, {}),
            asked,
            lambda: _Searched(distinct(self.detector.detect(keyframe, asked))),
        )
        earlier_m = searched.floor_m
        if earlier_m != floor_m and (
            earlier_m is None or floor_m is None or abs(earlier_m - floor_m) > _SAME_FLOOR_M
        ):
            searched.floor_m, searched.lifted = floor_m, {}
        for each in searched.detections:
            if each.label in names and each not in searched.lifted:
                searched.lifted[each] = lift(keyframe, each, floor_m)
        return searched


def _recall(cache: dict[tuple[str, ...], _T], names: tuple[str, ...], make: Callable[[], _T]) -> _T:
    """From a cache that keeps the most recently used."""
    cache[names] = cache.pop(names) if names in cache else make()
    if len(cache) > _KEPT_TEXTS:
        del cache[next(iter(cache))]
    return cache[names]


def _seen_from(robot: Origin, found: _Found) -> LocatedObject:
    position_m = np.array(found.fields["position_m"])
    right_m, _, ahead_m = offsets_from(robot, position_m)
    return LocatedObject(
        **found.fields,
        distance_m=math.hypot(right_m, ahead_m),
        bearing_rad=math.atan2(-right_m, ahead_m),
        goal=found.stands.goal(robot, position_m),
        no_goal_reason=found.stands.reason,
    )


def _vector(values: np.ndarray) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
