"""Stacks of boxes in an empty room, and keyframes of them."""

import math

import numpy as np

from onecanvas_ros import Frame, Origin
from onecanvas_ros.core.geometry import looking_at
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.memory.keyframes import make_keyframe
from onecanvas_ros.sim.camera import lens
from onecanvas_ros.sim.renderer import Renderer
from onecanvas_ros.sim.world import Box, World

CUBE = 0.3, 0.3, 0.3
BROWN, RED, BLUE = (190, 150, 105), (220, 30, 30), (30, 30, 220)
ROOM = [Box((-5, -5, -0.1), (5, 5, 0), (120, 120, 120))]
ROOM += [Box((x, -5, 0), (x + 0.1, 5, 3), (220, 220, 220)) for x in (-5, 5)]
ROOM += [Box((-5, y, 0), (5, y + 0.1, 3), (220, 220, 220)) for y in (-5, 5)]
ROUND = range(10, 360, 45)
# A stack's own axes are the fixed frame's here, so its front is the side towards +y.
FRONT = Origin.at((0.3, 2.2, 1.1), -math.pi / 2)
STEPS = [[3, 1, 0], [1, 0, 2]]


def boxes(heights, size=CUBE, seams=True, base_m=0.0):
    """Centred on the origin. With seams, neighbours differ in shade."""
    heights = np.array(heights)
    corner = np.array([*np.multiply(heights.shape, size[:2]) / -2, base_m])
    return [
        Box(
            tuple(corner + cell * size),
            tuple(corner + (cell + 1) * size),
            tuple(np.subtract(BROWN, 50 * (seams and cell.sum() % 2))),
        )
        for cell in np.argwhere(heights[..., None] > np.arange(heights.max()))
    ]


def look(things, bearings=ROUND, height_m=1.1):
    """Keyframes with noisy depth, from these bearings in degrees round the origin."""
    camera, rng = lens(320, 240), np.random.default_rng(0)
    renderer, keyframes = Renderer(World((), (), (*ROOM, *things), ()), camera, 320, 240), []
    for bearing in np.radians(list(bearings)):
        position_m = np.array([2.2 * math.cos(bearing), 2.2 * math.sin(bearing), height_m])
        pose = looking_at(position_m, np.array([0, 0, 0.5]))
        rgb, depth_m, _ = renderer.render(pose)
        depth_m += 0.002 * depth_m**2 * rng.standard_normal(depth_m.shape, np.float32)
        keyframes.append(make_keyframe(Frame(rgb, depth_m, camera, pose, 0), TokenLayout(), 76_800))
    return keyframes
