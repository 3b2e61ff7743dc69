"""Starts the node. An argument that is left empty changes nothing."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

# Argument: the parameter that it sets, and its description.
SETTINGS = {
    "model": ("model.name", "Checkpoint folder or Hugging Face name; none measures, with no GPU"),
    "camera": (
        "camera.preset",
        "realsense, zed, oakd, turtlebot4, orbbec, kinect, gazebo or isaac; found if empty",
    ),
    "rgb": ("camera.rgb", "Colour topic"),
    "depth": ("camera.depth", "Depth topic"),
    "camera_info": ("camera.camera_info", "Colour calibration topic"),
    "fixed_frame": ("frames.fixed", "World frame"),
    "base_frame": ("frames.base", "Robot frame"),
    "autostart": ("autostart", "false leaves the lifecycle to a manager"),
    "use_sim_time": ("use_sim_time", "true for a simulator, or a bag played with --clock"),
}
OTHERS = {
    "params_file": "YAML settings; see config/onecanvas.yaml",
    "namespace": "Node namespace",
    "rviz": "true also starts RViz",
}


def node(context):
    given = {name: value for name, value in context.launch_configurations.items() if value}
    # The node reads the file itself: launch_ros passes over a missing one with only a warning.
    arguments = ["node", *(["--config", given["params_file"]] if "params_file" in given else [])]
    for name, (key, _) in SETTINGS.items():
        arguments += ["--set", f"{key}={given[name]}"] if name in given else []
    return [
        Node(
            package="onecanvas_ros",
            executable="onecanvas",
            arguments=arguments,
            namespace=given.get("namespace"),
            output="screen",
        ),
        *([rviz(given)] if given.get("rviz", "").lower() in ("true", "1") else []),
    ]


def rviz(given):
    file = Path(__file__).parents[1] / "config" / "onecanvas.rviz"
    return Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(file), "-f", given.get("fixed_frame", "odom")],
        namespace=given.get("namespace"),
        parameters=[{"use_sim_time": given.get("use_sim_time", "").lower() == "true"}],
    )


def generate_launch_description():
    descriptions = {**{name: text for name, (_, text) in SETTINGS.items()}, **OTHERS}
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in descriptions.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=node)])
