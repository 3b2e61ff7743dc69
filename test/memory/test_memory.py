"""The coverage policy, on simulated drives whose true geometry is known."""

import dataclasses

import numpy as np
import pytest
import scenes

pytest.importorskip("embreex", reason="the simulator's ray caster has no build for this machine")

from onecanvas_ros import Config, Origin, Query
from onecanvas_ros.bench.memory import (
    Trial,
    covered_share,
    seconds_of,
    seen_surface_m,
    thing_errors_m,
)
from onecanvas_ros.core.geometry import invert, level_pose
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.doctor import trial_ingest
from onecanvas_ros.sim import box_room
from onecanvas_ros.sim.drive import START_NS, TYPES, Drive, Scenario


@pytest.fixture(scope="module")
def toured():
    """A robot that has been through four rooms and back, and has then parked for a minute."""
    drive = Drive(Scenario(77, 600, rooms=4, rest_s=100, camera_hz=2))
    trial = Trial(Config(memory={"budget_mb": 300}), drive)
    trial.play(drive.route.homecomings_s[0] + 2)
    trial.on_arrival = trial.ingests["coverage"].memory.keyframes
    trial.play(trial.now_s + 60)
    return trial


def test_parking_adds_nothing_and_the_room_stays_on_the_canvas(toured):
    surface_m = seen_surface_m(toured.drive, 0, toured.now_s)

    assert toured.ingests["coverage"].memory.keyframes is toured.on_arrival
    assert covered_share(surface_m, toured.shown("coverage")) >= 0.95
    assert covered_share(surface_m, toured.shown("rolling")) < 0.5


def test_storage_keeps_to_its_budget_and_still_covers_the_farthest_room(toured):
    ingest, far = toured.ingests["coverage"], toured.drive.worlds[0][1].rooms[3]

    chosen = ingest.memory.select(Query("?", Origin.at((*far.centre_m, 1.1), 0))).keyframes

    assert ingest.cameras["camera"].stats.kept > 2 * len(ingest.memory.keyframes)
    assert 280e6 < ingest.memory.size_bytes <= 300e6
    assert len(chosen) == 32
    assert [each.stamp_ns for each in chosen] == sorted(each.stamp_ns for each in chosen)
    assert covered_share(seen_surface_m(toured.drive, 3, toured.now_s), chosen) >= 0.9


def test_a_centroid_query_spans_every_room(toured):
    chosen = toured.ingests["coverage"].memory.select(Query("?")).keyframes

    world = toured.drive.worlds[0][1]
    assert {world.room_at(each.fixed_from_camera[:3, 3]) for each in chosen} >= {0, 1, 2, 3}


def test_a_jittering_origin_is_shown_the_same_frames(toured):
    memory, rng = toured.ingests["coverage"].memory, np.random.default_rng(0)
    places_m = np.add((2, 2, 1.1), rng.uniform(-0.01, 0.01, (30, 3)))

    assert len({memory.select(Query("?", Origin.at(each, 0))).keyframes for each in places_m}) == 1


def test_one_clear_look_removes_a_thing_and_keeps_the_rest_with_its_features(engine):
    frames, red = box_room.lap(24, 320, 240), box_room.FURNITURE[0]
    for frame in frames:
        engine.observe(frame)
    before = engine.memory.keyframes

    def tokens(keyframes):
        """How many are on the red box, and how many elsewhere."""
        points_m = np.concatenate([each.points_m for each in keyframes])
        on = ((points_m > np.subtract(red[0], 0.03)) & (points_m < np.add(red[1], 0.03))).all(
            axis=1
        )
        return (on & (points_m[:, 2] > 0.03)).sum(), (~on & np.isfinite(points_m[:, 0])).sum()

    facing = scenes.matrix((0.4, 0, 1.1)) @ scenes.matrix_of(
        (0, 0, 0, *box_room.BASE_FROM_CAMERA[3:])
    )
    rgb, depth_m = box_room.render(
        facing, box_room.pixel_rays(box_room.lens(320, 240), 320, 240), box_room.FURNITURE[1:]
    )
    engine.observe(
        dataclasses.replace(
            frames[0], rgb=rgb, depth_m=depth_m, fixed_from_camera=facing, stamp_ns=99e9
        )
    )

    after = engine.memory.keyframes[:-1]
    assert tokens(before)[0] > 40
    assert tokens(after)[0] == 0
    assert tokens(after)[1] > 0.995 * tokens(before)[1]
    assert all(map(engine.model.is_encoded, after))


def test_under_two_percent_of_a_real_static_scene_is_dropped(data):
    def tokens(policy):
        settings = {"memory.policy": policy, "memory.max_frames": 40}
        return len(scenes.replayed(data / "hololens_lounge" / "lounge_bag", settings)[1])

    assert tokens("coverage") > 0.98 * tokens("rolling")


@pytest.mark.parametrize("fixed", ["odom", "map"])
def test_after_a_loop_closure_each_thing_is_in_one_place(fixed):
    drive = Drive(Scenario(78, 300, rooms=2, drift=0.055, loop_closures=True, camera_hz=2))
    trial = Trial(Config(frames={"fixed": fixed}), drive, ["coverage"])
    ingest, home_s = trial.ingests["coverage"], drive.route.homecomings_s[0]
    trial.play(home_s - 0.6)
    before_m = thing_errors_m(trial, "coverage")[0]

    trial.play(home_s + 0.1)

    assert before_m > 0.4
    assert thing_errors_m(trial, "coverage")[0] < 0.15
    assert (ingest.mapping.corrections, ingest.jumps, ingest.geometry.fault) == (1, 0, None)
    origin = ingest.robot_origin(ingest.newest_ns(), trial.now_s)
    expected = drive.route.pose(trial.now_s, believed=fixed == "odom")
    np.testing.assert_allclose(origin.position_m[:2], expected[:2], atol=0.02)


@pytest.mark.parametrize("fixed", ["odom", "map"])
@pytest.mark.parametrize("scene", ["room", "lounge"])
@pytest.mark.parametrize("after", [level_pose((0.4, -0.3, 0), 0.1), level_pose((25, 9, 0), 2.5)])
def test_localizing_anew_with_sound_odometry_moves_the_memory_as_one(
    request, tmp_path, scene, fixed, after
):
    if scene == "lounge":
        request.getfixturevalue("data")
    frames = scenes.room_frames() if scene == "room" else scenes.lounge_frames()

    def condition(shot):
        link = "map", "odom", after if shot.index >= 18 else scenes.IDENTITY
        shot.tf.transforms += writer.transforms(shot.frame.stamp_ns, link).transforms

    bag = scenes.write(tmp_path / "bag", scenes.packets(frames, condition))
    canvas = scenes.replayed(bag, {"frames.fixed": fixed})[1]

    pose = scenes.matrix_of(after) if fixed == "map" else np.eye(4)
    expected_m = scenes.direct_canvas(frames).points_m @ pose[:3, :3].T + pose[:3, 3]
    np.testing.assert_allclose(canvas.points_m, expected_m, atol=1e-4)


def test_a_jump_in_odometry_is_reported_and_the_memory_moves_with_it(caplog):
    drive, ingest = Drive(Scenario(79, 12, camera_hz=2)), trial_ingest(Config())
    ingest.discover(TYPES, {})

    for at_s, packet in drive.packets():
        if packet.topic == "/tf" and at_s > 6.05:
            message = packet.decode()
            message.transforms[0].transform.translation.x += 3
            packet = writer.pack("/tf", message)
        ingest.feed(packet, at_s)

    assert ingest.jumps == 1
    assert "Odometry jumped: odom > base_link moved 3.00 m" in caplog.text
    assert min(map(seconds_of, ingest.memory.keyframes)) == 0
    for each in ingest.memory.keyframes:
        moved = each.fixed_from_camera @ invert(drive.world_from_camera(seconds_of(each)))
        np.testing.assert_allclose(moved[:3, 3], (3, 0, 0), atol=0.05)
    assert ingest.newest_ns() == START_NS + 12 * 10**9
