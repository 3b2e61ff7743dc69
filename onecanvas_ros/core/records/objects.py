"""What has been found in the remembered frames: objects, and places that have changed."""

from dataclasses import dataclass, field

from onecanvas_ros.core.records.origin import Origin

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class LocatedObject:
    """One object, in the fixed frame. All but the last four are fields of LocatedObject.msg.

    Attributes:
        position_m, size_m, heading_rad: an upright box round what has been seen of it.
        distance_m, bearing_rad: from the robot to `position_m`, along the floor; positive to the
            left.
        mark_m: a point on it, for `Query.marks`.
        goal: where the robot's base can stand and face it; None with `no_goal_reason`.
        is_whole: some view had all of it within the image, so its size is not only a lower bound.
        crop: a JPEG file of its best view.
        outline_m: the corners of its footprint, which distances are measured to.
        seen_from_m: the camera of its best view.
        is_top_seen: as `is_whole`, for its top alone.
        gone_ns: when its place was first seen empty; None while it is there.
    """

    label: str
    confidence: float
    position_m: Vector
    size_m: Vector
    heading_rad: float
    distance_m: float
    bearing_rad: float
    last_seen_ns: int
    sightings: int
    depth_estimated: bool
    mark_m: Vector
    goal: Origin | None
    no_goal_reason: str
    is_whole: bool = True
    crop: bytes = field(default=b"", repr=False)
    outline_m: tuple[tuple[float, float], ...] = field(default=(), repr=False)
    seen_from_m: Vector = field(default=(0.0, 0.0, 0.0), repr=False)
    is_top_seen: bool = field(default=True, repr=False)
    gone_ns: int | None = None


@dataclass(frozen=True)
class ChangedPlace:
    """Where something appeared or went, in the fixed frame. The fields are those of Change.msg.

    Attributes:
        label: empty unless the detector knows the thing.
        position_m, size_m: a box, along the fixed frame's axes, round what was seen to change.
        before_ns, noticed_ns: it happened between these two stamps.
        crop_before, crop_after: JPEG files.
    """

    appeared: bool
    label: str
    position_m: Vector
    size_m: Vector
    distance_m: float
    bearing_rad: float
    before_ns: int
    noticed_ns: int
    crop_before: bytes = field(repr=False)
    crop_after: bytes = field(repr=False)
