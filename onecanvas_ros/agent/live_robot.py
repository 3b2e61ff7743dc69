"""A running node, in the part of the robot that the tools ask."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from onecanvas_ros.agent.robots import Call, Located
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import Answer, ChangedPlace, Method
from onecanvas_ros.ingest.status import not_ready
from onecanvas_ros.memory.canvas.snapshot import Snapshot
from onecanvas_ros.objects.findings import Options
from onecanvas_ros.ros import from_messages
from onecanvas_ros.ros.client import Client


class LiveRobot:
    def __init__(self, name: str, ros_arguments: Sequence[str]) -> None:
        self._name, self._ros_arguments = name, ros_arguments
        self._idle = [Client(name, ros_arguments=ros_arguments)]

    def ask(self, question: str, method: Method, call: Call) -> Answer:
        with self._client() as client:
            answer = client.ask(
                question, method=method, on_progress=call.searched, cancel=call.canceled
            )
        return from_messages.answer(answer)

    def locate(self, text: str, options: Options, call: Call) -> Located:
        with self._client() as client:
            result = client.search(
                text,
                min_confidence=options.min_confidence,
                robot_radius_m=options.robot_radius_m,
                on_progress=lambda share, objects: call.searched(share),
                cancel=call.canceled,
            )
        objects, gone = (
            [*map(from_messages.located, each)] for each in (result.objects, result.gone)
        )
        return Located(objects, gone, result.frames_searched, result.seen_share)

    def changes(self, since_s: float, last_s: float, call: Call) -> list[ChangedPlace]:
        with self._client() as client:
            return [
                *map(from_messages.change, client.changes(since_s, last_s, cancel=call.canceled))
            ]

    def look(self, call: Call) -> Snapshot:
        with self._client() as client:
            reply = client.look()
        pictures = bytes(reply.camera), bytes(reply.surroundings)
        counts = reply.frames_used, reply.canvas_tokens
        return Snapshot(*pictures, from_messages.origin(reply.origin), *counts, reply.seen_share)

    def status(self) -> dict[str, Any]:
        try:
            with self._client() as client:
                return client.status()
        except OneCanvasError as error:
            return not_ready(error)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _client(self) -> Iterator[Client]:
        """A client takes one call at a time, and a long search must not hold up the others."""
        try:
            client = self._idle.pop()
        except IndexError:
            client = Client(self._name, ros_arguments=self._ros_arguments)
        try:
            yield client
        finally:
            self._idle.append(client)
