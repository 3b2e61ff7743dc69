"""Finds the objects that a question's words refer to."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.errors import NotMeasurableError
from onecanvas_ros.core.records import LocatedObject, Origin, Selection
from onecanvas_ros.inference.measured import geometry
from onecanvas_ros.inference.measured.geometry import bottom_m, chance_above, error_m, gap_m, top_m
from onecanvas_ros.inference.questions.records import Reference
from onecanvas_ros.memory.floor import Floor, find_floor
from onecanvas_ros.memory.seen import SECTORS, seen_by_bearing
from onecanvas_ros.objects import Locator
from onecanvas_ros.objects.findings import Findings
from onecanvas_ros.objects.rooms import Room
from onecanvas_ros.objects.vocabulary import meaning_of

_AS_SURE = 0.15  # objects within this of the likeliest may equally be the one that is meant
_NEAR_M, _NEAR_ROBOT_M = 1.0, 2.0
_OVERLOOKED = 0.06  # the share of kinds in plain view that get no candidate
_TAKEN_FOR_GRANTED = 3.0  # odds
_TRIED_NAMES = 16


class Match(NamedTuple):
    """`chance` is that of the object being real and fitting every qualifier."""

    found: LocatedObject
    chance: float


class NotSeenError(Exception):
    """Something that the question speaks of is not in the memory, with this confidence."""

    def __init__(self, confidence: float) -> None:
        self.confidence = confidence


class Scene:
    """The remembered surroundings, for one question. `viewer` is where it is asked from."""

    def __init__(
        self,
        locator: Locator,
        selection: Selection,
        marks_m: Sequence[Sequence[float]],
        on_progress: Callable[[float], None],
    ) -> None:
        self.viewer = selection.origin
        self.now_ns = selection.stamp_ns
        self.anchors: list[LocatedObject] = []
        self.anchors_chance = 1.0  # that they are the ones meant
        self._locator, self._selection = locator, selection
        self._marks_m, self._on_progress = marks_m, on_progress

    @cached_property
    def floor(self) -> Floor | None:
        return find_floor(self._selection.remembered)

    @cached_property
    def seen(self) -> np.ndarray:
        return seen_by_bearing(self._selection.remembered, self._selection.origin)

    @property
    def robot(self) -> LocatedObject:
        return geometry.point(self.viewer.position_m)

    def imagine(self, standing_at: Reference | None, facing: Reference | None) -> None:
        """Ask from another pose than the origin's."""
        at_m = self.anchor(standing_at).position_m if standing_at else self.viewer.position_m
        self.viewer = Origin.at(at_m, self.viewer.yaw_rad)
        if facing:
            self.viewer = Origin.at(
                at_m, geometry.heading_rad(at_m, self.anchor(facing).position_m)
            )

    def seen_share(self, reference: Reference) -> float:
        """Of where the thing could be: one side of the robot, or all round it."""
        if not reference.side or reference.anchor or self.viewer != self._selection.origin:
            return float(self.seen.mean())
        bearings_rad = np.arange(SECTORS) * math.tau / SECTORS
        own = [geometry.off_side_rad(each, reference.side) < math.pi / 4 for each in bearings_rad]
        return float(self.seen[own].mean())

    def matches(self, reference: Reference) -> tuple[list[Match], float]:
        """The objects that fit, and the chance that there is no other."""
        doubtful: list[LocatedObject] = []
        if reference.mark is not None:
            found = [geometry.point(self._marks_m[reference.mark], "mark")]
        elif reference.name:
            found, _, doubtful = self._search(reference.name)
        else:
            return self._nearest_of_any_kind(reference)
        fit = self._qualifiers(reference)
        fits = [Match(each, each.confidence * fit(each)) for each in found]
        matches = [each for each in fits if each.chance >= each.found.confidence / 2]
        others = [each.chance for each in fits if each not in matches]
        others += [each.confidence * fit(each) for each in doubtful]
        complete = self._none_missed(reference, max(others, default=0))
        if reference.pick and matches:
            centre = self.anchor(reference.anchor) if reference.anchor else self.robot
            pick = min if reference.pick == "nearest" else max
            return [pick(matches, key=lambda each: gap_m(each.found, centre))], 1.0
        return matches, complete

    def likeliest(self, reference: Reference) -> list[Match]:
        """The objects that "the ..." may mean: at least one."""
        matches, complete = self.matches(reference)
        if not matches:
            # Someone who says "the sofa" has reason to think that there is one.
            raise NotSeenError(complete / (complete + _TAKEN_FOR_GRANTED * (1 - complete)))
        best = max(each.chance for each in matches)
        return [each for each in matches if each.chance > best - _AS_SURE]

    def gone(self, reference: Reference) -> list[Match]:
        """The objects that fitted, and have gone."""
        fit = self._qualifiers(reference)
        found = self._search(reference.name).gone if reference.name else []
        return [Match(each, each.confidence * fit(each)) for each in found if fit(each) >= 0.5]

    def one(self, reference: Reference, near: LocatedObject | None = None) -> Match:
        """Of several that may be meant, the nearest, with less confidence."""
        centre = near or self.robot
        matches = self.likeliest(reference)
        matches = [
            each for each in matches if each.found.position_m != centre.position_m
        ] or matches
        first, *others = sorted(matches, key=lambda each: gap_m(each.found, centre))
        return Match(first.found, first.chance * (0.6 if others else 1))

    def anchor(self, reference: Reference, near: LocatedObject | None = None) -> LocatedObject:
        """An object that the answer rests on, though it is not asked about."""
        return self._rest_on(self.one(reference, near))

    def _rest_on(self, match: Match) -> LocatedObject:
        if match.found not in self.anchors:
            self.anchors.append(match.found)
            self.anchors_chance *= match.chance
        return match.found

    def _none_missed(self, reference: Reference, doubt: float) -> float:
        """From the likeliest rejected candidate, and the chance that there was not even one."""
        overlooked = _OVERLOOKED + 0.5 * (1 - self.seen_share(reference)) ** 1.5
        return (1 - doubt) * (1 - overlooked)

    def _search(self, name: str) -> Findings:
        if meaning_of(name).category.is_scenery:
            raise NotMeasurableError(f"{name!r} is not an object that can be located.")
        selection = self._selection
        return self._locator.search(name, selection.origin, selection.remembered, self._on_progress)

    def _nearest_of_any_kind(self, reference: Reference) -> tuple[list[Match], float]:
        """Checks the detector's first guesses in order of distance, until one holds."""
        centres = [self.robot]
        if reference.anchor:
            centres = [each.found for each in self.likeliest(reference.anchor)]
        sign = -1 if reference.pick == "farthest" else 1
        fit, best = self._qualifiers(reference), None

        def apart_m(one: LocatedObject, other: LocatedObject) -> float:
            between_m = max(bottom_m(one) - top_m(other), bottom_m(other) - top_m(one), 0)
            return math.hypot(
                gap_m(one, other), between_m * (reference.relation in ("above", "under"))
            )

        def rank(found: LocatedObject) -> float:
            return sign * min(apart_m(found, each) for each in centres)

        guesses = self._locator.guesses(self._selection.remembered, self._on_progress)
        rough = [
            replace(geometry.point(at_m, name), size_m=(size_m, size_m, size_m / 2))
            for name, at_m, size_m in guesses
        ]
        ranks: dict[str, float] = {}  # the best that a name could reach
        weights: defaultdict[str, float] = defaultdict(float)
        for each in rough:
            if (chance := fit(each)) > 0.2:
                reach = rank(each) - max(each.size_m) / 2
                reach = max(reach, 0) if sign > 0 else reach
                ranks[each.label] = min(reach, ranks.get(each.label, math.inf))
                weights[each.label] += chance
        for name in sorted(ranks, key=lambda each: (ranks[each], -weights[each]))[:_TRIED_NAMES]:
            if best and ranks[name] > rank(best.found):
                break
            for each in self._search(name).objects:
                match = Match(each, each.confidence * fit(each))
                holds = (
                    each.confidence > self._locator.unasked_confidence
                    and match.chance >= each.confidence / 2
                )
                if holds and (not best or _is_better(each, best.found, rank)):
                    best = match
        # The vocabulary does not know every kind of thing.
        return [best] if best else [], self._none_missed(reference, 0.3)

    def _qualifiers(self, reference: Reference) -> Callable[[LocatedObject], float]:
        """Gives the chance that an object fits them all."""
        anchors: list[LocatedObject | None] = [None]
        if reference.anchor:  # "by the chair" may be by any of the chairs
            matches = self.likeliest(reference.anchor)
            anchors = [each.found for each in matches]
            self._rest_on(matches[0] if len(matches) == 1 else Match(matches[0].found, 0.9))
        return lambda found: max(
            math.prod(self._chances(reference, found, each)) for each in anchors
        )

    def _chances(
        self, reference: Reference, found: LocatedObject, anchor: LocatedObject | None
    ) -> Iterator[float]:
        centre = anchor or self.robot
        apart_m, sigma_m = gap_m(found, centre), error_m(found, centre)
        if anchor and _is_same(found, anchor):
            yield 0
        if reference.in_room:
            yield float(self._room.holds(found))
        if reference.side:
            off_rad = geometry.off_side_rad(
                geometry.bearing_rad(found, self.viewer, anchor), reference.side
            )
            yield chance_above(math.pi / 4 - off_rad, 2 * geometry.bearing_error_rad(found, centre))
        if reference.within_m is not None:
            yield chance_above(reference.within_m - apart_m, sigma_m)
        if reference.relation == "near":
            yield chance_above((_NEAR_M if anchor else _NEAR_ROBOT_M) - apart_m, 0.3)
        elif reference.relation:
            upper, lower = (centre, found) if reference.relation == "under" else (found, centre)
            middle_m = min(
                gap_m(geometry.point(one.position_m), other)
                for one, other in ((upper, lower), (lower, upper))
            )
            yield chance_above(
                (0.4 if reference.relation == "above" else 0.1) - middle_m, sigma_m / 2
            )
            if reference.relation == "on":  # a seat or a shelf is lower than the top
                yield chance_above(bottom_m(upper) - bottom_m(lower) - 0.15, 0.05)
                yield chance_above(top_m(lower) + 0.15 - bottom_m(upper), 0.05)
            else:
                yield chance_above(top_m(upper) - top_m(lower) - 0.03, 0.03)

    @cached_property
    def _room(self) -> Room:
        # Without a floor, the origin is taken to be at a usual height for a camera.
        floor_m = self.floor.height_m if self.floor else self._selection.origin.position_m[2] - 1.2
        return Room(self._selection.remembered, self.viewer.position_m, floor_m)


def _is_better(
    new: LocatedObject, old: LocatedObject, rank: Callable[[LocatedObject], float]
) -> bool:
    """It is nearer, or it is the same object under a narrower name: a backpack, not a bag."""
    if not _is_same(new, old):
        return rank(new) < rank(old)
    one, other = (meaning_of(each.label).category for each in (new, old))
    if other.parent == one.name:
        return False
    return one.parent == other.name or new.confidence > old.confidence


def _is_same(one: LocatedObject, other: LocatedObject) -> bool:
    """Whether two names have found one object."""
    longest_m = max(one.size_m), max(other.size_m)
    apart_m = math.dist(one.position_m, other.position_m)
    return apart_m <= 0.3 * min(longest_m) and min(longest_m) >= 0.6 * max(longest_m)
