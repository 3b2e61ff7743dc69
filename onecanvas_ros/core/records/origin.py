"""Where a question is asked from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import InvalidQueryError


def checked_position(position_m: Sequence[float], what: str) -> tuple[float, float, float]:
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
        return cls("pose", checked_position(position_m, "The origin"), float(yaw_rad))

    @classmethod
    def camera(cls, name: str = "") -> "Origin":
        """The newest keyframe of the named camera, or of any, facing along its optical axis."""
        return cls("camera", camera_name=name)

    @classmethod
    def centroid(cls) -> "Origin":
        """The mean camera position, facing +y as in the model's benchmarks."""
        return cls("centroid")

    def as_json(self) -> dict[str, object]:
        return {"position": self.position_m, "heading": self.yaw_rad}
