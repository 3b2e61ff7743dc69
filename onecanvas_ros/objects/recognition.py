"""Open-vocabulary recognition with an OWL detector, whose boxes can be scored against any name.

A name competes with a fixed vocabulary. An object's scores are pooled over its views, then combined
with a classifier's scores on its best crops and with a size prior for each category. The name's
margin over the competing categories is mapped to a probability.
"""

import dataclasses
import math
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit, logsumexp

from onecanvas_ros.core.records import Keyframe, KeyframeImages
from onecanvas_ros.memory.visibility import look_at
from onecanvas_ros.objects.association import Observation, merge
from onecanvas_ros.objects.box_fit import ObjectInstance, measure
from onecanvas_ros.objects.box_to_3d import Lifted, distinct, lift, lift_mask, overlaps, rough_place
from onecanvas_ros.objects.cache import recall, same_floor
from onecanvas_ros.objects.modifiers import may_be_sized_so, modifier_odds, of_right_size
from onecanvas_ros.objects.records import Embedder, EmbeddingDetector
from onecanvas_ros.objects.verification import (
    Guess,
    Verdict,
    guess,
    is_duplicate,
    should_show,
)
from onecanvas_ros.objects.vocabulary import Category, Meaning, categories, meaning_of

if TYPE_CHECKING:
    from onecanvas_ros.objects.classifier import CropClassifier
    from onecanvas_ros.objects.segmenter import Segmenter

_MIN_MARGIN = -1.2  # a box's logit margin over the best competing category
_POINTS = 128
_CROPS = 2
_CROP_WEIGHT = 0.5  # of the classifier's logits against the detector's, which spread less
# Logistic regression weights for the name's logit, its margin, the fraction of views that confirm
# it, and the bias; with and without the classifier. docs/performance.md describes the fit.
_WEIGHTS, _WEIGHTS_ALONE = (0.7, 1.6, 0.75, -0.85), (0.85, 1.75, 0.85, 0.65)
_MIN_ODDS_TO_CLASSIFY = -4.5  # below these log odds, the classifier is skipped
# Prior correction. In the fitting data one queried category in eight was present, but a user who
# names a category probably expects one instance. So only the best instance gets this bonus.
_FIRST_BONUS = 2.0
_SYNONYM, _SYNONYM_ALONE = 0.945, 0.88  # cosines of two names, in SigLIP and in OWL
_MIN_CONFIDENCE = 0.05
_GUESS_SCORE = 3.0  # times the detector's usual threshold


@dataclasses.dataclass
class _Frame:
    """Cached results for one keyframe. `logits` is (boxes, categories)."""

    logits: np.ndarray
    boxes: np.ndarray
    floor_m: float | None = None
    lifted: dict[str, list[Lifted]] = dataclasses.field(default_factory=dict)


class Recognizer:
    unasked_confidence = 0.93  # still likely without _FIRST_BONUS

    def __init__(
        self,
        detector: EmbeddingDetector,
        classifier: "CropClassifier | None",
        segmenter: "Segmenter | None",
    ) -> None:
        self._detector, self._classifier, self._segmenter = detector, classifier, segmenter
        self._frames: weakref.WeakKeyDictionary[KeyframeImages, _Frame] = (
            weakref.WeakKeyDictionary()
        )
        self._rivals_of: dict[Meaning, np.ndarray] = {}
        self._vocabulary: dict[Embedder, np.ndarray] = {}

    def prepare(self, names: tuple[str, ...], view: Keyframe, floor_m: float | None) -> None:
        """The part of `find` that concerns one view, and is kept."""
        self._frame(view)
        for name in names:
            self._observe(name, meaning_of(name), view, floor_m)

    def forget(self) -> None:
        """Drop what depends on the detector's settings."""
        for frame in self._frames.values():
            frame.lifted = {}

    def find(
        self,
        names: tuple[str, ...],
        views: Sequence[Keyframe],
        floor_m: float | None,
        check: Callable[[], None],
    ) -> list[Verdict]:
        """Names are scored independently of each other."""
        return [each for name in names for each in self._find(name, views, floor_m, check)]

    def _find(
        self,
        name: str,
        views: Sequence[Keyframe],
        floor_m: float | None,
        check: Callable[[], None],
    ) -> list[Verdict]:
        meaning, observations = meaning_of(name), []
        for index, view in enumerate(views):
            check()
            lifted = self._observe(name, meaning, view, floor_m)
            observations += [Observation(each, view, index) for each in lifted]
        category = meaning.category
        instances = [measure(each, floor_m, category) for each in merge(observations, views)]
        instances = [each for each in instances if may_be_sized_so(meaning, each)]
        scored = []
        for instance, pool in zip(instances, self._pooled(meaning, instances, views), strict=True):
            check()
            scored.append((self._log_odds(meaning, instance, *pool, floor_m), instance))
        verdicts: list[Verdict] = []
        for log_odds, instance in sorted(scored, key=lambda e: (e[1].gone_ns is not None, -e[0])):
            has_gone = instance.gone_ns is not None
            rivals = [each for each in verdicts if each.is_accepted or not has_gone]
            chance = float(expit(log_odds + _FIRST_BONUS * (not rivals)))
            if chance > _MIN_CONFIDENCE and not any(
                is_duplicate(instance, e.instance) for e in rivals
            ):
                verdicts.append(Verdict(instance, chance, chance >= 0.5))
        there = [each for each in verdicts if each.is_accepted and each.instance.gone_ns is None]
        sized = of_right_size(meaning, [each.instance for each in there])
        return [each for each in verdicts if each not in there or each.instance in sized]

    def guesses(self, view: Keyframe) -> list[Guess]:
        frame, kinds = self._frame(view), categories()
        best, scores = frame.logits.argmax(axis=1), expit(frame.logits.max(axis=1))
        sure = np.flatnonzero(scores > _GUESS_SCORE * self._detector.usual_score)
        named = [(kinds[best[at]], frame.boxes[at]) for at in sure]
        found = (
            guess(view, name, box)
            for kind, box in named
            for name in filter(None, (kind.parent, kind.name))
            if not kind.is_scenery and kind.top_m[:1] != (0,)  # a rug is part of the floor
        )
        return [each for each in found if each]

    def warm_up(self) -> None:
        for model in (self._detector, self._classifier):
            if model:
                self._names(model)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(each.names) for each in categories())])[:-1]

    def _names(self, model: Embedder) -> np.ndarray:
        if model not in self._vocabulary:
            names = [name for each in categories() for name in each.names]
            self._vocabulary[model] = model.embed(names)
        return self._vocabulary[model]

    def _by_category(self, model: Embedder, embeddings: np.ndarray) -> np.ndarray:
        """(..., categories) logits: for each, that of its best name."""
        return np.maximum.reduceat(embeddings @ self._names(model).T, self._starts, axis=-1)

    def _rivals(self, meaning: Meaning) -> np.ndarray:
        """Which categories compete with a name. One that it is a synonym of does not."""

        def find() -> np.ndarray:
            family = set(meaning.family)
            if meaning.modifiers or not family:
                model = self._classifier or self._detector
                words = model.embed(meaning.prompts[:1])[0]
                words[-1] = 0  # the bias, so that this is a cosine
                alike = self._by_category(model, words)
                if alike.max() > (_SYNONYM if self._classifier else _SYNONYM_ALONE):
                    family |= meaning_of(categories()[alike.argmax()].name).family
            return np.array([each.name not in family for each in categories()])

        return recall(self._rivals_of, meaning, find)

    def _frame(self, view: Keyframe) -> _Frame:
        if view.photo not in self._frames:
            embeddings, boxes = self._detector.proposals(view.photo)
            logits = self._by_category(self._detector, embeddings)
            self._frames[view.photo] = _Frame(logits.astype(np.float16), boxes)
        return self._frames[view.photo]

    def _observe(
        self, name: str, meaning: Meaning, view: Keyframe, floor_m: float | None
    ) -> list[Lifted]:
        frame = self._frame(view)
        if not same_floor(frame.floor_m, floor_m):
            frame.floor_m, frame.lifted = floor_m, {}
        return recall(frame.lifted, name, lambda: self._lift_all(name, meaning, view, floor_m))

    def _lift_all(
        self, name: str, meaning: Meaning, view: Keyframe, floor_m: float | None
    ) -> list[Lifted]:
        found = self._detector.detect(view, meaning.prompts)
        rivals, category = self._rivals(meaning), meaning.category
        kept: list[Lifted] = []
        masks: list[np.ndarray] = []
        for detection in distinct([dataclasses.replace(each, label=name) for each in found]):
            assert detection.embedding is not None
            rival = self._by_category(self._detector, detection.embedding)[rivals].max()
            place = rough_place(view, detection.box)
            if logit(detection.score) - rival < _MIN_MARGIN or not place:
                continue
            if not category.size_m[0] / 6 < place[1] < 4 * category.size_m[1]:
                continue
            mask = self._segmenter.mask(view.photo, detection.box) if self._segmenter else None
            if mask is None:
                lifted = lift(view, detection, floor_m)
            elif any((mask & each).sum() > 0.6 * min(mask.sum(), each.sum()) for each in masks):
                continue  # a part of a stronger box's object, or a group that holds it
            else:
                lifted = lift_mask(view, detection, mask, floor_m)
            if lifted and _is_plausible(category, Observation(lifted, view, 0), floor_m):
                kept.append(lifted)
                masks += [] if mask is None else [mask]
        return kept

    def _pooled(
        self, meaning: Meaning, instances: Sequence[ObjectInstance], views: Sequence[Keyframe]
    ) -> list[tuple[np.ndarray, float]]:
        """Per instance: logits for the categories and then the name, and its detection rate."""
        if not instances:
            return []
        prompts = self._detector.embed(meaning.prompts)
        points_m = np.array([np.resize(each.points_m, (_POINTS, 3)) for each in instances])
        errors_m = np.array([[each.best.error_m] for each in instances])
        own = [{each.index: each.lifted for each in instance.sightings} for instance in instances]
        rows: list[list[np.ndarray]] = [[] for _ in instances]
        misses = np.zeros(len(instances))
        for index, view in enumerate(views):
            look, frame = look_at(view, points_m, errors_m), self._frame(view)
            for at, share in enumerate(look.shown.mean(axis=1)):
                if lifted := own[at].get(index):
                    near = overlaps(lifted.extent or lifted.detection.box, frame.boxes) > 0.6
                    near |= overlaps(lifted.detection.box, frame.boxes) > 0.99
                elif share > 0.45:
                    misses[at] += should_show(instances[at], view)
                    near = overlaps(look.box(at), frame.boxes) > 0.5
                else:
                    continue
                if near.any():
                    named = self._detector.proposals(view.photo)[0][near] @ prompts.T
                    rows[at].append(np.append(frame.logits[near].max(axis=0), named.max()))
        pooled = []
        for instance, each, missed in zip(instances, rows, misses, strict=True):
            logits = np.array(each, np.float32)
            weights = expit(logits.max(axis=1)) ** 2  # favour views with a confident detection
            hits = len(instance.sightings)
            pooled.append((weights @ logits / weights.sum(), float(hits / (hits + missed + 1))))
        return pooled

    def _log_odds(
        self,
        meaning: Meaning,
        instance: ObjectInstance,
        pooled: np.ndarray,
        hit_share: float,
        floor_m: float | None,
    ) -> float:
        top = sorted((each.lifted.detection for each in instance.sightings), key=lambda d: -d.score)
        strength = np.mean([logit(each.score) for each in top[:3]]) - logit(
            self._detector.usual_score
        )
        pooled = pooled - _size_penalties(meaning, instance, floor_m)
        rivals = np.append(self._rivals(meaning), False)

        def fitted(weights: Sequence[float]) -> float:
            margin = pooled[-1] - logsumexp(pooled[rivals])
            return float(np.dot([strength, margin, hit_share, 1], weights))

        log_odds = fitted(_WEIGHTS_ALONE)
        if log_odds < _MIN_ODDS_TO_CLASSIFY:
            return log_odds
        boxes = np.array([each.embedding for each in top[:3]])
        models: list[tuple[Embedder, np.ndarray]] = [(self._detector, boxes.mean(axis=0))]
        if classifier := self._classifier:
            crops = [
                classifier.embed_crop(each.keyframe.photo, each.lifted.detection.box)
                for each in sorted(instance.sightings, key=_clarity)[-_CROPS:]
            ]
            crop = np.mean(crops, axis=0)
            named = (classifier.embed(meaning.prompts) @ crop).max()
            pooled += _CROP_WEIGHT * np.append(self._by_category(classifier, crop), named)
            log_odds = fitted(_WEIGHTS)
            models.append((classifier, _CROP_WEIGHT * crop))
        if not meaning.modifiers:
            return log_odds

        def logits(names: Sequence[str]) -> np.ndarray:
            return np.sum([model.embed(names) @ seen for model, seen in models], axis=0)

        # The noun and its modifiers must both match. The bonus must not rescue a failed modifier.
        modifiers = modifier_odds(meaning, logits)
        return min(log_odds, modifiers - _FIRST_BONUS * (modifiers < 0))


def _clarity(observation: Observation) -> float:
    whole = 0.6 if observation.is_cut_off else 1
    return whole * observation.lifted.detection.score / math.sqrt(max(observation.range_m, 1))


def _is_plausible(category: Category, observation: Observation, floor_m: float | None) -> bool:
    """Reject implausible sizes: a box around a thin lamp may get the mask of the sofa behind."""
    if observation.keyframe.estimated:
        return True
    if observation.ball_m[1] > category.size_m[1] + 0.05:
        return False
    if not category.top_m or floor_m is None or observation.lifted.detection.box[1] < 0.02:
        return True
    return bool(
        np.percentile(observation.points_m[:, 2], 98) - floor_m > 0.75 * category.top_m[0] - 0.05
    )


def _size_penalties(
    meaning: Meaning, instance: ObjectInstance, floor_m: float | None
) -> np.ndarray:
    """Size penalties in log odds, for each category and then the name."""
    low_m, high_m = np.percentile(instance.points_m[:, 2], (1, 99))
    size_m = *instance.size_m[:2], high_m - low_m  # observed, not extended to the floor
    top_m = None if floor_m is None else high_m - floor_m
    is_flush = 2 * sum(each.lifted.is_flush for each in instance.sightings) > len(
        instance.sightings
    )
    is_cut = all(each.is_cut_off for each in instance.sightings)
    kinds = *categories(), meaning.category
    penalties = np.array([each.misfit(size_m, top_m, is_flush, is_cut) for each in kinds])
    return penalties * (0.3 if instance.best.keyframe.estimated else 1)
