"""A search for objects as a background job, which says how far it came if it times out."""

import time
from collections.abc import Callable
from typing import TypeVar

from onecanvas_ros.core.background import Job
from onecanvas_ros.core.errors import DeadlineError
from onecanvas_ros.memory import Memory

_T = TypeVar("_T")
_TELL_EVERY_S = 0.25


class Search(Job[_T]):
    """`search` takes a function that it reports the share of frames searched to.

    `on_progress` hears of that share a few times a second.
    """

    def __init__(
        self,
        search: Callable[[Callable[[float], None]], _T],
        memory: Memory,
        timeout_s: float,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        super().__init__(search, timeout_s, memory.watch())
        self.frames = len(memory.keyframes)
        self._on_progress = on_progress
        self._share = self._told_s = 0.0

    def run(self) -> _T:
        return self._work(self._report)

    def _report(self, share: float) -> None:
        self._share = share
        self.check()
        if time.monotonic() - self._told_s > _TELL_EVERY_S:
            self._told_s = time.monotonic()
            self._on_progress(share)

    def _overdue(self) -> DeadlineError:
        return DeadlineError(
            self.timeout_s,
            f"{self._share:.0%} of {self.frames} frames were searched. Ask again to go on from "
            "there, or raise the timeout or locate.timeout_s.",
        )
