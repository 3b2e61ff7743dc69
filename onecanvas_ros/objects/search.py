"""A search for objects as a background job, which says how far it came if it times out."""

from collections.abc import Callable
from typing import TypeVar

from onecanvas_ros.core.background import Job
from onecanvas_ros.core.errors import DeadlineError
from onecanvas_ros.memory import Memory

_T = TypeVar("_T")


class Search(Job[_T]):
    """`search` takes a function that it reports the share of frames searched to."""

    def __init__(
        self, search: Callable[[Callable[[float], None]], _T], memory: Memory, timeout_s: float
    ) -> None:
        super().__init__(search, timeout_s, memory.watch())
        self.frames = len(memory.keyframes)
        self._share = 0.0

    def run(self) -> _T:
        return self._work(self._report)

    def _report(self, share: float) -> None:
        self._share = share
        self.check()

    def _overdue(self) -> DeadlineError:
        return DeadlineError(
            self.timeout_s,
            f"{self._share:.0%} of {self.frames} frames were searched. Ask again to go on from "
            "there, or raise the timeout or locate.timeout_s.",
        )
