"""Finds named objects in a memory, each with its goal, and keeps them for the next request."""

import logging
import math
import time
import weakref
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from onecanvas_ros.core.config import Config, LocateConfig
from onecanvas_ros.core.errors import (
    CheckpointError,
    DownloadError,
    NoFramesError,
)
from onecanvas_ros.core.records import (
    Change,
    ChangedPlace,
    Keyframe,
    LocatedObject,
    Origin,
    TokenLayout,
)
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.changes import Ledger
from onecanvas_ros.memory.floor import find_floor
from onecanvas_ros.memory.keyframes import camera_origin
from onecanvas_ros.objects import past
from onecanvas_ros.objects.cache import recall
from onecanvas_ros.objects.findings import (
    USUAL,
    Findings,
    Found,
    Options,
    described,
    goals_for,
    sorted_out,
)
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.recognition import Recognizer
from onecanvas_ros.objects.records import Detector, EmbeddingDetector
from onecanvas_ros.objects.upright import upright
from onecanvas_ros.objects.verification import Guess
from onecanvas_ros.objects.voting import Voter

if TYPE_CHECKING:
    from onecanvas_ros.objects.classifier import CropClassifier
    from onecanvas_ros.objects.segmenter import Segmenter

_log = logging.getLogger(__name__)
_T = TypeVar("_T", "CropClassifier", "Segmenter")
_SAME_GUESS_M = 0.4
_INDEXED_NAMES = 24
_PARTIAL_EVERY_S, _PARTIAL_SHARE = 1.0, 0.2  # of the time, at most, goes to the objects so far
Progress = Callable[[float], None]
OnObjects = Callable[[list[LocatedObject]], None]


class Locator:
    """Finds objects in a memory. It needs no language model, and is not thread-safe.

    Another thread may fill the memory meanwhile. The models are those of the `locate` settings
    unless a detector is given, and are neither fetched nor loaded before they are needed.
    """

    def __init__(self, memory: Memory, detector: Detector | None = None) -> None:
        self.memory = memory
        self.asked_s = -math.inf  # when the last search began
        self._detector = detector
        self._found: dict[tuple[tuple[str, ...], Options], list[Found]] = {}
        self._asked: deque[tuple[str, ...]] = deque(maxlen=_INDEXED_NAMES)
        self._labels: dict[tuple[bool, int, int], str] = {}
        self._settings = memory.config.locate.model_copy()
        self._found_in: list[weakref.ref[Keyframe]] = []
        self._guesses: list[Guess] | None = None
        self._extras: list[CropClassifier | Segmenter] = []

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
        return " + ".join(
            [
                source.label if source else "own detector",
                *(each.source.label for each in self._extras),
            ]
        )

    def load(self) -> None:
        """Fetch and load the models now, and not at the first request."""
        getattr(self.detector, "load", lambda: None)()
        if isinstance(self._finder, Recognizer):
            for each in self._extras:
                each.load()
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
        min_confidence: float = 0.0,
        robot_radius_m: float = 0.0,
        on_progress: Progress = lambda share: None,
    ) -> list[LocatedObject]:
        """The objects named in `text`, in the order of their names and then nearest first.

        Args:
            robot: by default where a replay or a load left it, or else the newest camera.
            keyframes: by default all that are remembered now.
            on_progress: gets the share of frames searched. It is called often, and raises to stop.
        """
        options = Options(min_confidence, robot_radius_m)
        return self.search(text, robot, keyframes, on_progress, options).objects

    def search(
        self,
        text: str,
        robot: Origin | None = None,
        keyframes: Sequence[Keyframe] | None = None,
        on_progress: Progress = lambda share: None,
        options: Options = USUAL,
        on_objects: OnObjects | None = None,
    ) -> Findings:
        """As `locate`, with what has gone. `on_objects` gets those so far, without goals."""
        keyframes, names = self._current(keyframes), self.names(text)
        origin = self._robot(robot, keyframes)
        self._asked.append(names)
        self.asked_s = time.monotonic()

        findings = partial(sorted_out, names=names, robot=origin)
        tell = (lambda found: on_objects(findings(found).objects)) if on_objects else None
        find = partial(self._find, names, keyframes, options, on_progress, tell)
        return findings(recall(self._found, (names, options), find))

    @property
    def is_in_use(self) -> bool:
        """Whether its models have been loaded."""
        return "_finder" in vars(self)

    def index(self, keyframes: Sequence[Keyframe], check: Callable[[], None]) -> None:
        """Do now what later requests would. `check` is called often, and raises to stop.

        First each frame passes the detector, from the newest. Then come the names that were asked
        for, and those that the detector itself gives most often.
        """
        for keyframe in reversed(self._current(keyframes)):
            check()
            self._finder.guesses(upright(keyframe))
        guessed = Counter(each.name for each in self.guesses(keyframes, lambda share: check()))
        likely = [(name,) for name, _ in guessed.most_common(_INDEXED_NAMES)]
        for names in dict.fromkeys([*reversed(self._asked), *likely]):
            if keyframes is not self.memory.keyframes:  # the new frames matter more
                return
            find = partial(
                self._find, names, self._current(keyframes), USUAL, lambda share: check(), None
            )
            recall(self._found, (names, USUAL), find)

    def changes(
        self,
        since_ns: int = 0,
        robot: Origin | None = None,
        keyframes: Sequence[Keyframe] | None = None,
        on_progress: Progress = lambda share: None,
    ) -> list[ChangedPlace]:
        """Where something was seen to have appeared or gone after a stamp, the earliest first."""
        keyframes = self._current(keyframes)
        newest_ns = max(self.memory.seen_ns, keyframes[-1].stamp_ns)  # a loaded clock may be ahead
        changes = [
            each
            for each in Ledger(keyframes).reported()
            if since_ns <= 0 or since_ns < each.noticed_ns <= newest_ns
        ]
        try:
            for index, each in enumerate(changes):
                self._label(each, keyframes, partial(on_progress, index / len(changes)))
        except CheckpointError as error:
            _log.warning("Changes have no labels, since there is no detector. %s", error)
        origin = self._robot(robot, keyframes)
        return [past.described(e, self._labels.get(_key(e), ""), origin) for e in changes]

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

    def _robot(self, given: Origin | None, keyframes: Sequence[Keyframe]) -> Origin:
        if given and given.mode == "pose":
            return given
        return self.memory.place.origin or camera_origin(keyframes[-1])

    def _label(
        self, change: Change, keyframes: Sequence[Keyframe], check: Callable[[], None]
    ) -> None:
        if _key(change) not in self._labels:
            floor = find_floor(keyframes)
            self._labels[_key(change)] = past.label_of(
                change, keyframes, self._finder, floor.height_m if floor else None, check
            )

    def _current(self, keyframes: Sequence[Keyframe] | None) -> list[Keyframe]:
        """The keyframes that have a pose. Clears cached results if they or the settings changed."""
        if (settings := self.memory.config.locate) != (old := self._settings):
            self._settings, self._found_in = settings.model_copy(), []
            is_same = (old.min_score, old.min_side_px) == (settings.min_score, settings.min_side_px)
            if not is_same and self.is_in_use:
                self._finder.forget()
        keyframes = self.memory.keyframes if keyframes is None else keyframes
        keyframes = [each for each in keyframes if math.isfinite(each.fixed_from_camera[0, 0])]
        if not keyframes:
            raise NoFramesError(
                "No frame with a pose is remembered.", "Observe at least one before locating."
            )
        if (references := [weakref.ref(each) for each in keyframes]) != self._found_in:
            self._found, self._labels, self._guesses, self._found_in = {}, {}, None, references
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
        """Fetch an optional model. If it cannot be downloaded, continue with the detector alone."""
        if name == "none":
            return None
        try:
            model = make(self.memory.config)
            model.fetch()
        except DownloadError as error:
            _log.warning("Objects are found less reliably without %s. %s", name, error)
            return None
        self._extras.append(model)
        return model

    def _find(
        self,
        names: tuple[str, ...],
        keyframes: Sequence[Keyframe],
        options: Options,
        on_progress: Progress,
        on_found: Callable[[list[Found]], None] | None,
    ) -> list[Found]:
        floor, changes = find_floor(keyframes), Ledger(keyframes).reported()
        frames, floor_m = past.with_past(keyframes, changes), floor.height_m if floor else None
        views, present = [upright(each) for each in frames], set(keyframes)
        radius_m = options.robot_radius_m or self._settings.robot_radius_m
        settings = self._settings.model_copy(update={"robot_radius_m": radius_m})

        def found_from(start: int, share: float, settings: LocateConfig | None) -> list[Found]:
            found, own, check = [], frames[start:], partial(on_progress, share)
            for verdict in self._finder.find(names, views[start:], floor_m, check):
                check()
                instance, least = verdict.instance, options.min_confidence
                if instance.gone_ns is None and present.isdisjoint(
                    own[e.index] for e in instance.sightings
                ):
                    continue  # only a frame that is kept for its past shows it
                is_accepted = verdict.confidence >= least if least else verdict.is_accepted
                goals = goals_for(instance, keyframes, floor, settings) if is_accepted else None
                found.append(Found(described(verdict, own, changes, is_accepted), goals))
            return found

        # The newest first, so that the objects so far are where they are now.
        due_s = time.monotonic() + _PARTIAL_EVERY_S
        for index in reversed(range(len(views))):
            on_progress(share := 1 - (index + 1) / len(views))
            self._finder.prepare(names, views[index], floor_m)
            if on_found and index and (now_s := time.monotonic()) > due_s:
                on_found(found_from(index, share, None))
                due_s = now_s + max(_PARTIAL_EVERY_S, (time.monotonic() - now_s) / _PARTIAL_SHARE)
        return found_from(0, 1.0, settings)


def _key(change: Change) -> tuple[bool, int, int]:
    return change.appeared, change.noticed_ns, hash(change.points_m.tobytes())
