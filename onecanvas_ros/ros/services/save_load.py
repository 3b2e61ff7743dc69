"""The services that save and load the memory."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from onecanvas_ros.core.errors import as_user_error
from onecanvas_ros.ingest.autosave import Saver
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.ros.conversions import to_matrix
from onecanvas_ros.ros.futures import result_of
from onecanvas_ros.srv import LoadMemory, SaveMemory

_OUTCOMES = {
    True: "",
    False: " Not all fitted; see memory.budget_mb and memory.max_stored.",
    None: " They are not used until the robot's views confirm their place: let it look around.",
}


class SaveLoadServices:
    """`configured` returns what the services need, or raises while there is no memory."""

    def __init__(self, node: Node, configured: Callable[[], tuple[Ingest, Saver]]) -> None:
        self._node = node
        self._configured = configured
        group = ReentrantCallbackGroup()
        node.create_service(SaveMemory, "~/save", self._on_save, callback_group=group)
        node.create_service(LoadMemory, "~/load", self._on_load, callback_group=group)

    async def _on_save(self, request: Any, response: Any) -> Any:
        try:
            _, saver = self._configured()
            path = saver.path(request.path)
            response.frames = await result_of(saver.save(path), self._node)
            response.success, response.message = True, f"Saved {response.frames} frames to {path}."
        except Exception as error:  # noqa: BLE001 - whatever happened, the client gets a reply
            response.message = str(as_user_error(error))
        return response

    async def _on_load(self, request: Any, response: Any) -> Any:
        try:
            ingest, saver = self._configured()
            path = saver.path(request.path)
            fixed_from_saved = to_matrix(request.pose, "use_pose", request.use_pose)
            actual, keyframes, place = await result_of(saver.read(path), self._node)
            last_step = await result_of(saver.merge(keyframes, place, fixed_from_saved), self._node)
            whole = saver.finish_load(path, last_step)
            response.success, response.frames = True, len(keyframes)
            response.message = (
                f"Loaded {len(keyframes)} frames from {actual}; the memory now holds "
                f"{len(ingest.memory.keyframes)}.{_OUTCOMES[whole]}"
            )
        except Exception as error:  # noqa: BLE001 - whatever happened, the client gets a reply
            response.message = str(as_user_error(error))
        return response
