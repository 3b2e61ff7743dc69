"""Finds objects by voting across frames, for detectors that give one label per box."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from onecanvas_ros.core.records import Keyframe, KeyframeImages
from onecanvas_ros.memory.visibility import look_at
from onecanvas_ros.objects.association import Observation, merge
from onecanvas_ros.objects.box_fit import ObjectInstance, measure
from onecanvas_ros.objects.box_to_3d import Lifted, distinct, lift, overlap
from onecanvas_ros.objects.cache import recall, same_floor
from onecanvas_ros.objects.records import Detection, Detector
from onecanvas_ros.objects.verification import Guess, Verdict, guess, is_in, should_show
from onecanvas_ros.objects.vocabulary import meaning_of

# Competing labels added to the prompt. Few, since the prompt's length is limited.
_RIVALS = (
    *("chair", "table", "sofa", "bed", "cabinet", "shelf", "door", "window", "lamp", "plant"),
    *("picture", "monitor", "box", "bag", "cup", "book", "sink", "trash can", "person"),
)
_POINTS = 128
_SAME_BOX = 0.4  # intersection over union
_MISS_COST = 0.3  # a detection adds 0.5 to 1 by its score, and acceptance needs a total of 1


@dataclass
class Votes:
    """Attributes:
    misses: frames that show the object well enough, and did not give it its label.
    rivals: the summed scores of the other labels that it was given.
    """

    instance: ObjectInstance
    misses: float = 0
    rivals: dict[str, float] = field(default_factory=dict)

    @property
    def scores(self) -> list[float]:
        return [each.lifted.detection.score for each in self.instance.sightings]

    @property
    def confidence(self) -> float:
        return max(self.scores) * len(self.scores) / (len(self.scores) + self.misses)

    def is_accepted(self, min_score: float) -> bool:
        # Score scales differ: 0.2 from OWL-ViT is as confident as 0.9 from DETR.
        sure = min(2 * min_score, 0.8 + 0.2 * min_score)
        support = np.interp(self.scores, (min_score, sure), (0.5, 1)).sum()
        outvoted = max(self.rivals.values(), default=0) > sum(self.scores)
        return bool(support - _MISS_COST * self.misses >= 1) and not outvoted


@dataclass
class _Searched:
    """One keyframe's detections, and those lifted so far with this floor height."""

    detections: list[Detection]
    floor_m: float | None = None
    lifted: dict[Detection, Lifted | None] = field(default_factory=dict)


class Voter:
    unasked_confidence = 0.6

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._searched: weakref.WeakKeyDictionary[
            KeyframeImages, dict[tuple[str, ...], _Searched]
        ] = weakref.WeakKeyDictionary()

    def prepare(self, names: tuple[str, ...], view: Keyframe, floor_m: float | None) -> _Searched:
        """The part of `find` that concerns one view, and is kept."""
        searched = self._search(view, names)
        if not same_floor(searched.floor_m, floor_m):
            searched.floor_m, searched.lifted = floor_m, {}
        for each in searched.detections:
            if each.label in names and each not in searched.lifted:
                searched.lifted[each] = lift(view, each, floor_m)
        return searched

    def forget(self) -> None:
        """Drop what depends on the detector's settings."""
        self._searched.clear()

    def find(
        self,
        names: tuple[str, ...],
        views: Sequence[Keyframe],
        floor_m: float | None,
        check: Callable[[], None],
    ) -> list[Verdict]:
        observations, detections = [], []
        for index, view in enumerate(views):
            check()
            searched = self.prepare(names, view, floor_m)
            detections.append(searched.detections)
            for each in (each for each in searched.detections if each.label in names):
                if lifted := searched.lifted[each]:
                    observations.append(Observation(lifted, view, index))
        instances = []
        for name in names:
            check()
            own = [each for each in observations if each.lifted.detection.label == name]
            instances += [measure(group, floor_m) for group in merge(own, views)]
        kept: list[Verdict] = []
        all_votes = count(instances, views, detections) if instances else []
        for votes in sorted(
            all_votes, key=lambda e: (e.instance.gone_ns is not None, -sum(e.scores))
        ):
            is_accepted = votes.is_accepted(self._detector.min_score)
            if is_accepted and not any(is_in(votes.instance, each.instance) for each in kept):
                kept.append(Verdict(votes.instance, votes.confidence, True))
        return kept

    def guesses(self, view: Keyframe) -> list[Guess]:
        found = (guess(view, each.label, each.box) for each in self._search(view, ()).detections)
        return [each for each in found if each]

    def _search(self, view: Keyframe, names: tuple[str, ...]) -> _Searched:
        asked: tuple[str, ...] = ()
        if self._detector.vocabulary is None:
            family = {each for name in names for each in meaning_of(name).family}
            asked = tuple(sorted({*names, *(each for each in _RIVALS if each not in family)}))
        return recall(
            self._searched.setdefault(view.photo, {}),
            asked,
            lambda: _Searched(distinct(self._detector.detect(view, asked))),
        )


def count(
    instances: Sequence[ObjectInstance],
    keyframes: Sequence[Keyframe],
    detections: Sequence[Sequence[Detection]],
) -> list[Votes]:
    all_votes = [Votes(each) for each in instances]
    points_m = np.array([np.resize(each.points_m, (_POINTS, 3)) for each in instances])
    errors_m = np.array([[each.best.error_m] for each in instances])
    own = [
        {each.index: each.lifted.detection.box for each in instance.sightings}
        for instance in instances
    ]
    for index, (keyframe, found) in enumerate(zip(keyframes, detections, strict=True)):
        look = look_at(keyframe, points_m, errors_m)
        for at, share in enumerate(look.shown.mean(axis=1)):
            if index in own[at]:
                _count_rivals(all_votes[at], own[at][index], found, _SAME_BOX + 0.2)
            elif share > 0.45:
                rivalled = _count_rivals(all_votes[at], look.box(at), found, _SAME_BOX)
                if should_show(instances[at], keyframe):
                    all_votes[at].misses += 0.5 if rivalled else 1  # something is there, at least
    return all_votes


def _count_rivals(
    votes: Votes, box: Sequence[float], found: Sequence[Detection], min_iou: float
) -> bool:
    best: dict[str, float] = {}
    for each in found:
        if each.label != votes.instance.label and overlap(box, each.box)[0] > min_iou:
            best[each.label] = max(best.get(each.label, 0), each.score)
    for label, score in best.items():
        votes.rivals[label] = votes.rivals.get(label, 0) + score
    return bool(best)
