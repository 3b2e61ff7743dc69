"""Rewards for the last boxed answer in a model's output.

The authors' parser falls back on the whole text, where "the front view" would earn `front`. Here
only a box that holds one answer earns anything.
"""

import re
from collections.abc import Sequence

from onecanvas_ros.views.response_parser import COUNT, last_box, plain_answer

_DIRECTION = re.compile(
    r"(front|back)( (left|right))?|(left|right)( (front|back))?"  # one word from each axis at most
)


def strict_reward(text: str, answers: Sequence[str]) -> float:
    return float(last_box(text) in [plain_answer(each) for each in answers])


def slack_reward(text: str, answers: Sequence[str]) -> float:
    """A count loses 0.2 for each unit that it is off. A direction that shares a word earns 0.5."""
    given, accepted = last_box(text), [plain_answer(each) for each in answers]
    if given is None or given in accepted:
        return float(given is not None)
    if COUNT.fullmatch(given):
        errors = (abs(int(given) - int(each)) for each in accepted if COUNT.fullmatch(each))
        return max(5 - min(errors, default=5), 0) / 5
    shares = any(set(given.split()) & set(each.split()) for each in accepted)
    return 0.5 if shares and _DIRECTION.fullmatch(given) else 0.0
