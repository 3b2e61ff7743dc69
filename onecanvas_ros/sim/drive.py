"""One simulated drive, as the messages that a real robot would send."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from onecanvas_ros.core.geometry import body_heading, invert, level_pose, pose_matrix
from onecanvas_ros.ingest.bag.writer import camera_info, compressed, pack, transforms
from onecanvas_ros.ingest.messages import CAMERA_INFO, COMPRESSED_IMAGE, TF, Packet
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, OPTICAL, lens
from onecanvas_ros.sim.renderer import Renderer
from onecanvas_ros.sim.route import Circle, Route
from onecanvas_ros.sim.stacks import place_stack
from onecanvas_ros.sim.world import World, make_world

START_NS = 1_700_000_000 * 10**9
WIDTH, HEIGHT = 320, 240
RGB = "/camera/color/image_raw/compressed"
DEPTH = "/camera/aligned_depth_to_color/image_raw/compressedDepth"
INFO = "/camera/color/camera_info"
TYPES = {
    RGB: COMPRESSED_IMAGE,
    DEPTH: COMPRESSED_IMAGE,
    INFO: CAMERA_INFO,
    "/tf": TF,
    "/tf_static": TF,
}
_TF_PER_IMAGE = 5
_CLEARLY_SEEN_PX = 300


@dataclass(frozen=True)
class Scenario:
    """Attributes:
    depth_noise: the standard deviation of depth, in metres at 1 m; it grows with the square.
    drift: the share by which odometry overstates distance; its heading veers in proportion.
    loop_closures: publish map to odom, and correct it at the end of each round.
    moves: how many things are moved, at even intervals.
    rest_s: how long the robot parks after each round.
    stack: a height map of boxes. With one, the robot circles it in a single large room.
    furniture_scale: multiplies the size of all furniture, as in a nursery school.
    """

    seed: int
    seconds: float = 60.0
    rooms: int = 3
    depth_noise: float = 0.0
    drift: float = 0.0
    loop_closures: bool = False
    moves: int = 0
    rest_s: float = 0.0
    camera_hz: int = 10
    stack: tuple[tuple[int, ...], ...] = ()
    furniture_scale: float = 1.0


def _level(pose: np.ndarray) -> tuple[float, ...]:
    return level_pose((pose[0], pose[1], 0.0), pose[2])


class Drive:
    """The world's frame is the map's. Odometry starts out equal to it.

    Attributes:
        stack: where the scenario's stack stands, if it has one.
        worlds: the world from each time on.
        glimpsed_s, seen_s: when each thing first showed at all, and clearly, in the frames sent.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        layout, path, moves, self._noise = np.random.default_rng(scenario.seed).spawn(4)
        self.stack = place_stack(np.array(scenario.stack), layout) if scenario.stack else None
        world = (
            self.stack.world
            if self.stack
            else make_world(scenario.rooms, layout, furniture_scale=scenario.furniture_scale)
        )
        self.route = (
            Circle(self.stack, scenario.seconds, scenario.drift, path)
            if self.stack
            else Route(world, scenario.seconds, scenario.drift, scenario.rest_s, path)
        )
        self.worlds = [(0.0, world)]
        for index in moves.permutation(len(world.things)).tolist():
            number = len(self.worlds)
            if number <= scenario.moves and (moved := world.with_thing_moved(index, moves)):
                world = moved
                self.worlds.append((scenario.seconds * number / (scenario.moves + 1), world))
        self.glimpsed_s = np.full(len(world.things), math.inf)
        self.seen_s = self.glimpsed_s.copy()
        self._renderer: tuple[World, Renderer] | None = None

    def world_at(self, at_s: float) -> World:
        return [world for since_s, world in self.worlds if since_s <= at_s][-1]

    def world_from_camera(self, at_s: float) -> np.ndarray:
        return pose_matrix(_level(self.route.pose(at_s))) @ pose_matrix(BASE_FROM_CAMERA)

    def world_from_odom(self, at_s: float) -> np.ndarray:
        """The correction that perfect localization would give."""
        true, believed = (
            pose_matrix(_level(self.route.pose(at_s, each))) for each in (False, True)
        )
        return true @ invert(believed)

    def view(self, at_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Exact RGB, depth and things."""
        world = self.world_at(at_s)
        if not self._renderer or self._renderer[0] is not world:
            self._renderer = world, Renderer(world, lens(WIDTH, HEIGHT), WIDTH, HEIGHT)
        return self._renderer[1].render(self.world_from_camera(at_s))

    def drop_renderer(self) -> None:
        """Free its rays, which a drive that is kept for its questions no longer needs."""
        self._renderer = None

    def packets(self, start_ns: int = START_NS) -> Iterator[tuple[float, Packet]]:
        """Each with its seconds from the start."""
        yield (
            0.0,
            pack("/tf_static", transforms(start_ns, ("base_link", OPTICAL, BASE_FROM_CAMERA))),
        )
        rate_hz = self.scenario.camera_hz * _TF_PER_IMAGE
        closures_s, correction = iter(self.route.homecomings_s), level_pose((0, 0, 0), 0)
        closure_s, shown = next(closures_s, math.inf), None
        for tick in range(math.floor(self.scenario.seconds * rate_hz) + 1):
            at_s, stamp_ns = tick / rate_hz, start_ns + tick * 10**9 // rate_hz
            links = [("odom", "base_link", _level(self.route.pose(at_s, believed=True)))]
            if self.scenario.loop_closures:
                if at_s >= closure_s:
                    pose, closure_s = self.world_from_odom(at_s), next(closures_s, math.inf)
                    correction = level_pose(pose[:3, 3].tolist(), body_heading(pose))
                links.append(("map", "odom", correction))
            yield at_s, pack("/tf", transforms(stamp_ns, *links))
            if tick % _TF_PER_IMAGE:
                continue
            state = self.route.pose(at_s).tolist(), id(self.world_at(at_s))
            if state != shown or self.scenario.depth_noise:
                shown, (colour, depth) = state, self._photograph(at_s)
            info = camera_info(stamp_ns, OPTICAL, lens(WIDTH, HEIGHT), WIDTH, HEIGHT)
            yield at_s, pack(INFO, info)
            yield (
                at_s,
                pack(RGB, compressed(stamp_ns, OPTICAL, "rgb8; png compressed bgr8", colour)),
            )
            yield (
                at_s,
                pack(DEPTH, compressed(stamp_ns, OPTICAL, "16UC1; compressedDepth png", depth)),
            )

    def note_sightings(self, things: np.ndarray, at_s: float) -> None:
        """Update `glimpsed_s` and `seen_s` from a view's things, at any resolution."""
        pixels = np.bincount(things.ravel() + 1, minlength=len(self.seen_s) + 1)[1:]
        clearly = _CLEARLY_SEEN_PX * things.size / (WIDTH * HEIGHT)
        for first_s, least in ((self.glimpsed_s, 1), (self.seen_s, clearly)):
            np.minimum(first_s, at_s, out=first_s, where=pixels >= least)

    def _photograph(self, at_s: float) -> tuple[bytes, bytes]:
        rgb, depth_m, things = self.view(at_s)
        self.note_sightings(things, at_s)
        if self.scenario.depth_noise:
            noise = self._noise.standard_normal(depth_m.shape, np.float32)
            depth_m = depth_m + self.scenario.depth_noise * depth_m**2 * noise
        depth_mm = np.rint(depth_m * 1000).clip(0, 65535).astype(np.uint16)
        colour, depth = (
            cv2.imencode(".png", each)[1].tobytes()
            for each in (cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), depth_mm)
        )
        return colour, bytes(12) + depth
