"""Starts the node. An argument that is left empty changes nothing.

All launch files of a process share one table of arguments, and names such as `params_file` and
`model` mean something else to Nav2 or a robot's own file. So this one takes only what its include
action passes, and `use_sim_time`, and leaves the table as it was before that action.
"""

import inspect

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
)
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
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
ARGUMENTS = {
    **{name: text for name, (_, text) in SETTINGS.items()},
    "params_file": "YAML settings; see config/onecanvas.yaml",
    "namespace": "Node namespace",
    "rviz": "true also starts RViz",
}


def command(*arguments, **options):
    return Node(
        package="onecanvas_ros",
        executable="onecanvas",
        arguments=list(arguments),
        output="screen",
        **options,
    )


def processes(given):
    """The node, and then RViz if it is asked for."""
    # The node reads the file itself: launch_ros passes over a missing one with only a warning.
    options = ["--config", given["params_file"]] if "params_file" in given else []
    for name, (key, _) in SETTINGS.items():
        options += ["--set", f"{key}={given[name]}"] if name in given else []
    names = ["node", "rviz"] if given.get("rviz", "").lower() in ("true", "1") else ["node"]
    return [command(name, *options, namespace=given.get("namespace")) for name in names]


def describe(arguments, actions):
    """A description whose actions are a function of those arguments that were meant for it."""
    loading = _innermost(LaunchContext)  # in which the include has not yet set its arguments
    before = dict(loading.launch_configurations) if loading else {}

    def start(context):
        table = context.launch_configurations
        present = {name: table[name] for name in arguments if table.get(name)}
        passed = set(arguments)
        if include := _innermost(IncludeLaunchDescription):
            passed &= {
                perform_substitutions(context, normalize_to_list_of_substitutions(name))
                for name, _ in include.launch_arguments
            }
            for name in passed:
                del table[name]
            table.update({name: before[name] for name in passed & before.keys()})
        ignored = present.keys() - passed - {"use_sim_time"}
        note = f"onecanvas ignores {', '.join(sorted(ignored))}: not passed to its include action."
        given = {name: value for name, value in present.items() if name not in ignored}
        return [
            *([LogInfo(msg=note)] if ignored else []),
            GroupAction([OpaqueFunction(function=_drop_foreign_parameters), *actions(given)]),
        ]

    declared = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in arguments.items()
    ]
    return LaunchDescription([GroupAction(declared), OpaqueFunction(function=start)])


def _innermost(kind):
    """From the call stack, since launch does not tell a file which action includes it."""
    frame = inspect.currentframe()
    while frame := frame.f_back:
        for value in frame.f_locals.values():
            if isinstance(value, kind):
                return value
    return None


def _drop_foreign_parameters(context):
    """A parent's SetParameter reaches every node, and this one refuses names that it lacks."""
    table = context.launch_configurations
    table["global_params"] = [
        each
        for each in table.get("global_params", [])
        if not isinstance(each, tuple) or "." in each[0] or each[0] in ("autostart", "use_sim_time")
    ]


def generate_launch_description():
    return describe(ARGUMENTS, processes)
