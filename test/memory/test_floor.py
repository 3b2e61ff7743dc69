"""The floor is the one that the robot stands on."""

import json

import numpy as np
import pytest
import scenes
from support import assert_within

pytest.importorskip("embreex", reason="the simulator needs embreex")

from box_worlds import FLOOR, WALL, Scene, block

from onecanvas_ros import BaseHeight, OneCanvasError
from onecanvas_ros.memory import archive
from onecanvas_ros.memory.floor import find_floor
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA
from onecanvas_ros.sim.world import Box

# 1.4 m up, and looking 35 degrees down at a large table.
STEEP = scenes.seven(scenes.matrix((0, 0, 1.4), y=0.6) @ scenes.matrix_of(scenes.OPTICAL_IN_BODY))
TABLE = Box((0.3, -1.0, 0.68), (2.0, 1.0, 0.72), (150, 110, 60))
CHAIR = block("crate", (2.1, -0.2, 0), (2.5, 0.2, 0.84))
ALONG = [(0, y_m, 0) for y_m in (-0.3, 0, 0.3)]


def at_table(base, table=TABLE, fixed_z_m=0.0):
    scene = Scene(
        CHAIR,
        building=(FLOOR, WALL, table),
        settings={"locate.robot_radius_m": 0.17},
        fixed_from_world=scenes.matrix((0, 0, fixed_z_m)),
    )
    return scene.look(ALONG, mount=STEEP, base=base)


@pytest.mark.parametrize("fixed_z_m", [0, -0.9, 3])
@pytest.mark.parametrize("base", [BaseHeight(1.4), BaseHeight(1.2), BaseHeight(0.9, False)])
def test_a_table_that_fills_the_view_is_not_the_floor(base, fixed_z_m):
    """The bases are on the floor, at an axle that odometry takes for it, and in a walking body."""
    scene = at_table(base, fixed_z_m=fixed_z_m)

    floor, (chair,) = find_floor(scene.memory.keyframes), scene.locate()

    assert floor.is_seen and floor.height_m == pytest.approx(fixed_z_m, abs=0.02)
    assert chair.goal is None or abs(chair.goal.position_m[2] - fixed_z_m) < 0.02


def test_with_only_a_table_in_view_the_base_tells_the_floor_and_there_is_no_goal():
    wide = Box((-1, -4, 0.68), (3.5, 4, 0.72), (150, 110, 60))
    scene = at_table(BaseHeight(1.4), wide)

    assert find_floor(scene.memory.keyframes) == (pytest.approx(0, abs=1e-6), False)
    assert "No floor has been seen" in scene.locate()[0].no_goal_reason
    assert find_floor(at_table(BaseHeight(0.9, False), wide).memory.keyframes) is None


def test_a_lower_landing_in_view_is_not_the_floor():
    landing = Box((-4, -4, -0.1), (1, 4, 0), (9, 9, 9)), Box((1, -4, -0.7), (9, 4, -0.6), (9, 9, 9))

    scene = Scene(building=landing).look(base=BaseHeight(BASE_FROM_CAMERA[2]))

    assert_within(find_floor(scene.memory.keyframes).height_m, 0, 0.02)


def test_a_saved_memory_keeps_its_base(tmp_path):
    archive.save(at_table(BaseHeight(1.4)).memory.keyframes, tmp_path / "m", archive.MapAnchor())

    archive.load(tmp_path / "m", memory := scenes.new_memory())

    assert {each.base for each in memory.keyframes} == {BaseHeight(1.4, True)}
    with pytest.raises(OneCanvasError, match="Give BaseHeight"):
        at_table(BaseHeight(np.nan))


def test_the_doctor_prints_the_floors_height(run, tmp_path):
    def raised(shot):
        shot.tf.transforms[0].transform.translation.z += 0.4

    bag = scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames()[:6], raised))

    assert json.loads(run("doctor", bag, "--json")[1])["floor_height"] == pytest.approx(
        0.4, abs=0.02
    )
    assert "The floor is at z = 0.40 m" in run("doctor", bag)[1]
