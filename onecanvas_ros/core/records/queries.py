"""Questions, and their answers."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import InvalidQueryError
from onecanvas_ros.core.records.frames import Keyframe

MARK = "<|object_ref_start|>"
Method = Literal["canvas", "three_view"]


def _checked_position(position_m: Sequence[float], what: str) -> tuple[float, float, float]:
    if len(position_m) != 3 or not all(abs(value) < limits.POSITION_M for value in position_m):
        raise InvalidQueryError(
            f"{what} is at {tuple(map(float, position_m))}.",
            f"Give three finite coordinates in metres, each under {limits.POSITION_M:g}.",
        )
    return float(position_m[0]), float(position_m[1]), float(position_m[2])


@dataclass(frozen=True)
class Origin:
    """Where the canvas is centred and which way it faces. Make one with a class method."""

    mode: Literal["pose", "camera", "centroid"]
    position_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    yaw_rad: float = 0.0
    camera_name: str = ""

    @classmethod
    def at(cls, position_m: Sequence[float], yaw_rad: float) -> "Origin":
        """A place in the fixed frame, with its heading counter-clockwise from +x (REP 103)."""
        if not math.isfinite(yaw_rad):
            raise InvalidQueryError(f"The origin's heading is {yaw_rad}.", "Give finite radians.")
        return cls("pose", _checked_position(position_m, "The origin"), float(yaw_rad))

    @classmethod
    def camera(cls, name: str = "") -> "Origin":
        """The newest keyframe of the named camera, or of any, facing along its optical axis."""
        return cls("camera", camera_name=name)

    @classmethod
    def centroid(cls) -> "Origin":
        """The mean camera position, facing +y as in the model's benchmarks."""
        return cls("centroid")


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
        method: "three_view" looks at a camera's newest picture: that of a camera origin, or of any.
    """

    question: str
    origin: Origin = field(default_factory=Origin.centroid)
    marks: Sequence[PixelMark | Sequence[float]] = ()
    max_new_tokens: int = 0
    max_frame_age_s: float = 0.0
    stamp_ns: int | None = None
    method: Method = "canvas"

    def __post_init__(self) -> None:
        if not isinstance(self.question, str):
            kind = type(self.question).__name__
            raise InvalidQueryError(f"The question is a {kind}.", "Ask one text at a time.")
        if not isinstance(self.origin, Origin):
            kind = type(self.origin).__name__
            raise InvalidQueryError(f"The origin is a {kind}.", "Make one with Origin.at.")
        if self.method not in ("canvas", "three_view"):
            raise InvalidQueryError(
                f"There is no method {self.method!r}.", "Use canvas or three_view."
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
                _checked_position(mark, "A mark")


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
    """What memory gives one query: keyframes in capture order, and the origin as a pose."""

    keyframes: tuple[Keyframe, ...]
    origin: Origin
    newest_frame_age_s: float
    oldest_frame_age_s: float


@dataclass(frozen=True)
class Timings:
    queue_s: float
    canvas_s: float  # includes encoding any keyframe that was still waiting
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


@dataclass(eq=False)
class Request:
    """A query on its way through the engine. `check` is called often, and raises to stop it."""

    query: Query
    selection: Selection
    check: Callable[[], None] = lambda: None
    on_text: Callable[[str], None] | None = None
    on_settled: Callable[[Answer | Exception], None] = lambda outcome: None
    outcome: Answer | Exception | None = None

    def settle(self, outcome: Answer | Exception) -> None:
        self.outcome = outcome
        self.on_settled(outcome)

    def result(self) -> Answer:
        outcome, self.outcome = self.outcome, None  # an error's traceback refers to this request
        if isinstance(outcome, Exception):
            raise outcome
        assert outcome is not None
        return outcome


# Given a test of whether a query can share a canvas, takes a waiting request that passes it.
TakeCompatible = Callable[[Callable[[Query, Selection], bool]], Request | None]
