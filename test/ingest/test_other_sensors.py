"""Poses from a topic, colour as video, and depth from point clouds."""

import dataclasses

import numpy as np
import pytest
import scenes
import sensors
from support import assert_within
from topics import offer, plans

from onecanvas_ros import Config, OneCanvasError
from onecanvas_ros.core.geometry import Pinhole, invert, transform
from onecanvas_ros.ingest import messages
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.camera.calibration import Lens
from onecanvas_ros.ingest.camera.sparse_depth import depth_from_points
from onecanvas_ros.ingest.doctor import Report, examine_ingest, trial_ingest
from onecanvas_ros.ingest.messages import ODOMETRY, POINT_CLOUD, POSE, TF
from onecanvas_ros.ingest.topic_discovery import plan_poses
from onecanvas_ros.memory.keyframes import full_image
from onecanvas_ros.sim.synthetic_messages import OPTICAL, RGB

FRAMES = scenes.room_frames()[:8]
TIMED = scenes.packets(FRAMES)
LIDAR = "/lidar/points"


def fed(timed, settings=None):
    ingest = trial_ingest(Config.from_settings({**scenes.EVERY_TOKEN, **(settings or {})}))
    ingest.discover({packet.topic: packet.msgtype for _, packet in timed}, {})
    for at_s, packet in timed:
        ingest.feed(packet, at_s)
    ingest.advance(timed[-1][0], final=True)
    return ingest


def poses(frames):
    return np.array([each.fixed_from_camera for each in frames])


def errors_m(ingest, frames):
    """Of each token that the true depth gives; NaN where the ingest has none."""
    assert not any(each.estimated for each in ingest.memory.keyframes)
    true = fed(scenes.packets(frames)).memory.keyframes
    pairs = zip(ingest.memory.keyframes, true, strict=True)
    return np.concatenate(
        [np.linalg.norm(a.points_m - b.points_m, axis=1)[b.points_m[:, 0] > -1e9] for a, b in pairs]
    )


@pytest.mark.parametrize(
    ("topic", "kind", "world"),
    [("/odom", ODOMETRY, "odom"), ("/lio/state", ODOMETRY, "start"), ("/mocap/pose", POSE, "lab")],
)
def test_poses_come_from_a_topic_where_tf_has_none(topic, kind, world, tmp_path):
    bag = scenes.write(tmp_path / "bag", sensors.with_pose_topic(TIMED, topic, kind, world))

    ingest, _ = scenes.replayed(bag)

    assert ingest.fixed_frame == world
    assert_within(poses(ingest.memory.keyframes), poses(FRAMES), 1e-9)


def test_a_pose_of_a_frame_inside_the_tree_moves_all_of_it():
    static = [*scenes.STATIC, ("base_footprint", "base_link", (0.1, 0, 0.02, 0, 0, 0.6, 0.8))]

    ingest = fed(sensors.with_pose_topic(scenes.packets(FRAMES, static=static)))

    assert_within(poses(ingest.memory.keyframes), poses(FRAMES), 1e-9)


def wrong_poses(topic, kind=ODOMETRY, child="base_link"):
    def message(frame):
        return sensors.pose_message(kind, frame.stamp_ns, "odom", child, (9, 9, 0, 0, 0, 0, 1))

    return [(at + 1.0, writer.pack(topic, message(each))) for at, each in enumerate(FRAMES)]


@pytest.mark.parametrize(
    ("right", "other"),
    [
        (TIMED, wrong_poses("/odom")),
        (sensors.with_pose_topic(TIMED, "/odometry/filtered"), wrong_poses("/odom")),
        (sensors.with_pose_topic(TIMED, "/a/b/odom"), wrong_poses("/odom", child="cart")),
        (sensors.with_pose_topic(TIMED, "/a/pose", POSE), wrong_poses("/goal_pose", POSE)),
    ],
    ids=["tf", "fused", "of another body", "a goal"],
)
def test_the_right_source_of_poses_wins(right, other):
    ingest = fed(sorted(other + right, key=lambda each: each[0]))

    assert_within(poses(ingest.memory.keyframes), poses(FRAMES), 1e-9)


@pytest.mark.parametrize(("world", "kept"), [("odom", 8), ("start", 3)])
def test_tf_takes_over_when_it_starts_late(world, kept):
    ingest = fed(sensors.with_pose_topic(TIMED, world=world, until_s=5))

    assert (ingest.fixed_frame, ingest.topics().count("/odom")) == ("odom", 0)
    assert_within(poses(ingest.memory.keyframes), poses(FRAMES[-kept:]), 1e-9)


def test_unclear_poses_are_refused_with_the_remedy():
    rivals = sensors.with_pose_topic(TIMED, "/vio/odom") + wrong_poses("/lio/odom")
    rivals.sort(key=lambda each: each[0])
    unmounted = [each for each in sensors.with_pose_topic(TIMED) if each[1].msgtype != TF]

    with pytest.raises(OneCanvasError, match=r"/lio/odom, /vio/odom.*frames\.pose_topic"):
        fed(rivals).require_frames(9)
    with pytest.raises(OneCanvasError, match=r"'base_link'.*does not connect.*frames\.static"):
        fed(unmounted).require_frames(9)
    assert len(fed(rivals, {"frames.pose_topic": "/vio/odom"}).memory.keyframes) == 8


def pictures(ingest):
    """The index of each keyframe, which must show what was there at its stamp."""
    indices = [[f.stamp_ns for f in FRAMES].index(k.stamp_ns) for k in ingest.memory.keyframes]
    for index, keyframe in zip(indices, ingest.memory.keyframes, strict=True):
        assert np.abs(full_image(keyframe.photo) - FRAMES[index].rgb.astype(int)).mean() < 4
    return indices


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
@pytest.mark.parametrize("kind", [*messages.VIDEO_TYPES, messages.COMPRESSED_IMAGE])
def test_video_is_decoded(encoder, kind, tmp_path):
    bag = scenes.write(tmp_path / "bag", sensors.with_video(TIMED, FRAMES, encoder, kind))

    assert pictures(scenes.replayed(bag)[0]) == list(range(8))


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
@pytest.mark.parametrize(("lost", "kept"), [(1, [4, 5, 6, 7]), (2, [0, 4, 5, 6, 7])])
def test_after_a_lost_picture_none_is_used_until_a_keyframe(encoder, lost, kept):
    timed = sensors.with_video(TIMED, FRAMES, encoder)

    ingest = fed([(at, each) for at, each in timed if not (at == lost and RGB in each.topic)])

    assert pictures(ingest) == kept
    assert ingest.cameras["camera"].stats.drops == {"video": 7 - len(kept)}


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_reordered_pictures_keep_their_own_stamps(encoder):
    ingest = fed(sensors.with_video(TIMED, FRAMES, encoder, b_frames=2))

    assert pictures(ingest) == list(range(8))


def own_cloud(frame):
    points_m = sensors.optical_points(frame)
    return {"/camera/depth/points": sensors.cloud(frame.stamp_ns, OPTICAL, points_m)}


def lidar(frame, **options):
    return {LIDAR: sensors.cloud(frame.stamp_ns, "camera_link", sensors.rings(frame, **options))}


def two_lidars(frame):
    left, right = (lidar(frame, columns=each)[LIDAR] for each in (slice(160), slice(160, None)))
    return {"/left/points": left, "/right/points": right}


@pytest.mark.parametrize("clouds", [own_cloud, lidar, two_lidars])
def test_a_cloud_gives_the_tokens_that_a_depth_image_would(clouds):
    gaps_m = errors_m(fed(sensors.with_clouds(FRAMES, clouds)), FRAMES)

    assert np.isfinite(gaps_m).mean() > 0.9
    assert np.nanmax(gaps_m) < 0.15
    assert np.nanpercentile(gaps_m, 95) < 0.02


@pytest.mark.parametrize("as_image", [False, True])
def test_sparse_depth_fills_the_tokens_of_a_real_room(as_image, data):
    frames = scenes.lounge_frames()[::4]

    def thin(shot):
        sparse = np.zeros_like(shot.frame.depth_m)
        sparse[2::12, ::2] = shot.frame.depth_m[2::12, ::2]
        shot.set_depth(sparse, "32FC1")

    clouds = sensors.with_clouds(frames, lambda each: lidar(each, every=12))
    gaps_m = errors_m(fed(scenes.packets(frames, thin) if as_image else clouds), frames)

    assert np.isfinite(gaps_m).mean() > 0.8
    assert (gaps_m > 0.1).mean() < 0.01


@pytest.mark.parametrize(
    ("field", "written"),
    [
        ("t", lambda seconds, stamp_s: (seconds * 1e9).astype("u4")),
        ("time", lambda seconds, stamp_s: seconds.astype("f4")),
        ("timestamp", lambda seconds, stamp_s: seconds + stamp_s),
        ("timestamp", lambda seconds, stamp_s: (seconds + stamp_s) * 1e9),
    ],
    ids=["Ouster", "Velodyne", "Hesai", "Livox"],
)
def test_a_sweep_made_while_turning_is_straightened(field, written):
    frame, offset_ns = FRAMES[0], -80_000_000
    body = frame.fixed_from_camera @ invert(scenes.matrix_of(scenes.OPTICAL_IN_BODY))

    def turned(seconds):
        return scenes.matrix(body[:3, 3], z=1.5 * seconds) @ scenes.matrix(-body[:3, 3]) @ body

    points_m = transform(body, sensors.rings(frame))
    seconds = np.broadcast_to(np.linspace(0, 0.1, points_m.shape[1]), points_m.shape[:2])
    for column, at_s in enumerate(seconds[0] + offset_ns / 1e9):
        points_m[:, column] = transform(invert(turned(at_s)), points_m[:, column])
    stamp_ns = frame.stamp_ns + offset_ns
    sweep = sensors.cloud(stamp_ns, "lidar", points_m, (field, written(seconds, stamp_ns / 1e9)))
    track = [
        writer.transforms(
            frame.stamp_ns + ms * 10**6, ("odom", "lidar", scenes.seven(turned(ms / 1e3)))
        )
        for ms in range(-100, 101, 20)
    ]
    timed = [(0.0, writer.pack("/tf", each)) for each in track]

    ingest = fed(timed + sensors.with_clouds([frame], lambda _: {LIDAR: sweep}))

    assert np.nanpercentile(errors_m(ingest, [frame]), 95) < 0.03


def test_what_only_the_lidar_sees_behind_a_thing_is_left_out():
    lens = Lens(Pinhole(230, 230, 160, 120), 320, 240)
    u, v = np.arange(320.0), np.arange(0.0, 240, 8)[:, None]
    wall, board = (
        lens.pinhole.lift(u, v + row, np.full((30, 320), z)) for row, z in ((4, 4), (0, 1))
    )

    points_m = np.concatenate([wall, board[10:20]]).reshape(-1, 3)
    depth_m = depth_from_points(points_m, lens, np.array([0.0, -1, 0]))

    assert_within(depth_m[80:153], 1, 1e-4)
    assert set(np.round(depth_m[np.isfinite(depth_m)], 3)) == {1, 4}


@pytest.mark.parametrize(
    ("clouds", "words"),
    [
        (lambda frame: lidar(frame, every=240), "covers under 20%"),
        (
            lambda frame: {LIDAR: sensors.cloud(frame.stamp_ns, "lost", sensors.rings(frame))},
            "'lost'",
        ),
    ],
    ids=["one ring", "not in TF"],
)
def test_a_cloud_of_no_use_leaves_depth_to_be_estimated_or_is_refused(clouds, words):
    timed = sensors.with_clouds(FRAMES, clouds)

    ingest = fed(timed)

    assert [each.estimated for each in ingest.memory.keyframes] == [True] * 8
    examine_ingest(report := Report({}, 8), ingest, 8)
    assert words in ingest.notices[0] and words in report.problems[0].cause
    with pytest.raises(OneCanvasError, match=words):
        fed(timed, {"depth.fallback": False}).require_frames(9)


def test_a_truncated_cloud_is_dropped():
    def cut(frame):
        whole = lidar(frame)[LIDAR]
        return {LIDAR: dataclasses.replace(whole, data=whole.data[:999])}

    assert fed(sensors.with_clouds(FRAMES, cut)).cameras["camera"].stats.drops == {"corrupt": 8}


@pytest.mark.parametrize(
    ("others", "settings", "chosen"),
    [
        ("/cam/depth /cam/points /lidar/points", {}, "/cam/depth"),
        ("/cam/points /lidar/points", {}, "/cam/points"),
        ("/cam/depth /lidar/points", {"camera.depth": "/lidar/points"}, "/lidar/points"),
        (
            "/a/points /b/points /b/points_filtered",
            {"cameras.cam.axes": "body"},
            "/a/points /b/points",
        ),
        ("/cloud_map /local_costmap/voxel_points /onecanvas/canvas /r2/points", {}, ""),
        ("/lidar/points", {"camera.depth": "none"}, ""),
    ],
)
def test_a_sensors_cloud_is_found_where_there_is_no_depth_image(others, settings, chosen):
    types = offer("/cam/", "rgb camera_info") | {"/tf": TF, "/r2/tf": TF, "/r2/odom": ODOMETRY}
    types |= {each: messages.IMAGE if "depth" in each else POINT_CLOUD for each in others.split()}

    (plan,) = plans(types, settings)

    assert plan.depths == tuple(chosen.split())
    assert not plan_poses(Config(), types, [plan])
