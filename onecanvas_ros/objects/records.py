"""What a detector gives, and what locating makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from onecanvas_ros.core.records import Keyframe, Origin

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Detection:
    """`box` is left, top, right and bottom, as shares of the image's width and height."""

    label: str
    score: float
    box: tuple[float, float, float, float]


class Detector(Protocol):
    """Attributes:
    vocabulary: every label that it can give; None if it takes any words.
    min_score: below which it reports nothing.
    """

    vocabulary: Sequence[str] | None
    min_score: float

    def detect(self, keyframe: Keyframe, names: tuple[str, ...]) -> Sequence[Detection]:
        """With a vocabulary, `names` is empty and every label is wanted, for the vote."""


@dataclass(frozen=True)
class LocatedObject:
    """One thing, in the fixed frame. The fields are those of LocatedObject.msg.

    Attributes:
        position_m, size_m, heading_rad: an upright box round what has been seen of it.
        distance_m, bearing_rad: from the robot, along the floor; positive to the left.
        mark_m: a point on it, for `Query.marks`.
        goal: where the robot's base can stand and face it; None with `no_goal_reason`.
    """

    label: str
    confidence: float
    position_m: Vector
    size_m: Vector
    heading_rad: float
    distance_m: float
    bearing_rad: float
    last_seen_ns: int
    sightings: int
    depth_estimated: bool
    mark_m: Vector
    goal: Origin | None
    no_goal_reason: str
