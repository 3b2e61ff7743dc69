"""When a moving robot's last canvas serves a question that is the same from anywhere."""

import weakref

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Keyframe, Selection
from onecanvas_ros.memory import coverage
from onecanvas_ros.memory.canvas.placement import Canvas
from onecanvas_ros.memory.floor import find_floor
from onecanvas_ros.objects.rooms import Room

_KEPT_SHARE = 0.75  # of a canvas's frames; a full memory evicts some
_LOST_SHARE = 0.01  # of their tokens, which noise alone may cost
_MOVED_M = 0.05
_NEW_VOXELS = 2
_HEIGHTS_M = 0.15, 1.5  # of what counts as new: the floor and high walls keep coming into view
_ROOM_M = 10.0
_RING_M = np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)]) * 0.8
_rooms: weakref.WeakKeyDictionary[Canvas, tuple[Room, float]] = weakref.WeakKeyDictionary()


def still_serves(canvas: Canvas, wanted: Selection, config: Config) -> bool:
    """Whether it is of the robot's room, lacks nothing there, and nothing has changed since."""
    made_ns = canvas.keyframes[-1].stamp_ns
    is_recent = 0 <= wanted.stamp_ns - made_ns < config.query.reuse_for_s * 1e9
    has_changed = any(
        each.noticed_ns > made_ns and not each.after.restored
        for keyframe in wanted.remembered
        for each in keyframe.changes
    )
    return (
        is_recent
        and not has_changed
        and _is_intact(canvas.keyframes, wanted.remembered)
        and _covers_room(canvas, wanted)
    )


def _is_intact(shown: tuple[Keyframe, ...], remembered: tuple[Keyframe, ...]) -> bool:
    now = {each.photo: each for each in remembered}
    pairs = [(each, now[each.photo]) for each in shown if each.photo in now]
    if len(pairs) < _KEPT_SHARE * len(shown):
        return False
    if any(np.abs(a.fixed_from_camera - b.fixed_from_camera).max() > _MOVED_M for a, b in pairs):
        return False
    before, after = (
        sum(np.isfinite(each.points_camera_m[..., 2]).sum() for each in side)
        for side in zip(*pairs, strict=True)
    )
    return bool(after >= (1 - _LOST_SHARE) * before)


def _covers_room(canvas: Canvas, wanted: Selection) -> bool:
    if canvas not in _rooms:
        if not (floor := find_floor(canvas.keyframes)):
            return False
        room = Room(canvas.keyframes, canvas.origin.position_m, floor.height_m, _ROOM_M)
        _rooms[canvas] = room, floor.height_m
    room, floor_m = _rooms[canvas]
    # From a doorway, "this room" may mean either.
    if not room.has(
        np.vstack([_RING_M + canvas.origin.position_m, wanted.origin.position_m])
    ).all():
        return False
    new_m = coverage.unshown_m(wanted.keyframes, canvas.keyframes)
    heights_m = new_m[:, 2] - floor_m
    new_m = new_m[(heights_m > _HEIGHTS_M[0]) & (heights_m < _HEIGHTS_M[1])]
    return bool(room.has(new_m).sum() <= _NEW_VOXELS)
