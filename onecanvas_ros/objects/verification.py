"""Asks every frame that shows a thing what the detector made of it, and drops the doubtful."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.objects.association import nearness
from onecanvas_ros.objects.box_fit import ObjectInstance
from onecanvas_ros.objects.box_to_3d import overlap
from onecanvas_ros.objects.depth_cache import look_at
from onecanvas_ros.objects.records import Detection

_POINTS = 128
_SAME_BOX = 0.4  # intersection over union
_MISS_COST = 0.3  # a sighting counts for 0.5 to 1, by its score, and a thing needs 1 in all
_BEFORE_NS = 60 * 10**9  # a flat thing that was put down later leaves the depth as it was


@dataclass
class Votes:
    """Attributes:
    misses: frames that show the thing well enough, and did not give it its label.
    rivals: the summed scores of the other labels that it was given.
    """

    thing: ObjectInstance
    misses: float = 0
    rivals: dict[str, float] = field(default_factory=dict)

    @property
    def scores(self) -> list[float]:
        return [each.lifted.detection.score for each in self.thing.sightings]

    @property
    def confidence(self) -> float:
        return max(self.scores) * len(self.scores) / (len(self.scores) + self.misses)

    def carries(self, min_score: float) -> bool:
        # Detectors differ in scale: 0.2 is as sure from OWL-ViT as 0.9 is from DETR.
        sure = min(2 * min_score, 0.8 + 0.2 * min_score)
        support = np.interp(self.scores, (min_score, sure), (0.5, 1)).sum()
        outvoted = max(self.rivals.values(), default=0) > sum(self.scores)
        return bool(support - _MISS_COST * self.misses >= 1) and not outvoted


def verify(
    things: Sequence[ObjectInstance],
    keyframes: Sequence[Keyframe],
    detections: Sequence[Sequence[Detection]],
    min_score: float,
) -> list[Votes]:
    """The things that stand. `detections` are each keyframe's, of every label."""
    kept: list[Votes] = []
    ballots = count(things, keyframes, detections) if things else []
    for ballot in sorted(ballots, key=lambda each: -sum(each.scores)):
        if ballot.carries(min_score) and not any(_is_in(ballot.thing, each.thing) for each in kept):
            kept.append(ballot)
    return kept


def count(
    things: Sequence[ObjectInstance],
    keyframes: Sequence[Keyframe],
    detections: Sequence[Sequence[Detection]],
) -> list[Votes]:
    ballots = [Votes(each) for each in things]
    points_m = np.array([np.resize(each.points_m, (_POINTS, 3)) for each in things])
    errors_m = np.array([[each.best.error_m] for each in things])
    own = [{each.index: each.lifted.detection.box for each in thing.sightings} for thing in things]
    for index, (keyframe, found) in enumerate(zip(keyframes, detections, strict=True)):
        look = look_at(keyframe, points_m, errors_m)
        for at, share in enumerate(look.shown.mean(axis=1)):
            if index in own[at]:
                _hear_rivals(ballots[at], own[at][index], found, _SAME_BOX + 0.2)
            elif share > 0.45:
                places = np.array([look.across[at], look.down[at]])[:, look.shown[at]]
                box = [*places.min(axis=1), *places.max(axis=1)]
                rivalled = _hear_rivals(ballots[at], box, found, _SAME_BOX)
                if _should_show(things[at], keyframe):
                    ballots[at].misses += 0.5 if rivalled else 1  # something is there, at least
    return ballots


def _hear_rivals(
    ballot: Votes, box: Sequence[float], found: Sequence[Detection], least: float
) -> bool:
    best: dict[str, float] = {}
    for each in found:
        if each.label != ballot.thing.label and overlap(box, each.box)[0] > least:
            best[each.label] = max(best.get(each.label, 0), each.score)
    for label, score in best.items():
        ballot.rivals[label] = ballot.rivals.get(label, 0) + score
    return bool(best)


def _should_show(thing: ObjectInstance, keyframe: Keyframe) -> bool:
    """Whether the thing is about as near here as where it was recognized, and was there yet."""
    range_m, *sighted_m = (
        math.dist(each.fixed_from_camera[:3, 3], thing.centre_m)
        for each in (keyframe, *(sighting.keyframe for sighting in thing.sightings))
    )
    too_early = keyframe.stamp_ns < thing.sightings[0].keyframe.stamp_ns - _BEFORE_NS
    return range_m < 1.5 * max(sighted_m) and not too_early


def _is_in(weaker: ObjectInstance, stronger: ObjectInstance) -> bool:
    """A part under the same label, or the whole under another. A bag on a couch is neither."""
    within_m = 0.04 + 0.08 * float(np.linalg.norm(weaker.size_m))
    if np.linalg.norm(stronger.outside_m(weaker.centre_m)) > within_m:
        return False
    if weaker.label == stronger.label:
        return bool((stronger.outside_m(weaker.points_m).max(axis=1) < within_m).mean() > 0.6)
    return min(nearness(weaker.points_m[:256], stronger.points_m[:256], within_m)) > 0.7
