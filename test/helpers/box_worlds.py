"""Worlds of boxes, seen by a camera at chosen poses and by a detector that knows the truth."""

import numpy as np
import scenes

from onecanvas_ros import Frame
from onecanvas_ros.core.geometry import pose_matrix
from onecanvas_ros.objects import Detection, Locator
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, lens
from onecanvas_ros.sim.renderer import Renderer
from onecanvas_ros.sim.world import Box, Thing, World

LENS = lens(160, 120)
FLOOR = Box((-4, -4, -0.1), (4, 4, 0), (120, 120, 120))
WALL = Box((3.5, -4, 0), (3.6, 4, 2.5), (200, 200, 200))
# x, y and heading: a few steps towards the wall.
STEPS = [(-2.0, 0.0, 0.0), (-1.5, 0.6, -0.2), (-1.0, -0.5, 0.2), (-0.5, 0.0, 0.1)]


def block(kind, low_m, high_m):
    return Thing(kind, "red", 0, (0, 0, 0), (Box(low_m, high_m, (200, 40, 35)),))


CRATE = block("crate", (2.0, 0.2, 0), (2.5, 1.0, 0.6))


class Scene:
    """A camera at chosen poses, and a detector that knows the true boxes."""

    vocabulary, min_score = ("crate", "couch", "bed", "bag"), 0.5

    def __init__(self, *things, building=(FLOOR, WALL), settings=None, fixed_from_world=None):
        self.things, self.building = things, building
        self.fixed_from_world = np.eye(4) if fixed_from_world is None else fixed_from_world
        self.memory = scenes.new_memory(settings)
        self.locator = Locator(self.memory, self)
        self.boxes, self.calls = [], 0

    def look(self, poses=STEPS, estimated=False, black=False, mount=BASE_FROM_CAMERA, base=None):
        renderer = Renderer(World((), (), self.building, self.things), LENS, 160, 120)
        for x_m, y_m, yaw_rad in poses:
            pose = scenes.matrix((x_m, y_m, 0), z=yaw_rad) @ pose_matrix(mount)
            rgb, depth_m, owners = renderer.render(pose)
            owners[depth_m == 0], found = -1, []  # this world has a sky
            for index in np.unique(owners[owners >= 0]):
                rows, columns = (owners == index).nonzero()
                box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
                found.append(
                    Detection(self.things[index].kind, 0.9, tuple(box / np.tile((160, 120), 2)))
                )
            depth_m[black & (owners >= 0)] = 0
            placed = self.fixed_from_world @ pose
            self.memory.observe(
                Frame(rgb, depth_m, LENS, placed, len(self.boxes), estimated=estimated, base=base)
            )
            self.boxes.append(found)
        return self

    def detect(self, keyframe, names):
        self.calls += 1
        return self.boxes[keyframe.stamp_ns]

    def locate(self, text="crate", *robot):
        return self.locator.locate(text, *robot)
