"""Objects and answers in words and JSON."""

import base64
import math
from collections.abc import Sequence
from typing import Any

from onecanvas_ros.core.records import LocatedObject, Origin


def printable(text: str) -> str:
    """Replace control characters with spaces, so that a terminal does not interpret them."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def describe(
    label: str, confidence: float, distance_m: float, bearing_rad: float, at_m: Sequence[float]
) -> str:
    side = "left" if bearing_rad > 0 else "right"
    return (
        f"{printable(label)} ({confidence:.0%}): {distance_m:.2f} m away, "
        f"{abs(math.degrees(bearing_rad)):.0f} degrees {side}, at {coordinates(at_m)}"
    )


def as_json(found: LocatedObject) -> dict[str, Any]:
    return {
        "label": found.label,
        "confidence": found.confidence,
        "position": found.position_m,
        "size": found.size_m,
        "heading": found.heading_rad,
        "distance": found.distance_m,
        "bearing": found.bearing_rad,
        "last_seen": found.last_seen_ns / 1e9,
        "sightings": found.sightings,
        "depth_source": "estimated" if found.depth_estimated else "sensor",
        "mark": found.mark_m,
        "goal": origin_json(found.goal) if found.goal else None,
        "no_goal_reason": found.no_goal_reason,
        "is_whole": found.is_whole,
        "crop": base64.b64encode(found.crop).decode(),
    }


def origin_json(origin: Origin) -> dict[str, Any]:
    return {"position": origin.position_m, "heading": origin.yaw_rad}


def trust(method: str, answer: Any) -> str:
    """Of an `Answer`, as a record or as a message."""
    how = "measured" if method == "measured" else "by the model"
    unchecked = "" if answer.geometry_checked else "; geometry unchecked"
    return (
        f"{how}, confidence {answer.confidence:.0%}; {answer.seen_share:.0%} of the surroundings "
        f"seen{unchecked}"
    )


def coordinates(values: Sequence[float]) -> str:
    return f"({', '.join(f'{round(each, 2) + 0.0:.2f}' for each in values)})"
