"""Finds navigation goals that face an object, from the remembered floor and obstacles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from onecanvas_ros.core.config import LocateConfig
from onecanvas_ros.core.geometry import invert
from onecanvas_ros.core.records import Keyframe, Origin
from onecanvas_ros.memory.floor import Floor
from onecanvas_ros.memory.visibility import surface_of
from onecanvas_ros.objects.box_fit import ObjectInstance
from onecanvas_ros.objects.ground import REACH_M, VOXEL_M, floor_margin_m, ground_of

_FARTHER_M = 2.0  # search this far beyond the preferred distance
_CAMERA_AHEAD_M = 0.2  # assumed maximum offset of the camera ahead of the base
_TRAVEL_COST = 0.1  # per metre of travel; a metre off the preferred distance costs 1
_SIGHT_VOXEL_M = 0.1
_SIGHT_RAYS = 9
_MAX_CANDIDATES = 400


@dataclass(frozen=True)
class GoalCandidates:
    """(N, 3) candidate goal positions and their costs, or the reason why there are none."""

    reason: str = ""
    places_m: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    costs: np.ndarray = field(default_factory=lambda: np.empty(0))

    def goal(self, robot: Origin, target_m: np.ndarray) -> Origin | None:
        if self.reason:
            return None
        travel_m = np.linalg.norm((self.places_m - robot.position_m)[:, :2], axis=1)
        place_m = self.places_m[(self.costs + _TRAVEL_COST * travel_m).argmin()]
        return Origin.at(place_m, math.atan2(target_m[1] - place_m[1], target_m[0] - place_m[0]))


class _Surroundings:
    """A square of floor around an object, as grids indexed by x and y.

    Attributes:
        corner_m: the centre of the first cell, at the floor's height.
        floor: where it has been seen.
        solid_m: (N, 3) everything above the floor, relative to the corner.
        visited: where a camera has been.
    """

    def __init__(
        self, centre_m: np.ndarray, half_m: float, floor_m: float, keyframes: Sequence[Keyframe]
    ) -> None:
        self.side = 2 * math.ceil(half_m / VOXEL_M) + 1
        self.corner_m = np.array([*(centre_m[:2] - self.side // 2 * VOXEL_M), floor_m])
        self.floor, self.visited = np.zeros((2, self.side, self.side), np.uint8)
        solid_m = [np.empty((0, 3), np.float32)]
        for keyframe in keyframes:
            camera_m = keyframe.fixed_from_camera[:3, 3] - self.corner_m
            if np.abs(camera_m[:2] - half_m).max() > half_m + REACH_M:
                continue
            if self._holds(camera_m):
                self.visited[self.cells(camera_m)] = 1
            seen_m = ground_of(keyframe).points_m
            points_m = seen_m + camera_m.astype(np.float32)
            inside = self._holds(points_m).nonzero()[0]
            margin_m = floor_margin_m(np.linalg.norm(seen_m[inside], axis=1))
            solid_m.append(points_m[inside[points_m[inside, 2] > margin_m]])
            if len(inside):
                self.floor |= self._floor_in(keyframe, camera_m[2])
        self.solid_m = np.concatenate(solid_m)

    def cells(self, points_m: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.rint(points_m[..., :2] / VOXEL_M).astype(int).T)

    def _holds(self, points_m: np.ndarray) -> np.ndarray:
        x_m, y_m, side_m = points_m[..., 0], points_m[..., 1], (self.side - 1) * VOXEL_M
        return (x_m >= 0) & (x_m <= side_m) & (y_m >= 0) & (y_m <= side_m)

    def _floor_in(self, keyframe: Keyframe, height_m: float) -> np.ndarray:
        """Each cell looks up its pixel, since far pixels lie many cells apart."""
        surface, pose = surface_of(keyframe.photo), invert(keyframe.fixed_from_camera)
        above_m = ground_of(keyframe).heights_m.astype(np.float32) + height_m
        seen = np.abs(above_m) < floor_margin_m(surface.depth_m)
        plane = np.column_stack([pose[:3, 1::-1] * VOXEL_M, pose[:3] @ [*self.corner_m, 1]])
        to_centres = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
        return cv2.warpPerspective(
            seen.astype(np.uint8),
            to_centres @ surface.camera.matrix @ plane,
            (self.side, self.side),
            flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
        )


def find_goal_candidates(
    instance: ObjectInstance,
    keyframes: Sequence[Keyframe],
    floor: Floor | None,
    settings: LocateConfig,
) -> GoalCandidates:
    if not settings.goals_on_estimated_depth:
        keyframes = [each for each in keyframes if not each.estimated]
        if instance.best.keyframe.estimated:
            return GoalCandidates(
                "Its depth is estimated, which is too rough to tell free floor. Look at it with a "
                "depth sensor, or set locate.goals_on_estimated_depth."
            )
    if not (floor and floor.is_seen):
        return GoalCandidates(
            "No floor has been seen. Drive around with some floor in the camera's view."
        )
    floor_m, radius_m = floor.height_m, settings.robot_radius_m
    room_m = radius_m + settings.clearance_m
    wanted_m = max(settings.standoff_m, room_m)
    half_m = min(math.hypot(*instance.size_m[:2]) / 2, REACH_M) + wanted_m + _FARTHER_M + room_m
    around = _Surroundings(instance.centre_m, half_m, floor_m, keyframes)
    places_m = np.moveaxis(np.indices(around.floor.shape), 0, -1) * VOXEL_M + around.corner_m[:2]
    gap_m = np.linalg.norm(instance.outside_m(places_m), axis=-1)
    blocked = gap_m == 0  # its whole footprint, including unseen parts
    blocked[around.cells(around.solid_m[around.solid_m[:, 2] < settings.robot_height_m])] = True
    clear_m = _distances_m(blocked) - VOXEL_M
    # Sensors leave small holes in a floor. Larger ones may be anything, such as stairs down.
    seen = cv2.morphologyEx(around.floor, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))

    free = (gap_m <= wanted_m + _FARTHER_M) & (_distances_m(seen == 0) >= radius_m)
    within = f"within {wanted_m + _FARTHER_M:g} m of it"
    if not free.any():
        return GoalCandidates(
            f"Too little floor has been seen {within}. Look at the floor around it."
        )
    free &= (clear_m >= room_m) & _reachable(clear_m >= radius_m, around.visited)
    if not free.any():
        return GoalCandidates(
            f"The floor that was seen {within} has no open place {room_m:g} m from obstacles. "
            "Look from another side, or check locate.robot_radius_m and locate.clearance_m."
        )
    free &= np.linalg.norm(places_m - instance.centre_m[:2], axis=-1) >= _min_range_m(instance)
    # Nav2 steers badly near obstacles, and a side that was never seen may hide some.
    costs = np.abs(gap_m - wanted_m) + 2 * np.maximum(room_m + 0.3 - clear_m, 0)
    places_m, costs = places_m[free], costs[free] + 0.5 * _from_views_rad(instance, places_m[free])
    best = np.argsort(costs)[:: max(len(costs) // _MAX_CANDIDATES, 1)]
    best = best[_in_sight(instance, places_m[best], around)]
    if not len(best):
        return GoalCandidates(
            f"The camera would not see it from any free floor {within}. Look from another side."
        )
    on_floor_m = np.column_stack([places_m[best], np.full(len(best), floor_m)])
    return GoalCandidates("", on_floor_m, costs[best])


def _distances_m(taken: np.ndarray) -> np.ndarray:
    return (
        cv2.distanceTransform((~taken).astype("u1"), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * VOXEL_M
    )


def _reachable(passable: np.ndarray, visited: np.ndarray) -> np.ndarray:
    """The free cells connected to where the robot has been, or to the edge of the grid."""
    regions = cv2.connectedComponents(passable.astype(np.uint8), connectivity=4)[1]
    open_ = [regions[visited > 0], regions[[0, -1]].ravel(), regions[:, [0, -1]].ravel()]
    return passable & np.isin(regions, np.concatenate(open_))


def _min_range_m(instance: ObjectInstance) -> float:
    """The minimum range at which the object's middle half is in the vertical field of view."""
    keyframe = instance.best.keyframe
    pose, lens = keyframe.fixed_from_camera, keyframe.photo.intrinsics
    pitch_rad = math.asin(np.clip(pose[2, 2], -1, 1))
    top_rad = pitch_rad + math.atan(lens.cy / lens.fy)
    bottom_rad = pitch_rad - math.atan((keyframe.photo.source_hw[0] - lens.cy) / lens.fy)
    low_m, high_m = instance.centre_m[2] - pose[2, 3] + np.array([-0.25, 0.25]) * instance.size_m[2]
    least_m = max(
        high_m / math.tan(np.clip(bottom_rad, -1.5, -0.01)),
        low_m / math.tan(np.clip(top_rad, 0.01, 1.5)),
    )
    seen_from_m = math.dist(pose[:2, 3], instance.centre_m[:2])
    return min(least_m, seen_from_m) + _CAMERA_AHEAD_M


def _from_views_rad(instance: ObjectInstance, places_m: np.ndarray) -> np.ndarray:
    """The angle around the object from each place to the nearest earlier viewpoint."""
    cameras_m = np.array([each.keyframe.fixed_from_camera[:2, 3] for each in instance.sightings])
    places, cameras = ((each - instance.centre_m[:2]) @ (1, 1j) for each in (places_m, cameras_m))
    return np.abs(np.angle(places[:, None] * cameras.conj())).min(axis=1)


def _in_sight(instance: ObjectInstance, places_m: np.ndarray, around: _Surroundings) -> np.ndarray:
    """Whether most rays from a camera at each place reach the object."""
    side = round(around.side * VOXEL_M / _SIGHT_VOXEL_M) + 1
    shape = side, side, round(5 / _SIGHT_VOXEL_M)

    def voxels(points_m: np.ndarray) -> np.ndarray:
        cells = np.rint(np.moveaxis(points_m, -1, 0) / _SIGHT_VOXEL_M).astype(int)
        return np.ravel_multi_index(tuple(cells), shape, "clip")

    solid = np.zeros(math.prod(shape), bool)
    solid[voxels(around.solid_m)] = True
    filled = solid.nonzero()[0]
    filled_m = np.column_stack(np.unravel_index(filled, shape)) * _SIGHT_VOXEL_M + around.corner_m
    solid[filled[instance.outside_m(filled_m).max(axis=1) < 1.2 * _SIGHT_VOXEL_M]] = False
    height_m = instance.best.keyframe.fixed_from_camera[2, 3]
    eyes_m = np.column_stack([places_m, np.full(len(places_m), height_m)]) - around.corner_m
    shares = np.linspace(0, 1, side)[:, None, None]
    reached = [
        ~solid[voxels(eyes_m + shares * (target_m - eyes_m))].any(axis=0)
        for target_m in instance.points_m[:_SIGHT_RAYS] - around.corner_m
    ]
    return np.mean(reached, axis=0) > 0.6
