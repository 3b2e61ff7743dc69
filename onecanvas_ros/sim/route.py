"""Where the robot is at each time, and where its odometry believes it is."""

import math
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from onecanvas_ros.sim.world import World

_SPEED_M_S, _TURN_RAD_S = 0.5, 0.7


@dataclass(frozen=True)
class Visit:
    """The robot has just turned once round in the middle of a room."""

    room: int
    at_s: float


class Route:
    """Through the rooms in order and back, again and again, resting after each round.

    It only turns on the spot or drives straight, so poses between its knots are exact.
    """

    def __init__(
        self, world: World, seconds: float, drift: float, rest_s: float, rng: np.random.Generator
    ) -> None:
        self.visits: list[Visit] = []
        self.homecomings_s: list[float] = []  # the ends of rounds
        self._drift = drift
        start = (*world.rooms[0].centre_m, rng.uniform(-math.pi, math.pi))
        self._times_s, self._true, self._believed = [0.0], [start], [start]
        count = len(world.rooms)
        here = 0
        for room in cycle([*range(count), *range(count - 2, 0, -1)]):
            if room != here:
                door_m = np.array(world.doors_m[min(room, here)])
                ahead = np.sign(np.round(world.rooms[room].centre_m - world.rooms[here].centre_m))
                self._drive_to(door_m - 0.7 * ahead)
                self._drive_to(door_m + 0.7 * ahead)
            if self.visits:
                self._drive_to(world.rooms[room].centre_m + rng.uniform(-0.25, 0.25, 2))
            self._step(0.0, math.tau * rng.choice([-1, 1]))
            self.visits.append(Visit(room, self._times_s[-1]))
            here = room
            if room == 0 and len(self.visits) > 1:
                self.homecomings_s.append(self._times_s[-1])
                self._step(0.0, 0.0, rest_s)
            if self._times_s[-1] > seconds:
                break
        self._knots = np.array(self._times_s), np.array([self._true, self._believed])

    def pose(self, at_s: float, believed: bool = False) -> np.ndarray:
        """(x, y, heading)."""
        times_s, poses = self._knots
        after = int(np.clip(np.searchsorted(times_s, at_s), 1, len(times_s) - 1))
        share = (at_s - times_s[after - 1]) / (times_s[after] - times_s[after - 1])
        first, second = poses[int(believed), after - 1 : after + 1]
        return first + share * (second - first)

    def _drive_to(self, goal_m: np.ndarray) -> None:
        x_m, y_m, yaw_rad = self._true[-1]
        bearing_rad = math.atan2(goal_m[1] - y_m, goal_m[0] - x_m)
        self._step(0.0, math.remainder(bearing_rad - yaw_rad, math.tau))
        self._step(math.dist(goal_m, (x_m, y_m)), 0.0)

    def _step(self, forward_m: float, turn_rad: float, wait_s: float = 0.0) -> None:
        duration_s = forward_m / _SPEED_M_S + abs(turn_rad) / _TURN_RAD_S + wait_s
        if duration_s < 1e-6:
            return
        self._times_s.append(self._times_s[-1] + duration_s)
        # Odometry overstates distance and veers left, as with one wheel slightly too small.
        for track, error in ((self._true, 0.0), (self._believed, self._drift)):
            x_m, y_m, yaw_rad = track[-1]
            moved_m = forward_m * (1 + error)
            turned_rad = turn_rad + error * (0.1 * forward_m + 0.1 * abs(turn_rad))
            track.append(
                (
                    x_m + moved_m * math.cos(yaw_rad),
                    y_m + moved_m * math.sin(yaw_rad),
                    yaw_rad + turned_rad,
                )
            )
