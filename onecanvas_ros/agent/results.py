"""The schemas of the tools' results. They describe the keys that an agent needs most."""

from pydantic import BaseModel, Field


class _Open(BaseModel, extra="allow"):
    pass


class Pose(_Open):
    position: list[float] = Field(description="x, y, z in the fixed frame, in metres; z is up.")
    heading: float = Field(description="Radians, counter-clockwise from the fixed frame's x axis.")


class _Place(_Open):
    position: list[float] = Field(description="Its centre: x, y, z in the fixed frame, in metres.")
    size: list[float] = Field(description="Of a box round it, in metres; the third is its height.")
    distance: float = Field(description="Metres along the floor, from the robot to its centre.")
    bearing: float = Field(description="Radians from straight ahead, positive to the left.")


class Thing(_Place):
    label: str
    confidence: float = Field(description="0 to 1.")
    last_seen: float = Field(description="Seconds on the robot's clock; see `now` in status.")
    goal: Pose | None = Field(description="Where the robot can stand, on free floor, facing it.")
    no_goal_reason: str
    crop: str = Field(description="A JPEG of it, in base64.")


class Asked(_Open):
    question: str
    answer: str = Field(description="'not seen' if a thing in the question has not been seen.")
    method: str = Field(description="measured, or canvas for the model.")
    confidence: float = Field(description="0 to 1. Do not act on less than 0.7 without checking.")
    seen_share: float = Field(description="0 to 1: how much of the surroundings has been seen.")
    evidence: list[Thing] = Field(description="The objects that a measured answer rests on.")


class Found(_Open):
    objects: list[Thing] = Field(description="What is there now: by name, then nearest first.")
    gone: list[Thing] = Field(description="Where and when things that have gone were last seen.")
    not_found: list[str] = Field(description="The names of which nothing is there now.")
    frames: int = Field(description="How many remembered frames were searched.")
    seen_share: float = Field(description="0 to 1: how much of the surroundings has been seen.")


class Changed(_Place):
    change: str = Field(description="appeared or went. A moved thing does both.")
    label: str | None = Field(description="Null if the detector does not know it; see the crops.")
    last_unchanged: float = Field(description="It happened after this, on the robot's clock.")
    noticed: float = Field(description="It happened before this.")


class Changes(_Open):
    changes: list[Changed]


class Looked(_Open):
    origin: Pose = Field(description="The robot, at its camera's height.")
    frames: int
    seen_share: float = Field(description="0 to 1: how much of the surroundings has been seen.")


class Problem(_Open):
    cause: str
    remedy: str


class Status(_Open):
    ready: bool = Field(description="Whether the other tools can answer now.")
    problems: list[Problem] = Field(description="Why they cannot, or what spoils their answers.")
