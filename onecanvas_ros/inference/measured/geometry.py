"""Distances and directions between objects, along the floor, and how far they can be trusted."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from onecanvas_ros.core.records import LocatedObject, Origin
from onecanvas_ros.inference.questions.records import Side

BEARINGS_RAD: dict[Side, float] = {
    "front": 0,
    "front-left": math.pi / 4,
    "left": math.pi / 2,
    "back-left": 3 * math.pi / 4,
    "behind": math.pi,
    "back-right": -3 * math.pi / 4,
    "right": -math.pi / 2,
    "front-right": -math.pi / 4,
}


def point(position_m: Sequence[float], label: str = "") -> LocatedObject:
    """The robot or a mark, as an object of no size."""
    x_m, y_m, z_m = position_m
    at_m = x_m, y_m, z_m
    return LocatedObject(
        *(label, 1.0, at_m, (0, 0, 0), 0, 0, 0, 0, 0, False, at_m, None, ""),
        outline_m=((x_m, y_m),),
        seen_from_m=at_m,
    )


def gap_m(one: LocatedObject, other: LocatedObject) -> float:
    """Between the closest points of their footprints."""
    # Relative to one of them, since OpenCV takes float32 and a fixed frame may be UTM.
    first, second = (
        np.subtract(each.outline_m, one.position_m[:2]).astype(np.float32) for each in (one, other)
    )
    if min(len(first), len(second)) > 2 and cv2.intersectConvexConvex(first, second)[0] > 0:
        return 0.0
    inside_m = max(
        cv2.pointPolygonTest(outline, corner, True)
        for outline, corners in ((first, second), (second, first))
        for corner in corners.tolist()
    )
    return float(max(-inside_m, 0))


def bottom_m(found: LocatedObject) -> float:
    return found.position_m[2] - found.size_m[2] / 2


def top_m(found: LocatedObject) -> float:
    return found.position_m[2] + found.size_m[2] / 2


def error_m(*objects: LocatedObject) -> float:
    """The standard deviation of a length between the objects' outlines."""
    errors_m = [0.02]
    for each in objects:
        range_m = math.dist(each.seen_from_m, each.position_m)
        errors_m.append(range_m * (0.3 if each.depth_estimated else 0.015))
        errors_m.append(max(each.size_m[:2]) * (0.025 if each.is_whole else 0.08))
    return math.hypot(*errors_m)


def chance_above(margin: float, sigma: float) -> float:
    """That a measured margin is truly positive."""
    return 0.5 + 0.5 * math.erf(margin / sigma / math.sqrt(2))


def bearing_rad(found: LocatedObject, viewer: Origin, anchor: LocatedObject | None) -> float:
    """From the viewer or, as the viewer sees it, from an anchor, whose front faces the viewer."""
    if not anchor:
        return heading_rad(viewer.position_m, found.position_m) - viewer.yaw_rad
    sight_rad = heading_rad(viewer.position_m, anchor.position_m)
    return math.pi - (heading_rad(anchor.position_m, found.position_m) - sight_rad)


def heading_rad(from_m: Sequence[float], to_m: Sequence[float]) -> float:
    return math.atan2(to_m[1] - from_m[1], to_m[0] - from_m[0])


def off_side_rad(bearing: float, side: Side) -> float:
    return abs(math.remainder(bearing - BEARINGS_RAD[side], math.tau))


def bearing_error_rad(found: LocatedObject, centre: LocatedObject) -> float:
    """With room for where a speaker would put the border between two sides."""
    apart_m = math.dist(found.position_m[:2], centre.position_m[:2])
    return math.hypot(0.1, error_m(found, centre) / max(apart_m, 0.01))
