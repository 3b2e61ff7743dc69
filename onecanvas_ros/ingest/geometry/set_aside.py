"""Keyframes whose place is unknown. No answer uses them until the present views show where."""

import dataclasses
import logging
from collections.abc import Callable, Sequence

import numpy as np

from onecanvas_ros.core.errors import StorageError
from onecanvas_ros.core.geometry import invert, separation
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.ingest.tf.poses import Poses
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.keyframes import moved
from onecanvas_ros.memory.registration import Registration, looks_the_same, register
from onecanvas_ros.memory.store import Merge

_log = logging.getLogger(__name__)
_MOST_SEGMENTS = 4
_LONGEST_PAUSE = 8  # new views between two attempts


@dataclasses.dataclass(eq=False)
class Segment:
    """Keyframes that are right against each other.

    Attributes:
        guesses: of the pose of their frame in odom, the likeliest first.
        hints: of the same, from a slip that the views showed.
        by_map: gives that pose in the fixed frame instead, for a memory that the map places.
    """

    keyframes: Sequence[Keyframe]
    guesses: list[np.ndarray]
    hints: list[np.ndarray] = dataclasses.field(default_factory=list)
    by_map: Callable[[], np.ndarray] | None = None
    is_loaded: bool = False
    attempts: int = 0
    pause: int = 0


class SetAside:
    def __init__(self, memory: Memory, poses: Poses) -> None:
        self.segments: list[Segment] = []
        self._memory = memory
        self._poses = poses

    def __len__(self) -> int:
        return sum(len(each.keyframes) for each in self.segments)

    def keep(self, keyframes: Sequence[Keyframe]) -> None:
        """Keep some that were taken from the memory."""
        odom_from_fixed = invert(self._poses.fixed_from_odom)
        # A copy of each photo, so that the features which the model holds for it are freed.
        own = [
            dataclasses.replace(each, photo=dataclasses.replace(each.photo)) for each in keyframes
        ]
        self.add(Segment(own, [odom_from_fixed]))

    def shift(self, new_from_old: np.ndarray, by_odometry: bool) -> None:
        """Odom may have moved against the world."""
        for each in self.segments:
            if by_odometry:
                each.guesses = [new_from_old @ each.guesses[0], each.guesses[0]]
            each.hints = [new_from_old @ (each.hints or each.guesses[-1:])[0]]

    def add(self, segment: Segment) -> None:
        self.segments = [each for each in (*self.segments, segment) if each.keyframes]
        most = 2 * self._memory.config.memory.max_stored
        while len(self.segments) > _MOST_SEGMENTS or (len(self) > most and self.segments[1:]):
            self.segments.remove(min(self.segments[:-1], key=lambda each: len(each.keyframes)))

    def discard(self, is_wrong: Callable[[Keyframe], bool]) -> None:
        for each in self.segments:
            each.keyframes = [keyframe for keyframe in each.keyframes if not is_wrong(keyframe)]
        self.segments = [each for each in self.segments if each.keyframes]

    def guesses(self, segment: Segment) -> list[np.ndarray]:
        """In the fixed frame."""
        if segment.by_map:
            return [segment.by_map()]
        return [self._poses.fixed_from_odom @ each for each in segment.guesses]

    def rejoin(self) -> bool:
        """Call after each new view. True if it shows that odometry has been right after all.

        It tries the largest segment that is due.
        """
        for each in self.segments:
            each.pause -= 1
        due = [each for each in self.segments if each.pause < 0]
        if not (due and (present := _measured(self._memory.keyframes, live=True))):
            return False
        segment = max(due, key=lambda each: len(each.keyframes))
        segment.attempts += 1
        segment.pause = min(segment.attempts // 2, _LONGEST_PAUSE)
        guesses = self.guesses(segment)
        hints = [self._poses.fixed_from_odom @ each for each in segment.hints]
        if (pose := _registered(segment, present, guesses, hints).pose) is None:
            return False
        self.segments.remove(segment)
        self._memory.restore(_placed(segment, pose, guesses))
        _log.info("%d frames match what the robot sees, and are used.", len(segment.keyframes))
        return pose is guesses[0] and not segment.is_loaded


class PendingLoad:
    """A saved memory on its way into the present one."""

    def __init__(self, memory: Memory, aside: SetAside, segment: Segment, verify: bool) -> None:
        self._memory, self._aside, self._segment = memory, aside, segment
        self._present, self._guesses = memory.keyframes, aside.guesses(segment)
        self._verify = verify and bool(_measured(segment.keyframes))

    def merge(self, patient: bool = False) -> Merge | None:
        """The slow step, for any thread. None if the present views cannot yet tell.

        If they contradict it, it raises, unless it is `patient`.
        """
        found = Registration(self._guesses[0])
        if self._verify:
            present = _measured(self._present, live=True)
            found = _registered(self._segment, present, self._guesses, [])
        if found.is_contradicted and not patient:
            raise StorageError(
                f"The saved memory agrees on only {found.fit:.0%} of its surfaces with what the "
                "robot sees there, so it is not loaded.",
                "Check that it is of this building and this map, and that the robot is localized "
                "or the given pose is right.",
            )
        if found.pose is None:
            return None
        if found.pose is not self._guesses[0]:
            apart = separation(found.pose, self._guesses[0])
            _log.warning("The saved memory lies %.2f m and %.2f rad from its given pose.", *apart)
        return self._memory.merge(_placed(self._segment, found.pose, self._guesses), self._present)

    def finish(self, merge: Merge | None) -> bool | None:
        """Whether there was room for all of it; None if it waits to be verified."""
        stamps = {each.stamp_ns for each in self._segment.keyframes}
        self._aside.discard(lambda each: each.restored and each.stamp_ns in stamps)
        if not merge:
            self._aside.add(self._segment)
            return None
        pose = self._aside.guesses(self._segment)[0]
        if not np.array_equal(pose, self._guesses[0]):  # the map has moved meanwhile
            merge = merge._replace(saved=moved(merge.saved, pose @ invert(self._guesses[0])))
        return self._memory.adopt(merge)


def _measured(keyframes: Sequence[Keyframe], live: bool = False) -> list[Keyframe]:
    """Estimated depth is too rough to be registered."""
    return [each for each in keyframes if not (each.estimated or (live and each.restored))]


def _registered(
    segment: Segment,
    present: Sequence[Keyframe],
    guesses: list[np.ndarray],
    hints: list[np.ndarray],
) -> Registration:
    earlier = _measured(segment.keyframes)
    if not (present and earlier):
        return Registration(None)
    # A robot that has not moved, and sees what it saw, needs no proof of where it is.
    for each in () if segment.is_loaded else earlier[-2:]:
        apart = separation(guesses[0] @ each.fixed_from_camera, present[-1].fixed_from_camera)
        if max(apart) < 0.2 and looks_the_same(present[-1], each, guesses[0]):
            return Registration(guesses[0])
    return register(present, earlier, guesses, hints, segment.is_loaded)


def _placed(segment: Segment, pose: np.ndarray, guesses: list[np.ndarray]) -> list[Keyframe]:
    """Those that lie where the map has them follow the map from now on."""
    in_map = bool(segment.by_map) and pose is guesses[0]
    return [dataclasses.replace(each, in_map=in_map) for each in moved(segment.keyframes, pose)]
