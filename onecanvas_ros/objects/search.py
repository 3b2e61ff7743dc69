"""Runs locate requests and measured queries on a thread of their own, beside the model's."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import BusyError, CanceledError, Code, OneCanvasError

_T = TypeVar("_T")


class _OverdueError(OneCanvasError):
    code = Code.TIMEOUT


@dataclass(eq=False)
class Search(Generic[_T]):
    """`work` takes a function to report its progress to. `result` is settled exactly once."""

    work: Callable[[Callable[[float], None]], _T]
    frames: int
    timeout_s: float
    result: Future[_T] = field(default_factory=Future)
    arrived_s: float = field(default_factory=time.monotonic)
    share: float = 0.0  # of the frames that have been searched


class Searches:
    """A download cannot be stopped, so a request is settled without waiting for the thread.

    The thread lasts only while there is work, and then holds on to no detector.
    """

    def __init__(self) -> None:
        self.busy = False
        self._open: list[Search] = []
        self._lock = threading.RLock()

    def submit(self, search: Search) -> None:
        with self._lock:
            if len(self._open) >= limits.LOCATE_REQUESTS:
                raise BusyError(
                    f"{len(self._open)} searches are already under way.",
                    "Ask again after one is answered. One request may name several things.",
                )
            self._open.append(search)
            if not self.busy:
                self.busy = True
                threading.Thread(target=self._run, name="onecanvas-locate", daemon=True).start()

    def sweep(self) -> None:
        """Settle the requests that are overdue."""
        with self._lock:
            for search in list(self._open):
                if time.monotonic() - search.arrived_s > search.timeout_s:
                    error = _OverdueError(
                        f"The timeout of {search.timeout_s:g} s passed with {search.share:.0%} of "
                        f"{search.frames} frames searched.",
                        "Ask again to go on from there, or raise the timeout or locate.timeout_s.",
                    )
                    self._settle(search, error)

    def cancel(self, search: Search) -> None:
        self._settle(search, CanceledError())

    def cancel_all(self, cause: str) -> None:
        with self._lock:
            for search in list(self._open):
                self._settle(search, CanceledError(cause))

    def _settle(self, search: Search, outcome: Any) -> None:
        with self._lock:
            if search in self._open:
                self._open.remove(search)
                if isinstance(outcome, Exception):
                    search.result.set_exception(outcome)
                else:
                    search.result.set_result(outcome)

    def _run(self) -> None:
        while search := self._next():
            self._serve(search)

    def _next(self) -> Search | None:
        with self._lock:
            self.busy = bool(self._open)
            return self._open[0] if self._open else None

    def _serve(self, search: Search) -> None:
        def check(share: float) -> None:
            search.share = share
            if search.result.done():
                raise CanceledError

        try:
            self._settle(search, search.work(check))
        except OneCanvasError as error:
            # Without its traceback, which would keep the detector's tensors alive.
            self._settle(search, error.with_traceback(None))
        except Exception as error:  # noqa: BLE001 - whoever waits for it reports it
            self._settle(search, error)
