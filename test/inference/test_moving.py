"""A moving robot's last canvas answers what is the same from anywhere, while it still can."""

import dataclasses

import pytest
import scenes
from support import tiny_config

pytest.importorskip("embreex", reason="the simulator needs embreex")

from onecanvas_ros import Engine, Frame, Origin, Query
from onecanvas_ros.core.geometry import pose_matrix
from onecanvas_ros.core.records import BaseHeight
from onecanvas_ros.inference.presence import QuestionReader
from onecanvas_ros.inference.questions.parser import QuestionParser
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, lens
from onecanvas_ros.sim.drive import Drive, Scenario
from onecanvas_ros.sim.renderer import Renderer

WORLD = Drive(Scenario(3, rooms=2)).worlds[0][1]
HERE, THERE = (each.centre_m for each in WORLD.rooms)
SIZE = "What is the size of this room, in square meters?"


class Robot:
    def __init__(self, model):
        model.drop_cache()
        self.engine, self.at_s = Engine(tiny_config({"query.check_presence": False}), model), 0

    def turn(self, at_m, world=WORLD, views=8):
        renderer = Renderer(world, lens(160, 120), 160, 120)
        for view in range(views):
            pose = scenes.matrix((*at_m, 0), z=0.8 * view) @ pose_matrix(BASE_FROM_CAMERA)
            self.at_s += 0.5
            rgb, depth_m, _ = renderer.render(pose)
            frame = Frame(rgb, depth_m, lens(160, 120), pose, self.at_s * 1e9, base=BaseHeight(1.1))
            self.engine.memory.observe(frame)

    def reuses(self, at_m, question=SIZE, from_robot=True):
        origin, stamp_ns = Origin.at((*at_m, 1.1), self.at_s), round(self.at_s * 1e9)
        query = Query(question, origin, (), 1, 0, stamp_ns, from_robot=from_robot)
        return self.engine.ask(query).cache_hit


@pytest.fixture
def robot(tiny_model):
    robot = Robot(tiny_model)
    robot.turn(HERE)
    assert not robot.reuses(HERE)
    return robot


def test_only_what_is_the_same_from_anywhere_reuses_it(robot):
    robot.turn(HERE + 0.3, views=3)

    assert robot.reuses(HERE + 0.3)
    assert not robot.reuses(HERE + 0.2, from_robot=False)
    assert not robot.reuses(HERE + 0.1, "What is on my left?")


def test_it_does_not_serve_another_room_nor_for_ever(robot):
    robot.turn(THERE)
    assert not robot.reuses(THERE)
    assert not robot.reuses(HERE)  # though it shows both
    assert robot.reuses(HERE + 0.2)
    robot.at_s += 30
    robot.engine.memory.confirm(round(robot.at_s * 1e9))
    assert not robot.reuses(HERE + 0.4)


def test_it_does_not_serve_after_a_change_or_a_clear(robot):
    robot.turn(HERE, dataclasses.replace(WORLD, things=WORLD.things[1:]))
    assert not robot.reuses(HERE + 0.2)
    robot.engine.memory.clear()
    robot.turn(HERE)
    assert not robot.reuses(HERE + 0.4)


def test_it_does_not_serve_once_more_of_the_room_has_been_seen(tiny_model):
    robot = Robot(tiny_model)
    robot.turn(HERE, views=4)
    robot.reuses(HERE)

    robot.turn(HERE)

    assert not robot.reuses(HERE + 0.2)


def test_the_parser_tells_which_questions_are_the_same_from_anywhere(parser_model):
    reader = QuestionReader(QuestionParser(parser_model))
    same = (
        "How many chairs are there?",
        "How tall is the lamp?",
        "How far is the bed from the door?",
    )
    others = (
        *("How far is the bed?", "How many chairs are on my left?", "Describe the room."),
        *("How big is the nearest table?", "How many chairs are within 2 m of me?"),
    )

    assert [each for each in (*same, *others) if reader.is_same_anywhere(each)] == list(same)
