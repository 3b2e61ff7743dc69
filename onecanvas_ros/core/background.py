"""Work that runs on another thread, with one set of rules for stopping it.

A task is settled exactly once. A cancel, a deadline or a clear of the memory settles it at once,
without waiting for its thread, since a download or a kernel cannot be interrupted. The work
notices at its next `check`.
"""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Generic, TypeVar

from onecanvas_ros.core.errors import BusyError, CanceledError, DeadlineError, OneCanvasError

THREAD_PREFIX = "onecanvas-"
_T = TypeVar("_T")
_K = TypeVar("_K", bound="Task[Any]")


class Task(Generic[_T]):
    """`was_cleared` is `Memory.watch()`, for a result that a clear of the memory makes void."""

    def __init__(
        self, timeout_s: float = math.inf, was_cleared: Callable[[], bool] = lambda: False
    ) -> None:
        self.future: Future[_T] = Future()
        self.timeout_s = timeout_s
        self.arrived_s = self.started_s = time.monotonic()
        self._was_cleared = was_cleared

    @property
    def done(self) -> bool:
        return self.future.done()

    def result(self, timeout_s: float | None = None) -> _T:
        result = self.future.result(timeout_s)
        if self._was_cleared():
            raise _cleared()
        return result

    def settle(self, outcome: _T | Exception) -> None:
        """Any outcome after the first is ignored."""
        if isinstance(outcome, OneCanvasError):
            outcome.with_traceback(None)  # which would keep tensors and images alive
        with suppress(InvalidStateError):
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)

    def stop(self, reason: OneCanvasError) -> None:
        self.settle(reason)

    def cancel(self, cause: str = "The request was canceled.") -> None:
        self.stop(CanceledError(cause))

    def stop_reason(self) -> OneCanvasError | None:
        if self.done:
            return CanceledError()
        if self._was_cleared():
            return _cleared()
        return self._overdue() if time.monotonic() - self.arrived_s > self.timeout_s else None

    def check(self) -> None:
        """For the work to call often. It raises when the work should end."""
        if reason := self.stop_reason():
            raise reason

    def _overdue(self) -> OneCanvasError:
        return DeadlineError(self.timeout_s)


class Job(Task[_T]):
    """A task that is one call."""

    def __init__(
        self,
        work: Callable[..., _T],
        timeout_s: float = math.inf,
        was_cleared: Callable[[], bool] = lambda: False,
    ) -> None:
        super().__init__(timeout_s, was_cleared)
        self._work = work

    def run(self) -> _T:
        return self._work()


class TaskQueue(Generic[_K]):
    """Tasks in order of arrival. Any thread may use it; `changed` is notified of each new one."""

    def __init__(self, tasks: Iterable[_K] = (), limit: float = math.inf, what: str = "") -> None:
        self.changed = threading.Condition()
        self._waiting = dict.fromkeys(tasks)
        self._running: list[_K] = []
        self.limit, self._what = limit, what

    @property
    def waiting(self) -> list[_K]:
        with self.changed:
            return [each for each in self._waiting if not each.done]

    @property
    def running(self) -> list[_K]:
        with self.changed:
            self._running = [each for each in self._running if not each.done]
            return list(self._running)

    def submit(self, task: _K) -> None:
        with self.changed:
            if (count := len(self.running) + len(self.waiting)) >= self.limit:
                raise BusyError(
                    f"{count} {self._what} are already under way.", "Ask again after one has ended."
                )
            self._waiting[task] = None
            self.changed.notify()

    def take(self, fits: Callable[[_K], bool] = lambda task: True) -> _K | None:
        """Start the first waiting task that fits."""
        with self.changed:
            task = next((each for each in self._waiting if not each.done and fits(each)), None)
            if task:
                del self._waiting[task]
                task.started_s, self._running = time.monotonic(), [*self.running, task]
            return task

    def sweep(self) -> None:
        """Settle the tasks that are overdue or void. Call it several times a second."""
        with self.changed:
            for task in (*self.running, *self.waiting):
                if reason := task.stop_reason():
                    task.stop(reason)
            self._running, self._waiting = self.running, dict.fromkeys(self.waiting)

    def cancel_all(self, cause: str) -> None:
        with self.changed:
            for task in (*self.running, *self.waiting):
                task.cancel(cause)
            self.sweep()


class JobThread(TaskQueue[Job[Any]]):
    """Runs jobs one at a time, on a thread that exists only while there are any."""

    def __init__(self, name: str, limit: float = math.inf, what: str = "") -> None:
        super().__init__((), limit, what)
        self._name = THREAD_PREFIX + name
        self._thread: threading.Thread | None = None

    def submit(self, task: Job[Any]) -> None:
        with self.changed:
            super().submit(task)
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
                self._thread.start()

    def start(
        self, work: Callable[[], _T], was_cleared: Callable[[], bool] = lambda: False
    ) -> Job[_T]:
        self.submit(job := Job(work, math.inf, was_cleared))
        return job

    def join(self, timeout_s: float | None = None) -> None:
        """Wait until the jobs have been run."""
        if thread := self._thread:
            thread.join(timeout_s)

    def _run(self) -> None:
        while True:
            with self.changed:
                if not (job := self.take()):
                    self._thread, self._running, self._waiting = None, [], {}
                    return
            try:
                job.check()
                job.settle(job.run())
            except Exception as error:  # noqa: BLE001 - it goes to whoever waits for the job
                job.settle(error)


def exit_if_any_running(status: int) -> None:
    """Python would wait for a download, which cannot be stopped and has nothing to save."""
    if any(each.name.startswith(THREAD_PREFIX) for each in threading.enumerate()):
        sys.stderr.flush()
        os._exit(status)


def _cleared() -> CanceledError:
    return CanceledError("The memory was cleared meanwhile.")
