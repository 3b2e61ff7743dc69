"""What a question asks, apart from its wording. "I" and "you" both mean the robot."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from onecanvas_ros.core.records import NOT_SEEN

Side = Literal[
    "front", "left", "behind", "right", "front-left", "front-right", "back-left", "back-right"
]
Kind = Literal[
    "distance",  # of the thing, from `ParsedQuestion.anchor`
    "direction",  # likewise; also a plain "where is it?"
    "nearest",  # which of two or more things, to `ParsedQuestion.anchor`
    "farthest",
    "count",
    "exists",  # also "is the sofa on my left?", whose side is a qualifier
    "what",  # which thing fits the qualifiers: "what is on my left?", "what is on the sofa?"
    "size",  # the longest of its three sides; also "how big" and "how long"
    "width",
    "height",  # how tall it is
    "top",  # how high its top is above the floor
    "when_seen",  # last
    "where_seen",
]


def if_not_seen(kind: Kind) -> str:
    """The answer where a thing that the question speaks of has not been seen."""
    return {"count": "0", "exists": "no"}.get(kind, NOT_SEEN)


@dataclass(frozen=True)
class Reference:
    """A thing as a question names it, with the qualifiers that narrow it down.

    Attributes:
        name: singular and in lower case, with its adjectives and no article: "red throw pillow".
            Empty for any thing, and for a mark.
        mark: which of the query's marks stands for it, counted from 0.
        side: of `anchor` as seen from the robot or, without one, of the robot.
        relation: to `anchor`; "near" also stands without one, for the robot.
        within_m: of `anchor` or, without one, of the robot.
        pick: only the one that is nearest to, or farthest from, `anchor` or else the robot.
        in_room: "in this room", "in here".
    """

    name: str = ""
    mark: int | None = None
    side: Side | None = None
    relation: Literal["near", "on", "under", "above"] | None = None
    within_m: float | None = None
    pick: Literal["nearest", "farthest"] | None = None
    anchor: "Reference | None" = None
    in_room: bool = False


@dataclass(frozen=True)
class ParsedQuestion:
    """Attributes:
    things: two or more for "nearest" and "farthest", and otherwise one.
    anchor: what a distance or direction is taken from; None for the robot.
    standing_at, facing: an imagined pose in place of the robot's own, as in "if I stand by the
        stove and face the sofa". Either may be given alone.
    sides: the directions offered as answers, each with its words in the question.
    choices: lettered options, such as ("A", "left"). The answer is then a letter.
    unit_m: the size of the unit that is asked for; None if none is.
    confidence: the probability that this is what was meant.
    """

    kind: Kind
    things: tuple[Reference, ...]
    anchor: Reference | None = None
    standing_at: Reference | None = None
    facing: Reference | None = None
    sides: tuple[tuple[Side, str], ...] = ()
    choices: tuple[tuple[str, str], ...] = ()
    unit_m: float | None = None
    confidence: float = 1.0

    def references(self) -> Iterator[Reference]:
        """Every thing that it speaks of, those in qualifiers included."""
        for each in (*self.things, self.anchor, self.standing_at, self.facing):
            while each:
                yield each
                each = each.anchor
