"""Scores the words before a noun: "red", "round", "long", or "fruit" in "fruit basket"."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from onecanvas_ros.objects.box_fit import ObjectInstance
from onecanvas_ros.objects.vocabulary import CONTRASTS, SIZE_WORDS, Category, Meaning

_SLACK = 1.0  # of a logit: a crimson pillow is red, though "purple" may score a little more
_SIMILAR = 1.25  # sizes within this factor earn the same adjective
_UNLIKE = 1.5  # reject a size word if the size is off from typical by this factor


def modifier_odds(meaning: Meaning, logits: Callable[[Sequence[str]], np.ndarray]) -> float:
    """The log odds of the least likely modifier. `logits` scores names on the object."""
    noun, odds, free = meaning.category.name, [], list(meaning.modifiers)
    for contrast in CONTRASTS:
        meant = [each for each in contrast if set(each) & set(meaning.modifiers)]
        if meant:
            words = [word for each in meant for word in each if word in free]
            free = [each for each in free if each not in words]
            others = [each[0] for each in contrast if each not in meant]
            scores = logits([f"{word} {noun}" for word in (*words, *others)])
            margin = scores[: len(words)].max() - scores[len(words) :].max(initial=-np.inf)
            odds.append(3 * (margin + _SLACK / 2))
    if free:
        with_them, without = logits([" ".join([*free, noun]), noun])
        odds.append(3 * (with_them - without + _SLACK))
    return float(min(odds))


def may_be_sized_so(meaning: Meaning, instance: ObjectInstance) -> bool:
    """False for a "tall cabinet" that is low among cabinets, even if it is the only one."""
    category = meaning.category
    for word in meaning.size_words:
        extent, sign = SIZE_WORDS[word]
        usual_m = category.top_m if extent == "height" and category.top_m else category.size_m
        # Superlatives are relative, and "short" cannot be judged without a typical height.
        unknown = category.size_m[0] == Category.size_m[0]
        if unknown or word.endswith("est") or (extent, sign, category.top_m) == ("height", -1, ()):
            continue
        middle_m = math.sqrt(max(usual_m[0], 0.01) * usual_m[1])
        if sign * math.log(_extent_m(instance, extent) / middle_m) < -math.log(_UNLIKE):
            return False
    return True


def of_right_size(meaning: Meaning, instances: Sequence[ObjectInstance]) -> list[ObjectInstance]:
    """The instances that the size words select among objects of one kind."""
    kept = list(instances)
    for word in meaning.size_words if kept else ():
        extent, sign = SIZE_WORDS[word]
        ranks = sign * np.log([_extent_m(each, extent) for each in kept])
        room = 0 if word.endswith("est") else math.log(_SIMILAR)
        kept = [each for each, rank in zip(kept, ranks, strict=True) if rank >= ranks.max() - room]
    return kept


def _extent_m(instance: ObjectInstance, extent: str) -> float:
    sides = {"size": slice(3), "length": slice(2), "height": slice(2, 3)}[extent]
    return float(instance.size_m[sides].max())
