"""Reads "What has changed?", which no model can answer from a canvas of the present."""

import math
import re

from onecanvas_ros.core.errors import NotMeasurableError

_ASKS = re.compile(
    r"(what(['\u2019]s| things| objects)?( ha[sd]| have| is)?|(has|did|is) (any|some)thing"
    r"|(are|were) there any|have there been any|any|(list|show me|what are) the)"
    r"( been)? (changed?|changes|different|moved|new|gone|disappeared|appeared)"
    r"( here| around (me|here)| in (the|this) room)?"
    r"( (?P<when>(since|in the (last|past)|(over|during|within) the|today|recently).*))?"
)
_SPAN = re.compile(
    r"(since|\w+ the (last|past)) (?P<count>\d+(\.\d+)?|\w+)?? ?"
    r"(?P<unit>second|sec|s|minute|min|hour|h|day)s?( ago)?"
)
_COUNTS = {
    **{"": 1, "a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "ten": 10},
    **{"fifteen": 15, "twenty": 20, "thirty": 30},
}
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _match(question: str) -> re.Match[str] | None:
    return _ASKS.fullmatch(" ".join(question.lower().split()).rstrip("?.! "))


def asks_for_changes(question: str) -> bool:
    return bool(_match(question))


def span_s(question: str) -> float:
    """How far back such a question looks."""
    asked = _match(question)
    if not (asked and asked["when"]):
        return math.inf
    span = _SPAN.fullmatch(asked["when"])
    count = span["count"] or "" if span else "?"
    if not span or not (count in _COUNTS or re.fullmatch(r"[\d.]+", count)):
        raise NotMeasurableError(
            f"It is not clear how far back {asked['when'][:60]!r} is.",
            "Ask as in 'What has changed in the last 10 minutes?', or name no time.",
        )
    return float(_COUNTS.get(count, count)) * _UNITS_S[span["unit"][0]]
