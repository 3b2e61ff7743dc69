"""Simulated drives with something wrong in what the robot sends, or something that may seem so."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from onecanvas_ros.core.geometry import (
    BODY_FROM_OPTICAL,
    Pinhole,
    body_heading,
    invert,
    level_matrix,
    pose_matrix,
)
from onecanvas_ros.ingest.bag.writer import camera_info, image, pack, transforms
from onecanvas_ros.ingest.camera.correction import rotation
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, OPTICAL, lens, pixel_rays
from onecanvas_ros.sim.drive import START_NS, Drive, Scenario
from onecanvas_ros.sim.renderer import Mesh, Renderer, box_triangles
from onecanvas_ros.sim.synthetic_messages import DEPTH, INFO, RGB

WIDTH, HEIGHT = 128, 96
_TF_HZ, _TF_PER_IMAGE = 20, 10
_BOOT_S, _PARKED_S = 2.0, 6.0

# Each fault's range of sizes. It is drawn evenly in the logarithm, and in either direction.
FAULTS = {
    "depth_scale": (1.1, 10),  # factors
    "focal_scale": (1.1, 2),
    "odometry_scale": (1.1, 2),
    "turn_scale": (1.1, 1.5),
    "depth_offset": (0.1, 1),  # metres
    "slip": (0.1, 3),
    "yaw": (0.05, 1.6),  # radians
    "pitch": (0.05, 0.5),
    "roll": (0.05, 0.4),
    "tilted_world": (0.1, 1.5),
    "late_stamps": (0.05, 0.5),  # seconds
    "restart": (0.8, 3),
    "dead_camera": (2, 20),
    "carried": (3, 30),  # seconds along the route
    "two_publishers": (0.02, 0.2),  # by which the second one drifts
    "elevator": (1, 1),
    "ranges": (1, 1),
    "body_axes": (1, 1),
    "frozen_odometry": (1, 1),
    "stub_odometry": (1, 1),
}
_EVENTS = "slip", "restart", "dead_camera", "carried", "elevator"
_FROM_THE_START = "tilted_world", "body_axes", "stub_odometry"


@dataclass(frozen=True)
class Condition:
    """A drive through two rooms, which begins with the robot at rest.

    Attributes:
        fault: a key of `FAULTS`, or empty. It has a `size`, and lasts from `onset_s` on.
        parks: the robot stands still around the onset.
        ramp_rad: the slope of a ramp 1.5 m long, between the rooms.
        base_height_m: of the base frame over the floor.
        is_flat: odometry keeps the base level and at z = 0.
    """

    seed: int
    fault: str = ""
    size: float = 1.0
    onset_s: float = 0.0
    parks: bool = False
    seconds: float = 60.0
    depth_noise: float = 0.002
    drift: float = 0.0
    loop_closures: bool = False
    people: int = 0
    ramp_rad: float = 0.0
    looks_up: bool = False
    base_height_m: float = 0.0
    is_flat: bool = True
    has_footprint: bool = False


def random_fault(seed: int) -> Condition:
    """A third of the lasting faults are there from the start."""
    rng = np.random.default_rng([seed, 1])
    fault = list(FAULTS)[seed % len(FAULTS)]
    size = math.exp(rng.uniform(*np.log(FAULTS[fault])))
    if rng.random() < 0.5 and fault not in ("late_stamps", "restart", "dead_camera", "carried"):
        size = 1 / size if fault.endswith("scale") else -size
    at_once = fault in _FROM_THE_START or (fault not in _EVENTS and rng.random() < 1 / 3)
    onset_s = 0.0 if at_once else rng.uniform(6, 50)
    parks, has_footprint = (rng.random(2) < 0.5).tolist()
    return Condition(seed, fault, size, onset_s, parks and not at_once, has_footprint=has_footprint)


def random_nuisances(seed: int) -> Condition:
    """Noise and drift, and each of the others in about a third of the drives."""
    rng = np.random.default_rng([seed, 2])
    loops, people, ramp, looks_up, raised, parks = (rng.random(6) < 1 / 3).tolist()
    return Condition(
        seed,
        onset_s=rng.uniform(6, 50),
        parks=parks,
        depth_noise=rng.uniform(0, 0.005),
        drift=rng.uniform(0, 0.06),
        loop_closures=loops,
        people=people * int(rng.integers(1, 4)),
        ramp_rad=ramp * rng.uniform(0.04, 0.14) * rng.choice([-1, 1]),
        looks_up=looks_up,
        base_height_m=raised * rng.uniform(0.05, 0.6),
        is_flat=rng.random() < 0.5,
        has_footprint=rng.random() < 0.5,
    )


class Truth(NamedTuple):
    """What an image really showed: its floor of the building, and (H, W, 3) points on it."""

    storey: int
    points_m: np.ndarray


class ConditionedDrive:
    """`truths` holds one for the stamp of each image sent so far."""

    def __init__(self, condition: Condition) -> None:
        self.condition = c = condition
        self.truths: dict[int, Truth] = {}
        self._rng = np.random.default_rng([c.seed, 3])
        self._drives = [
            Drive(Scenario(c.seed + 10**6 * storey, 200, rooms=2, drift=c.drift))
            for storey in range(1 + (c.fault == "elevator"))
        ]
        self._renderers: dict[tuple[int, Pinhole], Renderer] = {}
        self._mount = pose_matrix(BASE_FROM_CAMERA) @ rotation((0.5 * c.looks_up, 0, 0))
        self._walks = self._rng.uniform(0, math.tau, (c.people, 2))
        self._slip = level_matrix((*self._rng.normal(0, 0.5, 2) * c.size, 0), 0.2 * c.size)

    def storey(self, at_s: float) -> int:
        return int(self._size("elevator", at_s) is not None)

    def ground(self, at_s: float, believed: bool = False) -> np.ndarray:
        """The pose of the robot's footprint on its storey; or as its wheels would have it."""
        c = self.condition
        route_s = max(at_s - _BOOT_S, 0) + (self._size("carried", at_s) or 0)
        route_s -= c.parks * np.clip(at_s - c.onset_s + _PARKED_S / 2, 0, _PARKED_S)
        route = self._drives[self.storey(at_s)].route
        x_m, y_m, yaw_rad = route.pose(route_s, believed)
        pose = level_matrix((x_m, y_m, 0), yaw_rad)
        if c.ramp_rad and not (believed and c.is_flat):
            behind_m, ahead_m = self._ramp_m(route.pose(route_s)[0] + np.array([-0.2, 0.2]))
            pose[:3, :3] = (
                rotation((0, math.atan2(behind_m - ahead_m, 0.4), 0))[:3, :3] @ pose[:3, :3]
            )
            pose[2, 3] = (behind_m + ahead_m) / 2
        return pose

    def packets(self) -> Iterator[tuple[float, Packet]]:
        c = self.condition
        raised = level_matrix((0, 0, c.base_height_m), 0)
        mount = invert(raised) @ self._mount
        mount = mount @ invert(BODY_FROM_OPTICAL) if c.fault == "body_axes" else mount
        yield 0.0, pack("/tf_static", _links(0, ("base_link", OPTICAL, mount)))
        if c.has_footprint:
            yield (
                0.0,
                pack("/tf_static", _links(0, ("base_link", "base_footprint", invert(raised)))),
            )
        odom = other = self.ground(0, believed=True)
        map_from_odom, before = np.eye(4), odom
        for tick in range(round(c.seconds * _TF_HZ) + 1):
            at_s, stamp_ns = tick / _TF_HZ, START_NS + tick * 10**9 // _TF_HZ
            now, is_onset = self.ground(at_s, believed=True), 0 <= at_s - c.onset_s < 1 / _TF_HZ
            step, before = invert(before) @ now, now
            is_lifted = is_onset and c.fault in ("carried", "elevator")
            if not (is_lifted or self._size("frozen_odometry", at_s)):
                scales = (self._size(each, at_s) or 1 for each in ("odometry_scale", "turn_scale"))
                odom = odom @ _stretched(step, *scales)
            odom = odom @ self._slip if is_onset and c.fault == "slip" else odom
            drift = self._size("two_publishers", at_s)
            other = other @ _stretched(step, 1 + drift, 1 + drift) if drift else odom
            if at_s < c.onset_s + (self._size("restart", at_s) or -math.inf):
                odom = np.eye(4)
            else:
                base = odom if c.is_flat else odom @ raised
                links = [
                    (
                        "odom",
                        "base_link",
                        rotation((0, self._size("tilted_world", at_s) or 0, 0)) @ base,
                    )
                ]
                if c.fault == "stub_odometry":
                    links = [("map", "odom", base), ("odom", "base_link", np.eye(4))]
                if c.loop_closures:
                    if tick % (15 * _TF_HZ) == 0:
                        shift = self.ground(at_s) @ invert(odom)
                        map_from_odom = level_matrix((*shift[:2, 3], 0), body_heading(shift))
                    links.append(("map", "odom", map_from_odom))
                yield at_s, pack("/tf", _links(stamp_ns, *links))
                if drift and tick % 3:
                    yield at_s, pack("/tf", _links(stamp_ns + 10**7, ("odom", "base_link", other)))
            is_dead = at_s < c.onset_s + (self._size("dead_camera", at_s) or -math.inf)
            if tick % _TF_PER_IMAGE == 0 and not is_dead:
                yield from ((at_s, each) for each in self._photograph(at_s, stamp_ns))

    def _size(self, fault: str, at_s: float) -> float | None:
        c = self.condition
        return c.size if c.fault == fault and at_s >= c.onset_s else None

    def _ramp_m(self, x_m: np.ndarray) -> np.ndarray:
        """The floor's height. A ramp down is one that starts from a raised floor."""
        slope, door_m = self.condition.ramp_rad, self._drives[0].worlds[0][1].doors_m[0][0]
        return np.asarray(slope * (np.clip(x_m - door_m + 0.75, 0, 1.5) - 1.5 * (slope < 0)))

    def _photograph(self, at_s: float, stamp_ns: int) -> Iterator[Packet]:
        def size(fault: str, otherwise: float) -> float:
            return self._size(fault, at_s) or otherwise

        taken_s, told = at_s - size("late_stamps", 0), lens(WIDTH, HEIGHT)
        focal_px = told.fx * size("focal_scale", 1)
        turn = rotation((size("pitch", 0), 0, size("roll", 0)))
        pose = self.ground(taken_s) @ rotation((0, 0, size("yaw", 0))) @ self._mount @ turn
        pose[:3, 3] = (self.ground(taken_s) @ self._mount)[:3, 3]
        key = self.storey(taken_s), Pinhole(focal_px, focal_px, told.cx, told.cy)
        if key not in self._renderers:
            world = self._drives[key[0]].worlds[0][1]
            self._renderers[key] = Renderer(world, key[1], WIDTH, HEIGHT)
        rgb, depth_m, _ = self._renderers[key].render(pose)
        rays = pixel_rays(key[1], WIDTH, HEIGHT).astype(np.float32)
        if triangles_m := self._people_and_ramp(taken_s):
            mesh = Mesh(np.concatenate(triangles_m))
            own_m = mesh.cast(pose, rays.reshape(-1, 3))[1].reshape(depth_m.shape)
            in_front = (own_m > 0) & (own_m < depth_m)
            rgb[in_front], depth_m[in_front] = 110, own_m[in_front]
        self.truths[stamp_ns] = Truth(
            key[0], rays * depth_m[..., None] @ pose[:3, :3].T + pose[:3, 3]
        )

        noise = self._rng.standard_normal(depth_m.shape, np.float32)
        depth_m = depth_m + self.condition.depth_noise * depth_m**2 * noise
        depth_m = depth_m * np.linalg.norm(rays, axis=2) if size("ranges", 0) else depth_m
        depth_m = (depth_m * size("depth_scale", 1) + size("depth_offset", 0)).astype("<f4")
        yield pack(INFO, camera_info(stamp_ns, OPTICAL, told, WIDTH, HEIGHT))
        yield pack(RGB, image(stamp_ns, OPTICAL, rgb, "rgb8"))
        yield pack(DEPTH, image(stamp_ns, OPTICAL, depth_m, "32FC1"))

    def _people_and_ramp(self, at_s: float) -> list[np.ndarray]:
        """Triangles. People circle the robot at 0.8 to 3 m, so that they often cross its view."""
        found = []
        for first, second in self._walks:
            bearing_rad, range_m = (
                first + 0.4 * at_s * np.sign(second - 3),
                1.9 + 1.1 * math.sin(second + 0.3 * at_s),
            )
            foot_m = self.ground(at_s)[:3, 3] + range_m * np.array(
                [math.cos(bearing_rad), math.sin(bearing_rad), 0]
            )
            found.append(
                box_triangles(foot_m[None] - (0.22, 0.22, 0), foot_m[None] + (0.22, 0.22, 1.8))[0]
            )
        if self.condition.ramp_rad:
            x_m = self._drives[0].worlds[0][1].doors_m[0][0] + np.array([-20, -0.75, 0.75, 20])
            near, far = (np.stack([x_m, x_m * 0 + y_m, self._ramp_m(x_m)], 1) for y_m in (-1, 20))
            found += [
                np.stack(each, 1)
                for each in ((near[:-1], near[1:], far[1:]), (near[:-1], far[1:], far[:-1]))
            ]
        return found


def _stretched(step: np.ndarray, distance: float, turn: float) -> np.ndarray:
    stretched = step @ rotation((0, 0, (turn - 1) * body_heading(step)))
    stretched[:3, 3] *= distance
    return np.asarray(stretched)


def _links(stamp_ns: int, *links: tuple[str, str, np.ndarray]) -> object:
    return transforms(
        stamp_ns,
        *(
            (parent, child, (*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()))
            for parent, child, pose in links
        ),
    )
