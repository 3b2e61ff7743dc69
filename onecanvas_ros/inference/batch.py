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
    Request,
    Selection,
    TakeCompatible,
    Timings,
    depth_source,
)
from onecanvas_ros.inference.prefix_cache import can_share, is_cache_hit
from onecanvas_ros.inference.presence import FIRM, Checks, QuestionReader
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
    """Settles a request, and all that join it while it is being answered."""

    def __init__(
        self, model: CanvasModel, config: Config, reader: QuestionReader, first: Request
    ) -> None:
        self._model, self._config, self._reader, self._first = model, config, reader, first
        self._members: dict[Generation, _Member] = {}
        self._checks: dict[str, Generation] = {}  # each takes one pass, beside its query's first

    def run(self, joiner: TakeCompatible) -> None:
        """An error that it raises concerns every request that is not yet settled."""
        started_s, model, first = time.perf_counter(), self._model, self._first
        first.check()
        if phrasebook := model.prompt.phrasebook:
            phrasebook.normalize(first.query.question)  # so that a refusal costs no prefill
        selection = self._reader.facing_marks(first.query, first.selection)
        self._canvas, cached = ready_canvas(model, self._config, selection)
        writer = self._writer(first.query)
        model.encode(self._canvas, first.check)
        placed_s = time.perf_counter()
        if not cached:
            model.prefill(self._canvas, first.check)
        self._members[writer] = _Member(first, started_s, placed_s, cached, self._checked(first))
        batch = Batch(model.decoder)
        while self._members:
            self._admit(joiner)
            writers = list(self._members)
            batch.step([*writers, *self._checks.values()], self._check)
            while self._checks:
                question, check = self._checks.popitem()
                model.presence[question] = _chance_of_no(check)
            for writer in writers:
                if member := self._members.get(writer):
                    with self._alone(member.request, writer):
                        absent = max(
                            (model.presence[q] for q in member.checks.questions), default=0
                        )
                        if absent < FIRM:
                            writer.report(member.request.on_text)
                        if writer.done or absent >= FIRM:
                            member.request.settle(self._answer(member, writer, absent))
                            del self._members[writer]
            if len(model.presence) > _KEPT_CHECKS and not self._members:
                model.presence.clear()

    @contextmanager
    def _alone(self, request: Request, writer: Generation | None = None) -> Iterator[None]:
        """Fail only this request, unless memory ran out."""
        try:
            with plain_memory_errors():
                yield
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001 - it goes to whoever asked
            if writer:
                del self._members[writer]
                if isinstance(error, OneCanvasError):
                    error.partial_text = writer.text
            request.settle(error)

    def _check(self) -> None:
        for writer, member in list(self._members.items()):
            with self._alone(member.request, writer):
                member.request.check()
        if not self._members:
            raise CanceledError  # no request is left to receive it

    def _admit(self, joiner: TakeCompatible) -> None:
        """A batch stops admitting at `PASS_ROWS` tokens, so that other poses are not starved."""

        def tokens() -> int:
            new = (each for each in (*self._members, *self._checks.values()) if not each.ids)
            return self._model.decoder.following + sum(len(each.tokens) for each in new)

        def fits(query: Query, selection: Selection) -> bool:
            turned = self._reader.facing_marks(query, selection)
            return can_share(self._canvas, self._config, query, turned)

        while tokens() < PASS_ROWS and (request := joiner(fits)):
            started_s = time.perf_counter()
            with self._alone(request):
                writer, checks = self._writer(request.query), self._checked(request)
                self._members[writer] = _Member(
                    request, started_s, time.perf_counter(), True, checks
                )

    def _checked(self, request: Request) -> Checks:
        """Adds the request's checks to the next pass, unless this canvas has answered them."""
        if not self._config.query.check_presence:
            return Checks()
        checks = self._reader.checks(request.query.question)
        for question in checks.questions:
            if question not in self._model.presence and question not in self._checks:
                self._checks[question] = self._writer(Query(question, max_new_tokens=1))
        return checks

    def _writer(self, query: Query) -> Generation:
        whole, settings = self._canvas.whole, self._config.query
        marks = [marked_token(whole, each, settings.mark_radius_m) for each in query.marks]
        return Generation(
            self._model.question_tokens(self._canvas, query.question, marks),
            self._model.prompt,
            query.max_new_tokens or settings.max_new_tokens,
        )

    def _answer(self, member: _Member, writer: Generation, absent: float) -> Answer:
        question, selection = member.request.query.question, member.request.selection
        text, confidence, is_whole = writer.text, writer.probability * (1 - absent), writer.stopped
        if absent >= FIRM:
            text, confidence, is_whole = member.checks.if_absent, absent, True
        # A cut can fall inside a number, or before its unit.
        value, unit = read_quantity(text, question) if is_whole else (math.nan, "")
        return Answer(
            question=question,
            text=text,
            value=value,
            unit=unit,
            origin=self._canvas.origin,
            frames_used=len(self._canvas.keyframes),
            canvas_tokens=len(self._canvas),
            generated_tokens=len(writer.ids),
            newest_frame_age_s=selection.newest_frame_age_s,
            oldest_frame_age_s=selection.oldest_frame_age_s,
            depth_source=depth_source(self._canvas.keyframes),
            timings=Timings(
                queue_s=0.0,
                canvas_s=member.placed_s - member.started_s,
                prefill_s=writer.began_s - member.placed_s,
                decode_s=time.perf_counter() - writer.began_s,
            ),
            cache_hit=member.cache_hit,
            truncated=not is_whole,
            model=self._model.label,
            confidence=confidence,
            seen_share=self._canvas.seen_share,
        )


def _chance_of_no(check: Generation) -> float:
    """From its one token. Anything but yes or no says nothing."""
    return {"no": check.probability, "yes": 1 - check.probability}.get(check.text.lower(), 0.0)
