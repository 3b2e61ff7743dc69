"""Each fault of a robot gives right geometry, or a refusal that names it; no nuisance does."""

import dataclasses
import re

import numpy as np
import pytest
import scenes
from scenes import matrix

from onecanvas_ros import Config, OneCanvasError, Origin, Replay
from onecanvas_ros.bench.geometry import run_drive
from onecanvas_ros.core.errors import Code
from onecanvas_ros.core.geometry import separation
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.doctor import examine_recording, trial_ingest
from onecanvas_ros.sim import box_room, synthetic_messages
from onecanvas_ros.sim.conditions import Condition


def driven(*fault, settings=None, seconds=20, seed=7, **others):
    config = Config.from_settings(settings or {})
    return run_drive(config, Condition(seed, *fault, seconds=seconds, **others))


def verdicts(outcome, since_s=0):
    return [each for at_s, each in outcome.asked if at_s >= since_s]


def fed(timed, settings=None):
    ingest = trial_ingest(Config.from_settings(settings or {}))
    ingest.discover({packet.topic: packet.msgtype for _, packet in timed}, {})
    for at_s, packet in timed:
        ingest.feed(packet, at_s)
    return ingest


def played(frames, settings=None, condition=lambda shot: None, **options):
    return fed(scenes.packets(frames, condition, **options), settings)


def suggested(text):
    """The settings that a message names."""
    pairs = re.findall(r"((?:camera|frames)\.\w+)=(\[.*?\]|[-\w.]*\w)", text)
    return {
        key: [part.strip('"') for part in value[1:-1].split(",")] if value[0] == "[" else value
        for key, value in pairs
    }


@pytest.mark.parametrize(
    ("fault", "size", "named"),
    [
        ("depth_scale", 4, "camera.depth_scale=0.25"),
        ("depth_scale", 2, "camera.depth_scale=0.5"),
        ("late_stamps", 0.3, "camera.time_offset_s=-0.3"),
        ("pitch", 0.21, "tilted by 12°"),
        ("roll", -0.3, "tilted by 17°"),
        ("body_axes", 1, "camera.axes=body"),
    ],
)
def test_a_clear_cause_is_corrected_with_no_wrong_answer_before(fault, size, named):
    outcome = driven(fault, size, seconds=18)

    assert named in outcome.corrected
    assert outcome.count("wrong") == 0
    assert verdicts(outcome)[-1] == "right"


@pytest.mark.parametrize(
    ("fault", "size"),
    [("focal_scale", 0.6), ("yaw", 0.5), ("depth_scale", 0.5), ("roll", 0.2), ("ranges", 1)],
)
def test_the_setting_that_a_correction_names_is_right_from_the_start(fault, size):
    outcome = driven(fault, size, seconds=26)

    again = driven(fault, size, settings=suggested(outcome.corrected), seconds=6)

    assert verdicts(outcome)[-1] == "right"
    assert (set(verdicts(again)), again.corrected) == ({"right"}, "")


@pytest.mark.parametrize(
    ("fault", "size", "cause"),
    [
        ("odometry_scale", 1.6, "odometry gives about 1.[5-7] times the true distance"),
        ("turn_scale", 1.3, "turns about 0.7. times as far"),
        ("two_publishers", 0.05, "two publishers"),
        ("frozen_odometry", 1, "odometry has stopped"),
        ("depth_offset", -0.7, "floor slope against the walls"),
        ("tilted_world", 0.21, "tilted by 12°, as the floor and the walls show"),
        ("tilted_world", 0.65, "tilted by 37°, as 'base_link' shows"),
    ],
)
def test_what_cannot_be_corrected_is_refused_with_its_cause(fault, size, cause):
    last = verdicts(driven(fault, size, seconds=26))[-1]

    assert re.match(f"BAD_GEOMETRY: .*{cause}", last)


@pytest.mark.parametrize("tilt_rad", [0.2, 0.65])
def test_the_remedy_for_a_tilted_world_levels_it(tilt_rad):
    remedy = suggested(verdicts(driven("tilted_world", tilt_rad, seconds=3))[-1])

    assert set(verdicts(driven("tilted_world", tilt_rad, settings=remedy, seconds=5))) == {"right"}


@pytest.mark.parametrize(
    ("fault", "size", "parks", "rejoins"),
    [
        ("restart", 0.8, True, True),
        ("restart", 1.5, False, True),
        ("carried", -7, True, True),
        ("slip", 2, False, True),
        ("elevator", 1, True, False),
    ],
)
def test_old_frames_go_at_once_and_return_only_where_they_fit(fault, size, parks, rejoins):
    outcome = driven(fault, size, 12.3, parks, seconds=32)

    assert "wrong" not in verdicts(outcome, since_s=13.5)
    assert (outcome.breaks, verdicts(outcome)[-1]) == (1, "right")
    assert (outcome.oldest_s < 7) == rejoins


def test_a_stub_for_odometry_gives_way_to_the_map():
    assert set(verdicts(driven("stub_odometry", seconds=8), since_s=3)) == {"right"}


def test_a_robot_that_drives_on_with_a_dead_camera_is_refused():
    outcome = driven("dead_camera", 11, 13, seconds=27)

    assert "STALE_FRAMES: The robot has gone" in outcome.refusals[-1]
    assert verdicts(outcome)[-1] == "right"


def test_an_answer_is_checked_once_the_robot_has_turned_and_driven():
    outcome = driven(seconds=26)

    assert 11 < min(outcome.checked) < max(outcome.checked) == outcome.asked[-1][0]


@pytest.mark.parametrize(
    "nuisance",
    [
        {"people": 3, "depth_noise": 0.005},
        {"drift": 0.06, "loop_closures": True},
        {"ramp_rad": 0.12},
        {"ramp_rad": -0.12, "is_flat": False, "has_footprint": True},
        {"looks_up": True, "base_height_m": 0.5},
        {"base_height_m": 0.5},
    ],
    ids=str,
)
def test_a_nuisance_raises_no_alarm(nuisance):
    outcome = driven(seconds=26, **nuisance)

    assert (outcome.refusals, outcome.corrected, outcome.breaks) == ([], "", 0)


def test_a_fault_outlasts_turning_and_clearing(tmp_path):
    poses = [
        matrix((1.5, 0, 0), z=0.4 * step) @ scenes.matrix_of(box_room.BASE_FROM_CAMERA)
        for step in range(12)
    ]
    first = scenes.room_frames()[0]
    rays = box_room.pixel_rays(first.intrinsics, 320, 240)
    frames = [
        dataclasses.replace(
            first,
            depth_m=2 * box_room.render(pose, rays)[1],
            fixed_from_camera=pose,
            stamp_ns=first.stamp_ns + step * 10**9,
        )
        for step, pose in enumerate(poses)
    ]
    ingest = played(frames)

    ingest.clear()

    with pytest.raises(OneCanvasError, match=r"floor 1.1\d m under") as refusal:
        ingest.require_usable(ingest.newest_ns(), 12)
    assert refusal.value.code is Code.BAD_GEOMETRY


def test_a_table_top_is_no_floor():
    table = ((-0.3, -0.6, 0), (1.6, 0.6, 0.72), (90, 60, 30))
    first = scenes.room_frames()[0]
    pose = matrix((-0.4, 0, 1.4), y=0.9) @ scenes.matrix_of(scenes.OPTICAL_IN_BODY)
    depth_m = box_room.render(pose, box_room.pixel_rays(first.intrinsics, 320, 240), [table])[1]

    ingest = played([dataclasses.replace(first, depth_m=depth_m, fixed_from_camera=pose)])

    assert (ingest.geometry.fault, ingest.geometry.corrected) == (None, {})


@pytest.mark.parametrize("axes", ["auto", "optical", "body"])
def test_a_world_that_is_the_first_camera_pose_is_refused_and_can_be_levelled(axes):
    frames = scenes.room_frames()[:10]
    world_from_room = np.linalg.inv(frames[0].fixed_from_camera)

    def camera_only(shot):
        pose = scenes.seven(world_from_room @ shot.frame.fixed_from_camera)
        shot.tf = writer.transforms(shot.frame.stamp_ns, ("map", synthetic_messages.OPTICAL, pose))

    fault = played(frames, {"camera.axes": axes}, camera_only, static=[]).geometry.fault
    levelled = played(frames, suggested(fault.remedy), camera_only, static=[])

    assert "'map' does not point up" in fault.cause
    assert "camera.axes" not in fault.remedy
    assert levelled.geometry.fault is None
    ups = [each.fixed_from_camera[2, :3] for each in (levelled.memory.keyframes[-1], frames[-1])]
    np.testing.assert_allclose(*ups, atol=0.02)


def test_two_robots_in_one_map_are_refused():
    def robot(name, frames):
        def condition(shot):
            shot.set_pose(shot.frame.fixed_from_camera, f"{name}/")
            shot.set_frame(f"{name}/optical")

        static = [
            ("map", f"{name}/odom", scenes.IDENTITY),
            (f"{name}/camera_link", f"{name}/optical", scenes.OPTICAL_IN_BODY),
        ]
        return scenes.packets(
            frames, condition, static, lambda each: each.replace("camera/", f"{name}/")
        )

    frames = scenes.room_frames()[:3]
    ingest = fed(sorted(robot("a", frames) + robot("b", frames), key=lambda each: each[0]))

    with pytest.raises(OneCanvasError, match=r"two robots.*camera\.namespace"):
        ingest.require_usable(ingest.newest_ns(), 3)


def test_a_camera_on_another_clock_takes_an_offset():
    def ahead(shot):
        for each in (shot.rgb, shot.depth):
            each.header = writer.header(shot.frame.stamp_ns + 37 * 10**9, each.header.frame_id)

    frames = scenes.room_frames()[:4]
    ingest = played(frames, {"camera.time_offset_s": -37}, ahead)

    assert [each.stamp_ns for each in ingest.memory.keyframes] == [each.stamp_ns for each in frames]


@pytest.mark.parametrize("axes", ["optical", "body"])
@pytest.mark.parametrize("angles", [(0.1, -0.2, 0.3), (0.3, np.pi / 2, 0), (np.pi, 0, 0)])
def test_a_rotation_survives_being_written_as_settings(axes, angles):
    wanted = Correction.of(Config(camera={"axes": axes, "rotation": angles}).camera)

    written = Config.from_settings(suggested(wanted.as_settings(Config().camera))).camera

    assert separation(Correction.of(written).turn, wanted.turn)[1] < 0.003


@pytest.mark.parametrize("position_m", [(20, 0, 1), (500, 500, 1), (0, 0, 9), (0, 0, -4)])
def test_an_origin_outside_what_was_seen_is_refused(position_m):
    memory = played(scenes.room_frames()[::3]).memory

    with pytest.raises(OneCanvasError, match="outside all that has been seen"):
        memory.select_from(Origin.at(position_m, 0))

    assert memory.select_from(Origin.at((3.5, 2.5, 1.6), 0)).keyframes


@pytest.mark.parametrize("first", [0.03, 0.33])
def test_dark_first_frames_give_way_to_settled_ones(first):
    frame = scenes.room_frames()[0]
    frames = [
        dataclasses.replace(
            frame, rgb=(frame.rgb * gain).astype("u1"), stamp_ns=frame.stamp_ns + step * 10**9
        )
        for step, gain in enumerate((first, 1, 1))
    ]

    (kept,) = played(frames).memory.keyframes

    assert kept.photo.image.mean() > 0.95 * frame.rgb.mean()


def one_strip(shot):
    depth_m = shot.frame.depth_m.copy()
    depth_m[len(depth_m) // 10 :] = 0
    shot.set_depth(depth_m, "32FC1")


def blind_at_the_end(shot):
    if shot.index > 5:
        shot.rgb = shot.depth = None


@pytest.mark.parametrize(
    ("condition", "problem"),
    [
        (one_strip, "canvas is starved"),
        (blind_at_the_end, "robot has gone"),
        (lambda shot: shot.set_depth(shot.frame.depth_m * 4, "32FC1"), "being corrected"),
    ],
)
def test_the_doctor_fails_on_it(tmp_path, condition, problem):
    bag = scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames()[:11], condition))

    report = examine_recording(bag, Config(), lambda share: None)

    assert problem in " ".join(each.cause for each in report.problems)


@pytest.mark.parametrize("room", ["lounge", "office", "living_room"])
def test_a_real_room_raises_no_alarm(data, room):
    with Replay(data / "rooms" / room / "bag", scenes.new_memory()) as replay:
        faults, geometry = [], replay.ingest.geometry
        replay.play(on_progress=lambda _: faults.append(geometry.fault))

        assert replay.select().geometry_checked
    assert (any(faults), geometry.corrected, geometry.break_count) == (False, {}, 0)


@pytest.mark.parametrize(
    "mistake",
    [{"camera.time_offset_s": 0.3}, {"camera.rotation": [0, 0, 0.3]}, {"camera.focal_scale": 0.5}],
    ids=str,
)
def test_a_mistake_in_a_real_room_is_undone(data, mistake):
    with Replay(data / "rooms" / "lounge" / "bag", scenes.new_memory(mistake)) as replay:
        replay.play()
        last = replay.select().keyframes[-1]

    true = scenes.lounge_frames()[-1]
    assert max(separation(last.fixed_from_camera, true.fixed_from_camera)) < 0.04
    assert last.photo.intrinsics.fx == pytest.approx(true.intrinsics.fx, rel=0.03)


def test_one_frame_with_a_wrong_pose_spoils_nothing():
    true = box_room.lap(48, 160, 120)[:16]
    glitch = true[9].fixed_from_camera.copy()
    glitch[:3, :3] = matrix(z=0.25)[:3, :3] @ glitch[:3, :3]

    ingest = played([*true[:9], dataclasses.replace(true[9], fixed_from_camera=glitch), *true[10:]])

    assert (ingest.geometry.fault, ingest.geometry.corrected) == (None, {})
    for kept, frame in zip(ingest.memory.keyframes, true, strict=True):
        assert max(separation(kept.fixed_from_camera, frame.fixed_from_camera)) < 0.06


def test_a_cause_is_still_looked_for_after_a_clear():
    ingest = played(scenes.room_frames())
    ingest.clear()

    wrong = [
        dataclasses.replace(each, depth_m=4 * each.depth_m, stamp_ns=each.stamp_ns + 24 * 10**9)
        for each in scenes.room_frames()[:8]
    ]
    for at_s, packet in scenes.packets(wrong):
        ingest.feed(packet, 24 + at_s)

    assert "camera.depth_scale=0.25" in ingest.geometry.corrected["camera"].remedy


def in_millimetres(at, turn):
    at.x, at.y = 1000 * at.x, 1000 * at.y


def w_first(at, turn):
    turn.x, turn.y, turn.z, turn.w = turn.w, turn.x, turn.y, turn.z


@pytest.mark.parametrize(
    ("change", "remedy"), [(in_millimetres, "is in metres"), (w_first, "order of a quaternion")]
)
def test_odometry_in_another_convention_is_named(change, remedy):
    def condition(shot):
        change(
            shot.tf.transforms[0].transform.translation, shot.tf.transforms[0].transform.rotation
        )

    assert remedy in played(scenes.room_frames()[:12], None, condition).geometry.fault.remedy
