"""The `ask` command."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    with_cache,
)
from onecanvas_ros.cli.sources import (
    DEPTH_NOTES,
    At,
    OriginName,
    OriginOption,
    Pose,
    Source,
    check_out,
    check_source,
    given_origin,
    replayed,
)
from onecanvas_ros.core.errors import InvalidQueryError, OneCanvasError

if TYPE_CHECKING:
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.core.records import Answer, Keyframe, Method, Origin, Query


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
    settings = with_cache(load_config(config, sets, model, method))
    asking = chosen_method(method, settings)
    if asking == "three_view" and (pose or origin is OriginName.centroid):
        raise typer.BadParameter("--method three-view looks from the camera")
    if out and (out.suffix.lower() != ".png" or asking == "three_view"):
        raise typer.BadParameter(
            "it must end in .png, and is not for three-view", param_hint="--out"
        )
    check_out(out, source)
    results: list[Answer | OneCanvasError] = []
    queries = [_checked(each, asking, max_new_tokens or 0, settings) for each in questions]
    asked = [each for each in queries if isinstance(each, Query)]
    outcomes = _answers(source, settings, at, fixed_origin, asked, out)
    for number, query in enumerate(queries, 1):
        results.append(result := next(outcomes) if isinstance(query, Query) else query)
        if isinstance(result, OneCanvasError):
            which = f"Question {number} of {len(questions)}: " * (len(questions) > 1)
            print(f"Error: {which}{result}", file=sys.stderr, flush=True)
        elif not as_json:
            print(_as_text(result), flush=True)
    next(outcomes, None)  # draws the picture
    refused = [isinstance(each, OneCanvasError) for each in results]
    if as_json and not all(refused):
        print_json(list(map(_as_json, questions, results)))
    raise typer.Exit(1 if any(refused) else 0)


def _checked(
    question: str, method: "Method", max_new_tokens: int, settings: "Config"
) -> "Query | OneCanvasError":
    from onecanvas_ros.core.records import Query
    from onecanvas_ros.model.checkpoint import read_checkpoint
    from onecanvas_ros.model.hub import SHIPPED

    try:
        query = Query(question, max_new_tokens=max_new_tokens, method=method)
        is_small = query.method == "canvas" and settings.model.name in SHIPPED
        if is_small and (templates := read_checkpoint(settings.model).templates):
            templates.normalize(question)
    except InvalidQueryError as error:
        return error
    return query


def _answers(
    source: Path,
    settings: "Config",
    at_s: float | None,
    origin: "Origin | None",
    queries: "list[Query]",
    picture: Path | None,
) -> "Iterator[Answer | OneCanvasError]":
    """A refusal concerns one question. Any other error, such as a missing model, ends them all."""
    from onecanvas_ros.core.records import Origin, TokenLayout
    from onecanvas_ros.ingest import video
    from onecanvas_ros.memory import Memory
    from onecanvas_ros.model.checkpoint import read_checkpoint, read_layout, read_views_checkpoint

    if not queries:
        return
    check_source(source)
    # A wrong model is refused before the replay.
    method = queries[0].method if len({each.method for each in queries}) == 1 else "auto"
    if method == "three_view":
        read_views_checkpoint(settings.views.model)
        layout, origin = TokenLayout(), Origin.camera()
    else:
        layout = (
            read_checkpoint(settings.model).layout
            if method == "canvas"
            else read_layout(settings.model)
        )
    memory = Memory(settings, layout)
    if method == "three_view" and video.is_footage(source) and not settings.views.measured:
        from onecanvas_ros.inference.three_view import Reasoner

        rgb, reasoner = video.read(source, 1, at_s)[-1].rgb, Reasoner(settings)  # no geometry
        yield from (_unless_refused(partial(reasoner.ask, rgb, each)) for each in queries)
        return
    selection = replayed(source, memory, at_s, origin, method)

    from onecanvas_ros.inference.engine import Engine
    from onecanvas_ros.inference.request import Request

    requests = [Request(each, selection) for each in queries]
    settled, results = Engine(settings, None, memory).answer_many(requests), []
    for request in requests:
        with progress("Searching") as request.on_searched:
            results.append(_unless_refused(next(settled).result))
        yield results[-1]
    if picture:
        answers = [each for each in results if not isinstance(each, OneCanvasError)]
        _draw(picture, memory.keyframes, selection.origin, answers)


def _unless_refused(answer: "Callable[[], Answer]") -> "Answer | OneCanvasError":
    try:
        return answer()
    except InvalidQueryError as error:
        return error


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
    lines.append(f"   ({trust(answer.method, answer)})")
    for each in answer.evidence:
        where = each.distance_m, each.bearing_rad, each.position_m
        lines.append(f"   {describe(f'centre of {each.label}', each.confidence, *where)}")
    return "\n".join(filter(None, lines))


def _as_json(question: str, answer: "Answer | OneCanvasError") -> dict[str, Any]:
    from onecanvas_ros.objects.formatting import answer_json

    if isinstance(answer, OneCanvasError):
        return {"question": question, "answer": None, "error": answer.as_json()}
    return answer_json(answer)
