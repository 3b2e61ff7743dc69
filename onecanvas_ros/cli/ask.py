"""The `ask` command."""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    MethodOption,
    Model,
    Sets,
    chosen_method,
    load_config,
    print_json,
    progress,
)
from onecanvas_ros.cli.sources import (
    DEPTH_NOTES,
    At,
    OriginName,
    OriginOption,
    Pose,
    Source,
    check_source,
    given_origin,
    replayed,
)
from onecanvas_ros.core.errors import InvalidQueryError, OneCanvasError

if TYPE_CHECKING:
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.core.records import Answer, Keyframe, Origin, Query

_A = TypeVar("_A")
_B = TypeVar("_B")


def ask(
    source: Source,
    questions: Annotated[list[str], typer.Argument(metavar="QUESTION...")],
    at: At = None,
    origin: OriginOption = None,
    pose: Pose = None,
    method: MethodOption = None,
    max_new_tokens: Annotated[
        int | None, typer.Option(min=1, help="Default: 128, or 2048 for three-view.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .png of the room from above, with the evidence."),
    ] = None,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Replay a recording, then answer each question."""
    from onecanvas_ros.core.records import Query

    # Whatever can be refused is refused before the weights are fetched.
    fixed_origin = given_origin(origin, pose)
    settings = load_config(config, sets, model, method)
    asking = chosen_method(method, settings)
    if asking == "three_view" and (pose or origin is OriginName.centroid):
        raise typer.BadParameter("--method three-view looks from the camera")
    if out and (out.suffix.lower() != ".png" or asking == "three_view"):
        raise typer.BadParameter(
            "it must end in .png, and is not for three-view", param_hint="--out"
        )
    make = partial(Query, max_new_tokens=max_new_tokens or 0, method=asking)
    queries = [_attempt(make, each) for each in questions]
    if any(isinstance(each, Query) for each in queries):
        check_source(source)
    if asking == "three_view":
        outcomes = _by_views(source, settings, at, queries)
    else:
        outcomes = _by_engine(source, settings, at, fixed_origin, queries, out)
    results, refusals = [], []
    for number, (question, outcome) in enumerate(zip(questions, outcomes, strict=True), 1):
        results.append(_as_json(question, outcome))
        if isinstance(outcome, OneCanvasError):
            refusals.append(outcome)
            which = f"Question {number} of {len(questions)}: " * (len(questions) > 1)
            print(f"Error: {which}{outcome}", file=sys.stderr, flush=True)
        elif not as_json:
            print(_as_text(outcome), flush=True)
    if as_json and len(refusals) < len(questions):
        print_json(results)
    raise typer.Exit(1 if refusals else 0)


def _attempt(work: Callable[[_A], _B], given: _A | OneCanvasError) -> _B | OneCanvasError:
    """A refusal concerns one question. Any other error, such as a missing model, ends them all."""
    try:
        return given if isinstance(given, OneCanvasError) else work(given)
    except InvalidQueryError as error:
        return error


def _by_engine(
    source: Path,
    settings: "Config",
    at_s: float | None,
    origin: "Origin | None",
    queries: "list[Query | OneCanvasError]",
    picture: Path | None,
) -> "Iterator[Answer | OneCanvasError]":
    """The model is loaded only if a question is left for it."""
    from onecanvas_ros.core.records import Answer, Query, Request
    from onecanvas_ros.memory import Memory
    from onecanvas_ros.model.checkpoint import read_checkpoint, read_layout

    method = next((each.method for each in queries if isinstance(each, Query)), None)
    if method == "canvas" and (templates := read_checkpoint(settings.model).phrasebook):
        taught = [_attempt(lambda query: templates.normalize(query.question), q) for q in queries]
        queries = [
            q if isinstance(each, str) else each for q, each in zip(queries, taught, strict=True)
        ]
    if not any(isinstance(each, Query) for each in queries):
        yield from cast("list[OneCanvasError]", queries)
        return
    assert method
    memory = Memory(settings, read_layout(settings.model))
    selection = replayed(source, memory, at_s, origin, method)

    from onecanvas_ros.inference.engine import Engine

    measurer, outcomes = Engine(settings, None, memory).measurer, []
    for query in queries:
        with progress("Searching") as show:
            outcome = _attempt(
                partial(measurer.answer, selection=selection, on_progress=show), query
            )
        outcomes.append(outcome or Request(replace(cast(Query, query), method="canvas"), selection))
    requests = [each for each in outcomes if isinstance(each, Request)]
    settled = Engine.from_config(settings, memory).answer_many(requests) if requests else iter(())
    answers = []
    for each in outcomes:
        answers.append(
            _attempt(Request.result, next(settled)) if isinstance(each, Request) else each
        )
        yield answers[-1]
    if picture:
        _draw(
            picture,
            memory.keyframes,
            selection.origin,
            [a for a in answers if isinstance(a, Answer)],
        )


def _by_views(
    source: Path, settings: "Config", at_s: float | None, queries: "list[Query | OneCanvasError]"
) -> "Iterator[Answer | OneCanvasError]":
    from onecanvas_ros.core.records import Origin, TokenLayout
    from onecanvas_ros.inference.three_view import Reasoner
    from onecanvas_ros.ingest import video
    from onecanvas_ros.memory import Memory

    reasoner = Reasoner(settings)
    _ = reasoner.checkpoint  # a wrong one is refused before the replay
    answer: Callable[[Query], Answer]
    if video.is_footage(source) and not settings.views.measured:  # it needs no geometry
        answer = partial(reasoner.ask, video.read(source, 1, at_s)[-1].rgb)
    else:
        memory = Memory(settings, TokenLayout())
        selection = replayed(source, memory, at_s, Origin.camera(), "three_view")
        answer = partial(reasoner.answer, selection=selection)
    return (_attempt(answer, each) for each in queries)


def _draw(
    path: Path, keyframes: "Sequence[Keyframe]", origin: "Origin", answers: "list[Answer]"
) -> None:
    import cv2

    from onecanvas_ros.core.atomic_io import replace_file
    from onecanvas_ros.objects.render import top_view, with_crops

    objects = list(dict.fromkeys(found for each in answers for found in each.evidence))
    rows = [
        ((each.question, f"{each.text}   (confidence {each.confidence:.0%})"), each.evidence)
        for each in answers
    ]
    rgb = with_crops(top_view(keyframes, origin, objects, 624), rows)
    replace_file(path.expanduser(), [cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()])


def _as_text(answer: "Answer") -> str:
    from onecanvas_ros.objects.formatting import describe, trust

    cut = " [cut at the token limit]" if answer.truncated else ""
    lines = [f"Q: {answer.question}", answer.views, answer.reasoning]
    lines.append(f"A: {answer.text}{cut}{DEPTH_NOTES.get(answer.depth_source, '')}")
    lines.append(f"   ({trust(answer.method, answer.confidence, answer.seen_share)})")
    for each in answer.evidence:
        where = each.distance_m, each.bearing_rad, each.position_m
        lines.append(f"   {describe(each.label, each.confidence, *where)}")
    return "\n".join(filter(None, lines))


def _as_json(question: str, answer: "Answer | OneCanvasError") -> dict[str, Any]:
    from onecanvas_ros.objects.formatting import as_json, origin_json

    if isinstance(answer, OneCanvasError):
        error = {"code": answer.code.name, "cause": answer.cause, "remedy": answer.remedy}
        return {"question": question, "answer": None, "error": error}
    return {
        "question": answer.question,
        "answer": answer.text,
        "value": answer.value if math.isfinite(answer.value) else None,
        "unit": answer.unit,
        "method": answer.method.replace("_", "-"),
        "confidence": answer.confidence,
        "seen_share": answer.seen_share,
        "evidence": [as_json(each) for each in answer.evidence],
        "origin": origin_json(answer.origin),
        "frames": answer.frames_used,
        "tokens": answer.canvas_tokens,
        "generated_tokens": answer.generated_tokens,
        "newest_frame_age_s": answer.newest_frame_age_s,
        "depth_source": answer.depth_source,
        "timings": dataclasses.asdict(answer.timings),
        "cache_hit": answer.cache_hit,
        "truncated": answer.truncated,
        "model": answer.model,
        "views": answer.views,
        "reasoning": answer.reasoning,
    }
