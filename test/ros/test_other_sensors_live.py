"""A robot with video, a lidar and an odometry topic, found over DDS without any setting."""

import pytest
import scenes
import sensors
from support import assert_within, tiny_config

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")

from onecanvas_ros.msg import Query

from onecanvas_ros.ingest.messages import COMPRESSED_IMAGE, FOXGLOVE_VIDEO
from onecanvas_ros.ros.subscriptions import message_class
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros

pytestmark = pytest.mark.ros


def test_video_lidar_and_odometry_give_an_answer():
    frames = scenes.room_frames()[:6]
    timed = sensors.with_clouds(
        frames,
        lambda f: {"/lidar/points": sensors.cloud(f.stamp_ns, "camera_link", sensors.rings(f))},
    )
    kind = FOXGLOVE_VIDEO if message_class(FOXGLOVE_VIDEO) else COMPRESSED_IMAGE
    timed = sensors.with_pose_topic(sensors.with_video(timed, frames, kind=kind))

    with private_ros(), NodeHarness(tiny_config().settings()) as robot:
        robot.wait_for_state("active")
        robot.advertise({packet.topic: packet.msgtype for _, packet in timed})
        robot.play(timed, rate=10)
        query = Query(question="What is on my left?", max_new_tokens=1)
        robot.wait_until(lambda: robot.ask(query).frames_used == 6, "all frames", 20)
        answer = robot.ask(query)

    at = answer.origin.position
    assert (answer.header.frame_id, answer.depth_source) == ("odom", answer.DEPTH_SENSOR)
    assert_within([at.x, at.y, at.z], frames[-1].fixed_from_camera[:3, 3], 1e-6)
