"""Searches new keyframes ahead of any request, once measuring is in use."""

import logging
import time

from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.errors import CanceledError, as_user_error
from onecanvas_ros.core.records import Keyframe
from onecanvas_ros.objects.locator import Locator

_log = logging.getLogger(__name__)
_QUIET_S = 2.0  # a step cannot be interrupted, and one request is often followed by another


class Indexer:
    """It shares the thread of the searches, and gives way to each as it arrives."""

    def __init__(self, locator: Locator, searches: JobThread) -> None:
        self._locator = locator
        self._searches = searches
        self._indexed: tuple[Keyframe, ...] = ()
        self._is_busy = False

    @property
    def has_caught_up(self) -> bool:
        return self._indexed is self._locator.memory.keyframes

    def tick(self, is_busy: bool) -> None:
        """Call several times a second. `is_busy`: the language model has queries."""
        memory, searches, self._is_busy = self._locator.memory, self._searches, is_busy
        jobs = *searches.running, *searches.waiting
        is_quiet = time.monotonic() - self._locator.asked_s >= _QUIET_S
        is_wanted = memory.config.locate.index and self._locator.is_in_use and memory.keyframes
        if is_wanted and is_quiet and not (self.has_caught_up or jobs or is_busy):
            searches.start(self._index, memory.watch())

    def _index(self) -> None:
        keyframes = self._locator.memory.keyframes

        def check() -> None:
            if self._is_busy or self._searches.waiting or not self._searches.running:
                raise CanceledError

        try:
            self._locator.index(keyframes, check)
        except CanceledError:
            return
        except Exception as error:  # noqa: BLE001 - the next request tries again, and reports it
            _log.warning("Work ahead of the next search failed. %s", as_user_error(error))
        self._indexed = keyframes
