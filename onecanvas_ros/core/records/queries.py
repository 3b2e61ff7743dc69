"""Questions, and their answers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from onecanvas_ros.core import limits
from onecanvas_ros.core.change_question import asks_for_changes
from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.records.frames import Keyframe
from onecanvas_ros.core.records.objects import LocatedObject
from onecanvas_ros.core.records.origin import Origin, checked_position

MARK = "<|object_ref_start|>"
NOT_SEEN = "not seen"
Method = Literal["canvas", "measured", "auto", "three_view"]


@dataclass(frozen=True)
class PixelMark:
    """A pixel of one remembered frame. Frames count from 0, in capture order."""

    frame: int
    column: float
    row: float


@dataclass(frozen=True)
class Query:
    """A question and how to answer it. Zero means the configured default.

    Attributes:
        marks: one pixel or fixed-frame point for each `MARK` in the question. Without marks,
            `MARK` is plain text like every other special token.
        stamp_ns: when it is asked, on the frames' clock; by default, at the newest frame.
        method: "canvas" asks the model, or measures if there is none. "auto" measures where the
            evidence is strong, and else asks the model. "three_view" looks at a camera's newest
            picture: that of a camera origin, or of any. What has changed is always measured.
        from_robot: the origin is only where the robot happens to be. So a question that is the
            same from anywhere may be answered from the canvas of an earlier pose.
    """

    question: str
    origin: Origin = field(default_factory=Origin.centroid)
    marks: Sequence[PixelMark | Sequence[float]] = ()
    max_new_tokens: int = 0
    max_frame_age_s: float = 0.0
    stamp_ns: int | None = None
    method: Method = "canvas"
    from_robot: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.question, str):
            kind = type(self.question).__name__
            raise InvalidQueryError(f"The question is a {kind}.", "Ask one text at a time.")
        checked_origin(self.origin)
        if self.method not in get_args(Method):
            raise InvalidQueryError(
                f"There is no method {self.method!r}.",
                f"Use one of: {', '.join(get_args(Method))}.",
            )
        if self.method == "three_view" and len(self.marks):
            raise InvalidQueryError("A three-view query has marks.", "Leave them out.")
        if len(self.question) > limits.QUESTION_CHARACTERS:
            raise InvalidQueryError(
                f"The question has {len(self.question):,} characters.",
                f"Shorten it to at most {limits.QUESTION_CHARACTERS:,}.",
            )
        if not self.question.strip():
            raise InvalidQueryError("The question is empty.", "Ask, say, 'What is on my left?'")
        if self.method != "three_view" and asks_for_changes(self.question):
            object.__setattr__(self, "method", "measured")
        if any("\ud800" <= character <= "\udfff" for character in self.question):
            raise InvalidQueryError("The question is not valid Unicode.", "Send it as UTF-8.")
        if not 0 <= self.max_new_tokens <= limits.NEW_TOKENS:
            raise InvalidQueryError(
                f"max_new_tokens is {self.max_new_tokens}.",
                f"Give 1 to {limits.NEW_TOKENS}, or 0 for the default.",
            )
        if not self.max_frame_age_s >= 0:
            raise InvalidQueryError(
                f"max_frame_age is {self.max_frame_age_s} s.",
                "Give a positive age, or 0 for the default.",
            )
        places = self.question.count(MARK)
        if len(self.marks) > limits.MARKS or len(self.marks) not in (0, places):
            raise InvalidQueryError(
                f"The query has {len(self.marks)} marks, and its question {places} {MARK}.",
                f"Write {MARK} once for each mark, at most {limits.MARKS} times.",
            )
        for mark in self.marks:
            if not isinstance(mark, PixelMark):
                checked_position(mark, "A mark")


def checked_origin(origin: Origin) -> Origin:
    if not isinstance(origin, Origin):
        kind = type(origin).__name__
        raise InvalidQueryError(f"The origin is a {kind}.", "Make one with Origin.at.")
    return origin


def numbered(make: Callable[[Any], Query], questions: Iterable[Any]) -> list[Query]:
    """A query of each. A refusal says which of several it was."""
    queries: list[Query] = []
    given = list(questions)
    try:
        for each in given:
            queries.append(make(each))
    except InvalidQueryError as error:
        which = f"Question {len(queries) + 1} of {len(given)}: " * (len(given) > 1)
        raise InvalidQueryError(which + error.cause, error.remedy) from None
    return queries


@dataclass(frozen=True)
class Selection:
    """What memory gives one query: keyframes in capture order, and the origin as a pose.

    Attributes:
        remembered: all of the memory's keyframes.
        stamp_ns: when the query is asked.
    """

    keyframes: tuple[Keyframe, ...]
    origin: Origin
    newest_frame_age_s: float
    oldest_frame_age_s: float
    remembered: tuple[Keyframe, ...] = ()
    stamp_ns: int = 0
    geometry_checked: bool = False


@dataclass(frozen=True)
class Timings:
    queue_s: float
    canvas_s: float  # includes encoding any keyframe that was still waiting; or all of measuring
    prefill_s: float
    decode_s: float


@dataclass(frozen=True)
class Answer:
    """A successful answer. The fields are those of Answer.msg."""

    question: str
    text: str
    value: float
    unit: str
    origin: Origin
    frames_used: int
    canvas_tokens: int
    generated_tokens: int
    newest_frame_age_s: float
    oldest_frame_age_s: float
    depth_source: str
    timings: Timings
    cache_hit: bool
    truncated: bool
    model: str
    views: str = ""  # this and the next are of a three-view query
    reasoning: str = ""
    method: Method = "canvas"  # the one that answered
    confidence: float = 0.0
    seen_share: float = 0.0
    evidence: tuple[LocatedObject, ...] = ()
    geometry_checked: bool = False
