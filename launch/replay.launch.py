"""Starts the node and plays a recording to it. It also takes the arguments of bringup."""

import runpy
from pathlib import Path

from launch.actions import RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit

BRINGUP = runpy.run_path(str(Path(__file__).with_name("bringup.launch.py")))
ARGUMENTS = {
    "bag": "Required: a ROS 2 bag folder, .mcap, .db3 or ROS 1 .bag",
    "rate": "Playback speed; 1 if empty",
    **BRINGUP["ARGUMENTS"],
}


def stop_on_failure(event, context):
    """The node outlives the recording, but neither is of use once the other has failed."""
    return (
        Shutdown(reason="a process failed")
        if event.returncode and not context.is_shutdown
        else None
    )


def actions(given):
    if "bag" not in given:
        raise RuntimeError("No recording is given. Add bag:=PATH.")
    node, *rviz = BRINGUP["processes"]({**given, "use_sim_time": "true"})
    player = BRINGUP["command"]("play", given["bag"], "--rate", given.get("rate", "1"))
    handlers = [
        RegisterEventHandler(OnProcessExit(target_action=each, on_exit=stop_on_failure))
        for each in (node, player)
    ]
    return [*handlers, node, *rviz, player]


def generate_launch_description():
    return BRINGUP["describe"](ARGUMENTS, actions)
