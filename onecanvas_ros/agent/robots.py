"""What the tools need of a robot, and a recording in that part."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from onecanvas_ros.core.audit import audit
from onecanvas_ros.core.background import JobThread
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import CanceledError, NotActiveError, as_user_error
from onecanvas_ros.core.records import Answer, ChangedPlace, LocatedObject, Method, Query, Selection
from onecanvas_ros.inference.request import Request
from onecanvas_ros.ingest.replay import Replay
from onecanvas_ros.ingest.sources import default_origin, is_recording, take_whole
from onecanvas_ros.ingest.status import not_ready, summary, summary_of_memory
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.canvas.snapshot import Snapshot, snapshot
from onecanvas_ros.memory.seen import seen_by_bearing
from onecanvas_ros.objects.findings import Options
from onecanvas_ros.objects.past import since_ns

if TYPE_CHECKING:
    from onecanvas_ros.inference.engine import Engine

_T = TypeVar("_T")
_PATIENCE_S = 5.0  # most recordings are read by then


class Call(NamedTuple):
    """`report` takes the share that is done, and what is being done."""

    canceled: threading.Event
    report: Callable[[float, str], None]

    def check(self) -> None:
        if self.canceled.is_set():
            raise CanceledError

    def searched(self, share: float) -> None:
        self.check()
        self.report(share, "Searching the remembered frames")


class Located(NamedTuple):
    objects: list[LocatedObject]
    gone: list[LocatedObject]
    frames: int
    seen_share: float


class Robot(Protocol):
    """Any thread may call it. Each call blocks, and raises `OneCanvasError` to refuse."""

    def ask(self, question: str, method: Method, call: Call) -> Answer: ...
    def locate(self, text: str, options: Options, call: Call) -> Located: ...
    def changes(self, since_s: float, last_s: float, call: Call) -> list[ChangedPlace]: ...
    def look(self, call: Call) -> Snapshot: ...
    def status(self) -> dict[str, Any]: ...
    def close(self) -> None: ...


class RecordedRobot:
    """The robot at one moment of a source, which is read in the background."""

    def __init__(self, source: Path, config: Config, at_s: float | None) -> None:
        self._config = config
        self._share = 0.0
        self._turn = threading.Lock()
        self._engine: Engine | None = None
        self._status: dict[str, Any] = {}
        self._reading = JobThread("replay").start(lambda: self._read(source, at_s))

    def ask(self, question: str, method: Method, call: Call) -> Answer:
        def work() -> Answer:
            query = Query(question, method=method)
            request = Request(query, self._selection(call), guard=call.check)
            request.on_searched = call.searched
            with self._in_turn(call) as engine:
                return next(engine.answer_many([request])).result()

        return _audited(
            "query", self._config.method(method), question, work, lambda each: each.text
        )

    def locate(self, text: str, options: Options, call: Call) -> Located:
        def work() -> Located:
            selection = self._selection(call)
            robot, keyframes = selection.origin, selection.remembered
            with self._in_turn(call) as engine:
                found = engine.locator.search(text, robot, keyframes, call.searched, options)
            seen_share = float(seen_by_bearing(keyframes, robot).mean())
            return Located(found.objects, found.gone, len(keyframes), seen_share)

        return _audited("locate", "measured", text, work, lambda each: f"{len(each.objects)} found")

    def changes(self, since_s: float, last_s: float, call: Call) -> list[ChangedPlace]:
        def work() -> list[ChangedPlace]:
            selection = self._selection(call)
            from_ns = since_ns(round(since_s * 1e9), last_s, selection.stamp_ns)
            with self._in_turn(call) as engine:
                return engine.locator.changes(from_ns, selection.origin, None, call.searched)

        return _audited("changes", "measured", "", work, lambda each: f"{len(each)} changes")

    def look(self, call: Call) -> Snapshot:
        selection = self._selection(call)
        return snapshot(selection, selection.remembered[-1], self._memory.layout)

    def status(self) -> dict[str, Any]:
        if not wait([self._reading.future], _PATIENCE_S).done:
            cause = f"{self._share:.0%} of the recording has been read."
            return not_ready(NotActiveError(cause, "The other tools wait for it."))
        try:
            self._reading.result()
        except Exception as error:  # noqa: BLE001 - it is the status
            return not_ready(as_user_error(error))
        return self._status

    def close(self) -> None:
        self._reading.cancel()

    def _read(self, source: Path, at_s: float | None) -> Selection:
        from onecanvas_ros.model.checkpoint import read_layout

        def show(share: float) -> None:
            self._share = min(share, 1)

        self._memory = memory = Memory(self._config, read_layout(self._config.model))
        if not is_recording(source):
            take_whole(source, memory, at_s, show)
            selection = memory.select_from(default_origin(source, memory), "auto")
            self._status = summary_of_memory(memory, selection.origin, selection.stamp_ns)
            return selection
        with Replay(source, memory) as replay:
            span_s = max(at_s or replay.recording.duration_s, 1e-9)
            replay.play(at_s, lambda elapsed_s: show(elapsed_s / span_s))
            self._status = summary(replay.ingest, replay.ingest.newest_ns(), replay.elapsed_s)
            return replay.select(None, "auto")

    def _selection(self, call: Call) -> Selection:
        while not wait([self._reading.future], 0.1).done:
            call.check()
            call.report(0, f"Reading the recording: {self._share:.0%}")
        return self._reading.result()

    @contextmanager
    def _in_turn(self, call: Call) -> Iterator["Engine"]:
        from onecanvas_ros.inference.engine import Engine  # PyTorch takes seconds to import

        while not self._turn.acquire(timeout=0.1):
            call.check()
        try:
            self._engine = self._engine or Engine(self._config, None, self._memory)
            yield self._engine
        finally:
            self._turn.release()


def _audited(
    kind: str, method: str, asked: str, work: Callable[[], _T], gist: Callable[[_T], str]
) -> _T:
    arrived_s, id_ = time.monotonic(), uuid.uuid4().hex
    try:
        result = work()
    except Exception as error:  # noqa: BLE001 - it is raised again, with a remedy
        failure = as_user_error(error)
        audit(kind, id_, method, failure.code, arrived_s, asked, str(failure))
        raise failure from None
    audit(kind, id_, getattr(result, "method", method), 0, arrived_s, asked, gist(result))
    return result
