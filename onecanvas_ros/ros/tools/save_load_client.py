"""Calls a running node's save and load services, for the command line."""

import os
from pathlib import Path
from typing import Any

import rclpy

from onecanvas_ros.core.errors import NotActiveError, StorageError
from onecanvas_ros.core.records import Origin
from onecanvas_ros.ros.conversions import fill_pose
from onecanvas_ros.ros.main import ros_context
from onecanvas_ros.srv import LoadMemory, SaveMemory

_DISCOVERY_S, _REPLY_S = 10.0, 600.0


def save_live(node_name: str, path: Path, ros_arguments: list[str]) -> Any:
    request = SaveMemory.Request(path=str(path))
    return _call(SaveMemory, f"{node_name}/save", request, ros_arguments)


def load_live(node_name: str, path: Path, pose: Origin | None, ros_arguments: list[str]) -> Any:
    request = LoadMemory.Request(path=str(path), use_pose=pose is not None)
    if pose:
        fill_pose(request.pose, pose)
    return _call(LoadMemory, f"{node_name}/load", request, ros_arguments)


def _call(service: Any, name: str, request: Any, ros_arguments: list[str]) -> Any:
    with ros_context(ros_arguments):
        node = rclpy.create_node(f"onecanvas_client_{os.getpid()}")
        client, response = node.create_client(service, name), None
        if client.wait_for_service(_DISCOVERY_S):
            reply = client.call_async(request)
            rclpy.spin_until_future_complete(node, reply, timeout_sec=_REPLY_S)
            response = reply.result()
        node.destroy_node()
    if response is None:
        raise NotActiveError(
            f"Nothing answers on {name}.", "Start the node, or give its name with --node."
        )
    if not response.success:
        raise StorageError("The node refused.", response.message)
    return response
