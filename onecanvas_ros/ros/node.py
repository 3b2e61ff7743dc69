"""The lifecycle node. Configure loads the model, activate subscribes, and each has its undo."""

import gc
import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from onecanvas_ros.core import limits
from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.config import Config, live
from onecanvas_ros.core.config.loader import NODE_NAME
from onecanvas_ros.core.errors import NotActiveError, OneCanvasError, as_user_error
from onecanvas_ros.inference.idle_prefill import IdleDetector
from onecanvas_ros.inference.worker import Worker
from onecanvas_ros.ingest.autosave import Saver
from onecanvas_ros.ingest.depth_queue import BackgroundEstimation
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.ingest.resume import Resume
from onecanvas_ros.objects.indexing import Indexer
from onecanvas_ros.ros.diagnostics import Diagnostics
from onecanvas_ros.ros.heartbeat import Heartbeat
from onecanvas_ros.ros.parameters import Parameters
from onecanvas_ros.ros.rviz import Display
from onecanvas_ros.ros.services.locate import LocateService
from onecanvas_ros.ros.services.look import LookServices
from onecanvas_ros.ros.services.query import QueryService
from onecanvas_ros.ros.services.save_load import SaveLoadServices
from onecanvas_ros.ros.services.views import ViewsService
from onecanvas_ros.ros.subscriptions import Inputs, tick_steadily, with_remaps

if TYPE_CHECKING:
    from onecanvas_ros.inference.engine import Engine

_log = logging.getLogger(__name__)
_SUCCESS, _FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class _Loaded(NamedTuple):
    inputs: Inputs
    worker: Worker
    saver: Saver
    estimation: BackgroundEstimation
    rest: IdleDetector
    engine: "Engine"
    resume: Resume
    indexer: Indexer


class OneCanvasNode(LifecycleNode):
    """Spin it in a single-threaded executor."""

    def __init__(self, overrides: list[Parameter] | None = None) -> None:
        super().__init__(
            NODE_NAME,
            parameter_overrides=overrides,
            allow_undeclared_parameters=True,  # as for cameras.NAME; the schema checks them
            automatically_declare_parameters_from_overrides=True,
        )
        self.loading = False
        self.failure: OneCanvasError | None = None  # why the last configure failed
        self.gave_up = False  # autostart failed, so the process should end
        self._loaded: _Loaded | None = None
        self._listening = False
        self._settings = Parameters(
            self, lambda: not (self._loaded or self.loading), self._on_settings
        )
        self._diagnostics = Diagnostics(self)
        self._display = Display(self)
        self._heartbeat = Heartbeat(self)
        self._loads = JobThread("loading", limits.LOCATE_REQUESTS, "queries that await a model")
        searches = JobThread("objects", limits.LOCATE_REQUESTS, "searches")
        views = JobThread("views", limits.VIEWS_REQUESTS, "requests for views")
        self._threads = self._loads, searches, views
        self.queries = QueryService(
            self,
            searches,
            self._loads,
            self._active,
            self._diagnostics.count_query,
            self._display.show_answer,
        )
        self.locating = LocateService(
            self,
            searches,
            lambda: (self._active()[0], self._active()[1].locator),
            self._display.show_objects,
        )
        SaveLoadServices(self, self._configured)
        ViewsService(self, views, lambda: self._active()[0])
        LookServices(self, views, lambda: self._active()[0])
        self.create_service(Trigger, "~/clear", self._on_clear)
        tick_steadily(self, self._tick)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = _refusing_bad_transitions(service.callback)

    def autostart(self) -> None:
        """Configure in the background, so that queries and Ctrl-C are heard during a download."""

        def start() -> None:
            if self.trigger_configure() == _SUCCESS:
                self.executor.create_task(self.trigger_activate)
            else:
                self.gave_up = True

        if self._settings.read().autostart:
            self.loading = True
            self._loads.start(start)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        self.loading, self.failure = True, None
        try:
            from onecanvas_ros.inference.engine import Engine  # PyTorch takes seconds to import

            engine = Engine.from_config(with_remaps(self._settings.read(), self))
            engine.warm_up()
            # Its weights are fetched from now on, and a camera with depth does not wait for them.
            estimation = BackgroundEstimation(engine.config)
            ingest = Ingest(engine.memory, estimation)
            self._loaded = _Loaded(
                Inputs(self, ingest),
                Worker(engine),
                saver := Saver(ingest),
                estimation,
                IdleDetector(ingest),
                engine,
                Resume(ingest, saver),
                Indexer(engine.locator, self._threads[1]),
            )
        except Exception as error:  # noqa: BLE001 - rclpy would swallow it without a word
            self.failure = as_user_error(error).with_traceback(None)
            _log.error("Cannot configure. %s", self.failure)
        self.loading = False
        return _FAILURE if self.failure else _SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self._listening = True
        self._tick()
        _log.info("Ready for questions on %s/query", self.get_fully_qualified_name())
        return _SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._listening = False
        self._heartbeat.stop()
        if self._loaded:
            inputs, worker, *_ = self._loaded
            inputs.close()
            worker.notice_rest(None)
            for work in (worker.queue, *self._threads):
                work.cancel_all("The node was deactivated or is shutting down.")
        return _SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        if self._loaded:
            self._loaded.worker.close()
            self._loaded.saver.close()
            self._loaded.estimation.close()
            self._display.release()
            self._loaded = None
            from onecanvas_ros.model.canvas_model import release_device_memory

            gc.collect()
            release_device_memory()
        return _SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _on_settings(self, config: Config) -> None:
        if not self._loaded:
            raise NotActiveError("The model is still loading.", "Set it when the log says 'Ready'.")
        inputs, worker, *_ = self._loaded
        config = with_remaps(config, self)
        keys = live.changed_keys(inputs.ingest.config, config)
        live.apply(inputs.ingest.config, config)
        worker.notice_settings("memory.max_tokens" in keys)
        if any(map(live.restarts_input, keys)):
            inputs.close()  # so that latched messages come again
            inputs.ingest.restart()
        for key in keys:
            _log.info("The setting %s is now %r.", key, config.settings().get(key))

    def _not_active(self) -> NotActiveError | None:
        if self._listening:
            return None
        if self.loading:
            return NotActiveError(
                "The model is still loading.", "Ask again when the log says 'Ready'."
            )
        if self.failure:
            return NotActiveError(f"Configuring failed. {self.failure.cause}", self.failure.remedy)
        step = "activate" if self._loaded else "configure"
        return NotActiveError(
            "The node is not active.",
            f"Run 'ros2 lifecycle set {self.get_fully_qualified_name()} {step}'.",
        )

    def _active(self) -> tuple[Inputs, "Engine", Worker]:
        if error := self._not_active():
            raise error
        assert self._loaded
        return self._loaded.inputs, self._loaded.engine, self._loaded.worker

    def _configured(self) -> tuple[Ingest, Saver]:
        if not self._loaded:
            self._active()  # raises
        assert self._loaded
        return self._loaded.inputs.ingest, self._loaded.saver

    def _tick(self) -> None:
        inputs, save_failure = None, ""
        if self._loaded:
            self._loaded.saver.tick()
            save_failure = self._loaded.saver.failure
        if self._listening and self._loaded:
            self._heartbeat.tick()
            inputs, _, worker = self._active()
            for work in (worker.queue, *self._threads):
                work.sweep()
            inputs.tick()
            self._loaded.resume.tick()
            self._loaded.indexer.tick(bool(worker.queue.running or worker.queue.waiting))
            worker.notice_memory()
            worker.notice_rest(self._loaded.rest.selection(inputs.now_ns(), time.monotonic()))
            self._display.tick(inputs)
        queries: dict[str, object] = {
            "under_way": self.queries.under_way,
            "frames_indexed": int(bool(self._loaded and self._loaded.indexer.has_caught_up)),
            "canvas_prefilled": int(bool(self._loaded and self._loaded.worker.is_prefilled)),
        }
        self._diagnostics.tick(inputs, str(self._not_active() or ""), queries, save_failure)

    def _on_clear(self, request: Any, response: Any) -> Any:
        count = 0
        if self._loaded:
            inputs, worker, *_ = self._loaded
            count = len(inputs.ingest.memory.keyframes)
            self._loaded.resume.cancel()
            inputs.ingest.clear()
            worker.notice_memory()
        response.success, response.message = True, f"Forgot {count} frames."
        return response


def _refusing_bad_transitions(change_state: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """rclpy raises on a transition that the state does not allow, and leaves its client waiting."""

    def guarded(request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except RuntimeError as error:
            _log.warning("Refused a lifecycle transition: %s", error)
            response.success = False
            return response

    return guarded
