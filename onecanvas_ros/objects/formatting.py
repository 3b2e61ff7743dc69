"""Objects and answers in words and JSON."""

import base64
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from onecanvas_ros.core.records import Answer, ChangedPlace, LocatedObject


def printable(text: str) -> str:
    """Replace control characters with spaces, so that a terminal does not interpret them."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def describe(
    label: str, confidence: float, distance_m: float, bearing_rad: float, at_m: Sequence[float]
) -> str:
    return f"{printable(label)} ({confidence:.0%}): {_where(distance_m, bearing_rad, at_m)}"


def describe_change(place: ChangedPlace) -> str:
    what = f"{printable(place.label) or 'something'} {'appeared' if place.appeared else 'went'}"
    return f"{what}: {_where(place.distance_m, place.bearing_rad, place.position_m)}"


def _where(distance_m: float, bearing_rad: float, at_m: Sequence[float]) -> str:
    side = "left" if bearing_rad > 0 else "right"
    return (
        f"{distance_m:.2f} m away, {abs(math.degrees(bearing_rad)):.0f} degrees {side}, "
        f"at {coordinates(at_m)}"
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
        "goal": found.goal.as_json() if found.goal else None,
        "no_goal_reason": found.no_goal_reason,
        "is_whole": found.is_whole,
        "crop": base64.b64encode(found.crop).decode(),
    }


def change_json(place: ChangedPlace) -> dict[str, Any]:
    return {
        "change": "appeared" if place.appeared else "went",
        "label": place.label or None,
        "position": place.position_m,
        "size": place.size_m,
        "distance": place.distance_m,
        "bearing": place.bearing_rad,
        "last_unchanged": place.before_ns / 1e9,
        "noticed": place.noticed_ns / 1e9,
        "crop_before": base64.b64encode(place.crop_before).decode(),
        "crop_after": base64.b64encode(place.crop_after).decode(),
    }


def answer_json(answer: Answer) -> dict[str, Any]:
    return {
        "question": answer.question,
        "answer": answer.text,
        "value": answer.value if math.isfinite(answer.value) else None,
        "unit": answer.unit,
        "method": answer.method.replace("_", "-"),
        "confidence": answer.confidence,
        "seen_share": answer.seen_share,
        "geometry_checked": answer.geometry_checked,
        "evidence": [as_json(each) for each in answer.evidence],
        "origin": answer.origin.as_json(),
        "frames": answer.frames_used,
        "tokens": answer.canvas_tokens,
        "generated_tokens": answer.generated_tokens,
        "newest_frame_age_s": answer.newest_frame_age_s,
        "depth_source": answer.depth_source,
        "timings": dataclasses.asdict(answer.timings),
        "cache_hit": answer.cache_hit,
        "truncated": answer.truncated,
        "model": answer.model,
        "views": answer.views,
        "reasoning": answer.reasoning,
    }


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
