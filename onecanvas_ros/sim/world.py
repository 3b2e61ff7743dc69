"""Rooms on a grid, with a door from each to the next, and furniture along their walls."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

WALL_M, HEIGHT_M, DOOR_WIDTH_M, DOOR_HEIGHT_M = 0.12, 2.6, 1.0, 2.05

COLOURS = {
    "red": (200, 40, 35),
    "orange": (235, 130, 25),
    "yellow": (230, 210, 40),
    "green": (45, 160, 65),
    "blue": (45, 85, 205),
    "purple": (130, 55, 175),
    "pink": (240, 130, 185),
    "black": (35, 35, 38),
}
_WOOD, _STEEL, _LINEN, _LEAF = (120, 85, 50), (170, 175, 180), (240, 238, 230), (25, 95, 40)
_LEGS = [(x, x + 0.1, y, y + 0.1, 0, 0.5, _WOOD) for x in (0, 0.9) for y in (0, 0.9)]
# Kind: its usual width, depth and height, and its parts. A part spans shares of the width, the
# depth (from the wall) and the height, and has its own colour or, with None, the thing's.
KINDS: dict[str, tuple[tuple[float, float, float], list[tuple]]] = {
    "chair": (
        (0.45, 0.45, 0.9),
        [*_LEGS, (0, 1, 0, 1, 0.45, 0.55, None), (0, 1, 0, 0.15, 0.55, 1, None)],
    ),
    "table": (
        (1.3, 0.8, 0.75),
        [*((*leg[:5], 0.88, None) for leg in _LEGS), (0, 1, 0, 1, 0.88, 1, None)],
    ),
    "sofa": (
        (1.9, 0.85, 0.85),
        [
            (0, 1, 0, 1, 0, 0.5, None),
            (0, 1, 0, 0.3, 0.5, 1, None),
            *((x, x + 0.1, 0.3, 1, 0.5, 0.75, None) for x in (0, 0.9)),
        ],
    ),
    "bed": (
        (2.0, 0.9, 0.6),
        [(0, 1, 0, 1, 0, 0.75, None), (0.03, 0.22, 0.15, 0.85, 0.75, 1, _LINEN)],
    ),
    "shelf": (
        (0.9, 0.35, 1.8),
        [
            (0, 1, 0, 0.15, 0, 1, None),
            *((0, 1, 0.15, 1, z, z + 0.04, _WOOD) for z in (0, 0.24, 0.48, 0.72, 0.96)),
        ],
    ),
    "fridge": (
        (0.65, 0.65, 1.7),
        [(0, 1, 0, 0.93, 0, 1, None), (0.75, 0.87, 0.93, 1, 0.35, 0.8, _STEEL)],
    ),
    "plant": (
        (0.5, 0.5, 1.1),
        [
            (0.15, 0.85, 0.15, 0.85, 0, 0.4, None),
            (0.44, 0.56, 0.44, 0.56, 0.4, 0.55, _WOOD),
            (0, 1, 0, 1, 0.55, 1, _LEAF),
        ],
    ),
    "lamp": (
        (0.4, 0.4, 1.55),
        [
            (0.1, 0.9, 0.1, 0.9, 0, 0.04, _STEEL),
            (0.42, 0.58, 0.42, 0.58, 0.04, 0.75, _STEEL),
            (0, 1, 0, 1, 0.75, 1, None),
        ],
    ),
    "bin": (
        (0.33, 0.33, 0.45),
        [(0.05, 0.95, 0.05, 0.95, 0, 0.88, None), (0, 1, 0, 1, 0.88, 1, _STEEL)],
    ),
}


@dataclass(frozen=True)
class Box:
    low_m: tuple[float, ...]
    high_m: tuple[float, ...]
    colour: tuple[int, int, int]
    yaw_rad: float = 0.0  # about its own centre


@dataclass(frozen=True)
class Room:
    """The free floor between the walls."""

    low_m: tuple[float, float]
    high_m: tuple[float, float]

    @property
    def centre_m(self) -> np.ndarray:
        return np.add(self.low_m, self.high_m) / 2

    @property
    def area_m2(self) -> float:
        return float(np.subtract(self.high_m, self.low_m).prod())

    def holds(self, points_m: np.ndarray, margin_m: float = 0.0) -> np.ndarray:
        beyond_m = np.abs(points_m[..., :2] - self.centre_m) - (self.high_m - self.centre_m)
        return np.asarray(beyond_m.max(axis=-1) <= margin_m)


@dataclass(frozen=True)
class Thing:
    kind: str
    colour: str
    room: int
    size_m: tuple[float, float, float]
    parts: tuple[Box, ...]

    @property
    def name(self) -> str:
        return f"{self.colour} {self.kind}"

    @cached_property
    def bounds_m(self) -> tuple[np.ndarray, np.ndarray]:
        return np.min([each.low_m for each in self.parts], 0), np.max(
            [each.high_m for each in self.parts], 0
        )

    def distance_m(self, position_m: np.ndarray) -> float:
        """Along the floor, to the nearest point of its outline."""
        low_m, high_m = self.bounds_m
        return math.hypot(
            *(max(low_m[at] - position_m[at], 0, position_m[at] - high_m[at]) for at in (0, 1))
        )


@dataclass(frozen=True)
class World:
    """`doors_m[i]` is the middle of the door between rooms i and i + 1."""

    rooms: tuple[Room, ...]
    doors_m: tuple[tuple[float, float], ...]
    building: tuple[Box, ...]
    things: tuple[Thing, ...]

    def room_at(self, position_m: np.ndarray) -> int | None:
        return next((at for at, room in enumerate(self.rooms) if room.holds(position_m)), None)

    def with_thing_moved(self, index: int, rng: np.random.Generator) -> "World | None":
        """The thing stands elsewhere in its room; None if there is no free place."""
        old = self.things[index]
        new = _place(self, old.kind, old.colour, old.room, old.size_m, rng)
        if new is None:
            return None
        return replace(self, things=(*self.things[:index], new, *self.things[index + 1 :]))


def make_world(
    room_count: int, rng: np.random.Generator, extra_m: float = 0.0, furniture_scale: float = 1.0
) -> World:
    """`extra_m` lengthens both sides of every room."""
    columns = math.ceil(math.sqrt(room_count))
    xs = np.cumsum([0, *rng.uniform(3.8, 8, columns) + extra_m])
    ys = np.cumsum([0, *rng.uniform(3.8, 7, math.ceil(room_count / columns)) + extra_m])
    rooms = []
    for index in range(room_count):
        row, column = divmod(index, columns)
        column = columns - 1 - column if row % 2 else column  # each row runs back the other way
        low_m, high_m = (xs[column], ys[row]), (xs[column + 1] - WALL_M, ys[row + 1] - WALL_M)
        rooms.append(Room(low_m, high_m))
    doors_m = []
    for first, second in pairwise(rooms):
        axis = int(np.abs(second.centre_m - first.centre_m).argmax())
        door_m = first.centre_m + rng.uniform(-0.4, 0.4)
        door_m[axis] = min(first.high_m[axis], second.high_m[axis]) + WALL_M / 2
        doors_m.append((float(door_m[0]), float(door_m[1])))
    building = [box for room in rooms for box in _shell(room, doors_m, rng)]
    world = World(tuple(rooms), tuple(doors_m), tuple(building), ())

    for index in range(room_count):
        kinds = rng.permutation(list(KINDS)).tolist()
        repeated = rng.choice(["chair", "plant", "bin", "lamp"], 2, replace=False).tolist()
        counts = rng.choice([2, 3, 4, 5], 2, replace=False)
        single = [each for each in kinds if each not in repeated][:4]
        wanted = single + np.repeat(repeated, counts).tolist()
        for kind in wanted:
            used = [each.colour for each in world.things if each.kind == kind]
            colour = min(rng.permutation(list(COLOURS)).tolist(), key=used.count)
            scale = furniture_scale * rng.uniform(0.8, 1.15)
            width_m, depth_m, height_m = np.multiply(KINDS[kind][0], scale)
            if thing := _place(world, kind, colour, index, (width_m, depth_m, height_m), rng):
                world = replace(world, things=(*world.things, thing))
    return world


def _shell(room: Room, doors_m: list[tuple[float, float]], rng: np.random.Generator) -> list[Box]:
    """A tiled floor, a ceiling, and this room's half of each wall."""
    half_m = WALL_M / 2
    low_m, high_m = [each - half_m for each in room.low_m], [each + half_m for each in room.high_m]
    paint = tint((215, 210, 200), rng.uniform(-18, 18, 3))
    boxes = [Box((*low_m, HEIGHT_M), (*high_m, HEIGHT_M + 0.1), (235, 235, 235))]
    lines = (np.linspace(low_m[axis], high_m[axis], 9) for axis in (0, 1))
    across, along = (list(pairwise(each)) for each in lines)
    for x0, x1 in across:
        for y0, y1 in along:
            boxes.append(
                Box((x0, y0, -0.1), (x1, y1, 0), tint((150, 140, 125), rng.uniform(-16, 16)))
            )
    for axis in (0, 1):
        for start_m in (low_m[axis], room.high_m[axis]):
            spans = [(low_m[1 - axis], high_m[1 - axis], 0.0)]
            for door_m in doors_m:
                first_m, last_m = (
                    door_m[1 - axis] - DOOR_WIDTH_M / 2,
                    door_m[1 - axis] + DOOR_WIDTH_M / 2,
                )
                if abs(door_m[axis] - start_m) < WALL_M and spans[0][0] < first_m < spans[0][1]:
                    spans = [
                        (spans[0][0], first_m, 0.0),
                        (first_m, last_m, DOOR_HEIGHT_M),
                        (last_m, spans[0][1], 0.0),
                    ]
            for first_m, last_m, bottom_m in spans:
                thick_m, long_m = (start_m, start_m + half_m), (first_m, last_m)
                (x0, x1), (y0, y1) = (long_m, thick_m) if axis else (thick_m, long_m)
                boxes.append(Box((x0, y0, bottom_m), (x1, y1, HEIGHT_M), paint))
    return boxes


def tint(colour: tuple[int, int, int], change: np.ndarray | float) -> tuple[int, int, int]:
    red, green, blue = np.add(colour, change).astype(int).tolist()
    return red, green, blue


def _place(
    world: World,
    kind: str,
    colour: str,
    room_index: int,
    size_m: tuple[float, float, float],
    rng: np.random.Generator,
) -> Thing | None:
    """With its back to a wall, clear of other things and of the doors."""
    room = world.rooms[room_index]
    for _ in range(40):
        axis, far_side = int(rng.integers(2)), bool(rng.integers(2))
        along_m = rng.uniform(room.low_m[1 - axis] + 0.1, room.high_m[1 - axis] - size_m[0] - 0.1)
        wall_m, inward = (room.high_m[axis], -1) if far_side else (room.low_m[axis], 1)
        gap_m = rng.uniform(0.05, 0.25)
        parts = []
        for *shares, own_colour in KINDS[kind][1]:
            wide_m, deep_m, high_m = np.reshape(shares, (3, 2)) * np.array(size_m)[:, None]
            flat_m = [np.sort(wall_m + inward * (gap_m + deep_m)), along_m + wide_m]
            low, high = np.array([*flat_m[:: 1 - 2 * axis], high_m]).T.tolist()
            parts.append(Box(tuple(low), tuple(high), own_colour or COLOURS[colour]))
        thing = Thing(kind, colour, room_index, size_m, tuple(parts))
        low_m, high_m = thing.bounds_m
        others = (each.bounds_m for each in world.things if each.room == room_index)
        if all(
            ((low_m > high + 0.25) | (high_m < low - 0.25))[:2].any() for low, high in others
        ) and all(thing.distance_m(np.array(door_m)) > 1.1 for door_m in world.doors_m):
            return thing
    return None
