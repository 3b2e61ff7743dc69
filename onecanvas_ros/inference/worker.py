"""The one thread that runs the model: queries first, then keyframes, then an idle prefill."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from onecanvas_ros.core.background import THREAD_PREFIX
from onecanvas_ros.core.errors import CanceledError, as_user_error
from onecanvas_ros.core.records import Keyframe, Selection
from onecanvas_ros.inference.prefix_cache import can_share
from onecanvas_ros.inference.request import RequestQueue

if TYPE_CHECKING:
    from onecanvas_ros.inference.engine import Engine

_log = logging.getLogger(__name__)


class Worker:
    """Answers the requests that are submitted to `queue`."""

    def __init__(self, engine: "Engine") -> None:
        self.queue = RequestQueue(
            (), engine.config.query.queue_depth, "queries (query.queue_depth)"
        )
        self._engine = engine
        self._resting: Selection | None = None
        self._tried: Selection | None = None  # a rest gets one prefill
        self._prefilled: Selection | None = None
        self._behind = False  # some keyframes may not be encoded yet
        self._closing = False
        self._is_void = False  # the cached canvas was made under other settings
        self._noticed: tuple[Keyframe, ...] = ()
        self._changed = self.queue.changed
        self._thread = threading.Thread(target=self._run, name=f"{THREAD_PREFIX}model", daemon=True)
        self._thread.start()

    @property
    def is_prefilled(self) -> bool:
        """Whether the robot rests, and the prefill for that rest has been done."""
        return self._resting is not None and self._prefilled is self._resting

    def notice_memory(self) -> None:
        """Call after memory may have changed, so that new keyframes get encoded."""
        with self._changed:
            if self._engine.memory.keyframes is not self._noticed:
                self._noticed, self._behind = self._engine.memory.keyframes, True
                self._changed.notify()

    def notice_settings(self, void_canvas: bool) -> None:
        with self._changed:
            self.queue.limit = self._engine.config.query.queue_depth
            if void_canvas:
                self._is_void, self._tried, self._prefilled = True, None, None

    def notice_rest(self, selection: Selection | None) -> None:
        """Call with what a question would be shown while the robot rests, and else with None."""
        with self._changed:
            if selection is not self._resting:
                self._resting, self._tried, self._prefilled = selection, None, None
                self._changed.notify()

    def close(self) -> None:
        """Cancel every request, and wait for the thread."""
        with self._changed:
            self.queue.cancel_all("The node is stopping.")
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while work := self._next():
            try:
                work()
            except CanceledError:
                pass
            except Exception as error:  # noqa: BLE001 - the next query tries again, and reports it
                _log.warning("Work ahead of the next query failed. %s", as_user_error(error))
            del work  # which may hold keyframes

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            while not self._closing:
                if self._is_void:
                    self._is_void = False
                    return self._engine.drop_canvas
                if self.queue.waiting:
                    return partial(self._engine.serve, self.queue)
                if self._behind:
                    self._behind = False
                    return self._catch_up
                if self._resting and self._resting is not self._tried:
                    self._tried = self._resting
                    return partial(self._prefill, self._resting)
                self._changed.wait()
        return None

    def _catch_up(self) -> None:
        if not self._engine.memory.keyframes:
            self._engine.drop_canvas()
        elif self._engine.encode_next():
            self._behind = True

    def _prefill(self, resting: Selection) -> None:
        def check() -> None:
            """Give way to a query, unless it waits for this very canvas."""
            wanted = self._resting is resting
            for first in self.queue.waiting[:1]:
                wanted = can_share(resting, self._engine.config, first.query, first.selection)
            if self._closing or not wanted:
                raise CanceledError

        self._engine.prefill(resting, check)
        self._prefilled = resting
