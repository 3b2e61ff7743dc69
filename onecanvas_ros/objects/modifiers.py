"""Judges the words before a noun: "red", "round", "long", or "fruit" in "fruit basket"."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from onecanvas_ros.objects.box_fit import ObjectInstance
from onecanvas_ros.objects.vocabulary import CONTRASTS, SIZE_WORDS, Meaning

_SLACK = 1.0  # of a logit: a crimson pillow is red, though "purple" may score a little more
_SIMILAR = 1.25  # sizes within this factor earn the same adjective


def looks_right(meaning: Meaning, logits: Callable[[Sequence[str]], np.ndarray]) -> float:
    """The chance that the modifiers hold. `logits` scores names on the object."""
    noun, chance, free = meaning.category.name, 1.0, list(meaning.modifiers)
    for contrast in CONTRASTS:
        meant = [each for each in contrast if set(each) & set(meaning.modifiers)]
        if meant:
            words = [word for each in meant for word in each if word in free]
            free = [each for each in free if each not in words]
            others = [each[0] for each in contrast if each not in meant]
            scores = logits([f"{word} {noun}" for word in (*words, *others)])
            margin = scores[: len(words)].max() - scores[len(words) :].max(initial=-np.inf)
            chance *= expit(3 * (margin + _SLACK / 2))
    if free:
        with_them, without = logits([" ".join([*free, noun]), noun])
        chance *= expit(3 * (with_them - without + _SLACK))
    return float(chance)


def of_right_size(meaning: Meaning, instances: Sequence[ObjectInstance]) -> list[ObjectInstance]:
    """A size word picks among the objects of one kind. It cannot rule out the only one."""
    kept = list(instances)
    for word in meaning.size_words if kept else ():
        extent, sign = SIZE_WORDS[word]
        # Heights are from the lowest bottom, since the fixed frame's zero may be anywhere.
        ground_m = min(each.centre_m[2] - each.size_m[2] / 2 for each in kept)
        sizes_m = [
            {
                "size": np.linalg.norm(each.size_m),
                "length": each.size_m[:2].max(),
                "top": each.centre_m[2] + each.size_m[2] / 2 - ground_m,
            }[extent]
            for each in kept
        ]
        ranks = sign * np.log(sizes_m)
        room = 0 if word.endswith("est") else np.log(_SIMILAR)
        kept = [each for each, rank in zip(kept, ranks, strict=True) if rank >= ranks.max() - room]
    return kept
