"""The one thread that runs the model: queries first, then keyframes, then a resting canvas."""

import dataclasses
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING

from onecanvas_ros.core.errors import BusyError, CanceledError, DeadlineError, OneCanvasError
from onecanvas_ros.core.records import Answer, Keyframe, Query, Request, Selection
from onecanvas_ros.inference.prefix_cache import can_share

if TYPE_CHECKING:
    from onecanvas_ros.inference.engine import Engine

_log = logging.getLogger(__name__)


class Stage(IntEnum):
    """The stages of Ask.action's feedback."""

    QUEUED = 0
    PREFILL = 1
    DECODE = 2
    MEASURE = 3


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

    def stop_reason(self) -> OneCanvasError | None:
        if self.canceled_because:
            return CanceledError(self.canceled_because)
        if time.monotonic() - self.arrived_s > self.timeout_s:
            return DeadlineError(self.timeout_s)
        return None

    def check(self) -> None:
        if error := self.stop_reason():
            raise error


class Worker:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._waiting: deque[Job] = deque()
        self._running: list[Job] = []
        self._resting: Selection | None = None
        self._tried: Selection | None = None  # a rest gets one prefill
        self._behind = False
        self._closing = False
        self._noticed: tuple[Keyframe, ...] = ()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="onecanvas-model", daemon=True)
        self._thread.start()

    @property
    def jobs(self) -> list[Job]:
        with self._changed:
            return [*self._running, *self._waiting]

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

    def notice_rest(self, selection: Selection | None) -> None:
        """Call with what a question would be shown while the robot rests, and else with None."""
        with self._changed:
            if selection is not self._resting:
                self._resting, self._tried = selection, None
                self._changed.notify()

    def sweep(self) -> None:
        """Settle waiting jobs that are canceled or overdue, without waiting for their turn."""
        with self._changed:
            for job in list(self._waiting):
                if error := job.stop_reason():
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
            self._changed.wait_for(
                lambda: (
                    self._closing
                    or self._waiting
                    or self._behind
                    or self._resting is not self._tried
                )
            )
            if self._closing:
                return False
            work: Callable[[], None]
            if request := self._take(lambda query, selection: True):
                work = partial(self._engine.serve, request, self._take)
            elif self._behind:
                self._behind, work = False, self._catch_up
            else:
                assert self._resting
                self._tried, work = self._resting, partial(self._prefill, self._resting)
        try:
            work()
        except CanceledError:
            pass
        except Exception as error:  # noqa: BLE001 - the next query tries again, and reports it
            _log.warning("Work ahead of the next query failed. %s", as_user_error(error))
        return True

    def _catch_up(self) -> None:
        if not self._engine.memory.keyframes:
            self._engine.drop_canvas()
        elif self._engine.encode_next():
            self._behind = True

    def _prefill(self, resting: Selection) -> None:
        def check() -> None:
            """Give way to a query, unless it waits for this very canvas."""
            with self._changed:
                if self._waiting:
                    job = self._waiting[0]
                    wanted = can_share(resting, self._engine.config, job.query, job.selection)
                else:
                    wanted = self._resting is resting
            if self._closing or not wanted:
                raise CanceledError

        self._engine.prefill(resting, check)

    def _take(self, fits: Callable[[Query, Selection], bool]) -> Request | None:
        """Start the first waiting job that fits."""
        with self._changed:
            job = next((each for each in self._waiting if fits(each.query, each.selection)), None)
            if not job:
                return None
            self._waiting.remove(job)
            self._running.append(job)
        queue_s, announced = time.monotonic() - job.arrived_s, False

        def check() -> None:
            nonlocal announced
            if not announced:  # here, where a failure to tell its client fails the job alone
                announced = True
                job.on_progress(Stage.PREFILL, "")
            job.check()

        on_text = partial(job.on_progress, Stage.DECODE)
        return Request(job.query, job.selection, check, on_text, partial(self._end, job, queue_s))

    def _end(self, job: Job, queue_s: float, outcome: Answer | Exception) -> None:
        with self._changed:
            self._running.remove(job)  # first, so that its client finds room for the next query
        if isinstance(outcome, Answer):
            timings = dataclasses.replace(outcome.timings, queue_s=queue_s)
            job.result.set_result(dataclasses.replace(outcome, timings=timings))
        else:
            # Without its traceback, which would keep the query's tensors alive.
            job.result.set_exception(as_user_error(outcome).with_traceback(None))
