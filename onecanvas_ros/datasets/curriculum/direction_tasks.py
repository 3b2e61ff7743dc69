"""Tasks that ask where a target lies, for someone who stands and faces somewhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from onecanvas_ros.datasets.curriculum.boxes import random_boxes
from onecanvas_ros.datasets.curriculum.host_scenes import Setting
from onecanvas_ros.datasets.curriculum.problem import Problem, multiple_choice

_TRIES = 192
_APART_M = 0.3


@dataclass(frozen=True)
class Sectors:
    """Labels for bearings, in degrees clockwise from ahead.

    Attributes:
        ends: where each label's sector ends. The first starts where the last ends, a turn earlier.
        is_clear: whether bearings from -180 to 180 are far enough from the borders.
        wording: the options as the question lists them.
    """

    labels: Sequence[str]
    ends: Sequence[float]
    is_clear: Callable[[np.ndarray], np.ndarray]
    wording: str = ""

    def of(self, bearings: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.ends, self.ends[-1] - (self.ends[-1] - bearings) % 360)


def _off(bearings: np.ndarray, period: float) -> np.ndarray:
    """Degrees from the nearest multiple of the period."""
    return np.abs((bearings + period / 2) % period - period / 2)


def _clear_of_back(bearings: np.ndarray) -> np.ndarray:
    from_border = np.cos(np.radians(bearings)) - math.cos(math.radians(135))
    return (np.abs(bearings) >= 15) & (np.abs(from_border) >= math.sin(math.radians(15)))


EASY = Sectors(("left", "right"), (0, 180), lambda b: _off(b, 180) >= 15, "left or the right")
MEDIUM = Sectors(("left", "right", "back"), (0, 135, 225), _clear_of_back, "back, left, or right")
HARD = Sectors(
    ("back-left", "front-left", "front-right", "back-right"),
    (-90, 0, 90, 180),
    lambda bearings: _off(bearings, 90) >= 15,
    "front-left, front-right, back-left, or back-right",
)
FOUR_WAY = Sectors(
    ("front", "right", "back", "left"),
    (45, 135, 225, 315),
    lambda bearings: _off(bearings, 90) <= 30,
    "front, back, left, or right",
)
CAMERA_EASY = replace(EASY, wording="left or right")
CAMERA_MEDIUM = replace(MEDIUM, wording="left, right, or back")
_CLOCK = Sectors(
    [f"{hour} o'clock" for hour in range(1, 13)],
    range(45, 376, 30),
    lambda bearings: _off(bearings, 30) <= 7.5,
)


def _bearings(ahead: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """Degrees clockwise, seen from above, between vectors (..., 2 or 3)."""
    (ax, ay), (tx, ty) = ((each[..., 0], each[..., 1]) for each in (ahead, towards))
    return np.degrees(np.arctan2(ay * tx - ax * ty, ax * tx + ay * ty))


def _centres(
    setting: Setting, rng: np.random.Generator, sectors: Sectors, label: int, count: int
) -> np.ndarray | None:
    """Host points for the observer, what it faces, and the target. With two, it faces +y."""
    chosen = rng.integers(len(setting.points_m), size=(count, _TRIES))
    points_m, frames = setting.points_m[chosen], setting.frame_index[chosen]
    steps_m = points_m[1:] - points_m[0]
    bearings = _bearings(steps_m[0] if count == 3 else np.array([0.0, 1.0]), steps_m[-1])
    fits = sectors.is_clear(bearings) & (sectors.of(bearings) == label)
    fits &= (np.hypot(steps_m[..., 0], steps_m[..., 1]) >= _APART_M).all(axis=0)
    fits &= (frames != np.roll(frames, 1, axis=0)).all(axis=0)
    fits &= np.linalg.norm(points_m[-1] - points_m[-2], axis=1) >= _APART_M
    return points_m[:, fits.argmax()] if fits.any() else None


def _standing(
    sectors: Sectors,
    setting: Setting,
    rng: np.random.Generator,
    label: int,
    wording: tuple[str, str],
) -> Problem | None:
    centres_m = _centres(setting, rng, sectors, label, 3)
    if centres_m is None:
        return None
    boxes = random_boxes(3, rng).at(centres_m)
    while boxes.sides_m.max(axis=1).min() >= 0.07:
        stand, faced, target = boxes.points()
        ahead, towards = faced - stand[:, None], target - stand[:, None]
        if (sectors.of(_bearings(ahead[:, :, None], towards[:, None])) == label).all():
            return Problem(*wording, boxes, range(3), centred=range(3))
        boxes = replace(boxes, sides_m=np.minimum(boxes.sides_m, 0.6 * boxes.sides_m.max()))
    return None


def direction(
    sectors: Sectors, setting: Setting, rng: np.random.Generator, label_draw: float
) -> Problem | None:
    label = int(label_draw * len(sectors.labels))
    question = (
        "If you are standing at @ and facing @, with the target at @, is the target to the "
        f"{sectors.wording}?"
    )
    wording = multiple_choice(question, sectors.labels, sectors.labels[label], rng)
    return _standing(sectors, setting, rng, label, wording)


def clock(setting: Setting, rng: np.random.Generator, label_draw: float) -> Problem | None:
    label = int(label_draw * 12)
    question = (
        "If you are standing at @ and facing @, in what o'clock direction is @? Answer with an "
        'hour from 1 to 12 (e.g. "3 o\'clock").'
    )
    return _standing(_CLOCK, setting, rng, label, (question, _CLOCK.labels[label]))


def from_camera(
    sectors: Sectors, setting: Setting, rng: np.random.Generator, label_draw: float
) -> Problem | None:
    """The canvas faces as a camera does, so "front" is farther from that camera."""
    label = int(label_draw * len(sectors.labels))
    centres_m = _centres(setting, rng, sectors, label, 2)
    if centres_m is None:
        return None
    question = f"From the camera's perspective, is @ to @'s {sectors.wording}?"
    return Problem(
        *multiple_choice(question, sectors.labels, sectors.labels[label], rng),
        replace(random_boxes(2, rng, upright=True), centres_m=centres_m, sides_m=np.zeros((2, 3))),
        [1, 0],
        centred=[0, 1],
        solid=False,
    )
