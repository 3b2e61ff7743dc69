"""Listens to the live robot as the node would, for the doctor."""

import time
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.doctor import (
    Report,
    examine_live,
    examine_machine,
    message_counts,
    trial_ingest,
)
from onecanvas_ros.ros.main import ros_context
from onecanvas_ros.ros.subscriptions import Inputs, tick_steadily, with_remaps

_DISCOVERY_S = 10.0  # DDS may take several of its three-second announcements to find a peer


def examine_robot(
    config: Config, seconds: float, ros_arguments: list[str], on_progress: Callable[[float], None]
) -> Report:
    with ros_context(ros_arguments):
        node = rclpy.create_node("onecanvas_doctor")
        ingest = trial_ingest(with_remaps(config, node))
        inputs = Inputs(node, ingest)
        tick_steadily(node, inputs.tick)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        give_up_s = time.monotonic() + _DISCOVERY_S
        while not any(message_counts(ingest).values()) and time.monotonic() < give_up_s:
            executor.spin_once()
        started_s = time.monotonic()
        while (now_s := time.monotonic()) < started_s + seconds:
            executor.spin_once()
            on_progress((now_s - started_s) / seconds)
        alone = len(node.get_node_names()) <= 1
        executor.shutdown()
        node.destroy_node()

    report = Report(message_counts(ingest), seconds)
    if alone:
        report.add(
            SensorError(
                "No other ROS node can be seen.",
                "Start the robot's drivers, and check that ROS_DOMAIN_ID and the discovery range "
                "are the same as theirs.",
            )
        )
    examine_live(report, ingest, now_s)
    if warning := inputs.clock_warning():
        report.notes.append(warning)
    examine_machine(report, config.model)
    return report
