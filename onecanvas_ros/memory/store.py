"""The memory itself."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import InvalidQueryError, NoFramesError, StaleFramesError
from onecanvas_ros.core.geometry import separation
from onecanvas_ros.core.records import (
    Frame,
    Keyframe,
    KeyframeImages,
    Method,
    Origin,
    PixelMark,
    Query,
    Selection,
    TokenLayout,
)
from onecanvas_ros.memory import coverage
from onecanvas_ros.memory.carving import Vacated, carve, nothing_vacated
from onecanvas_ros.memory.changes import Ledger
from onecanvas_ros.memory.keyframes import camera_origin, make_keyframe, size_bytes
from onecanvas_ros.memory.map_anchor import MapAnchor
from onecanvas_ros.memory.seen import require_surrounded

_log = logging.getLogger(__name__)
_OUT_OF_ORDER_NS = 5 * 10**9  # cameras deliver their frames with different delays
_SAME_CHOICE_M = 0.1  # so that a jittering pose cannot change the frames, and with them the cache
_SAME_MARK_M = 0.1  # a token this much farther from a mark serves as well as the nearest


class Merge(NamedTuple):
    """A saved memory, fitted to the keyframes that were present at one moment."""

    saved: list[Keyframe]  # what is left of the originals
    originals: Sequence[Keyframe]
    compared: set[KeyframeImages]  # a keyframe keeps its images when it moves or loses tokens
    evicted: set[KeyframeImages]
    lost: int  # for lack of room
    vacated: Vacated


class Memory:
    """`keyframes` is in capture order. It is replaced, never changed, so any thread may read it."""

    def __init__(self, config: Config, layout: TokenLayout) -> None:
        self.config = config
        self.layout = layout
        self.keyframes: tuple[Keyframe, ...] = ()
        self.place = MapAnchor()  # as of the last replay or load, for a save
        self._clears = 0
        self._confirmed_ns = 0
        self._warned_of_budget = False
        self._vacated = nothing_vacated()
        self._choice: tuple[Origin | None, tuple[Keyframe, ...]] | None = None

    @property
    def size_bytes(self) -> int:
        return sum(size_bytes(each, self.layout) for each in self.keyframes)

    def observe(self, frame: Frame, replace: bool = False, late: bool = False) -> Keyframe:
        """Remember a frame; with `replace`, in place of its camera's newest of the same kind.

        A `late` one is known to be on the clock of the rest, however much older it is.
        """
        new = make_keyframe(frame, self.layout, self.config.model.pixel_budget)
        own = [each for each in self.keyframes if each.camera == frame.camera and not each.restored]
        own = [each for each in own if each.estimated == new.estimated]
        # That keyframe may have been evicted, and one from elsewhere must not go in its stead.
        settings, outdated = self.config.memory, None
        if replace and own:
            apart = separation(own[-1].fixed_from_camera, new.fixed_from_camera)
            near = np.less(apart, (2 * settings.min_move_m, 2 * settings.min_turn_rad)).all()
            outdated = own[-1] if near else None
        kept = [each for each in self.keyframes if each is not outdated]
        older = [each for each in kept if each.restored or each.stamp_ns <= new.stamp_ns]
        newer = kept[len(older) :]
        if newer and not late and newer[-1].stamp_ns - new.stamp_ns > _OUT_OF_ORDER_NS:
            older, newer = kept, []  # another clock, or none: the order given is the order taken
        added, ledger = [new], Ledger(self.keyframes)
        if self._keeps_changes and not newer:
            ledger.compare(self.keyframes, new, self._confirmed_ns)
        if settings.policy == "coverage":
            older = carve(older, new, self._vacated)
            for each in newer if new.estimated else ():  # the sensor may be back by now
                added = carve(added, each, nothing_vacated())
        self._store([*older, *added, *newer], ledger)
        self.place.geometry_checked = False  # until whoever checks it says otherwise
        return new

    def take(self, which: Callable[[Keyframe], bool]) -> list[Keyframe]:
        """Remove keyframes and return them. To `watch`, that is a clear."""
        taken = [each for each in self.keyframes if which(each)]
        if taken:
            self._clears += 1
            self._store([each for each in self.keyframes if not which(each)])
            self._vacated.clear()
        return taken

    def restore(self, keyframes: Sequence[Keyframe]) -> bool:
        """Put a saved memory's keyframes before the present ones, in place of earlier copies.

        False if there was no room for them all.
        """
        return self.adopt(self.merge(keyframes, self.keyframes))

    def merge(self, keyframes: Sequence[Keyframe], present: Sequence[Keyframe]) -> Merge:
        """The slow part of `restore`. It changes nothing, so any thread may do it."""
        present, vacated = _without_copies(present, keyframes), self._vacated.copy()
        saved = self._carved(keyframes, present, vacated)
        kept, ledger = set(self._fitted([*saved, *present])), Ledger(keyframes)
        for each in present if self._keeps_changes else ():
            if not each.restored:
                ledger.compare(keyframes, each)
        return Merge(
            saved=ledger.stored_in(
                [each for each in saved if each in kept], self.config.memory.max_changes
            ),
            originals=keyframes,
            compared={each.photo for each in present},
            evicted={each.photo for each in present if each not in kept},
            lost=len(saved) + len(present) - len(kept),
            vacated=vacated,
        )

    def adopt(self, merge: Merge) -> bool:
        """The rest of `restore`, which allows for what has been observed since the merge."""
        present = _without_copies(self.keyframes, merge.originals)
        present = [each for each in present if each.photo not in merge.evicted]
        since = [each for each in present if each.photo not in merge.compared]
        saved = self._carved(merge.saved, since, merge.vacated)
        self._vacated = merge.vacated
        joined = [*saved, *present]
        if not all(each.restored for each in saved):  # they were set aside, on the present clock
            joined.sort(key=lambda each: -math.inf if each.restored else each.stamp_ns)
        ledger = Ledger([*self.keyframes, *merge.saved])
        ledger.join_copies()
        self._store(joined, ledger)
        if lost := merge.lost + len(saved) + len(present) - len(self.keyframes):
            _log.warning(
                "%d keyframes did not fit; see memory.budget_mb and memory.max_stored.", lost
            )
        return not lost

    def move(self, poses: Sequence[np.ndarray]) -> None:
        """Give each keyframe a corrected pose. Its features stay valid.

        Its voxels wait until they are needed, since a map may move many times a second.
        """
        moved = tuple(
            each
            if pose is each.fixed_from_camera
            else dataclasses.replace(each, fixed_from_camera=pose)
            for each, pose in zip(self.keyframes, poses, strict=True)
        )
        self.keyframes, self._choice = moved, None

    def confirm(self, stamp_ns: int, camera: str = "") -> None:
        """Record that a camera looked again and saw what is already remembered."""
        self._confirmed_ns = max(self._confirmed_ns, stamp_ns)
        own = [each for each in self.keyframes if each.camera == camera and not each.restored]
        if own and (ledger := Ledger(self.keyframes)).confirm(own[-1], stamp_ns):
            self._store(list(self.keyframes), ledger)

    def watch(self) -> Callable[[], bool]:
        """A test of whether the memory has been cleared since this call."""
        clears = self._clears
        return lambda: self._clears != clears

    def clear(self) -> None:
        self._clears += 1
        self._store([])
        self._vacated.clear()
        self.place = MapAnchor()
        self._confirmed_ns = 0

    def age_s(self, stamp_ns: int | None, allowed_s: float = 0.0) -> float:
        """How long before a stamp a camera last looked. It raises if that is too long."""
        if not self.keyframes:
            raise NoFramesError("No frame is remembered.", "Observe at least one before asking.")
        age_s = max((stamp_ns or 0) - self.seen_ns, 0) / 1e9
        allowed_s = allowed_s or self.config.query.max_frame_age_s
        if age_s > allowed_s:
            raise StaleFramesError(
                f"The newest usable frame is {age_s:.2f} s old, over the {allowed_s:g} s allowed.",
                "Check the camera, or raise the query's max_frame_age or query.max_frame_age_s.",
            )
        return age_s

    def select(self, query: Query) -> Selection:
        return self.select_from(
            query.origin, query.method, query.stamp_ns, query.max_frame_age_s, query.marks
        )

    def select_from(
        self,
        origin: Origin,
        method: Method = "canvas",
        stamp_ns: int | None = None,
        max_frame_age_s: float = 0.0,
        marks: Sequence[PixelMark | Sequence[float]] = (),
    ) -> Selection:
        """What any question with these fields of a `Query` is shown."""
        age_s = self.age_s(stamp_ns, max_frame_age_s)
        if method == "three_view":
            return self._for_views(origin.camera_name, age_s)
        if origin.mode == "centroid":
            chosen = self._choose(None)
            centre_m = np.mean([each.fixed_from_camera[:3, 3] for each in _posed(chosen)], axis=0)
            origin = Origin.at(centre_m.tolist(), math.pi / 2)
        else:
            if origin.mode == "camera":
                origin = camera_origin(self._newest(origin.camera_name))
            elif self.config.query.check_origin:
                require_surrounded(self.keyframes, origin)
            chosen = self._choose(origin)
        chosen = self._showing(marks, chosen)
        now_ns, oldest_ns = max(self.seen_ns, stamp_ns or 0), min(each.stamp_ns for each in chosen)
        oldest_s, checked = (now_ns - oldest_ns) / 1e9, self._is_checked
        return Selection(chosen, origin, age_s, oldest_s, self.keyframes, now_ns, checked)

    @property
    def _is_checked(self) -> bool:
        return self.place.geometry_checked and not any(each.estimated for each in self.keyframes)

    @property
    def seen_ns(self) -> int:
        """When a camera last looked."""
        return max([self._confirmed_ns, *(each.stamp_ns for each in self.keyframes[-1:])])

    def _showing(
        self, marks: Sequence[PixelMark | Sequence[float]], chosen: tuple[Keyframe, ...]
    ) -> tuple[Keyframe, ...]:
        """The choice, with the frames that show marked points in place of its least useful."""
        # A pixel mark counts its frame within the choice, which must then stay as it is.
        if not marks or any(isinstance(each, PixelMark) for each in marks):
            return chosen
        points_m = np.concatenate([each.points_m for each in self.keyframes]).T.copy()
        starts = np.cumsum([0, *(len(each.points_m) for each in self.keyframes[:-1])])
        favour_m = _SAME_MARK_M * np.array([each in chosen for each in self.keyframes])
        needed = set()
        for mark in marks:
            offsets_m = points_m - np.reshape(np.asarray(mark), (3, 1))
            nearest_m2 = np.fmin.reduceat(np.einsum("ij,ij->j", offsets_m, offsets_m), starts)
            needed.add(self.keyframes[np.argmin(np.fmin(nearest_m2, np.inf) ** 0.5 - favour_m)])
        if needed.issubset(chosen):
            return chosen
        spare = [chosen[at] for at in coverage.least_useful(chosen) if chosen[at] not in needed]
        kept = needed.union(chosen).difference(spare[: len(needed.difference(chosen))])
        return tuple(each for each in self.keyframes if each in kept)

    def _for_views(self, camera: str, age_s: float) -> Selection:
        """The camera's newest keyframe, after all the others if views are to be measured."""
        newest = self._newest(camera)
        others = [each for each in self.keyframes if each is not newest]
        shown = (*others, newest) if self.config.views.measured else (newest,)
        older_s = max(self.keyframes[-1].stamp_ns - shown[0].stamp_ns, 0) / 1e9
        origin = camera_origin(newest)
        return Selection(shown, origin, age_s, age_s + older_s, geometry_checked=self._is_checked)

    def _newest(self, camera: str) -> Keyframe:
        posed = _posed(self.keyframes)
        own = [each for each in posed if camera in ("", each.camera)]
        if not own:
            raise InvalidQueryError(
                f"No remembered frame is from the camera {camera!r}.",
                f"Name one of: {', '.join(sorted({each.camera for each in posed}))}.",
            )
        return own[-1]

    def _choose(self, origin: Origin | None) -> tuple[Keyframe, ...]:
        count = self.config.memory.max_frames
        if self._choice and len(self._choice[1]) == min(count, len(self.keyframes)):
            earlier, chosen = self._choice
            if earlier is origin or (
                earlier
                and origin
                and math.dist(earlier.position_m, origin.position_m) < _SAME_CHOICE_M
            ):
                return chosen
        indices = coverage.choose(self.keyframes, origin, count)
        self._choice = origin, tuple(self.keyframes[index] for index in indices)
        return self._choice[1]

    def _carved(
        self, saved: Sequence[Keyframe], present: Sequence[Keyframe], vacated: Vacated
    ) -> list[Keyframe]:
        for each in present if self.config.memory.policy == "coverage" else ():
            saved = saved if each.restored else carve(saved, each, vacated)
        return list(saved)

    @property
    def _keeps_changes(self) -> bool:
        return self.config.memory.policy == "coverage" and self.config.memory.max_changes > 0

    def _store(self, keyframes: list[Keyframe], ledger: Ledger | None = None) -> None:
        keyframes = self._fitted(keyframes)
        if ledger:
            keyframes = ledger.stored_in(keyframes, self.config.memory.max_changes)
        self.keyframes, self._choice = tuple(keyframes), None

    def _fitted(self, keyframes: list[Keyframe]) -> list[Keyframe]:
        settings = self.config.memory
        if settings.policy == "rolling":
            return keyframes[-settings.max_frames :]
        keyframes = self._within_budget(keyframes)
        for each in keyframes:
            coverage.voxels(each)  # now, rather than while a query waits
        return keyframes

    def _within_budget(self, keyframes: list[Keyframe]) -> list[Keyframe]:
        settings = self.config.memory
        sizes = [size_bytes(each, self.layout) for each in keyframes]
        while len(keyframes) > 1 and (
            len(keyframes) > settings.max_stored or sum(sizes) > settings.budget_mb * 1e6
        ):
            # A few at a time, as ranking them costs as much as the rest of ingest.
            evicted = coverage.least_useful(keyframes)[: 1 + len(keyframes) // 64]
            for index in sorted(evicted, reverse=True):
                del keyframes[index], sizes[index]
            if (
                len(keyframes) < min(settings.max_frames, settings.max_stored)
                and not self._warned_of_budget
            ):
                self._warned_of_budget = True
                _log.warning(
                    "memory.budget_mb holds fewer than the %d keyframes that a query could use.",
                    settings.max_frames,
                )
        return keyframes


def _without_copies(keyframes: Sequence[Keyframe], of: Sequence[Keyframe]) -> list[Keyframe]:
    taken = {(each.stamp_ns, each.photo.jpeg) for each in of}
    return [each for each in keyframes if (each.stamp_ns, each.photo.jpeg) not in taken]


def _posed(keyframes: Sequence[Keyframe]) -> list[Keyframe]:
    posed = [each for each in keyframes if math.isfinite(each.fixed_from_camera[0, 0])]
    if not posed:
        raise NoFramesError("No remembered frame has a finite pose.", "Check the pose source.")
    return posed
