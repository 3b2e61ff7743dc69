"""Answers the queries that share one canvas, together. One that fails leaves the rest alone."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import CanceledError, OneCanvasError
from onecanvas_ros.core.quantities import read_quantity
from onecanvas_ros.core.records import (
    Answer,
    Query,
    Selection,
    Timings,
    depth_source,
)
from onecanvas_ros.inference.moving import still_serves
from onecanvas_ros.inference.prefix_cache import can_share, is_cache_hit
from onecanvas_ros.inference.presence import FIRM, Checks, QuestionReader
from onecanvas_ros.inference.request import Request, RequestQueue
from onecanvas_ros.memory.canvas.placement import Canvas, build_canvas, marked_token
from onecanvas_ros.model.canvas_model import CanvasModel, plain_memory_errors
from onecanvas_ros.model.decoder import PASS_ROWS
from onecanvas_ros.model.generation import Batch, Generation

_KEPT_CHECKS = 1024


def ready_canvas(model: CanvasModel, config: Config, selection: Selection) -> tuple[Canvas, bool]:
    """The canvas for a selection, and whether the model holds it already."""
    if model.canvas and is_cache_hit(model.canvas, selection, config):
        return model.canvas, True
    budget = config.memory.max_tokens
    return build_canvas(selection.keyframes, selection.origin, model.layout, budget), False


@dataclass(frozen=True)
class _Member:
    request: Request
    started_s: float
    placed_s: float
    cache_hit: bool
    checks: Checks


class CanvasBatch:
    """Settles a request, and those of the queue that can share its canvas."""

    def __init__(
        self, model: CanvasModel, config: Config, reader: QuestionReader, queue: RequestQueue
    ) -> None:
        self._model, self._config, self._reader, self._queue = model, config, reader, queue
        self._members: dict[Generation, _Member] = {}
        self._checks: dict[str, Generation] = {}  # each takes one pass, beside its query's first

    def run(self, first: Request) -> None:
        """An error that it raises concerns every request that is not yet settled."""
        started_s, model = time.perf_counter(), self._model
        selection = self._reader.facing_marks(first.query, first.selection)
        if model.canvas and self._serves_anywhere(model.canvas, first):
            self._canvas, cached = model.canvas, True
        else:
            self._canvas, cached = ready_canvas(model, self._config, selection)
        generation = self._generation(first.query)  # first, so that a refusal costs no prefill
        model.encode(self._canvas, first.check)
        placed_s = time.perf_counter()
        if not cached:
            model.prefill(self._canvas, first.check)
        self._members[generation] = _Member(
            first, started_s, placed_s, cached, self._checked(first)
        )
        batch = Batch(model.decoder)
        while self._members:
            self._admit()
            generations = list(self._members)
            batch.step([*generations, *self._checks.values()], self._check)
            while self._checks:
                question, check = self._checks.popitem()
                model.presence[question] = _chance_of_no(check)
            for generation in generations:
                if member := self._members.get(generation):
                    with self._alone(member.request, generation):
                        absent = max(
                            (model.presence[q] for q in member.checks.questions), default=0
                        )
                        if absent < FIRM:
                            generation.report(member.request.report_text)
                        if generation.done or absent >= FIRM:
                            member.request.settle(self._answer(member, generation, absent))
                            del self._members[generation]
            if len(model.presence) > _KEPT_CHECKS and not self._members:
                model.presence.clear()

    def _serves_anywhere(self, canvas: Canvas, request: Request) -> bool:
        query, selection = request.query, request.selection
        return (
            query.from_robot
            and not (
                query.marks
                or query.max_frame_age_s
                or is_cache_hit(canvas, selection, self._config)
            )
            and self._reader.is_same_anywhere(query.question)
            and still_serves(canvas, selection, self._config)
        )

    @contextmanager
    def _alone(self, request: Request, generation: Generation | None = None) -> Iterator[None]:
        """Fail only this request, unless memory ran out."""
        try:
            with plain_memory_errors():
                yield
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001 - it goes to whoever asked
            if generation:
                del self._members[generation]
                if isinstance(error, OneCanvasError):
                    error.partial_text = generation.text
            request.settle(error)

    def _check(self) -> None:
        for generation, member in list(self._members.items()):
            with self._alone(member.request, generation):
                member.request.check()
        if not self._members:
            raise CanceledError  # no request is left to receive it

    def _admit(self) -> None:
        """A batch stops admitting at `PASS_ROWS` tokens, so that other poses are not starved."""

        def tokens() -> int:
            new = (each for each in (*self._members, *self._checks.values()) if not each.ids)
            return self._model.decoder.following + sum(len(each.tokens) for each in new)

        def fits(request: Request) -> bool:
            turned = self._reader.facing_marks(request.query, request.selection)
            return can_share(self._canvas, self._config, request.query, turned)

        while tokens() < PASS_ROWS and (request := self._queue.take(fits)):
            started_s = time.perf_counter()
            with self._alone(request):
                request.begin()
                generation, checks = self._generation(request.query), self._checked(request)
                self._members[generation] = _Member(
                    request, started_s, time.perf_counter(), True, checks
                )

    def _checked(self, request: Request) -> Checks:
        """Adds the request's checks to the next pass, unless this canvas has answered them."""
        if not self._config.query.check_presence:
            return Checks()
        checks = self._reader.checks(request.query.question)
        for question in checks.questions:
            if question not in self._model.presence and question not in self._checks:
                self._checks[question] = self._generation(Query(question, max_new_tokens=1))
        return checks

    def _generation(self, query: Query) -> Generation:
        whole, settings = self._canvas.whole, self._config.query
        marks = [marked_token(whole, each, settings.mark_radius_m) for each in query.marks]
        return Generation(
            self._model.question_tokens(self._canvas, query.question, marks),
            self._model.prompt,
            query.max_new_tokens or settings.max_new_tokens,
        )

    def _answer(self, member: _Member, generation: Generation, absent: float) -> Answer:
        question, selection = member.request.query.question, member.request.selection
        text, confidence, is_whole = (
            generation.text,
            generation.probability * (1 - absent),
            generation.stopped,
        )
        if absent >= FIRM:
            text, confidence, is_whole = member.checks.if_absent, absent, True
        # A cut can fall inside a number, or before its unit.
        value, unit = read_quantity(text, question) if is_whole else (math.nan, "")
        shown = self._canvas.keyframes
        is_earlier = shown != selection.keyframes
        oldest_s, newest_s = (
            max(selection.stamp_ns - shown[at].stamp_ns, 0) / 1e9 for at in (0, -1)
        )
        return Answer(
            question=question,
            text=text,
            value=value,
            unit=unit,
            origin=self._canvas.origin,
            frames_used=len(self._canvas.keyframes),
            canvas_tokens=len(self._canvas),
            generated_tokens=len(generation.ids),
            newest_frame_age_s=max(selection.newest_frame_age_s, newest_s * is_earlier),
            oldest_frame_age_s=oldest_s if is_earlier else selection.oldest_frame_age_s,
            depth_source=depth_source(self._canvas.keyframes),
            timings=Timings(
                queue_s=0.0,
                canvas_s=member.placed_s - member.started_s,
                prefill_s=generation.began_s - member.placed_s,
                decode_s=time.perf_counter() - generation.began_s,
            ),
            cache_hit=member.cache_hit,
            truncated=not is_whole,
            model=self._model.label,
            confidence=confidence,
            seen_share=self._canvas.seen_share,
            geometry_checked=selection.geometry_checked,
        )


def _chance_of_no(check: Generation) -> float:
    """From its one token. Anything but yes or no says nothing."""
    return {"no": check.probability, "yes": 1 - check.probability}.get(check.text.lower(), 0.0)
