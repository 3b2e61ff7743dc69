"""The ROS-free core: observe frames, then ask about them."""

import dataclasses
import logging
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import (
    CanceledError,
    DownloadError,
    InvalidQueryError,
    OutOfMemoryError,
    SensorError,
)
from onecanvas_ros.core.records import (
    Answer,
    Frame,
    Method,
    Origin,
    Query,
    Selection,
    TokenLayout,
    checked_origin,
    numbered,
)
from onecanvas_ros.depth.fallback import DepthFallback
from onecanvas_ros.inference.batch import CanvasBatch, ready_canvas
from onecanvas_ros.inference.measured.measurer import Measurer
from onecanvas_ros.inference.presence import QuestionReader, TemplateReader
from onecanvas_ros.inference.questions.parser import QuestionParser
from onecanvas_ros.inference.request import Request, RequestQueue, Stage
from onecanvas_ros.inference.three_view import Reasoner
from onecanvas_ros.memory import Memory, archive
from onecanvas_ros.model.canvas_model import CanvasModel, plain_memory_errors
from onecanvas_ros.model.checkpoint import read_checkpoint
from onecanvas_ros.model.loading import load_for_engine
from onecanvas_ros.objects import Detector, Locator

_log = logging.getLogger(__name__)
_T = TypeVar("_T")


class Engine:
    """Answers questions about the frames that it has observed. Not thread-safe.

    As an exception, one thread may use `memory` while another calls `answer` and `encode_next`,
    and a third `measurer` and `locator`.
    """

    def __init__(
        self,
        config: Config,
        model: CanvasModel | None,
        memory: Memory | None = None,
        detector: Detector | None = None,
    ) -> None:
        self.config = config
        self._model = model
        self.memory = memory or Memory(config, model.layout if model else TokenLayout())
        self.depth = DepthFallback(config)
        self.reasoner = Reasoner(config)
        self.locator = Locator(self.memory, detector)
        self.measurer = Measurer(self.locator, QuestionParser(config.query.parser))

    @classmethod
    def from_config(cls, config: Config | None = None) -> "Engine":
        """Load the configured model, downloading it if need be."""
        config = config or Config()
        return cls(config, None if config.model.is_none else _load(config))

    @property
    def model(self) -> CanvasModel:
        """An engine that was given none loads the configured one when a query needs it."""
        self._model = self._model or _load(self.config)
        return self._model

    @cached_property
    def _reader(self) -> QuestionReader:
        templates = self.model.prompt.templates
        return TemplateReader(templates) if templates else QuestionReader(self.measurer.parser)

    def drop_canvas(self) -> None:
        if self._model:
            self._model.canvas = None

    def observe(self, frame: Frame) -> None:
        """Remember and encode a frame, estimating its depth if it has none. There is no gate."""
        if not frame.has_depth:
            if not self.config.depth.fallback:
                raise SensorError("The frame has no depth.", "Give it, or set depth.fallback=true.")
            frame = self.depth.complete(frame)
        self.memory.observe(frame)
        self.memory.place.robot = None  # it has moved on, to where only the frame tells
        self.encode_next()

    def clear(self) -> None:
        self.memory.clear()
        self.depth.forget()
        self.drop_canvas()

    def save(self, path: str | Path) -> None:
        """Write the remembered images, depth and poses to one file, which any model can load."""
        archive.save(self.memory.keyframes, Path(path).expanduser(), self.memory.place)

    def load(self, path: str | Path, fixed_from_saved: np.ndarray | None = None) -> None:
        """Add a saved memory, by default unmoved. Its frames are encoded when first needed."""
        archive.load(Path(path).expanduser(), self.memory, fixed_from_saved)

    def ask(
        self,
        question: str | Query,
        origin: Origin | None = None,
        *,
        method: Method | None = None,
        max_new_tokens: int = 0,
        on_text: Callable[[str], None] | None = None,
        cancel: threading.Event | None = None,
        timeout_s: float = math.inf,
    ) -> Answer:
        """Answer from `origin`, by default the centroid. `on_text` gets the text so far."""
        query = _query(question, origin, max_new_tokens, method)
        return self.answer(query, self.memory.select(query), _unless(cancel), on_text, timeout_s)

    def ask_many(
        self,
        questions: Iterable[str | Query],
        origin: Origin | None = None,
        *,
        method: Method | None = None,
        max_new_tokens: int = 0,
        cancel: threading.Event | None = None,
        timeout_s: float = math.inf,
    ) -> list[Answer]:
        """As `ask` for each, but those from one origin share every pass through the model."""
        if isinstance(questions, str):
            raise InvalidQueryError("The questions are one text.", "Give a list, or call ask.")
        queries = numbered(lambda each: _query(each, origin, max_new_tokens, method), questions)
        requests = [
            Request(each, self.memory.select(each), timeout_s, _unless(cancel)) for each in queries
        ]
        return [each.result() for each in self.answer_many(requests)]

    def prepare(self, origin: Origin | Query | None = None) -> None:
        """Prefill now, so that the first question from `origin` costs only a follow-up."""
        if isinstance(origin, Query):
            self.prefill(self.memory.select(origin))
        else:
            self.prefill(self.memory.select_from(checked_origin(origin or Origin.centroid())))

    def encode_next(self) -> bool:
        """Encode the newest keyframe that still waits; False if none does."""
        if not self._model:
            return False
        waiting = [each for each in self.memory.keyframes if not self.model.is_encoded(each)]
        if waiting:
            self._within_memory(lambda: self.model.features(waiting[-1]))
        return bool(waiting)

    @property
    def usual_tokens(self) -> int:
        """Of a full canvas from a 640x480 camera."""
        layout, memory = self.model.layout, self.config.memory
        cells = math.prod(layout.grid_hw(480, 640, self.config.model.pixel_budget))
        stored = int(memory.budget_mb * 1e6 / layout.feature_bytes) + 1
        return min(memory.max_frames * cells, stored, memory.max_tokens or limits.CANVAS_TOKENS)

    def warm_up(self) -> None:
        """Run each kernel once, so that the first real query is not slower.

        On a GPU it also compiles the model, which pays off only over many queries.
        """
        if not self._model:
            try:
                self.measurer.load()
            except DownloadError as error:  # each query tries again, and says why it failed
                _log.warning("Nothing can be measured yet. %s", error)
            return
        self._reader.warm_up()
        tokens, fuse = self.usual_tokens, self.config.model.compile
        self._within_memory(lambda: self.model.decoder.warm_up(tokens, fuse))
        scratch = Engine(self.config, self.model)
        scratch._reader = self._reader
        blank = np.zeros((240, 320, 3), np.uint8)
        scratch.observe(Frame(blank, np.ones((1, 1)), (300, 300, 160, 120), np.eye(4), 0))
        scratch.ask(self.model.prompt.example, max_new_tokens=2)
        scratch.clear()

    def prefill(self, selection: Selection, check: Callable[[], None] = lambda: None) -> None:
        if not self._model:
            return
        canvas, cached = ready_canvas(self.model, self.config, selection)
        if not cached:
            self._within_memory(lambda: self.model.encode(canvas, check))
            self._within_memory(lambda: self.model.prefill(canvas, check))

    def answer(
        self,
        query: Query,
        selection: Selection,
        check: Callable[[], None] = lambda: None,
        on_text: Callable[[str], None] | None = None,
        timeout_s: float = math.inf,
    ) -> Answer:
        """Answer over frames selected earlier. `check` is called often, and raises to stop."""

        def report(stage: Stage, text: str) -> None:
            if on_text and stage is Stage.DECODE:
                on_text(text)

        return next(
            self.answer_many([Request(query, selection, timeout_s, check, report)])
        ).result()

    def answer_many(self, requests: Sequence[Request]) -> Iterator[Request]:
        """Each in the order given, once it is settled."""
        queue = RequestQueue(requests)
        for request in requests:
            while not request.done:
                self.serve(queue)
            yield request

    def serve(self, queue: RequestQueue) -> None:
        """Settle the queue's first request, and those that can share its canvas."""
        try:
            with plain_memory_errors():
                if first := queue.take():
                    self._respond(first, queue)
        except MemoryError:
            pass  # each is tried again alone, once this attempt's tensors are free
        except Exception as error:  # noqa: BLE001 - it goes to whoever asked
            for request in queue.running:
                request.settle(error)
        for request in queue.running:
            try:
                self._drop_cache()
                self._within_memory(partial(self._respond, request, RequestQueue()), attempts=1)
            except Exception as error:  # noqa: BLE001 - likewise
                request.settle(error)

    def _respond(self, request: Request, queue: RequestQueue) -> None:
        query, selection = request.query, request.selection
        request.begin()
        if query.method == "three_view":
            request.settle(
                self.reasoner.answer(query, selection, request.check, request.report_text)
            )
        elif measured := self.measurer.answer(query, selection, request.report_search):
            request.settle(measured)
        else:
            CanvasBatch(self.model, self.config, self._reader, queue).run(request)

    def _drop_cache(self) -> None:
        if self._model:
            self._model.drop_cache()

    def _within_memory(self, work: Callable[[], _T], attempts: int = 2) -> _T:
        for _ in range(attempts):
            try:
                with plain_memory_errors():
                    return work()
            except MemoryError as error:
                detail = str(error)
            # Outside the handler, whose traceback would keep the failed attempt's tensors alive.
            self._drop_cache()
        raise OutOfMemoryError(
            f"Memory ran out, also after dropping the cache: {detail}",
            "Lower model.image_size or memory.max_frames, set model.quantization or "
            "memory.max_tokens, or free memory on the device.",
        )


def _load(config: Config) -> CanvasModel:
    return load_for_engine(read_checkpoint(config.model), config)


def _query(
    question: str | Query, origin: Origin | None, max_new_tokens: int, method: Method | None
) -> Query:
    query = question if isinstance(question, Query) else Query(question)
    return dataclasses.replace(
        query,
        origin=origin or query.origin,
        max_new_tokens=max_new_tokens or query.max_new_tokens,
        method=method or query.method,
        from_robot=query.from_robot and not origin,
    )


def _unless(cancel: threading.Event | None) -> Callable[[], None]:
    def check() -> None:
        if cancel is not None and cancel.is_set():
            raise CanceledError

    return check
