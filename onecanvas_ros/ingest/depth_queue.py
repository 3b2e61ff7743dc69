"""Has the depth of keyframes estimated: on the spot in replay, and on a thread in the node."""

import dataclasses
import logging
import threading
import time
from collections import deque
from contextlib import suppress

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import OneCanvasError, SensorError
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.fallback import DepthFallback

_log = logging.getLogger(__name__)
THREAD_NAME = "onecanvas-depth"
UNAVAILABLE, BUSY = "no_estimator", "estimator_busy"  # reasons for dropping a frame
_PATIENCE_S = 2.0  # after which a waiting keyframe gives way to a newer one of its camera
_RETRY_S = 60.0  # a robot may well boot before its network does


@dataclasses.dataclass(frozen=True, eq=False)
class DepthRequest:
    """A keyframe without depth. Its pose is in odom, since the map may move while it waits."""

    frame: Frame
    moved: bool
    made_s: float = dataclasses.field(default_factory=time.monotonic)


Outcome = tuple[DepthRequest, Frame | SensorError]


class Estimation:
    """Estimates within `submit`, and loads the model at the first call.

    Attributes:
        failure: why the model cannot be loaded.
        took_s: for the newest keyframe.
    """

    def __init__(self, fallback: DepthFallback) -> None:
        self.fallback = fallback
        self.failure: OneCanvasError | None = None
        self.ready = False
        self.took_s = 0.0
        self._open: list[DepthRequest] = []  # submitted, and neither collected nor forgotten
        self._done: deque[Outcome] = deque()

    def submit(self, request: DepthRequest) -> None:
        self._open.append(request)
        if not (self.ready or self.failure):
            self._load()
        self._done.append((request, self._estimate(request)))

    def collect(self) -> list[Outcome]:
        outcomes = [self._done.popleft() for _ in range(len(self._done))]
        wanted = [each for each in outcomes if each[0] in self._open]
        for request, _ in wanted:
            self._open.remove(request)
        return wanted

    def waiting(self, camera: str | None = None) -> int:
        """How many keyframes, of one camera or of any, have yet to be collected."""
        return sum(camera in (None, each.frame.camera) for each in self._open)

    def forget(self) -> None:
        """Let go of every keyframe, as when the memory is cleared."""
        self._open.clear()
        self.fallback.forget()

    def _load(self) -> None:
        try:
            self.fallback.load()
            self.ready = True
        except OneCanvasError as error:
            self.failure = OneCanvasError(error.cause, error.remedy)

    def _estimate(self, request: DepthRequest) -> Frame | SensorError:
        if self.failure:
            return SensorError(self.failure.cause, self.failure.remedy, UNAVAILABLE)
        started_s = time.perf_counter()
        try:
            return self.fallback.complete(request.frame)
        except OneCanvasError as error:
            return SensorError(error.cause, error.remedy, getattr(error, "reason", "no_estimate"))
        finally:
            self.took_s = time.perf_counter() - started_s


class BackgroundEstimation(Estimation):
    """Loads and tries the model at once, on a thread of its own. Call it from one other thread."""

    def __init__(self, config: Config) -> None:
        super().__init__(DepthFallback(config))
        self._queue: list[DepthRequest] = []
        self._forgetting = self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=THREAD_NAME, daemon=True)
        if config.depth.fallback:
            self._thread.start()

    def submit(self, request: DepthRequest) -> None:
        self._open.append(request)
        with self._changed:
            self._queue.append(request)
            self._shed()
            if self.failure:  # the thread may be stuck in another attempt at the download
                self._done.append((self._queue.pop(), self._estimate(request)))
            self._changed.notify()

    def forget(self) -> None:
        self._open.clear()
        with self._changed:
            self._queue.clear()
            self._forgetting = True

    def close(self) -> None:
        """A download or an estimate cannot be stopped, so the thread may outlive this."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join(1.0)

    def _shed(self) -> None:
        """Keep the queue short, so that a slow model works on what the robot sees now."""
        newest = {each.frame.camera: each for each in self._queue}.values()
        for request in [each for each in self._queue if each not in newest]:
            overdue = time.monotonic() - request.made_s > _PATIENCE_S
            if overdue or len(self._queue) > limits.WAITING_ESTIMATES:
                self._queue.remove(request)
                self._done.append((request, self._too_slow()))

    def _too_slow(self) -> SensorError:
        if not self.ready:
            return SensorError("The depth model is still loading.", "Wait for it.", BUSY)
        return SensorError(
            f"Estimating depth takes {self.took_s:.1f} s, so some keyframes are passed over.",
            "To keep them all, drive more slowly, or use a GPU or a smaller depth.model.",
            BUSY,
        )

    def _run(self) -> None:
        while not self._closing:
            if self.ready:
                self._step()
            else:
                self._start()

    def _start(self) -> None:
        failure = self._try_out()
        with self._changed:
            if failure and not self.failure:
                _log.warning("No depth model: frames without depth will be dropped. %s", failure)
            self.failure, self.ready = failure, not failure
            if failure:
                self._done.extend((each, self._estimate(each)) for each in self._queue)
                self._queue.clear()
                self._changed.wait_for(lambda: self._closing, _RETRY_S)

    def _try_out(self) -> OneCanvasError | None:
        blank = Frame(np.zeros((240, 320, 3), np.uint8), None, (300, 300, 160, 120), np.eye(4), 0)
        try:
            estimator = self.fallback.load()
            with suppress(SensorError):  # a blank view may well have no depth
                estimator.estimate([blank])
        except OneCanvasError as error:
            return OneCanvasError(error.cause, error.remedy)
        except Exception as error:  # noqa: BLE001 - a robot with a sensor must run regardless
            return _unexpected(error)
        _log.info("Ready to estimate depth with %s", estimator.label)
        return None

    def _step(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closing or self._queue)
            if self._closing:
                return
            if self._forgetting:
                self.fallback.forget()
                self._forgetting = False
            self._shed()
            request = self._queue.pop(0)
        try:
            self._done.append((request, self._estimate(request)))
        except Exception as error:  # noqa: BLE001 - one failure must not end the thread
            self._done.append((request, _unexpected(error)))


def _unexpected(error: Exception) -> SensorError:
    _log.error("Unexpected failure of the depth model", exc_info=error)
    return SensorError(
        f"The depth model failed unexpectedly: {error!r}.",
        "Report it with the node's log.",
        "no_estimate",
    )
