"""Locating, against worlds whose geometry is known."""

import dataclasses
import gc
import math
import threading
import weakref

import numpy as np
import pytest
import scenes
from box_worlds import CRATE, FLOOR, LENS, STEPS, WALL, Scene, block
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_within

from onecanvas_ros import Config, Frame, OneCanvasError, Origin, Query
from onecanvas_ros.bench import locate as bench
from onecanvas_ros.core import limits
from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.errors import Code
from onecanvas_ros.core.geometry import pose_matrix
from onecanvas_ros.core.records import MARK
from onecanvas_ros.ingest.messages import IMAGE
from onecanvas_ros.ingest.topic_discovery import plan_cameras
from onecanvas_ros.memory.canvas.placement import build_canvas, marked_token
from onecanvas_ros.objects import Detection
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.marks import pointing
from onecanvas_ros.objects.search import Search
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA
from onecanvas_ros.sim.renderer import Renderer
from onecanvas_ros.sim.world import Box, World

pytest.importorskip("embreex", reason="the simulator needs embreex")


def test_a_box_gets_its_place_size_distance_and_bearing():
    (crate,) = Scene(CRATE).look().locate("the Crates", Origin.at((2.25, -2.4, 1), math.pi))

    assert_within(crate.position_m, (2.25, 0.6, 0.3), 0.06)
    assert_within(crate.size_m, (0.5, 0.8, 0.6), 0.1)
    assert_within((crate.distance_m, crate.bearing_rad), (3.0, -math.pi / 2), 0.05)
    assert (crate.label, crate.sightings, crate.last_seen_ns) == ("crate", 4, 3)
    assert (crate.confidence, crate.depth_estimated) == (pytest.approx(0.9), False)


def test_a_turned_and_distant_fixed_frame_changes_only_the_coordinates():
    utm = scenes.matrix((5e5, 4e6, -1.4), z=0.5)

    (crate,) = Scene(CRATE, fixed_from_world=utm).look().locate()

    assert_within(crate.position_m, (utm @ (2.25, 0.6, 0.3, 1))[:3], 0.06)
    assert_within((*crate.size_m, crate.heading_rad), (0.5, 0.8, 0.6, 0.5), 0.1)
    x_m, y_m, z_m, _ = np.linalg.inv(utm) @ (*crate.goal.position_m, 1)
    assert abs(z_m) < 0.02 and 0.45 < CRATE.distance_m((x_m, y_m)) < 1.5


def test_neighbours_stay_apart_and_a_bag_stays_on_its_couch():
    other = block("crate", (2.0, -0.7, 0), (2.5, 0.1, 0.6))
    couch, bag = (
        block("couch", (2.6, -2.8, 0), (3.4, -1, 0.45)),
        block("bag", (2.7, -1.6, 0.45), (3, -1.2, 0.85)),
    )

    located = Scene(CRATE, other, couch, bag).look().locate("bag, crate, couch")

    assert [each.label for each in located] == ["bag", "crate", "crate", "couch"]
    assert_within([each.position_m[1] for each in located[:3]], (-1.4, -0.3, 0.6), 0.08)


@pytest.mark.parametrize(("as_bed", "label"), [((0, 3), "crate"), ((0, 1, 3, 5, 6), "bed")])
def test_the_label_of_most_sightings_wins_even_if_it_was_not_asked_for(as_bed, label):
    scene = Scene(CRATE).look([*STEPS, *STEPS[:3]])
    for index in as_bed:
        scene.boxes[index] = [dataclasses.replace(scene.boxes[index][0], label="bed")]

    assert [each.label for each in scene.locate("crate, bed")] == [label]
    assert scene.locate("crate" if label == "bed" else "bed") == []


def test_a_thing_without_depth_is_not_placed_on_what_is_behind_it():
    scene = Scene(block("crate", (2.0, 0.2, 0.8), (2.5, 1.0, 1.4))).look(black=True)
    for index, (found,) in enumerate(scene.boxes):
        loose = tuple(np.add(found.box, (-0.02, -0.02, 0.02, 0.02)))
        scene.boxes[index] = [dataclasses.replace(found, box=loose)]

    assert scene.locate() == []


def test_a_box_that_other_views_do_not_confirm_is_dropped():
    scene, alone = Scene(CRATE).look(), Scene(CRATE).look(STEPS[:1])
    scene.boxes[1].append(Detection("couch", 0.99, (0.55, 0.1, 0.8, 0.4)))

    assert scene.locate("couch") == []
    assert len(alone.locate()) == 1  # as for a parked robot, which has nothing to confirm it with


@pytest.mark.parametrize("policy", ["coverage", "rolling"])
@pytest.mark.parametrize("shift_m", [-0.6, -2.0])
def test_a_moved_thing_is_reported_once_at_its_new_place(policy, shift_m):
    scene = Scene(CRATE, settings={"memory.policy": policy}).look()
    assert len(scene.locate()) == 1
    scene.things = (block("crate", (2.0, 0.2 + shift_m, 0), (2.5, 1 + shift_m, 0.6)),)

    (crate,) = scene.look().locate()

    assert_within(crate.position_m, (2.25, 0.6 + shift_m, 0.3), 0.08)
    scene.things = ()
    assert scene.look().locate() == []


def test_a_goal_faces_the_thing_and_gives_way_to_a_low_obstacle():
    (free,) = Scene(CRATE).look().locate()
    x_m, y_m, _ = free.goal.position_m
    step = Box((x_m - 0.2, y_m - 0.2, 0), (x_m + 0.2, y_m + 0.2, 0.15), (0, 0, 0))
    scene = Scene(CRATE, building=(FLOOR, WALL, step)).look()

    goal = scene.locate()[0].goal

    world = World((), (), scene.building, scene.things)
    assert bench.collides(world, free.goal, Config())
    assert not bench.collides(world, goal, Config(locate={"robot_radius_m": 0.45}))
    x_m, y_m, z_m = goal.position_m
    assert_within((goal.yaw_rad, z_m), (math.atan2(0.6 - y_m, 2.25 - x_m), 0), 0.06)


def test_a_goal_is_not_over_a_hole():
    floors = Box((-4, -4, -0.1), (0.8, 4, 0), (9, 9, 9)), Box((1.9, -4, -0.1), (4, 4, 0), (9, 9, 9))

    goal = Scene(CRATE, building=(*floors, WALL)).look().locate()[0].goal

    assert not 0.8 - 0.25 < goal.position_m[0] < 1.9 + 0.25


def test_a_goal_is_not_behind_a_screen():
    screen = Box((1.75, -0.3, 0), (1.8, 1.5, 2), (9, 9, 9))
    beside = [(2.3, -3.5, 1.57), (2.6, -3.0, 1.6), (2.4, -2.2, 1.57)]
    scene = Scene(CRATE, building=(FLOOR, WALL, screen)).look([*STEPS, *beside])

    goal = scene.locate("crate", Origin.at((0, 0.6, 1), 0))[0].goal

    base = scenes.matrix(goal.position_m, z=goal.yaw_rad)
    camera = Renderer(World((), (), scene.building, scene.things), LENS, 160, 120)
    assert (camera.render(base @ pose_matrix(BASE_FROM_CAMERA))[2] == 0).sum() > 500


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"building": (WALL,)}, "No floor has been seen"),  # and the crate's top is none
        (
            {
                "building": (
                    Box((-4, -4, -0.1), (-1.2, 4, 0), (9, 9, 9)),
                    Box((0, -3, -0.1), (1.9, -2.6, 0), (9, 9, 9)),
                    WALL,
                )
            },
            "floor has been seen",
        ),
        ({"settings": {"locate.clearance_m": 2, "locate.standoff_m": 0}}, "no open place 2.3 m"),
    ],
)
def test_without_a_place_to_stand_the_thing_is_reported_with_the_reason(options, reason):
    (crate,) = Scene(CRATE, **options).look().locate()

    assert crate.goal is None and reason in crate.no_goal_reason


def test_estimated_depth_gives_a_goal_only_if_it_is_trusted():
    (wary,) = Scene(CRATE).look(estimated=True).locate()
    trust = {"locate.goals_on_estimated_depth": True}
    (trusting,) = Scene(CRATE, settings=trust).look(estimated=True).locate()

    assert wary.depth_estimated and not wary.goal and "estimated" in wary.no_goal_reason
    assert trusting.goal


def test_each_frame_is_detected_once_and_objects_follow_a_loop_closure():
    scene = Scene(CRATE).look()
    (before,) = scene.locate()
    scene.locate("couch")
    shift = scenes.matrix((0.4, -0.3, 0))

    scene.memory.move([shift @ each.fixed_from_camera for each in scene.memory.keyframes])

    (after,) = scene.locate()
    assert_within(np.subtract(after.position_m, before.position_m), (0.4, -0.3, 0), 0.01)
    assert scene.calls == 4
    scene.look(STEPS[:1]).locate()
    assert scene.calls == 5


def test_the_caches_keep_no_frame_alive_and_few_texts():
    scene = Scene(CRATE).look(STEPS[:1])
    scene.vocabulary = None
    for number in [*range(66), 65, 0]:
        scene.locate(f"crate, thing {number}")
    photo = weakref.ref(scene.memory.keyframes[0].photo)

    scene.memory.clear()
    gc.collect()

    assert photo() is None
    assert scene.calls == 67


def test_a_mark_is_a_token_of_the_thing_even_if_a_query_would_not_choose_its_frames():
    scene = Scene(CRATE, settings={"memory.max_frames": 2}).look()
    scene.look([(0, 0, math.pi), (0, 0, 2.2), (0, 0, -2.2)])
    (crate,) = scene.locate()
    robot = Origin.at((0, 0, 1.1), 0)

    selection = scene.memory.select(Query(f"What is {MARK}?", robot, [crate.mark_m]))

    canvas = build_canvas(selection.keyframes, robot, scene.memory.layout)
    token_m = canvas.points_m[marked_token(canvas, crate.mark_m, 0.5)]
    assert CRATE.distance_m(token_m) < 0.03 and token_m[2] > 0.03 and len(canvas.keyframes) == 2


def test_a_frame_without_a_pose_is_passed_over():
    scene = Scene(CRATE)
    lost = Frame(np.zeros((8, 8, 3), "u1"), np.ones((8, 8)), LENS, np.full((4, 4), np.nan), 0)
    scene.memory.observe(lost)

    with pytest.raises(OneCanvasError, match="No frame with a pose"):
        scene.locate()
    assert len(scene.look().locate()) == 1


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.floats(0, 1)] * 4), min_size=1, max_size=4))
def test_any_boxes_give_finite_objects(boxes):
    scene = Scene(CRATE).look(STEPS[:1])
    scene.boxes[0] = [Detection("crate", 0.95, box) for box in boxes]

    for each in scene.locate():
        assert np.isfinite([*each.position_m, *each.mark_m]).all() and min(each.size_m) > 0


def test_a_noisy_drive_gives_safe_goals_for_most_things():
    trial = bench.toured(Config(), seed=500, rooms=1)

    counts, errors_m = bench.score_objects(trial, bench.locator_of(trial).locate(bench.EVERYTHING))

    assert counts["found"] > counts["things_seen"] / 2 and np.median(errors_m) < 0.15
    assert counts["goals_free_and_in_sight"] == counts["goals_of_real_things"] == counts["found"]
    assert counts["goals_colliding"] == 0


def test_a_nodes_panorama_is_not_taken_for_a_camera():
    with pytest.raises(OneCanvasError, match="no colour image topic"):
        plan_cameras(Config(), {"/robot/onecanvas/panorama": IMAGE}, {})


def test_names_are_tidied_and_matched():
    assert read_names(" The Red  mug, a door,,red mug? ", None) == ("red mug", "door")
    assert read_names("couches, TV, cell phone", ["couch", "tv", "Cell_phone"]) == (
        *("couch", "tv", "Cell_phone"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" , ", "names 0 things"),
        (",".join(map(str, range(limits.LOCATE_NAMES + 1))), "names 33 things"),
        ("x" * 65, "at most 64"),
        ("\x1b[2Jbed", "printable"),
        ("bed\ud800", "printable"),
        ("table", r"not know 'table'. Did you mean 'dining table'\?.*: bed, dining table\."),
    ],
)
def test_bad_names_are_refused(text, message):
    with pytest.raises(OneCanvasError, match=message) as caught:
        read_names(text, ["dining table", "bed"])

    assert caught.value.code == Code.INVALID_QUERY


def test_pointing_words_become_marks_only_with_marks():
    assert pointing("Is this near That?", 2) == f"Is {MARK} near {MARK}?"
    assert pointing("Is @ the one that a@b has?", 1) == f"Is {MARK} the one that a@b has?"
    assert pointing("Is this @ home?", 0) == "Is this @ home?"
    with pytest.raises(OneCanvasError, match="points at 2 things, and has 1 marks"):
        pointing("Is this near that?", 1)


def test_requests_are_settled_while_the_detector_is_stuck_and_its_work_is_kept():
    scene, searches = Scene(CRATE).look(), JobThread("objects", limits.LOCATE_REQUESTS)
    entered, go, detect = threading.Event(), threading.Event(), scene.detect
    scene.detect = lambda *frame: (entered.set(), go.wait(30), detect(*frame))[2]

    def submit(timeout_s):
        robot = Origin.at((0, 0, 1), 0)
        search = Search(
            lambda tell: scene.locator.locate("crate", robot, on_progress=tell),
            scene.locator.memory,
            timeout_s,
        )
        searches.submit(search)
        return search.future

    hasty, *waiting = (submit(600) for _ in range(limits.LOCATE_REQUESTS))
    with pytest.raises(OneCanvasError, match="already under way"):
        submit(600)
    assert entered.wait(30)
    searches.running[0].timeout_s = 0
    searches.sweep()
    assert hasty.exception(0).code == Code.TIMEOUT and not waiting[0].done()
    searches.cancel_all("Stopping.")
    assert {each.exception(0).code for each in waiting} == {Code.CANCELED}
    last = submit(600)
    go.set()

    assert [each.label for each in last.result(30)] == ["crate"]
    assert scene.calls == 4


def test_things_may_be_listed_with_and():
    names = read_names("a backpack and the couch; black and white mug, and a piano", None)

    assert names == ("backpack", "couch", "black and white mug", "piano")
