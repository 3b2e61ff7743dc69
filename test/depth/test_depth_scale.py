"""Refining the scale of depth that is wrong by a known factor."""

import dataclasses
from functools import cache

import numpy as np
import pytest
import scenes

from onecanvas_ros import Frame
from onecanvas_ros.bench import depth_scale
from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL
from onecanvas_ros.core.records import BaseHeight
from onecanvas_ros.depth.scale import ScaleRefiner
from onecanvas_ros.sim import box_room
from onecanvas_ros.sim.camera import lens, pixel_rays

SEEDS = range(1000, 1003)
drives = cache(depth_scale.drives)


def factors(frames, wrong_by, height_m=None):
    """What is left of the error after each frame's refinement."""
    refiner, base = ScaleRefiner(), BaseHeight(height_m) if height_m else None
    spoilt = [
        dataclasses.replace(each, depth_m=each.depth_m * wrong_by, base=base) for each in frames
    ]
    return wrong_by * np.array([refiner.factor(each) for each in spoilt])


def test_the_scale_of_the_real_lounge_is_recovered_within_three_percent(data):
    results = depth_scale.score_refinement(scenes.lounge_frames(), SEEDS)

    for case in ("one_factor", "jittering_factor", "factor_for_each_frame"):
        assert results[case]["median_error_before"] > 0.1
        assert results[case]["median_error"] < 0.03, case


@pytest.mark.parametrize("name", ["turning_on_the_spot", "driving_straight", "blank_wall"])
@pytest.mark.parametrize("factor", [0.6, 0.9, 1.0, 1.04, 1.6])
def test_no_motion_makes_a_frame_worse(name, factor):
    errors = depth_scale.scale_errors(
        drives()[name], [factor] * 12, 0.1, np.random.default_rng(1000)
    )

    assert (errors[:, 1] <= errors[:, 0]).all()


@pytest.mark.parametrize("name", ["turning_on_the_spot", "blank_wall"])
def test_where_neither_cue_can_tell_the_depth_is_left_alone(name):
    height_m = 1.1 if name == "blank_wall" else None

    assert (factors(drives()[name], 1.4, height_m) == 1.4).all()


@pytest.mark.parametrize("wrong_by", [0.6, 1.6])
def test_either_cue_alone_gives_the_scale(wrong_by):
    by_floor = factors(drives()["turning_on_the_spot"], wrong_by, 1.1)
    by_motion = factors(drives()["driving_straight"], wrong_by)[2:]

    np.testing.assert_allclose(by_floor, 1, atol=0.01)
    np.testing.assert_allclose(by_motion, 1, atol=0.03)


def test_what_was_learnt_on_the_way_holds_in_front_of_a_blank_wall():
    left = factors(drives()["driving_straight"] + drives()["blank_wall"][:3], 1.3, 1.1)

    np.testing.assert_allclose(left[-3:], 1, atol=0.02)


def test_half_a_degree_of_error_in_each_heading_does_little_harm():
    turns = np.random.default_rng(1000).normal(0, 0.009, 12)
    shaky = [
        dataclasses.replace(each, fixed_from_camera=each.fixed_from_camera @ scenes.matrix(y=turn))
        for each, turn in zip(drives()["curve"], turns, strict=True)
    ]

    assert np.median(abs(factors(shaky, 1.4) - 1)) < 0.03


def test_spinning_wheels_tell_nothing():
    first, *others = drives()["driving_straight"]
    stuck = [
        dataclasses.replace(first, fixed_from_camera=each.fixed_from_camera) for each in others
    ]

    assert (factors(stuck, 1.0) == 1).all()


def test_motion_overrules_a_wrong_camera_height():
    left = factors(drives()["driving_straight"], 1.3, height_m=0.8)

    np.testing.assert_allclose(left[3:], 1, atol=0.03)


@pytest.mark.parametrize(
    ("top_m", "width_m"), [(0.75, 3.0), (0.35, 0.7)], ids=["wide table", "low table"]
)
def test_a_table_is_not_taken_for_the_floor(top_m, width_m):
    pose = scenes.matrix((0, 0, 1.5), y=0.7) @ BODY_FROM_OPTICAL
    table = (0.2, -width_m, 0), (4.5, width_m, top_m), (90, 60, 30)
    camera = lens(160, 120)
    frame = Frame(*box_room.render(pose, pixel_rays(camera, 160, 120), [table]), camera, pose, 0)

    assert factors([frame], 1.0, 1.5) == [1]


def test_odd_frames_are_left_alone():
    first = drives()["curve"][0]
    odd = [
        dataclasses.replace(first, depth_m=first.depth_m * np.nan),
        dataclasses.replace(first, rgb=first.rgb[:1, :3], depth_m=np.ones((1, 1))),
        dataclasses.replace(first, fixed_from_camera=np.full((4, 4), np.nan)),
    ]

    assert (factors([*odd, *odd], 1.0, 1.1) == 1).all()
