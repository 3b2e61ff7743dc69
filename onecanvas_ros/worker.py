"""The one thread that runs the model: queries first, and keyframes in between."""

import dataclasses
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from enum import IntEnum
from typing import TYPE_CHECKING

from onecanvas_ros.errors import BusyError, CanceledError, DeadlineError, OneCanvasError
from onecanvas_ros.records import Answer, Keyframe, Query, Selection

if TYPE_CHECKING:
    from onecanvas_ros.engine import Engine

_log = logging.getLogger(__name__)


class Stage(IntEnum):
    """The stages of Ask.action's feedback."""

    QUEUED = 0
    PREFILL = 1
    DECODE = 2


def as_user_error(error: Exception) -> OneCanvasError:
    """Pass a deliberate error through; log any other and report it as internal."""
    if isinstance(error, OneCanvasError):
        return error
    _log.error("Unexpected failure", exc_info=error)
    return OneCanvasError(
        f"Unexpected failure: {error!r}.", "Ask again, and report it with the node's log."
    )


@dataclasses.dataclass(eq=False)
class Job:
    """One query. `result` is settled exactly once."""

    query: Query
    selection: Selection
    timeout_s: float
    on_progress: Callable[[Stage, str], None]
    result: Future[Answer] = dataclasses.field(default_factory=Future)
    arrived_s: float = dataclasses.field(default_factory=time.monotonic)
    canceled_because: str = ""

    def cancel(self, cause: str = "The query was canceled.") -> None:
        self.canceled_because = cause

    def obstacle(self) -> OneCanvasError | None:
        if self.canceled_because:
            return CanceledError(self.canceled_because)
        if time.monotonic() - self.arrived_s > self.timeout_s:
            return DeadlineError(self.timeout_s)
        return None

    def check(self) -> None:
        if error := self.obstacle():
            raise error


class Worker:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._waiting: deque[Job] = deque()
        self._running: Job | None = None
        self._behind = False
        self._closing = False
        self._noticed: tuple[Keyframe, ...] = ()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="onecanvas-model", daemon=True)
        self._thread.start()

    @property
    def jobs(self) -> list[Job]:
        with self._changed:
            return [job for job in (self._running, *self._waiting) if job]

    def submit(self, job: Job) -> None:
        depth = self._engine.config.query.queue_depth
        with self._changed:
            if len(self.jobs) >= depth:
                raise BusyError(
                    f"{depth} queries are already under way.",
                    "Ask again after one is answered, or raise query.queue_depth.",
                )
            job.on_progress(Stage.QUEUED, "")
            self._waiting.append(job)
            self._changed.notify()

    def notice_memory(self) -> None:
        """Call after memory may have changed, so that new keyframes get encoded."""
        with self._changed:
            if self._engine.memory.keyframes is not self._noticed:
                self._noticed, self._behind = self._engine.memory.keyframes, True
                self._changed.notify()

    def sweep(self) -> None:
        """Settle waiting jobs that are canceled or overdue, without waiting for their turn."""
        with self._changed:
            for job in list(self._waiting):
                if error := job.obstacle():
                    self._waiting.remove(job)
                    job.result.set_exception(error)

    def cancel_all(self, cause: str) -> None:
        with self._changed:
            for job in self.jobs:
                job.cancel(cause)
            self.sweep()

    def close(self) -> None:
        """Cancel every job, and wait for the thread."""
        with self._changed:
            self.cancel_all("The node is stopping.")
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._step():
            pass

    def _step(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closing or self._waiting or self._behind)
            if self._closing:
                return False
            job = self._running = self._waiting.popleft() if self._waiting else None
            if not job:
                self._behind = False
        if job:
            self._answer(job)
        else:
            self._catch_up()
        return True

    def _catch_up(self) -> None:
        try:
            if not self._engine.memory.keyframes:
                self._engine.model.drop_cache()
            elif self._engine.encode_next():
                self._behind = True
        except Exception as error:  # noqa: BLE001 - the next query tries again, and reports it
            _log.warning("A keyframe could not be encoded. %s", as_user_error(error))

    def _answer(self, job: Job) -> None:
        queue_s = time.monotonic() - job.arrived_s
        outcome: Answer | OneCanvasError
        try:
            job.on_progress(Stage.PREFILL, "")
            answer = self._engine.answer(
                job.query,
                job.selection,
                job.check,
                lambda text: job.on_progress(Stage.DECODE, text),
            )
            timings = dataclasses.replace(answer.timings, queue_s=queue_s)
            outcome = dataclasses.replace(answer, timings=timings)
        except Exception as error:  # noqa: BLE001 - one failure must not end the thread
            # Without its traceback, which would keep the query's tensors alive.
            outcome = as_user_error(error).with_traceback(None)
        with self._changed:
            self._running = None  # first, so that its client finds room for the next query
        if isinstance(outcome, Answer):
            job.result.set_result(outcome)
        else:
            job.result.set_exception(outcome)
