"""The views service of the real node, in a second process."""

import math

import cv2
import numpy as np
import pytest
from support import assert_within, tiny_config

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")

from onecanvas_ros.srv import MeasureViews

from onecanvas_ros.core.errors import Code
from onecanvas_ros.ros.services.goals import DEEP
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros
from onecanvas_ros.sim.drive import TYPES, Drive, Scenario
from onecanvas_ros.views.projection import State

pytestmark = pytest.mark.ros


def test_service_constants_are_the_packages_own():
    assert all(getattr(MeasureViews.Response, state.name) == state for state in State)


def test_the_node_counts_a_stack_that_it_has_driven_round():
    drive = Drive(Scenario(5, 20, depth_noise=0.002, camera_hz=1, stack=((2, 0), (1, 1))))
    settings = tiny_config({"model.image_size": "320x240", "query.max_frame_age_s": 600.0})
    with private_ros(), NodeHarness(settings.settings()) as robot:
        robot.wait_for_state("active")
        client = robot.node.create_client(MeasureViews, f"{robot.name}/views", qos_profile=DEEP)
        robot.advertise(TYPES)

        def call(request):
            return robot.result(client.call_async(request))

        assert call(MeasureViews.Request()).error_code == Code.NO_FRAMES
        robot.play(list(drive.packets()), rate=8)
        robot.wait_until(lambda: call(MeasureViews.Request()).count_max == 4, "an exact count", 30)

        reply = call(MeasureViews.Request())
        assert (reply.has_stack, reply.count_min, reply.header.frame_id) == (True, 4, "odom")
        assert reply.text.count("\n") == 2
        assert_within((reply.pose.position.x, reply.pose.position.y), drive.stack.centre_m, 0.03)
        assert_within(reply.box_size.z, drive.stack.box_m[2], 0.01)
        top_m = np.frombuffer(reply.top.data, np.float32).reshape(reply.top.height, reply.top.width)
        tallest_m = reply.pose.position.z + reply.size.z / 2 - np.nanmin(top_m)
        assert_within(tallest_m, 2 * drive.stack.box_m[2], 0.04)
        assert (
            cv2.imdecode(np.array(reply.picture.data, np.uint8), cv2.IMREAD_COLOR).shape[1] == 1400
        )

        ahead = MeasureViews.Request()
        ahead.pose.header.frame_id, ahead.pose.pose.position.z = "base_link", 0.45
        ahead.pose.pose.position.x = math.dist(drive.route.pose(20)[:2], drive.stack.centre_m)
        assert call(ahead).error_code == Code.INVALID_QUERY  # a pose, but no size
        ahead.size.x = ahead.size.y = ahead.size.z = 1.1
        reply = call(ahead)
        assert (reply.count_min, reply.count_max) == (4, 4)
        ahead.pose.header.frame_id = "nowhere"
        assert call(ahead).error_code == Code.TF_ERROR

        ahead.pose.header.frame_id = "base_link"
        ahead.size.x = ahead.size.y = ahead.size.z = 0.3  # which is quick to measure
        burst = [client.call_async(ahead) for _ in range(40)]
        assert {robot.result(each).error_code for each in burst} == {Code.NONE, Code.BUSY}
