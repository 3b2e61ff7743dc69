"""The blind baseline: the best constant answer, or a random option."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np

from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.evaluation.metrics import TOLERANCES, plain_words, true_quantity

_COMMONEST = 3
AT_RANDOM = "an option at random"


def chance(question: Question) -> float:
    """The chance of guessing right, if the question lists options as "the A, the B or the C"."""
    listed, _, last = question.text.lower().rpartition(" or ")
    lead, *parts = re.split(r"[,:]\s+", listed.rstrip(", "))
    earlier = takewhile(lambda each: each.startswith("the ") or " " not in each, parts[-2::-1])
    options = [parts[-1] if parts else lead, last, *earlier]
    offered = any(
        f" {plain_words(truth)} " in f" {plain_words(each)} "
        for truth in question.answers
        for each in options
    )
    return 1 / len(options) if listed and offered else 0.0


def best_guess(questions: Sequence[Question], score: Callable[[str, Question], float]) -> str:
    """Tries the commonest answers, and the number that is near most truths in each unit."""
    words: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    numbers: dict[str, list[float]] = defaultdict(list)
    for question in questions:
        for truth in question.answers:
            plain = plain_words(truth)
            words[spelling.setdefault(plain, truth)] += 1
            if (amount := true_quantity(truth, question.text)) and math.isfinite(amount.number):
                numbers[""].append(amount.number)
                if amount.unit:
                    numbers[amount.unit].append(amount.number * amount.scale)
    guesses = [word for word, _ in words.most_common(_COMMONEST)]
    guesses += [f"{_nearest_to_most(each)} {unit}".strip() for unit, each in numbers.items()]
    return max(guesses, key=lambda guess: round(sum(score(guess, each) for each in questions), 6))


def _nearest_to_most(truths: list[float]) -> str:
    """The number that lies within the most tolerance intervals around the true values."""
    centres = np.array(truths)[:, None]
    reach = np.abs(centres) * TOLERANCES
    starts, ends = np.sort(centres - reach, axis=None), np.sort(centres + reach, axis=None)
    # Intervals that only touch are not counted together, since rounding may part them.
    passed = np.searchsorted(ends, starts + 1e-9 * np.abs(starts))
    best = int(np.argmax(np.searchsorted(starts, starts, "right") - passed))
    low, high = starts[best], ends[min(passed[best], len(ends) - 1)]
    roundings = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 12))
    margin = 1e-6 * (high - low)
    shortest = next((each for each in roundings if low + margin < each < high - margin), low)
    return np.format_float_positional(shortest, trim="-")
