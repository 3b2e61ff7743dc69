"""Has the depth of keyframes estimated: at once in replay, and on a thread in the node."""

import dataclasses
import logging
import time
from contextlib import suppress
from functools import partial

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.background import Job, JobThread
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import OneCanvasError, SensorError, as_user_error
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.fallback import DepthFallback

_log = logging.getLogger(__name__)
UNAVAILABLE, BUSY = "no_estimator", "estimator_busy"  # reasons for dropping a frame
_PATIENCE_S = 2.0  # after which a waiting keyframe gives way to a newer one of its camera
_RETRY_S = 60.0  # a robot may well boot before its network does
_LINGER_S = 10.0  # for which the model outlasts its need, in case the sensor fails again


@dataclasses.dataclass(frozen=True, eq=False)
class DepthRequest:
    """A keyframe without depth. Its pose is in odom, since the map may move while it waits."""

    frame: Frame
    moved: bool


class Estimation:
    """Estimates within `submit`, and loads the model at the first call.

    Attributes:
        failure: why the model cannot be loaded.
        ready: whether it has been loaded or, in the background, could be.
        took_s: for the newest keyframe.
    """

    def __init__(self, fallback: DepthFallback) -> None:
        self.fallback = fallback
        self.failure: OneCanvasError | None = None
        self.ready = False
        self.took_s = 0.0
        self._open: dict[Job[Frame | SensorError], DepthRequest] = {}

    def submit(self, request: DepthRequest) -> None:
        job = Job(partial(self._estimate, request.frame))
        self._open[job] = request
        self._start(job)

    def collect(self, needed: bool = True) -> list[tuple[DepthRequest, Frame | SensorError]]:
        """Those that are done. `needed`: some camera is without measured depth now."""
        done = [each for each in self._open if each.done]
        return [(self._open.pop(each), _outcome(each)) for each in done]

    def waiting(self, camera: str | None = None) -> int:
        """How many keyframes, of one camera or of any, have yet to be collected."""
        return sum(camera in (None, each.frame.camera) for each in self._open.values())

    def forget(self) -> None:
        """Let go of every keyframe, as when the memory is cleared."""
        self._open.clear()
        self.fallback.forget()

    def _start(self, job: Job[Frame | SensorError]) -> None:
        if not (self.ready or self.failure):
            try:
                self.fallback.load()
                self.ready = True
            except OneCanvasError as error:
                self.failure = OneCanvasError(error.cause, error.remedy)
        job.settle(job.run())

    def _estimate(self, frame: Frame) -> Frame | SensorError:
        if failure := self.failure:
            return SensorError(failure.cause, failure.remedy, UNAVAILABLE)
        started_s = time.perf_counter()
        try:
            return self.fallback.complete(frame)
        except OneCanvasError as error:
            return SensorError(error.cause, error.remedy, getattr(error, "reason", "no_estimate"))
        finally:
            self.took_s = time.perf_counter() - started_s


class BackgroundEstimation(Estimation):
    """Works on a thread of its own. Call it from one other thread.

    It fetches the model at once, but holds it in memory only while a camera needs it.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(DepthFallback(config))
        self._thread = JobThread("depth")
        self._retry_s: float | None = None
        self._needed_s: float | None = None  # when it last was; None while it is not to be loaded
        if config.depth.fallback:
            self._thread.start(self._prepare)

    def collect(self, needed: bool = True) -> list[tuple[DepthRequest, Frame | SensorError]]:
        now_s = time.monotonic()
        if self._retry_s and now_s > self._retry_s:
            self._retry_s = None
            self._thread.start(self._prepare)
        if self._needed_s and (needed or self._open):
            self._needed_s = now_s
        elif self._needed_s and now_s - self._needed_s > _LINGER_S:
            self._needed_s = None
            self._thread.start(self.fallback.unload)
        if self._open:
            self._shed()
        return super().collect()

    def forget(self) -> None:
        for job in self._open:
            job.cancel()
        self._open.clear()
        if self.ready:
            self._thread.start(self.fallback.forget)

    def close(self) -> None:
        """A download or an estimate cannot be stopped, so the thread may outlive this."""
        self._thread.cancel_all("The node is stopping.")
        self._thread.join(1.0)

    def _start(self, job: Job[Frame | SensorError]) -> None:
        was_needed, self._needed_s = self._needed_s, time.monotonic()
        if not (was_needed or self.failure):
            self._thread.start(self._prepare)
        if failure := self.failure:  # the thread may be stuck in another attempt at the download
            job.settle(SensorError(failure.cause, failure.remedy, UNAVAILABLE))
        else:
            self._thread.submit(job)

    def _shed(self) -> None:
        """Keep the queue short, so that a slow model works on what the robot sees now."""
        queued = [each for each in self._thread.waiting if each in self._open]
        newest = {self._open[each].frame.camera: each for each in queued}.values()
        for at, job in enumerate(queued):
            overdue = time.monotonic() - job.arrived_s > _PATIENCE_S
            if job not in newest and (overdue or len(queued) - at > limits.WAITING_ESTIMATES):
                job.settle(self._too_slow())

    def _too_slow(self) -> SensorError:
        if not self.fallback.estimator:
            return SensorError("The depth model is still loading.", "Wait for it.", BUSY)
        return SensorError(
            f"Estimating depth takes {self.took_s:.1f} s, so some keyframes are skipped.",
            "To keep them all, drive more slowly, or use a GPU or a smaller depth.model.",
            BUSY,
        )

    def _prepare(self) -> None:
        """Fetch the model or, if it is needed, load and try it."""
        blank = Frame(np.zeros((240, 320, 3), np.uint8), None, (300, 300, 160, 120), np.eye(4), 0)
        try:
            if not self._needed_s:
                self.fallback.fetch()
            elif not self.fallback.estimator:
                estimator = self.fallback.load()
                with suppress(SensorError):  # a blank view may well have no depth
                    estimator.estimate([blank])
                _log.info("Ready to estimate depth with %s", estimator.label)
        except Exception as error:  # noqa: BLE001 - a robot with a depth sensor must run regardless
            failure = as_user_error(error)
            if not self.failure:
                _log.warning("No depth model: frames without depth will be dropped. %s", failure)
            self.failure = OneCanvasError(failure.cause, failure.remedy)
            self._retry_s = time.monotonic() + _RETRY_S
            self.fallback.unload()
        else:
            self.failure, self.ready = None, True


def _outcome(job: Job[Frame | SensorError]) -> Frame | SensorError:
    try:
        return job.result()
    except SensorError as error:
        return error
    except Exception as error:  # noqa: BLE001 - one failure must not stop ingest
        failure = as_user_error(error)
        return SensorError(failure.cause, failure.remedy, "no_estimate")
