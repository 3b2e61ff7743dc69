"""Scenes of simple solids on a plane, and their pictures. x is right, y away from the camera."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from onecanvas_ros.core.geometry import orbit
from onecanvas_ros.datasets.orthomind import blocks
from onecanvas_ros.datasets.orthomind.cameras import photograph
from onecanvas_ros.datasets.orthomind.splits import split_of

# Width, depth and height at size 1.
SHAPES = {
    "cube": (1, 1, 1),
    "sphere": (1, 1, 1),
    "cuboid": (1.5, 0.8, 1),
    "cylinder": (1, 1, 1.2),
    "cone": (1, 1, 1.5),
    "square pyramid": (1, 1, 1.3),
}
SIZES = {"smaller": 1, "bigger": 2}
COLOURS = {**blocks.COLOURS, "black": (0, 0, 0)}
_UNCOLOURED, _FLOOR = (225, 225, 225), (125, 115, 100)
_REACH, _GAP, _TRIES, _REUSE = 8.0, 4.0, 100, 0.6
_LIGHT = np.array([-0.48, -0.36, 0.8])
# With the authors' 24 mm lens a small solid spans 10 of 400 pixels. This one just fits the floor.
_CAMERA, _FOCAL_HEIGHTS = orbit(np.array([0, -0.6, 0]), 32, -90, 45), 1.62


@dataclass(frozen=True)
class Solid:
    """`colour` is empty in a plain scene."""

    shape: str
    size: str
    colour: str
    centre: tuple[float, float]
    yaw_rad: float


def _kinds(coloured: bool, rng: np.random.Generator) -> list[tuple[str, str, str]]:
    free = list(product(SHAPES, SIZES, COLOURS if coloured else [""]))
    kinds: list[tuple[str, str, str]] = []
    for _ in range(rng.integers(2, 21 if coloured else 13)):
        present = {each[0] for each in kinds} if coloured and rng.random() < _REUSE else set()
        choices = [each for each in free if each[0] in present] or free
        kinds.append(choices[rng.integers(len(choices))])
        free.remove(kinds[-1])
    return kinds


def draw_scene(coloured: bool, split: str, rng: np.random.Generator) -> list[Solid]:
    """Scenes with the same set of shapes, sizes and colours fall in the same split."""
    while True:
        kinds = _kinds(coloured, rng)
        radii = np.array([max(SHAPES[shape][:2]) * SIZES[size] / 2 for shape, size, _ in kinds])
        centres = np.empty(0, complex)
        for at, radius in enumerate(radii):
            tried = rng.uniform(-_REACH, _REACH, 2 * _TRIES).view(complex)
            fits = (np.abs(tried[:, None] - centres) >= radii[:at] + radius + _GAP).all(axis=1)
            if not fits.any():
                break
            centres = np.append(centres, tried[fits.argmax()])
        if len(centres) > 1 and split_of(sorted(kinds[: len(centres)])) == split:
            return [
                Solid(*kind, (centre.real, centre.imag), rng.uniform(0, math.tau))
                for kind, centre in zip(kinds, centres.tolist(), strict=False)
            ]


@cache
def _mesh(shape: str) -> tuple[np.ndarray, np.ndarray]:
    """(T, 3, 3) triangles and (T, 3) outward normals, standing on the origin."""
    square = shape in ("cube", "cuboid", "square pyramid")
    angles = np.linspace(0, math.tau, 4 if square else 20, endpoint=False) + math.pi / 4
    radius = math.sqrt(0.5) if square else 0.5
    if shape == "sphere":
        rings = [(math.sin(a), (1 - math.cos(a)) / 2) for a in np.linspace(0, math.pi, 11)]
    else:
        rings = [(1, 0), (0 if shape in ("cone", "square pyramid") else 1, 1)]
    points = [
        (radius * share * math.cos(angle), radius * share * math.sin(angle), z)
        for share, z in rings
        for angle in angles
    ]
    hull = ConvexHull(np.array(points) * SHAPES[shape])
    return hull.points[hull.simplices], hull.equations[:, :3]


def picture(scene: list[Solid], size: tuple[int, int]) -> np.ndarray | None:
    """None if a solid does not show."""
    meshes, colours = [], []
    for solid in scene:
        cosine, sine = math.cos(solid.yaw_rad), math.sin(solid.yaw_rad)
        turn = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
        triangles, normals = _mesh(solid.shape)
        meshes.append(triangles @ turn * SIZES[solid.size] + (*solid.centre, 0))
        light = 0.7 + 0.3 * normals @ turn @ _LIGHT
        # Lighten every colour, so that shading shows on black solids too.
        paint = 0.82 * np.array(COLOURS.get(solid.colour, _UNCOLOURED)) + 45
        colours.append(light[:, None] * paint)
    hit = photograph(meshes, _CAMERA, _FOCAL_HEIGHTS * min(size[1], 0.75 * size[0]), size)
    owners = np.repeat(np.arange(len(scene)), [len(each) for each in meshes])
    if len(np.unique(owners[hit[hit >= 0]])) < len(scene):
        return None
    return np.concatenate([*colours, [_FLOOR]]).astype(np.uint8).take(hit, axis=0)
