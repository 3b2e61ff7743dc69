"""Measured views of remembered geometry, with the count of a stack that stands in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from onecanvas_ros.core.errors import InvalidQueryError, NoFramesError
from onecanvas_ros.core.records import Keyframe, Origin
from onecanvas_ros.memory.floor import find_floor
from onecanvas_ros.views import scene_layout
from onecanvas_ros.views.lattice import GIVE_SIZE, LARGEST_BOX_M, SMALLEST_BOX_M, NotAStackError
from onecanvas_ros.views.occupancy import RANGE_M, Scan, showing, surfaces
from onecanvas_ros.views.projection import View, project
from onecanvas_ros.views.region import Region
from onecanvas_ros.views.stack_count import Stack, count_stack

_SURVEY_SCANS, _VIEW_SCANS, _CANDIDATES = 96, 48, 3


@dataclass(frozen=True, eq=False)
class MeasuredViews:
    """Attributes:
    region: what the views show. The front view looks along its x axis.
    note: why there is no count, or no exact one, and whether depth was estimated.
    """

    region: Region
    front: View
    left: View
    top: View
    stack: Stack | None
    note: str
    frames_used: int

    @property
    def text(self) -> str | None:
        return self.stack.text if self.stack else None

    @property
    def count_range(self) -> tuple[int, int] | None:
        return self.stack.count_range if self.stack else None


def checked_box(box_m: Sequence[float] | None) -> np.ndarray | None:
    if box_m is None:
        return None
    if len(box_m) != 3 or not all(SMALLEST_BOX_M <= each <= LARGEST_BOX_M for each in box_m):
        raise InvalidQueryError(
            f"The size of a box is {tuple(box_m)}.",
            f"Give its length, width and height, each {SMALLEST_BOX_M:g} to {LARGEST_BOX_M:g} "
            "metres.",
        )
    return np.array(box_m, float)


def measure_views(
    keyframes: Sequence[Keyframe],
    origin: Origin,
    region: Region | None = None,
    box_m: Sequence[float] | None = None,
) -> MeasuredViews:
    """The front is the side nearest to `origin`, which is a pose, as a `Selection`'s is.

    Args:
        keyframes: in capture order. All of a memory's are better than a selection of them.
        region: by default, the nearest free-standing stack, or else the origin's surroundings.
        box_m: the length, width and height of one box; by default, it is measured.
    """
    box = checked_box(box_m)
    scans = [Scan(each) for each in keyframes if math.isfinite(each.fixed_from_camera[0, 0])]
    around = Region(origin.position_m, (2 * RANGE_M,) * 3, origin.yaw_rad)
    around = replace(around, centre_m=region.centre_m) if region else around
    near = showing(scans, around, _SURVEY_SCANS)
    cloud = surfaces(near, around, 5) if near else None
    if not cloud and not region:
        raise NoFramesError(
            f"No surface is remembered within {RANGE_M:g} m of the origin.",
            "Give a region, or bring the robot nearer.",
        )
    floor = find_floor(keyframes)
    floor_m = None  # in the frame of `around`, and as the nearer scans have it
    if floor and floor.is_seen and cloud:
        floor_m = scene_layout.level_near(cloud, floor.height_m - around.centre_m[2], 0.1)
    base_z_m = -math.inf if floor_m is None else floor_m + around.centre_m[2]

    stack, note = None, "Nothing stands free of the walls."
    if region:
        searches, base_z_m = [region], max(base_z_m, region.centre_m[2] - region.half_m[2])
    elif cloud and floor_m is not None:
        searches = scene_layout.free_standing(cloud, around, floor_m)[:_CANDIDATES]
    else:
        searches, note = [], "The floor was not seen."
    reasons, measured = [], [each for each in scans if not each.keyframe.estimated]
    for search in searches:
        try:
            stack = count_stack(measured, search, base_z_m, origin, box, bounded=bool(region))
            break
        except NotAStackError as reason:
            reasons.append(str(reason))

    if stack:
        shown, note = _with_margin(stack.region), _doubts(stack)
    elif region:
        shown, note = region.facing(origin), reasons[0]
    else:
        assert cloud
        shown = scene_layout.surroundings(cloud, around, floor_m).facing(origin)
        note = (
            f"The nearest free-standing object was not counted. {reasons[0]}" if reasons else note
        )
        note += " To count a stack elsewhere, give a region around it."
    used = showing(scans, shown, _VIEW_SCANS)
    if not used:
        raise NoFramesError(
            f"No remembered frame looks at the region from within {RANGE_M:g} m.",
            "Check that it is given in the fixed frame, or have the robot look at it.",
        )
    if any(each.keyframe.estimated for each in used):
        note = f"{note} The views use estimated depth; counts never do.".strip()
    views = project(used, shown, cut_away=not (stack or region))
    return MeasuredViews(shown, *views, stack, note, len(used))


def _with_margin(region: Region) -> Region:
    """The region with a small margin, including some floor."""
    return Region.between(region, -region.half_m - (0.12, 0.12, 0.02), region.half_m + 0.12)


def _doubts(stack: Stack) -> str:
    notes = []
    if unsettled := int((stack.lowest != stack.highest).sum()):
        notes.append(f"Columns of unsure height: {unsettled}. Look from other sides, or above.")
    if stack.doubt > 1:
        notes.append(f"{stack.doubt} of these boxes may be one larger box. {GIVE_SIZE}")
    return " ".join(notes)
