"""Objects and answers in words, for a terminal or a marker."""

import math
from collections.abc import Sequence


def printable(text: str) -> str:
    """With a space for each control character, which a terminal would obey."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def describe(
    label: str, confidence: float, distance_m: float, bearing_rad: float, at_m: Sequence[float]
) -> str:
    side = "left" if bearing_rad > 0 else "right"
    return (
        f"{printable(label)} ({confidence:.0%}): {distance_m:.2f} m away, "
        f"{abs(math.degrees(bearing_rad)):.0f} degrees {side}, at {coordinates(at_m)}"
    )


def coordinates(values: Sequence[float]) -> str:
    return f"({', '.join(f'{round(each, 2) + 0.0:.2f}' for each in values)})"
