"""A real recording, against figures that were worked out from its plain files."""

import json

import numpy as np
import pytest
import scenes
from support import assert_within

from onecanvas_ros import Origin, Replay
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.memory.canvas.placement import build_canvas


@pytest.fixture(scope="module")
def lounge(data):
    folder = data / "hololens_lounge"
    settings = {"memory.max_frames": 40, "model.image_size": "native"}
    ingest, canvas = scenes.replayed(folder / "lounge_bag", settings)
    return ingest, canvas, json.loads((folder / "facts.json").read_text())


def test_tf_at_each_stamp_gives_the_true_poses(lounge):
    poses = [each.fixed_from_camera for each in lounge[1].keyframes]

    assert_within(poses, [each.fixed_from_camera for each in scenes.lounge_frames()], 1e-6)


def test_known_pixels_lift_to_their_known_points(data, lounge):
    memory, frames = scenes.new_memory({"memory.check_geometry": False}), []
    memory.observe = lambda frame, replace: frames.append(frame)
    with Replay(data / "hololens_lounge" / "lounge_bag", memory) as replay:
        replay.play()

    for known in lounge[2]["points"]:
        frame, (u, v) = frames[known["frame"]], known["pixel"]
        point_m = frame.fixed_from_camera @ [*frame.intrinsics.lift(u, v, frame.depth_m[v, u]), 1]
        assert_within(point_m[:3], known["world"], 1e-3)


def test_tokens_lie_on_the_known_walls_and_floor(lounge):
    _, canvas, facts = lounge
    rows, columns = np.divmod(canvas.cell_index, 17)
    u, v = (columns + 0.5) * 540 / 17, (rows + 0.5) * 360 / 11

    for wall in facts["walls"]:
        u0, v0, u1, v1 = wall["box_u0_v0_u1_v1"]
        on = (canvas.frame_index == wall["frame"]) & (u0 < u) & (u < u1) & (v0 < v) & (v < v1)
        off_m = (canvas.points_m[on] - wall["point"]) @ wall["normal_towards_camera"]
        assert on.sum() >= 5
        assert np.median(np.abs(off_m)) < 0.01
    heights_m = canvas.points_m[:, 2]
    assert abs(np.median(heights_m[heights_m < 0.1])) < 0.01


def test_things_lie_at_their_known_bearings_from_the_robot(lounge):
    ingest, canvas, facts = lounge
    final = facts["final_pose"]
    origin = ingest.robot_origin(round(final["stamp"] * 1e9), 0)
    expected = Origin.at(final["camera_xyz"], np.radians(final["base_yaw_deg"]))
    assert_within(
        [*origin.position_m, origin.yaw_rad], [*expected.position_m, expected.yaw_rad], 1e-3
    )

    situated = build_canvas(canvas.keyframes, origin, TokenLayout())

    for known in facts["points"]:
        nearest = np.linalg.norm(situated.points_m - known["world"], axis=1).argmin()
        left_deg = (50 - situated.position_ids[2, nearest]) * 3.6
        assert abs((left_deg - known["from_final_pose"]["bearing_deg"] + 180) % 360 - 180) < 4


def test_the_doctor_finds_no_problem(data, lounge, run):
    status, out, _ = run("doctor", data / "hololens_lounge" / "lounge_bag", "--json")

    report = json.loads(out)
    assert (status, report["ok"], report["problems"]) == (0, True, [])
    assert report["topics"] == lounge[2]["bag_message_counts"]
