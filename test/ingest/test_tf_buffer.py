import numpy as np
import pytest
from scenes import IDENTITY, OPTICAL_IN_BODY, matrix, matrix_of, seven
from scipy.spatial.transform import Rotation, Slerp

from onecanvas_ros import OneCanvasError
from onecanvas_ros.core import limits
from onecanvas_ros.core.config import FramesConfig
from onecanvas_ros.ingest.tf.buffer import TransformBuffer
from onecanvas_ros.ingest.tf.poses import Poses

SECOND = 10**9


@pytest.fixture
def buffer():
    return TransformBuffer(history_s=10, max_gap_s=1)


def at_x(x_m):
    return x_m, 0, 0, 0, 0, 0, 1


def test_lookups_across_branches_agree_with_scipy_whatever_the_arrival_order(buffer):
    rng, tracks = np.random.default_rng(0), {}
    for parent, child in (("odom", "base"), ("base", "head"), ("base", "arm")):
        stamps = np.sort([0, SECOND, *rng.integers(1, SECOND, 10)])
        positions, quaternions = rng.normal(size=(12, 3)), rng.normal(size=(12, 4))
        quaternions /= np.linalg.norm(quaternions, axis=1, keepdims=True)
        tracks[child] = stamps, positions, Slerp(stamps, Rotation.from_quat(quaternions))
        for index in rng.permutation(12):
            buffer.add(parent, child, (*positions[index], *quaternions[index]), int(stamps[index]))
    buffer.add("head", "eye", OPTICAL_IN_BODY, None)

    def pose(child, stamp):
        stamps, positions, slerp = tracks[child]
        position = [np.interp(stamp, stamps, each) for each in positions.T]
        return matrix_of((*position, *slerp(stamp).as_quat()))

    for stamp in rng.integers(0, SECOND, 100).tolist():
        eye = pose("head", stamp) @ matrix_of(OPTICAL_IN_BODY)
        for target, expected in (
            ("odom", pose("base", stamp) @ eye),
            ("arm", np.linalg.inv(pose("arm", stamp)) @ eye),
        ):
            np.testing.assert_allclose(buffer.lookup(target, "eye", stamp), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("seconds", "message"),
    [(0.5, "begins 0.500 s later"), (9.25, "ends 0.250 s earlier"), (4, "silence of 7.00 s")],
)
def test_it_neither_extrapolates_nor_bridges_a_silence(buffer, seconds, message):
    for second in (1, 2, 9):
        buffer.add("odom", "base", at_x(second), second * SECOND)

    with pytest.raises(OneCanvasError, match=f"'odom' to 'base'.*{message}"):
        buffer.lookup("odom", "base", int(seconds * SECOND))


def test_a_slow_publisher_of_an_unmoving_link_is_bridged(buffer):
    for second in (1, 9):
        buffer.add("base", "mast", at_x(2), second * SECOND)

    assert buffer.lookup("base", "mast", 4 * SECOND)[0, 3] == 2


def test_history_is_bounded(buffer):
    for tenth in range(1000):
        buffer.add("odom", "base", at_x(tenth), tenth * SECOND // 10)

    assert buffer.lookup("odom", "base", 90 * SECOND)[0, 3] == 900
    with pytest.raises(OneCanvasError, match=r"frames\.history_s"):
        buffer.lookup("odom", "base", 89 * SECOND)


def test_a_new_parent_replaces_the_old(buffer):
    buffer.add("odom", "cup", at_x(1), None)
    buffer.add("odom", "hand", at_x(5), None)
    buffer.add("hand", "cup", at_x(0.25), None)

    assert buffer.lookup("odom", "cup", 0)[0, 3] == 5.25


@pytest.mark.parametrize(
    "link",
    [
        ("b", "a", IDENTITY),
        ("b", "b", IDENTITY),
        ("", "b", IDENTITY),
        ("a", "b", (0, 0, 0, 0, 0, 0, 0)),
        ("a", "b", at_x(np.nan)),
    ],
)
def test_a_loop_or_an_invalid_transform_is_refused_and_changes_nothing(buffer, link):
    buffer.add("a", "b", at_x(3), None)

    with pytest.raises(OneCanvasError):
        buffer.add(*link, None)

    assert buffer.lookup("a", "b", 0)[0, 3] == 3


def test_the_number_of_frames_is_limited(buffer):
    for number in range(limits.TF_FRAMES):
        buffer.add("odom", f"tag{number}", IDENTITY, 1)

    with pytest.raises(OneCanvasError, match="over 4096 frames"):
        buffer.add("odom", "one_more", IDENTITY, 1)


DRIVEN, PANNED = seven(matrix((2, 3, 0), z=0.5)), seven(matrix((0, 0, 1), z=1.0))


@pytest.mark.parametrize(
    ("chain", "fixed"),
    [
        (["map", "odom", "base_footprint", "base_link"], "odom"),
        (["world", "r1/odom", "r1/base_link"], "r1/odom"),
        (["map", "base_link"], "map"),
        (["odom_combined", "chassis"], "odom_combined"),
        (["odom", "base_link", "arm_base_link"], "odom"),
    ],
)
def test_the_robot_is_the_base_and_not_its_head(chain, fixed):
    poses = Poses(FramesConfig())
    for parent, child in zip(chain, [*chain[1:], "head"], strict=True):
        turned = child in ("head", "arm_base_link")
        poses.buffer.add(
            parent, child, DRIVEN if parent == fixed else PANNED if turned else IDENTITY, 5
        )
    poses.buffer.add("head", "eye", OPTICAL_IN_BODY, None)

    position_m, heading_rad = poses.robot("eye", 5)

    assert poses.fixed == fixed
    np.testing.assert_allclose([*position_m, heading_rad], [2, 3, 0, 0.5], atol=1e-9)


def test_a_camera_with_no_base_faces_along_its_optical_axis():
    poses = Poses(FramesConfig())
    poses.buffer.add("world", "eye", seven(matrix_of(DRIVEN) @ matrix_of(OPTICAL_IN_BODY)), 5)

    assert poses.robot("eye", 5)[1] == pytest.approx(0.5)


def test_an_outdated_robot_pose_is_refused():
    poses = Poses(FramesConfig())
    poses.buffer.add("odom", "base_link", DRIVEN, SECOND)

    assert poses.robot("base_link", 3 * SECOND // 2)[1] == pytest.approx(0.5)
    with pytest.raises(OneCanvasError, match=r"'odom' to 'base_link' is 2\.00 s old"):
        poses.robot("base_link", 3 * SECOND)
