"""Questions for training on a simulated drive: the simulator's own, many at a time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from onecanvas_ros.core.records import Origin
from onecanvas_ros.sim import questions
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.sim.world import COLOURS, KINDS, World
from onecanvas_ros.training.packing import Exchange

FIRST_SEED = 1_000_000_000  # smaller seeds are never trained on, and are left for testing
BESIDE = {
    "front": "What is in front of me?",
    "left": "What is on my left?",
    "behind": "What is behind me?",
    "right": "What is on my right?",
}
PRESENCE = "Is there a {thing} in this room?"
SEEN = "Is there a {thing}?"  # in any room; answering checks each named thing with this
NAMES = [f"{colour} {kind}" for kind in KINDS for colour in COLOURS]
_FEW_TOKENS = 6
_SHARES = {
    "direction": 4,
    "distance": 8,
    "nearest": 6,
    "count": 6,
    "size": 2,
    "room_area": 1,
    "appearance_order": 6,
    "beside": 1,
    "presence": 4,
    "seen": 8,
}


def training_drive(number: int, furniture_scale: float = 1.0) -> Drive:
    """Mostly the default three rooms; also fewer and more, and second visits."""
    rng = np.random.default_rng(number)
    rooms = int(rng.choice([1, 2, 3, 4, 6], p=[0.05, 0.1, 0.6, 0.15, 0.1]))
    seconds = rng.choice([60, 100], p=[0.8, 0.2]) if rooms > 1 else 20
    return Drive(
        Scenario(FIRST_SEED + number, float(seconds), rooms, furniture_scale=furniture_scale)
    )


def moments_s(drive: Drive, times_s: np.ndarray) -> list[float]:
    """Those of the times at which there is something to ask."""
    return [
        at_s
        for at_s in times_s.tolist()
        if next(questions.candidates(drive, at_s, drive.route.pose(at_s)), None)
    ]


def lesson(
    drive: Drive,
    at_s: float,
    count: int,
    rng: np.random.Generator,
    shown_m: np.ndarray | None = None,
) -> tuple[Origin, list[Exchange]]:
    """About `count` questions, from where the robot stands but facing anywhere.

    Given the canvas's (N, 3) points, some ask whether a thing is on it.
    """
    pose = drive.route.pose(at_s)
    pose[2] = rng.uniform(-math.pi, math.pi)
    pools: dict[str, list[Exchange]] = defaultdict(list)
    for each in questions.candidates(drive, at_s, pose):
        pools[each.type].append(Exchange(each.question, each.answer, each.type))
    pools["beside"] = list(_beside(drive, at_s, pose))
    pools["presence"] = list(_presence(drive, at_s, pose, rng))
    if shown_m is not None:
        pools["seen"] = list(_seen(drive.world_at(at_s), shown_m, rng))
    # Most kinds stand alone, so two of those will do, and the others count twice.
    single = [each for each in pools["count"] if each.answer == "1"]
    several = [each for each in pools["count"] if each.answer != "1"]
    pools["count"] = 2 * several + [single[at] for at in rng.permutation(len(single))[:2]]
    pools["count"] += list(_none(drive, at_s, pose))[:2]
    exchanges = []
    for kind, share in _SHARES.items():
        wanted = int(count * share / sum(_SHARES.values()) + rng.random())
        exchanges += [pools[kind][at] for at in rng.permutation(len(pools[kind]))[:wanted]]
    return origin_at(pose), exchanges or pools["room_area"]


def origin_at(pose: np.ndarray) -> Origin:
    """That of a robot at (x, y, heading)."""
    return Origin.at((pose[0], pose[1], BASE_FROM_CAMERA[2]), pose[2])


def _beside(drive: Drive, at_s: float, pose: np.ndarray) -> Iterator[Exchange]:
    """The nearest thing of this room within 30° of each direction."""
    world = drive.world_at(at_s)
    room = world.room_at(pose)
    here = [each for each in world.things if each.room == room]
    nearest = dict.fromkeys(BESIDE, "nothing")
    for thing in sorted(here, key=lambda each: -each.distance_m(pose)):
        nearest[questions.side_of(thing, pose)] = thing.name
    return (Exchange(text, nearest[side], "beside") for side, text in BESIDE.items())


def _none(drive: Drive, at_s: float, pose: np.ndarray) -> Iterator[Exchange]:
    """Counts of the kinds that this room lacks, from one that varies with the time."""
    world = drive.world_at(at_s)
    here = {each.kind for each in world.things if each.room == world.room_at(pose)}
    for kind in np.roll(list(KINDS), round(2 * at_s)).tolist():
        if kind not in here:
            text = questions.PHRASINGS["count"].format(things=questions.plural(kind))
            yield Exchange(text, "0", "count")


def _seen(world: World, shown_m: np.ndarray, rng: np.random.Generator) -> Iterator[Exchange]:
    """About things on the canvas, in any room, and as many that are not in the building."""
    tokens: Counter[str] = Counter()
    shown_m = shown_m[shown_m[:, 2] > 0.02]
    for thing in world.things:
        low_m, high_m = thing.bounds_m
        tokens[thing.name] += int(
            ((shown_m > low_m - 0.01) & (shown_m < high_m + 0.01)).all(1).sum()
        )
    # Those with few tokens are the ones that get overlooked, so they are asked about more often.
    seen = [name for name, n in tokens.items() if n for _ in range(4 if n <= _FEW_TOKENS else 1)]
    unseen = [each for each in rng.choice(NAMES, len(seen)).tolist() if each not in tokens]
    for name in [*seen, *unseen]:
        yield Exchange(SEEN.format(thing=name), "yes" if name in seen else "no", "seen")


def _presence(
    drive: Drive, at_s: float, pose: np.ndarray, rng: np.random.Generator
) -> Iterator[Exchange]:
    """About things seen in this room, things seen elsewhere, and a few of any name."""
    world = drive.world_at(at_s)
    room = world.room_at(pose)
    here = {each.name for each in world.things if each.room == room}
    seen = [each.name for each, s in zip(world.things, drive.seen_s, strict=True) if s < at_s]
    for name in [*seen, *(each for each in rng.choice(NAMES, 6).tolist() if each not in here)]:
        yield Exchange(PRESENCE.format(thing=name), "yes" if name in here else "no", "presence")
