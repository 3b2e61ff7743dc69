"""Holds the floor that a camera sees against the robot's base frame and the fixed frame."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from onecanvas_ros.core.geometry import camera_heading
from onecanvas_ros.ingest.geometry.floor_fit import FloorFit
from onecanvas_ros.ingest.geometry.trail import View, cells_at_base, is_at_base

_LEVEL_RAD = math.radians(3)  # which is 0.25 m at 5 m
_AT_ONCE_RAD, _STEEPEST_RAMP_RAD = math.radians(4), math.radians(14)
_HIGHEST_BASE_M = 0.7  # of a base frame that odometry has on the ground, as in a walking robot
_HARMLESS_M = 0.2  # of an error in the height of a camera, since heights are taken from the floor
_LARGEST_TABLE_M2, _LOWEST_TABLE_M = 3.5, 0.3


def is_level(view: View, within_rad: float = _LEVEL_RAD) -> bool:
    return bool(view.floor and view.floor.up @ view.surface.up > math.cos(within_rad))


class MountTilt(NamedTuple):
    """The turn that levels a camera. It was tilted in `first` and level in `level`, if given."""

    turn: np.ndarray
    first: View | None
    level: View | None


class FloorCheck:
    """Of one camera.

    Attributes:
        knows_base_height: by a setting, by a footprint frame, or from having seen the floor there.
        was_at_base: the floor, since the views last broke off.
        misplaced: the newest view whose floor is where no floor can be, while none was at the base.
        world_up: in the camera of a view, if the fixed frame is tilted.
        slope_rad: of a floor that slopes against the walls in every direction, as no ramp does.
    """

    def __init__(self) -> None:
        self.knows_base_height = False
        self.restart()

    def restart(self) -> None:
        self.was_at_base = False
        self.misplaced: View | None = None
        self.world_up: tuple[np.ndarray, View] | None = None
        self.mount_tilt: MountTilt | None = None
        self.slope_rad = 0.0
        self._level: View | None = None  # the newest
        self._tilted: deque[tuple[np.ndarray, View]] = deque(maxlen=24)  # since then
        self._sloping: deque[tuple[np.ndarray, View]] = deque(maxlen=24)  # against the walls
        self._deepest_m = self._worst_m = 0.0
        self._sectors: set[int] = set()  # of headings, in which the deepest surface was seen

    def add(self, view: View, base_up: np.ndarray | None, is_scale_right: bool) -> None:
        """`base_up` is the base frame's z axis in the optical frame, if there is a base."""
        if view.floor:
            self._check_tilt(view, view.floor, base_up)
            if is_level(view, 2 * _LEVEL_RAD):
                self._check_height(view, view.floor)
        if is_scale_right and (seen := self.misplaced) and seen.floor and seen.base:
            under_m = seen.floor.below_camera_m - seen.base.below_camera_m
            self._worst_m = max(self._worst_m, abs(under_m))
            if self._worst_m < _HARMLESS_M or (under_m > 0 and not self.knows_base_height):
                self.misplaced = None

    def _check_tilt(self, view: View, floor: FloorFit, base_up: np.ndarray | None) -> None:
        tilt, level = floor.tilt(view.surface.up), self._level
        angle_rad = float(np.linalg.norm(tilt))
        if angle_rad < _LEVEL_RAD:
            self._level, self.world_up, self.mount_tilt = view, None, None
            if floor.area_m2 > _LARGEST_TABLE_M2 or is_at_base(view):
                self.slope_rad = 0.0
                self._sloping.clear()
            self._tilted.clear()
            return
        walls_agree = floor.walls_agree(view.surface.up)
        of_world = base_up is None or np.linalg.norm(floor.tilt(base_up)) < 0.5 * angle_rad
        # A ramp has walls that lean against it, or does not run under the robot.
        if not (walls_agree or (walls_agree is None and not of_world and is_at_base(view))):
            if not of_world and angle_rad > _AT_ONCE_RAD:
                self._sloping.append((tilt, view))
                if len(set(map(_sector, _alike(self._sloping)))) >= 3:
                    self.slope_rad = angle_rad
            return
        self._tilted.append((tilt, view))
        has_stayed = level is not None and (view.way - level.way).sum() < 0.05
        at_once = (has_stayed or not level) and angle_rad > _AT_ONCE_RAD
        if of_world:
            if at_once or (len(self._tilted) >= 3 and angle_rad > _AT_ONCE_RAD):
                self.world_up = floor.up, view
            return
        # A robot whose odometry is flat tilts like this on a ramp. But it does not in every
        # direction, and the floor that it looks at does not keep running under it.
        alike = _alike(self._tilted)
        driven_m = np.ptp([each.way[0] for each in alike if is_at_base(each)] or 0)
        if angle_rad > _STEEPEST_RAMP_RAD:  # it may as well be a wall, under wrong axes
            at_once = is_at_base(view)
        if at_once or driven_m * angle_rad > 0.16 or len(set(map(_sector, alike))) >= 3:
            turn = np.eye(4)
            turn[:3, :3] = _level_axes(view.surface.up) @ _level_axes(floor.up).T
            self.mount_tilt = MountTilt(turn, alike[0] if level else None, level)

    def _check_height(self, view: View, floor: FloorFit) -> None:
        if is_at_base(view) and floor.is_lowest:
            self.was_at_base = self.knows_base_height = True
            self.misplaced = None
        if self.was_at_base or not (view.base and view.base.on_floor):
            return
        under_m = floor.below_camera_m - view.base.below_camera_m
        if abs(under_m) < max(0.08, 0.1 * view.base.below_camera_m):
            return
        if under_m > 0:
            # The base may stand on a table or a landing, and look down from there.
            stands = cells_at_base(view) > 60
            if not stands and (self.knows_base_height or under_m > _HIGHEST_BASE_M):
                self.misplaced = view
            return
        # In a scene that is shrunk this far, the floor's height need not even be steady.
        is_tiny = max(floor.below_camera_m, self._deepest_m) < 0.35 * view.base.below_camera_m
        if floor.below_camera_m > 1.1 * self._deepest_m:
            self._deepest_m = floor.below_camera_m
            if not is_tiny:
                self._sectors, self.misplaced, self._worst_m = set(), None, 0.0
        if floor.is_lowest and (is_tiny or floor.below_camera_m > 0.9 * self._deepest_m):
            self._sectors.add(_sector(view))
            largest_m2 = _LARGEST_TABLE_M2 if -under_m > _LOWEST_TABLE_M else 1.0
            if floor.area_m2 > largest_m2 or len(self._sectors) >= 6:
                self.misplaced = view


def _alike(tilted: deque[tuple[np.ndarray, View]]) -> list[View]:
    """The views that are tilted as the last one is."""
    last = tilted[-1][0]
    return [view for by, view in tilted if np.linalg.norm(by - last) < 0.3 * np.linalg.norm(last)]


def _level_axes(up: np.ndarray) -> np.ndarray:
    """Right, ahead and up, in an optical frame. Turning one set into another keeps the heading."""
    right = np.cross((0, 0, 1) if abs(up[2]) < 0.9 else (0, -1, 0), up)
    right /= np.linalg.norm(right)
    return np.column_stack([right, np.cross(up, right), up])


def _sector(view: View) -> int:
    return int(camera_heading(view.pose) % math.tau / 0.7)
