"""The installed package under ROS's launch. colcon test runs this with the system's Python."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import rclpy
from ament_index_python import get_package_share_directory
from launch import LaunchDescription, LaunchService
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
)
from launch.event_handlers import OnProcessStart
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import SetParameter
from onecanvas_ros.msg import Answer, Query
from onecanvas_ros.srv import SpatialQuery

PARENTS = {"params_file": "nav2.yaml", "model": "waffle", "autostart": "true", "camera": "true"}


def include(file="bringup", **arguments):
    path = Path(get_package_share_directory("onecanvas_ros"), "launch", f"{file}.launch.py")
    source = PythonLaunchDescriptionSource(str(path))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def declare(**defaults):
    return [DeclareLaunchArgument(name, default_value=value) for name, value in defaults.items()]


def launch(*actions):
    """The commands that a parent would start, and the arguments that it is left with."""
    commands, left = [], {}

    def note(event, _):
        commands.append(" ".join(event.cmd[2:]).removesuffix(" --ros-args"))

    first = [
        SetLaunchConfiguration("launch-prefix", "true"),
        RegisterEventHandler(OnProcessStart(on_start=note)),
    ]
    last = OpaqueFunction(function=lambda context: left.update(context.launch_configurations))
    service = LaunchService(noninteractive=True)
    service.include_launch_description(LaunchDescription([*first, *actions, last]))
    assert service.run() == 0
    del left["launch-prefix"]
    return sorted(commands), left


@pytest.mark.parametrize("file", ["bringup", "replay"])
def test_a_file_that_comes_later_gets_its_own_defaults(file):
    later = {**PARENTS, "use_sim_time": "false", "rate": "50"}
    bag = {"bag": "drive"} if file == "replay" else {}

    assert launch(include(file, autostart="false", **bag), *declare(**later))[1] == later


def test_a_parents_arguments_stay_its_own_but_the_clock_is_shared():
    parents = {**PARENTS, "use_sim_time": "True"}

    commands, left = launch(*declare(**parents), include(model="none"))

    assert commands == ["node --set model.name=none --set use_sim_time=True"]
    assert left == parents


def test_a_parents_parameters_reach_the_node_only_if_they_can_be_its_own():
    parameters = [SetParameter("use_sim_time", True), SetParameter("robot_name", "rover")]

    assert launch(*parameters, include())[0] == ["node --ros-args -p use_sim_time:=True"]


def test_two_robots_do_not_share_arguments():
    commands, _ = launch(include(namespace="a", camera="zed"), include(namespace="b"))

    assert commands == [
        "node --ros-args -r __ns:=/b",
        "node --set camera.preset=zed --ros-args -r __ns:=/a",
    ]


def test_replay_gives_the_node_and_rviz_the_same_settings():
    commands, _ = launch(include("replay", bag="drive", params_file="robot.yaml", rviz="true"))

    assert commands == [
        "node --config robot.yaml --set use_sim_time=true",
        "play drive --rate 1",
        "rviz --config robot.yaml --set use_sim_time=true",
    ]


def test_the_launched_node_answers(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("ROS_DOMAIN_ID", "214")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", str(int(os.environ.get("ROS_DISTRO") == "humble")))
    process = subprocess.Popen(
        ["ros2", "launch", "--noninteractive", "onecanvas_ros", "bringup.launch.py", "model:=demo"]
    )
    rclpy.init()
    try:
        node = rclpy.create_node("onecanvas_test")
        client = node.create_client(SpatialQuery, "/onecanvas/query")
        request = SpatialQuery.Request(query=Query(question="What is on my left?"))
        code, deadline_s = Answer.NOT_ACTIVE, time.monotonic() + 200
        while (
            code == Answer.NOT_ACTIVE and process.poll() is None and time.monotonic() < deadline_s
        ):
            time.sleep(0.5)
            reply = client.call_async(request)
            rclpy.spin_until_future_complete(node, reply, timeout_sec=2)
            code = reply.result().answer.error_code if reply.done() else code
    finally:
        rclpy.shutdown()
        process.send_signal(signal.SIGINT)
        process.wait(30)

    assert code == Answer.NO_FRAMES
