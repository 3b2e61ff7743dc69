"""A query on its way through the engine."""

import dataclasses
import math
from collections.abc import Callable
from enum import IntEnum

from onecanvas_ros.core.background import Task, TaskQueue
from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import Answer, Query, Selection


class Stage(IntEnum):
    """The stages of Ask.action's feedback."""

    QUEUED = 0
    PREFILL = 1
    DECODE = 2
    MEASURE = 3


class Request(Task[Answer]):
    """`guard` is called at every check, and raises to stop. `on_progress` gets the text so far."""

    def __init__(
        self,
        query: Query,
        selection: Selection,
        timeout_s: float = math.inf,
        guard: Callable[[], None] = lambda: None,
        on_progress: Callable[[Stage, str], None] = lambda stage, text: None,
    ) -> None:
        super().__init__(timeout_s)
        self.query, self.selection = query, selection
        self.on_searched: Callable[[float], None] = lambda share: None  # of the frames
        self._guard, self._on_progress = guard, on_progress
        self._text = ""

    def check(self) -> None:
        self._guard()
        super().check()

    def begin(self) -> None:
        self.check()
        self._on_progress(Stage.PREFILL, "")

    def report_text(self, text: str) -> None:
        self._text = text
        if not self.done:
            self._on_progress(Stage.DECODE, text)

    def report_search(self, share: float) -> None:
        self.check()
        self.on_searched(share)

    def stop(self, reason: OneCanvasError) -> None:
        reason.partial_text = self._text
        super().stop(reason)

    def settle(self, outcome: Answer | Exception) -> None:
        if isinstance(outcome, Answer):
            timings = dataclasses.replace(outcome.timings, queue_s=self.started_s - self.arrived_s)
            outcome = dataclasses.replace(outcome, timings=timings)
        super().settle(outcome)


RequestQueue = TaskQueue[Request]
